"""Tandem features: cepstra, with an embedding of the same moment in which phones lie apart.

The embedding is made of an encoder's states, or else of the cepstra around each moment. Its axes
are the linear discriminants between the phone states of many languages. Gaussians on them can be
moved to any phone set, and adapted with a few seconds of speech.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from phonokern.alignment.features import band_means
from phonokern.core.stored import Arrays, checked, nested, part
from phonokern.core.types import Array, Seconds
from phonokern.formats.records import Audio
from phonokern.frontend.base import Clock, Features, Segment
from phonokern.frontend.blocks import segment_blocks
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.storage import front_end_arrays, stored_encoder

CLOCK = Clock(16000, 320, 160)  # of the embedding's rows, which is that of the encoder's frames

# The rows without an encoder: the mean cepstra between these offsets, in fine frames.
_CONTEXT_EDGES = (-32, -20, -12, -7, -4, -2, 0, 2, 4, 7, 12, 20, 32)
_NORMALISED_SPAN: Seconds = 4
_SPEECH_RANGE = 25.0  # in C0, below the loudest frame nearby
_PRIOR_SHARE = 0.1  # of that span, by which a short word's mean is drawn towards zero


@dataclass(frozen=True, eq=False)
class PhoneEmbedding:
    """A projection of rows of sound that leaves out the voice and the channel.

    Attributes
    ----------
    encoder : EncoderFrontEnd or None
        Its states are the rows. With None, they are those of `context_rows`.
    centre : ndarray of shape (row width,)
        The mean row.
    projection : ndarray of shape (row width, dimensions)
        The discriminants, best first.
    width : int
        How many of them are kept. All count in normalising a row's length, which restores the
        contrasts that noise has weakened.
    """

    encoder: EncoderFrontEnd | None
    centre: Array
    projection: Array
    width: int

    @cached_property
    def digest(self) -> str:
        """A hexadecimal hash of all that the embedding depends on."""
        return hashlib.sha256(b"".join(a.tobytes() for a in self.to_arrays().values())).hexdigest()

    def apply(self, rows: Array) -> Array:
        """The embedding of `rows`, of shape (rows, width)."""
        mapped = (rows - self.centre) @ self.projection
        sizes = np.sqrt(np.square(mapped).mean(axis=1, keepdims=True)) + np.float32(1e-9)
        return np.asarray(mapped[:, : self.width] / sizes)

    def to_arrays(self) -> Arrays:
        """The named arrays that `from_arrays` reads. The projection has half precision."""
        return {
            **nested(encoder=front_end_arrays(self.encoder) if self.encoder else {}),
            "centre": self.centre,
            "projection": self.projection.astype(np.float16),
            "width": np.array([self.width], np.int64),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, cepstra: int) -> Self:
        """Read stored `arrays`, for so many `cepstra`. Raises ValueError if they are damaged."""
        encoder = stored_encoder(own) if (own := part(arrays, "encoder")) else None
        size = encoder.width if encoder else len(_CONTEXT_EDGES) * cepstra
        projection = checked(arrays, "projection", np.float16, (size, None)).astype(np.float32)
        width = int(checked(arrays, "width", np.int64, (1,), (1, projection.shape[1]))[0])
        centre = checked(arrays, "centre", np.float32, (size,), (-1e4, 1e4))
        return cls(encoder, centre, projection, width)


@dataclass(frozen=True)
class TandemFrontEnd:
    """A `FrontEnd` whose frames are the cepstra, followed by the embedding at the same moment.

    Attributes
    ----------
    cepstral : CepstralFrontEnd
        It sets the clock.
    embedding : PhoneEmbedding
    """

    cepstral: CepstralFrontEnd
    embedding: PhoneEmbedding

    @property
    def rate(self) -> int:
        """The sample rate that audio is brought to, in Hz."""
        return self.cepstral.rate

    @property
    def width(self) -> int:
        """The number of values in a frame."""
        return self.cepstral.width + self.embedding.width

    @property
    def clock(self) -> Clock:
        """The times of the frames."""
        return self.cepstral.clock

    def compute(self, audio: Audio) -> Features:
        """The features of `audio`, which is in memory and has any sample rate."""
        return self._of(self.cepstral.compute(audio), [audio])

    def read(self, segment: Segment, *, allow_silence: bool = False) -> Features:
        """The features of a `segment` of any length; see `FrontEnd.read`."""
        cepstra = self.cepstral.read(segment, allow_silence=allow_silence)
        return self._of(cepstra, segment_blocks(segment, allow_silence=True))

    def settings(self) -> dict[str, Any]:
        """All that the features depend on, as plain JSON values."""
        embedding = self.embedding.digest
        return {"kind": "tandem", "cepstral": self.cepstral.settings(), "embedding": embedding}

    def _of(self, cepstra: Features, blocks: Iterable[Audio]) -> Features:
        encoder, embedded = self.embedding.encoder, np.empty((0, self.embedding.width), np.float32)
        if len(cepstra):
            rows = (
                (w.values for w in encoder.stream(blocks)) if encoder else [context_rows(cepstra)]
            )
            embedded = np.concatenate([self.embedding.apply(window) for window in rows])
        return with_embedding(cepstra, embedded)


def with_embedding(cepstra: Features, embedded: Array) -> Features:
    """Append to each frame of `cepstra` the rows of `embedded`, interpolated from `CLOCK`."""
    width = cepstra.values.shape[1]
    values = np.zeros((len(cepstra), width + embedded.shape[1]), np.float32)
    values[:, :width] = cepstra.values
    places = CLOCK.frame_positions(cepstra.clock.centre_seconds(np.arange(len(cepstra)))) - 0.5
    for column, track in enumerate(embedded.T if len(embedded) else (), width):
        values[:, column] = np.interp(places, np.arange(len(track)), track)
    return Features(values, cepstra.energy, cepstra.clock)


def context_rows(cepstra: Features) -> Array:
    """Describe each 20 ms by the cepstra around it, normalised over the nearest few seconds.

    Parameters
    ----------
    cepstra : Features
        From the aligner's cepstral front end, with C0 first. It has at least one frame.

    Returns
    -------
    ndarray of shape (rows, 13 * cepstra)
        The rows follow `CLOCK`.
    """
    from scipy.ndimage import maximum_filter1d, uniform_filter1d  # slow to import

    values, clock = cepstra.values.copy(), cepstra.clock
    span = int(_NORMALISED_SPAN * clock.frame_rate)
    values[:, 0] -= maximum_filter1d(values[:, 0], span)
    values[:, 0] = np.maximum(values[:, 0], -2 * _SPEECH_RANGE)
    speech = (values[:, :1] > -_SPEECH_RANGE).astype(np.float32)
    sums, counts = (
        uniform_filter1d(x, span, axis=0, mode="constant") for x in (values[:, 1:] * speech, speech)
    )
    values[:, 1:] -= sums / (counts + _PRIOR_SHARE)
    rows = np.arange(int(CLOCK.frame_positions(clock.boundary_seconds(len(values)))))
    middles = np.rint(clock.frame_positions(CLOCK.centre_seconds(rows))).astype(int)
    return band_means(values, middles, np.array(_CONTEXT_EDGES))
