"""Groups a recording's embeddings by speaker.

It starts from too many clusters. Each round resegments the recording by Viterbi, and merges the two
clusters that are likeliest to be one person, until every pair is likelier to be two.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from phonokern.core.compiled import compiled
from phonokern.core.parallel import stop_if_cancelled
from phonokern.core.types import Array
from phonokern.core.viterbi import backtrace
from phonokern.speakers.embedding import PAUSE_FRAMES, Embeddings, group_means
from phonokern.speakers.turns import MOST_SPEAKERS

_STEPS_PER_CLUSTER, _USUAL_CLUSTERS, _STEPS_PER_FURTHER_CLUSTER = 40, 32, 1000  # at the start
_MOST_WINDOWS, _LEAST_WINDOW_STEPS = 4000, 4  # of those that seed the clusters
_LEAST_STEPS = 10  # a second of prominent speech makes a cluster
_LONG_STEPS = 1000
_CHANGE_COST, _CHANGE_COST_IN_PAUSE = 20.0, 8.0  # in nats


class PairCues(NamedTuple):
    """The log measures by which two clusters are judged: a square matrix each, or their weights.

    Attributes
    ----------
    cepstra : ndarray or float
        The squared distance between their means, over the variance within clusters.
    margin : ndarray or float
        The same, over their own variance along the line between them.
    envelope, covariance, pitch : ndarray or float
        The squared distance in each other view of `Embeddings`.
    error, fine_error : ndarray or float
        The sampling error of a distance, which counts up to 10 s and up to 50 s of speech.
    changes : ndarray or float
        How often one follows the other without a pause.
    bias : ndarray or float
        One.
    """

    cepstra: Array | float
    margin: Array | float
    envelope: Array | float
    covariance: Array | float
    pitch: Array | float
    error: Array | float
    fine_error: Array | float
    changes: Array | float
    bias: Array | float


# The log odds of two people against one, by scripts/fit_speaker_clustering.py.
MERGE_WEIGHTS = PairCues(3.91, 1.21, -0.99, 5.03, 0.83, -17.06, 4.33, -1.58, -26.96)


def cluster_speakers(embeddings: Embeddings, speakers: int | None = None, fewest: int = 1) -> Array:
    """Give each row of `embeddings` a speaker.

    Parameters
    ----------
    embeddings : Embeddings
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
    for labels, log_odds in merge_rounds(embeddings, MERGE_WEIGHTS, 2 * (speakers or fewest)):
        if len(log_odds) <= (speakers or fewest) or (not speakers and log_odds.min() > 0):
            return labels
    raise AssertionError("the last round has one cluster")


def merge_rounds(
    embeddings: Embeddings, weights: PairCues, fewest_seeds: int = 2
) -> Iterator[tuple[Array, Array]]:
    """Yield the clusters of each round, down to one.

    Parameters
    ----------
    embeddings : Embeddings
        Of one recording.
    weights : PairCues
        They choose the pair to merge.
    fewest_seeds : int, default=2
        The least number of clusters to start from.

    Yields
    ------
    labels : ndarray of shape (steps,)
        The cluster of each row.
    log_odds : ndarray of shape (clusters, clusters)
        That two clusters are two people; infinite on the diagonal.
    """
    rows, means = embeddings.cepstra, _seeds(embeddings, fewest_seeds)
    costs = np.where(embeddings.gaps > PAUSE_FRAMES, _CHANGE_COST_IN_PAUSE, _CHANGE_COST)
    while len(means) > 1:
        stop_if_cancelled()
        path = _viterbi(rows @ means.T - np.square(means).sum(axis=1) / 2, costs)
        counts = np.bincount(path)
        labels, counts = (np.cumsum(counts > 0) - 1)[path], counts[counts > 0]
        means = group_means(rows, labels)
        if len(means) > 1 and counts.min() < _LEAST_STEPS:
            means = np.delete(means, counts.argmin(), axis=0)
        elif len(means) > 1:
            log_odds = np.tensordot(np.array(weights), np.array(pair_cues(embeddings, labels)), 1)
            np.fill_diagonal(log_odds, np.inf)
            yield labels, log_odds
            pair = list(np.unravel_index(log_odds.argmin(), log_odds.shape))
            means[pair[0]] = np.average(means[pair], axis=0, weights=counts[pair])
            means = np.delete(means, pair[1], axis=0)
    yield np.zeros(len(rows), np.intp), np.full((1, 1), np.inf)


def pair_cues(embeddings: Embeddings, labels: Array) -> PairCues:
    """The cues of every pair of clusters, given the cluster `labels` of the rows."""
    counts, means = np.bincount(labels), group_means(embeddings.cepstra, labels)
    distances = cdist(means, means, "sqeuclidean") + 1e-6
    within, along = _spreads(embeddings, labels, means)
    # A long recording offers more chances for one voice's odd stretches to gather in a cluster.
    error = (1 / counts[:, None] + 1 / counts) * np.sqrt(max(1, len(labels) / _LONG_STEPS))
    changes = np.zeros(distances.shape)
    at = np.flatnonzero((np.diff(labels) != 0) & (embeddings.gaps[1:] <= PAUSE_FRAMES))
    np.add.at(changes, (labels[at], labels[at + 1]), 1)

    def log_distances(view: Array) -> Array:
        own = group_means(view, labels)
        return np.asarray(np.log(cdist(own, own, "sqeuclidean") / view.shape[1] + 0.003))

    return PairCues(
        np.log(distances / within),
        np.log(distances / along),
        log_distances(embeddings.envelope),
        log_distances(embeddings.covariance),
        log_distances(embeddings.pitch),
        np.log(error + 0.01),
        np.log(error + 0.002),
        np.log((changes + changes.T) / np.minimum(counts[:, None], counts) + 0.01),
        np.ones(distances.shape),
    )


def _spreads(embeddings: Embeddings, labels: Array, means: Array) -> tuple[float, Array]:
    """The variance of windows about their cluster: in all, and along the line to each other."""
    begins = np.r_[True, (np.diff(embeddings.windows) != 0) | (np.diff(labels) != 0)]
    pieces, owners = begins.cumsum() - 1, labels[begins]
    residuals = group_means(embeddings.cepstra, pieces) - means[owners]
    residuals *= np.sqrt(np.bincount(pieces), dtype=np.float32)[:, None]
    within = float(np.square(residuals).sum()) / max(len(owners) - len(means), 1) + 1e-6
    products, counts = residuals @ means.T, np.bincount(owners)
    products -= products[np.arange(len(owners)), owners][:, None]
    sums = group_means(np.square(products), owners) * counts[:, None]
    sums = (sums + sums.T) / (cdist(means, means, "sqeuclidean") + 1e-6)
    # Four imaginary windows of twice the mean variance steady the estimate for small clusters.
    return within, (sums + 8 * within / means.shape[1]) / (counts[:, None] + counts + 2)


def _seeds(embeddings: Embeddings, fewest: int) -> Array:
    windows = group_means(embeddings.cepstra, embeddings.windows)
    long_ones = windows[np.bincount(embeddings.windows) >= _LEAST_WINDOW_STEPS]
    if len(long_ones) < 2:
        return windows[:1]
    sample = long_ones[:: -(-len(long_ones) // _MOST_WINDOWS)]
    most = min(_USUAL_CLUSTERS + len(embeddings) // _STEPS_PER_FURTHER_CLUSTER, MOST_SPEAKERS)
    count = max(min(len(embeddings) // _STEPS_PER_CLUSTER, most), fewest)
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
