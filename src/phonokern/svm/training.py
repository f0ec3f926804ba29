"""Trains a one-vs-one or one-vs-rest machine, with its sigmoids if they are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from phonokern.core.types import Array
from phonokern.svm.calibration import fit_sigmoid
from phonokern.svm.contests import Arena, Contest, TrainingSet
from phonokern.svm.embed import embed
from phonokern.svm.expansion import Expansion
from phonokern.svm.kernels import Kernel, Precomputed
from phonokern.svm.machine import Machine
from phonokern.svm.pairwise import PairwiseMachine
from phonokern.svm.points import Weights
from phonokern.svm.precision import first_points, is_sound, linear_origin
from phonokern.svm.solver import Problem, Solution, SolverSettings

NEVER_HELD_OUT = -1
_FEWEST_TO_HOLD_OUT = 5  # rows of a class


class Outcome(NamedTuple):
    support: Array  # row numbers
    beta: Array
    bias: float
    sigmoid: tuple[float, float]
    steps: int
    converged: bool
    sound: bool  # rounding stayed within the tolerance


@dataclass(eq=False)
class Fit:
    machine: Machine
    support: Array  # the training rows that any score uses, class by class
    outcomes: list[Outcome]  # one for each score


def calibration_folds(data: TrainingSet, method: str, random: np.random.RandomState) -> Array:
    """The fold in which each row is held out: five for "cv", one of 30% for "holdout"."""
    folds = np.full(len(data.labels), NEVER_HELD_OUT)
    for members in data.members:
        if len(members) >= _FEWEST_TO_HOLD_OUT:
            shuffled = random.permutation(members)
            if method == "cv":
                folds[shuffled] = np.arange(len(members)) % 5
            else:
                folds[shuffled[: round(0.3 * len(members))]] = 0
    return folds


def train(
    data: TrainingSet,
    contests: Sequence[tuple[Kernel, list[Contest]]],
    settings: SolverSettings,
    folds: Array | None = None,
    earlier: Sequence[Outcome] | None = None,
) -> Fit:
    """Solve each kernel's contests, starting from the `earlier` outcomes if there are any."""
    outcomes: dict[int, Outcome] = {}
    expansions = []
    count = sum(len(group) for _, group in contests)
    for kernel, group in contests:
        least_cost = min(contest.cost for contest in group) * data.weights.max()
        points = first_points(kernel, data.rows, least_cost, settings.tolerance)
        solved = _solve(Arena(data, points, settings), group, folds, earlier)
        doubtful = [contest for contest in group if not solved[contest.number].sound]
        if doubtful and points.dtype == np.float32:
            del points
            points = embed(kernel, data.rows, np.float64)
            solved |= _solve(Arena(data, points, settings), doubtful, folds, earlier)
        expansions.append(expansion_of(data, kernel, solved, count, points.dtype))
        if (origin := linear_origin(points)) is not None:
            shifts = origin @ expansions[-1].normals
            solved = {n: o._replace(bias=o.bias - shifts[n]) for n, o in solved.items()}
        outcomes |= solved
    kind = Machine if contests[0][1][0].second is None else PairwiseMachine
    return assemble(kind, data, expansions, [outcomes[n] for n in range(count)], folds is not None)


def assemble(
    kind: type[Machine],
    data: TrainingSet,
    expansions: list[Expansion],
    outcomes: list[Outcome],
    calibrated: bool,
) -> Fit:
    bias = np.array([outcome.bias for outcome in outcomes])
    sigmoids = np.array([outcome.sigmoid for outcome in outcomes]) if calibrated else None
    machine = kind(data.sizes, data.rows.shape[1], expansions, bias, sigmoids)
    return Fit(machine, _support(data, np.concatenate([o.support for o in outcomes])), outcomes)


def expansion_of(
    data: TrainingSet, kernel: Kernel, outcomes: dict[int, Outcome], width: int, precision: Any
) -> Expansion:
    numbers = sorted(outcomes)
    rows = np.concatenate([outcomes[number].support for number in numbers])
    support = _support(data, rows)
    position = np.empty(len(data.labels), np.int64)
    position[support] = np.arange(len(support))
    weights = Weights.of_entries(
        position[rows],
        np.repeat(numbers, [len(outcomes[number].support) for number in numbers]),
        np.concatenate([outcomes[number].beta for number in numbers]),
        (len(support), width),
    )
    vectors = support[:, None] if isinstance(kernel, Precomputed) else data.rows[support]
    return Expansion(kernel, vectors, weights, precision)


def _support(data: TrainingSet, rows: Array) -> Array:
    used = np.zeros(len(data.labels), bool)
    used[rows] = True
    ordered = np.concatenate(data.members)
    return ordered[used[ordered]]


def _solve(arena: Arena, contests: list[Contest], *shared: Any) -> dict[int, Outcome]:
    played = arena.run(_play, contests, *shared, title="Training SVMs")
    return {contest.number: outcome for contest, outcome in played}


def _play(
    contest: Contest,
    problem: Problem,
    signs: Array,
    arena: Arena,
    folds: Array | None,
    earlier: Sequence[Outcome] | None,
) -> Outcome:
    ids, data = problem.ids, arena.data
    if abs(signs.sum()) == len(signs):  # weights of 0 have emptied a class
        winner = float(np.sign(signs.sum()))
        return Outcome(ids[:0], signs[:0], winner, (-20.0, 0.0), 0, converged=True, sound=True)
    costs = contest.cost * data.weights[ids]
    guess = None if earlier is None else _guess(earlier[contest.number], ids, len(data.labels))
    solution = problem.solve(signs, costs, guess)
    sound = is_sound(problem, solution, data.rows)
    sigmoid = 0.0, 0.0
    if folds is not None and (sound or problem.points.dtype == np.float64):
        sigmoid = _calibrate(problem, signs, costs, solution, folds[ids])
    support = np.flatnonzero(solution.beta)
    return Outcome(
        ids[support],
        solution.beta[support],
        solution.bias,
        sigmoid,
        solution.steps,
        solution.converged,
        sound,
    )


def _guess(earlier: Outcome, ids: Array, rows: int) -> Array:
    beta, kept = np.zeros(rows), earlier.support < rows
    beta[earlier.support[kept]] = earlier.beta[kept]
    return beta[ids]


def _calibrate(
    problem: Problem, signs: Array, costs: Array, solution: Solution, folds: Array
) -> tuple[float, float]:
    """Fit the sigmoid to held-out scores; a class too small to spare a row lends its own."""
    scores, positive = solution.sums + solution.bias, signs > 0
    counted = folds != NEVER_HELD_OUT
    for fold in range(folds.max() + 1):
        held = folds == fold
        rest = problem.solve(signs, np.where(held, 0, costs), solution)
        scores[held] = rest.sums[held] + rest.bias
    for side in (positive, ~positive):
        if not counted[side].any():
            counted |= side
    return fit_sigmoid(scores[counted], positive[counted])
