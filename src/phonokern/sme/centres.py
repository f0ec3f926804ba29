"""The centres of each phone's sections, and the cross-correlation matrices made of them."""

import numpy as np

from phonokern.core.types import Array
from phonokern.sme.partition import CLASS_SECTIONS, CLASS_STATES
from phonokern.sme.windows import Windows


def section_centres(windows: Windows, phone_count: int, clusters: int = 1) -> Array:
    """Compute the mean frame of each phone's start, middle and end.

    Parameters
    ----------
    windows : Windows
        The training windows.
    phone_count : int
        The number of phones, including any without training windows.
    clusters : int, default=1
        The number of centres for each section. Several come from k-means on all of the phone's
        frames, so that cluster k means the same in each section.

    Returns
    -------
    ndarray of shape (n_phones, n_clusters, 3, n_coefficients)
        The centres. An empty section takes the mean of its cluster, and an unseen phone is zero.
    """
    centres = np.zeros((phone_count, clusters, 3, windows.frames.shape[1]), np.float32)
    for phone in np.unique(windows.phones):
        own = windows.phones == phone
        frames, sections = windows.frames[windows.rows[own]], windows.sections[own]
        for cluster, members in enumerate(_clusters(frames, clusters)):
            for section in range(3):
                inside = members & (sections == section)
                chosen = frames[inside if inside.any() else members]
                centres[phone, cluster, section] = chosen.mean(axis=0)
    return centres


def state_templates(centres: Array, states: int, window: int = 3, pure: bool = False) -> Array:
    """Arrange the centres into a window of frames for each state.

    Class SSM has (start, start, middle). One of three states has the mean of its classes' triples.

    Parameters
    ----------
    centres : ndarray of shape (n_phones, n_clusters, 3, n_coefficients)
        From `section_centres`.
    states : {3, 7, 8}
        The number of states.
    window : int, default=3
        The frames in a window. A longer window than 3 repeats the outer two.
    pure : bool, default=False
        With three states, take the triples of SSS, MMM and EEE instead of the means.

    Returns
    -------
    ndarray of shape (n_states, n_phones, n_clusters, window, n_coefficients)
        The templates.
    """
    triples = np.moveaxis(centres[:, :, CLASS_SECTIONS], 2, 0)
    if states == 3 and pure:
        templates = triples[[0, 3, 6]]
    else:
        members = [CLASS_STATES[states] == state for state in range(states)]
        templates = np.stack([triples[classes].mean(axis=0) for classes in members])
    return np.repeat(templates, [window // 2, 1, window // 2], axis=3)


def correlation_matrix(template: Array) -> Array:
    """Build the matrix T that cross-correlates a stacked window with a template.

    Each coefficient's trajectory is correlated with the template's own, at all 2 * window - 1 lags.

    Parameters
    ----------
    template : ndarray of shape (window, n_coefficients)
        One phone's centres, in the order of one state.

    Returns
    -------
    ndarray of shape ((2 * window - 1) * n_coefficients, window * n_coefficients)
        Rows are ordered by lag and columns by frame, then both by coefficient.
    """
    window, width = template.shape
    matrix = np.zeros((2 * window - 1, width, window, width), np.float32)
    diagonal = np.arange(width)
    for frame in range(window):
        for template_frame in range(window):
            lag = template_frame - frame + window - 1
            matrix[lag, diagonal, frame, diagonal] = template[template_frame]
    return matrix.reshape(-1, window * width)


def _clusters(frames: Array, count: int) -> list[Array]:
    """A mask of each cluster's members; all frames each time where too few differ."""
    if count == 1 or len(np.unique(frames, axis=0)) < count:
        return [np.ones(len(frames), bool)] * count
    from sklearn.cluster import KMeans

    assignments = KMeans(count, n_init=1, random_state=0).fit_predict(frames)
    return [assignments == cluster for cluster in range(count)]
