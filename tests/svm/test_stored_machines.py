import json

import numpy as np
import pytest
from scipy import sparse
from svm_problems import clouds

from phonokern import svm
from phonokern.svm import RBF, SVC, Linear
from phonokern.svm.multiclass.pairwise import PairwiseMachine

X, Y, NEW = clouds(120)
SPARSE = sparse.csr_matrix(X * (X > 1))


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (X, {"coupling": "hastie"}),
        (X, {"multi_class": "joint"}),
        (X, {"pair_params": {(0, 2): {"kernel": "linear"}}}),
        (X, {"kernel": RBF(0.1).on([0, 3]) * svm.operator_kernel(np.ones((2, 5))) + 1}),
        (X, {"kernel": svm.Normalised(svm.Anova(2)) + svm.DistanceDecay().on(slice(2))}),
        (X, {"kernel": svm.fisher_kernel(X, Y)}),
        (X @ X.T, {"kernel": "precomputed"}),
        (SPARSE, {}),
    ],
)
def test_a_machine_comes_back_as_it_was(rows, settings):
    machine = SVC(probability=True, **settings).fit(rows, Y).machine_
    loaded = type(machine).from_arrays(machine.to_arrays())
    np.testing.assert_array_equal(loaded.probabilities(rows), machine.probabilities(rows))


def test_a_kernel_with_code_cannot_be_stored():
    with pytest.raises(ValueError, match="files hold no code"):
        SVC(kernel=Linear().after(np.tanh)).fit(X, Y).machine_.to_arrays()


def damaged(array):
    yield array[:-1]
    yield array[None]
    yield np.append(array, array[-1:], axis=0)
    for value in (-1, 10**9, np.nan):
        copy = array.astype(float if np.isnan(value) else np.result_type(array, np.int64))
        copy.flat[len(copy) // 2] = value
        yield copy


@pytest.mark.parametrize("rows", [X, SPARSE])
def test_damaged_arrays_are_refused_or_harmless(rows):
    arrays = SVC(probability=True, coupling="hastie").fit(rows, Y).machine_.to_arrays()
    refused = set()
    for name, array in arrays.items():
        rest = {key: value for key, value in arrays.items() if key != name}
        for attempt in (rest, *(rest | {name: wrong} for wrong in damaged(array))):
            try:
                found = PairwiseMachine.from_arrays(attempt).probabilities(rows)
            except ValueError:
                refused.add(name)
            else:
                np.testing.assert_allclose(found.sum(axis=1), 1)
    assert refused == arrays.keys() - {"hastie", "votes_decide_small"}


@pytest.mark.parametrize(
    "kernel",
    [
        {"kind": "eval"},
        {"kind": "RBF", "gamma": -1},
        {"kind": "Polynomial", "coef0": "x"},
        {"kind": "Polynomial", "degree": 10**12, "gamma": 0},
        {"kind": "Sum", "left": 1, "right": 2},
        {"kind": "FromFunction", "function": "print"},
        {"kind": "Viewed", "kernel": {"kind": "RBF"}},
        {"kind": "OnColumns", "kernel": {"kind": "RBF"}, "columns": [99]},
        {"kind": "AfterMatrix", "kernel": {"kind": "RBF"}, "matrix": {"array": [1]}},
        [],
    ],
)
def test_a_damaged_kernel_is_refused_on_loading(kernel):
    arrays = SVC().fit(X, Y).machine_.to_arrays()
    arrays["kernel_0"] = np.frombuffer(json.dumps(kernel).encode(), np.uint8)
    with pytest.raises(ValueError, match="damaged"):
        PairwiseMachine.from_arrays(arrays)
