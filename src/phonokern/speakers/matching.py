"""Compares a trial with how an enrolled speaker says the same sounds.

Kernel ridge regression on the enrolment predicts the speaker's spectrum from a frame's phonetic
context. A room or a microphone adds much the same to every log spectrum, so it shifts a trial's
mean away from the prediction, but the frames still move about that mean as the speaker's do.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.fft import dct, idct
from scipy.linalg import solve

from phonokern.core.progress import log
from phonokern.core.types import Array
from phonokern.formats.records import Audio
from phonokern.frontend.cepstral import CepstralFrontEnd, MfccStream
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.encoder.weights import EncoderUnavailableError
from phonokern.frontend.mfcc import MfccSettings, resample
from phonokern.speakers.detection import detect_speech
from phonokern.speakers.embedding import prominent_speech
from phonokern.speakers.features import TOP_SHARE, WIDEST_RATE
from phonokern.speakers.speech_cues import FRAME_RATE
from phonokern.svm.solver.least_squares import NystromBasis

# A frame of speech holds cepstra of the envelope and of the first harmonics, which are predicted;
# then the broad cepstra of its neighbours; and last, if there is an encoder, one of its states.
_ENVELOPE, _HARMONICS, _BROAD, _NEIGHBOURS = 50, 39, 12, (-4, -2, 0, 0, 2, 4)
_SPECTRUM = _ENVELOPE + _HARMONICS
PLAIN_WIDTH = _SPECTRUM + _BROAD * len(_NEIGHBOURS)
ENCODED_WIDTH = PLAIN_WIDTH + 512
FEWEST_FRAMES = 10

_FILTERS = 100  # in the widest band; a narrower one has fewer, at the same spacing
_FINE, _UPPER = (12, 41), (2, 22)  # ranges of cepstra, in the widest band
_UPPER_SHARE = 0.45  # of the filters
_GAMMA, _PENALTY = 1.0, 0.5  # for contexts of unit length
_SHRINKAGE = 0.1
_MOST_HELD_OUT = 120  # frames at each end of an enrolment


class MatchCues(NamedTuple):
    """How well a voice's prediction fits a trial.

    The envelope has three views: its broad shape, its fine detail, and its upper band, from
    2.3 kHz in wideband audio, whose resonances change least with effort and from phone to phone.

    Attributes
    ----------
    broad_cosine, fine_cosine, upper_cosine : float
        The mean cosine between frames and their predictions, each less its mean over the trial.
    broad_error, fine_error, upper_error : float
        The log mean squared distance between the same.
    broad_offset, fine_offset, upper_offset, harmonic_offset : float
        The log squared distance between the trial's mean and the predicted one.
    broad_shape, fine_shape, upper_shape : float
        The cosine between those two means.
    coverage : float
        The mean log kernel value of each frame's nearest enrolled context.
    """

    broad_cosine: float
    fine_cosine: float
    upper_cosine: float
    broad_error: float
    fine_error: float
    upper_error: float
    broad_offset: float
    fine_offset: float
    upper_offset: float
    harmonic_offset: float
    broad_shape: float
    fine_shape: float
    upper_shape: float
    coverage: float


def speech_frames(audio: Audio, rate: int) -> Array:
    """Compute the frames by which voices are matched.

    Parameters
    ----------
    audio : Audio
        Some seconds of one speaker.
    rate : int
        The sample rate whose band is analysed, in Hz; at most 16,000.

    Returns
    -------
    float16 ndarray of shape (frames, ENCODED_WIDTH)
        A row for each prominent 20 ms of speech. If the encoder cannot be had, a warning says so
        and there are PLAIN_WIDTH columns.
    """
    audio, encoder = resample(resample(audio, rate), WIDEST_RATE), _encoder()
    kept = np.flatnonzero(prominent_speech(*detect_speech(audio, use_encoder=False)))
    if not len(kept):
        return np.empty((0, ENCODED_WIDTH if encoder else PLAIN_WIDTH), np.float16)
    spectra = _front_end(rate).compute(audio).values.take(kept, axis=0, mode="clip")
    spectra[:, 0] -= spectra[:, 0].mean()  # the gain
    contexts = [np.roll(spectra[:, :_BROAD], shift, axis=0) for shift in _NEIGHBOURS]
    if encoder:
        contexts.append(encoder.compute(audio).values.take(kept, axis=0, mode="clip"))
    return np.hstack([spectra, *(own - own.mean(axis=0) for own in contexts)], dtype=np.float16)


@dataclass(frozen=True)
class VoicePredictor:
    """Predicts one speaker's spectra from phonetic contexts.

    Attributes
    ----------
    deviations : ndarray of shape (context width,)
        Contexts are divided by these, and then brought to unit length.
    basis : NystromBasis
        The kernel on the enrolled contexts.
    weights : ndarray of shape (enrolled frames, spectrum width)
        The regression's weights.
    views : ndarray of shape (spectrum width, view columns)
        Takes a spectrum to its views, side by side, each whitened over the enrolment.
    starts : ndarray of shape (views,)
        The first column of each view.
    mean : ndarray of shape (spectrum width,)
        Of the enrolment.
    shapes : ndarray of shape (spectrum width, view columns)
        As `views`, but each column is only scaled.
    """

    deviations: Array
    basis: NystromBasis
    weights: Array
    views: Array
    starts: Array
    mean: Array
    shapes: Array

    @classmethod
    def fit(cls, speech: Array, rate: int) -> Self:
        """Learn from several frames of `speech`, as `speech_frames` gave them at this `rate`."""
        spectra, contexts = _parted(speech)
        deviations = contexts.std(axis=0) + 1e-3
        basis = NystromBasis(_unit(contexts / deviations), _GAMMA)
        shapes = [view / ((spectra @ view).std(axis=0) + 1e-3) for view in _views(rate)]
        views = np.hstack([view @ _whitening(spectra @ view) for view in shapes])
        starts = np.cumsum([0, *(view.shape[1] for view in shapes[:-1])])
        gram = basis.values(basis.centres) + _PENALTY * np.eye(len(speech), dtype=np.float32)
        mean = spectra.mean(axis=0)
        weights = solve(gram, spectra - mean, assume_a="pos")
        return cls(deviations, basis, weights, views, starts, mean, np.hstack(shapes))

    def cues(self, speech: Array) -> MatchCues:
        """Measure the fit to a trial's `speech`, which is at least as wide as what was learnt."""
        plain = len(self.deviations) == PLAIN_WIDTH - _SPECTRUM
        spectra, contexts = _parted(speech[:, :PLAIN_WIDTH] if plain else speech)
        kernel = self.basis.values(_unit(contexts / self.deviations))
        pair = np.array([spectra, kernel @ self.weights + self.mean])
        means = pair.mean(axis=1, keepdims=True)
        found, predicted = (pair - means) @ self.views
        measures = (
            self._cosines(found, predicted)[:-1],  # the harmonics move with f0, not with the phone
            self._log_squares(found - predicted)[:-1],
            self._log_squares((means[0] - means[1]) @ self.views),
            self._cosines(*means @ self.shapes)[:-1],
            [np.log(kernel.max(axis=1)).mean()],
        )
        return MatchCues(*np.concatenate(measures).tolist())

    def _cosines(self, first: Array, second: Array) -> Array:
        products = np.array([first * second, first * first, second * second])
        inner, *squares = np.add.reduceat(products, self.starts, axis=2)
        return np.asarray(np.mean(inner / np.sqrt(squares[0] * squares[1] + 1e-9), axis=0))

    def _log_squares(self, rows: Array) -> Array:
        return np.log(np.add.reduceat(np.square(rows).mean(axis=0), self.starts) + 1e-3)


