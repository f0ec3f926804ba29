import shutil
import subprocess
import unicodedata
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import annotation, put, rows

from phonokern.core.errors import FileError
from phonokern.formats.labels import LABEL_FORMATS, parse_label_sets, read_label_sets, read_labels
from phonokern.formats.losses import losses
from phonokern.formats.records import Annotation, AudioInfo, Interval, Tier

CASES = Path(__file__).parents[1] / "cases" / "labels"
needs_praat = pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")

pieces = [
    "a",
    "ʃ",
    "é",
    "̃",
    '"',
    "'",
    "\\",
    "1",
    ".",
    "!",
    "<",
    "&",
    "=",
    "#",
    ";;",
    "///",
    "\\101",
]


def label_texts(extra=()):
    text = st.lists(st.sampled_from([*pieces, *extra]), min_size=1, max_size=5).map("".join)
    return text.map(lambda label: unicodedata.normalize("NFC", label).strip()).filter(bool)


@st.composite
def tiers(draw, labels, name=None):
    cuts = sorted(draw(st.sets(st.integers(0, 100_000), min_size=2, max_size=8)))
    spans = [span for i, span in enumerate(pairwise(cuts)) if not i or draw(st.booleans())]
    return Tier(name, tuple(Interval(a / 1000, b / 1000, draw(labels)) for a, b in spans))


def round_trip(source, name):
    form = LABEL_FORMATS[name]
    data = form.dump(source, "speaker/a b")
    (read,) = parse_label_sets(data, Path("x"), form).values()
    return read, losses(source, data, form)


@pytest.mark.parametrize("name", ["textgrid", "eaf"])
@given(st.tuples(tiers(label_texts(" \n\t"), 'a "b"'), tiers(label_texts(" "), "ü <")))
def test_tiered_formats_give_back_what_was_written(name, written):
    read, lost = round_trip(Annotation(written, 100.0), name)
    assert (read.tiers, lost) == (written, [])


@pytest.mark.parametrize("name", ["audacity", "htk", "mlf", "ctm", "timit", "wrd"])
@settings(max_examples=100)
@given(st.data())
def test_one_tier_formats_give_back_what_was_written(name, data):
    tier = data.draw(tiers(label_texts("" if name == "ctm" else [" a"])))
    read, lost = round_trip(Annotation((tier,), 100.0), name)
    assert (read.tiers, lost) == ((tier,), [])


def test_htk_keeps_words_beside_phones_and_a_word_stops_at_a_pause():
    words = [(0, 0.2, "go"), (0.4, 0.6, "2")]
    phones = [(0, 0.1, "g"), (0.1, 0.2, "o"), (0.2, 0.4, "sil"), (0.4, 0.6, "tu")]
    read, _ = round_trip(annotation({"words": words, "phones": phones}), "htk")
    assert [rows(tier.intervals) for tier in read.tiers] == [phones, words]


def test_ctm_carries_confidence():
    read, _ = round_trip(annotation({"words": [(0, 1, "a", 0.25), (1, 2, "b")]}), "ctm")
    assert [row.confidence for row in read.tiers[0].intervals] == [0.25, None]


def test_subtitles_break_at_pauses_and_hold_no_markup():
    said = annotation({"words": [(0, 0.4, "one"), (0.4, 1, "<unk>"), (3661.5, 3662, "two")]})
    assert LABEL_FORMATS["txt"].dump(said, "") == b"one <unk> two\n"
    assert LABEL_FORMATS["srt"].dump(said, "").decode() == (
        "1\n00:00:00,000 --> 00:00:01,000\none ‹unk›\n\n2\n01:01:01,500 --> 01:01:02,000\ntwo\n\n"
    )


def praat(tmp_path, script):
    command = ["praat", "--no-pref-files", "--run", put(tmp_path / "s.praat", script)]
    subprocess.run(command, capture_output=True, check=True)


AWKWARD = {
    "words": [(0.1, 0.5, 'tʃ "x"'), (0.45, 0.8, "runs on"), (0.5, 0.6, "inside"), (0.9, 0.9, "p")],
    "blank": [(0, 0.3, ""), (0.3, 0.6, ""), (0.6, 1, "")],
    "thirds": [(1e-5, 0.1 + 0.2, "a\nb"), (0.3, 1 / 3, "! c")],
}


@needs_praat
@pytest.mark.parametrize("form", ["text", "short text", "chronological text"])
def test_praat_finds_the_intervals_that_we_wrote_and_we_find_its(tmp_path, form):
    sources = [annotation(AWKWARD)] + [
        read_labels(path, encoding="cp1252")
        for path in sorted(CASES.iterdir())
        if path.name != "half_saved.TextGrid"
    ]
    script = ""
    for i, source in enumerate(sources):
        put(tmp_path / f"{i}.TextGrid", LABEL_FORMATS["textgrid"].dump(source, ""))
        script += f'Read from file: "{i}.TextGrid"\nSave as {form} file: "{i}.praat.TextGrid"\n'
    praat(tmp_path, script)
    for i, source in enumerate(sources):
        ours, praats = (read_labels(tmp_path / f"{i}{end}.TextGrid") for end in ("", ".praat"))
        assert [(t.name, rows(t.intervals), rows(t.blanks)) for t in ours.tiers] == [
            (t.name, rows(t.intervals), rows(t.blanks)) for t in praats.tiers
        ]
        assert sorted(row.label for tier in praats.tiers for row in tier.intervals) == sorted(
            row.label for tier in source.tiers for row in tier.intervals
        )


