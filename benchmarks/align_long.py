"""Align long recordings with one untimed transcript, and check transcripts given the wrong audio.

LibriSpeech's test recordings are joined, and their words' times compared with those found in the
separate files. The model is `english` unless --model names another.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from align_common import flagged_shares
from common import PHONOKERN, SHARED, row, table, time_command

import phonokern

RATE = 16000
CASES = {
    "All four speakers'": "",
    "The same with 2 minutes each of silence, noise and untranscribed speech": "intrusions",
    "The same with 100 words that are not said": "unsaid",
}


def intrusion(number, strangers):
    if number == 30:
        return np.zeros(120 * RATE, np.float32)
    if number == 70:
        return np.random.default_rng(0).normal(0, 0.02, 120 * RATE)
    if number == 110:
        return np.concatenate([phonokern.read_audio(r.path).samples for r in strangers[:9]])
    return np.zeros(0)


def join(recordings, separate, path, trouble, strangers):
    """Write one recording and its transcript; return its words' times, NaN for those not said."""
    times, texts = [], []
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        for number, recording in enumerate(recordings):
            if trouble == "intrusions":
                file.write(intrusion(number, strangers))
            if trouble == "unsaid" and number == 70:
                texts += " ".join(r.utterances[0].text for r in strangers[:9]).split()[:100]
                times += [(np.nan, np.nan)] * 100
            offset = file.frames / RATE
            words = separate[recording.name].tier("words").intervals
            times += [(word.start + offset, word.end + offset) for word in words]
            texts.append(recording.utterances[0].text)
            file.write(phonokern.read_audio(recording.path).samples.clip(-1, 1))
    path.with_suffix(".txt").write_text(" ".join(texts))
    return np.array(times)


def aligned(model, path):
    """The words' times, the CPU seconds and the peak memory in MB of one command."""
    out = path.with_suffix(".out")
    cost = time_command(*PHONOKERN, "align", model, path, out)
    words = phonokern.read_labels(out / f"{path.stem}.TextGrid").tier("words").intervals
    return np.array([word[:2] for word in words]), cost["cpu"], cost["gigabytes"] * 1e6 / 1024


def measure(data, model, work):
    corpus = phonokern.read_corpus(data / "test", need="text")
    strangers = phonokern.read_corpus(data / "train", need="text").recordings
    separate = phonokern.align(model, corpus).annotations
    speakers = sorted({recording.utterances[0].speaker for recording in corpus.recordings})
    by_speaker = [[r for r in corpus.recordings if r.utterances[0].speaker == s] for s in speakers]
    table("Joined", "Minutes", "Word boundaries within 50 ms", "CPU s", "Peak MB")
    cases = [(title, corpus.recordings, trouble) for title, trouble in CASES.items()]
    cases[:0] = [(f"Speaker {s}", own, "") for s, own in zip(speakers, by_speaker, strict=True)]
    for number, (title, recordings, trouble) in enumerate(cases):
        path = work / f"joined{number}.wav"
        expected = join(recordings, separate, path, trouble, strangers)
        found, seconds, memory = aligned(model, path)
        errors = np.abs(found - expected)[~np.isnan(expected)]
        minutes = soundfile.info(path).duration / 60
        share = f"{np.mean(errors <= 0.05):.1%}"
        row(title, f"{minutes:.0f}", share, f"{seconds:.1f}", f"{memory:.0f}")
    table("Corpus", "Wrong transcripts flagged", "Right ones flagged")
    row("LibriSpeech test", *flagged_shares(model, corpus))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--model", default="english")
    options = parser.parse_args()
    data = options.shared / "data" / "librispeech"
    with tempfile.TemporaryDirectory() as scratch:
        measure(data, options.model, Path(scratch))


if __name__ == "__main__":
    main()