class MatchedVoice(NamedTuple):
    """An enrolled voice, ready to be compared with trials.

    Attributes
    ----------
    predictor : VoicePredictor
        Learnt from all of its speech.
    frames : int
        How much that is.
    held_out : MatchCues
        How well its own speech fits when held out. In clean, even recordings every voice fits
        better, and so a trial has to.
    """

    predictor: VoicePredictor
    frames: int
    held_out: MatchCues

    @classmethod
    def fit(cls, speech: Array, rate: int) -> Self:
        """Learn from FEWEST_FRAMES or more of `speech`, from `speech_frames` at this `rate`."""
        count = min(len(speech) // 4, _MOST_HELD_OUT)
        folds = (speech[count:], speech[:count]), (speech[:-count], speech[-count:])
        cues = [VoicePredictor.fit(rest, rate).cues(held) for rest, held in folds]
        return cls(VoicePredictor.fit(speech, rate), len(speech), MatchCues(*np.mean(cues, axis=0)))


def _parted(speech: Array) -> tuple[Array, Array]:
    """The spectra, and the best contexts that the frames have."""
    first = PLAIN_WIDTH if speech.shape[1] > PLAIN_WIDTH else _SPECTRUM
    speech = speech.astype(np.float32, copy=False)
    return speech[:, :_SPECTRUM], speech[:, first:]


def _unit(rows: Array) -> Array:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6))


def _whitening(rows: Array) -> Array:
    variances, axes = np.linalg.eigh(np.cov(rows.T))
    return np.asarray(axes / np.sqrt(variances + _SHRINKAGE), np.float32)


def _filters(rate: int) -> int:
    mels, most = np.log1p(TOP_SHARE * np.array([rate, WIDEST_RATE]) / 2 / 700)
    return round(_FILTERS * float(mels / most))


@cache
def _views(rate: int) -> list[Array]:
    """Matrices that take a spectrum to the broad, fine, upper and harmonic views."""
    filters, columns = _filters(rate), np.eye(_SPECTRUM, dtype=np.float32)
    fine, upper = ([round(end * filters / _FILTERS) for end in own] for own in (_FINE, _UPPER))
    bands = idct(columns[:, :_ENVELOPE], n=filters, norm="ortho")
    upper_cepstra = dct(bands[:, -round(_UPPER_SHARE * filters) :], norm="ortho")
    return [
        columns[:, : fine[0]],
        columns[:, fine[0] : fine[1]],
        upper_cepstra[:, upper[0] : upper[1]],
        columns[:, _ENVELOPE:],
    ]


@cache
def _front_end(rate: int) -> CepstralFrontEnd:
    hop, top = 1 / FRAME_RATE, TOP_SHARE * rate / 2
    envelope = MfccSettings(WIDEST_RATE, 0.04, hop, _filters(rate), _ENVELOPE, 50.0, top, lifter=0)
    harmonics = MfccSettings(4000, 0.128, hop, 80, _HARMONICS + 1, 0.0, 1000.0, lifter=0)
    streams = MfccStream(envelope), MfccStream(harmonics, keep_c0=False)
    return CepstralFrontEnd(WIDEST_RATE, streams, rms=0.1, centred=True)


@cache
def _encoder() -> EncoderFrontEnd | None:
    try:
        # Named in full, since stored voices hold this very layer's states.
        return EncoderFrontEnd.named("whisper-base", layers=[3])
    except EncoderUnavailableError as error:
        log.warning(f"Voices are told apart less well, because {error}")
        return None
