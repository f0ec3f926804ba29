import _thread
import pickle
import subprocess
import sys
import threading
import time
import tracemalloc

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC as Libsvm
from sklearn.utils.estimator_checks import check_estimator
from svm_problems import clouds

from phonokern.svm import (
    RBF,
    SVC,
    SVR,
    Linear,
    MaxMinSVC,
    MultipleKernelSVC,
    NuSVC,
    NuSVR,
    OneClassSVM,
    SVCSearchCV,
    VirtualSVC,
    parameters,
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        SVC(probability=True),
        NuSVC(nu=0.3, probability=True),  # the weights of two checks allow no more than 0.35
        SVR(),
        NuSVR(),
        OneClassSVM(),
        SVC(kernel="precomputed"),
        SVC(multi_class="joint"),
        SVCSearchCV(Cs=[1], gammas=[0.1], cv=2),
        MultipleKernelSVC(),
        MaxMinSVC(),
        VirtualSVC(),
    ],
    ids=str,
)
def test_scikit_learns_checks_pass(estimator):
    # A nu machine puts its boundary midway between the classes, whatever their weights.
    expected = {"check_class_weight_classifiers": "nu"} if isinstance(estimator, NuSVC) else {}
    results = check_estimator(estimator, expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_the_command_has_the_estimators_parameters_and_defaults(kind):
    names = parameters.NAMES[kind.__name__]
    assert {name: parameters.DEFAULTS[name] for name in names} == kind().get_params()


def test_it_works_in_pipelines_searches_and_joblib(tmp_path):
    X, y, new = clouds()
    grid = {"svc__C": [0.01, 1], "svc__kernel": ["linear", "rbf"]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), kind()), grid, cv=3).fit(X, y)
        for kind in (SVC, Libsvm)
    )
    scores = [search.cv_results_["mean_test_score"] for search in (ours, theirs)]
    np.testing.assert_allclose(*scores, atol=0.004)
    joblib.dump(ours, tmp_path / "search")
    loaded = joblib.load(tmp_path / "search", mmap_mode="r")
    np.testing.assert_array_equal(loaded.predict(new), ours.predict(new))
    composed = SVC(kernel=RBF(0.1).on([0, 1]) + 0.1 * Linear())
    assert cross_val_score(composed, X, y).min() > 0.7
    assert pickle.loads(pickle.dumps(composed.fit(X, y))).score(X, y) == composed.score(X, y)


@pytest.mark.parametrize("labels", [["ə", "a", "ŋ"], [7, -2, 0], [2.0, 1.0, 5.0], [True, False]])
@pytest.mark.parametrize("dtype", [None, object])
def test_labels_keep_their_type(labels, dtype):
    X, y, _ = clouds(classes=len(labels), spread=5)
    named = np.array(labels, dtype if isinstance(labels[0], str) else None)[y]
    guesses = SVC().fit(X, named).predict(X)
    assert guesses.dtype == named.dtype
    assert (guesses == named).all()


def test_a_kernel_function_may_take_row_numbers():
    X, y, _ = clouds()
    gram, numbers = RBF(0.2)(X), np.arange(len(y))[:, None]
    svc = SVC(kernel=lambda A, B: gram[A, B.T]).fit(numbers[:200], y[:200])
    wanted = SVC(gamma=0.2).fit(X[:200], y[:200]).predict(X[200:])
    np.testing.assert_array_equal(svc.predict(numbers[200:]), wanted)


def test_a_kernel_function_may_take_strings():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    svc = SVC(kernel=shared_letters).fit(["pat", "tap", "moon", "noom"], [0, 0, 1, 1])
    assert svc.predict(["apt", "mono"]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((3000, 20, 6), {"probability": True, "cache_size": 2}),
        ((9000, 20, 2), {"cache_size": 20}),
        ((2000, 600, 2), {}),
        ((900, 200, 9), {"cache_size": 0.6}),
        ((3000, 20, 3), {"multi_class": "ovr"}),
        ((2000, 20, 3), {"multi_class": "joint"}),
    ],
)
def test_results_do_not_depend_on_the_thread_count(shape, settings):
    X, y, new = clouds(*shape, spread=0.3)
    one, three = (SVC(n_jobs=jobs, **settings).fit(X, y) for jobs in (1, 3))
    np.testing.assert_array_equal(one.dual_coef_, three.dual_coef_)
    np.testing.assert_array_equal(one.probA_, three.probA_)
    np.testing.assert_array_equal(one.decision_function(new), three.decision_function(new))


