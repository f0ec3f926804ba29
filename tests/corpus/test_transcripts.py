"""Transcripts and labels in the layouts that other programs write."""

from pathlib import PureWindowsPath

import pytest
from recordings import put, put_audio, rows

from phonokern import PhonokernError, read_corpus, read_labels
from phonokern.corpus.listing import recording_names


def read(tmp_path, text, name="a.txt"):
    put(tmp_path / "s" / name, text)
    return read_corpus(put_audio(tmp_path / "s" / "a.wav", 5)).recordings[0]


@pytest.mark.parametrize(
    "table",
    [
        'B\tBo\t2.25\t4.5\t"yes" sir\nA\tAna\t0.5\t2\twe, too\n',
        'Code\tName\tOnset\tOffset\tText\r\n2\tBo\t2,25\t4,5\t"""yes"" sir"\r\n'
        '\r\n1\tAna\t0,5\t2\t"we, too"',
        'Bo\t\t2250\t4500\t2250\t"yes" sir\nAna\t\t500\t2000\t1500\twe, too\n',
        'Bo\t00:00:02.250\t2.25\t00:00:04.500\t4.5\t"yes" sir\n'
        "Ana\t00:00:00.500\t0.5\t00:00:02.000\t2.0\twe, too",
        'Bo\t2.25\t4.5\t"yes" sir\nAna\t0.5\t2\twe, too\nAna\t4.6\t4.9\t\n',
        'B  Bo  2.25  4.5  "yes" sir\nA Ana 0.5 2.0 we, too\n',
        'who\tfrom\tto\ttext\tnote\nBo\t2.25\t4.5\t"yes" sir\tloud\nAna\t0.5\t2\twe, too\t\n',
        'B,Bo,2.25,4.5,"""yes"" sir"\nA,Ana,0.5,2.0,"we, too"\n',
    ],
    ids=[
        "FAVE",
        "from Excel",
        "ELAN, ms",
        "ELAN, two forms",
        "four columns",
        "spaces",
        "notes",
        "commas",
    ],
)
def test_a_table_of_turns_gives_speakers_and_times(tmp_path, table):
    recording = read(tmp_path, table)
    assert recording.speakers == ("Bo", "Ana")
    assert [(u.speaker, u.start, u.end, u.text) for u in recording.utterances] == [
        ("Ana", 0.5, 2, "we, too"),
        ("Bo", 2.25, 4.5, '"yes" sir'),
    ]


@pytest.mark.parametrize("line", [1, 2, 3])
def test_a_bad_row_of_turns_is_named(tmp_path, line):
    lines = [f"A\tAna\t{'soon' if n == line else n}\t{n + 1}\tone\n" for n in (1, 2, 3)]
    with pytest.raises(PhonokernError, match=f"line {line}.*'soon'"):
        read(tmp_path, "".join(lines))


@pytest.mark.parametrize("name", ["a.txt", "a.lab"])
@pytest.mark.parametrize(
    ("typed", "spoken"),
    [
        ("JOHN: We saw it.\nMARY: Yes: a boat.", "We saw it. Yes: a boat."),
        ("INTERVIEWER: go on", "go on"),
        ("Mary Ann: one\ntwo\nSpeaker 2:\nthree", "one two three"),
        ("*CHI:\tmore\n*MOT:\tno", "more no"),
        ("[00:01] Ana: one\nBo (0:03): two", "one two"),
        ("ana: one\nbo: two", "one two"),
        ("张三：你好\n李四：再见", "你好 再见"),
        (">> JOHN: one\n>> MARY: two", "one two"),
        ("- John: one\n- Mary: two", "one two"),
        ("1. JOHN: one\n2. MARY: two", "one two"),
        ("**John:** one\n[Mary]: two", "one two"),
        ("JOHN:One\nMARY:two", "One two"),
        ("John:\nWe saw it.\nA boat.", "We saw it. A boat."),
        ("Ka:\nte\nlani", None),
        ("Ka:\nte alo:ha", None),
        ("He said:\ngo on", None),
        ("ka:\nta:\nma:", None),
        ("ALO:HA\nKAN:A", None),
        ("Ka:\nTA:\nMa:", None),
        ("ka: te alo:ha\nma: lani:", None),
        ("Ka: te alo:ha\nMa: lani", None),
        ("Listen: it rains", None),
        ("A: t i: S", None),
        ("un\n" * 9 + "Alors : deux\nBon : trois", None),
        ("He said: go\nShe said: no", None),
        ("at 10:30 we left", None),
    ],
)
def test_names_before_lines_are_not_speech(tmp_path, name, typed, spoken):
    recording = read(tmp_path, typed, name)
    assert recording.utterances[0].text.split() == (spoken or typed).split()
    names = dict(recording.utterances[0].turns)
    assert (len(names), len(recording.warnings)) in ([(2, 0), (0, 1)] if spoken else [(0, 0)])


def test_a_name_holds_until_the_next_whatever_its_case(tmp_path):
    (one,) = read(tmp_path, "tape one\nINT: so\nMary: yes\nand no\nINT:\nMARY: well").utterances
    assert [(name, text.split()) for name, text in one.turns] == [
        ("s", ["tape", "one"]),
        ("INT", ["so"]),
        ("Mary", ["yes", "and", "no"]),
        ("Mary", ["well"]),
    ]


