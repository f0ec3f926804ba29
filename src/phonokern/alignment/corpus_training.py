"""The stage of `train` that trains the aligner, and uses it to prepare the corpus for the rest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phonokern.alignment.aligning import align_utterance
from phonokern.alignment.excerpts import (
    TrainingExcerpt,
    choose_excerpts,
    hashed_utterances,
    is_long,
    read_excerpt,
)
from phonokern.alignment.features import AlignerTransform
from phonokern.alignment.long_audio import LONGEST_UNCUT, TranscriptPiece
from phonokern.alignment.long_training import LongExample, examples_from_long, matching_pieces
from phonokern.alignment.model import Aligner, check_phone_count
from phonokern.alignment.paths import Words
from phonokern.alignment.refinement import BoundaryRefiner
from phonokern.alignment.settings import AlignerSettings, default_front_end
from phonokern.alignment.training import TimedExample, TranscribedExample, fit_aligner
from phonokern.core.errors import Problem, none_usable
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Seconds
from phonokern.corpus.records import Corpus, Recording, Utterance
from phonokern.formats.records import Interval, Lexicon
from phonokern.frontend.base import Features
from phonokern.frontend.cache import NO_CACHE, FeatureCache
from phonokern.search.hmm import SILENCE
from phonokern.search.vocabulary import RESERVED_PHONES, Vocabulary

_LEAST_SEARCHED: Seconds = 2 * LONGEST_UNCUT  # of a long utterance, so that it is cut at anchors
_NOT_FOUND = (
    "no part of the transcript could be found in this long recording; check that it is its own, "
    "or mark a minute of utterances on a tier to start from"
)


class _SpeltExcerpt(NamedTuple):
    """An excerpt, with its utterance's words as typed and as phones."""

    excerpt: TrainingExcerpt
    spellings: list[str]
    words: Words


def train_aligner(
    corpus: Corpus,
    lexicon: Lexicon,
    rate: int,
    earlier: Aligner | None = None,
    cache: FeatureCache = NO_CACHE,
) -> tuple[Aligner, list[Problem]]:
    """Train an aligner on a corpus, or update one.

    Parameters
    ----------
    corpus : Corpus
        Recordings with transcripts, phone times or both.
    lexicon : Lexicon
        The pronunciations.
    rate : int
        The sample rate that a new aligner brings audio to, in Hz.
    earlier : Aligner, optional
        An aligner to update. It keeps its front end, and learns only from utterances new to it.
    cache : FeatureCache, optional
        Keeps the features for `cut_long_utterances` and `aligned_recordings`.

    Returns
    -------
    aligner : Aligner
        `earlier` itself, if nothing was new.
    problems : list of Problem
        The audio that could not be read.
    """
    known, utterances = set(earlier.seen.tolist() if earlier else ()), hashed_utterances(corpus)
    excerpts = choose_excerpts(one for key, one in utterances.items() if key not in known)
    front_end = earlier.front_end if earlier else default_front_end(rate)
    settings = earlier.transform.settings if earlier else AlignerSettings()
    shared = front_end, settings.fewest_frames, cache
    results = list(parallel_map(read_excerpt, excerpts, *shared, title="Reading for the aligner"))
    problems = list(dict.fromkeys(found for found in results if isinstance(found, Problem)))
    heard = [(e, a) for e, a in zip(excerpts, results, strict=True) if not isinstance(a, Problem)]
    if not heard:
        if earlier:
            return earlier, problems
        raise none_usable([*corpus.problems, *problems])

    if earlier:
        transform = earlier.transform
    else:
        transform = AlignerTransform.fit(front_end, settings, (audio for _, audio in heard))
    vocabulary = Vocabulary(earlier.labels if earlier else RESERVED_PHONES, lexicon)
    short, timed, longs = [], [], []
    for excerpt, audio in heard:
        if excerpt.phones:
            seconds = np.array([phone[:2] for phone in excerpt.phones]) - excerpt.segment.start
            phones = np.array([vocabulary.number(phone.label) for phone in excerpt.phones])
            edges = audio.clock.frame_positions(seconds)
            timed.append(TimedExample(transform.apply(audio), edges, phones))
        elif excerpt.is_long:
            longs.append(LongExample(audio, _spelt(excerpt, vocabulary).words))
        else:
            words = _spelt(excerpt, vocabulary).words
            short.append(TranscribedExample(transform.apply(audio), words))
    labels = vocabulary.phones
    check_phone_count(labels)
    if longs:
        short += examples_from_long(longs, labels, transform, short, timed, earlier)
    if not (short or timed or earlier):
        raise none_usable([Problem(excerpt.segment.path, _NOT_FOUND) for excerpt, _ in heard])
    failed = {problem.path for problem in problems}
    known |= {key for key, one in utterances.items() if one.recording.path not in failed}
    aligner = fit_aligner(labels, transform, short, timed, earlier)
    return replace(aligner, seen=np.array(sorted(known), np.int64)), problems


def has_long_utterances(corpus: Corpus) -> bool:
    """Whether `cut_long_utterances` has anything to cut in `corpus`."""
    return any(is_long(one) for recording in corpus.recordings for one in recording.utterances)


