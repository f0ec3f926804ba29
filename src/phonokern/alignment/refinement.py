"""The fine search: each boundary of a path to about a millisecond, and how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from phonokern.alignment.boundaries import BoundaryMachine, PairKernel
from phonokern.alignment.features import LEVEL, STRIDE, AlignerFeatures
from phonokern.alignment.paths import PhonePath
from phonokern.alignment.phones import PhoneModels
from phonokern.core.types import Array
from phonokern.lexicon.phonology import PARTS, part_features
from phonokern.search.boundary_chain import BARRED, boundary_posteriors
from phonokern.search.hmm import FILLER

_REACH = 16  # steps that a boundary may move
_OFFSETS = np.arange(-_REACH, _REACH + 1)
_SOUND_WEIGHT = 0.04
_DURATION_SPREAD = 0.55  # of a phone's log duration
_RATE_PRIOR = 10  # phones
_CLOSE = 4  # steps: the 20 ms within which a boundary counts as right
_CLOSENESS = 1 / (1 + ((_OFFSETS[:, None] - _OFFSETS) / _CLOSE) ** 4)


class Placed(NamedTuple):
    places: Array  # (segments + 1,) in steps, with fractions
    certainty: Array  # the chance that each is within 20 ms of right


@dataclass(frozen=True)
class BoundaryRefiner:
    models: PhoneModels
    machine: BoundaryMachine
    kernel: PairKernel
    stops: Array  # (phones,) bool

    @classmethod
    def of(cls, models: PhoneModels, machine: BoundaryMachine, labels: Sequence[str]) -> Self:
        middles = part_features(labels[FILLER + 1 :])[1::PARTS]
        stops = [False] * (FILLER + 1) + [bool({"stop", "closure"} & set(t)) for t in middles]
        return cls(models, machine, PairKernel(labels), np.array(stops))

    def place(self, sound: AlignerFeatures, path: PhonePath) -> Placed:
        count, phones = len(sound.steps), path.phones
        rough = np.append(path.bounds[:-1] * STRIDE, count)
        candidates = (rough[:, None] + _OFFSETS).clip(0, count)
        own = np.full(candidates.shape, BARRED)
        pairs = np.column_stack([phones[:-1], phones[1:]])
        own[1:-1] = self.machine.scores(self.kernel, sound, candidates[1:-1], pairs)
        own[[0, -1], _REACH] = 0

        distinct = np.flatnonzero(np.bincount(phones))
        scores = self.models.scores(sound.features, distinct)
        if FILLER in distinct:
            scores[:, distinct == FILLER] = self.models.anything(sound.features)[:, None, None]
        columns = np.searchsorted(distinct, phones)
        durations = self._durations(phones, np.diff(rough))
        chances = boundary_posteriors(candidates, own, _SOUND_WEIGHT * scores, columns, durations)

        # Between two likely places the mean would be neither, so average around the likelier.
        closeness = chances @ _CLOSENESS
        near = chances * _CLOSENESS[closeness.argmax(axis=1)]
        places = rough + near @ _OFFSETS / near.sum(axis=1)
        places = _in_order(places, count)
        odds = _log_odds(closeness.max(axis=1), places, path, durations)
        # There is little to hear between two stops, or wherever both sides are quiet.
        odds[1:-1] -= 1.1 * self.stops[pairs].all(axis=1)
        sides = np.rint(places).astype(int)[:, None] + [-_CLOSE, _CLOSE]
        odds += 0.9 * (sound.features[sides.clip(0, count - 1), LEVEL].max(axis=1) - 0.7)
        return Placed(places, 1 / (1 + np.exp(-odds)))

    def _durations(self, phones: Array, lengths: Array) -> Array:
        """The mean and precision of each log duration, at the speed of this stretch."""
        spoken = phones > FILLER
        usual = np.log(STRIDE * self.models.durations[phones]) - _DURATION_SPREAD**2 / 2
        slowness = (np.log(lengths) - usual)[spoken].sum() / (spoken.sum() + _RATE_PRIOR)
        return np.column_stack([usual + slowness, spoken / _DURATION_SPREAD**2])


def _log_odds(closeness: Array, places: Array, path: PhonePath, durations: Array) -> Array:
    """The search's own estimate, lowered by the signs of error that it cannot see."""
    spoken = path.phones > FILLER
    stretching = np.abs(np.log(np.diff(places)) - durations[:, 0])
    misfit = np.maximum(-path.evidence / np.diff(path.bounds), 0)
    # Labellers themselves disagree on where a sound fades into a pause.
    faults = np.where(spoken, stretching + 0.15 * misfit, 1.0)
    moves = np.abs(places - path.bounds * STRIDE)
    odds = 1.2 * np.log(closeness / (1.01 - closeness)) + 0.7 - 0.08 * moves
    odds[1:] -= faults
    odds[:-1] -= faults
    return np.asarray(odds)


def _in_order(places: Array, count: int) -> Array:
    """Boundaries are chosen one by one, so a doubtful phone can come out with no length."""
    numbers = np.arange(len(places))
    slack = (places - numbers).clip(0, count - numbers[-1])
    rising = np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]
    return np.asarray(rising / 2 + numbers)
