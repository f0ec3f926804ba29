"""Streams minibatches of augmented speech from disk, to train the network."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from phonokern.asr.gmm.passes import AdaptedView
from phonokern.asr.network.mmi import STREAMS, Numerator
from phonokern.asr.network.model import OFFSETS, NetworkModel
from phonokern.asr.network.states import phone_units, unit_states
from phonokern.asr.store import Chunk, frame_count
from phonokern.core.parallel import spread
from phonokern.core.types import Array
from phonokern.search.hmm import CHAIN, Hmm

OUTPUT_FRAMES = 40  # in a training segment
_FRAMES_IN_MEMORY = 500_000
_TEMPO = 0.17  # speed perturbation: the natural log of the largest factor
_PLACES = CHAIN.stride * np.arange(OUTPUT_FRAMES)[:, None] + np.array(OFFSETS) - min(OFFSETS)
_SPAN = int(_PLACES.max() * np.exp(_TEMPO)) + 2


class Minibatch(NamedTuple):
    """STREAMS segments of speech. They are cut in `augmented`, so that threads share that work.

    Attributes
    ----------
    frames : ndarray of shape (n, d)
        All the standardised frames that are in memory.
    numerator : Numerator
        Their phones.
    starts : ndarray of shape (STREAMS,)
        The first frame of each segment.
    seed : int
        Seeds the augmentation.
    """

    frames: Array
    numerator: Numerator
    starts: Array
    seed: int

    def augmented(self, distortion: float) -> tuple[Array, Array]:
        """Cut the segments, giving each a random speed, affine transform and noise.

        Parameters
        ----------
        distortion : float
            The standard deviation of the noise. The transform grows in proportion.

        Returns
        -------
        rows : ndarray of shape (OUTPUT_FRAMES * STREAMS, len(OFFSETS) * d)
            The network's inputs, with the streams of one output frame adjacent.
        middles : ndarray of shape (OUTPUT_FRAMES, STREAMS)
            The index in `frames` of the middle of each row.
        """
        random = np.random.default_rng(self.seed)

        def noise(spread: float, *shape: int) -> Array:  # uniform is quick to draw
            return (random.random(shape, np.float32) - 0.5) * np.float32(spread * 12**0.5)

        size = self.frames.shape[1]
        segments = self.frames[self.starts[:, None] + np.arange(_SPAN)]
        segments += segments @ noise(0.6 * distortion * size**-0.5, STREAMS, size, size)
        segments += noise(0.5 * distortion, STREAMS, 1, size)
        segments += noise(distortion, STREAMS, _SPAN, size)
        tempos = np.exp(random.triangular(-_TEMPO, 0, _TEMPO, (STREAMS, 1)))
        places = np.rint(_PLACES[:, None] * tempos).astype(int)
        rows = segments[np.arange(STREAMS)[:, None], places].reshape(OUTPUT_FRAMES * STREAMS, -1)
        return rows, self.starts + places[..., OFFSETS.index(0)]


def minibatch_stream(
    chunks: Sequence[Chunk],
    view: AdaptedView,
    hmm: Hmm,
    model: NetworkModel,
    random: np.random.Generator,
) -> Iterator[Minibatch]:
    """Shuffle the speech into minibatches, epoch after epoch, with a few chunks in memory.

    Parameters
    ----------
    chunks : sequence of Chunk
        Aligned examples.
    view : AdaptedView
        Makes the adapted frames.
    hmm : Hmm
        The network's tied states.
    model : NetworkModel
        Standardises the frames.
    random : numpy.random.Generator
        Decides the order and the seeds.

    Yields
    ------
    Minibatch
        The next one, without end.
    """
    hop = OUTPUT_FRAMES * CHAIN.stride
    loads = -(-frame_count(chunks) // _FRAMES_IN_MEMORY)
    while True:
        for load in np.array_split(random.permutation(len(chunks)), min(loads, len(chunks))):
            frames, numerator = _loaded([chunks[number] for number in load], view, hmm, model)
            starts = random.permutation(np.arange(random.integers(hop), len(frames) - _SPAN, hop))
            for first in range(0, len(starts), STREAMS):
                chosen = np.take(starts, range(first, first + STREAMS), mode="wrap")
                yield Minibatch(frames, numerator, chosen, int(random.integers(2**62)))


def _loaded(
    chunks: list[Chunk], view: AdaptedView, hmm: Hmm, model: NetworkModel
) -> tuple[Array, Numerator]:
    """Read on this machine's threads, as the optimiser runs here."""
    parts: list[Any] = [None] * len(chunks)

    def read(start: int, stop: int) -> None:
        for number in range(start, stop):
            frames, contexts = view.labelled(chunks[number])
            starts, units = phone_units(contexts)
            parts[number] = model.standardised(frames), unit_states(hmm, units), np.diff(starts)

    spread(read, len(chunks), view.projection.size * frame_count(chunks))
    frames, states, lengths = map(np.concatenate, zip(*parts, strict=True))
    if (again := -(-3 * _SPAN // len(frames))) > 1:  # repeat a corpus of only a second or two
        frames, states, lengths = (np.concatenate([a] * again) for a in (frames, states, lengths))
    return frames, Numerator(states, np.append(0, lengths.cumsum()))
