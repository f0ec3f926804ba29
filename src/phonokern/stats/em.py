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
    """Run one EM iteration for each entry of a schedule, splitting first where it says so.

    Parameters
    ----------
    gmm : Gmm
        The mixtures to start from.
    statistics : callable
        The E step: from the present mixtures to their `Gmm.statistics` over the training frames.
    schedule : iterable of int or None
        For each iteration, the total number of Gaussians to split towards, or None for no split.
    state_frames : callable
        Gives the number of frames in each state. It is called at each split, as an E step that
        realigns may have changed them.
    before_split : callable, optional
        Maps the mixtures before each split, as an MLLT update does.

    Returns
    -------
    Gmm
        The mixtures after the last M step.
    """
    for total in schedule:
        if total is not None:
            gmm = before_split(gmm) if before_split else gmm
            gmm = gmm.split(total, state_frames())
        gmm = gmm.updated(statistics(gmm))
    return gmm


def even_schedule(total: float, splits: int, iterations: int) -> list[int | None]:
    """Make a schedule for `split_and_fit` that grows the mixtures in equal parts.

    Parameters
    ----------
    total : float
        The number of Gaussians to end with.
    splits : int
        How many times to split.
    iterations : int
        The EM iterations after each split.

    Returns
    -------
    list of int or None
        One entry for each of the `splits * iterations` iterations.
    """
    return [
        None if iteration else round(number / splits * total)
        for number in range(1, splits + 1)
        for iteration in range(iterations)
    ]
