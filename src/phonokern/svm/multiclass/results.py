"""What is kept of solved subproblems: one at a time, or many as arrays."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.kernels.base import Rows
from phonokern.svm.solver.decomposition import DualProblem, Solution
from phonokern.svm.solver.precision import is_accurate


class SubproblemResult(NamedTuple):
    """The solution of one binary subproblem, reduced to its support vectors.

    Parameters
    ----------
    support : ndarray of shape (n_SV,)
        Their training row numbers.
    beta : ndarray of shape (n_SV,)
        Their dual coefficients, y * alpha.
    bias : float
        The bias of the decision function.
    steps : int, default=0
        The number of iterations.
    converged : bool, default=True
        Whether the solver reached the tolerance.
    accurate : bool, default=True
        Whether rounding errors stayed within the tolerance.
    sigmoid : (float, float), default=(0.0, 0.0)
        The (a, b) of Platt's sigmoid, if one was fitted.
    """

    support: Array
    beta: Array
    bias: float
    steps: int = 0
    converged: bool = True
    accurate: bool = True
    sigmoid: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, problem: DualProblem, solution: Solution, rows: Rows) -> "SubproblemResult":
        """Keep the support vectors of a solution, and check its rounding.

        Parameters
        ----------
        problem : DualProblem
            The problem that was solved.
        solution : Solution
            Its solution.
        rows : ndarray or sparse matrix
            The original rows, to check the kernel values against.

        Returns
        -------
        SubproblemResult
            The result, without a sigmoid.
        """
        (support,) = solution.beta.nonzero()
        figures = solution.bias, solution.steps, solution.converged
        accurate = is_accurate(problem, solution, rows)
        return cls(problem.ids[support], solution.beta[support], *figures, accurate)


class ResultTable(NamedTuple):
    """Many results, as an array for each field of `SubproblemResult`.

    Parameters
    ----------
    support, beta : ndarray of shape (n_entries,)
        The support vectors and their coefficients, result after result.
    counts : ndarray of shape (n_results,)
        The number of entries of each result.
    numbers : ndarray of shape (n_results,)
        The number of the score to which each belongs.
    bias, steps, converged, accurate : ndarray of shape (n_results,)
        As in `SubproblemResult`.
    sigmoids : ndarray of shape (n_results, 2)
        The (a, b) of each sigmoid.
    """

    support: Array
    beta: Array
    counts: Array
    numbers: Array
    bias: Array
    steps: Array
    converged: Array
    accurate: Array
    sigmoids: Array

    @classmethod
    def of(cls, numbered: Iterable[tuple[int, SubproblemResult]]) -> "ResultTable":
        """Gather one result or more, each given with the number of its score."""
        numbers, results = zip(*numbered, strict=True)
        support, beta, *figures = zip(*results, strict=True)
        columns = map(np.array, ([len(rows) for rows in support], numbers, *figures))
        return cls(np.concatenate(support), np.concatenate(beta), *columns)

    @classmethod
    def joined(cls, tables: Sequence["ResultTable"]) -> "ResultTable":
        """Put one table or more end to end."""
        if len(tables) == 1:
            return tables[0]
        return cls(*map(np.concatenate, zip(*tables, strict=True)))

    def select(self, mask: Array) -> "ResultTable":
        """Return the results where a mask of shape (n_results,) is true."""
        if mask.all():
            return self
        entries = np.repeat(mask, self.counts)
        return ResultTable(self.support[entries], self.beta[entries], *(c[mask] for c in self[2:]))
