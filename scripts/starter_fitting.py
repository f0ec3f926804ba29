"""Fits the starter's parts to labelled speech: the embedding, the phones and the boundaries."""

from collections import Counter
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from augmentation import LIBRISPEECH, NO_SPEECH, Clip
from landmarks import with_fading_ends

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
from phonokern.lexicon.phonology import PARTS
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.vocabulary import RESERVED_PHONES
from phonokern.stats.lda import LdaStats

FRONT_END = default_front_end(RATE)
_SHARED = AlignerSettings(
    feature_version=2, mismatch_variance=0.6, search_scale=0.3, match_allowance=3.0
)
# English phones sound as expected. Others may not, and single words are said slowly.
SETTINGS = {
    ENGLISH: replace(_SHARED, refinement_scale=0.018, self_training=False),
    ANY: replace(
        _SHARED,
        refinement_scale=0.035,
        backoff_share=0.02,
        final_lengthening=0.8,
        reach=0.12,
        mean_noise_variance=60.0,
        prior_frames=3000.0,
    ),
}
CLEAREST_CLIPS = 220  # of LibriSpeech, for English: noise and echoes blur the finest cues
# In use, whatever it was in the fit. Abrupt change says more in clean speech than in the field.
ABRUPTNESS_WEIGHTS = {ENGLISH: 2.5, ANY: 1.1}
DIMENSIONS, WIDTH = 160, 24  # of the encoder's discriminants: all, and those that are kept
WINDOW, CONTEXT = 5.0, 0.3  # seconds that are encoded at once in use; short ones are faster
LEAST_OCCURRENCES = 12  # a rarer phone is not learned
MOST_BOUNDARIES, SMOOTHING = 25_000, 0.0075
BLOCK = 20_000  # rows


class Heard(NamedTuple):
    """A clip, without its samples, as the cepstral front end and the encoder heard it."""

    clip: Clip
    cepstra: Features
    states: np.ndarray

    @property
    def is_sentence(self):
        """Whether it is longer than any excerpt."""
        return self.clip.edges[-1] > 3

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
    encoder = encoder and replace(encoder, window=WINDOW, context=CONTEXT)
    return PhoneEmbedding(encoder, centre.astype(np.float32), stored.astype(np.float32), WIDTH)


def fit_starters(heard, encoder):
    """The aligners for English and for any language, with a provisional match calibration.

    English is labelled as in TIMIT, where a word ends with its formants. Field corpora let it fade.
    """
    labels = phone_set(one.clip for one in heard)
    embedding = fit_embedding(heard, labels, encoder)
    sentences = [one for one in heard if one.clip.source == LIBRISPEECH and one.is_sentence]
    clearest = sorted(sentences, key=_contrast, reverse=True)[:CLEAREST_CLIPS]
    others = [one for one in heard if one.clip.source == NO_SPEECH]
    fading = [one._replace(clip=with_fading_ends(one.clip, one.cepstra)) for one in heard]
    aligners = {}
    for name, own in {ENGLISH: clearest + others, ANY: fading}.items():
        aligner = fit_starter(own, labels, embedding, SETTINGS[name])
        settings = replace(SETTINGS[name], abruptness_weight=ABRUPTNESS_WEIGHTS[name])
        aligners[name] = replace(aligner, transform=replace(aligner.transform, settings=settings))
    return aligners


def _contrast(one):
    """Noise narrows the range of the energy, and reverberation slows its falls."""
    energy = one.cepstra.energy
    quiet, loud = np.percentile(energy, [20, 95])
    return loud - quiet + 2 * np.percentile(energy[:-4] - energy[4:], 95)


def fit_starter(heard, labels, embedding, settings):
    """An aligner whose prior and boundary model are fitted to `heard`."""
    transform = AlignerTransform.fit(FRONT_END, settings, (one.cepstra for one in heard[::10]))
    transform = replace(transform, embedding_width=embedding.width)
    stats, boundaries, count = SufficientStats.empty(len(labels), transform.width), [], 0
    for one in heard:
        example = timed_example(one.clip, transform.apply(one.features(embedding)), labels)
        stats += estimate_stats(labels, transform, [], [example])
        # The times that espeak-ng reports are often a transition away from what is heard.
        if one.clip.source == LIBRISPEECH and count < MOST_BOUNDARIES:
            boundaries.append(marked_boundaries(example))
            count += len(boundaries[-1].positions)
    boundary_model = BoundaryModel.untrained([one.features for one in boundaries])
    boundary_model = boundary_model.updated(PairKernel(labels, settings), boundaries, SMOOTHING)
    nothing = SufficientStats.empty(len(RESERVED_PHONES), transform.width)
    parts = list(RESERVED_PHONES), transform, nothing, boundary_model, MatchCalibration(1, 0)
    return Aligner(*parts, corrections=0, embedding=embedding, prior=PhonePrior(labels, stats))
