import pytest
from recordings import annotation, put, put_audio, put_grid, rows

from phonokern.core.errors import FileError
from phonokern.corpus.read import read_corpus
from phonokern.formats.labels import LABEL_FORMATS

WORDS = [(0.1, 0.4, "hello"), (0.4, 0.8, "world")]
PHONES = [(0.1, 0.2, "h"), (0.2, 0.3, "e"), (0.3, 0.4, "o"), (0.4, 0.5, "w"), (0.5, 0.8, "d")]


def said(source, need="text"):
    corpus = read_corpus(source, need=need)
    assert not corpus.problems
    return [
        (r.name, u.speaker, round(u.start, 6), round(u.end, 6), u.text)
        for r in corpus.recordings
        for u in r.utterances
    ]


def only(source, need="text"):
    ((utterance,),) = (r.utterances for r in read_corpus(source, need=need).recordings)
    return utterance


@pytest.mark.parametrize(
    ("source", "recordings", "speakers", "timed", "left_out"),
    [
        ("an4/etc/an4_test.fileids", 130, 10, 0, 0),
        ("timit_sample", 160, 16, 160, 0),
        ("librispeech/test", 176, 4, 0, 0),
        ("voxangeles/corpus", 1064, 28, 1064, 1),
    ],
)
def test_real_corpora_are_read_as_they_lie(
    shared_data, source, recordings, speakers, timed, left_out
):
    corpus = read_corpus(shared_data / source, need="text")
    utterances = [one for recording in corpus.recordings for one in recording.utterances]
    assert (len(utterances), len(corpus.problems)) == (recordings, left_out)
    assert len({one.speaker for one in utterances}) == speakers
    assert sum(bool(one.phones) for one in utterances) == timed
    assert all(one.text and not one.text[0].isdigit() for one in utterances)


def test_awkward_paths(tmp_path):
    root = tmp_path / "my corpus"
    for audio, text in [
        ("ana/day 1/Cafe\u0301.WAV", "ana/day 1/café.TXT"),
        ("bo/day 1/a.b.flac", "bo/day 1/a.b.lab"),
        ("../elsewhere/x.wav", "../elsewhere/x.wav.txt"),
    ]:
        root.mkdir(exist_ok=True)
        put_audio(root / audio)
        put(root / text, "words\n")
    for junk in [
        "ana/day 1/._x.wav",
        ".git/x.wav",
        "__MACOSX/x.wav",
        "README.txt",
        "bo/day 1/a.b.mp4",
    ]:
        put(root / junk, "junk")
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / "ana" / "loop").symlink_to(root)
    assert [row[:2] for row in said(root)] == [
        ("ana/day 1/Cafe\u0301", "ana/day 1"),
        ("bo/day 1/a.b", "bo/day 1"),
        ("linked/x", "linked"),
    ]


def test_every_file_left_out_is_accounted_for(tmp_path):
    for name in ["good.wav", "good.flac", "take_01.wav", "blank.wav", "long.wav"]:
        put_audio(tmp_path / name)
    for name in ["good.txt", "take_1.txt", "phone.m4a", "phone.txt"]:
        put(tmp_path / name, "words")
    put(tmp_path / "blank.txt", " \n")
    put_grid(tmp_path / "long.TextGrid", {"phones": [(0, 2, "a")]})
    (tmp_path / "gone.wav").symlink_to("nowhere")
    corpus = read_corpus(tmp_path, need="text")
    causes = {problem.path.name: problem.cause for problem in corpus.problems}
    wanted = {
        "good.flac": "same name as good.wav",
        "take_01.wav": "no transcript",
        "take_1.txt": "belongs to take_01.wav",
        "blank.txt": "empty",
        "long.TextGrid": "past the end",
        "phone.m4a": "convert it",
        "gone.wav": "link",
    }
    assert [recording.name for recording in corpus.recordings] == ["good"]
    assert causes.keys() == wanted.keys()
    assert [name for name in wanted if wanted[name] not in causes[name]] == []


def test_needing_audio_alone_opens_no_transcript(tmp_path):
    put_audio(tmp_path / "s" / "a.wav")
    put(tmp_path / "s" / "a.TextGrid", b"\0broken")
    put(tmp_path / "s" / "x.mlf", b"\0broken")
    assert said(tmp_path, "audio") == [("s/a", "s", 0, 1, None)]


@pytest.mark.parametrize(
    ("typed", "text"), [("0 16000 She had.\n", "She had."), ("10 20 thirty", "10 20 thirty")]
)
def test_timit_sample_numbers_are_dropped_but_spoken_ones_are_not(tmp_path, typed, text):
    put(tmp_path / "a.txt", typed)
    assert only(put_audio(tmp_path / "a.wav")).text == text


