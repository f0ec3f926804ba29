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
    def __call__(self, cepstra: Array, speaker: int, stride: int = 1) -> Array: ...

    def labelled(self, chunk: Chunk, stride: int = 1) -> tuple[Array, Array]:
        """Every `stride`-th aligned frame of a chunk, and its context."""
        frames = [self(np.zeros((2, len(chunk.mean)), np.float32), chunk.speaker)[:0]]
        contexts = [np.empty((0, 5), np.int16)]
        for cepstra, labels in chunk.aligned():
            frames.append(self(cepstra, chunk.speaker, stride))
            contexts.append(labels[::stride])
        return np.concatenate(frames), np.concatenate(contexts)


class DeltaView(View):
    def __call__(self, cepstra: Array, speaker: int, stride: int = 1) -> Array:
        return add_deltas(cepstra[:, :13])[::stride]


class SplicedView(View):
    def __call__(self, cepstra: Array, speaker: int, stride: int = 1) -> Array:
        return splice(cepstra, SPLICED, np.arange(0, len(cepstra), stride))


@dataclass(frozen=True)
class ProjectedView(View):
    projection: Array

    def __call__(self, cepstra: Array, speaker: int, stride: int = 1) -> Array:
        return project(cepstra, self.projection, stride)


@dataclass(frozen=True)
class AdaptedView(View):
    projection: Array
    transforms: Array  # (speakers, d, d + 1)

    def __call__(self, cepstra: Array, speaker: int, stride: int = 1) -> Array:
        return adapt(project(cepstra, self.projection, stride), self.transforms[speaker])


def summed(function: Callable[..., Any], chunks: Sequence[Chunk], *shared: Any) -> Any:
    """The sum of `function(chunk, *shared)`, in a fixed order."""
    return reduce(operator.add, parallel_map(function, chunks, *shared))


def align_example(example: Example, frames: Array, expand: Expander, gmm: Gmm) -> Array:
    """(frames, 5) contexts, from the example's own times where it has them."""
    if not isinstance(example.said, PhoneGraph):
        return contexts_from_spans(example.said, len(frames), expand.hmm.topology.states_per_phone)
    graph = expand(example.said)
    starts = range(0, len(frames), _SCORED_AT_ONCE)
    path = force_align(
        graph, lambda: (gmm.scores(frames[t : t + _SCORED_AT_ONCE], graph.states) for t in starts)
    )
    return path.contexts() if path else np.full((len(frames), 5), UNALIGNED, np.int16)


def realign(chunks: Sequence[Chunk], view: View, hmm: Hmm, gmm: Gmm) -> Hmm:
    """Store new contexts for every example; return the HMM with their durations."""
    durations = summed(_realign_chunk, chunks, view, Expander(hmm), gmm)
    if not durations.any():
        raise PhonokernError("no transcript fits its audio: each has more phones than time allows")
    if durations[0].sum() < _FEWEST_FRAMES:
        raise PhonokernError("there is less than a second of usable speech; training needs more")
    return hmm.with_durations(*durations)


def _realign_chunk(chunk: Chunk, view: View, expand: Expander, gmm: Gmm) -> Array:
    contexts = np.full((chunk.examples[-1].end, 5), UNALIGNED, np.int16)
    for example, cepstra in zip(chunk.examples, chunk.cepstra(), strict=True):
        frames = view(cepstra, chunk.speaker)
        contexts[example.first : example.end] = align_example(example, frames, expand, gmm)
    chunk.save("contexts", contexts)
    return state_durations(expand.hmm, contexts[contexts[:, STATE_INDEX] != UNALIGNED])


def chunk_durations(chunk: Chunk, hmm: Hmm) -> Array:
    return state_durations(hmm, chunk.aligned_contexts())


def state_durations(hmm: Hmm, contexts: Array) -> Array:
    """(2, states): the frames spent in each state, and the visits to it."""
    states = hmm.states(contexts)
    arrivals = states[np.diff(states, prepend=-1) != 0]
    return np.array([np.bincount(s, minlength=hmm.state_count) for s in (states, arrivals)])


def context_statistics(chunk: Chunk, view: View) -> ContextStats:
    return ContextStats.of(*view.labelled(chunk))


def gaussian_statistics(chunk: Chunk, view: View, hmm: Hmm, gmm: Gmm, stride: int = 1) -> Array:
    frames, contexts = view.labelled(chunk, stride)
    return gmm.statistics(frames, hmm.states(contexts))


def unadapted_statistics(chunk: Chunk, view: AdaptedView, hmm: Hmm, gmm: Gmm) -> Array:
    """For a twin of the adapted model that works before a speaker's transform is known."""
    frames, contexts = ProjectedView(view.projection).labelled(chunk)
    adapted = adapt(frames, view.transforms[chunk.speaker])
    return gmm.statistics(adapted, hmm.states(contexts), frames)


def mllt_statistics(chunk: Chunk, view: View, hmm: Hmm, gmm: Gmm, stride: int) -> FmllrStats:
    frames, contexts = view.labelled(chunk, stride)
    return FmllrStats.for_mllt(gmm, frames, hmm.states(contexts))


def adapt_speakers(
    chunks: Sequence[Chunk], view: AdaptedView, hmm: Hmm, gmm: Gmm, stride: int
) -> AdaptedView:
    """The view with every speaker's transform estimated anew. A speaker's chunks are adjacent."""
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
