import pytest
from recordings import put

from phonokern.core.errors import FileError
from phonokern.formats.lexicon import read_lexicon


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("a 1 x y\nb 1 z\n", {"a": [("x y", 1)], "b": [("z", 1)]}),
        (
            "a\t1 x y\nb\t0.5\t1 z\nc\tz\n",
            {"c": [("z", 1)], "a": [("1 x y", 1)], "b": [("1 z", 0.5)]},
        ),
        ("a\t1\tx y\nb\tz\n", {"a": [("x y", 1)], "b": [("z", 1)]}),
        ("a\t1\t0\t0\t0\tx\nb\tz\n", {"a": [("x", 1)], "b": [("z", 1)]}),
        ("a\t0,25\t2 9\n", {"a": [("2 9", 0.25)]}),
        ("a\tx\ty\tz\n", {"a": [("x y z", 1)]}),
        ("a 0.2 x\na 0.7 x\na(2) 0.1 y\n", {"a": [("x", 0.7), ("y", 0.1)]}),
        ("new york\tn u\n", {"new york": [("n u", 1)]}),
        ("route 66\tr u\n#\th\n", {"route 66": [("r u", 1)], "#": [("h", 1)]}),
        (
            "a\t0.99\t0.1\t1.0\t1.0\tə\nb\t1\t1\t1\t1\tb i\nc\t0.5\t0.2\ts i\nd\t1\t0\t2\td\n",
            {"a": [("ə", 0.99)], "b": [("b i", 1)], "c": [("s i", 0.5)], "d": [("d", 1)]},
        ),
        (
            "a 0.5 0.2 x\nb 1 0.1 1.2 2 y\nc 0.3 0.1 9 z\n",
            {"a": [("x", 0.5)], "b": [("y", 1)], "c": [("9 z", 0.3)]},
        ),
        ("word,phones\nnew york,n u\n", {"new york": [("n u", 1)]}),
        ("a\t1E+00\t5E-01\tx\n", {"a": [("x", 1)]}),
        ("word\tphones\tgloss\ncat\tk a t\ta pet\n", {"cat": [("k a t", 1)]}),
        ("Pets\nno,IPA,prob,word\n1,k a t,0.5,cat\n", {"cat": [("k a t", 0.5)]}),
        ("word\tphones\ncat\tk\ta\tt\n", {"cat": [("k a t", 1)]}),
        (
            "zoo z u\ncat\tk a t\nox\to\n",
            {"zoo": [("z u", 1)], "cat": [("k a t", 1)], "ox": [("o", 1)]},
        ),
        ("word,phones\ncat,k a t\n", {"cat": [("k a t", 1)]}),
        ('"Word";"IPA"\n"cat";"/k a t/"\n', {"cat": [("k a t", 1)]}),
        ("# by Ana\ncat [k a t]\n\\'em @ m\n", {"cat": [("k a t", 1)], "'em": [("@ m", 1)]}),
        (
            "1,000 w a n\n<s> h#\nr\\a r\\ a\n",
            {"1,000": [("w a n", 1)], "<s>": [("h#", 1)], "r\\a": [("r\\ a", 1)]},
        ),
        ("cafe\u0301 k e\u0301\ncafé k é\n", {"café": [("k é", 1)]}),
    ],
)
def test_layouts(tmp_path, text, wanted):
    lexicon = read_lexicon(put(tmp_path / "d", text))
    assert {w: [(" ".join(p), x) for p, x in v] for w, v in lexicon.items()} == wanted


@pytest.mark.parametrize(
    "line",
    ["b 0.5", "b 2.5 x", "b 0.5 x 0.1", "b NaN 0.1 x", "b # to do", "b //", "b\tx y\ta gloss"],
)
def test_a_bad_line_is_an_error_or_is_listed(tmp_path, line):
    path, problems = put(tmp_path / "d", f"a x\n{line}\nc y\n"), []
    with pytest.raises(FileError, match="line 2"):
        read_lexicon(path)
    assert list(read_lexicon(path, problems)) == ["a", "c"]
    assert [problem.line for problem in problems] == [2]


@pytest.mark.parametrize("title", ["My dictionary of Foo", "Wort\tAussprache", "Foo (2024)"])
@pytest.mark.parametrize("gap", ["\t", " "])
def test_a_title_is_named_and_is_no_entry(tmp_path, caplog, title, gap):
    text = f"{title}\ncat{gap}k a t\ndog{gap}d o g\n"
    assert list(read_lexicon(put(tmp_path / "d", text))) == ["cat", "dog"]
    assert "line 1" in caplog.text


@pytest.mark.parametrize("text", ["<unk> SPOKEN_NOISE\na x\nb y\n", "a iang\nb uang\nc y\n"])
def test_long_phones_make_no_title(tmp_path, text):
    assert len(read_lexicon(put(tmp_path / "d", text))) == 3


@pytest.mark.parametrize("gap", ["\t", " ", ",", ";"])
def test_swapped_columns_are_named_unless_they_are_headed(tmp_path, gap):
    entries = {"stop": "S T AA P", "tops": "T AA P S", "pots": "P AA T S", "a": "AH"}
    text = "".join(f"{phones}{gap}{word}\n" for word, phones in entries.items())
    with pytest.raises(FileError, match="line 1: has the phones before the word"):
        read_lexicon(put(tmp_path / "d", text))
    if gap != " ":
        found = read_lexicon(put(tmp_path / "d", f"phones{gap}word\n{text}"))
        assert {word: " ".join(ways[0].phones) for word, ways in found.items()} == entries


@pytest.mark.parametrize(
    "text", ["你 n i3\n好 h ao3\n吗 m a5\n", "a b c\nb a c\nc a b\n", "new york\tn u\nso on\ts o\n"]
)
def test_short_or_spaced_words_do_not_pass_for_phones(tmp_path, text):
    assert len(read_lexicon(put(tmp_path / "d", text))) == text.count("\n")
