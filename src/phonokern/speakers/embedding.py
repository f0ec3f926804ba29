"""The speaker embedding: a vector for each tenth of a second of speech, whose mean is the voice.

No weights are trained beforehand. A second of speech is nearly always one person's, so what varies
within a second is not the speaker, and each recording shows that variation for itself. The vectors
are whitened by it, which is within-class covariance normalisation (WCCN) without labels.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.cepstral import CepstralFrontEnd, MfccStream
from phonokern.frontend.mfcc import MfccSettings, resample
from phonokern.frontend.pitch import track_pitch
from phonokern.speakers.detection import detect_speech
from phonokern.speakers.speech_cues import FRAME_RATE
from phonokern.stats.lda import row_sums

STEP = 5  # frames for each vector
PAUSE_FRAMES = 10  # a longer gap between vectors is a pause

# The columns of a frame: cepstra of the envelope and of the first harmonics, and then log2 f0.
_ENVELOPE, _HARMONICS = 29, 39
FRAME_WIDTH = _ENVELOPE + _HARMONICS + 1
_TOP_SHARE = 0.925  # of the band; above it, a spectrum tells only which resampler was used
_SPEECH_THRESHOLD = 0.4
_PROMINENT = 0.4  # of the prominence of the loudest frame nearby; weaker ones tell of the room
_WINDOW_STEPS, _WINDOW_GAP = 10, 15  # a window is about a second, and ends at a gap of 0.3 s
_COVARIANCE_ORDER = 16
_PITCH_OCTAVES, _PITCH_WIDTH = np.arange(6, 8.9, 0.2, dtype=np.float32), 0.2  # 64 to 450 Hz


class Speech(NamedTuple):
    """The speech of a recording, in frames of 20 ms.

    Attributes
    ----------
    probabilities, prominence : ndarray of shape (n_frames,)
        As in `Detection`, for every frame.
    frames : float16 ndarray of shape (n_kept, FRAME_WIDTH)
        The features of the prominent frames of speech. The last is log2 f0, or 0 if unvoiced.
    positions : ndarray of shape (n_kept,)
        The number of each of those among all frames.
    """

    probabilities: Array
    prominence: Array
    frames: Array
    positions: Array


@dataclass(frozen=True)
class Embeddings:
    """Vectors in four views, one row for every STEP frames. Only differences have a meaning.

    Attributes
    ----------
    cepstra : ndarray of shape (steps, 68)
        The envelope and the first harmonics. It is the sharpest view, but the room moves it too.
    envelope : ndarray of shape (steps, 29)
        The envelope alone.
    covariance : ndarray of shape (steps, 136)
        How the envelope varies about its local mean, which no microphone or room changes.
    pitch : ndarray of shape (steps, 15)
        A smooth histogram of f0.
    windows : ndarray of shape (steps,)
        The number of the window, of about a second without a long pause, that each row is in.
    gaps : ndarray of shape (steps,)
        The frames left out before each row.
    """

    cepstra: Array
    envelope: Array
    covariance: Array
    pitch: Array
    windows: Array
    gaps: Array

    def __len__(self) -> int:
        return len(self.windows)


def find_speech(blocks: Iterable[Audio], rate: int, *, use_encoder: bool = True) -> Speech:
    """Detect the speech in consecutive blocks of audio, and compute its frames.

    Parameters
    ----------
    blocks : iterable of Audio
        At least one. All but the last hold a whole number of frames.
    rate : int
        The sample rate whose band is analysed, in Hz; at most 16,000.
    use_encoder : bool, default=True
        Whether the pretrained encoder may judge doubtful audio.

    Returns
    -------
    Speech
    """
    found, first = [], 0
    for block in blocks:
        own = _speech_of(resample(block, 16000), rate, use_encoder)
        found.append(own._replace(positions=own.positions + first))
        first += len(own.probabilities)
    return Speech(*map(np.concatenate, zip(*found, strict=True)))


def embed(frames: Array, positions: Array) -> Embeddings:
    """Embed the `frames` and `positions` of a `Speech`. There are at least STEP of them."""
    steps = len(frames) // STEP
    rows = frames[: steps * STEP].reshape(steps, STEP, FRAME_WIDTH)
    gaps = np.diff(positions[STEP // 2 : steps * STEP : STEP], prepend=-FRAME_RATE) - STEP
    windows = _windows(gaps)
    cepstra = rows[:, :, :-1].mean(axis=1, dtype=np.float32)
    cepstra -= cepstra.mean(axis=0)
    octaves = rows[:, :, -1:].astype(np.float32)
    pitch = np.exp(-0.5 * np.square((octaves - _PITCH_OCTAVES) / _PITCH_WIDTH)).mean(axis=1)
    return Embeddings(
        _whitened(cepstra, windows, 0.15),
        _whitened(cepstra[:, :_ENVELOPE], windows, 0.15),
        _whitened(_second_moments(rows[:, :, :_ENVELOPE], windows), windows, 0.3),
        pitch / (np.sqrt(pitch.var(axis=0).sum()) + 1e-3),
        windows,
        gaps,
    )


def group_means(rows: Array, groups: Array) -> Array:
    """The float32 mean of the `rows` in each of `groups`, which are numbered from 0 with no gap."""
    counts = np.bincount(groups)
    sums = row_sums(np.ascontiguousarray(rows), groups, len(counts))
    return np.asarray(sums / counts[:, None], np.float32)


def _speech_of(audio: Audio, rate: int, use_encoder: bool) -> Speech:
    probabilities, prominence = detect_speech(audio, use_encoder=use_encoder)
    kept = np.flatnonzero(
        (uniform_filter1d(probabilities, 5) > _SPEECH_THRESHOLD)
        & (prominence > _PROMINENT * maximum_filter1d(prominence, 2 * FRAME_RATE + 1))
    )
    if not len(kept):
        return Speech(probabilities, prominence, np.empty((0, FRAME_WIDTH), np.float16), kept)
    octaves = np.nan_to_num(np.log2(track_pitch(audio, 1 / FRAME_RATE).f0))
    columns = _front_end(rate).compute(audio).values, octaves[:, None]
    frames = np.hstack([own.take(kept, axis=0, mode="clip") for own in columns], dtype=np.float16)
    return Speech(probabilities, prominence, frames, kept)


@cache
def _front_end(rate: int) -> CepstralFrontEnd:
    hop, top = 1 / FRAME_RATE, _TOP_SHARE * rate / 2
    envelope = MfccSettings(16000, 0.04, hop, 100, _ENVELOPE + 1, low_hz=0.0, high_hz=top)
    harmonics = MfccSettings(4000, 0.128, hop, 80, _HARMONICS + 1, low_hz=0.0, high_hz=1000.0)
    streams = MfccStream(envelope, keep_c0=False), MfccStream(harmonics, keep_c0=False)
    return CepstralFrontEnd(16000, streams, rms=0.1, centred=True)


def _windows(gaps: Array) -> Array:
    """Each run of rows between long gaps is cut into equal windows."""
    starts = np.flatnonzero(gaps > _WINDOW_GAP)
    lengths = np.diff(starts, append=len(gaps))
    parts = np.maximum(1, np.rint(lengths / _WINDOW_STEPS)).astype(int)
    run = np.repeat(np.arange(len(starts)), lengths)
    within = (np.arange(len(gaps)) - starts[run]) * parts[run] // lengths[run]
    return np.asarray((parts.cumsum() - parts)[run] + within)


def _whitened(rows: Array, windows: Array, shrinkage: float) -> Array:
    deviations = rows - group_means(rows, windows)[windows]
    scale = deviations.std(axis=0) + 1e-3 * rows.std(axis=0) + 1e-6
    deviations /= scale
    freedom = max(len(rows) - windows[-1] - 1, 1)
    variances, axes = np.linalg.eigh(deviations.T @ deviations / freedom)
    whitening = axes / np.sqrt(variances.clip(0) + shrinkage) / scale[:, None]
    return np.asarray(rows @ whitening.astype(np.float32))


def _second_moments(rows: Array, windows: Array) -> Array:
    """The products of each pair of cepstra, once every frame is centred and of unit length."""
    rows = rows.astype(np.float32)
    rows -= group_means(rows.mean(axis=1), windows)[windows, None]
    flat = rows.reshape(-1, rows.shape[2])
    flat /= flat.std(axis=0) + 1e-6
    variances, axes = np.linalg.eigh(flat.T @ flat / len(flat))
    # Of all whitenings this one moves the columns least, so the first are still the broad shape.
    flat = flat @ (axes / np.sqrt(variances.clip(0) + 1e-3) @ axes.T)
    flat /= np.sqrt(np.einsum("fc,fc->f", flat, flat) / flat.shape[1] + 1e-6)[:, None]
    units = flat.reshape(rows.shape)[:, :, :_COVARIANCE_ORDER]
    pairs = [
        np.einsum("sf,sfc->sc", units[:, :, n], units[:, :, n:]) for n in range(units.shape[2])
    ]
    return np.hstack(pairs) / STEP
