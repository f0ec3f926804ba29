"""Arrays of samples, as other libraries return them."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from phonokern.core.errors import PhonokernError
from phonokern.formats import limits
from phonokern.formats.channels import mixing_weights
from phonokern.formats.records import Audio

_MOST_CHANNELS = 32
_INTEGER_SCALES = (2**15, 2**23, 2**31)


def as_audio(given: ArrayLike, rate: float | None) -> Audio:
    """Check an array of samples, and bring it to one channel at full scale 1.

    Parameters
    ----------
    given : array-like of shape (n,), (n, channels) or (channels, n)
        Floats or integers. Channels are mixed as those of a file are.
    rate : int
        The sample rate in Hz.

    Returns
    -------
    Audio
        The samples. The caller's array is not changed.
    """
    if not isinstance(rate, Real) or rate % 1 or int(rate) not in limits.AUDIO_RATES:
        raise PhonokernError(f"samples need their rate in Hz, such as rate=16000, not {rate}")
    try:
        array = np.asarray(given)
    except ValueError:
        raise PhonokernError("expected samples, found rows of unequal length") from None
    shaped = array.ndim == 1 or (array.ndim == 2 and min(array.shape) <= _MOST_CHANNELS)
    if not shaped or not array.size or array.dtype.kind not in "fiu":
        raise PhonokernError(f"expected samples, found {array.dtype} of shape {array.shape}")
    samples = np.asarray(array, np.float32)
    if not np.isfinite(samples).all():
        raise PhonokernError("some samples are NaN or infinite")
    if array.dtype.kind in "iu" and array.itemsize <= 2:
        half = 2 ** (8 * array.itemsize - 1)
        samples = samples / half - (array.dtype.kind == "u")
    elif (peak := max(samples.max(), -samples.min())) > 16:  # integers of an unstated width
        samples = samples / next((scale for scale in _INTEGER_SCALES if peak <= scale), peak)
    if samples.ndim == 1:
        return Audio(np.ascontiguousarray(samples, np.float32), int(rate))
    # Channels come last from soundfile, and first from librosa.
    channels = samples.T if samples.shape[0] < samples.shape[1] else samples
    return Audio(channels @ mixing_weights([channels], int(rate)), int(rate), channels)
