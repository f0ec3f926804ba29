"""Passes over the training data. Each works on one chunk at a time, on any worker."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np

from phonokern.asr.gmm.system import SPLICED, fmllr_statistics, project
from phonokern.asr.gmm.timed import contexts_from_spans
from phonokern.asr.gmm.tree import ContextStats
from phonokern.asr.store import UNALIGNED, Chunk, Example
from phonokern.core.errors import PhonokernError
from phonokern.core.parallel import parallel_map
from phonokern.core.types import Array
from phonokern.frontend.transforms import add_deltas, splice
from phonokern.search.beam import force_align
from phonokern.search.graph import Expander
from phonokern.search.hmm import STATE_INDEX, Hmm
from phonokern.search.phone_graph import PhoneGraph
from phonokern.stats.fmllr import FmllrStats, adapt
from phonokern.stats.gmm import Gmm

_SCORED_AT_ONCE = 4000  # frames
_FEWEST_FRAMES = 90  # in the corpus; fewer cannot give a covariance of the features


class View(ABC):
    """The features that a stage of training sees."""

    @abstractmethod
    def __call__(self, cepstra: Array, speaker: int, stride: int = 1) -> Array:
        """Compute one utterance's features.

        Parameters
        ----------
        cepstra : ndarray of shape (frames, coefficients)
            The MFCCs, less the speaker's mean.
        speaker : int
            The speaker's number.
        stride : int
            One frame in this many is kept.

        Returns
        -------
        ndarray of shape (ceil(frames / stride), d)
            The features.
        """

    def labelled(self, chunk: Chunk, stride: int = 1) -> tuple[Array, Array]:
        """Read the aligned frames of a chunk.

        Parameters
        ----------
        chunk : Chunk
            Examples whose alignments have been saved.
        stride : int
            One frame in this many is kept.

        Returns
        -------
        frames : ndarray of shape (n, d)
            The features.
        contexts : ndarray of shape (n, 5)
            Each frame's context; see `search.hmm`.
        """
        frames = [self(np.zeros((2, len(chunk.mean)), np.float32), chunk.speaker)[:0]]
        contexts = [np.empty((0, 5), np.int16)]
        for cepstra, labels in chunk.aligned():
            frames.append(self(cepstra, chunk.speaker, stride))
            contexts.append(labels[::stride])
        return np.concatenate(frames), np.concatenate(contexts)


class DeltaView(View):
    """The first 13 cepstra with their deltas and double deltas: 39 features, for monophones."""

    def __call__(self, cepstra: Array, speaker: int, stride: int = 1) -> Array:
        """See `View.__call__`."""
        return add_deltas(cepstra[:, :13])[::stride]


class SplicedView(View):
    """Each frame's cepstra joined to those of four neighbours on either side, for LDA."""

    def __call__(self, cepstra: Array, speaker: int, stride: int = 1) -> Array:
        """See `View.__call__`."""
        return splice(cepstra, SPLICED, np.arange(0, len(cepstra), stride))


@dataclass(frozen=True)
class ProjectedView(View):
    """Spliced cepstra after LDA and MLLT.

    Attributes
    ----------
    projection : ndarray of shape (9 * coefficients, d)
        The two, as one matrix.
    """

    projection: Array

    def __call__(self, cepstra: Array, speaker: int, stride: int = 1) -> Array:
        """See `View.__call__`."""
        return project(cepstra, self.projection, stride)


@dataclass(frozen=True)
class AdaptedView(View):
    """Spliced cepstra after LDA, MLLT and the speaker's fMLLR transform.

    Attributes
    ----------
    projection : ndarray of shape (9 * coefficients, d)
        LDA and MLLT.
    transforms : ndarray of shape (speakers, d, d + 1)
        Each speaker's transform.
    """

    projection: Array
    transforms: Array

    def __call__(self, cepstra: Array, speaker: int, stride: int = 1) -> Array:
        """See `View.__call__`."""
        return adapt(project(cepstra, self.projection, stride), self.transforms[speaker])


