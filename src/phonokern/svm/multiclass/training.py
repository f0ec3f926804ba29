"""Trains a one-vs-one or one-vs-rest machine, with its sigmoids if they are wanted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.compute.embed import embed_for_training
from phonokern.svm.compute.points import SparseWeights
from phonokern.svm.kernels.base import Kernel, Precomputed, Rows
from phonokern.svm.multiclass.calibration import held_out_sigmoid
from phonokern.svm.multiclass.expansion import Expansion
from phonokern.svm.multiclass.machine import Machine
from phonokern.svm.multiclass.pairwise import PairwiseMachine
from phonokern.svm.multiclass.subproblems import BinarySubproblem, LabelledRows, Scheduler
from phonokern.svm.solver.decomposition import DualProblem, Solution, SolverSettings
from phonokern.svm.solver.precision import first_points, is_sound, linear_origin

Plan = Sequence[tuple[Kernel, list[BinarySubproblem]]]
Start = tuple[Array, Array]  # row numbers, and a guess at their beta


class Outcome(NamedTuple):
    support: Array  # row numbers
    beta: Array
    bias: float
    steps: int = 0
    converged: bool = True
    sound: bool = True  # rounding stayed within the tolerance
    sigmoid: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, problem: DualProblem, solution: Solution, rows: Rows) -> "Outcome":
        (support,) = solution.beta.nonzero()
        figures = solution.bias, solution.steps, solution.converged
        sound = is_sound(problem, solution, rows)
        return cls(problem.ids[support], solution.beta[support], *figures, sound)


class Solved(NamedTuple):
    outcomes: dict[int, list[Outcome]]  # by the number of the contest
    precision: Any
    origin: Array | None  # of the rows, under the linear kernel


@dataclass(eq=False)
class Fit:
    machine: Machine
    support: Array  # the training rows that any score uses, class by class
    labels: Array
    vectors: Rows
    weights: SparseWeights  # (support, score)
    steps: Array  # these three have an entry for each score
    converged: Array
    sound: Array

    def starts(self, rows: int) -> list[Start]:
        """Each score's solution, as far as it lies in the first `rows` rows."""
        sources = self.support[self.weights.sources]
        kept = np.flatnonzero(sources < rows)
        order = kept[np.argsort(self.weights.outputs[kept], kind="stable")]
        ends = np.searchsorted(self.weights.outputs[order], np.arange(1, self.weights.width))
        return [(sources[part], self.weights.values[part]) for part in np.split(order, ends)]


def train(
    data: LabelledRows,
    plan: Plan,
    settings: SolverSettings,
    folds: Array | None = None,
    starts: Sequence[Start] | None = None,
) -> Fit:
    """Solve each kernel's contests. Given `folds`, fit sigmoids to held-out scores."""
    play = partial(_play, folds=folds, starts=starts)
    parts = []
    for kernel, contests in plan:
        solved = solve_contests(data, kernel, contests, settings, play)
        outcomes = {number: outcome for number, (outcome,) in solved.outcomes.items()}
        parts.append(Part(kernel, outcomes, solved.precision, solved.origin))
    kind = Machine if plan[0][1][0].second is None else PairwiseMachine
    return assemble(kind, data, parts, calibrated=folds is not None)


def solve_contests(
    data: LabelledRows,
    kernel: Kernel,
    contests: list[BinarySubproblem],
    settings: SolverSettings,
    play: Callable[[BinarySubproblem, DualProblem, Array, LabelledRows], list[Outcome]],
) -> Solved:
    """Play in float32 where that may do, and again in float64 where it did not."""
    least_cost = min(contest.cost for contest in contests) * data.weights.max()
    points, left = first_points(kernel, data.rows, least_cost, settings)
    outcomes = Scheduler(data, points, left).run(play, contests)
    doubtful = [c for c in contests if not all(outcome.sound for outcome in outcomes[c.number])]
    if doubtful and points.dtype == np.float32:
        del points
        points, left = embed_for_training(kernel, data.rows, np.float64, settings)
        outcomes |= Scheduler(data, points, left).run(play, doubtful)
    return Solved(outcomes, points.dtype, linear_origin(points))


