import numpy as np
import pytest
from recordings import put
from sklearn.datasets import dump_svmlight_file

from phonokern.core.errors import FileError
from phonokern.formats.svmlight import read_csv_rows, read_svmlight
from phonokern.formats.table import dump_csv


@pytest.mark.parametrize("zero_based", [True, False])
def test_what_scikit_learn_writes_reads_back(tmp_path, zero_based):
    random = np.random.default_rng(0)
    features = random.normal(size=(50, 9)) * (random.random((50, 9)) < 0.3)
    labels = random.integers(-1, 3, 50)
    dump_svmlight_file(features, labels, str(tmp_path / "d"), zero_based=zero_based)
    matrix, found = read_svmlight(tmp_path / "d")
    np.testing.assert_allclose(matrix.toarray(), features, rtol=1e-14)
    np.testing.assert_array_equal(found, labels, strict=True)


@pytest.mark.parametrize(
    "row", ["1 2:1 1:1 2:3", "1 1:nan", "1 1:1e999", "x 1:1", "1 1:0,5", "1 2"]
)
def test_a_bad_row_is_named(tmp_path, row):
    with pytest.raises(FileError, match="line 3"):
        read_svmlight(put(tmp_path / "d", f"1 2:1 1:1\n\n{row}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "f1,f2,vowel\n1200.5,-2,i\n3,0.25,a\n",
        "1200.5,-2,i\n3,0.25,a\n",
        "sep=;\nf1;f2;vowel\n1.200,5;−2;i\n3;0,25;a\n",
        'Vowels,,\nmade on,2024\n\nf1,f2,vowel,\n"1,200.5",-2, i ,\n,,,\n3,.25,a,\n',
        ",f1,f2,label,notes\n0,1200.5,-2,i,checked\n1,3,0.25,a,\n",
        "id\tclass\tf1\tf2\n7\ti\t1 200,5\t-2\n8\ta\t3\t0,25\n",
    ],
)
def test_a_table_as_spreadsheets_save_it(tmp_path, text):
    table = read_csv_rows(put(tmp_path / "d.csv", text))
    assert table.features.tolist() == [[1200.5, -2], [3, 0.25]]
    assert table.labels.tolist() == ["i", "a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f1,f2,label\nn/a,2,i\n3,4,a\n", "line 2: f1: expected a number"),
        ("f1,f2,label\nNaN,NaN,i\n3,4,a\n", "line 2: f1: expected a number"),
        (",2,i\n3,4,a\n5,6,a\n", "line 1: column 1: expected a number"),
        ("f1;label\n1,200;i\n3;a\n", "thousands or a decimal"),
        ("f1,label\n1,i\n3,\n", "line 3: label: the label is missing"),
        ("f1,label\n1,i\n2,i\n3,5,a\n", "line 4: has 3 cells"),
        ('f1,label\n1,"i\n3,a\n', "line 2: a quote"),
        ("a,b,c\n1,0.5,0\n1,0.7,1\n2,0.1,1\n2,0.2,0\n", "which column"),
    ],
)
def test_a_faulty_or_ambiguous_table_is_refused(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        read_csv_rows(put(tmp_path / "d.csv", text))


def test_columns_are_found_by_name_when_predicting(tmp_path):
    table = read_csv_rows(put(tmp_path / "d.csv", "F2,x,f1\n2,0,1\n"), "vowel", ["f1", "f2"])
    assert (table.features.tolist(), table.labels) == ([[1, 2]], None)


def test_cells_that_look_like_formulas_are_written_as_text():
    data = dump_csv(["@SUM(1)"], [["=1+1"], [" -a"], ["a,\rb"], [-1.5], ["-1"]])
    assert data == b"'@SUM(1)\n'=1+1\n' -a\n\"a,\nb\"\n-1.5\n-1\n"


def test_x_sampa_vowels_are_not_taken_for_formulas():
    assert dump_csv(["@", "@:", "@U", "@`", "@\\"], []) == b"@,@:,@U,@`,@\\\n"


@pytest.mark.parametrize("labels", ["ia", "12"])
def test_notes_and_file_names_are_not_taken_for_labels(tmp_path, labels):
    rows = "".join(f"{n}.wav,{n}.5,{labels[n % 2]},fine\n" for n in range(12))
    table = read_csv_rows(put(tmp_path / "d.csv", "file,f1,vowel,Remarks\n" + rows))
    assert (table.columns, "".join(map(str, table.labels))) == (["f1"], labels * 6)


DATA = "vowel,f1,f2\na,700,1200\ni,300,2300\na,720,1250\ni,280,2250\n"


@pytest.mark.parametrize(
    "text",
    [
        DATA + "Total,2000,7000\n",
        DATA + "Yhteensä,2000,7000\nKeskiarvo,500,1750\n",
        DATA + "\n,2000,7000\n",
        DATA + "\n".join(["Total,2000,7000"] * 2),
        DATA + "Mean,500,\nSD,243,\n",
        DATA.replace("a,720", "a Total,1,2\na,720") + "Grand Total,3,4\n",
    ],
)
def test_rows_that_sum_up_the_others_are_named_and_not_classes(tmp_path, caplog, text):
    (path := tmp_path / "a.csv").write_text(text, "utf-8")
    table = read_csv_rows(path)
    assert (list(table.labels), table.features.sum()) == (list("aiai"), 9000)
    assert "sum up other rows: line " in caplog.text


def test_a_rare_class_in_the_last_row_is_kept(tmp_path):
    (path := tmp_path / "a.csv").write_text(DATA + "u,500,800\n")
    assert list(read_csv_rows(path).labels) == list("aiaiu")


@pytest.mark.parametrize(
    ("rows", "wanted"),
    [
        ("a;1.700;0,5\nb;950;1,5", 1700),
        ("a\t1.700\t0,5\nb\t950\t1,5", 1700),
        ("a;1.700;0.5\nb;950;1.5", 1.7),
        ("a,1.700,1\nb,950,2", 1.7),
        ("a;1.700;1\nb;950;2", None),
        ("a;1.700;0,5\nb;950;1.5", None),
    ],
)
def test_a_point_is_read_as_the_whole_table_shows_or_refused(tmp_path, rows, wanted):
    (path := tmp_path / "a.csv").write_text(rows[1].join(["class", "f2", "length\n"]) + rows)
    if wanted is None:
        with pytest.raises(FileError, match=r"line 2.*thousands or a decimal"):
            read_csv_rows(path, columns=["f2"])
    else:
        assert read_csv_rows(path, columns=["f2"]).features[0, 0] == wanted