def cut_long_utterances(
    corpus: Corpus, lexicon: Lexicon, aligner: Aligner, cache: FeatureCache = NO_CACHE
) -> Corpus:
    """Replace each long untimed utterance by the short ones in it that match their words.

    Parameters
    ----------
    corpus : Corpus
        Recordings with transcripts.
    lexicon : Lexicon
        The pronunciations.
    aligner : Aligner
        It finds the words.
    cache : FeatureCache, optional
        The one that `train_aligner` was given.

    Returns
    -------
    Corpus
        Its problems name the recordings in which a transcript could not be found.
    """
    vocabulary = Vocabulary(aligner.labels, lexicon)
    jobs = [
        _spelt(TrainingExcerpt.whole(recording, one), vocabulary)
        for recording in corpus.recordings
        for one in filter(is_long, recording.utterances)
    ]
    if not jobs:
        return corpus
    check_phone_count(vocabulary.phones)
    shared = aligner, aligner.refiner(vocabulary.phones), cache
    results = parallel_map(_short_utterances, jobs, *shared, title="Cutting long recordings")
    found, recordings, problems = iter(list(results)), [], []
    for recording in corpus.recordings:
        utterances: list[Utterance] = []
        for one in recording.utterances:
            if isinstance(own := next(found) if is_long(one) else [one], str):
                problems.append(Problem(recording.path, own))
            else:
                utterances += own
        if utterances:
            recordings.append(replace(recording, utterances=tuple(utterances)))
    if not recordings:
        raise none_usable([*corpus.problems, *problems])
    return corpus.keeping(recordings, problems)


def aligned_recordings(
    corpus: Corpus,
    lexicon: Lexicon,
    aligner: Aligner,
    seconds: Seconds,
    cache: FeatureCache = NO_CACHE,
) -> list[Recording]:
    """Give phone times to some of the untimed speech that the aligner was trained on.

    Parameters
    ----------
    corpus : Corpus
        The one that `train_aligner` was given, with its long utterances uncut.
    lexicon : Lexicon
        The pronunciations.
    aligner : Aligner
        It places the boundaries.
    seconds : float
        About how much speech to align. What does not match its transcript is then left out.
    cache : FeatureCache, optional
        The one that `train_aligner` was given.

    Returns
    -------
    list of Recording
        Each has one utterance, so the pieces of a long one share a name. Its `phones` tile it,
        in the recording's time, with the label "" for pauses and "spn" for garbage.
    """
    vocabulary, jobs = Vocabulary(aligner.labels, lexicon), []
    for one in choose_excerpts(hashed_utterances(corpus).values()):
        if seconds > 0 and not one.phones:
            excerpt = one.beginning(max(seconds, _LEAST_SEARCHED))
            jobs.append(_spelt(excerpt, vocabulary))
            seconds -= excerpt.segment.duration
    check_phone_count(vocabulary.phones)
    shared = aligner, aligner.refiner(vocabulary.phones), cache, vocabulary.phones
    found = parallel_map(_timed_utterances, jobs, *shared, title="Aligning the training speech")
    return [
        replace(job.excerpt.recording, utterances=(utterance,), annotation=None)
        for job, utterances in zip(jobs, found, strict=True)
        for utterance in utterances
    ]


def _spelt(excerpt: TrainingExcerpt, vocabulary: Vocabulary) -> _SpeltExcerpt:
    words = vocabulary.tokeniser.words(excerpt.utterance.text or "")
    spellings = [word.spelling for word in words]
    return _SpeltExcerpt(excerpt, spellings, list(map(vocabulary.pronunciations, words)))


def _read_pieces(
    job: _SpeltExcerpt, aligner: Aligner, refiner: BoundaryRefiner, cache: FeatureCache
) -> list[tuple[Utterance, TranscriptPiece, Features]] | Problem:
    """A short excerpt whole, or the matching pieces of a long one, each with its own audio."""
    fewest_frames, one = aligner.transform.settings.fewest_frames, job.excerpt.utterance
    audio = read_excerpt(job.excerpt, aligner.front_end, fewest_frames, cache)
    if isinstance(audio, Problem):
        return audio
    if not job.excerpt.is_long:
        return [(one, TranscriptPiece(0, len(audio), 0, len(job.words)), audio)]
    found, threshold = [], aligner.match_calibration.threshold
    for piece in matching_pieces(LongExample(audio, job.words), refiner.models, threshold):
        start, end = (one.start + audio.clock.boundary_seconds(piece[:2])).tolist()
        text = " ".join(job.spellings[piece.words])
        short = replace(one, start=start, end=min(end, one.end), text=text, words=())
        found.append((short, piece, audio[piece.frames]))
    return found


def _short_utterances(
    job: _SpeltExcerpt, aligner: Aligner, refiner: BoundaryRefiner, cache: FeatureCache
) -> list[Utterance] | str:
    """The short utterances in a long one, or why there are none."""
    pieces = _read_pieces(job, aligner, refiner, cache)
    if isinstance(pieces, Problem):
        return pieces.cause
    return [utterance for utterance, _, _ in pieces] or _NOT_FOUND


def _timed_utterances(
    job: _SpeltExcerpt,
    aligner: Aligner,
    refiner: BoundaryRefiner,
    cache: FeatureCache,
    labels: Sequence[str],
) -> list[Utterance]:
    """The utterances of an excerpt that match their words, with their phones' times."""
    pieces, found = _read_pieces(job, aligner, refiner, cache), []
    for utterance, piece, audio in () if isinstance(pieces, Problem) else pieces:
        parts = align_utterance(aligner, refiner, audio, job.words[piece.words])
        if any(part.is_mismatch for part in parts):
            continue
        inner = piece.first + np.concatenate([part.positions[:-1] for part in parts])[1:]
        seconds = job.excerpt.segment.start + audio.clock.boundary_seconds(inner)
        times = [utterance.start, *seconds.tolist(), utterance.end]
        names = ["" if p == SILENCE else labels[p] for part in parts for p in part.phones]
        found.append(replace(utterance, phones=tuple(map(Interval, times, times[1:], names))))
    return found
