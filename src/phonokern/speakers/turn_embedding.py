"""The embedding by which one recording's speakers are told apart, whatever sounds behind them.

The background is subtracted, and its changes are whitened away with those of the phones. Outside
whispers, only voiced frames are used, since the others are the first to drown.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from phonokern.core.types import Array
from phonokern.speakers.embedding import (
    STEP,
    Speech,
    cepstra_of,
    group_means,
    second_moments,
    step_gaps,
    thinned,
    whitened,
    window_numbers,
)
from phonokern.speakers.features import WIDEST_RATE
from phonokern.speakers.repeats import repeated_frames

_ENVELOPE, _HARMONICS, _SMOOTH_ENVELOPE = 40, 25, 29  # cepstra
_WHISPER_FRAMES, _WHISPER_VOICING = 151, 0.15  # speech with less voicing keeps its unvoiced frames
_NOISE_QUANTILE = 0.7
_SHRINKAGE = 0.3
# The background changes slowly, so unlike the phones it does not average out within a turn.
_NUISANCE_WEIGHT = 8.0
_LOUDEST_NUISANCE = 5.0  # times the noise; a louder sound in a pause is not under the speech
_SAMPLED_FRAMES, _SAMPLED_PAUSES, _BLOCK_FRAMES = 20, 100, 20_000


@dataclass(frozen=True)
class VoicedSteps:
    """Vectors in four views, one row for every STEP voiced frames.

    Attributes
    ----------
    cepstra : ndarray of shape (steps, 65)
        The envelope and the first harmonics. All rows have one length, and vary by about 1 in each
        column within a window.
    envelope : ndarray of shape (steps, 40)
        The same for the envelope alone.
    harmonics : ndarray of shape (steps, 25)
        The first harmonics alone, at any length.
    covariance : ndarray of shape (steps, 136)
        How the envelope varies about its local mean, which no microphone or room changes.
    windows : ndarray of shape (steps,)
        The number of the window, of about a second without a long pause, that each row is in.
    gaps : ndarray of shape (steps,)
        The frames left out before each row.
    positions : ndarray of shape (steps, STEP)
        The numbers of each row's frames.
    is_repeat : ndarray of shape (steps,)
        Whether the same audio was played earlier.
    noise : float
        The variance that the background's changes cause, as a share of that within a window.
    lost_octaves : float
        By how much the band is narrower than 8 kHz.
    """

    cepstra: Array
    envelope: Array
    harmonics: Array
    covariance: Array
    windows: Array
    gaps: Array
    positions: Array
    is_repeat: Array
    noise: float
    lost_octaves: float

    def __len__(self) -> int:
        return len(self.windows)

    def without_repeats(self) -> Self:
        """The rows that are heard for the first time; itself if all are."""
        if not self.is_repeat.any() or self.is_repeat.all():
            return self
        names = (field.name for field in fields(self) if field.type is not float)
        rows = {name: getattr(self, name)[~self.is_repeat] for name in names}
        rows["windows"] = np.unique(rows["windows"], return_inverse=True)[1]
        rows["gaps"] = step_gaps(rows["positions"].ravel())
        return replace(self, **rows)


def embed_voiced(speech: Speech, rate: int) -> VoicedSteps:
    """Embed a recording's `speech`, which was found at `rate` Hz and has at least STEP frames."""
    kept = _voiced(speech.octaves)
    positions, background = speech.positions[kept], np.exp(speech.background, dtype=np.float32)
    gaps = step_gaps(positions)
    windows = window_numbers(gaps)
    noise = np.quantile(background, _NOISE_QUANTILE, axis=0).astype(np.float32)
    blocks = np.array_split(kept, len(kept) // _BLOCK_FRAMES + 1)
    frames = np.vstack([_denoised(np.exp(speech.spectra[b], dtype="f4"), noise) for b in blocks])
    by_step = frames.reshape(len(gaps), STEP, -1)
    rows = by_step.mean(axis=1)
    rows -= rows.mean(axis=0)
    nuisance = _nuisance(speech.spectra[thinned(kept, _SAMPLED_FRAMES)], background, noise)

    def view(columns: slice) -> Array:
        own = nuisance[:, columns] * np.sqrt(_NUISANCE_WEIGHT)
        return whitened(rows[:, columns], windows, _SHRINKAGE, own)

    moments = second_moments(by_step[:, :, :_SMOOTH_ENVELOPE], windows)
    return VoicedSteps(
        _standardised(_unit_length(view(slice(None))), windows),
        _standardised(_unit_length(view(slice(_ENVELOPE))), windows),
        _standardised(view(slice(_ENVELOPE, None)), windows),
        whitened(moments, windows, _SHRINKAGE),
        windows,
        gaps,
        positions.reshape(-1, STEP),
        repeated_frames(frames, positions)[STEP // 2 :: STEP],
        float(np.mean(nuisance.var(axis=0) / (_within(rows, windows) + 1e-6))),
        max(float(np.log2(WIDEST_RATE / rate)), 0.0),
    )


def _voiced(octaves: Array) -> Array:
    """The numbers of the frames to embed, in whole steps."""
    is_voiced = octaves > 0
    is_whispered = uniform_filter1d(is_voiced, _WHISPER_FRAMES, output="f4") < _WHISPER_VOICING
    kept = np.flatnonzero(is_voiced | is_whispered)
    return kept[: len(kept) // STEP * STEP] if len(kept) >= STEP else np.arange(STEP)


def _denoised(powers: Array, noise: Array) -> Array:
    """Cepstra after spectral subtraction. Its floor hides whatever lies under the `noise`."""
    return cepstra_of(np.log(np.maximum(powers - noise, noise / 2)), _ENVELOPE, _HARMONICS)


def _nuisance(spectra: Array, background: Array, noise: Array) -> Array:
    """How far the mean cepstra of some `spectra` move, when each of some pauses is added."""
    pauses = thinned(background, _SAMPLED_PAUSES).clip(0, _LOUDEST_NUISANCE * noise)
    moved = _denoised(np.exp(spectra, dtype=np.float32) + pauses[:, None], noise).mean(axis=1)
    return np.asarray(moved - moved.mean(axis=0))


def _unit_length(rows: Array) -> Array:
    """Length normalisation, by which an odd sound counts no more than any other."""
    return rows / np.sqrt(np.einsum("sc,sc->s", rows, rows) + 1e-6)[:, None]


def _within(rows: Array, windows: Array) -> Array:
    """The variance of each column within windows."""
    squares = np.square(rows - group_means(rows, windows)[windows]).sum(axis=0)
    return np.asarray(squares / max(len(rows) - int(windows[-1]) - 1, 1))


def _standardised(rows: Array, windows: Array) -> Array:
    return np.asarray(rows / np.sqrt(_within(rows, windows).mean() + 1e-6), np.float32)
