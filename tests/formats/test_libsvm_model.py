import numpy as np
import pytest
from svm_problems import clouds

from phonokern.core.errors import FileError
from phonokern.formats.libsvm_model import dump_libsvm_model, read_libsvm_model
from phonokern.svm import RBF, SVC

MODEL = """svm_type c_svc
kernel_type polynomial
degree 2
gamma 0.5
coef0 1
nr_class 2
total_sv 2
rho 0.25
label 7 3
nr_sv 1 1
SV
2 1:1 3:2
-2 2:1
"""


def read(folder, text):
    (folder / "model").write_bytes(text.encode())
    return read_libsvm_model(folder / "model")


@pytest.mark.parametrize("ending", ["\n", " \r\n"])
def test_a_score_is_the_weighted_sum_less_rho(tmp_path, ending):
    machine, labels, first_index = read(tmp_path, MODEL.replace("\n", ending))
    assert (labels.tolist(), first_index) == ([7, 3], 1)
    assert machine.scores(np.array([[2, 4, 3]])) == pytest.approx(2 * 5**2 - 2 * 3**2 - 0.25)


def test_a_fitted_machine_survives_the_file(tmp_path):
    X, y, new = clouds(classes=5)
    svc = SVC(probability=True).fit(X, y)
    machine = read(tmp_path, dump_libsvm_model(svc.machine_, svc.classes_).decode()).machine
    np.testing.assert_allclose(machine.probabilities(new), svc.predict_proba(new), atol=1e-4)


@pytest.mark.parametrize("settings", [{"multi_class": "ovr"}, {"kernel": RBF() + 1}])
def test_what_libsvm_cannot_hold_is_refused(settings):
    svc = SVC(**settings).fit(*clouds()[:2])
    with pytest.raises(ValueError, match="one-vs-one"):
        dump_libsvm_model(svc.machine_, svc.classes_)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c_svc", "svdd", "line 1.*only c_svc"),
        ("polynomial", "precomputed", "line 2"),
        ("gamma 0.5", "gamma -1", "gamma must"),
        ("degree 2", "degree 99999999999", "degree must"),
        ("rho 0.25", "rho 0.25 1", "line 8"),
        ("nr_class 2", "nr_class 999999999999", "line 9"),
        ("label 7 3\n", "", "no line `label`"),
        ("-2 2:1\n", "", "truncated"),
        ("2:1", "2:", "line 13"),
        ("2:1", "2:nan", "line 13"),
        ("2:1", "99999999999:1", "line 13"),
        ("-2 2:1", "2:1 -2", "line 13"),
    ],
)
def test_a_fault_is_named(tmp_path, old, new, message):
    with pytest.raises(FileError, match=message):
        read(tmp_path, MODEL.replace(old, new))


def test_a_file_cut_anywhere_is_refused(tmp_path):
    for length in range(len(MODEL)):
        with pytest.raises(FileError):
            read(tmp_path, MODEL[:length])
