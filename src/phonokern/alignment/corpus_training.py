"""The stage of `train` that trains the aligner, and with it cuts long recordings for the rest."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phonokern.alignment.features import FEWEST_STEPS, AlignerFeatures, analysis, loud_steps
from phonokern.alignment.long_audio import LONGEST_UNCUT, SECOND
from phonokern.alignment.long_training import Long, found_in, matching_pieces
from phonokern.alignment.model import Aligner, check_phone_count
from phonokern.alignment.phones import PhoneModels
from phonokern.alignment.training import Timed, Transcribed, learn
from phonokern.core.errors import FileError, Problem, none_usable
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.corpus.phone_times import is_timed, marked_phones
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.formats.records import Interval, Lexicon
from phonokern.frontend.base import Segment
from phonokern.frontend.cepstra import read_cepstra
from phonokern.frontend.mfcc import MfccSettings
from phonokern.search.vocabulary import RESERVED_PHONES, Vocabulary

# More speech than this, of each kind, costs time and no longer moves a boundary.
_MOST_SECONDS = 1200
_LEAST_OF_LONG = 150  # seconds taken from a long recording's beginning
_LONG = LONGEST_UNCUT / SECOND
_NOT_FOUND = (
    "no part of the transcript could be found in this long recording; check that it is its own, "
    "or mark a minute of utterances on a tier to start from"
)


class _Source(NamedTuple):
    stretch: Segment
    text: str = ""
    phones: Sequence[Interval] = ()
    long: bool = False


def train_aligner(
    corpus: Corpus, lexicon: Lexicon, rate: int, earlier: Aligner | None = None
) -> tuple[Aligner, list[Problem]]:
    """The aligner, and the audio that could not be read. `earlier` learns only what is new."""
    known = set(earlier.seen.tolist() if earlier else ())
    marks = {_mark(r, one): (r, one) for r in corpus.recordings for one in r.utterances}
    sources = _chosen([pair for mark, pair in marks.items() if mark not in known])
    settings = analysis(rate)
    results = list(parallel_map(_cepstra, sources, settings, title="Reading for the aligner"))
    problems = list(dict.fromkeys(found for found in results if isinstance(found, Problem)))
    heard = [(s, c) for s, c in zip(sources, results, strict=True) if not isinstance(c, Problem)]
    if not heard:
        if earlier:
            return earlier, problems
        raise none_usable([*corpus.problems, *problems])

    loud = np.concatenate([loud_steps(cepstra) for _, cepstra in heard])
    voice = earlier.voice if earlier else loud.mean(axis=0, dtype=np.float64).astype(np.float32)
    vocabulary = Vocabulary(earlier.labels if earlier else RESERVED_PHONES, lexicon)
    short, timed, longs = [], [], []
    for source, cepstra in heard:
        words = list(map(vocabulary.pronunciations, vocabulary.tokeniser.words(source.text)))
        if source.phones:
            seconds = np.array([phone[:2] for phone in source.phones]) - source.stretch.start
            phones = np.array([vocabulary.number(phone.label) for phone in source.phones])
            timed.append(
                Timed(
                    AlignerFeatures.of(cepstra, voice),
                    settings.clock.frame_positions(seconds),
                    phones,
                )
            )
        elif source.long:
            longs.append(Long(cepstra, words))
        else:
            short.append(Transcribed(AlignerFeatures.of(cepstra, voice), words))
    labels = vocabulary.phones
    check_phone_count(labels)
    if longs:
        short += found_in(longs, labels, voice, short, timed, earlier)
    if not (short or timed or earlier):
        raise none_usable([Problem(s.stretch.path, _NOT_FOUND) for s, _ in heard])
    failed = {problem.path for problem in problems}
    known |= {mark for mark, (recording, _) in marks.items() if recording.path not in failed}
    seen = np.array(sorted(known), np.int64)
    return replace(learn(labels, voice, short, timed, earlier), seen=seen), problems


def long_ones_cut(corpus: Corpus, lexicon: Lexicon, aligner: Aligner, rate: int) -> Corpus:
    """Each long untimed utterance gives way to the short ones in it that match their words."""
    vocabulary = Vocabulary(aligner.labels, lexicon)
    jobs = []
    for recording in corpus.recordings:
        for one in filter(_is_long, recording.utterances):
            words = vocabulary.tokeniser.words(one.text or "")
            jobs.append((recording.path, one, words, list(map(vocabulary.pronunciations, words))))
    if not jobs:
        return corpus
    check_phone_count(vocabulary.phones)
    shared = aligner.placer(vocabulary.phones).models, aligner, analysis(rate)
    found = iter(list(parallel_map(_short_ones, jobs, *shared, title="Cutting long recordings")))
    recordings, problems = [], []
    for recording in corpus.recordings:
        utterances: list[Utterance] = []
        for one in recording.utterances:
            if isinstance(own := next(found) if _is_long(one) else [one], str):
                problems.append(Problem(recording.path, own))
            else:
                utterances += own
        if utterances:
            recordings.append(replace(recording, utterances=tuple(utterances)))
    if not recordings:
        raise none_usable([*corpus.problems, *problems])
    return corpus.keeping(recordings, problems)


def _short_ones(
    job: tuple, models: PhoneModels, aligner: Aligner, settings: MfccSettings
) -> list[Utterance] | str:
    """The short utterances, or why there are none."""
    path, one, words, ways = job
    cepstra = _cepstra(_Source(Segment(path, one.start, one.end)), settings)
    if isinstance(cepstra, Problem):
        return cepstra.cause
    found = []
    for piece in matching_pieces(
        Long(cepstra, ways), models, aligner.voice, aligner.matching.least
    ):
        start, end = (one.start + settings.clock.boundary_seconds(piece[:2])).tolist()
        text = " ".join(word.spelling for word in words[piece.first_word : piece.end_word])
        found.append(replace(one, start=start, end=min(end, one.end), text=text, words=()))
    return found or _NOT_FOUND


def _is_long(utterance: Utterance) -> bool:
    return utterance.end - utterance.start > _LONG and not is_timed(utterance)


def _chosen(pairs: list[tuple[Recording, Utterance]]) -> list[_Source]:
    """A fixed random choice of each kind, up to its limit."""
    timed, short, long = list[_Source](), list[_Source](), list[_Source]()
    for recording, one in pairs:
        stretch = Segment(recording.path, one.start, one.end)
        timed += _timed_parts(stretch, marked_phones(recording, one))
        if not is_timed(one):
            (long if _is_long(one) else short).append(_Source(stretch, one.text or ""))
    share = max(_MOST_SECONDS / max(len(long), 1), _LEAST_OF_LONG)
    long = [
        _Source(s._replace(end=min(s.end, s.start + share)), text, long=True)
        for s, text, *_ in long
    ]
    return _up_to_limit(timed) + _up_to_limit(short + long)


def _up_to_limit(sources: list[_Source]) -> list[_Source]:
    shuffled = [sources[place] for place in np.random.default_rng(0).permutation(len(sources))]
    ends = np.cumsum([source.stretch.duration for source in shuffled])
    return shuffled[: np.searchsorted(ends, _MOST_SECONDS) + 1]


def _timed_parts(stretch: Segment, phones: list[Interval]) -> Iterator[_Source]:
    """Runs of phones about as long as the pieces that `align` works on, with a little around."""
    starts = [0] if phones else []
    for place, (phone, after) in enumerate(pairwise(phones), 1):
        pause, lasted = after.start - phone.end, phone.end - phones[starts[-1]].start
        if pause > 3 or lasted > _LONG or (pause > 0.2 and lasted > 10):
            starts.append(place)
    for first, end in pairwise([*starts, len(phones)]):
        opens = (phones[first - 1].end + phones[first].start) / 2 if first else stretch.start
        closes = (phones[end - 1].end + phones[end].start) / 2 if phones[end:] else stretch.end
        times = max(opens, phones[first].start - 1.5), min(closes, phones[end - 1].end + 1.5)
        yield _Source(Segment(stretch.path, *times), phones=phones[first:end])


def _cepstra(source: _Source, settings: MfccSettings) -> Array | Problem:
    try:
        cepstra = read_cepstra(source.stretch, settings)
    except FileError as error:
        return error.problem
    short = len(cepstra) < FEWEST_STEPS
    return Problem(source.stretch.path, "is too short to hold speech") if short else cepstra


def _mark(recording: Recording, one: Utterance) -> int:
    """The same wherever the corpus lies, and different once anything in it is corrected."""
    times = [(round(p.start, 4), round(p.end, 4), p.label) for p in marked_phones(recording, one)]
    facts = recording.path.stem, round(one.start, 4), round(one.end, 4), one.text, times
    return int.from_bytes(hashlib.sha256(ascii(facts).encode()).digest()[:7])
