"""The aligner's settings: its front end, and what gives meaning to the arrays that it stores.

Time is counted in two units. A fine frame is a frame of the front end, 5 ms by default. A coarse
frame is the mean of `stride` fine frames. The search for phones uses coarse frames, and the
boundary refiner uses fine ones.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from phonokern.frontend.cepstral import DITHER, CepstralFrontEnd
from phonokern.frontend.mfcc import MfccSettings
from phonokern.frontend.vad import EnergyVad
from phonokern.lexicon.phonology import PARTS

_MOST_SPAN = 1000  # fine frames


def default_front_end(rate: int) -> CepstralFrontEnd:
    """The front end of a new aligner: 12 cepstra from 12 ms windows, every 5 ms.

    Parameters
    ----------
    rate : int
        The sample rate that audio is brought to, in Hz.

    Returns
    -------
    CepstralFrontEnd
    """
    hop = round(0.005 * rate) / rate
    mfcc = MfccSettings(rate, 0.012, hop, filters=26, coefficients=12, low_hz=50.0, lifter=0)
    # A range of 50 in C0 is 43 dB. Below that all is equally quiet, even digital silence.
    vad = EnergyVad(0.4, loud_percentile=95, peak_frames=80, min_range=10.0, max_range=50.0)
    return CepstralFrontEnd.of(mfcc, vad=vad, dither=DITHER)


@dataclass(frozen=True)
class AlignerSettings:
    """How a trained aligner reads its front end's features. They are saved with it.

    The defaults are those of an aligner from a flat start. The starter brings its own.

    Attributes
    ----------
    stride : int
        The number of fine frames in a coarse frame.
    change_spans : tuple of int
        Spectral change is measured between the means of this many fine frames on each side.
    abruptness_span : int
        The one of `change_spans` that guides both searches towards abrupt changes.
    speaker_prior_frames : float
        The weight of the training speakers' mean in cepstral mean normalisation, in fine frames.
        A single word says little about its own speaker's mean.
    band_edges : tuple of int
        The boundary model averages the fine frames between these offsets from a candidate.
    linear_weight : float
        The weight of the boundary model's linear features, beside its random Fourier features.
    abruptness_weight : float
        The weight of abruptness in a boundary's score, which is all that an untrained model has.
    pair_gamma : float
        The gamma of the RBF kernel on phonological features that compares two phones.
    pair_identity : float
        The share of that kernel which only identical phones get.
    mean_noise_variance : float
        The noise variance of one coarse frame in the Gaussian process over state means. It is high
        because neighbouring frames are alike: a phone needs many frames before its own mean
        outweighs those of similar phones.
    duration_noise_variance : float
        The noise variance of one occurrence in the Gaussian process over log durations.
    feature_version : int
        The version of the phonological features.
    prior_frames : float
        The weight of a starter in the covariance and in the garbage model, in coarse frames.
    mismatch_variance : float
        This share of the covariance between a starter's states is added to that within them, as
        other speakers and languages stray furthest along the lines that tell phones apart.
    backoff_share : float
        The probability that a state sounds like some similar phone, rather than like itself.
    final_lengthening : float
        What is added to the log duration of a phone before a pause.
    rate_prior_phones : float
        The weight of the usual speaking rate against a segment's own, in phones.
    reach : float
        How far the fine search may move a boundary, in seconds.
    match_allowance : float
        This over the root of the number of phones is added to a match score, since the score of a
        right transcript varies more the shorter it is.
    self_training : bool
        Whether the boundary model learns from the aligner's own boundaries.
    search_scale, refinement_scale : float
        The acoustic scales of the coarse and of the fine search.
    """

    stride: int = 2
    change_spans: tuple[int, ...] = (1, 2, 3, 5, 8)
    abruptness_span: int = 3
    speaker_prior_frames: float = 100.0
    band_edges: tuple[int, ...] = (-10, -5, -2, -1, 0, 1, 2, 5, 10)
    linear_weight: float = 0.3
    abruptness_weight: float = 1.5
    pair_gamma: float = 0.25
    pair_identity: float = 0.1
    mean_noise_variance: float = 100.0
    duration_noise_variance: float = 3.0
    feature_version: int = 1
    prior_frames: float = 6000.0
    mismatch_variance: float = 0.0
    backoff_share: float = 0.0
    final_lengthening: float = 0.0
    rate_prior_phones: float = 10.0
    reach: float = 0.08
    match_allowance: float = 0.0
    self_training: bool = True
    search_scale: float = 0.5
    refinement_scale: float = 0.04

    def __post_init__(self) -> None:
        spans, edges = (self.stride, *self.change_spans), self.band_edges
        variances = self.mean_noise_variance, self.duration_noise_variance
        if not (
            all(isinstance(n, int) and abs(n) <= _MOST_SPAN for n in (*spans, *edges))
            and min(spans) >= 1
            and self.abruptness_span in self.change_spans
            and len(edges) >= 2
            and all(first < end for first, end in pairwise(edges))
            and all(0 < x < 1e9 for x in (self.speaker_prior_frames, self.pair_gamma, *variances))
            and all(0 <= x < 1e3 for x in (self.linear_weight, self.abruptness_weight))
            and all(0 < x < 1e9 for x in (self.prior_frames, self.search_scale))
            and all(0 <= x < 1e3 for x in (self.mismatch_variance, self.refinement_scale))
            and all(0 <= x <= 1 for x in (self.backoff_share, self.final_lengthening, self.reach))
            and 0 < self.rate_prior_phones < 1e9
            and 0 <= self.match_allowance < 1e3
            and self.feature_version in (1, 2)
            and 0 < self.pair_identity <= 1
        ):
            raise ValueError("the settings of the aligner are out of range")

    @property
    def fewest_frames(self) -> int:
        """The number of fine frames that the shortest phone takes in the coarse search."""
        return PARTS * self.stride

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """The settings whose attributes are `fields`, in which JSON has made lists of tuples."""
        tuples: dict[str, Any] = {
            name: tuple(x) for name, x in fields.items() if isinstance(x, list)
        }
        return cls(**fields | tuples)
