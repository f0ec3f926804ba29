"""A recording's channels: their names, and how they are mixed into one."""

from collections.abc import Iterable

import numpy as np

from phonokern.core.types import Array

_FRAME_SECONDS = 0.05
_LEAST_FRAMES = 10
# Speech rises more than 10 dB over its pauses. Hiss and hum stay within 5 dB of their usual level.
_SPEECH_RANGE, _STEADY_RANGE = 10 ** (10 / 10), 10 ** (5 / 10)
_QUIETEST_POWER = 1e-9  # that of 16-bit dither
_OPPOSED_CORRELATION = -0.3
_CHANNEL_NAMES = {
    **dict(zip("abcdefgh", range(8), strict=True)),
    "l": 0,
    "left": 0,
    "r": 1,
    "right": 1,
}


def channel_numbers(names: Iterable[str]) -> dict[str, int]:
    """Interpret a file's names for channels.

    Parameters
    ----------
    names : iterable of str
        All that the file uses: letters from A, left and right, or numbers. Numbers count from 1,
        unless 0 is among them.

    Returns
    -------
    dict of str to int
        The channel of each name that has one, counted from 0.
    """
    used = {name: name.lower().removesuffix(".0") for name in names}
    first = 0 if "0" in used.values() else 1
    numbers = {str(first + number): number for number in range(64)} | _CHANNEL_NAMES
    return {name: numbers[own] for name, own in used.items() if own in numbers}


def mixing_weights(blocks: Iterable[Array], rate: int) -> Array:
    """Choose the weights that mix channels without spoiling the speech in them.

    The mix is the mean. But a dead channel, which holds only silence or steady noise while another
    holds more, is left out. One that would cancel the loudest is inverted.

    Parameters
    ----------
    blocks : iterable of ndarray of shape (n_samples, n_channels)
        Stretches of one recording; at least one.
    rate : int
        The sample rate in Hz.

    Returns
    -------
    float32 ndarray of shape (n_channels,)
        The weight of each channel.
    """
    width = round(_FRAME_SECONDS * rate)
    powers, products = [], []
    for block in blocks:
        frames = block[: len(block) // width * width].T.reshape(block.shape[1], -1, width)
        with np.errstate(invalid="ignore", over="ignore"):  # such samples are refused later
            frames = frames - frames.mean(axis=2, keepdims=True)
            powers.append(np.einsum("cfs,cfs->fc", frames, frames) / width)
            rows = frames.reshape(len(frames), -1)
            products.append(rows @ rows.T)
    power, covariance = np.vstack(powers) + _QUIETEST_POWER, np.sum(products, axis=0, dtype=float)
    weights = np.ones(power.shape[1], np.float32)
    if len(power) >= _LEAST_FRAMES and np.isfinite(covariance).all():
        loudest = power.max(axis=0)
        has_speech = loudest > _SPEECH_RANGE * np.quantile(power, 0.1, axis=0)
        is_silent = loudest < _STEADY_RANGE * _QUIETEST_POWER
        if has_speech.any():
            weights[~has_speech & (loudest < _STEADY_RANGE * np.median(power, axis=0))] = 0
        elif not is_silent.all():
            weights[is_silent] = 0
        spread = np.sqrt(np.diag(covariance))
        main = np.argmax(weights * spread)
        weights[covariance[main] < _OPPOSED_CORRELATION * spread[main] * spread] *= -1
    return weights / np.float32(np.count_nonzero(weights))
