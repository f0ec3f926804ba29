from itertools import count

import numpy as np
from scipy.special import softmax

from phonokern.core.parallel import workers
from phonokern.svm.solver.least_squares import NystromBasis
from phonokern.svm.solver.logistic import LogisticSolver

MEANS, PRIORS = np.array([[0.0, 0.0], [1.5, 0.0], [0.0, 1.5]]), np.array([0.6, 0.3, 0.1])


def minibatch(seed):
    random = np.random.default_rng(seed)
    classes = random.choice(3, 2000, p=PRIORS)
    return (MEANS[classes] + random.normal(size=(2000, 2))).astype(np.float32), classes


def fitted(jobs):
    rows = minibatch(0)[0]
    with workers(jobs):
        solver = LogisticSolver(NystromBasis(rows[:100], 0.2), rows, PRIORS)
        solver.descend(map(minibatch, count(1)), steps=150, rate=0.1)
    return solver.machine()


def test_the_scores_are_the_likelihood_ratios_of_bayes_rule_on_any_number_of_threads():
    rows, machine = minibatch(999)[0], fitted(2)
    exact = softmax(np.log(PRIORS) - ((rows[:, None] - MEANS) ** 2).sum(axis=2) / 2, axis=1)
    found = softmax(np.log(PRIORS) + machine.scores(rows), axis=1)
    assert np.abs(found - exact).mean() < 0.015
    np.testing.assert_array_equal(fitted(1).weights, machine.weights)