class Part(NamedTuple):
    """The scores that share a kernel."""

    kernel: Kernel
    outcomes: dict[int, Outcome]
    precision: Any = np.float64
    origin: Array | None = None


def assemble(kind: type[Machine], data: LabelledRows, parts: list[Part], calibrated: bool) -> Fit:
    by_number = {n: outcome for part in parts for n, outcome in part.outcomes.items()}
    outcomes = [by_number[number] for number in range(len(by_number))]
    bias, expansions = np.array([outcome.bias for outcome in outcomes]), []
    for part in parts:
        support, vectors, weights = _gathered(data, part.kernel, part.outcomes, len(outcomes))
        expansions.append(Expansion(part.kernel, vectors, weights, part.precision))
        if part.origin is not None:
            bias -= part.origin @ expansions[-1].normals
    if len(parts) > 1:
        support, vectors, weights = _gathered(data, parts[0].kernel, by_number, len(outcomes))
    sigmoids = np.array([outcome.sigmoid for outcome in outcomes]) if calibrated else None
    machine = kind(data.sizes, data.rows.shape[1], expansions, bias, sigmoids)
    reports = zip(*((o.steps, o.converged, o.sound) for o in outcomes), strict=True)
    return Fit(machine, support, data.labels[support], vectors, weights, *map(np.array, reports))


def _gathered(
    data: LabelledRows, kernel: Kernel, outcomes: dict[int, Outcome], width: int
) -> tuple[Array, Rows, SparseWeights]:
    numbers = sorted(outcomes)
    rows = np.concatenate([outcomes[number].support for number in numbers])
    used = np.zeros(len(data.labels), bool)
    used[rows] = True
    ordered = np.concatenate(data.members)
    support = ordered[used[ordered]]
    position = np.empty(len(data.labels), np.int64)
    position[support] = np.arange(len(support))
    weights = SparseWeights.of_entries(
        position[rows],
        np.repeat(numbers, [len(outcomes[number].support) for number in numbers]),
        np.concatenate([outcomes[number].beta for number in numbers]),
        (len(support), width),
    )
    vectors = support[:, None] if isinstance(kernel, Precomputed) else data.rows[support]
    return support, vectors, weights


def walkover(signs: Array) -> Outcome | None:
    """The outcome of a contest in which a side has no rows, if this is one."""
    if abs(signs.sum()) < len(signs):
        return None
    return Outcome(np.empty(0, np.int64), signs[:0], np.sign(signs.sum()), sigmoid=(-20.0, 0.0))


def spread_start(start: Start, ids: Array, rows: int) -> Array:
    beta = np.zeros(rows)
    beta[start[0]] = start[1]
    return beta[ids]


def _play(
    contest: BinarySubproblem,
    problem: DualProblem,
    signs: Array,
    data: LabelledRows,
    folds: Array | None,
    starts: Sequence[Start] | None,
) -> list[Outcome]:
    if outcome := walkover(signs):
        return [outcome]
    ids, costs = problem.ids, contest.cost * data.weights[problem.ids]
    guess = spread_start(starts[contest.number], ids, len(data.labels)) if starts else None
    solution = problem.solve(signs, costs, guess)
    outcome = Outcome.of(problem, solution, data.rows)
    if folds is None or (not outcome.sound and problem.points.dtype == np.float32):
        return [outcome]
    scores, folds = solution.sums + solution.bias, folds[ids]
    for fold in range(folds.max() + 1):
        held = folds == fold
        rest = problem.solve(signs, np.where(held, 0, costs), solution)
        scores[held] = rest.sums[held] + rest.bias
    return [outcome._replace(sigmoid=held_out_sigmoid(scores, signs > 0, data.weights[ids], folds))]
