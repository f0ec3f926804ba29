"""Diarisation beside Resemblyzer, word error on a joined hour, and scale.

    python benchmarks/diarization.py turns [--music FOLDER] [--split dev] [--corpus TIMIT]
    python benchmarks/diarization.py words MODEL [--corpus mboshi/test] [--lm FILE --lexicon FILE]
    python benchmarks/diarization.py hours

`turns` needs resemblyzer, spectralcluster, pyannote.metrics and silero-vad. No system is told the
number of speakers. sessions.py says how the sessions are joined.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import soundfile
from common import PHONOKERN, SHARED, row, table, time_call, time_command
from rapidfuzz.distance import Levenshtein
from sessions import CORPORA, RATE, samples_of, sessions, speakers_in

import phonokern
from phonokern.corpus.segments import segment_of

COLLAR = 0.25  # seconds on each side of a boundary
MUSIC = Path("/usr/share/asterisk/moh")  # from Debian's asterisk-moh-opsound-wav


def our_turns(samples):
    (found,) = phonokern.diarize(samples, rate=RATE, jobs=1).annotations.values()
    return [(turn.start, turn.end, tier.name) for tier in found.tiers for turn in tier.intervals]


def errors_of(session, turns):
    """By pyannote.metrics: speech and right speech, then speech and error outside the collars."""
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate

    reference, found = Annotation(), Annotation()
    for annotation, own in ((reference, session.turns), (found, turns)):
        for number, (start, end, speaker) in enumerate(own):
            annotation[Segment(start, end), number] = speaker
    whole = Timeline([Segment(0, len(session.samples) / RATE)])
    exact, lenient = (
        DiarizationErrorRate(collar=2 * collar)(reference, found, uem=whole, detailed=True)
        for collar in (0, COLLAR)
    )
    wrong = lenient["missed detection"] + lenient["false alarm"] + lenient["confusion"]
    counted = len(found.labels()) == len(reference.labels())
    return exact["total"], exact["correct"], lenient["total"], wrong, counted


def figures_of(corpus, split, music):
    """Each session's condition, and a row of figures for each system. Both run on one thread."""
    import diarization_peer as peer
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    threadpool_limits(1)
    encoder, found = peer.VoiceEncoder("cpu", verbose=False), []
    systems = our_turns, lambda samples: peer.diarize(encoder, samples)
    for _, condition, session in sessions(split, music, only=corpus):
        if not found:  # neither pays for its imports, or for loading its networks
            noise = np.random.default_rng(0).normal(0, 0.02, len(session.samples)).astype("f4")
            for system in systems:
                system(session.samples + noise)
        timed = [time_call(system, session.samples) for system in systems]
        length = len(session.samples) / RATE
        figures = [[*errors_of(session, own), cpu, length, 1] for cpu, own in timed]
        found.append((condition, np.array(figures)))
    return found


def turns(options):
    if not options.music.is_dir():
        print(f"No music in {options.music}; install Debian's asterisk-moh-opsound-wav.")
    corpora = [options.corpus] if options.corpus else list(CORPORA[options.split])
    music = options.music if options.music.is_dir() else None
    with ProcessPoolExecutor(min(len(corpora), os.cpu_count())) as pool:
        results = list(pool.map(partial(figures_of, split=options.split, music=music), corpora))
    totals = defaultdict(int)
    for corpus, found in zip(corpora, results, strict=True):
        for condition, figures in found:
            for key in ((0, corpus, condition), (1, corpus, "all"), (2, "All", "all")):
                totals[key] += figures
    print("Each cell is phonokern / Resemblyzer.")
    table("Corpus", "Sessions", "Minutes", "Right speaker, %", "Error, %", "Count right", "CPU s")
    for key in sorted(totals, key=lambda key: key[0]):
        speech, right, scored, wrong, counted, cpu, seconds, count = totals[key].T
        shares = (f"{a:.1f} / {b:.1f}" for a, b in (100 * right / speech, 100 * wrong / scored))
        counts = f"{counted[0]:.0f} / {counted[1]:.0f} of {count[0]:.0f}"
        row(*key[1:], f"{seconds[0] / 60:.0f}", *shares, counts, f"{cpu[0]:.1f} / {cpu[1]:.1f}")


def joined(recordings, path, seconds=None, read=np.asarray):
    """Join sentences in random order, again and again if it takes that to last `seconds`."""
    rng, order = np.random.default_rng(0), []
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        while not order or file.frames < (seconds or 0) * RATE:
            for number in rng.permutation(len(recordings)):
                if file.frames < (seconds or np.inf) * RATE:
                    order.append(recordings[number])
                    file.write(read(recordings[number][1]))
                    file.write(np.zeros(rng.integers(RATE // 2)))
    return [key for key, _ in order]


def words(options):
    folder = SHARED / "data" / options.corpus
    recordings = phonokern.read_corpus(folder).recordings
    given = {"lm": options.lm, "lexicon": options.lexicon}

    def heard(annotation):
        return " ".join(word.label for word in annotation.tier("words").intervals).lower().split()

    table("Given", "Speakers found", "Word error, %", "CPU s")
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "session.flac"
        order = joined([(one, segment_of(one).read().samples) for one in recordings], path)
        said = " ".join(one.utterances[0].text for one in order).lower().split()
        cpu, apart = time_call(phonokern.recognize, options.model, folder, **given)
        found = [word for one in order for word in heard(apart.annotations[one.name])]
        error = 100 * Levenshtein.distance(said, found) / len(said)
        row("Separate files, by speaker", "", f"{error:.1f}", f"{cpu:.0f}")
        for title, diarize in (
            (f"{soundfile.info(path).duration / 60:.0f} minutes joined", True),
            ("The same, --no-diarize", False),
        ):
            cpu, result = time_call(
                phonokern.recognize, options.model, path, diarize=diarize, **given
            )
            own = result.annotations["session"]
            error = 100 * Levenshtein.distance(said, heard(own)) / len(said)
            row(title, len(own.tiers[2:]) or "", f"{error:.1f}", f"{cpu:.0f}")


def hours(_):
    """LibriSpeech's test speakers fill four hours only by repeats. Its training speakers do not."""
    table("Split", "Hours", "Speakers found", "Wall s", "CPU s", "Peak GB")
    for split, length in (("test", 0.4), ("test", 4), ("train", 4)):
        speakers = speakers_in(f"librispeech/{split}")
        read = cache(samples_of) if split == "test" else samples_of
        sentences = [(name, path) for name, paths in speakers.items() for path in paths]
        with tempfile.TemporaryDirectory() as name:
            path = Path(name) / "session.wav"
            joined(sentences, path, 3600 * length, read)
            used = time_command(*PHONOKERN, "speakers", "diarize", path, name)
            found = len(phonokern.read_labels(path.with_suffix(".TextGrid")).tiers)
        row(
            split,
            length,
            f"{found} of {len(speakers)}",
            *(f"{value:.2f}" for value in used.values()),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    parsers = {run: commands.add_parser(run.__name__) for run in (turns, words, hours)}
    for run, own in parsers.items():
        own.set_defaults(run=run)
    parsers[turns].add_argument("--music", type=Path, default=MUSIC, help="a folder of tunes")
    parsers[turns].add_argument("--split", choices=("test", "dev"), default="test")
    parsers[turns].add_argument("--corpus", help="LibriSpeech, Mboshi or TIMIT alone")
    parsers[words].add_argument("model", type=Path)
    parsers[words].add_argument("--corpus", default="librispeech/test")
    for name in ("--lm", "--lexicon"):
        parsers[words].add_argument(name, type=Path)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
