"""The calibration that turns the signs of a doubtful boundary into a probability."""

from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array, Seconds

TOLERANCE: Seconds = 0.02  # a boundary this close to the true one counts as right


class BoundaryCalibration(NamedTuple):
    """A logistic model of whether a boundary is right. All but `intercept` weigh a predictor.

    Attributes
    ----------
    intercept : float
        The log odds when every predictor is zero.
    posterior : float
        The log odds that the refiner's own posteriors give.
    shift : float
        How far the refiner moved the boundary, in fine frames.
    duration_error : float
        The absolute log ratio of actual to expected duration, summed over the phones on each side.
    misfit : float
        How much worse than the garbage model those phones score per coarse frame, summed.
    non_speech : float
        The number of sides that are a pause or garbage. Labellers themselves disagree on where a
        sound fades into a pause.
    between_stops : float
        1 between two stops, where there is little to hear, and otherwise 0.
    level : float
        The level of the louder side, from 0 in pauses to 1 in loud vowels.
    """

    intercept: float
    posterior: float
    shift: float
    duration_error: float
    misfit: float
    non_speech: float
    between_stops: float
    level: float

    def probabilities(self, predictors: Array) -> Array:
        """The probability that each boundary is within `TOLERANCE` of the true one.

        Parameters
        ----------
        predictors : ndarray of shape (boundaries, 7)
            The columns are in the order of `PREDICTORS`.

        Returns
        -------
        ndarray of shape (boundaries,)
        """
        return np.asarray(0.5 + 0.5 * np.tanh((self.intercept + predictors @ self[1:]) / 2))


PREDICTORS = BoundaryCalibration._fields[1:]

# scripts/fit_boundary_confidence.py fits such weights by logistic regression.
DEFAULT_CALIBRATION = BoundaryCalibration(
    intercept=0.07,
    posterior=1.2,
    shift=-0.08,
    duration_error=-1.0,
    misfit=-0.15,
    non_speech=-1.0,
    between_stops=-1.1,
    level=0.9,
)
