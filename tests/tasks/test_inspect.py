import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from phonokern import inspect
from phonokern.cli.main import main
from phonokern.formats.model_file import write_model

CASES = Path(__file__).parents[1] / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))


def run(*arguments):
    return CliRunner().invoke(main, ["inspect", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_case_is_read_or_refused_as_expected(name):
    ((key, wanted),) = ((k, v) for k, v in EXPECTED[name].items() if k != "why")
    sentences = [f"--sentence={text}" for text in wanted] if key == "log10" else []
    code_page = ["--encoding=cp1252"] * ("1252" in name)
    result = run(CASES / name, "--json", *sentences, *code_page)
    if key == "refuse":
        assert result.exit_code == 1
        assert Path(name).name in result.stderr
        assert any(word in result.stderr.replace(str(CASES), "").lower() for word in wanted)
        return
    tolerance = {"log10": 1e-4, "audio": 0.03 if name.endswith(("mp3", "ogg")) else 1e-6}
    found = json.loads(result.stdout)
    assert found == {key: pytest.approx(wanted, abs=tolerance[key]) if key in tolerance else wanted}
    assert list(found[key]) == list(wanted)
    assert Path(name).name in run(CASES / name, *code_page).stdout


def test_the_kind_is_found_from_content_where_the_name_says_nothing(tmp_path):
    kinds = {
        "lm/spaces.arpa": "language model",
        "labels/utf16be_bom.TextGrid": "labels",
        "audio/SPHERE.WAV": "audio",
        "svmlight/qid.svm": "SVM data",
        "lexicons/numeric_phones.dict": "dictionary",
    }
    for name, kind in kinds.items():
        (tmp_path / "file").write_bytes((CASES / name).read_bytes())
        assert f"file: {kind}," in run(tmp_path / "file").stdout


def test_a_model_shows_its_kind_and_settings(tmp_path):
    write_model(tmp_path / "m", "speech", {"phones": ["a"]}, {})
    found = json.loads(run(tmp_path / "m", "--json").stdout)["model"]
    assert (found["kind"], found["metadata"]) == ("speech", {"phones": ["a"]})


@pytest.mark.parametrize(
    "text",
    [
        "n/a\t0.5\ta\n0.5\t1.0\tb\n1.0\t2.0\tc\n",
        "Session 4\n0.0\t0.5\ta\n0.5\t1.0\tb\n",
        "0.0;0.5;a\n0.5;1.0;b\n",
    ],
)
def test_a_faulty_label_track_is_not_taken_for_another_kind_of_text(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    assert "a.txt, line 1: expected a" in run(tmp_path / "a.txt").stderr


def test_ipa_survives_a_pipe_that_cannot_encode_it():
    path = CASES / "lexicons/ipa_combining.dict"
    result = CliRunner(charset="cp1252").invoke(main, ["inspect", str(path)])
    assert (result.exit_code, "\\u0" in result.stdout) == (0, True)


def test_a_gzipped_table_is_read_as_a_table(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"label,f\na,1\nb,2\n"))
    assert inspect(tmp_path / "a.csv.gz").content["rows"] == [["a", {"f": 1}], ["b", {"f": 2}]]
