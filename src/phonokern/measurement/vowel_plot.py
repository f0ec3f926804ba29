"""One speaker's vowels, with F2 running to the left and F1 downwards."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from matplotlib.patheffects import withStroke

from phonokern.core.types import Array

_MOST_DOTS = 3000
_FEWEST_FOR_ELLIPSE = 5


def vowel_plot(speaker: str, vowels: Array, f1: Array, f2: Array, doubtful: Array) -> Figure:
    """Draw each token, and each vowel's median with an ellipse of one standard deviation.

    Parameters
    ----------
    speaker : str
        The name for the title.
    vowels : ndarray of shape (tokens,)
        The label of each token.
    f1, f2 : ndarray of shape (tokens,)
        In Hz, and not NaN.
    doubtful : ndarray of shape (tokens,)
        These are drawn as grey crosses, and left out of a vowel that has other tokens.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure = Figure((6.4, 5.2))
    figure.subplots_adjust(0.11, 0.1, 0.97, 0.93)
    axes, points = figure.add_subplot(), np.column_stack([f2, f1])
    drawn = np.arange(len(points)) % (len(points) // _MOST_DOTS + 1) == 0
    axes.plot(*points[drawn & doubtful].T, "x", color="0.7", markersize=3)
    shades = colormaps["tab10"]
    for number, vowel in enumerate(sorted(set(vowels))):
        own, colour = vowels == vowel, shades(number % 10)
        axes.plot(*points[drawn & own & ~doubtful].T, ".", color=colour, alpha=0.35, markersize=5)
        trusted = points[own & ~doubtful] if (own & ~doubtful).any() else points[own]
        if len(trusted) >= _FEWEST_FOR_ELLIPSE:
            variances, directions = np.linalg.eigh(np.cov(trusted.T))
            width, height = 2 * np.sqrt(variances.clip(0))
            angle = float(np.degrees(np.arctan2(directions[1, 0], directions[0, 0])))
            axes.add_patch(
                Ellipse(trusted.mean(axis=0), width, height, angle=angle, fill=False, color=colour)
            )
        x, y = np.median(trusted, axis=0)
        halo = [withStroke(linewidth=3, foreground="white")]
        axes.text(
            x,
            y,
            vowel,
            color=colour,
            size=14,
            weight="bold",
            ha="center",
            va="center",
            path_effects=halo,
            parse_math=False,
        )
    counts = f"{len(points):,} vowels, {np.count_nonzero(doubtful):,} of them doubtful (×)"
    axes.set_title(f"{speaker}: {counts}", parse_math=False)
    axes.set(xlabel="F2 (Hz)", ylabel="F1 (Hz)")
    axes.invert_xaxis()
    axes.invert_yaxis()
    return figure
