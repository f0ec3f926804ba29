"""The frames of a recording's speech, and the steps by which they become speaker embeddings.

No weights are trained beforehand. A second of speech is nearly always one person's, so what varies
within a second is not the speaker, and each recording shows that variation for itself. The vectors
are whitened by it, which is within-class covariance normalisation (WCCN) without labels.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct
from scipy.linalg import block_diag
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.spatial.distance import cdist

from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.cepstral import CepstralFrontEnd, MfccStream
from phonokern.frontend.mfcc import MfccSettings, resample
from phonokern.frontend.pitch import track_pitch
from phonokern.speakers.detection import detect_speech
from phonokern.speakers.features import TOP_SHARE, WIDEST_RATE
from phonokern.speakers.speech_cues import FRAME_RATE
from phonokern.stats.lda import row_sums

STEP = 5  # frames for each vector

# The mel bands of a spectrum: those of the envelope, and then narrow ones for the first harmonics.
_ENVELOPE_BANDS, _HARMONIC_BANDS = 100, 80
_SPEECH_THRESHOLD, _PAUSE_THRESHOLD = 0.4, 0.3
_BACKGROUND_FRAMES, _LEAST_BACKGROUND = 10, 0.03  # in each spectrum, and as a share of all frames
_PROMINENT = 0.4  # of the prominence of the loudest frame nearby; weaker ones tell of the room
_WINDOW_STEPS, _WINDOW_GAP = 10, 15  # a window is about a second, and ends at a gap of 0.3 s
_COVARIANCE_ORDER = 16
_REACH = 2 * FRAME_RATE + 1  # the frames that count as nearby


class Speech(NamedTuple):
    """The speech of a recording, in frames of 20 ms.

    Attributes
    ----------
    probabilities, prominence : ndarray of shape (n_frames,)
        As in `Detection`, for every frame.
    spectra : float16 ndarray of shape (n_kept, bands)
        The log mel spectra of the prominent frames of speech.
    octaves : float16 ndarray of shape (n_kept,)
        Their log2 f0, or 0 if unvoiced.
    positions : ndarray of shape (n_kept,)
        The number of each of those among all frames.
    background : float16 ndarray of shape (n_stretches, bands)
        The log mel spectra of each 0.2 s of the pauses, within a second of speech.
    """

    probabilities: Array
    prominence: Array
    spectra: Array
    octaves: Array
    positions: Array
    background: Array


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
        own = _speech_of(resample(block, WIDEST_RATE), rate, use_encoder)
        found.append(own._replace(positions=own.positions + first))
        first += len(own.probabilities)
    return Speech(*map(np.concatenate, zip(*found, strict=True)))


def prominent_speech(probabilities: Array, prominence: Array) -> Array:
    """Flag the frames of a `Detection` that are speech, and loud enough to tell of the voice."""
    is_speech = uniform_filter1d(probabilities, 5) > _SPEECH_THRESHOLD
    return np.asarray(is_speech & (prominence > _PROMINENT * maximum_filter1d(prominence, _REACH)))


def thinned(rows: Array, most: int) -> Array:
    """The `most` of the `rows` that are evenly spaced, or all if there are fewer."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def log_distances(rows: Array, groups: Array) -> Array:
    """The log mean squared difference between the mean `rows` of each two `groups`."""
    means = group_means(rows, groups)
    return np.asarray(np.log(cdist(means, means, "sqeuclidean") / rows.shape[1] + 0.003))


def window_residuals(rows: Array, windows: Array, groups: Array) -> Array:
    """Each window's mean less its group's, times the root of its length."""
    begins = np.r_[True, (np.diff(windows) != 0) | (np.diff(groups) != 0)]
    pieces, owners = begins.cumsum() - 1, groups[begins]
    residuals = group_means(rows, pieces) - group_means(rows, groups)[owners]
    return np.asarray(residuals * np.sqrt(np.bincount(pieces), dtype=np.float32)[:, None])


def cepstra_of(spectra: Array, envelope: int, harmonics: int) -> Array:
    """So many cepstra of the `envelope` and then of the `harmonics`, without C0, as float32."""
    return np.asarray(spectra, np.float32) @ _cosines(envelope, harmonics)


