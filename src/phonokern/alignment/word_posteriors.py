"""How far each word's start and end move, over all the alignments of the chosen phones."""

from collections.abc import Sequence

import numpy as np

from phonokern.alignment.paths import PhonePath, alignment_graph
from phonokern.alignment.phones import PhoneModels
from phonokern.core.types import Array
from phonokern.search.hmm import FILLER
from phonokern.search.trellis import Trellis

# For all the features, and for the cepstra alone. These see less far, so they err in other places.
_ACOUSTIC_SCALES = (0.04, 0.2)
_WORST_RATIO, _GARBAGE_RATIO = -15, -5  # in log likelihood per frame, against the best state
_CHUNK_WORDS, _MARGIN_WORDS = 12, 2  # the sum over paths takes the square of its length
_MOST_CELLS = 2_000_000  # frames times phones; a longer chunk is taken to be sure


def posterior_errors(
    models: PhoneModels, frames: Array, path: PhonePath, extents: Array, far: int
) -> tuple[Array, Array]:
    """Weigh the other places that each word could have, by forward-backward.

    Parameters
    ----------
    models : PhoneModels
        They found the path.
    frames : ndarray of shape (coarse frames, width)
        The audio.
    path : PhonePath
        Its alignment.
    extents : ndarray of shape (words, 2)
        The places in `path` of each word's first and last phones.
    far : int
        A distance in coarse frames.

    Returns
    -------
    probabilities, errors : ndarray of shape (2, words, 2)
        For each start and end, the chance that it is further out than `far`, and its expected
        error in frames: by all the features, and then by the cepstra alone.
    """
    count, edges = len(extents), path.bounds[extents + np.array([0, 1])]
    found = np.zeros((2, len(_ACOUSTIC_SCALES), count, 2))
    for start in range(0, count, _CHUNK_WORDS):
        first, end = max(start - _MARGIN_WORDS, 0), start + _CHUNK_WORDS + _MARGIN_WORDS
        opens = edges[first - 1, 1] if first else 0
        closes = edges[end, 0] if end < count else len(frames)
        words = [tuple(path.phones[a : b + 1].tolist()) for a, b in extents[first:end]]
        if (closes - opens) * sum(map(len, words)) > _MOST_CELLS:
            continue
        passed = _edge_distributions(models, frames[opens:closes], words)
        lag = np.arange(opens, closes)[:, None] - edges[first:end].ravel()
        errors = np.where(lag < 0, passed, 1 - passed)
        sums = (errors * ((lag == -far - 1) | (lag == far))).sum(axis=1), errors.sum(axis=1)
        by_word = np.reshape(sums, (*found.shape[:2], -1, 2))
        found[:, :, start : start + _CHUNK_WORDS] = by_word[:, :, start - first :][
            :, :, :_CHUNK_WORDS
        ]
    return found[0].clip(0, 1), found[1].clip(0)


def _edge_distributions(
    models: PhoneModels, frames: Array, words: Sequence[tuple[int, ...]]
) -> Array:
    """The probability that each start and end lies before each frame: (2, frames, 2 * words)."""
    trellis = Trellis.of(alignment_graph([[(word, 1.0)] for word in words], untranscribed=False))
    # With a column for each arc, the posteriors say where in the transcript each frame is.
    phones, columns = trellis.phones, trellis.columns
    by_arc = trellis._replace(columns=np.arange(len(columns)), phones=phones[columns])
    loops, no_bonus = models.self_loops(by_arc.phones), np.zeros(len(frames) + 1)
    in_words = np.repeat(2 * np.arange(len(words)) + 1, list(map(len, words)))
    edges_before = np.append(in_words, 2 * np.arange(len(words) + 1))  # the pauses' arcs come last
    is_past = (edges_before[:, None] > np.arange(2 * len(words))).astype(np.float32)
    views, found = (models.scores(frames, phones), _cepstral_scores(models, frames, phones)), []
    for scale, scores in zip(_ACOUSTIC_SCALES, views, strict=True):
        ratios = np.maximum(scores - scores.max(axis=(1, 2), keepdims=True), _WORST_RATIO)
        ratios[:, phones == FILLER] = _GARBAGE_RATIO
        posteriors, _ = by_arc.occupancy((scale * ratios)[:, columns], loops, no_bonus)
        found.append(
            posteriors.reshape(len(frames), -1) @ is_past.repeat(posteriors.shape[2], axis=0)
        )
    return np.array(found)


def _cepstral_scores(models: PhoneModels, frames: Array, phones: Array) -> Array:
    """The scores of the same Gaussians, with the embedding marginalised out."""
    kept = np.delete(np.arange(frames.shape[1]), models.transform.embedding_columns)
    covariance, weights = np.linalg.inv(models.precision)[:, kept], models.weights[phones, :, :-1]
    means = weights.reshape(-1, frames.shape[1]) @ covariance
    linear = np.linalg.solve(covariance[kept], means.T)
    scores = (frames - models.centre)[:, kept] @ linear - 0.5 * (linear * means.T).sum(axis=0)
    return np.asarray(scores.reshape(len(frames), len(phones), -1), np.float32)
