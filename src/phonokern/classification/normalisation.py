"""Speaker normalisation from audio alone: a cepstral mean, a VTLN warp, and offsets by sound."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from phonokern.core.errors import FileError
from phonokern.core.stored import Arrays, checked, json_array, json_value, nested, part
from phonokern.core.types import Array
from phonokern.frontend.base import Segment
from phonokern.frontend.cache import NO_CACHE, FeatureCache
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.sampling import Sampling
from phonokern.frontend.vtln import WarpGrid
from phonokern.stats.em import split_and_fit
from phonokern.stats.gmm import Gmm

# So few Gaussians that none models a single phone, whose variants the user may be studying.
_GAUSSIANS = 8
_MOST_FIT_FRAMES = 20_000


@dataclass(frozen=True)
class VtlnSettings:
    """How a speaker's normalisation is estimated.

    The priors matter when there is little audio: the frames of one word depend more on the word
    than on its speaker.

    Attributes
    ----------
    sampling : Sampling
        How much of each speaker's audio is read.
    frame_stride : int
        Of its speech, every n-th frame is used.
    stream : int
        The front end's stream that the GMM models.
    mean_prior, offset_prior : float
        The number of those frames at which a speaker's own mean, or their offset for one Gaussian,
        weighs as much as that of the average speaker.
    temperature : float
        Divides the Gaussians' log-likelihoods, so that offsets change smoothly from frame to frame.
    """

    sampling: Sampling = Sampling(40, piece_seconds=10, whole_stride=True)  # noqa: RUF009
    frame_stride: int = 4
    stream: int = 0
    mean_prior: float = 50
    offset_prior: float = 25
    temperature: float = 2

    def __post_init__(self) -> None:
        positive = self.frame_stride, self.mean_prior, self.offset_prior, self.temperature
        if self.stream < 0 or min(positive) <= 0:
            raise ValueError("the settings of speaker normalisation are out of range")


class SpeakerWarp(NamedTuple):
    """What normalises one speaker's frames, in the order in which it is applied.

    Attributes
    ----------
    mean : ndarray of shape (front-end width,)
        The cepstral mean, which is subtracted.
    factor : float
        The VTLN warp factor.
    offsets : ndarray of shape (gaussians, warped width)
        How the speaker's warped frames differ from the average speaker's, for each Gaussian.
    """

    mean: Array
    factor: float
    offsets: Array


@dataclass(frozen=True)
class Vtln:
    """A model of the average training speaker, towards which each speaker is normalised.

    Attributes
    ----------
    warps : WarpGrid
        The front end and its VTLN warps.
    settings : VtlnSettings
        How a speaker's normalisation is estimated.
    mean : ndarray of shape (front-end width,)
        The mean of the training speakers' cepstral means.
    gmm : Gmm
        One small mixture over the warped columns of `settings.stream`.
    gaussian_means : ndarray of shape (gaussians, warped width)
        The mean of each Gaussian's frames, over all warped columns.
    log_jacobians : ndarray of shape (warp factors,)
        See `WarpGrid.log_jacobians`.
    """

    warps: WarpGrid
    settings: VtlnSettings
    mean: Array
    gmm: Gmm
    gaussian_means: Array
    log_jacobians: Array

    @classmethod
    def fit(cls, samples: Sequence[Array], warps: WarpGrid, settings: VtlnSettings) -> Self:
        """Fit the GMM to unwarped speech, warp each speaker by it, and fit it again.

        Parameters
        ----------
        samples : sequence of ndarray
            Each speaker's `speech_sample`. None is empty.
        warps : WarpGrid
            The front end that gave them, and its warps.
        settings : VtlnSettings
            How a speaker's normalisation is estimated.

        Returns
        -------
        Vtln
        """
        stride = sum(map(len, samples)) // _MOST_FIT_FRAMES + 1
        mean = np.mean([sample.mean(axis=0) for sample in samples], axis=0)
        centred = [(own - _speaker_mean(own, mean, warps, settings))[::stride] for own in samples]
        pooled, columns = np.vstack(centred), warps.columns(settings.stream)
        gmm = _mixture((pooled @ warps.matrix(1.0))[:, columns])
        vtln = cls(warps, settings, mean, gmm, np.empty(0), warps.log_jacobians(pooled, columns))
        frames = np.vstack([own @ warps.matrix(vtln._best_factor(own, stride)) for own in centred])
        vtln = replace(vtln, gmm=_mixture(frames[:, columns]))
        posteriors = vtln._posteriors(frames)
        counts = posteriors.sum(axis=0)[:, None]
        return replace(vtln, gaussian_means=posteriors.T @ frames / (counts + 1e-3))

    def speaker_warp(self, sample: Array) -> SpeakerWarp:
        """The normalisation of the speaker whose `speech_sample` is `sample`, even an empty one."""
        mean = _speaker_mean(sample, self.mean, self.warps, self.settings)
        factor = self._best_factor(sample - mean)
        frames = (sample - mean) @ self.warps.matrix(factor)
        posteriors = self._posteriors(frames)
        counts = posteriors.sum(axis=0)[:, None]
        differences = posteriors.T @ frames - counts * self.gaussian_means
        return SpeakerWarp(mean, factor, differences / (counts + self.settings.offset_prior))

    def normalised(self, frames: Array, warp: SpeakerWarp) -> Array:
        """Normalise a speaker's frames.

        Parameters
        ----------
        frames : ndarray of shape (frames, front-end width)
            As the front end gives them.
        warp : SpeakerWarp
            That of their speaker.

        Returns
        -------
        ndarray of shape (frames, warped width)
        """
        warped = (frames - warp.mean) @ self.warps.matrix(warp.factor)
        warped -= self._posteriors(warped) @ warp.offsets
        return warped

    def _best_factor(self, centred: Array, frame_weight: int = 1) -> float:
        columns = self.warps.columns(self.settings.stream)
        return self.warps.best_factor(
            centred, columns, self.gmm.scores, self.log_jacobians, frame_weight
        )

    @cached_property
    def _gaussians(self) -> Gmm:
        """The mixture with a state for each Gaussian, so that it scores them one by one."""
        return replace(self.gmm, first=np.arange(len(self.gmm.weights) + 1, dtype=np.int32))

    def _posteriors(self, warped: Array) -> Array:
        """(frames, gaussians)"""
        scores = self._gaussians.scores(warped[:, self.warps.columns(self.settings.stream)])
        odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / self.settings.temperature)
        return odds / odds.sum(axis=1, keepdims=True)

    def to_arrays(self) -> Arrays:
        """Everything but the front end, as named arrays."""
        warps = {name: getattr(self.warps, name) for name in ("factors", "kept", "prior_cost")}
        return {
            "warps": json_array(warps),
            "settings": json_array(asdict(self.settings)),
            **{name: getattr(self, name) for name in ("mean", "gaussian_means", "log_jacobians")},
            **nested(gmm=self.gmm.to_arrays()),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, front_end: CepstralFrontEnd) -> Self:
        """The inverse of `to_arrays`, given the `front_end`. Raises ValueError for bad `arrays`."""
        grid, fields = json_value(arrays, "warps"), json_value(arrays, "settings")
        try:
            factors, kept = tuple(grid["factors"]), tuple(grid["kept"])
            warps = WarpGrid(front_end, factors, kept, grid["prior_cost"])
            settings = VtlnSettings(**{**fields, "sampling": Sampling(**fields["sampling"])})
            gmm = Gmm.from_arrays(part(arrays, "gmm"), 1, kept[settings.stream])
        except (TypeError, LookupError) as error:
            raise ValueError(f"its VTLN settings are damaged: {error}") from None
        limits = (-1e6, 1e6)
        return cls(
            warps,
            settings,
            checked(arrays, "mean", np.float32, (front_end.width,), limits),
            gmm,
            checked(arrays, "gaussian_means", np.float32, (len(gmm.weights), warps.width), limits),
            checked(arrays, "log_jacobians", np.float64, (len(factors),)),
        )


def speech_sample(
    segments: Sequence[Segment],
    front_end: CepstralFrontEnd,
    settings: VtlnSettings,
    cache: FeatureCache = NO_CACHE,
    within: Sequence[Segment] = (),
) -> Array:
    """Frames in or near speech, from all over one speaker's audio.

    Parameters
    ----------
    segments : sequence of Segment
        The speaker's audio.
    front_end : CepstralFrontEnd
        Computes the frames, and finds the speech.
    settings : VtlnSettings
        How much to take.
    cache : FeatureCache, optional
        Where features are kept.
    within : sequence of Segment, optional
        Segments whose features will be wanted later; see `FeatureCache.read`.

    Returns
    -------
    ndarray of shape (frames, front_end.width)
        There may be no frames.
    """
    found = [np.empty((0, front_end.width), np.float32)]
    for piece in settings.sampling.choose(segments):
        with suppress(FileError):  # damaged audio is reported when its segments are measured
            features = cache.read(front_end, piece, within=within, allow_silence=True)
            speech = features.values[front_end.vad.is_speech(features.energy)]
            found.append(speech[:: settings.frame_stride])
    return np.vstack(found)


def _speaker_mean(sample: Array, average: Array, warps: WarpGrid, settings: VtlnSettings) -> Array:
    """The MAP estimate of the mean. C0 gets no prior, since a recording's gain is arbitrary."""
    sums, gains = sample.sum(axis=0), warps.front_end.gain_columns
    mean = (sums + settings.mean_prior * average) / (len(sample) + settings.mean_prior)
    mean[gains] = sums[gains] / max(1, len(sample))
    return mean


def _mixture(frames: Array) -> Gmm:
    gmm, states = Gmm.flat(1, frames.shape[1]), np.zeros(len(frames), np.int32)
    schedule = [_GAUSSIANS if iteration % 4 == 1 else None for iteration in range(16)]
    counts = np.array([len(frames)])
    return split_and_fit(gmm, lambda own: own.statistics(frames, states), schedule, lambda: counts)
