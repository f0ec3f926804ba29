"""The last step of a Viterbi search that keeps a backpointer for every step and state."""

import numpy as np

from phonokern.core.compiled import compiled
from phonokern.core.types import Array


@compiled
def backtrace(backpointers: Array, totals: Array) -> Array:
    """Follow the backpointers from the best final state.

    Parameters
    ----------
    backpointers : ndarray of shape (n_steps, n_states)
        The best state before each state. The first row is not read.
    totals : ndarray of shape (n_states,)
        The score of the best path that ends in each state.

    Returns
    -------
    ndarray of shape (n_steps,)
        The state at each step of the best path.
    """
    path = np.empty(len(backpointers), np.int64)
    path[-1] = totals.argmax()
    for step in range(len(path) - 1, 0, -1):
        path[step - 1] = backpointers[step, path[step]]
    return path