@pytest.mark.parametrize("name", ["textgrid", "eaf", "audacity", "htk", "mlf", "ctm", "timit"])
def test_every_label_format_gives_phone_times(tmp_path, name):
    form = LABEL_FORMATS[name]
    put(tmp_path / f"a{form.suffix}", form.dump(annotation({"Phone": PHONES}), "a"))
    put_audio(tmp_path / "a.wav")
    assert rows(row for row in only(tmp_path).phones if row.label) == PHONES


@pytest.mark.parametrize("name", ["textgrid", "eaf", "audacity", "htk", "mlf", "ctm", "wrd"])
def test_every_label_format_gives_words(tmp_path, name):
    form = LABEL_FORMATS[name]
    put(tmp_path / f"a{form.suffix}", form.dump(annotation({"word": WORDS}), "a"))
    utterance = only(put_audio(tmp_path / "a.wav"))
    assert (utterance.text, rows(utterance.words), utterance.phones) == ("hello world", WORDS, ())


def test_one_file_may_label_the_whole_corpus(tmp_path):
    for name in ("s/a", "t/a", "t/b"):
        put_audio(tmp_path / f"{name}.wav")
    put(tmp_path / "all.mlf", '#!MLF!#\n"*/s/a.lab"\nX\n.\n"*/t/a.lab"\nY\n.\n"*/b.lab"\nZ\n.\n')
    put(tmp_path / "phones.ctm", "b 1 0 0.5 z\n")
    assert [row[4] for row in said(tmp_path)] == ["X", "Y", "Z"]
    assert rows(only(tmp_path, "phone_times").phones) == [(0, 0.5, "z")]


def test_blank_phones_give_their_times_but_are_not_trained_on(tmp_path):
    blanks = [(0, 0.25, ""), (0.25, 0.5, ""), (0.5, 1, "")]
    put_grid(tmp_path / "a.TextGrid", {"words": WORDS, "phones": blanks})
    audio = put_audio(tmp_path / "a.wav")
    assert rows(only(audio, "phone_times").phones) == blanks
    assert only(audio).phones == ()


def test_a_half_finished_phone_tier_is_not_taken_for_silence(tmp_path):
    put_grid(tmp_path / "a.TextGrid", {"words": WORDS, "phones": PHONES[:3]})
    assert only(put_audio(tmp_path / "a.wav")).phones == ()


TURNS = {
    "ana": [(0, 1, "hello world"), (4, 5, "bye")],
    "bo": [(2, 3, "yes")],
    "notes": [(0, 5, "x")],
}
ALIGNED = {
    "ana - words": [*WORDS, (3.9, 4.5, "bye")],
    "ana - phones": [*PHONES, (3.9, 4.5, "b")],
    "bo - words": [(2.1, 2.5, "yes")],
    "bo - phones": [(2.1, 2.5, "j")],
    "check": [(0, 1, "doubtful")],
}


@pytest.mark.parametrize(
    ("tiers", "spans"),
    [
        (TURNS, [(0, 1), (2, 3), (4, 5)]),
        (ALIGNED | TURNS, [(0, 1), (2, 3), (3.9, 5)]),
        (ALIGNED, [(0, 0.9), (2, 2.6), (3.8, 4.6)]),
    ],
    ids=["as prepared for MFA", "corrected", "corrected, without utterance tiers"],
)
def test_a_tier_for_each_speaker(tmp_path, tiers, spans):
    put_grid(tmp_path / "a.TextGrid", tiers, 5)
    audio = put_audio(tmp_path / "a.wav", 5)
    lines = [("ana", "hello world"), ("bo", "yes"), ("ana", "bye")]
    assert said(audio) == [
        ("a", s, *span, text) for (s, text), span in zip(lines, spans, strict=True)
    ]
    (recording,) = read_corpus(audio, need="text").recordings
    assert recording.speaker_tiers
    phones = ["".join(row.label for row in one.phones) for one in recording.utterances]
    assert phones == (["heowd", "j", "b"] if "check" in tiers else [""] * 3)


@pytest.mark.parametrize(
    ("tiers", "wanted"),
    [
        ({"ana": [(0, 0.9, "Hello, world")], "words": WORDS}, ("ana", 0, 0.9, "Hello, world")),
        ({"french": [(0, 0.9, "salut monde")], "words": WORDS}, ("s", 0, 1, "hello world")),
        (
            {"ref@A": [(0, 1, "001")], "tx@A": [(0, 0.9, "a b")], "ft@A": [(0, 1, "c")]},
            ("A", 0, 0.9, "a b"),
        ),
        ({"sentence": [(0.2, 0.9, "a b")]}, ("s", 0.2, 0.9, "a b")),
    ],
)
def test_the_transcript_is_told_from_other_tiers(tmp_path, tiers, wanted):
    put_grid(tmp_path / "s" / "a.TextGrid", tiers)
    assert said(put_audio(tmp_path / "s" / "a.wav")) == [("a", *wanted)]