def step_gaps(positions: Array) -> Array:
    """The frames left out before each whole step, given the `positions` of those kept."""
    middles = positions[STEP // 2 : len(positions) // STEP * STEP : STEP]
    return np.asarray(np.diff(middles, prepend=-FRAME_RATE) - STEP)


def group_means(rows: Array, groups: Array) -> Array:
    """The float32 mean of the `rows` in each of `groups`, which are numbered from 0 with no gap."""
    counts = np.bincount(groups)
    sums = row_sums(np.ascontiguousarray(rows), groups, len(counts))
    return np.asarray(sums / counts[:, None], np.float32)


def _speech_of(audio: Audio, rate: int, use_encoder: bool) -> Speech:
    probabilities, prominence = detect_speech(audio, use_encoder=use_encoder)
    is_kept = prominent_speech(probabilities, prominence)
    if not len(kept := np.flatnonzero(is_kept)):
        nothing = np.empty((0, _ENVELOPE_BANDS + _HARMONIC_BANDS), np.float16)
        return Speech(probabilities, prominence, nothing, nothing[:, 0], kept, nothing)
    is_pause = uniform_filter1d(probabilities, 5) < _PAUSE_THRESHOLD
    is_pause &= maximum_filter1d(is_kept, _REACH)
    if is_pause.mean() < _LEAST_BACKGROUND * is_kept.mean():
        is_pause |= prominence <= np.quantile(prominence, _LEAST_BACKGROUND)
    spectra = _log_spectra(audio, rate)
    powers = np.exp(spectra.take(np.flatnonzero(is_pause), axis=0, mode="clip"))
    background = np.log(group_means(powers, np.arange(len(powers)) // _BACKGROUND_FRAMES))
    octaves = np.nan_to_num(np.log2(track_pitch(audio, 1 / FRAME_RATE).f0))
    spectra, octaves = (own.take(kept, 0, mode="clip").astype("f2") for own in (spectra, octaves))
    return Speech(probabilities, prominence, spectra, octaves, kept, background.astype("f2"))


def _log_spectra(audio: Audio, rate: int) -> Array:
    envelope, harmonics = np.hsplit(_front_end(rate).compute(audio).values, [_ENVELOPE_BANDS])
    spectra = np.hstack([idct(envelope, norm="ortho"), idct(harmonics, norm="ortho")])
    # The front end brings each block to one level. Undoing that lets blocks share a background.
    return np.asarray(spectra + np.log(np.square(audio.samples).mean() + 1e-20))


@cache
def _front_end(rate: int) -> CepstralFrontEnd:
    def stream(rate: int, window: float, bands: int, top: float) -> MfccStream:
        hop = 1 / FRAME_RATE
        return MfccStream(MfccSettings(rate, window, hop, bands, bands, 0.0, top, lifter=0))

    envelope = stream(WIDEST_RATE, 0.04, _ENVELOPE_BANDS, TOP_SHARE * rate / 2)
    harmonics = stream(4000, 0.128, _HARMONIC_BANDS, 1000.0)
    return CepstralFrontEnd(WIDEST_RATE, (envelope, harmonics), rms=0.1, centred=True)


@cache
def _cosines(envelope: int, harmonics: int) -> Array:
    sizes = (_ENVELOPE_BANDS, envelope), (_HARMONIC_BANDS, harmonics)
    blocks = (dct(np.eye(bands), norm="ortho")[:, 1 : count + 1] for bands, count in sizes)
    return np.asarray(block_diag(*blocks), np.float32)


def window_numbers(gaps: Array) -> Array:
    """The window of each step, given its `gaps`. Each run between long gaps is cut evenly."""
    starts = np.flatnonzero(gaps > _WINDOW_GAP)
    lengths = np.diff(starts, append=len(gaps))
    parts = np.maximum(1, np.rint(lengths / _WINDOW_STEPS)).astype(int)
    run = np.repeat(np.arange(len(starts)), lengths)
    within = (np.arange(len(gaps)) - starts[run]) * parts[run] // lengths[run]
    return np.asarray((parts.cumsum() - parts)[run] + within)


def whitened(rows: Array, windows: Array, shrinkage: float, nuisance: Array | None = None) -> Array:
    """Whiten rows by how they vary within windows.

    Parameters
    ----------
    rows : ndarray of shape (steps, width)
    windows : ndarray of shape (steps,)
        The window of each row.
    shrinkage : float
        The share of each column's variance that is added to it.
    nuisance : ndarray of shape (n_samples, width), optional
        Deviations of another kind, whose covariance is added too.

    Returns
    -------
    float32 ndarray of shape (steps, width)
    """
    deviations = rows - group_means(rows, windows)[windows]
    scale = deviations.std(axis=0) + 1e-3 * rows.std(axis=0) + 1e-6
    deviations /= scale
    freedom = max(len(rows) - windows[-1] - 1, 1)
    covariance = deviations.T @ deviations / freedom
    if nuisance is not None:
        covariance += (nuisance / scale).T @ (nuisance / scale) / len(nuisance)
    variances, axes = np.linalg.eigh(covariance)
    whitening = axes / np.sqrt(variances.clip(0) + shrinkage) / scale[:, None]
    return np.asarray(rows @ whitening.astype(np.float32))


def second_moments(rows: Array, windows: Array) -> Array:
    """The products of each pair of cepstra, in (steps, STEP, width) `rows` centred by `windows`."""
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
