"""Trains Gaussian mixtures by expectation-maximisation (EM), splitting Gaussians as it goes."""

from collections.abc import Callable, Iterable

from phonokern.core.types import Array
from phonokern.stats.gmm import Gmm


def split_and_fit(
    gmm: Gmm,
    statistics: Callable[[Gmm], Array],
    schedule: Iterable[int | None],
    state_frames: Callable[[], Array],
    before_split: Callable[[Gmm], Gmm] | None = None,
) -> Gmm:
    for total in schedule:
        if total is not None:
            gmm = before_split(gmm) if before_split else gmm
            gmm = gmm.split(total, state_frames())
        gmm = gmm.updated(statistics(gmm))
    return gmm


def even_schedule(total: float, splits: int, iterations: int) -> list[int | None]:
    return [
        None if iteration else round(number / splits * total)
        for number in range(1, splits + 1)
        for iteration in range(iterations)
    ]
