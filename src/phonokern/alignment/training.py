"""Training the aligner, from transcripts, from phone times, or from both."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple, TypeVar

import numpy as np

from phonokern.alignment.boundaries import BoundaryExamples, BoundaryModel, PairKernel
from phonokern.alignment.features import LEVEL, AlignerFeatures, AlignerTransform
from phonokern.alignment.matching import MatchCalibration, match_score
from phonokern.alignment.model import Aligner
from phonokern.alignment.paths import Words, alignment_graph, best_path, boundary_bonus, phone_count
from phonokern.alignment.phone_stats import SufficientStats
from phonokern.alignment.phones import PhoneModels
from phonokern.alignment.refinement import BoundaryRefiner
from phonokern.core.parallel import parallel_map
from phonokern.core.progress import track
from phonokern.core.types import Array, Seconds
from phonokern.lexicon.phonology import PARTS
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.trellis import Trellis

T = TypeVar("T")

# The acoustic scale in each round of Baum-Welch. While it is low, every plausible path has a share.
_COLD_START_SCALES = (0.3, 0.1, 0.1, 0.15, 0.2, 0.2)
_WARM_START_SCALES = (0.1, 0.2, 0.2)
_WARM_START_PHONES = 500  # with so many already counted, fewer rounds are needed
_GARBAGE_COST = 1  # in log likelihood per coarse frame
_BATCHES = 16

# The boundary model learns from the aligner's own boundaries, and then from the user's.
_OWN_SMOOTHING: Seconds = 0.0075
_MARKED_SMOOTHING: Seconds = 0.004
_MOST_OWN, _MOST_MARKED = 6000, 15_000  # boundaries
_LEAST_OWN = 1500  # boundaries, for them to improve on the starter's
_ENOUGH_MARKED = 2500  # to do without its own
# The L2 penalty on a correction grows by 1 with every so many boundaries learned before.
_MARKED_L2_PENALTY, _CORRECTIONS_PER_PENALTY = 0.3, 2000

# A blank between marked phones holds speech if it is loud for this share, and this long besides.
_LOUD_LEVEL, _MOST_LOUD_SHARE = 0.6, 0.3
_MOST_LOUD: Seconds = 0.05
_SHORTEST_PAUSE = 1.0  # fine frames


class TranscribedExample(NamedTuple):
    """A short segment with its transcript.

    Attributes
    ----------
    features : AlignerFeatures
        The audio.
    words : Words
        The transcript.
    """

    features: AlignerFeatures
    words: Words


class TimedExample(NamedTuple):
    """A short segment with the phone times that a user marked.

    Attributes
    ----------
    features : AlignerFeatures
        The audio.
    edges : ndarray of shape (n, 2)
        The start and end of each phone in fine frames, in order and without the pauses.
    phones : ndarray of shape (n,)
        Their numbers.
    """

    features: AlignerFeatures
    edges: Array
    phones: Array


def fit_aligner(
    labels: list[str],
    transform: AlignerTransform,
    transcribed: Sequence[TranscribedExample],
    timed: Sequence[TimedExample],
    earlier: Aligner | None = None,
    corrected: Sequence[BoundaryExamples] = (),
) -> Aligner:
    """Train the phone models, the boundary model and the match calibration.

    Parameters
    ----------
    labels : list of str
        The phones. Those of `earlier` come first.
    transform : AlignerTransform
        It made the examples' features.
    transcribed : sequence of TranscribedExample
    timed : sequence of TimedExample
        The training data; either may be empty.
    earlier : Aligner, optional
        The starter, or a trained aligner to update, which keeps its calibrations.
    corrected : sequence of BoundaryExamples, optional
        Boundaries that the user placed, besides those of `timed`.

    Returns
    -------
    Aligner
    """
    stats = estimate_stats(labels, transform, transcribed, timed, earlier)
    marked = list(map(marked_boundaries, timed))
    prior = earlier.prior if earlier else None
    models = PhoneModels.fit(stats, labels, transform, prior)
    kernel = PairKernel(labels, transform.settings, prior)
    segments = [one.features for kind in (transcribed, timed) for one in kind]
    boundary_model = earlier.boundary_model if earlier else BoundaryModel.untrained(segments)
    marked += corrected
    counts = [len(one.positions) for one in marked]
    sizes = [phone_count(one.words) for one in transcribed]
    is_new = not (earlier and earlier.stats.occupancy.any())
    has_enough = not earlier or (transform.settings.self_training and sum(sizes) >= _LEAST_OWN)
    if is_new and has_enough and sum(counts) < _ENOUGH_MARKED:
        # Self-training: the errors in the aligner's own boundaries vary, so they average out.
        chosen = _first_up_to(transcribed, sizes, _MOST_OWN)
        refiner = BoundaryRefiner(models, boundary_model, labels, prior)
        batches = parallel_map(_own_boundaries, _batches(chosen), refiner)
        own = [one for batch in batches for one in batch]
        boundary_model = boundary_model.updated(kernel, own, _OWN_SMOOTHING)
    before = earlier.corrections if earlier else 0
    l2_penalty = _MARKED_L2_PENALTY + before / _CORRECTIONS_PER_PENALTY
    marked, corrections = _first_up_to(marked, counts, _MOST_MARKED), before + sum(counts)
    boundary_model = boundary_model.updated(kernel, marked, _MARKED_SMOOTHING, l2_penalty)
    if earlier:
        earlier = replace(earlier, boundary_model=boundary_model, corrections=corrections)
        if not is_new:
            return replace(earlier, labels=labels, stats=stats)
    as_transcripts = [TranscribedExample(one.features, _as_words(one)) for one in timed]
    found = parallel_map(_match_scores, _batches([*transcribed, *as_transcripts]), models)
    scores = [score for batch in found for score in batch if score is not None]
    if earlier:
        calibration = earlier.match_calibration.raised_by(scores)
        return replace(earlier, labels=labels, stats=stats, match_calibration=calibration)
    calibration = MatchCalibration.fit(scores)
    return Aligner(labels, transform, stats, boundary_model, calibration, corrections)


def estimate_stats(
    labels: list[str],
    transform: AlignerTransform,
    transcribed: Sequence[TranscribedExample],
    timed: Sequence[TimedExample],
    earlier: Aligner | None = None,
) -> SufficientStats:
    """Count timed speech as it is marked, and transcribed speech by rounds of Baum-Welch.

    Parameters
    ----------
    labels, transform, transcribed, timed, earlier
        As for `fit_aligner`.

    Returns
    -------
    SufficientStats
        They include those of `earlier`.
    """
    fixed = SufficientStats.empty(len(labels), transform.width)
    if earlier:
        fixed += earlier.stats.widened(len(labels))
    for one in timed:
        _accumulate_timed(one, fixed)
    if not transcribed:
        return fixed
    batches = _batches(
        [
            (f.coarse(), boundary_bonus(f), Trellis.of(alignment_graph(words, untranscribed=False)))
            for f, words in transcribed
        ]
    )
    prior = earlier.prior if earlier else None
    warm = fixed.occurrences[FILLER + 1 :].sum() >= _WARM_START_PHONES
    scales = _WARM_START_SCALES if warm else _COLD_START_SCALES
    if warm or prior:
        models = PhoneModels.fit(fixed, labels, transform, prior)
    else:
        models = PhoneModels.flat_start(labels, transform)
    for scale in track(scales, "Training the aligner", len(scales)):
        stats = reduce(add, parallel_map(_expected_stats, batches, models, scale), fixed)
        models = PhoneModels.fit(stats, labels, transform, prior)
    return stats


def marked_boundaries(timed: TimedExample) -> BoundaryExamples:
    """The boundaries of the `timed` phones and of the pauses between them, to learn from."""
    return _boundary_examples(timed.features, *_tiling(timed)[:2])


def _expected_stats(
    batch: Sequence[tuple[Array, Array, Trellis]], models: PhoneModels, acoustic_scale: float
) -> SufficientStats:
    """The expectation of Baum-Welch, over (coarse frames, boundary bonus, trellis) items."""
    stats = SufficientStats.empty(len(models.durations), models.transform.width)
    for frames, bonus, trellis in batch:
        scores, phones = models.scores(frames, trellis.phones), trellis.phones
        if FILLER in phones:
            garbage = models.garbage_scores(frames) - _GARBAGE_COST
            scores[:, phones == FILLER] = garbage[:, None, None]
        expected = trellis.occupancy(acoustic_scale * scores, models.self_loops(phones), bonus)
        stats.accumulate(frames, phones, *expected)
    return stats


def _tiling(timed: TimedExample) -> tuple[Array, Array, Array]:
    """The starts, phones and lengths of the marked phones and of the blanks between them.

    A blank is a pause, unless it holds speech that is not yet marked: then it is garbage.
    """
    features, count = timed.features, timed.features.frame_count
    bounds = np.concatenate([[0], timed.edges.ravel(), [count]]).clip(0, count)
    bounds = np.maximum.accumulate(bounds)
    phones, lengths = np.full(len(bounds) - 1, SILENCE), np.diff(bounds)
    phones[1::2] = timed.phones
    loud_before = np.append(0, np.cumsum(features.fine[:, LEVEL] > _LOUD_LEVEL))
    loud = np.diff(loud_before[np.rint(bounds).astype(int)])
    most_loud = _MOST_LOUD_SHARE * lengths + _MOST_LOUD * features.frame_rate
    phones[(phones == SILENCE) & (loud > most_loud)] = FILLER
    kept = (lengths >= _SHORTEST_PAUSE) | (np.arange(len(phones)) % 2 == 1)
    return bounds[:-1][kept], phones[kept], lengths[kept]


def _accumulate_timed(timed: TimedExample, stats: SufficientStats) -> None:
    """Give each third of a marked phone to one of its states."""
    (starts, phones, lengths), frames = _tiling(timed), timed.features.coarse()
    middles = (np.arange(len(frames)) + 0.5) * timed.features.settings.stride
    owners = (np.searchsorted(starts, middles, "right") - 1).clip(0)
    thirds = (PARTS * (middles - starts[owners]) / np.maximum(lengths[owners], 1)).astype(int)
    distinct, columns, occurrences = np.unique(phones, return_inverse=True, return_counts=True)
    posteriors = np.zeros((len(frames), len(distinct), PARTS), np.float32)
    posteriors[np.arange(len(frames)), columns[owners], thirds.clip(0, PARTS - 1)] = 1
    stats.accumulate(frames, distinct, posteriors, occurrences)


def _as_words(timed: TimedExample) -> Words:
    """Each phone as a word, so that a pause may come anywhere."""
    phones = _tiling(timed)[1]
    return [[((phone,), 1.0)] for phone in phones[phones != SILENCE].tolist()]


def matching_examples(
    examples: Sequence[TranscribedExample], models: PhoneModels, threshold: float
) -> list[TranscribedExample]:
    """Those of `examples` whose match score under `models` reaches `threshold`."""
    batches = _batches(examples)
    scores = (score for batch in parallel_map(_match_scores, batches, models) for score in batch)
    scored = zip((one for batch in batches for one in batch), scores, strict=True)
    return [one for one, score in scored if score is not None and score >= threshold]


def _match_scores(batch: Sequence[TranscribedExample], models: PhoneModels) -> list[float | None]:
    return [match_score(best_path(models, *one), models) for one in batch]


def _own_boundaries(
    batch: Sequence[TranscribedExample], refiner: BoundaryRefiner
) -> list[BoundaryExamples]:
    return [
        _boundary_examples(features, refiner.refine(features, path).positions[:-1], path.phones)
        for features, words in batch
        if len((path := best_path(refiner.models, features, words)).phones)
    ]


def _boundary_examples(features: AlignerFeatures, starts: Array, phones: Array) -> BoundaryExamples:
    """The boundaries between consecutive phones, except those beside garbage."""
    pairs = np.column_stack([phones[:-1], phones[1:]])
    known = (pairs != FILLER).all(axis=1)
    return BoundaryExamples(features, starts[1:][known], pairs[known])


def _first_up_to(items: Sequence[T], sizes: Sequence[int], total: int) -> list[T]:
    """The first items, until their sizes reach `total`."""
    return list(items[: int(np.searchsorted(np.cumsum(sizes), total)) + 1])


def _batches(items: Sequence[T]) -> list[Sequence[T]]:
    """Batches that do not depend on the number of workers, so that rounding does not either."""
    return [items[first::_BATCHES] for first in range(min(_BATCHES, len(items)))]