def summed(function: Callable[..., Any], chunks: Sequence[Chunk], *shared: Any) -> Any:
    """Run a pass on the workers and add up its results, in a fixed order.

    Parameters
    ----------
    function : callable
        Called as `function(chunk, *shared)`. Its results must support `+`.
    chunks : sequence of Chunk
        At least one chunk.
    *shared
        The arguments that every call gets.

    Returns
    -------
    object
        The sum.
    """
    return reduce(operator.add, parallel_map(function, chunks, *shared))


def align_example(example: Example, frames: Array, expand: Expander, gmm: Gmm) -> Array:
    """Label one example's frames, by forced alignment or from its own phone times.

    Parameters
    ----------
    example : Example
        A transcript's graph, or timed phones.
    frames : ndarray of shape (n, d)
        Its features.
    expand : Expander
        Builds the search graph, for the HMM of `gmm`.
    gmm : Gmm
        The states' mixtures.

    Returns
    -------
    ndarray of shape (n, 5)
        Each frame's context. All are UNALIGNED if the transcript does not fit.
    """
    if not isinstance(example.supervision, PhoneGraph):
        return contexts_from_spans(
            example.supervision, len(frames), expand.hmm.topology.states_per_phone
        )
    graph = expand(example.supervision)
    starts = range(0, len(frames), _SCORED_AT_ONCE)
    path = force_align(
        graph, lambda: (gmm.scores(frames[t : t + _SCORED_AT_ONCE], graph.states) for t in starts)
    )
    return path.contexts() if path else np.full((len(frames), 5), UNALIGNED, np.int16)


def realign(chunks: Sequence[Chunk], view: View, hmm: Hmm, gmm: Gmm) -> Hmm:
    """Align every example again, and save the contexts with the chunks.

    PhonokernError is raised if less than a second of speech can be aligned.

    Parameters
    ----------
    chunks : sequence of Chunk
        The training data.
    view : View
        The features that `gmm` models.
    hmm, gmm : Hmm, Gmm
        The states and their mixtures.

    Returns
    -------
    Hmm
        `hmm`, with self-loop probabilities from the new alignments.
    """
    durations = summed(_realign_chunk, chunks, view, Expander(hmm), gmm)
    if not durations.any():
        raise PhonokernError("no transcript fits its audio: each has more phones than time allows")
    if durations[0].sum() < _FEWEST_FRAMES:
        raise PhonokernError("there is less than a second of usable speech; training needs more")
    return hmm.with_durations(*durations)


def _realign_chunk(chunk: Chunk, view: View, expand: Expander, gmm: Gmm) -> Array:
    contexts = np.full((chunk.examples[-1].end, 5), UNALIGNED, np.int16)
    for example, cepstra in zip(chunk.examples, chunk.normalised(), strict=True):
        frames = view(cepstra, chunk.speaker)
        contexts[example.first : example.end] = align_example(example, frames, expand, gmm)
    chunk.save("contexts", contexts)
    return state_durations(expand.hmm, contexts[contexts[:, STATE_INDEX] != UNALIGNED])


def chunk_durations(chunk: Chunk, hmm: Hmm) -> Array:
    """Count the states' durations in a chunk's saved alignments.

    Parameters
    ----------
    chunk : Chunk
        Aligned examples.
    hmm : Hmm
        Maps contexts to states.

    Returns
    -------
    ndarray of shape (2, states)
        The frames spent in each state, and the visits to it.
    """
    return state_durations(hmm, chunk.aligned_contexts())


def state_durations(hmm: Hmm, contexts: Array) -> Array:
    """Count the states' durations in a run of frames.

    Parameters
    ----------
    hmm : Hmm
        Maps contexts to states.
    contexts : ndarray of shape (n, 5)
        The contexts of consecutive frames.

    Returns
    -------
    ndarray of shape (2, states)
        The frames spent in each state, and the visits to it.
    """
    states = hmm.states(contexts)
    arrivals = states[np.diff(states, prepend=-1) != 0]
    return np.array([np.bincount(s, minlength=hmm.state_count) for s in (states, arrivals)])


