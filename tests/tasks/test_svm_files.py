import shutil
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.sparse import csr_matrix
from sklearn.datasets import dump_svmlight_file
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC as Libsvm
from svm_problems import clouds

from phonokern import svm_predict, svm_train
from phonokern.cli.main import main
from phonokern.tasks.svm_scaling import FeatureScaling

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


def test_a_speakers_number_is_named_if_it_is_a_feature_by_default(tmp_path, caplog):
    rows = "".join(f"{'ab'[n % 2]},{n},{n // 3},{n % 4},{n % 2},{n / 7}\n" for n in range(12))
    (data := tmp_path / "a.csv").write_text(f"label,id,Speaker,word_id,valid,trial\n{rows}")
    svm_train(data, tmp_path / "chosen", label="label", columns=["Speaker", "valid"])
    assert "identifiers" not in caplog.text
    assert svm_train(data, tmp_path / "model").features == 4
    assert "identifiers: Speaker, word_id;" in caplog.text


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
        ("1\n2\n", [], "no features"),
        ("", [], "data"),
        ("x,label\n1,a\n2,b\n", ["--format", "libsvm"], "whole numbers"),
        ("x,label\n1,a\n2,b\n", ["--search"], "cannot train"),
        ("1 1:2\n2 1:3\n", ["--format", "libsvm", "--standardise"], "scaling"),
        ("1 1:2\n2 1:3\n", ["--nu", 0.3], "nu is for the types nu-svc, nu-svr, one-class"),
        ("1 1:2\n2 1:3\n", ["--type", "svr", "--probability"], "probability is for"),
        ("1 1:2\n2 1:3\n", ["--type", "one-class", "--search"], "no labels"),
        ("a,b\n1,2\n2,3\n", ["--type", "svr"], "name its column"),
        ("a,target\n1,2\n2,3\n3,x\n", ["--type", "svr"], "line 4"),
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


def test_training_and_predicting_load_neither_scikit_learn_nor_the_compiler(tmp_path):
    train, test, model = svmlight_files(tmp_path)
    code = (
        "import sys, phonokern as p; train, test, model = sys.argv[1:];"
        "p.svm_train(train, model, standardise=True); p.svm_predict(model, test);"
        "print({'sklearn', 'numba.np.linalg'} & sys.modules.keys())"
    )
    svm_train(train, model, standardise=True)  # so that all is compiled
    svm_predict(model, test)
    printed = subprocess.check_output([sys.executable, "-c", code, train, test, model])
    assert printed.strip() == b"set()"


@pytest.mark.parametrize("form", [np.asarray, csr_matrix])
def test_the_scaling_is_scikit_learns(form):
    rows = np.random.default_rng(0).normal(5, 3, (30, 5)).clip(4) - 4
    rows[:, 1] = 0.1
    theirs = StandardScaler(with_mean=form is np.asarray).fit_transform(form(rows))
    ours = FeatureScaling.of(form(rows)).apply(form(rows))
    np.testing.assert_allclose(csr_matrix(ours).toarray(), csr_matrix(theirs).toarray(), atol=1e-12)


def test_predicting_takes_a_code_page(tmp_path):
    data, model = tmp_path / "data.csv", tmp_path / "model"
    data.write_bytes("label,f1\né,1\né,2\nà,8\nà,9\n".encode("cp1252"))
    svm_train(data, model, encoding="cp1252")
    assert svm_predict(model, data, encoding="cp1252").labels.tolist() == list("ééàà")


@needs_libsvm
@pytest.mark.parametrize("kernel", [0, 2])
@pytest.mark.parametrize(
    ("number", "kind"), [(1, "nu-svc"), (2, "one-class"), (3, "svr"), (4, "nu-svr")]
)
def test_each_type_trains_reads_and_writes_as_libsvm_does(tmp_path, number, kind, kernel):
    train, test, model = svmlight_files(tmp_path)
    theirs, own = tmp_path / "theirs", tmp_path / "own"
    options = f"-q -s {number} -t {kernel} -g 0.2 -e 1e-5 -b {int(number > 2)}"
    subprocess.run(["svm-train", *options.split(), train, theirs], check=True)
    settings = {"type": kind, "kernel": "rbf" if kernel else "linear", "gamma": 0.2, "tol": 1e-5}
    svm_train(train, model, format="libsvm", **settings)
    svm_train(train, own, **settings)
    assert model.read_text().split()[:4] == theirs.read_text().split()[:4]
    wanted = np.array(libsvm_predict(theirs, test).split(), float)
    answers = [svm_predict(path, test).labels for path in (theirs, model, own)]
    for found in (*answers, np.array(libsvm_predict(model, test).split(), float)):
        assert np.mean(abs(found - wanted) < 0.01) > 0.99


def test_regression_on_a_table_with_decimal_commas(tmp_path, caplog):
    X, _, _ = clouds(150, 2)
    hertz = 500 + 100 * np.sin(X[:, 0]) + 30 * X[:, 1]
    lines = [";".join(f"{value:.4f}" for value in row) for row in np.column_stack([X, hertz])]
    data, model = tmp_path / "a.csv", tmp_path / "model"
    data.write_text("\n".join(["a;b;F1", *lines]).replace(".", ","))
    run("train", data, model, "--type", "svr", "--label", "F1")
    assert "--search" in caplog.text
    assert (
        "RMS error"
        in run("train", data, model, "--type", "svr", "--label", "F1", "--search").stdout
    )
    result = run("predict", model, data)
    error = np.sqrt(np.mean((np.array(result.stdout.split(), float) - hertz) ** 2))
    assert error < 3
    assert float(result.stderr.split()[2]) == pytest.approx(error, rel=0.01)


def test_outliers_in_a_table_without_labels(tmp_path, vowels):
    X, y, new = vowels
    data = table(tmp_path / "a.csv", X, y, (0, 1, 2))
    run("train", data, tmp_path / "model", "--type", "one-class", "--nu", 0.05, "--standardise")
    new[:3, 2] += 1
    found = svm_predict(tmp_path / "model", table(tmp_path / "b.csv", new, y))
    assert found.labels[:3].tolist() == [-1] * 3
    assert found.labels[3:].mean() > 0.5


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_huge_feature_index_does_not_swell_a_standardised_model(tmp_path, kernel):
    answers = []
    for last in (3, 16_000_000):
        data = tmp_path / f"data{last}"
        data.write_text(f"1 1:2 {last}:30\n1 1:3\n2 2:5 {last}:-10\n2 1:-1 2:4\n")
        svm_train(data, tmp_path / "model", standardise=True, kernel=kernel, probability=True)
        assert (tmp_path / "model").stat().st_size < 5000
        answers.append(svm_predict(tmp_path / "model", data, probabilities=True).probabilities)
    if kernel == "linear":  # gamma="scale" counts the empty columns
        np.testing.assert_allclose(*answers, atol=1e-6)
