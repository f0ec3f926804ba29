"""Groups a recording's embeddings by speaker.

It starts from too many clusters. Each round resegments the recording by Viterbi, and merges the two
clusters that are likeliest to be one person, until every pair is likelier to be two.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from phonokern.core.compiled import compiled
from phonokern.core.parallel import stop_if_cancelled
from phonokern.core.types import Array
from phonokern.core.viterbi import backtrace
from phonokern.speakers.embedding import group_means, log_distances, thinned, window_residuals
from phonokern.speakers.turn_embedding import VoicedSteps
from phonokern.speakers.turns import MOST_SPEAKERS

_STEPS_PER_CLUSTER, _USUAL_CLUSTERS, _STEPS_PER_FURTHER_CLUSTER = 30, 32, 1000  # at the start
_MOST_WINDOWS, _LEAST_WINDOW_STEPS = 4000, 4  # of those that seed the clusters
_LEAST_STEPS = 8  # about a second of voiced speech makes a cluster
_SHORT_STEPS, _LONG_STEPS = 600, 2000  # between these, a recording's length is a cue
_VERY_LONG_STEPS = 6000  # about half an hour of recording
# A change of speaker costs less the longer the gap at which it falls; in nats and frames.
_CHANGE_COST, _CHANGE_COST_IN_PAUSE, _PAUSE_SCALE = 55.0, 8.0, 15
_BREATH_FRAMES = 25
_NEIGHBOURS, _MOST_SAMPLED = 5, 2000


class PairCues(NamedTuple):
    """The measures by which two clusters are judged: a square matrix each, or their weights.

    Attributes
    ----------
    mixing : ndarray or float
        How often the nearest neighbours of one's steps are in the other, against chance.
    envelope, harmonics, covariance : ndarray or float
        The log squared distance between their means, in these views of `VoicedSteps`.
    changes : ndarray or float
        The log rate at which one follows the other within half a second.
    error, size : ndarray or float
        The logs of a distance's sampling error, which counts up to 10 s, and of their steps.
    spread, noise, length : ndarray or float
        The same for all pairs: the logs of the variance within clusters, of what the background
        adds to it, and of all the steps, among which one voice's odd ones may gather by chance.
    lost_octaves : ndarray or float
        As in `VoicedSteps`. Voices differ less in a narrow band.
    bias : ndarray or float
        One.
    """

    mixing: Array | float
    envelope: Array | float
    harmonics: Array | float
    covariance: Array | float
    changes: Array | float
    error: Array | float
    size: Array | float
    spread: Array | float
    noise: Array | float
    length: Array | float
    lost_octaves: Array | float
    bias: Array | float


# The log odds of two people against one, by scripts/fit_speaker_clustering.py. The weight of
# `lost_octaves` is the shift of the best bias when its clean sessions are brought to 8 kHz.
MERGE_WEIGHTS = PairCues(-9.14, 1.27, 0.31, 5.21, -0.81, -8.42, 0.89, -2.9, 0.94, -1.8, 1.5, -7.39)


class Round(NamedTuple):
    """The clusters between two merges.

    Attributes
    ----------
    labels : ndarray of shape (steps,)
        The cluster of each step.
    cues : ndarray of shape (n_cues, clusters, clusters)
        The `PairCues` of each two clusters.
    log_odds : ndarray of shape (clusters, clusters)
        That they are two people; infinite on the diagonal.
    """

    labels: Array
    cues: Array
    log_odds: Array


def cluster_speakers(steps: VoicedSteps, speakers: int | None = None, fewest: int = 1) -> Array:
    """Give each step a speaker.

    Parameters
    ----------
    steps : VoicedSteps
        Of one recording.
    speakers : int, optional
        How many there are. Fewer are found if the speech cannot be parted so far.
    fewest : int, default=1
        How many there are at least, where their number is not given.

    Returns
    -------
    ndarray of shape (steps,)
        Numbers from 0, with none left out.
    """
    if speakers == 1:
        return np.zeros(len(steps), np.intp)
    # Audio that is played again is no more evidence that its sentences differ.
    heard_once = steps.without_repeats()
    for labels, _, log_odds in merge_rounds(heard_once, MERGE_WEIGHTS, 2 * (speakers or fewest)):
        if len(log_odds) <= (speakers or fewest) or (not speakers and log_odds.min() > 0):
            if heard_once is steps:
                return labels
            return _resegmented(steps, group_means(heard_once.cepstra, labels))
    return np.zeros(len(steps), np.intp)


def merge_rounds(steps: VoicedSteps, weights: PairCues, fewest_seeds: int = 2) -> Iterator[Round]:
    """Yield the clusters of each round, down to two.

    Parameters
    ----------
    steps : VoicedSteps
        Of one recording.
    weights : PairCues
        They choose the pair to merge.
    fewest_seeds : int, default=2
        The least number of clusters to start from.
    """
    means = _seeds(steps, fewest_seeds)
    if len(means) < 2:
        return
    neighbours = _neighbours(steps, _resegmented(steps, means))
    while len(means) > 1:
        stop_if_cancelled()
        labels = _resegmented(steps, means)
        means, counts = group_means(steps.cepstra, labels), np.bincount(labels)
        if len(means) > 1 and counts.min() < _LEAST_STEPS:
            means = np.delete(means, counts.argmin(), axis=0)
        elif len(means) > 1:
            cues = np.array(np.broadcast_arrays(*_pair_cues(steps, labels, neighbours)))
            log_odds = np.tensordot(np.array(weights), cues, 1)
            np.fill_diagonal(log_odds, np.inf)
            yield Round(labels, cues, log_odds)
            pair = list(np.unravel_index(log_odds.argmin(), log_odds.shape))
            means[pair[0]] = np.average(means[pair], axis=0, weights=counts[pair])
            means = np.delete(means, pair[1], axis=0)


def _resegmented(steps: VoicedSteps, means: Array) -> Array:
    costs = (_CHANGE_COST - _CHANGE_COST_IN_PAUSE) * np.exp(-steps.gaps / _PAUSE_SCALE)
    scores = steps.cepstra @ means.T - np.square(means).sum(axis=1) / 2
    path = _viterbi(scores, costs + _CHANGE_COST_IN_PAUSE)
    return np.asarray((np.cumsum(np.bincount(path) > 0) - 1)[path])


def _pair_cues(steps: VoicedSteps, labels: Array, neighbours: Array) -> PairCues:
    counts = np.bincount(labels)
    at = np.flatnonzero((np.diff(labels) != 0) & (steps.gaps[1:] <= _BREATH_FRAMES))
    changes = _pair_counts(labels[at], labels[at + 1], len(counts))
    residuals = window_residuals(steps.cepstra, steps.windows, labels)
    spread = np.square(residuals).mean(axis=1).sum() / max(len(residuals) - len(counts), 1)
    # The longer a recording, the odder the stretches of one voice that can fill a small cluster.
    error = (1 / counts[:, None] + 1 / counts) * np.sqrt(max(1, len(labels) / _VERY_LONG_STEPS))
    return PairCues(
        _mixing(labels[neighbours], len(counts)),
        log_distances(steps.envelope, labels),
        log_distances(steps.harmonics, labels),
        log_distances(steps.covariance, labels),
        np.log((changes + changes.T) / np.minimum(counts[:, None], counts) + 0.01),
        np.log(error + 0.01),
        np.log(np.minimum(counts[:, None] + counts, _LONG_STEPS)),
        np.log(spread + 0.01),
        np.log(steps.noise + 0.002),
        np.log(np.clip(len(labels), _SHORT_STEPS, _LONG_STEPS) / _SHORT_STEPS),
        steps.lost_octaves,
        1.0,
    )


def _neighbours(steps: VoicedSteps, labels: Array) -> Array:
    """(sampled, 1 + _NEIGHBOURS): a step, and then the nearest ones in other parts of the speech.

    A step's nearest are the same phone. Whether they are also in its own cluster therefore tells
    of the voice, however much the two clusters differ in what was said.
    """
    counts = np.bincount(labels)
    most = len(labels) if len(labels) <= _MOST_SAMPLED else _MOST_SAMPLED // len(counts)
    members = np.split(np.argsort(labels, kind="stable"), counts.cumsum()[:-1])
    sample = np.concatenate([thinned(own, most) for own in members])
    rows, windows = steps.cepstra[sample], steps.windows[sample].astype(np.int32)
    distances = -rows @ rows.T  # all have one length
    distances[np.abs(windows[:, None] - windows) <= 1] = np.inf
    return np.c_[sample, sample[np.argpartition(distances, _NEIGHBOURS)[:, :_NEIGHBOURS]]]


def _mixing(labels: Array, clusters: int) -> Array:
    """From the `labels` of `_neighbours`: near 0 if two clusters keep apart, 1.4 if they blend."""
    links = _pair_counts(labels[:, :1], labels[:, 1:], clusters) + 0.5
    sizes = np.bincount(labels[:, 0], minlength=clusters) + 1
    over_chance = links / links.sum(axis=1, keepdims=True) * (sizes[:, None] + sizes) / sizes
    return np.asarray(np.sqrt(over_chance + over_chance.T))


def _pair_counts(first: Array, second: Array, clusters: int) -> Array:
    pairs = np.ravel(first * clusters + second)
    return np.bincount(pairs, minlength=clusters**2).reshape(clusters, clusters)


def _seeds(steps: VoicedSteps, fewest: int) -> Array:
    windows = group_means(steps.cepstra, steps.windows)
    long_ones = windows[np.bincount(steps.windows) >= _LEAST_WINDOW_STEPS]
    if len(long_ones) < 2:
        return windows[:1]
    sample = thinned(long_ones, _MOST_WINDOWS)
    most = min(_USUAL_CLUSTERS + len(steps) // _STEPS_PER_FURTHER_CLUSTER, MOST_SPEAKERS)
    count = max(min(len(steps) // _STEPS_PER_CLUSTER, most), fewest)
    clusters = fcluster(linkage(sample, "ward"), count, "maxclust")
    return group_means(sample, np.unique(clusters, return_inverse=True)[1])


@compiled
def _viterbi(scores: Array, change_costs: Array) -> Array:
    steps, clusters = scores.shape
    previous, totals = np.empty((steps, clusters), np.int16), np.zeros(clusters)
    for step in range(steps):
        best = totals.argmax()
        changed = totals[best] - change_costs[step]
        for cluster in range(clusters):
            previous[step, cluster] = cluster if totals[cluster] >= changed else best
            totals[cluster] = max(totals[cluster], changed) + scores[step, cluster]
    return backtrace(previous, totals)
