"""How far each word's start and end move, over all the alignments of the chosen phones.

The audio is heard in three ways. Each errs in other places, so they act as second opinions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phonokern.alignment.features import AlignerFeatures
from phonokern.alignment.paths import PhonePath, alignment_graph, boundary_bonus
from phonokern.alignment.phones import PhoneModels
from phonokern.core.types import Array
from phonokern.search.hmm import FILLER, SILENCE
from phonokern.search.trellis import Trellis

VIEWS = ("all", "embedding", "cepstra")  # the features that each opinion rests on
_ACOUSTIC_SCALES = (0.08, 0.04, 0.3)
_BONUS_SHARES = (0.5, 0.0, 0.0)  # of the search's bonus for an abrupt change
_WORST_RATIO, _GARBAGE_RATIO = -15, -5  # in log likelihood per frame, against the best state
_CHUNK_WORDS, _MARGIN_WORDS = 12, 2  # the sum over paths takes the square of its length
_MOST_CELLS = 2_000_000  # frames times phones; a longer chunk is taken to be sure


class PosteriorErrors(NamedTuple):
    """Where else each start and end could be. Each array has the shape (views, words, 2).

    Attributes
    ----------
    earlier, later : ndarray
        The expected number of coarse frames by which it lies before ours, and after it.
    far : ndarray
        The probability that it is far from ours.
    """

    earlier: Array
    later: Array
    far: Array


def posterior_errors(
    models: PhoneModels,
    features: AlignerFeatures,
    path: PhonePath,
    extents: Array,
    edges: Array,
    far: int,
) -> PosteriorErrors:
    """Weigh the other places that each word could have, by forward-backward.

    Parameters
    ----------
    models : PhoneModels
        They found the path.
    features : AlignerFeatures
        The audio.
    path : PhonePath
        Its alignment.
    extents : ndarray of shape (words, 2)
        The places in `path` of each word's first and last phones.
    edges : ndarray of shape (words, 2)
        Each word's start and end, in whole coarse frames.
    far : int
        A distance in coarse frames.

    Returns
    -------
    PosteriorErrors
    """
    count, bounds = len(extents), path.bounds[extents + np.array([0, 1])]
    phones = np.union1d(path.phones, SILENCE)
    scores = _view_scores(models, features.coarse(), phones)
    bonuses = np.outer(_BONUS_SHARES, boundary_bonus(features))
    found = np.zeros((len(PosteriorErrors._fields), len(VIEWS), count, 2))
    for start in range(0, count, _CHUNK_WORDS):
        first, end = max(start - _MARGIN_WORDS, 0), start + _CHUNK_WORDS + _MARGIN_WORDS
        opens = bounds[first - 1, 1] if first else 0
        closes = bounds[end, 0] if end < count else path.bounds[-1]
        words = [tuple(path.phones[a : b + 1].tolist()) for a, b in extents[first:end]]
        if (closes - opens) * sum(map(len, words)) > _MOST_CELLS:
            continue
        heard = scores[:, opens:closes], bonuses[:, opens : closes + 1]
        passed = _edge_distributions(models, phones, *heard, words)
        own = slice(start, start + _CHUNK_WORDS)
        lag = np.arange(opens, closes)[:, None] - edges[own].ravel()
        passed = passed[..., 2 * (start - first) :][..., : lag.shape[1]]
        errors = np.where(lag < 0, passed, 1 - passed).clip(0)
        parts = lag < 0, lag >= 0, (lag == -far - 1) | (lag == far)
        for sums, frames in zip(found, parts, strict=True):
            sums[:, own] = (errors * frames).sum(axis=1).reshape(len(VIEWS), -1, 2)
    return PosteriorErrors(*found)


def _edge_distributions(
    models: PhoneModels,
    phones: Array,
    scores: Array,
    bonuses: Array,
    words: Sequence[tuple[int, ...]],
) -> Array:
    """The probability that each start and end lies before each frame: (views, frames, edges)."""
    trellis = Trellis.of(alignment_graph([[(word, 1.0)] for word in words], untranscribed=False))
    # With a column for each arc, the posteriors say where in the transcript each frame is.
    said = trellis.phones[trellis.columns]
    by_arc = trellis._replace(columns=np.arange(len(said)), phones=said)
    loops, columns = models.self_loops(said), np.searchsorted(phones, said)
    in_words = np.repeat(2 * np.arange(len(words)) + 1, list(map(len, words)))
    edges_before = np.append(in_words, 2 * np.arange(len(words) + 1))  # the pauses' arcs come last
    is_past = edges_before.repeat(scores.shape[-1])[:, None] > np.arange(2 * len(words))
    posteriors = (
        by_arc.occupancy(view.take(columns, axis=1), loops, bonus)[0].reshape(len(view), -1)
        for view, bonus in zip(scores, bonuses, strict=True)
    )
    return np.array([one @ is_past.astype(np.float32) for one in posteriors])


def _view_scores(models: PhoneModels, frames: Array, phones: Array) -> Array:
    """The scaled log scores of the states of `phones`: (views, frames, phones, 3)."""
    transform, every = models.transform, np.arange(frames.shape[1])
    embedding = every[transform.embedding_columns] if transform.embedding_width else every
    covariance = np.linalg.inv(models.precision)
    means = models.weights[phones, :, :-1].reshape(-1, len(every)) @ covariance
    views = [models.scores(frames, phones).reshape(len(frames), -1)]
    for kept in (embedding, every[: transform.front_end.width]):  # marginalise out the others
        linear = np.linalg.solve(covariance[np.ix_(kept, kept)], means[:, kept].T)
        biases = -0.5 * (linear * means[:, kept].T).sum(axis=0)
        views.append((frames[:, kept] - models.centre[kept]) @ linear + biases)
    scores = np.array(views, np.float32)
    ratios = np.maximum(scores - scores.max(axis=2, keepdims=True), _WORST_RATIO)
    ratios = ratios.reshape(len(VIEWS), len(frames), len(phones), -1)
    ratios[:, :, phones == FILLER] = _GARBAGE_RATIO
    return np.asarray(ratios * np.array(_ACOUSTIC_SCALES, np.float32)[:, None, None, None])
