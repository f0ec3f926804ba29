"""Vocal tract length normalisation (VTLN): linear warps of cepstra, and the search among them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from phonokern.core.types import Array
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.mfcc import warp_matrix


@dataclass(frozen=True)
class WarpGrid:
    """The VTLN warps on offer for the frames of one front end.

    Attributes
    ----------
    front_end : CepstralFrontEnd
        Gives the frames. Each of its streams keeps C0 and has no deltas.
    factors : tuple of float
        The warp factors, in rising order. Those below 1 suit a short vocal tract.
    kept : tuple of int
        How many coefficients of each stream are left after a warp. The last ones are dropped, as
        their warped values depend on coefficients that were never computed.
    prior_cost : float
        The log-likelihood that the first or last factor must gain over the middle one. The cost
        grows with the square of the distance, and keeps scant audio from choosing an extreme warp.
    """

    front_end: CepstralFrontEnd
    factors: tuple[float, ...]
    kept: tuple[int, ...]
    prior_cost: float

    def __post_init__(self) -> None:
        streams = self.front_end.streams
        if not (
            self.factors
            and all(0.7 <= factor <= 1.4 for factor in self.factors)
            and self.prior_cost >= 0
            and len(self.kept) == len(streams)
            and all(one.keep_c0 and not one.deltas for one in streams)
            and all(0 < count <= one.width for count, one in zip(self.kept, streams, strict=True))
        ):
            raise ValueError("the VTLN settings do not fit the front end")

    @property
    def width(self) -> int:
        """The number of values in a warped frame."""
        return sum(self.kept)

    def columns(self, stream: int) -> slice:
        """The columns of a warped frame that come from the front end's stream number `stream`."""
        return slice(sum(self.kept[:stream]), sum(self.kept[: stream + 1]))

    def matrix(self, factor: float) -> Array:
        """The (front_end.width, width) float32 matrix that warps frames by `factor`."""
        return _matrix(self, factor)

    def log_jacobians(self, frames: Array, columns: slice) -> Array:
        """How much each warp spreads frames out, without which shrinking warps would always win.

        Parameters
        ----------
        frames : ndarray of shape (frames, front_end.width)
            Unwarped frames of many speakers, each less its speaker's mean.
        columns : slice
            The warped columns that the likelihood is taken of.

        Returns
        -------
        ndarray of shape (factors,)
            Half the log determinant of the covariance of those columns.
        """
        covariance = frames.T @ frames / len(frames) + 0.1 * np.eye(frames.shape[1])
        maps = (self.matrix(factor)[:, columns] for factor in self.factors)
        return np.array([np.linalg.slogdet(m.T @ covariance @ m)[1] / 2 for m in maps])

    def best_factor(
        self,
        frames: Array,
        columns: slice,
        log_likelihoods: Callable[[Array], Array],
        log_jacobians: Array,
        frame_weight: float = 1,
    ) -> float:
        """Find the warp under which a speaker's frames are likeliest.

        Parameters
        ----------
        frames : ndarray of shape (frames, front_end.width)
            One speaker's unwarped frames, less their mean. There may be none.
        columns : slice
            The warped columns that `log_likelihoods` takes.
        log_likelihoods : callable
            Gives the log-likelihood of each row of those columns.
        log_jacobians : ndarray of shape (factors,)
            From the method of that name.
        frame_weight : float, default=1
            How many frames each one stands for, if they were thinned.

        Returns
        -------
        float
            One of `factors`.
        """
        totals = [log_likelihoods(frames @ self.matrix(f)[:, columns]).sum() for f in self.factors]
        costs = self.prior_cost * np.linspace(-1, 1, len(self.factors)) ** 2
        scores = frame_weight * (totals + len(frames) * log_jacobians) - costs
        return self.factors[np.argmax(scores)]


@lru_cache(maxsize=256)
def _matrix(grid: WarpGrid, factor: float) -> Array:
    matrix, row = np.zeros((grid.front_end.width, grid.width), np.float32), 0
    for number, stream in enumerate(grid.front_end.streams):
        block = warp_matrix(stream.mfcc, factor)[:, : grid.kept[number]]
        matrix[row : row + stream.width, grid.columns(number)] = block
        row += stream.width
    return matrix
