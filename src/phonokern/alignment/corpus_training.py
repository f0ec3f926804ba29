"""The stage of `train` that trains the aligner, and with it cuts long recordings for the rest."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phonokern.alignment.aligning import align_cepstra
from phonokern.alignment.features import (
    FEWEST_STEPS,
    AlignerFeatures,
    default_front_end,
    loud_steps,
)
from phonokern.alignment.long_audio import LONGEST_UNCUT, SECOND, Piece
from phonokern.alignment.long_training import Long, found_in, matching_pieces
from phonokern.alignment.model import Aligner, check_phone_count
from phonokern.alignment.phones import PhoneModels
from phonokern.alignment.refinement import BoundaryRefiner
from phonokern.alignment.training import Timed, Transcribed, learn
from phonokern.core.errors import FileError, Problem, none_usable
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.corpus.phone_times import is_timed, marked_phones
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.formats.records import Interval, Lexicon
from phonokern.frontend.base import Segment
from phonokern.frontend.cache import NO_CACHE, FeatureCache
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.search.hmm import SILENCE
from phonokern.search.vocabulary import RESERVED_PHONES, Vocabulary

# More speech than this, of each kind, costs time and no longer moves a boundary.
_MOST_SECONDS = 1200
_LEAST_OF_LONG = 150  # seconds taken from a long recording's beginning
_LONG = LONGEST_UNCUT / SECOND
_NOT_FOUND = (
    "no part of the transcript could be found in this long recording; check that it is its own, "
    "or mark a minute of utterances on a tier to start from"
)


class _Excerpt(NamedTuple):
    stretch: Segment
    recording: Recording
    utterance: Utterance
    phones: Sequence[Interval] = ()
    long: bool = False


def train_aligner(
    corpus: Corpus,
    lexicon: Lexicon,
    rate: int,
    earlier: Aligner | None = None,
    cache: FeatureCache = NO_CACHE,
) -> tuple[Aligner, list[Problem]]:
    """The aligner, and the audio that could not be read. `earlier` learns only what is new."""
    known = set(earlier.seen.tolist() if earlier else ())
    marks = _marked(corpus)
    sources = _chosen([pair for mark, pair in marks.items() if mark not in known])
    settings = earlier.front_end if earlier else default_front_end(rate)
    results = list(
        parallel_map(_cepstra, sources, settings, cache, title="Reading for the aligner")
    )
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
        text = "" if source.phones else source.utterance.text or ""
        words = list(map(vocabulary.pronunciations, vocabulary.tokeniser.words(text)))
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
    return replace(learn(settings, labels, voice, short, timed, earlier), seen=seen), problems


def has_long_utterances(corpus: Corpus) -> bool:
    """Whether `cut_long_utterances` has anything to cut in `corpus`."""
    return any(_is_long(one) for recording in corpus.recordings for one in recording.utterances)


def aligned_recordings(
    corpus: Corpus,
    lexicon: Lexicon,
    aligner: Aligner,
    seconds: float,
    cache: FeatureCache = NO_CACHE,
) -> list[Recording]:
    """About `seconds` of the untimed speech that the aligner learned from, with its phone times."""
    vocabulary, jobs = Vocabulary(aligner.labels, lexicon), []
    for excerpt in _chosen(list(_marked(corpus).values())):
        if seconds > 0 and not excerpt.phones:
            if excerpt.long:
                excerpt = excerpt._replace(
                    stretch=_beginning(excerpt.stretch, max(seconds, 2 * _LONG))
                )
            words = vocabulary.tokeniser.words(excerpt.utterance.text or "")
            jobs.append((excerpt, words, list(map(vocabulary.pronunciations, words))))
            seconds -= excerpt.stretch.duration
    check_phone_count(vocabulary.phones)
    shared = aligner, aligner.placer(vocabulary.phones), vocabulary.phones, cache
    found = parallel_map(_aligned, jobs, *shared, title="Aligning the training speech")
    return [recording for recordings in found for recording in recordings]


def _aligned(
    job: tuple, aligner: Aligner, refiner: BoundaryRefiner, labels: list[str], cache: FeatureCache
) -> list[Recording]:
    excerpt, words, ways = job
    cepstra, one = _cepstra(excerpt, aligner.front_end, cache), excerpt.utterance
    if isinstance(cepstra, Problem):
        return []
    pieces = [Piece(0, len(cepstra), 0, len(words))]
    if excerpt.long:
        pieces = matching_pieces(
            Long(cepstra, ways), refiner.models, aligner.voice, aligner.matching.least
        )
    found = []
    for first, end, first_word, end_word in pieces:
        parts = align_cepstra(aligner, refiner, cepstra[first:end], ways[first_word:end_word])
        if any(part.match < 0.5 for part in parts):
            continue
        frames = first + np.concatenate([parts[0].places[:1], *(p.places[1:] for p in parts)])
        times = (
            (one.start + aligner.front_end.clock.boundary_seconds(frames))
            .clip(max=one.end)
            .tolist()
        )
        if not excerpt.long:
            times[0], times[-1] = one.start, one.end
        names = ["" if phone == SILENCE else labels[phone] for p in parts for phone in p.phones]
        phones = tuple(map(Interval, times, times[1:], names))
        text = " ".join(word.spelling for word in words[first_word:end_word])
        timed = replace(one, start=times[0], end=times[-1], text=text, phones=phones, words=())
        found.append(replace(excerpt.recording, utterances=(timed,), annotation=None))
    return found


def _marked(corpus: Corpus) -> dict[int, tuple[Recording, Utterance]]:
    return {_mark(r, one): (r, one) for r in corpus.recordings for one in r.utterances}


def _beginning(segment: Segment, seconds: float) -> Segment:
    return segment._replace(end=min(segment.end, segment.start + seconds))


def cut_long_utterances(
    corpus: Corpus, lexicon: Lexicon, aligner: Aligner, cache: FeatureCache = NO_CACHE
) -> Corpus:
    """Each long untimed utterance gives way to the short ones in it that match their words."""
    vocabulary = Vocabulary(aligner.labels, lexicon)
    jobs = []
    for recording in corpus.recordings:
        for one in filter(_is_long, recording.utterances):
            words = vocabulary.tokeniser.words(one.text or "")
            jobs.append((recording, one, words, list(map(vocabulary.pronunciations, words))))
    if not jobs:
        return corpus
    check_phone_count(vocabulary.phones)
    shared = aligner.placer(vocabulary.phones).models, aligner, cache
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
    job: tuple, models: PhoneModels, aligner: Aligner, cache: FeatureCache
) -> list[Utterance] | str:
    """The short utterances, or why there are none."""
    (recording, one, words, ways), settings = job, aligner.front_end
    cepstra = _cepstra(
        _Excerpt(Segment(recording.path, one.start, one.end), recording, one), settings, cache
    )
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


def _chosen(pairs: list[tuple[Recording, Utterance]]) -> list[_Excerpt]:
    """A fixed random choice of each kind, up to its limit."""
    timed, short, long = list[_Excerpt](), list[_Excerpt](), list[_Excerpt]()
    for recording, one in pairs:
        stretch = Segment(recording.path, one.start, one.end)
        timed += _timed_parts(_Excerpt(stretch, recording, one), marked_phones(recording, one))
        if not is_timed(one):
            (long if _is_long(one) else short).append(_Excerpt(stretch, recording, one))
    share = max(_MOST_SECONDS / max(len(long), 1), _LEAST_OF_LONG)
    long = [e._replace(stretch=_beginning(e.stretch, share), long=True) for e in long]
    return _up_to_limit(timed) + _up_to_limit(short + long)


def _up_to_limit(sources: list[_Excerpt]) -> list[_Excerpt]:
    shuffled = [sources[place] for place in np.random.default_rng(0).permutation(len(sources))]
    ends = np.cumsum([source.stretch.duration for source in shuffled])
    return shuffled[: np.searchsorted(ends, _MOST_SECONDS) + 1]


def _timed_parts(whole: _Excerpt, phones: list[Interval]) -> Iterator[_Excerpt]:
    """Runs of phones about as long as the pieces that `align` works on, with a little around."""
    stretch, starts = whole.stretch, [0] if phones else []
    for place, (phone, after) in enumerate(pairwise(phones), 1):
        pause, lasted = after.start - phone.end, phone.end - phones[starts[-1]].start
        if pause > 3 or lasted > _LONG or (pause > 0.2 and lasted > 10):
            starts.append(place)
    for first, end in pairwise([*starts, len(phones)]):
        opens = (phones[first - 1].end + phones[first].start) / 2 if first else stretch.start
        closes = (phones[end - 1].end + phones[end].start) / 2 if phones[end:] else stretch.end
        times = max(opens, phones[first].start - 1.5), min(closes, phones[end - 1].end + 1.5)
        yield whole._replace(stretch=Segment(stretch.path, *times), phones=phones[first:end])


def _cepstra(source: _Excerpt, front_end: CepstralFrontEnd, cache: FeatureCache) -> Array | Problem:
    # All of a long utterance will be wanted when it is cut.
    within = [source.stretch._replace(end=source.utterance.end)] if source.long else []
    try:
        cepstra = cache.read(front_end, source.stretch, within=within).values
    except FileError as error:
        return error.problem
    short = len(cepstra) < FEWEST_STEPS
    return Problem(source.stretch.path, "is too short to hold speech") if short else cepstra


def _mark(recording: Recording, one: Utterance) -> int:
    """The same wherever the corpus lies, and different once anything in it is corrected."""
    times = [(round(p.start, 4), round(p.end, 4), p.label) for p in marked_phones(recording, one)]
    facts = recording.path.stem, round(one.start, 4), round(one.end, 4), one.text, times
    return int.from_bytes(hashlib.sha256(ascii(facts).encode()).digest()[:7])
