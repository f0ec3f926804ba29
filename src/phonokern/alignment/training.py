"""Training the aligner, from transcripts, from phone times, or from both."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple, TypeVar

import numpy as np

from phonokern.alignment.boundaries import BoundaryMachine, Marked, PairKernel
from phonokern.alignment.features import LEVEL, STRIDE, AlignerFeatures
from phonokern.alignment.matching import Matching, fit_of
from phonokern.alignment.model import Aligner
from phonokern.alignment.paths import PhonePath, Words, best_path, graph_of, joins
from phonokern.alignment.phones import PhoneModels, SufficientStats
from phonokern.alignment.refinement import BoundaryRefiner
from phonokern.core.parallel import parallel_map
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.lexicon.phonology import PARTS
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.trellis import Trellis

T = TypeVar("T")

# The weight of the sound in each round. While it is low, every plausible path gets a share.
_FLAT_START = (0.3, 0.1, 0.1, 0.15, 0.2, 0.2)
_WARM_START = (0.1, 0.2, 0.2)
_BATCHES = 16
_OWN_BLUR, _MARKED_BLUR = 1.5, 0.8  # steps
_MOST_OWN, _MOST_MARKED, _ENOUGH_MARKED = 6000, 15_000, 2500  # boundaries
_LOUD, _MOST_LOUD_IN_PAUSE = 0.6, 0.3
_GAP = 1.0  # steps between two phones that are no pause


class Transcribed(NamedTuple):
    sound: AlignerFeatures
    words: Words


class Timed(NamedTuple):
    sound: AlignerFeatures
    edges: Array  # (phones, 2) in steps, in order, without the pauses
    phones: Array


def learn(
    front_end: CepstralFrontEnd,
    labels: list[str],
    voice: Array,
    transcribed: Sequence[Transcribed],
    timed: Sequence[Timed],
    earlier: Aligner | None = None,
) -> Aligner:
    """An aligner, or `earlier` with more learned; its labels begin `labels`."""
    tally = tally_of(labels, voice, transcribed, timed, earlier)
    marked = [_marks(one.sound, *_segments(one)[:2]) for one in timed]
    models, kernel = PhoneModels.fit(tally, labels), PairKernel(labels)
    sounds = [one.sound for one in transcribed] + [one.sound for one in timed]
    machine = earlier.machine if earlier else BoundaryMachine.untrained(sounds)
    corrections = sum(len(one.places) for one in marked)
    if not earlier and corrections < _ENOUGH_MARKED:
        # Its own boundaries err in different ways, and what they have in common is nearer right.
        sizes = [sum(len(ways[0][0]) for ways in one.words) for one in transcribed]
        chosen, placer = (
            _first(transcribed, sizes, _MOST_OWN),
            BoundaryRefiner.of(models, machine, labels),
        )
        own = parallel_map(_own_marks, _batches(chosen), placer)
        machine = machine.taught(kernel, [one for batch in own for one in batch], _OWN_BLUR)
    before = earlier.corrections if earlier else 0
    marked = _first(marked, [len(one.places) for one in marked], _MOST_MARKED)
    machine = machine.taught(kernel, marked, _MARKED_BLUR, caution=0.3 + before / 2000)
    if earlier:
        aligner = replace(earlier, labels=labels, tally=tally, machine=machine)
        return replace(aligner, corrections=before + corrections)
    spelt = [Transcribed(one.sound, _as_words(one)) for one in timed]
    fits = parallel_map(_fits, _batches([*transcribed, *spelt]), models)
    matching = Matching.of([fit for batch in fits for fit in batch])
    return Aligner(labels, voice, tally, machine, matching, front_end, corrections)


def tally_of(
    labels: list[str],
    voice: Array,
    transcribed: Sequence[Transcribed],
    timed: Sequence[Timed],
    earlier: Aligner | None = None,
) -> SufficientStats:
    """Timed speech is counted as it is marked, and transcribed speech by rounds of Baum-Welch."""
    known = earlier.tally.widened(len(labels)) if earlier else SufficientStats.empty(len(labels))
    for one in timed:
        _count_timed(one, known)
    if not transcribed:
        return known
    items = [
        (one.sound.frames(), joins(one.sound), Trellis.of(graph_of(one.words, intrusions=False)))
        for one in transcribed
    ]
    warm = known.visits[FILLER + 1 :].sum() >= 500
    models = PhoneModels.fit(known, labels) if warm else PhoneModels.expected(labels, voice)
    weights = _WARM_START if warm else _FLAT_START
    for weight in track(weights, "Training the aligner", len(weights)):
        tally = reduce(
            add, parallel_map(_count_transcribed, _batches(items), models, weight), known
        )
        models = PhoneModels.fit(tally, labels)
    return tally


def _count_transcribed(
    items: Sequence[tuple[Array, Array, Trellis]], models: PhoneModels, weight: float
) -> SufficientStats:
    tally = SufficientStats.empty(len(models.durations))
    for frames, bonus, trellis in items:
        scores = models.scores(frames, trellis.phones)
        if FILLER in trellis.phones:
            scores[:, trellis.phones == FILLER] = models.anything(frames)[:, None, None] - 1
        shares = trellis.occupancy(weight * scores, models.stay(trellis.phones), bonus)
        tally.count(frames, trellis.phones, *shares)
    return tally


def _segments(timed: Timed) -> tuple[Array, Array, Array]:
    """The starts, phones and lengths. A blank with speech in it is work not yet done: a filler."""
    sound, edges, _ = timed
    bounds = np.concatenate([[0], edges.ravel(), [len(sound.steps)]]).clip(0, len(sound.steps))
    bounds = np.maximum.accumulate(bounds)
    phones = np.full(len(bounds) - 1, SILENCE)
    phones[1::2] = timed.phones
    loud = np.append(0, np.cumsum(sound.features[:, LEVEL] > _LOUD))[np.rint(bounds).astype(int)]
    lengths = np.diff(bounds)
    phones[(phones == SILENCE) & (np.diff(loud) > _MOST_LOUD_IN_PAUSE * lengths + 10)] = FILLER
    kept = (lengths >= _GAP) | (np.arange(len(phones)) % 2 == 1)
    return bounds[:-1][kept], phones[kept], lengths[kept]


def _count_timed(timed: Timed, tally: SufficientStats) -> None:
    (starts, phones, lengths), frames = _segments(timed), timed.sound.frames()
    middles = (np.arange(len(frames)) + 0.5) * STRIDE
    owners = (np.searchsorted(starts, middles, "right") - 1).clip(0)
    parts = (PARTS * (middles - starts[owners]) / np.maximum(lengths[owners], 1)).astype(int)
    distinct, columns, visits = np.unique(phones, return_inverse=True, return_counts=True)
    shares = np.zeros((len(frames), len(distinct), PARTS), np.float32)
    shares[np.arange(len(frames)), columns[owners], parts.clip(0, PARTS - 1)] = 1
    tally.count(frames, distinct, shares, visits)


def _as_words(timed: Timed) -> Words:
    """Each phone as a word, so that a pause may come anywhere."""
    phones = _segments(timed)[1]
    return [[((phone,), 1.0)] for phone in phones[phones != SILENCE].tolist()]


def _fits(batch: Sequence[Transcribed], models: PhoneModels) -> list[float]:
    fits = (fit_of(best_path(models, *one), models) for one in batch)
    return [fit for fit in fits if fit is not None]


def _own_marks(batch: Sequence[Transcribed], placer: BoundaryRefiner) -> list[Marked]:
    paths: list[tuple[AlignerFeatures, PhonePath]] = [
        (s, best_path(placer.models, s, words)) for s, words in batch
    ]
    return [
        _marks(sound, placer.place(sound, path).places[:-1], path.phones)
        for sound, path in paths
        if len(path.phones)
    ]


def _marks(sound: AlignerFeatures, starts: Array, phones: Array) -> Marked:
    pairs = np.column_stack([phones[:-1], phones[1:]])
    known = (pairs != FILLER).all(axis=1)
    return Marked(sound, starts[1:][known], pairs[known])


def _first(items: Sequence[T], sizes: Sequence[int], most: int) -> list[T]:
    return list(items[: int(np.searchsorted(np.cumsum(sizes), most)) + 1])


def _batches(items: Sequence[T]) -> list[Sequence[T]]:
    """The same whatever the number of workers, so that the sums are too."""
    return [items[first::_BATCHES] for first in range(min(_BATCHES, len(items)))]
