"""Posteriors over candidate times for the boundaries of a known sequence of phones.

Unlike an HMM, this scores whole phones, so a duration can have any distribution.
"""

import numpy as np

from phonokern.core.compiled import vectorised
from phonokern.core.fastmath import exp32
from phonokern.core.types import Array

BARRED = -1e9  # the score of a candidate that cannot be
SHORTEST = 2  # frames in a phone


def boundary_posteriors(
    candidates: Array, boundary_scores: Array, scores: Array, columns: Array, durations: Array
) -> Array:
    """Weigh each boundary's candidates by forward-backward.

    Phone i lies between boundaries i and i + 1.

    Parameters
    ----------
    candidates : ndarray of shape (boundaries, width)
        The frame numbers at which each boundary may lie.
    boundary_scores : ndarray of shape (boundaries, width)
        Each candidate's log score, or BARRED to rule it out.
    scores : ndarray of shape (frames, columns, 3)
        Log scores of three states. A phone takes a third of its frames from each.
    columns : ndarray of shape (boundaries - 1,)
        Each phone's column of `scores`.
    durations : ndarray of shape (boundaries - 1, 2)
        The mean and the precision of each phone's log duration in frames.

    Returns
    -------
    ndarray of shape (boundaries, width)
        Posteriors, which sum to 1 in each row.
    """
    fits = candidates.shape == boundary_scores.shape and len(boundary_scores) - 1 == len(
        columns
    ) == len(durations)
    inside = candidates.min() >= 0 and candidates.max() <= len(scores)
    if not (fits and inside and columns.max() < scores.shape[1]):
        raise ValueError("the candidates do not suit the phones or their scores")
    sums = np.zeros((len(scores) + 1, *scores.shape[1:]))
    np.cumsum(scores, axis=0, dtype=np.float64, out=sums[1:])
    return _forward_backward(
        candidates, boundary_scores.astype(np.float64), sums, columns, durations
    )


@vectorised
def _forward_backward(
    candidates: Array, boundary_scores: Array, sums: Array, columns: Array, durations: Array
) -> Array:
    count, width = candidates.shape
    logs = np.log(np.arange(1.0, len(sums) + 1))
    links, spans = np.empty((count - 1, width, width), np.float32), np.empty((width, width))
    for phone in range(count - 1):
        track, mean, precision = sums[:, columns[phone]], durations[phone, 0], durations[phone, 1]
        top = BARRED
        for j in range(width):
            start, opening = candidates[phone, j], 0.0 if phone else boundary_scores[0, j]
            for k in range(width):
                end, score = candidates[phone + 1, k], BARRED
                if end - start >= SHORTEST and boundary_scores[phone, j] > BARRED:
                    third = (end - start + 1) // 3
                    early, late = start + third, end - third
                    score = track[early, 0] - track[start, 0] + track[late, 1] - track[early, 1]
                    score += (
                        track[end, 2] - track[late, 2] + boundary_scores[phone + 1, k] + opening
                    )
                    score -= 0.5 * precision * (logs[end - start - 1] - mean) ** 2
                spans[j, k], top = score, max(top, score)
        for j in range(width):
            for k in range(width):
                allowed = spans[j, k] > BARRED / 2
                links[phone, j, k] = exp32(np.float32(spans[j, k] - top)) * np.float32(allowed)
    posteriors = np.zeros((count, width))
    posteriors[0] += 1
    for phone in range(count - 1):
        for j in range(width):
            for k in range(width):
                posteriors[phone + 1, k] += posteriors[phone, j] * links[phone, j, k]
        posteriors[phone + 1] /= posteriors[phone + 1].sum()
    later = np.ones(width)
    for phone in range(count - 2, -1, -1):
        earlier = np.zeros(width)
        for j in range(width):
            for k in range(width):
                earlier[j] += links[phone, j, k] * later[k]
        later = earlier / earlier.sum()
        posteriors[phone] *= later
        posteriors[phone] /= posteriors[phone].sum()
    return posteriors
