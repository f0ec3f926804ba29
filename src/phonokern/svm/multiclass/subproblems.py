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
from phonokern.svm.solver.row_cache import Memory, Tables

R = TypeVar("R")
_BATCHES_PER_WORKER = 16
_BYTES_PER_ROW = 200
_OVERHEAD = 1e7  # of one contest, in multiply-adds
_TINY_WORK = 1.25 * _OVERHEAD


@dataclass(eq=False)
class LabelledRows:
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

    def ids(self, data: LabelledRows) -> Array:
        sides = range(data.classes) if self.second is None else (self.first, self.second)
        return np.concatenate([data.members[side] for side in sides])

    def size(self, data: LabelledRows) -> int:
        if self.second is None:
            return int(data.sizes.sum())
        return len(data.members[self.first]) + len(data.members[self.second])


Play = Callable[
    [BinarySubproblem, DualProblem, Array, LabelledRows], R
]  # the array holds each row's sign


@dataclass(eq=False)
class Scheduler:
    """What all contests under one kernel share."""

    data: LabelledRows
    points: Points
    settings: SolverSettings
    memory: Memory = field(default_factory=Memory)
    tables: dict[Any, Array] = field(default_factory=dict)  # see `class_tables`

    def run(self, play: Play[R], contests: Sequence[BinarySubproblem]) -> dict[int, R]:
        """What `play` makes of each contest, by its number.

        Contests run side by side, but for any so large that it would keep other cores waiting:
        those come first, each on all cores.
        """
        jobs = job_count() if isinstance(self.points, CompiledPoints) else 1
        if contests[0].second is not None and len(contests) > self.data.classes:
            self.tables = class_tables(
                self.points, self.data.members, self.settings.cache_bytes // 4
            )
        large, batches = _shared_out(contests, self.data, self.points.cost, jobs)

        def results() -> Iterator[dict[int, R]]:
            for contest in large:
                yield _play_all([contest], self, 1, play)
            self.memory.release()
            if isinstance(self.points, CompiledPoints):
                yield from parallel_map(_play_all, batches, self, jobs, play)
            else:
                yield from (_play_all(batch, self, 1, play) for batch in batches)

        parts = list(track(results(), "Training SVMs", len(large) + len(batches)))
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


def _shared_out(
    contests: Sequence[BinarySubproblem], data: LabelledRows, cost: float, jobs: int
) -> tuple[list[BinarySubproblem], list[list[BinarySubproblem]]]:
    """The large contests, and the others in batches of like work, the costliest first."""
    work = {c.number: c.size(data) ** 2 * cost / 4 + _OVERHEAD for c in contests}
    queue, total = sorted(contests, key=lambda c: work[c.number]), sum(work.values())
    large = []
    while jobs > 1 and queue and work[queue[-1].number] > total / jobs:
        large.append(queue.pop())
        total -= work[large[-1].number]
    batches: list[list[BinarySubproblem]] = []
    share, filled = max(total / (_BATCHES_PER_WORKER * worker_count()), 4 * _OVERHEAD), np.inf
    for contest in reversed(queue):
        # Tiny contests are mostly Python, and side by side would only fight for its lock.
        if filled >= share and (work[contest.number] > _TINY_WORK or not batches):
            batches.append([])
            filled = 0
        batches[-1].append(contest)
        filled += work[contest.number]
    return large, batches


def _play_all(
    batch: list[BinarySubproblem], arena: Scheduler, jobs: int, play: Play[R]
) -> dict[int, R]:
    data, results, problem = arena.data, {}, None
    for contest in batch:
        stop_if_cancelled()
        # Contests against all others share their rows, and so their cache.
        if problem is None or contest.second is not None:
            tables = arena.tables.get(contest.first), arena.tables.get(contest.second)
            problem = arena.problem(contest.ids(data), jobs, tables)
        signs = np.where(data.labels[problem.ids] == contest.first, 1.0, -1.0)
        results[contest.number] = play(contest, problem, signs, data)
    return results
