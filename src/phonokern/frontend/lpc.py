"""Linear prediction (LPC), and the resonances that it finds.

Plain LPC is drawn towards the harmonics of a high voice. Robust linear prediction (Lee 1988) gives
the errors at the glottal pulses little weight, so the filter is fitted to the ringing between them.
"""

import numpy as np
from numpy.typing import ArrayLike

from phonokern.core.compiled import compiled, vectorised
from phonokern.core.types import Array, Seconds
from phonokern.formats.records import Audio

_PRE_EMPHASIS_HZ = 50.0
_PULSE: Seconds = 0.0003  # errors are smoothed over this long on each side, to find the pulses
_NOISE_FLOOR = 1e-6  # of the frame's power; it keeps the equations solvable


def resonances(
    audio: Audio, times: ArrayLike, order: int, window: Seconds = 0.06, robustness: ArrayLike = 0.0
) -> tuple[Array, Array]:
    """Find the complex poles of a pre-emphasised all-pole model at each of some times.

    Parameters
    ----------
    audio : Audio
        The model covers its whole band, so resample it to twice the highest frequency wanted.
    times : array-like of shape (n,)
        The middles of the frames, in seconds. Zeros are assumed beyond the audio.
    order : int
        The number of predictor coefficients: two for each resonance.
    window : float, default=0.06
        The length in seconds of the Hann window that weights the squared errors.
    robustness : float or array-like of shape (n,), default=0
        With 0 this is the covariance method. Otherwise the fit is repeated with the weights
        1 / (1 + robustness * squared error / mean squared error).

    Returns
    -------
    frequencies, bandwidths : ndarray of shape (n, order // 2)
        In Hz, by rising frequency. Where there are fewer resonances, the last are NaN.
    """
    length = round(window * audio.rate)
    if not 2 <= order < length:
        raise ValueError(f"the order must be from 2 to {length - 1}, not {order}")
    samples = np.pad(np.asarray(audio.samples, np.float64), length + order)
    samples[1:] -= np.exp(-2 * np.pi * _PRE_EMPHASIS_HZ / audio.rate) * samples[:-1]
    starts = np.rint(np.asarray(times, np.float64) * audio.rate + length / 2).astype(np.int64)
    frames = starts.clip(0, len(samples) - length - order), np.hanning(length + 2)[1:-1]
    reach = round(_PULSE * audio.rate)
    robustness = np.full(len(starts), robustness, np.float64)
    poles = _poles(_predictors(samples, *frames, order, robustness, reach))
    hertz = audio.rate / (2 * np.pi)
    # An unstable pole has the same magnitude response as its mirror image in the unit circle.
    return np.angle(poles) * hertz, 2 * np.abs(np.log(np.abs(poles))) * hertz


@vectorised
def _predictors(
    samples: Array, starts: Array, window: Array, order: int, robustness: Array, reach: int
) -> Array:
    """(frames, order + 1) inverse filters. A frame begins with the `order` samples before it."""
    length, found = len(window), np.zeros((len(starts), order + 1))
    weights, scratch, sums = np.empty(length), np.empty(length), np.zeros(length + 1)
    products = np.empty((order + 1, order + 1))
    for number in range(len(starts)):
        frame = samples[starts[number] : starts[number] + order + length]
        _weighted_products(frame, window, scratch, products)
        _solve(products, found[number])
        if robustness[number] <= 0:
            continue
        for n in range(length):
            scratch[n] = 0.0
        for lag in range(order + 1):
            past, coefficient = frame[order - lag :], found[number, lag]
            for n in range(length):
                scratch[n] += coefficient * past[n]
        for n in range(length):
            sums[n + 1] = sums[n] + scratch[n] * scratch[n]
        scale = robustness[number] * length / (2 * reach + 1) / (sums[length] + 1e-30)
        for n in range(length):
            near = sums[min(n + reach + 1, length)] - sums[max(n - reach, 0)]
            weights[n] = window[n] / (1 + scale * near)
        _weighted_products(frame, weights, scratch, products)
        _solve(products, found[number])
    return found


@vectorised
def _weighted_products(frame: Array, weights: Array, scratch: Array, products: Array) -> None:
    order = len(products) - 1
    for row in range(order + 1):
        past = frame[order - row :]
        for n in range(len(weights)):
            scratch[n] = weights[n] * past[n]
        for column in range(row + 1):
            other, total = frame[order - column :], 0.0
            for n in range(len(weights)):
                total += scratch[n] * other[n]
            products[row, column] = total


@vectorised
def _solve(products: Array, predictor: Array) -> None:
    """Solve the normal equations by Cholesky's method, in the lower triangle of `products`."""
    size, ridge = len(products), _NOISE_FLOOR * products[0, 0] + 1e-30
    for row in range(1, size):
        for column in range(1, row + 1):
            total = products[row, column]
            for k in range(1, column):
                total -= products[row, k] * products[column, k]
            if column < row:
                products[row, column] = total / products[column, column]
            else:
                products[row, row] = np.sqrt(max(total, 0.0) + ridge)
        total = -products[row, 0]
        for k in range(1, row):
            total -= products[row, k] * predictor[k]
        predictor[row] = total / products[row, row]
    for row in range(size - 1, 0, -1):
        for k in range(row + 1, size):
            predictor[row] -= products[k, row] * predictor[k]
        predictor[row] /= products[row, row]
    predictor[0] = 1.0


@compiled
def _poles(predictors: Array) -> Array:
    """The roots above the real axis, by rising angle, and then NaN."""
    order = predictors.shape[1] - 1
    found = np.full((len(predictors), order // 2), np.nan + 0j)
    fresh = np.array([0.9 * np.exp(2j * np.pi * (n + 0.4) / order) for n in range(order)])
    roots, upper = fresh.copy(), np.empty(order // 2, np.complex128)
    for number in range(len(predictors)):
        if predictors[number, order] == 0:  # digital silence
            continue
        # The last frame's roots are near. Turned a little, a conjugate pair can become two reals.
        for n in range(order):
            roots[n] *= 1 + 0.01j
        if not _polish(predictors[number], roots):
            for n in range(order):
                roots[n] = fresh[n]
            _polish(predictors[number], roots)
        count = 0
        for root in roots:
            if root.imag > 1e-4 and count < len(upper):
                place, cotangent = count, root.real / root.imag
                while place and upper[place - 1].real < cotangent * upper[place - 1].imag:
                    upper[place] = upper[place - 1]
                    place -= 1
                upper[place], count = root, count + 1
        for n in range(count):
            found[number, n] = upper[n]
    return found


@compiled
def _polish(polynomial: Array, roots: Array) -> bool:
    """Aberth's iteration for all roots at once. Returns whether it converged."""
    for _ in range(50):
        moved = 0.0
        for n in range(len(roots)):
            root, value, slope, repulsion = roots[n], 0j, 0j, 0j
            for coefficient in polynomial:
                value, slope = value * root + coefficient, slope * root + value
            for other in range(len(roots)):
                if other != n:
                    repulsion += _inverse(root - roots[other])
            step = value * _inverse(slope - value * repulsion)
            roots[n] = root - step
            moved += step.real**2 + step.imag**2
        if moved < 1e-7:  # convergence is cubic, so the error is far smaller than the last step
            return True
    return False


@compiled
def _inverse(value: complex) -> complex:
    scale = 1 / (value.real**2 + value.imag**2 + 1e-300)
    return complex(value.real * scale, -value.imag * scale)