def context_statistics(chunk: Chunk, view: View) -> ContextStats:
    """Accumulate the statistics for state tying.

    Parameters
    ----------
    chunk : Chunk
        Aligned examples.
    view : View
        The features to sum.

    Returns
    -------
    ContextStats
        The chunk's statistics.
    """
    return ContextStats.of(*view.labelled(chunk))


def gaussian_statistics(chunk: Chunk, view: View, hmm: Hmm, gmm: Gmm, stride: int = 1) -> Array:
    """Accumulate the statistics for one EM iteration.

    Parameters
    ----------
    chunk : Chunk
        Aligned examples.
    view : View
        The features that `gmm` models.
    hmm, gmm : Hmm, Gmm
        The states and their mixtures.
    stride : int
        One frame in this many is used.

    Returns
    -------
    ndarray of shape (gaussians, 2d + 1)
        See `Gmm.statistics`.
    """
    frames, contexts = view.labelled(chunk, stride)
    return gmm.statistics(frames, hmm.states(contexts))


def unadapted_statistics(chunk: Chunk, view: AdaptedView, hmm: Hmm, gmm: Gmm) -> Array:
    """Accumulate the statistics for the model that is used before a speaker's transform is known.

    Adapted frames give the posteriors, and the frames before fMLLR are summed.

    Parameters
    ----------
    chunk : Chunk
        Aligned examples.
    view : AdaptedView
        The features that `gmm` models.
    hmm, gmm : Hmm, Gmm
        The states and their mixtures.

    Returns
    -------
    ndarray of shape (gaussians, 2d + 1)
        See `Gmm.statistics`.
    """
    frames, contexts = ProjectedView(view.projection).labelled(chunk)
    adapted = adapt(frames, view.transforms[chunk.speaker])
    return gmm.statistics(adapted, hmm.states(contexts), frames)


def mllt_statistics(chunk: Chunk, view: View, hmm: Hmm, gmm: Gmm, stride: int) -> FmllrStats:
    """Accumulate the statistics for MLLT.

    Parameters
    ----------
    chunk : Chunk
        Aligned examples.
    view : View
        The features that `gmm` models.
    hmm, gmm : Hmm, Gmm
        The states and their mixtures.
    stride : int
        One frame in this many is used.

    Returns
    -------
    FmllrStats
        The chunk's statistics.
    """
    frames, contexts = view.labelled(chunk, stride)
    return FmllrStats.for_mllt(gmm, frames, hmm.states(contexts))


def adapt_speakers(
    chunks: Sequence[Chunk], view: AdaptedView, hmm: Hmm, gmm: Gmm, stride: int
) -> AdaptedView:
    """Estimate every speaker's fMLLR transform again.

    Parameters
    ----------
    chunks : sequence of Chunk
        Aligned examples, with each speaker's chunks adjacent.
    view : AdaptedView
        The projection and the transforms so far.
    hmm, gmm : Hmm, Gmm
        The states and their mixtures.
    stride : int
        In a chunk of over 10,000 frames, one frame in this many is used.

    Returns
    -------
    AdaptedView
        The view with the new transforms.
    """
    prior, transforms = FmllrStats.prior(gmm), view.transforms.copy()
    statistics = parallel_map(_chunk_fmllr_statistics, chunks, view, hmm, gmm, stride)
    for speaker, group in groupby(zip(chunks, statistics, strict=True), lambda p: p[0].speaker):
        transforms[speaker] = sum((found for _, found in group), prior).estimate()
    return replace(view, transforms=transforms)


def _chunk_fmllr_statistics(
    chunk: Chunk, view: AdaptedView, hmm: Hmm, gmm: Gmm, stride: int
) -> FmllrStats:
    stride = stride if chunk.frame_count > 10_000 else 1
    frames, contexts = ProjectedView(view.projection).labelled(chunk, stride)
    return fmllr_statistics(hmm, gmm, frames, contexts, view.transforms[chunk.speaker])
