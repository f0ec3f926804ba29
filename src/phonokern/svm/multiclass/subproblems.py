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
_BATCHES_PER_WORKER = 16
_BYTES_PER_ROW = 200
_OVERHEAD = 1e7  # of one subproblem, in multiply-adds
_TINY_WORK = 1.25 * _OVERHEAD


@dataclass(eq=False)
class TrainingRows:
    """Rows of weight 0 take no part. `weights` multiply C."""

    rows: Rows
    labels: Array  # class numbers
    weights: Array
    classes: int

    @cached_property
    def members(self) -> list[Array]:
        kept = np.flatnonzero(self.weights > 0)
        labels = self.labels[kept]
        ends = np.cumsum(np.bincount(labels, minlength=self.classes))
        return np.split(kept[np.argsort(labels, kind="stable")], ends[:-1])

    @cached_property
    def sizes(self) -> Array:
        return np.array([len(members) for members in self.members])


class BinarySubproblem(NamedTuple):
    """Class `first` against class `second`, or against all others. `number` is its score's."""

    number: int
    first: int
    second: int | None
    cost: float

    def ids(self, data: TrainingRows) -> Array:
        sides = range(data.classes) if self.second is None else (self.first, self.second)
        return np.concatenate([data.members[side] for side in sides])

    def size(self, data: TrainingRows) -> int:
        if self.second is None:
            return int(data.sizes.sum())
        return len(data.members[self.first]) + len(data.members[self.second])


# Solves one subproblem. The array holds each row's sign, +1 or -1.
SubproblemSolver = Callable[[BinarySubproblem, DualProblem, Array, TrainingRows], R]


@dataclass(eq=False)
class Scheduler:
    """What all subproblems under one kernel share."""

    data: TrainingRows
    points: Points
    settings: SolverSettings
    memory: CacheMemory = field(default_factory=CacheMemory)
    tables: dict[Any, Array] = field(default_factory=dict)  # see `class_tables`

    def run(
        self, solve: SubproblemSolver[R], subproblems: Sequence[BinarySubproblem]
    ) -> dict[int, R]:
        """What `solve` makes of each subproblem, by its number.

        Subproblems run side by side, but for any so large that it would keep other cores waiting:
        those come first, each on all cores.
        """
        jobs = job_count() if isinstance(self.points, CompiledPoints) else 1
        if subproblems[0].second is not None and len(subproblems) > self.data.classes:
            self.tables = class_tables(
                self.points, self.data.members, self.settings.cache_bytes // 4
            )
        large, batches = _schedule(subproblems, self.data, self.points.cost, jobs)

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
        dtype = self.points.dtype
        share = self.settings.cache_bytes * (3 if self.tables else 4) // 4 // jobs
        # The solver's own arrays, and its second layout of the rows, come out of the cache too.
        free = max(share - len(ids) * int(_BYTES_PER_ROW + 4 * self.points.cost), share // 4)
        values = min(free // dtype.itemsize, 2 * padded(len(ids)) ** 2)
        return DualProblem(
            self.points, ids, self.settings, self.memory.take(values // 128 * 128, dtype), tables
        )


def _schedule(
    subproblems: Sequence[BinarySubproblem], data: TrainingRows, cost: float, jobs: int
) -> tuple[list[BinarySubproblem], list[list[BinarySubproblem]]]:
    """The large subproblems, and the others in batches of like work, the costliest first."""
    work = {c.number: c.size(data) ** 2 * cost / 4 + _OVERHEAD for c in subproblems}
    queue, total = sorted(subproblems, key=lambda c: work[c.number]), sum(work.values())
    large = []
    while jobs > 1 and queue and work[queue[-1].number] > total / jobs:
        large.append(queue.pop())
        total -= work[large[-1].number]
    batches: list[list[BinarySubproblem]] = []
    share, filled = max(total / (_BATCHES_PER_WORKER * worker_count()), 4 * _OVERHEAD), np.inf
    for subproblem in reversed(queue):
        # Tiny subproblems are mostly Python, and side by side would only fight for its lock.
        if filled >= share and (work[subproblem.number] > _TINY_WORK or not batches):
            batches.append([])
            filled = 0
        batches[-1].append(subproblem)
        filled += work[subproblem.number]
    return large, batches


def _solve_batch(
    batch: list[BinarySubproblem], scheduler: Scheduler, jobs: int, solve: SubproblemSolver[R]
) -> dict[int, R]:
    data, solved_batches, problem = scheduler.data, {}, None
    for subproblem in batch:
        stop_if_cancelled()
        # Subproblems against all others share their rows, and so their cache.
        if problem is None or subproblem.second is not None:
            tables = scheduler.tables.get(subproblem.first), scheduler.tables.get(subproblem.second)
            problem = scheduler.problem(subproblem.ids(data), jobs, tables)
        signs = np.where(data.labels[problem.ids] == subproblem.first, 1.0, -1.0)
        solved_batches[subproblem.number] = solve(subproblem, problem, signs, data)
    return solved_batches
