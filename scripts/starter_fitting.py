"""Fits the starter's parts to labelled speech: the embedding, the phones and the boundaries."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from augmentation import ESPEAK, LIBRISPEECH, NO_SPEECH, Clip
from scipy.ndimage import uniform_filter1d

from phonokern.alignment.boundaries import BoundaryModel, PairKernel
from phonokern.alignment.features import AlignerTransform
from phonokern.alignment.matching import MatchCalibration
from phonokern.alignment.model import Aligner
from phonokern.alignment.phone_stats import PhonePrior, SufficientStats
from phonokern.alignment.settings import AlignerSettings, default_front_end
from phonokern.alignment.starter import ANY, ENGLISH, RATE
from phonokern.alignment.tandem import CLOCK, PhoneEmbedding, context_rows, with_embedding
from phonokern.alignment.training import TimedExample, estimate_stats, marked_boundaries
from phonokern.frontend.base import Features
from phonokern.lexicon.phonology import PARTS, part_features
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.vocabulary import RESERVED_PHONES
from phonokern.stats.lda import LdaStats

FRONT_END = default_front_end(RATE)
SETTINGS = AlignerSettings(
    feature_version=2, mismatch_variance=0.6, search_scale=0.3, refinement_scale=0.025
)
DIMENSIONS, WIDTH = 160, 24  # of the encoder's discriminants: all, and those that are kept
LEAST_OCCURRENCES = 12  # a rarer phone is not learned
MOST_BOUNDARIES, SMOOTHING = 40_000, 0.0075
BLOCK = 20_000  # rows
FADE, FADED_BELOW, BEGUN_ABOVE, ABOVE_NOISE = 20, 35, 35, 7


class Heard(NamedTuple):
    """A clip, without its samples, as the cepstral front end and the encoder heard it."""

    clip: Clip
    cepstra: Features
    states: np.ndarray

    def rows(self, encoder):
        """What the embedding is computed from."""
        return self.states.astype(np.float32) if encoder else context_rows(self.cepstra)

    def features(self, embedding):
        """What the aligner's front end would give."""
        return with_embedding(self.cepstra, embedding.apply(self.rows(embedding.encoder)))


def phone_set(clips):
    """The labels of silence, of garbage, and of the phones that are common enough to learn."""
    counts = Counter(phone for clip in clips for phone in clip.phones if phone)
    return [*RESERVED_PHONES, *sorted(p for p, n in counts.items() if n >= LEAST_OCCURRENCES)]


def numbered(clip, labels):
    """The number of each of the clip's phones; that of garbage for a rare one."""
    numbers = {label: number for number, label in enumerate(labels)} | {"": SILENCE}
    return np.array([numbers.get(phone, FILLER) for phone in clip.phones])


def timed_example(clip, features, labels):
    """The clip's phones on the fine frames of `features`."""
    phones, edges = numbered(clip, labels), FRONT_END.clock.frame_positions(clip.edges)
    edges = np.column_stack([edges[:-1], edges[1:]])
    return TimedExample(features, edges[phones != SILENCE], phones[phones != SILENCE])


def row_states(clip, labels, count):
    """The state in the middle of each row: a third of a phone, or the one state of a pause."""
    places = np.interp(CLOCK.centre_seconds(range(count)), clip.edges, range(len(clip.edges)))
    phones = numbered(clip, labels)[places.astype(int).clip(max=len(clip.phones) - 1)]
    return phones * PARTS + (places % 1 * PARTS).astype(int) * (phones > FILLER)


def blocks(heard, labels, encoder):
    """Yield rows and their states, some thousands at a time."""
    ends = np.cumsum([len(one.states) for one in heard]) // BLOCK
    for own in np.split(np.arange(len(heard)), np.flatnonzero(np.diff(ends)) + 1):
        rows = [heard[n].rows(encoder) for n in own]
        states = [row_states(heard[n].clip, labels, len(r)) for n, r in zip(own, rows, strict=True)]
        rows, states = np.concatenate(rows), np.concatenate(states)
        known = states != FILLER * PARTS
        yield rows[known], states[known]


