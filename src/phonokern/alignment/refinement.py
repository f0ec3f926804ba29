"""The fine search: each boundary of a path to about a millisecond, and how sure that is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phonokern.alignment.boundaries import BoundaryModel, PairKernel
from phonokern.alignment.confidence import PREDICTORS, TOLERANCE
from phonokern.alignment.features import LEVEL, AlignerFeatures
from phonokern.alignment.paths import PhonePath
from phonokern.alignment.phone_stats import PhonePrior
from phonokern.alignment.phones import PhoneModels
from phonokern.core.types import Array
from phonokern.lexicon.phonology import PARTS, part_features
from phonokern.search.boundary_chain import BARRED, boundary_posteriors
from phonokern.search.hmm import FILLER, SILENCE

_DURATION_DEVIATION = 0.55  # of a phone's log duration
_WINDOW_ORDER = 4  # of the soft window that says whether two candidates are within the tolerance
_ODDS_MARGIN = 0.01  # keeps the log odds finite for a posterior of 1


class RefinedBoundaries(NamedTuple):
    """The boundaries of a path's n phones and pauses.

    Attributes
    ----------
    positions : ndarray of shape (n + 1,)
        In fine frames, with fractions.
    predictors : ndarray of shape (n + 1, 7)
        What a `BoundaryCalibration` judges each by.
    """

    positions: Array
    predictors: Array


class BoundaryRefiner:
    """Moves the boundaries of a coarse path by the boundary model, phone scores and durations.

    Parameters
    ----------
    models : PhoneModels
        The phone models, kept as an attribute of that name.
    boundary_model : BoundaryModel
        Scores the candidates for each boundary.
    labels : sequence of str
        The phones of `models`, kept likewise.
    prior : PhonePrior, optional
        The starter's phones, if the boundary model began with those.
    """

    def __init__(
        self,
        models: PhoneModels,
        boundary_model: BoundaryModel,
        labels: Sequence[str],
        prior: PhonePrior | None = None,
    ) -> None:
        self.models, self.labels, self._boundary_model = models, tuple(labels), boundary_model
        settings, rate = models.transform.settings, models.transform.frame_rate
        self._kernel = PairKernel(labels, settings, prior)
        middles = part_features(labels[FILLER + 1 :], settings.feature_version)[1::PARTS]
        stops = [bool({"stop", "closure"} & set(features)) for features in middles]
        self._is_stop = np.array([False] * (FILLER + 1) + stops)
        self._reach = max(round(settings.reach * rate), 1)
        self._tolerance = max(round(TOLERANCE * rate), 1)
        self._offsets = np.arange(-self._reach, self._reach + 1)
        distances = (self._offsets[:, None] - self._offsets) / self._tolerance
        self._window = 1 / (1 + distances**_WINDOW_ORDER)

    def refine(self, features: AlignerFeatures, path: PhonePath) -> RefinedBoundaries:
        """Find each boundary's posterior distribution, and from that its position.

        Parameters
        ----------
        features : AlignerFeatures
            The audio.
        path : PhonePath
            Its coarse alignment, which is not empty.

        Returns
        -------
        RefinedBoundaries
        """
        count, phones = features.frame_count, path.phones
        coarse = np.append(path.bounds[:-1] * features.settings.stride, count)
        candidates = (coarse[:, None] + self._offsets).clip(0, count)
        boundary_scores = np.full(candidates.shape, BARRED)
        boundary_scores[1:-1] = self._boundary_model.scores(
            self._kernel, features, candidates[1:-1], np.column_stack([phones[:-1], phones[1:]])
        )
        boundary_scores[[0, -1], self._reach] = 0  # the segment's own ends stay where they are

        distinct = np.flatnonzero(np.bincount(phones))
        scores = self.models.scores(features.fine, distinct)
        if FILLER in distinct:
            scores[:, distinct == FILLER] = self.models.garbage_scores(features.fine)[:, None, None]
        columns = np.searchsorted(distinct, phones)
        durations = self._durations(phones, np.diff(coarse))
        posteriors = boundary_posteriors(
            candidates,
            boundary_scores,
            features.settings.refinement_scale * scores,
            columns,
            durations,
        )

        # The mean of two likely positions would be neither, so average around the likelier one.
        mass_nearby = posteriors @ self._window
        near = posteriors * self._window[mass_nearby.argmax(axis=1)]
        positions = _in_order(coarse + near @ self._offsets / near.sum(axis=1), count)
        mass = mass_nearby.max(axis=1)
        predictors = self._predictors(features, path, positions, mass, durations[:, 0])
        return RefinedBoundaries(positions, predictors)

    def _durations(self, phones: Array, lengths: Array) -> Array:
        """The mean and precision of each log duration, at this segment's speaking rate."""
        spoken, settings = phones > FILLER, self.models.transform.settings
        usual = np.log(settings.stride * self.models.durations[phones]) - _DURATION_DEVIATION**2 / 2
        usual[:-1] += settings.final_lengthening * (phones[1:] == SILENCE)
        weight = spoken.sum() + settings.rate_prior_phones
        slowness = (np.log(lengths) - usual)[spoken].sum() / weight
        return np.column_stack([usual + slowness, spoken / _DURATION_DEVIATION**2])

    def _predictors(
        self,
        features: AlignerFeatures,
        path: PhonePath,
        positions: Array,
        mass: Array,
        log_durations: Array,
    ) -> Array:
        """The columns that `BoundaryCalibration` describes."""
        spoken = path.phones > FILLER
        sides = np.rint(positions).astype(int)[:, None] + [-self._tolerance, self._tolerance]
        columns = {
            "posterior": np.log(mass / (1 + _ODDS_MARGIN - mass)),
            "shift": np.abs(positions - path.bounds * features.settings.stride),
            "duration_error": _both_sides(spoken * abs(np.log(np.diff(positions)) - log_durations)),
            "misfit": _both_sides(spoken * np.maximum(-path.mean_log_ratios, 0)),
            "non_speech": _both_sides(~spoken),
            "between_stops": _both_sides(self._is_stop[path.phones]) == 2,
            "level": features.fine[sides.clip(0, features.frame_count - 1), LEVEL].max(axis=1),
        }
        return np.column_stack([columns[name] for name in PREDICTORS])


def _both_sides(values: Array) -> Array:
    """For each boundary, the sum of the values of the phones before and after it."""
    return np.convolve(values, np.ones(2))


def _in_order(positions: Array, count: int) -> Array:
    """Keep boundaries a fine frame apart: each was chosen alone, so they may meet or cross."""
    numbers = np.arange(len(positions))
    slack = (positions - numbers).clip(0, count - numbers[-1])
    rising = np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]
    return np.asarray(rising / 2 + numbers)
