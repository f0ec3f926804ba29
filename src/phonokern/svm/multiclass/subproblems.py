"""The two-class problems into which a classifier splits, and how they are shared among cores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from phonokern.core.parallel import job_count, parallel_map, stop_if_cancelled, worker_count
from phonokern.core.progress import track
from phonokern.core.types import Array
from phonokern.svm.compute.lanes import padded
from phonokern.svm.compute.points import CompiledPoints, Points
from phonokern.svm.kernels.base import Rows
from phonokern.svm.multiclass.class_tables import class_tables
from phonokern.svm.solver.decomposition import DualProblem, SolverSettings
from phonokern.svm.solver.row_cache import CacheMemory, Tables

R = TypeVar("R")
ALL_OTHERS = -1
_BATCHES_PER_WORKER = 16
_BYTES_PER_ROW = 240
_OVERHEAD = 1e7  # of one subproblem, in multiply-adds
_TINY_WORK = 1.25 * _OVERHEAD


@dataclass(eq=False)
class TrainingRows:
    """The training data of a classifier.

    Parameters
    ----------
    rows : {ndarray, sparse matrix} of shape (n_rows, n_features)
        The samples, one in each row.
    labels : ndarray of shape (n_rows,)
        The class number of each row.
    weights : ndarray of shape (n_rows,)
        Multiplies C for each row. Rows of weight 0 take no part.
    classes : int
        The number of classes.
    sample_weights : ndarray of shape (n_rows,), optional
        The part of `weights` that does not come from the classes' weights; by default 1.
    """

    rows: Rows
    labels: Array
    weights: Array
    classes: int
    sample_weights: Array | None = None

    @cached_property
    def repeats(self) -> Array:
        """The number of rows that each stands for: its sample weight, if all are whole numbers."""
        given = self.sample_weights
        is_whole = given is not None and (given == np.floor(given)).all()
        return np.maximum(given, 0) if is_whole else np.ones(len(self.labels))  # type: ignore[arg-type]

    @cached_property
    def members(self) -> list[Array]:
        """The row numbers of each class, without the rows of weight 0."""
        kept = np.flatnonzero(self.weights > 0)
        labels = self.labels[kept]
        ends = np.cumsum(np.bincount(labels, minlength=self.classes))
        return np.split(kept[np.argsort(labels, kind="stable")], ends[:-1])

    @cached_property
    def sizes(self) -> Array:
        """The number of `members` of each class."""
        return np.array([len(members) for members in self.members])


class BinarySubproblem(NamedTuple):
    """One class against another, or against all others.

    Parameters
    ----------
    number : int
        The position of its score among those of the machine.
    first : int
        The positive class.
    second : int or None
        The negative class; None for all others.
    cost : float
        The penalty C.
    nu : float, default=0.0
        The nu of nu-SVC, under which `cost` only scales the weights; 0 for C-SVC.
    """

    number: int
    first: int
    second: int | None
    cost: float
    nu: float = 0.0

    def ids(self, data: TrainingRows) -> Array:
        """Return the numbers of the rows of `data` that take part, class by class."""
        sides = range(data.classes) if self.second is None else (self.first, self.second)
        return np.concatenate([data.members[side] for side in sides])

    def size(self, data: TrainingRows) -> int:
        """Return the number of rows of `data` that take part."""
        if self.second is None:
            return int(data.sizes.sum())
        return len(data.members[self.first]) + len(data.members[self.second])


@dataclass(frozen=True, eq=False)
class Subproblems:
    """Binary subproblems as arrays, since thousands of classes make millions of them.

    Each array holds one field of `BinarySubproblem`. In `seconds`, `ALL_OTHERS` stands for None.
    """

    numbers: Array
    firsts: Array
    seconds: Array
    costs: Array
    nus: Array

    @classmethod
    def of_pairs(cls, classes: int, cost: float) -> "Subproblems":
        """Make one for each pair of so many classes, in the order (0, 1), (0, 2) ... (1, 2) ..."""
        numbers = np.arange(classes)
        firsts, seconds = np.nonzero(numbers[:, None] < numbers)
        count = len(firsts)
        return cls(np.arange(count), firsts, seconds, np.full(count, cost), np.zeros(count))

    @classmethod
    def of_classes(cls, classes: int, cost: float) -> "Subproblems":
        """Make one for each of so many classes, against all others."""
        numbers, others = np.arange(classes), np.full(classes, ALL_OTHERS)
        return cls(numbers, numbers, others, np.full(classes, cost), np.zeros(classes))

    def select(self, chosen: Array) -> "Subproblems":
        """Return those that a mask or an array of positions picks."""
        return Subproblems(*(column[chosen] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, place: int) -> BinarySubproblem:
        return next(iter(self.select(np.array([place]))))

    def __iter__(self) -> Iterator[BinarySubproblem]:
        for number, first, second, *rest in zip(
            *(c.tolist() for c in vars(self).values()), strict=True
        ):
            yield BinarySubproblem(number, first, None if second == ALL_OTHERS else second, *rest)


# Solves one subproblem. The array holds each row's sign, +1 or -1.
SubproblemSolver = Callable[[BinarySubproblem, DualProblem, Array, TrainingRows], R]


@dataclass(eq=False)
class Scheduler:
    """Shares the cores and the kernel cache among the subproblems of one kernel.

    Parameters
    ----------
    data : TrainingRows
        The training rows, with their classes and weights.
    points : Points
        The rows, prepared for their kernel.
    settings : SolverSettings
        The solver's tolerance and limits.
    memory : CacheMemory, optional
        Each thread's buffer for kernel rows.
    tables : dict, optional
        The kernel matrices within classes, which `run` sets; see `class_tables`.
    """

    data: TrainingRows
    points: Points
    settings: SolverSettings
    memory: CacheMemory = field(default_factory=CacheMemory)
    tables: dict[Any, Array] = field(default_factory=dict)

    def run(self, solve: SubproblemSolver[R], subproblems: Subproblems) -> dict[int, R]:
        """Solve subproblems in parallel.

        Any so large that it would keep other cores waiting comes first, and runs on all cores.

        Parameters
        ----------
        solve : callable
            Called as ``solve(subproblem, dual_problem, signs, data)`` for each.
        subproblems : Subproblems
            The binary subproblems to solve.

        Returns
        -------
        dict
            What `solve` returned, by the number of the subproblem.
        """
        jobs = job_count() if isinstance(self.points, CompiledPoints) else 1
        if subproblems[0].second is not None and len(subproblems) > self.data.classes:
            self.tables = class_tables(
                self.points, self.data.members, self.settings.cache_bytes // 2
            )
        large, batches = _schedule(list(subproblems), self.data, self.points.cost, jobs)

        def solved_batches() -> Iterator[dict[int, R]]:
            for subproblem in large:
                yield _solve_batch([subproblem], self, 1, solve)
            self.memory.release()
            if isinstance(self.points, CompiledPoints):
                yield from parallel_map(_solve_batch, batches, self, jobs, solve)
            else:
                yield from (_solve_batch(batch, self, 1, solve) for batch in batches)

        parts = list(track(solved_batches(), "Training SVMs", len(large) + len(batches)))
        self.memory.release()
        return {number: result for part in parts for number, result in part.items()}

    def problem(self, ids: Array, jobs: int = 1, tables: Tables = (None, None)) -> DualProblem:
        """Set up a dual problem in this thread's buffer, which its last one then loses.

        Parameters
        ----------
        ids : ndarray of shape (n_ids,)
            The numbers of its rows.
        jobs : int, default=1
            The number of threads that share the cache.
        tables : (ndarray or None, ndarray or None), default=(None, None)
            The kernel matrices within its first and its second class, where known.

        Returns
        -------
        DualProblem
            The problem, ready to solve.
        """
        dtype = self.points.dtype
        share = self.settings.cache_bytes // (2 if self.tables else 1) // jobs
        # The solver's own arrays, and its second layout of the rows, come out of the cache too.
        free = max(share - len(ids) * int(_BYTES_PER_ROW + 4 * self.points.cost), share // 4)
        values = min(free // dtype.itemsize, 2 * padded(len(ids)) ** 2)
        return DualProblem(
            self.points, ids, self.settings, self.memory.take(values // 128 * 128, dtype), tables
        )


def _schedule(
    subproblems: Sequence[BinarySubproblem], data: TrainingRows, cost: float, jobs: int
) -> tuple[list[BinarySubproblem], list[list[BinarySubproblem]]]:
    """The large subproblems, and the others in batches of similar work, the costliest first."""
    work = {c.number: c.size(data) ** 2 * cost / 4 + _OVERHEAD for c in subproblems}
    queue, total = sorted(subproblems, key=lambda c: work[c.number]), sum(work.values())
    large = []
    while jobs > 1 and queue and work[queue[-1].number] > total / jobs:
        large.append(queue.pop())
        total -= work[large[-1].number]
    batches: list[list[BinarySubproblem]] = []
    share, filled = max(total / (_BATCHES_PER_WORKER * worker_count()), 4 * _OVERHEAD), np.inf
    for subproblem in reversed(queue):
        # Tiny subproblems are mostly Python, and in parallel would only contend for the GIL.
        if filled >= share and (work[subproblem.number] > _TINY_WORK or not batches):
            batches.append([])
            filled = 0
        batches[-1].append(subproblem)
        filled += work[subproblem.number]
    return large, batches


def _solve_batch(
    batch: list[BinarySubproblem], scheduler: Scheduler, jobs: int, solve: SubproblemSolver[R]
) -> dict[int, R]:
    data, results, problem = scheduler.data, {}, None
    for subproblem in batch:
        stop_if_cancelled()
        # Subproblems against all others share their rows, and so their cache.
        if problem is None or subproblem.second is not None:
            tables = scheduler.tables.get(subproblem.first), scheduler.tables.get(subproblem.second)
            problem = scheduler.problem(subproblem.ids(data), jobs, tables)
        signs = np.where(data.labels[problem.ids] == subproblem.first, 1.0, -1.0)
        results[subproblem.number] = solve(subproblem, problem, signs, data)
    return results