def test_sphinx_brings_its_dictionary_and_fillers(tmp_path):
    for speaker in "st":
        put_audio(tmp_path / "wav" / speaker / "a.flac")
    put(tmp_path / "etc" / "db_train.transcription", "<s> A(2) ++UM++ </s> (a)\nB (a)\n")
    put(tmp_path / "etc" / "db.dic", "A AH\nA(2) EY\n")
    put(tmp_path / "etc" / "db.filler", "++UM++ +UM+\n")
    fileids = put(tmp_path / "etc" / "db_train.fileids", "s/a\nt/a\n")
    assert (
        said(fileids) == said(tmp_path) == [("s/a", "s", 0, 1, "A ++UM++"), ("t/a", "t", 0, 1, "B")]
    )
    assert read_corpus(fileids, need="audio").lexicon.keys() == {"A", "++UM++"}


def test_kaldi_directories_are_read_and_their_commands_are_not_run(tmp_path):
    put_audio(tmp_path / "audio" / "one two.wav", 2)
    data = tmp_path / "data" / "train"
    put(data / "wav.scp", f"r audio/one two.wav\nq touch {tmp_path}/ran |\n")
    put(data / "segments", "u r 0 0.5\nv r 1 -1\nw q 0 1\nx r 1 9\n")
    put(data / "text", "u a\nv b c\nw d\nx e\n")
    put(data / "utt2spk", "u ana\nv bo\n")
    corpus = read_corpus(data, need="text")
    (recording,) = corpus.recordings
    assert [(u.speaker, u.start, u.end, u.text) for u in recording.utterances] == [
        ("ana", 0, 0.5, "a"),
        ("bo", 1, 2, "b c"),
    ]
    assert (recording.name, recording.speaker_tiers) == ("one two", True)
    assert [(p.path.name, p.line) for p in corpus.problems] == [("wav.scp", 2), ("segments", 4)]
    assert "never run" in corpus.problems[0].cause
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('path,speaker,start,end,text\ns/é.wav,Ana,0.25,1,"a, b"\n', "utf-8-sig"),
        (
            "Session 1;;\r\n;;\r\nText;File name;Speaker ID;Start (s);End (s)\r\n"
            "a, b;s\\é.wav;Ana;0,25;1\r\n;;;;\r\n",
            "cp1252",
        ),
        ("audio\tstart\tend\tspeaker\ttranscript\nS/e\u0301\t0:00.25\t\t Ana \ta, b\n", "utf-16"),
    ],
)
def test_a_manifest_as_spreadsheets_save_it(tmp_path, text, encoding):
    put_audio(tmp_path / "s" / "é.wav")
    manifest = put(tmp_path / "list.csv", text.encode(encoding))
    assert said(read_corpus(manifest, encoding="cp1252")) == [("s/é", "Ana", 0.25, 1, "a, b")]


def test_bad_rows_of_a_manifest_are_listed_by_line(tmp_path):
    put_audio(tmp_path / "take1.wav")
    rows_ = ["path,text", "take1.wav,a", "take1.wav,b", "take_1.wav,c", "take1.wav,d, e", ",f"]
    corpus = read_corpus(put(tmp_path / "m.csv", "\n".join(rows_)), need="text")
    causes = {problem.line: problem.cause for problem in corpus.problems}
    assert sorted(causes) == [3, 4, 5, 6]
    assert "is take1.wav meant" in causes[4]


def test_listed_recordings_take_corrections_from_beside_their_audio(tmp_path):
    put_audio(tmp_path / "a.wav", 5)
    put_audio(tmp_path / "forgotten.wav")
    put_grid(tmp_path / "a.TextGrid", ALIGNED, 5)
    put(tmp_path / "manifest.csv", "path,speaker,start,end,text\na,ana,0,1,hi\na,bo,2,3,yes\n")
    corpus = read_corpus(tmp_path, need="text")
    assert [
        (one.text, one.end, one.line, "".join(row.label for row in one.phones))
        for one in corpus.recordings[0].utterances
    ] == [("hi", 1, 2, "heowd"), ("yes", 3, 3, "j")]
    assert [problem.path.name for problem in corpus.problems] == ["forgotten.wav"]


def test_a_place_without_recordings_is_an_error(tmp_path):
    for source, message in [(tmp_path, "no recordings"), (tmp_path / "x", "no such file")]:
        with pytest.raises(FileError, match=message):
            read_corpus(source, need="audio")