def test_a_name_that_may_be_a_word_is_named(tmp_path):
    dialogue = "Ana: one\nBo: two\n" * 3
    assert not read(tmp_path, dialogue + "CHILD: three").warnings
    (warning,) = read(tmp_path, dialogue + "Look: three").warnings
    assert warning.cause.startswith("Look: ")


def test_a_second_transcript_with_other_words_is_named(tmp_path):
    put(tmp_path / "s" / "a.lab", "one two")
    assert not read(tmp_path, "One, two.").warnings
    assert [warning.path.name for warning in read(tmp_path, "three").warnings] == ["a.txt"]


def test_names_in_timed_labels_are_speakers(tmp_path):
    recording = read(tmp_path, "0\t1\tJO: one two\n1\t2\tBO: three\n2\t3\tand four\n")
    found = [(one.speaker, one.text) for one in recording.utterances]
    assert found == [("JO", "one two"), ("BO", "three"), ("BO", "and four")]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("#\n0.2 125 pau\n0.3 125 ao\n", [(0, 0.2, "pau"), (0.2, 0.3, "ao")]),
        ("0.2 26 pau\n0.3 26 ao\n", [(0, 0.2, "pau"), (0.2, 0.3, "ao")]),
        ("signal a\nseparator ;\nnfields 2\n#\n  0.2  -1\n  0.3  121 ao; *\n", [(0.2, 0.3, "ao")]),
        (
            "0 1000000 s2 -1.0 sil -5.0 SIL\n1000000 2000000 s3 -1.0\n"
            "2000000 3000000 s2 -9.0 ah -3.0 A\n",
            [(0, 0.2, "sil"), (0.2, 0.3, "ah")],
        ),
        (
            "0 1000000 t[2]\n1000000 2000000 t[3]\n2000000 3000000 t[2]\n",
            [(0, 0.2, "t"), (0.2, 0.3, "t")],
        ),
    ],
    ids=["ESPS", "ESPS without a header", "ESPS with fields", "HTK states", "HTS states"],
)
def test_lab_files_give_their_phones(tmp_path, text, wanted):
    assert rows(read_labels(put(tmp_path / "a.lab", text)).tiers[0].intervals) == wanted


def test_the_first_of_ctm_alternatives_is_read(tmp_path):
    lines = [
        "0 1 so",
        "* * <ALT_BEGIN>",
        "1 1 um",
        "* * <ALT>",
        "1 1 uh",
        "* * <ALT_END>",
        "2 1 yes",
    ]
    labels = read_labels(put(tmp_path / "a.ctm", "".join(f"a 1 {line}\n" for line in lines)))
    assert [row.label for row in labels.tiers[0].intervals] == ["so", "um", "yes"]


@pytest.mark.parametrize(
    "texts",
    [
        ('"Hello', "so", 'bye"'),
        ('"Hi," she said', 'a 5" nail', '"'),
        ('"', '"', "x"),
        ('"a', "b", "c"),
    ],
)
def test_stray_quotes_in_a_tsv_are_text(tmp_path, texts):
    lines = [f"{put_audio(tmp_path / f'{n}.wav').name}\t{text}" for n, text in enumerate(texts)]
    corpus = read_corpus(put(tmp_path / "m.tsv", "\n".join(["path\tsentence", *lines])))
    assert tuple(one.utterances[0].text for one in corpus.recordings) == texts


def test_a_quote_that_swallows_rows_of_a_csv_is_named(tmp_path):
    put_audio(tmp_path / "a.wav")
    corpus = read_corpus(put(tmp_path / "m.csv", 'path,text\na.wav,"one\nb.wav,two"\n'))
    assert [(problem.line, "quote" in problem.cause) for problem in corpus.problems] == [(2, True)]


def test_a_list_may_span_windows_drives():
    paths = list(map(PureWindowsPath, ["C:/a/x.wav", "D:/a/x.wav", "//nas/field/x.wav"]))
    base, names = recording_names(paths, PureWindowsPath("C:/a"))
    assert (base, list(names.values())) == (None, ["C/a/x", "D/a/x", "nas/field/x"])
    assert recording_names(paths[1:2], PureWindowsPath("C:/a"))[1] == {paths[1]: "x"}


@pytest.mark.parametrize("name", ["a.txt", "a.phn", "a.phones"])
def test_esps_labels_are_known_by_their_header(tmp_path, name):
    labels = read_labels(put(tmp_path / name, "signal a\r\n#\r\n0.2 121 h\r\n0.3 121 ao\r\n"))
    assert rows(labels.tiers[0].intervals) == [(0, 0.2, "h"), (0.2, 0.3, "ao")]


def test_a_speakers_column_after_the_times_is_not_speech(tmp_path):
    with pytest.raises(PhonokernError, match=r"line 1.*speaker"):
        read(tmp_path, "0.5\t2.0\tAna\twe saw\n2.5\t4.0\tBo\tyes\n")


def test_a_name_that_is_typed_in_two_ways_is_one_speaker(tmp_path):
    assert read(tmp_path, "A\tAna\t0.5\t1\tone\nA\tANA.\t2\t3\ttwo\n").speakers == ("Ana",)
