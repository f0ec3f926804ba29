import inspect
import json
import unicodedata
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

import phonokern
from phonokern.cli.main import main
from phonokern.core.encoding import using_code_page
from phonokern.core.errors import FileError
from phonokern.formats.text import decode_text, filled_lines

PATH = Path("x")
letters = st.characters(exclude_categories=["Cs"], exclude_characters="\0\r\ufeff\x1a")


@settings(max_examples=300)
@given(st.text(letters), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@example("f1,f2\n−1.5,hôd\n", "utf-8")
@example("ǃʘ t͡ʃ ə̃́ ˥˥ !!!", "utf-8")
@example("+/v8 # coding: cp1252 é", "utf-8")
def test_unicode_is_read_as_it_was_written_however_odd(text, encoding):
    assert decode_text(text.encode(encoding), PATH) == unicodedata.normalize("NFC", text)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("l’été à côté", "cp1252"),
        ("мы идём на горе", "cp1251"),
        ("ılık ışık güzel", "cp1254"),
        ("čaj", "cp1250"),
        ("été", "mac_roman"),
        ("こんにちは", "shift_jis"),
    ],
)
def test_a_code_page_is_refused_until_it_is_named(text, encoding):
    data = f"first\n{text}".encode(encoding)
    with pytest.raises(FileError, match=r"x, line 2: is not text in UTF-8.*--encoding"):
        decode_text(data, PATH)
    with using_code_page(encoding):
        assert decode_text(data, PATH) == f"first\n{text}"
        assert decode_text(text.encode(), PATH) == decode_text(text.encode("utf-16"), PATH) == text


def test_commands_and_functions_take_the_code_page_for_one_call(tmp_path):
    path = tmp_path / "my.dict"
    path.write_bytes("дом d o m\n".encode("cp1251"))
    assert list(phonokern.read_lexicon(path, encoding="cp1251")) == ["дом"]
    run = CliRunner().invoke
    listed = run(main, ["inspect", str(path), "--json", "--encoding", "cp1251"]).output
    assert list(json.loads(listed)["words"]) == ["дом"]
    assert "--encoding" in run(main, ["inspect", str(path)]).output
    assert "is not an encoding" in run(main, ["inspect", str(path), "--encoding", "hex"]).output


def test_every_function_that_reads_text_takes_an_encoding():
    others = {"demo", "read_audio", "read_libsvm_model", "dump_libsvm_model"}
    for name in set(phonokern.__all__) - others:
        if inspect.isfunction(function := getattr(phonokern, name)):
            assert "encoding" in inspect.signature(function).parameters, name


@pytest.mark.parametrize(
    "data", ["привет как дела".encode("cp1251"), "no mark".encode("utf-16-le"), bytes(range(256))]
)
def test_other_bytes_are_refused_rather_than_garbled(data):
    with pytest.raises(FileError, match="save it as UTF-8"):
        decode_text(data, PATH)


def test_lines_keep_their_numbers_across_blocks():
    text = "a\n" + "\n" * 3_000_000 + " b \n\nc"
    assert list(filled_lines(text)) == [(1, "a"), (3_000_002, "b"), (3_000_004, "c")]
