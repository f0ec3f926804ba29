"""The frames that segments are measured on: a broad and a sharp spectrum, side by side."""

from dataclasses import replace
from functools import cache

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.types import Array
from phonokern.frontend.base import Segment
from phonokern.frontend.mfcc import MfccSettings, warp_matrix
from phonokern.frontend.reading import read_mfccs

# The long window resolves formants, and the short one bursts and flaps. Without the lifter, the
# broad shape of the spectrum weighs most.
_BROAD = MfccSettings(window=0.028, hop=0.005, filters=32, coefficients=20, lifter=0)
_SHARP = MfccSettings(window=0.008, hop=0.005, filters=20, coefficients=16, lifter=0)
_SHARP_LEAD = 2  # hops by which the short window's middle comes earlier
RATES = (4000, _BROAD.rate)
RAW_WIDTH = _BROAD.coefficients + _SHARP.coefficients
LEVELS = [0, _BROAD.coefficients]  # the raw frames' columns of C0

# Columns after a warp, which needs more coefficients than it gives.
BROAD, SHARP, WIDTH = slice(0, 15), slice(15, 25), 25


def clock(rate: int) -> MfccSettings:
    """The settings that turn times into frames."""
    return replace(_BROAD, rate=rate)


def read_frames(stretch: Segment, rate: int) -> Array:
    """(frames, RAW_WIDTH). Raises FileError if there are none."""
    broad, sharp = read_mfccs(*stretch, [clock(rate), replace(_SHARP, rate=rate)])
    if not len(broad):
        raise FileError(stretch.path, f"the stretch at {stretch.start:g} s is shorter than a frame")
    return np.hstack([broad, sharp[_SHARP_LEAD : _SHARP_LEAD + len(broad)]])


@cache
def warping(rate: int, warp: float) -> Array:
    """(RAW_WIDTH, WIDTH): to the frames of a vocal tract of another length."""
    matrix, rows = np.zeros((RAW_WIDTH, WIDTH), np.float32), _BROAD.coefficients
    for block, settings in ((matrix[:rows, BROAD], _BROAD), (matrix[rows:, SHARP], _SHARP)):
        block[:] = warp_matrix(replace(settings, rate=rate), warp)[:, : block.shape[1]]
    return matrix
