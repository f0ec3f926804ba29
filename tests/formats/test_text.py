import unicodedata
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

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


@pytest.mark.parametrize("text", ["é", "été", "l’été à côté", "Müller\tm Y l 6", "ñu", "så är"])
def test_windows_1252_is_read(text):
    assert decode_text(text.encode("cp1252"), PATH) == text


@pytest.mark.parametrize(
    "data", ["привет как дела".encode("cp1251"), "no mark".encode("utf-16-le"), bytes(range(256))]
)
def test_other_bytes_are_refused_rather_than_garbled(data):
    with pytest.raises(FileError, match="save it as UTF-8"):
        decode_text(data, PATH)


def test_lines_keep_their_numbers_across_blocks():
    text = "a\n" + "\n" * 3_000_000 + " b \n\nc"
    assert list(filled_lines(text)) == [(1, "a"), (3_000_002, "b"), (3_000_004, "c")]
