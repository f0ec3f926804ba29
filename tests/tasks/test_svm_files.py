import shutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import dump_svmlight_file
from sklearn.preprocessing import scale
from sklearn.svm import SVC as Libsvm
from svm_problems import clouds

from phonokern import svm_predict, svm_train
from phonokern.cli.main import main

needs_libsvm = pytest.mark.skipif(not shutil.which("svm-predict"), reason="needs LIBSVM's programs")


def run(*arguments, code=0):
    result = CliRunner().invoke(main, ["svm", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def svmlight_files(folder, classes=4, zero_based=False):
    """The test file has a feature that training lacks, and the labels come unsorted."""
    X, y, new = clouds(200, 8, classes)
    X, new = (rows * (abs(rows) > 0.8) for rows in (X, new))
    labels = np.array([5, -1, 30, 2])[y]
    dump_svmlight_file(X[:, :7], labels, str(folder / "train"), zero_based=zero_based)
    dump_svmlight_file(new, labels, str(folder / "test"), zero_based=zero_based)
    return folder / "train", folder / "test", folder / "model"


def libsvm_predict(model, test, probabilities=0):
    out = model.with_name("out")
    subprocess.run(["svm-predict", "-q", "-b", str(probabilities), test, model, out], check=True)
    return out.read_text()


def assert_same_probabilities(model, test):
    heading, *lines = libsvm_predict(model, test, 1).splitlines()
    found = svm_predict(model, test, probabilities=True)
    assert found.classes.tolist() == list(map(int, heading.split()[1:]))
    # LIBSVM stops its coupling at an error of 0.005 over the number of classes.
    np.testing.assert_allclose(found.probabilities, np.loadtxt(lines)[:, 1:], atol=0.01)


@needs_libsvm
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_libsvm_reads_our_models(tmp_path, classes, kernel):
    train, test, model = svmlight_files(tmp_path, classes, zero_based=kernel == "poly")
    options = "--kernel", kernel, "--coef0", 0.5
    run("train", train, model, *options, "--format", "libsvm")
    run("train", train, tmp_path / "own", *options)
    wanted = libsvm_predict(model, test)
    assert (
        run("predict", model, test).stdout
        == run("predict", tmp_path / "own", test).stdout
        == wanted
    )
    run("train", train, model, *options, "--format", "libsvm", "--probability")
    assert_same_probabilities(model, test)


@needs_libsvm
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("options", ["-t 0", "-t 1 -r 1", "-t 2", "-t 3", "-s 1"])
def test_we_read_libsvms_models(tmp_path, classes, options):
    train, test, model = svmlight_files(tmp_path, classes)
    subprocess.run(["svm-train", "-q", "-b", "1", *options.split(), train, model], check=True)
    assert run("predict", model, test).stdout == libsvm_predict(model, test)
    assert_same_probabilities(model, test)


def table(path, rows, labels, order=(0, 1, 2, 3)):
    lines = [
        ["F1", "F2", "dur", "vowel"],
        *([*row, label] for row, label in zip(rows, labels, strict=True)),
    ]
    path.write_text("\n".join(",".join(str(line[i]) for i in order) for line in lines), "utf-8")
    return path


@pytest.fixture
def vowels():
    X, y, new = clouds(150, 3)
    units = np.array([100, 300, 0.02])
    return X * units + 500, np.array(["ɛ", "i", "ɑ"])[y], new * units + 500


def test_a_table_is_standardised_and_its_columns_found_by_name(tmp_path, vowels):
    X, y, new = vowels
    run("train", table(tmp_path / "a.csv", X, y), tmp_path / "model", "--standardise", "-C", 3)
    wanted = Libsvm(C=3).fit(scale(X), y).predict((new - X.mean(axis=0)) / X.std(axis=0))
    result = run("predict", tmp_path / "model", table(tmp_path / "b.csv", new, y, (3, 2, 0, 1)))
    assert result.stdout.split() == wanted.tolist()
    assert f"Accuracy {np.mean(wanted == y):.2%}" in result.stderr
    unlabelled = run("predict", tmp_path / "model", table(tmp_path / "c.csv", new, y, (1, 0, 2)))
    assert (unlabelled.stdout, unlabelled.stderr) == (result.stdout, "")


def test_uneven_columns_get_a_warning(tmp_path, vowels, caplog):
    svm_train(table(tmp_path / "a.csv", *vowels[:2]), tmp_path / "model")
    assert "F2 varies" in caplog.text


@pytest.mark.parametrize("options", [["--search"], ["--multi-class", "joint"], ["--balanced"]])
def test_probabilities_come_as_a_table(tmp_path, vowels, options):
    data = table(tmp_path / "a.csv", *vowels[:2])
    run("train", data, tmp_path / "model", "--standardise", "--probability", *options)
    heading, *lines = run(
        "predict", tmp_path / "model", data, "--probabilities"
    ).stdout.splitlines()
    assert heading == "label,i,ɑ,ɛ"
    assert np.mean([line[0] for line in lines] == vowels[1]) > 0.6
    np.testing.assert_allclose(
        np.loadtxt(lines, delimiter=",", usecols=[1, 2, 3]).sum(axis=1), 1, 1e-5
    )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1 1:2\n1 1:3\n", [], "greater than one"),
        ("1 1:2\n2 1:nan\n", [], "line 2"),
        ("0.5 1:2\n2 1:3\n", [], "not whole numbers"),
        ("1\n2\n", [], "0 feature"),
        ("", [], "data"),
        ("x,label\n1,a\n2,b\n", ["--format", "libsvm"], "whole numbers"),
        ("x,label\n1,a\n2,b\n", ["--search"], "cannot train"),
        ("1 1:2\n2 1:3\n", ["--format", "libsvm", "--standardise"], "scaling"),
        ("1 1:2\n2 1:3\n", ["--search", "-C", 1], "leave them out"),
    ],
)
def test_bad_training_input_gets_one_line_and_writes_nothing(tmp_path, text, options, message):
    (tmp_path / "data").write_text(text)
    assert message in run("train", tmp_path / "data", tmp_path / "model", *options, code=1).stderr
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("format", ["phonokern", "libsvm"])
def test_swapped_arguments_harm_nothing(tmp_path, format):
    train, test, _ = svmlight_files(tmp_path)
    before = test.read_bytes()
    assert "overwritten" in run("train", train, test, "--format", format, code=1).stderr
    assert "neither" in run("predict", train, test, code=1).stderr
    assert test.read_bytes() == before


def test_predicting_does_not_load_scikit_learn(tmp_path):
    train, test, model = svmlight_files(tmp_path)
    svm_train(train, model)
    code = (
        "import sys, phonokern as p; p.svm_predict(*sys.argv[1:]); print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, model, test]).strip() == b"False"
