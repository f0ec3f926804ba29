"""Matplotlib figures as files."""

import io
import warnings

from matplotlib.figure import Figure


def png_of(figure: Figure) -> bytes:
    """The contents of a PNG file of `figure`. A letter that the font lacks is drawn as a box."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image := io.BytesIO(), format="png", dpi=120)
    return image.getvalue()
