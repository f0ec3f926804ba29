import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from phonokern.core.parallel import workers
from phonokern.svm.solver.least_squares import NormalEquations, NystromBasis, NystromMachine

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(5000, 8)).astype(np.float32)  # more than one block of rows
TARGETS, WEIGHTS = np.sin(ROWS[:, :3]) + 2, RANDOM.uniform(0, 2, len(ROWS))
BASIS = NystromBasis(ROWS[:600], 0.2)  # more than one tile of columns


def equations_of(part=slice(None)):
    equations = NormalEquations.empty(BASIS, 3)
    equations.add(ROWS[part], TARGETS[part], WEIGHTS[part])
    return equations


def test_the_machine_is_that_of_weighted_least_squares_in_float64():
    rows = ROWS.astype(np.float64)
    design = np.column_stack([rbf_kernel(rows, rows[:600], 0.2), np.ones(len(rows))])
    penalty = np.pad(0.1 * design[:600, :600] + 0.01 * np.eye(600), (0, 1))
    solution = np.linalg.solve(design.T * WEIGHTS @ design + penalty, design.T * WEIGHTS @ TARGETS)
    for equations in (equations_of(), equations_of(slice(70)) + equations_of(slice(70, None))):
        scores = equations.solve(0.1, 0.01).scores(ROWS)
        np.testing.assert_allclose(scores, design @ solution, atol=1e-3)


def test_the_sums_do_not_depend_on_the_number_of_threads():
    with workers(1):
        one = equations_of()
    with workers(3):
        three = equations_of()
    np.testing.assert_array_equal(one.products, three.products)
    np.testing.assert_array_equal(one.target_products, three.target_products)


def test_a_stored_machine_gives_the_same_scores():
    machine = equations_of(slice(900)).solve(0.1, 0.01)
    loaded = NystromMachine.from_arrays(machine.to_arrays(), 0.2, 8, 3)
    np.testing.assert_array_equal(loaded.scores(ROWS[:50]), machine.scores(ROWS[:50]))
    with pytest.raises(ValueError, match="'weights'"):
        NystromMachine.from_arrays(machine.to_arrays(), 0.2, 8, 4)


def test_wrong_targets_or_weights_are_refused_before_anything_is_added():
    equations = NormalEquations.empty(BASIS, 3)
    with pytest.raises(ValueError, match="targets of shape"):
        equations.add(ROWS, TARGETS[:-1])
    with pytest.raises(ValueError, match="none below zero"):
        equations.add(ROWS, TARGETS, np.append(WEIGHTS[:-1], -1))
    assert not equations.products.any()