def test_what_a_textgrid_cannot_hold_is_moved_and_reported():
    read, lost = round_trip(annotation(AWKWARD), "textgrid")
    assert [(tier.name, rows(tier.intervals)) for tier in read.tiers[:3]] == [
        ("words", [(0.1, 0.45, 'tʃ "x"'), (0.45, 0.8, "runs on")]),
        ("words (overlap)", [(0.5, 0.6, "inside")]),
        ("words (points)", [(0.9, 0.9, "p")]),
    ]
    assert rows(read.tier("blank").blanks) == AWKWARD["blank"]
    assert "1 had their end moved" in lost[0]
    assert len(lost) == 3


GRID = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\n0 1 <exists> 1\n"IntervalTier" "a" 0 1\n'
)


@pytest.mark.parametrize(
    "text",
    [
        GRID + '1 ! one "interval" 7\n0 0.5 "x"',
        GRID + 'size=1 xmin=0 xmax=0,5 text="x"',
        '"ooTextFile short"\n"TextGrid"\n0 1 <exists> 1 "IntervalTier" "a" 0 1 1 +0 .5 " x "',
    ],
)
def test_textgrids_as_people_and_old_programs_type_them(tmp_path, text):
    assert rows(read_labels(put(tmp_path / "a.txt", text)).tiers[0].intervals) == [(0, 0.5, "x")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.TextGrid", GRID + '1\n0.5 0.2 "x"', "line 6: the interval ends"),
        ("a.TextGrid", GRID + '1\n0 0.5 "x"\n0.5 1 "y"', "line 7: more follows"),
        ("a.TextGrid", GRID + '1\n0 0.5 "x', "line 6: expected text"),
        ("a.TextGrid", GRID + '999999999999\n0 0.5 "x"', "truncated"),
        ("a.TextGrid", '"ooTextFile" "Pitch 1"', "not a TextGrid"),
        ("a.TextGrid", "ooBinaryFile\x08TextGrid", "Save as text file"),
        ("a.mlf", '#!MLF!#\n"*/a.lab"\n0 100000 a\n', "line 2: is truncated"),
        ("a.mlf", '#!MLF!#\n"*" -> "/labels"\n', "not followed"),
        ("a.ctm", "u 1 0 1 new york", "cannot hold a space"),
        ("a.phn", "0 5 a\n0.5 0.7 b", "line 2: expected a first sample"),
        ("a.eaf", "<ANNOTATION_DOCUMENT>\n<TIER>", "line 2: the XML is truncated"),
    ],
)
def test_faults_are_named_with_their_line(tmp_path, name, text, message):
    with pytest.raises(FileError, match=message):
        read_labels(put(tmp_path / name, text))


def test_elan_times_follow_the_media_offset_and_subdivisions(tmp_path):
    def aligned(name, first, last):
        slots = f'TIME_SLOT_REF1="{first}" TIME_SLOT_REF2="{last}"'
        return note("ALIGNABLE_ANNOTATION", name, slots)

    def note(tag, name, links):
        value = f"<ANNOTATION_VALUE>{name}</ANNOTATION_VALUE>"
        return f'<ANNOTATION><{tag} ANNOTATION_ID="{name}" {links}>{value}</{tag}></ANNOTATION>'

    document = f"""<ANNOTATION_DOCUMENT><HEADER>
        <MEDIA_DESCRIPTOR MEDIA_URL="v.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="9000"/>
        <MEDIA_DESCRIPTOR MEDIA_URL="a.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="500"/></HEADER>
        <TIME_ORDER><TIME_SLOT TIME_SLOT_ID="s" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="m"/>
        <TIME_SLOT TIME_SLOT_ID="e" TIME_VALUE="1000"/></TIME_ORDER>
        <TIER TIER_ID="morphs" PARENT_REF="words">
        {note("REF_ANNOTATION", "m2", 'ANNOTATION_REF="w2" PREVIOUS_ANNOTATION="m1"')}
        {note("REF_ANNOTATION", "m1", 'ANNOTATION_REF="w2"')}</TIER>
        <TIER TIER_ID="words" PARENT_REF="tx">{aligned("w1", "s", "m")}{aligned("w2", "m", "e")}
        </TIER><TIER TIER_ID="tx">{aligned("u", "s", "e")}</TIER></ANNOTATION_DOCUMENT>"""
    assert [rows(t.intervals) for t in read_labels(put(tmp_path / "a.eaf", document)).tiers] == [
        [(1, 1.25, "m1"), (1.25, 1.5, "m2")],
        [(0.5, 1, "w1"), (1, 1.5, "w2")],
        [(0.5, 1.5, "u")],
    ]


def test_a_lab_file_may_be_a_transcript_or_count_in_seconds(tmp_path):
    assert read_labels(put(tmp_path / "a.lab", "1 2 three\n")).text == "1 2 three"
    in_seconds = read_labels(put(tmp_path / "a.lab", "0 0.25 r\\\n0.25 1 a\n///\n0 1 b\n"))
    assert rows(in_seconds.tiers[0].intervals) == [(0, 0.25, "r\\"), (0.25, 1, "a")]


def test_a_master_label_file_holds_many_recordings(tmp_path):
    path = put(tmp_path / "a.mlf", '#!MLF!#\n"*/s/a.lab"\nONE\nTWO\n.\n"b.rec"\n0 100000 x\n.\n')
    found = read_label_sets(path)
    assert (found["s/a"].text, rows(found["b"].tiers[0].intervals)) == ("ONE TWO", [(0, 0.01, "x")])


@pytest.mark.parametrize("last_sample", [16000, 44100])
def test_timit_samples_are_the_audios_unless_it_was_resampled(tmp_path, last_sample):
    path = put(tmp_path / "a.phn", f"0 {last_sample} h#")
    assert read_labels(path, AudioInfo(1.0, 44100, 1)).end == 1
