"""The aligner's features: cepstra normalised within each segment, deltas and spectral change.

Nothing is taken from other recordings, so a file aligns alike alone, in a corpus or joined up.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from phonokern.alignment.settings import AlignerSettings
from phonokern.core.compiled import vectorised
from phonokern.core.types import Array, Seconds
from phonokern.frontend.base import Features
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.transforms import deltas

LEVEL = -1  # the column that runs from 0 in pauses to 1 in loud vowels
_CHANGE_FLOOR = np.float32(0.01)  # keeps the logarithm finite in digital silence
_LEAST_RANGE = 1e-3  # of energy, between the quiet and the loud level


class AlignerFeatures(NamedTuple):
    """The features of one segment. Its length is `frame_count`.

    Attributes
    ----------
    cepstra : ndarray of shape (fine frames, front end's width)
        The front end's values, normalised.
    fine : ndarray of shape (fine frames, width)
        Those, their deltas, any embedding and the level: what the phone models score.
    change : ndarray of shape (fine frames + 1, spans)
        The spectral change at the boundary before each fine frame, over each span.
    settings : AlignerSettings
        The settings that they were made with.
    frame_rate : int
        Fine frames per second, rounded.
    """

    cepstra: Array
    fine: Array
    change: Array
    settings: AlignerSettings
    frame_rate: int

    @property
    def frame_count(self) -> int:
        """The number of fine frames."""
        return len(self.fine)

    def between(self, first: int, end: int) -> "AlignerFeatures":
        """The fine frames from `first` to before `end`, normalised as they are here."""
        cepstra, fine = self.cepstra[first:end], self.fine[first:end]
        return self._replace(cepstra=cepstra, fine=fine, change=self.change[first : end + 1])

    def coarse(self) -> Array:
        """The coarse frames, of shape (coarse frames, width)."""
        stride = self.settings.stride
        whole = self.fine[: self.frame_count // stride * stride]
        return np.asarray(sum(whole[first::stride] for first in range(stride)) / stride)

    def abruptness(self) -> Array:
        """The log of the spectral change against its mean, of shape (fine frames + 1,)."""
        column = self.settings.change_spans.index(self.settings.abruptness_span)
        change = self.change[:, column] + _CHANGE_FLOOR
        return np.asarray(np.log(change / change.mean()))


@dataclass(frozen=True)
class AlignerTransform:
    """Turns a front end's features into the aligner's.

    Attributes
    ----------
    front_end : CepstralFrontEnd
        Computes the features. Its VAD finds the speech from which a segment is normalised.
    settings : AlignerSettings
    speaker_prior : ndarray of shape (front end's width,)
        The mean of the training speakers' speech, with the gain removed.
    embedding_width : int
        The number of columns that follow the cepstra in each frame, and are kept as they are.
    """

    front_end: CepstralFrontEnd
    settings: AlignerSettings
    speaker_prior: Array
    embedding_width: int = 0

    def __post_init__(self) -> None:
        if not self.front_end.gain_columns or self.tilt_column >= self.front_end.width:
            raise ValueError("the aligner needs a front end that keeps C0 and C1")

    @classmethod
    def fit(
        cls, front_end: CepstralFrontEnd, settings: AlignerSettings, segments: Iterable[Features]
    ) -> Self:
        """Estimate the speaker prior.

        Parameters
        ----------
        front_end : CepstralFrontEnd
            It computed `segments`.
        settings : AlignerSettings
            The new aligner's settings.
        segments : iterable of Features
            The training audio.

        Returns
        -------
        AlignerTransform
        """
        speech = np.concatenate(
            [_without_gain(front_end, one)[front_end.vad.is_speech(one.energy)] for one in segments]
        )
        return cls(front_end, settings, speech.mean(axis=0, dtype=np.float64).astype(np.float32))

    @property
    def width(self) -> int:
        """The number of columns in `AlignerFeatures.fine`."""
        return 2 * self.front_end.width + self.embedding_width + 1

    @property
    def embedding_columns(self) -> slice:
        """Picks the embedding from `AlignerFeatures.fine`."""
        return slice(2 * self.front_end.width, LEVEL)

    @property
    def gain_column(self) -> int:
        """The column of C0."""
        return self.front_end.gain_columns[0]

    @property
    def tilt_column(self) -> int:
        """The column of C1, which rises as the spectrum tilts towards low frequencies."""
        return self.gain_column + 1

    @property
    def frame_rate(self) -> int:
        """Fine frames per second, rounded."""
        return round(self.front_end.clock.frame_rate)

    def frames_in(self, seconds: Seconds) -> int:
        """The whole number of fine frames in so many `seconds`."""
        return int(seconds * self.frame_rate)

    def apply(self, segment: Features) -> AlignerFeatures:
        """Normalise a segment by its own gain and mean, and add deltas and spectral change.

        Parameters
        ----------
        segment : Features
            From the front end, with at least two frames.

        Returns
        -------
        AlignerFeatures
        """
        vad, settings = self.front_end.vad, self.settings
        quiet, loud = vad.levels(segment.energy)
        below_loud = np.maximum(segment.energy - loud, -vad.max_range)
        level = (1 + below_loud / max(loud - quiet, _LEAST_RANGE)).astype(np.float32)
        cepstra = _without_gain(self.front_end, segment)
        speech = cepstra[vad.is_speech(segment.energy)]
        weight = np.float32(len(speech) + settings.speaker_prior_frames)
        cepstra -= (speech.sum(axis=0) - len(speech) * self.speaker_prior) / weight
        change = _spectral_change(cepstra, np.array(settings.change_spans))
        embedding = segment.values[:, cepstra.shape[1] :]
        # Stored models expect the change over two frames, which is twice the slope.
        fine = np.column_stack([cepstra, 2 * deltas(cepstra), embedding, level])
        return AlignerFeatures(cepstra, fine, change, settings, self.frame_rate)

    def apply_blockwise(self, segment: Features, seconds: Seconds) -> AlignerFeatures:
        """As `apply`, but a block at a time, for audio in which the speaker or noise may change.

        Parameters
        ----------
        segment : Features
            From the front end.
        seconds : float
            The greatest length of a block.

        Returns
        -------
        AlignerFeatures
        """
        count = len(segment) // self.frames_in(seconds) + 1
        blocks = [
            self.apply(segment[own]) for own in np.array_split(np.arange(len(segment)), count)
        ]
        return blocks[0]._replace(
            cepstra=np.concatenate([block.cepstra for block in blocks]),
            fine=np.concatenate([block.fine for block in blocks]),
            change=np.concatenate([blocks[0].change[:1], *(block.change[1:] for block in blocks)]),
        )


def _without_gain(front_end: CepstralFrontEnd, segment: Features) -> Array:
    """The values with each C0 at 0 in the loudest vowels, and floored in the quietest pauses."""
    cepstra = np.array(segment.values[:, : front_end.width], np.float32, order="C")
    vad = front_end.vad
    for column in front_end.gain_columns:
        _, loud = vad.levels(cepstra[:, column])
        cepstra[:, column] = np.maximum(cepstra[:, column] - loud, -vad.max_range)
    return cepstra


@vectorised
def _spectral_change(cepstra: Array, spans: Array) -> Array:
    """The distance between the mean cepstra before and after each boundary, for each span."""
    count, width = cepstra.shape
    sums = np.zeros((count + 1, width))
    for t in range(count):
        for c in range(width):
            sums[t + 1, c] = sums[t, c] + cepstra[t, c]
    change = np.zeros((count + 1, len(spans)), np.float32)
    for t in range(count + 1):
        middle = min(max(t, 1), count - 1)
        for column, span in enumerate(spans):
            first, end, total = max(middle - span, 0), min(middle + span, count), 0.0
            before, after = 1 / max(middle - first, 1), 1 / (end - middle)
            for c in range(width):
                here = sums[middle, c]
                total += ((sums[end, c] - here) * after - (here - sums[first, c]) * before) ** 2
            change[t, column] = np.sqrt(total)
    return change


@vectorised
def band_means(cepstra: Array, candidates: Array, edges: Array) -> Array:
    """The mean of each band around each candidate, less the mean of all bands; then that mean."""
    bands, (count, width) = len(edges) - 1, cepstra.shape
    found = np.zeros((len(candidates), bands + 1, width), np.float32)
    for row in range(len(candidates)):
        for band in range(bands):
            share = np.float32(1 / (edges[band + 1] - edges[band]))
            for offset in range(edges[band], edges[band + 1]):
                frame = min(max(candidates[row] + offset, 0), count - 1)
                for c in range(width):
                    found[row, band, c] += share * cepstra[frame, c]
            for c in range(width):
                found[row, bands, c] += found[row, band, c] / np.float32(bands)
        for band in range(bands):
            for c in range(width):
                found[row, band, c] -= found[row, bands, c]
    return found.reshape(len(candidates), (bands + 1) * width)