def test_a_rows_score_does_not_depend_on_its_company():
    X, y, new = clouds()
    svc = SVC(probability=True).fit(X, y)
    np.testing.assert_array_equal(svc.predict_proba(new[40:41]), svc.predict_proba(new)[40:41])


@pytest.mark.parametrize(("classes", "scheme"), [(2, "ovo"), (4, "ovo"), (4, "joint")])
def test_ctrl_c_stops_a_long_fit(classes, scheme):
    X, y, _ = clouds(60_000, 8, classes, spread=0.1)
    svc = SVC(C=1000, multi_class=scheme)
    svc.fit(X[:100], y[:100])
    timer = threading.Timer(0.5, _thread.interrupt_main)
    started = time.process_time()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        svc.fit(X, y)
    assert time.process_time() - started < 10  # the whole fit takes minutes
    assert not hasattr(svc, "support_")


@pytest.mark.parametrize("shape", [(20_000, 100, 2), (20_000, 100, 3), (50_000, 2, 2)])
def test_memory_stays_within_the_data_and_the_cache(shape):
    X, y, _ = clouds(*shape, spread=0.4 if shape[1] > 2 else 5)
    svc = SVC(cache_size=20).fit(X[:9000], y[:9000])
    tracemalloc.start()
    svc.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes + 20 * 2**20


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_nan_and_infinity_are_refused(bad, form):
    X, y, new = clouds()
    svc = SVC().fit(form(X), y)
    new[3, 1] = bad
    for attempt in (lambda: svc.predict(form(new)), lambda: SVC().fit(form(new), y)):
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            attempt()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"C": 0}, "'C'"),
        ({"C": np.nan}, "'C'"),
        ({"gamma": -1}, "'gamma'"),
        ({"kernel": "gauss"}, "one of linear"),
        ({"multi_class": "all"}, "'ovo' or 'ovr'"),
        ({"n_jobs": 0}, "'n_jobs'"),
        ({"class_weight": {0: -1}}, "not negative"),
        ({"class_weight": {0: 0, 1: 0}}, "two classes"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": "poly", "degree": 400, "gamma": 10}, "overflow"),
        ({"kernel": lambda A, B: A}, "returned shape"),
        ({"kernel": lambda A, B: np.nan * A @ B.T}, "NaN"),
        ({"pair_params": {(0, 9): {"C": 1}}}, "not a pair of classes"),
        ({"pair_params": {(0, 1): {"tol": 1}}}, "dict of C"),
        ({"multi_class": "joint", "loss": "squared_hinge"}, "loss='hinge'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        SVC(**settings).fit(*clouds()[:2])


@pytest.mark.parametrize("scheme", ["ovo", "joint"])
def test_max_iter_stops_with_a_warning(scheme):
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        svc = SVC(max_iter=5, multi_class=scheme).fit(*clouds()[:2])
    assert svc.n_iter_.tolist() == [5, 5, 5]


@pytest.mark.parametrize("scheme", ["ovo", "ovr", "joint", "joint_lp"])
@pytest.mark.parametrize("probability", [False, True])
def test_a_class_without_weight_is_never_predicted(scheme, probability):
    X, y, new = clouds(90)
    svc = SVC(multi_class=scheme, probability=probability).fit(X, y, y != 1)
    assert set(svc.predict(np.vstack([new, 3 * new]))) == {0, 2}


def test_input_is_left_as_it_was():
    X, y, _ = clouds()
    twice = sparse.csr_matrix(
        (X.ravel(), np.tile([4, 0, 0, 2, 1], 300), np.arange(301) * 5), (300, 40)
    )
    svc = SVC().fit(twice, y)
    assert twice.nnz == X.size
    summed = twice.toarray()
    np.testing.assert_allclose(
        svc.decision_function(twice), SVC().fit(summed, y).decision_function(summed), atol=0.01
    )


def test_a_stored_machine_predicts_without_scikit_learn(tmp_path):
    X, y, new = clouds()
    svc = SVC(probability=True).fit(X, y)
    np.savez(tmp_path / "machine.npz", new=new, **svc.machine_.to_arrays())
    code = (
        "import sys, numpy\n"
        "from phonokern.svm.multiclass.pairwise import PairwiseMachine\n"
        "arrays = dict(numpy.load(sys.argv[1]))\n"
        "print(*PairwiseMachine.from_arrays(arrays).predict(arrays['new']), sep='')\n"
        "assert 'sklearn' not in sys.modules\n"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "machine.npz"], text=True
    )
    assert printed.strip() == "".join(map(str, svc.predict(new)))