def fit_embedding(heard, labels, encoder):
    """The linear discriminants between the states of all the phones."""
    classes = len(labels) * PARTS
    stats = reduce(add, (LdaStats.of(*block, classes) for block in blocks(heard, labels, encoder)))
    centre = stats.sums.sum(axis=0) / stats.counts.sum()
    projection, _ = stats.discriminants(DIMENSIONS if encoder else DIMENSIONS // 2)
    stored = (projection / np.abs(projection).max()).astype(np.float16)
    return PhoneEmbedding(encoder, centre.astype(np.float32), stored.astype(np.float32), WIDTH)


def fit_starter(heard, encoder):
    """The aligners for English and for any language, with a provisional match calibration."""
    labels = phone_set(one.clip for one in heard)
    embedding = fit_embedding(heard, labels, encoder)
    transform = AlignerTransform.fit(FRONT_END, SETTINGS, (one.cepstra for one in heard[::10]))
    transform = replace(transform, embedding_width=WIDTH)
    stats = defaultdict(lambda: SufficientStats.empty(len(labels), transform.width))
    boundaries, count = [], 0
    for one in heard:
        example = timed_example(one.clip, transform.apply(one.features(embedding)), labels)
        stats[one.clip.source] += estimate_stats(labels, transform, [], [example])
        # The times that espeak-ng reports are often a transition away from what is heard.
        if one.clip.source == LIBRISPEECH and count < MOST_BOUNDARIES:
            boundaries.append(marked_boundaries(example))
            count += len(boundaries[-1].positions)
    boundary_model = BoundaryModel.untrained([one.features for one in boundaries])
    boundary_model = boundary_model.updated(PairKernel(labels, SETTINGS), boundaries, SMOOTHING)
    nothing = SufficientStats.empty(len(RESERVED_PHONES), transform.width)
    parts = transform, nothing, boundary_model, MatchCalibration(1, 0)
    aligner = Aligner(list(RESERVED_PHONES), *parts, corrections=0, embedding=embedding)
    real = stats[LIBRISPEECH] + stats[NO_SPEECH]
    return {
        ENGLISH: replace(aligner, prior=PhonePrior(labels, real)),
        ANY: replace(aligner, prior=PhonePrior(labels, real + stats[ESPEAK])),
    }


def with_audible_edges(one):
    """Move the edges of pauses to where a labeller hears them: a word ends as it fades away."""
    clip, clock = one.clip, one.cepstra.clock
    energy = uniform_filter1d(one.cepstra.energy, 3)
    quiet, loud = np.percentile(energy, [3, 97])
    positions = np.rint(clock.frame_positions(clip.edges)).astype(int).clip(0, len(energy))
    edges, features = clip.edges.copy(), part_features(clip.phones)[1::PARTS]
    for place in range(1, len(clip.phones)):
        before, here, after = positions[place - 1 : place + 2]
        if not clip.phones[place] and "sonorant" in features[place - 1]:
            first, end = max(here - 10, (before + here) // 2), min(here + FADE, after - 2)
            faded = energy[first:end] < max(loud - FADED_BELOW, quiet + ABOVE_NOISE)
            moved = first + faded.argmax() if faded.any() else end
        elif not clip.phones[place - 1] and "fricative" not in features[place]:
            first, end = here, min(here + 10, (here + after) // 2)
            begun = energy[first:end] > max(loud - BEGUN_ABOVE, quiet + ABOVE_NOISE)
            moved = first + begun.argmax() if begun.any() else here
        else:
            continue
        if first < end:
            edges[place] = clock.boundary_seconds(moved)
    return one._replace(clip=clip._replace(edges=np.maximum.accumulate(edges)))
