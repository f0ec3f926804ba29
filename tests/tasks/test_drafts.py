"""The field linguist's round: draft, edit in ELAN, train again, draft again."""

import re
import shutil
from itertools import chain
from xml.etree import ElementTree

import pytest
from conversations import join, sentences, speaker_at
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid
from rapidfuzz.distance import Levenshtein

import phonokern
from phonokern.core.errors import PhonokernError
from phonokern.corpus.drafts import is_unedited, marked, users_text, without_unedited_results
from phonokern.formats.elan_writing import dump_elan
from phonokern.formats.records import Annotation, Tier

VOICES = "voice09", "voice10"
MARK = re.compile(r" \[draft:[0-9a-f]{4}\]$")
WORDS = st.lists(st.text("aáεŋ'", min_size=1), min_size=1).map(" ".join)


@pytest.fixture(scope="module")
def model(demo):
    return phonokern.SpeechModel.load(demo.folder / "synthetic.model")


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    path = tmp_path_factory.mktemp("talk") / "talk.wav"
    return path, join(sentences(VOICES, 10, "test"), path)


@pytest.fixture(scope="module")
def draft(model, talk, tmp_path_factory):
    out = tmp_path_factory.mktemp("draft")
    return phonokern.recognize(model, talk[0], out, format="eaf").paths["talk"]


def corpus_with(talk, folder, name="talk.eaf"):
    folder.mkdir(exist_ok=True)
    shutil.copy(talk[0], folder)
    return folder / name


def edited(draft, target, tier, change):
    """Change the labels of a tier as ELAN would, leaving the rest of the document alone."""
    tree = ElementTree.parse(draft)
    for number, value in enumerate(tree.findall(f"TIER[@TIER_ID='{tier}']//ANNOTATION_VALUE")):
        value.text = change(number, value.text)
    tree.write(target, "UTF-8")


def texts(corpus):
    found = phonokern.read_corpus(corpus)
    return [(one.speaker, one.text) for own in found.recordings for one in own.utterances]


def word_error(truth, rows):
    said = " ".join(row.label for row in truth).split()
    found = " ".join(MARK.sub("", row.label) for row in rows).split()
    return Levenshtein.distance(said, found) / len(said)


@given(WORDS, WORDS)
def test_a_mark_tells_whether_its_words_were_edited(text, other):
    label = marked(text)
    assert is_unedited(label.replace(" ", "  ").replace("á", "a\u0301") + " ")
    assert is_unedited(f"{other} x {label} x {marked(other)}")  # merged in ELAN
    assert users_text(f"{label} {other}") == f"{text} {other}"
    assert users_text(f"x{label}") == f"x{text}"


def test_the_checksum_is_the_one_that_files_already_hold():
    assert marked("we saw the boat") == "we saw the boat [draft:0a0d]"


def test_each_speaker_gets_a_tier_of_marked_sentences_beside_the_words(talk, draft):
    labels, truth = phonokern.read_labels(draft), talk[1]
    assert [tier.name for tier in labels.tiers] == ["words", "phones", "Speaker 1", "Speaker 2"]
    for tier, voice in zip(labels.tiers[2:], VOICES, strict=True):
        assert [speaker_at(truth, row) for row in tier.intervals] == [voice] * 10
        assert all(MARK.search(row.label) for row in tier.intervals)
        assert word_error(truth[voice], tier.intervals) < 0.25
    assert (
        word_error(
            sorted(chain(*truth.values())),
            labels.tier("words").intervals,
        )
        < 0.25
    )


def test_a_short_recording_is_recognised_as_it_is_without_diarising(model):
    path = sentences(VOICES, 1, "test")[0]
    (found,) = phonokern.recognize(model, path).annotations.values()
    assert [tier.name for tier in found.tiers] == ["words", "phones"]
    assert [found] == list(phonokern.recognize(model, path, diarize=False).annotations.values())


@pytest.mark.parametrize("saved_by", ["a copy", "an XML editor", "praatio", "a spreadsheet"])
def test_unedited_drafts_are_no_transcript_whoever_saved_them(talk, draft, tmp_path, saved_by):
    target = corpus_with(talk, tmp_path / "corpus")
    if saved_by == "a copy":
        shutil.copy(draft, target)
    elif saved_by == "an XML editor":
        edited(draft, target, "Speaker 1", lambda _, text: f"{text}\n")
    elif saved_by == "praatio":
        phonokern.convert(draft, tmp_path / "talk.TextGrid")
        grid = textgrid.openTextgrid(str(tmp_path / "talk.TextGrid"), False)
        grid.renameTier("Speaker 1", "Ana")
        grid.save(str(target.with_suffix(".TextGrid")), "short_textgrid", True)
    else:
        rows = phonokern.read_labels(draft).tier("Speaker 1").intervals
        lines = [f"talk.wav,{start},{end},{label}" for start, end, label, _ in rows]
        target.with_name("manifest.csv").write_text("\n".join(["audio,start,end,text", *lines]))
    assert not texts(target.parent)
    with pytest.raises(phonokern.PhonokernError):
        phonokern.train(target.parent, tmp_path / "model", only="aligner")


def test_edited_and_approved_drafts_alone_are_the_transcript(talk, draft, tmp_path, caplog):
    rows = phonokern.read_labels(draft).tier("Speaker 2").intervals
    changes = {0: lambda text: f"oh {text}", 3: lambda text: MARK.sub("", text)}
    edited(draft, corpus_with(talk, tmp_path), "Speaker 2", lambda n, t: changes.get(n, str)(t))
    (recording,) = phonokern.read_corpus(tmp_path).recordings
    assert [(one.speaker, one.start, one.end, one.text) for one in recording.utterances] == [
        ("talk/Speaker 2", *rows[0][:2], MARK.sub("", f"oh {rows[0].label}")),
        ("talk/Speaker 2", *rows[3][:2], MARK.sub("", rows[3].label)),
    ]
    assert not any(one.words or one.phones for one in recording.utterances)
    assert "18 draft(s) are unedited" in caplog.text


@pytest.mark.parametrize("format", ["eaf", "textgrid"])
def test_drafting_again_keeps_the_edits_and_renews_the_rest(model, talk, draft, tmp_path, format):
    target = corpus_with(talk, tmp_path / "corpus")
    stale = {0: f"mine{marked('')}", 1: marked("an older draft")}
    edited(draft, target, "Speaker 1", lambda n, text: stale.get(n, text))
    if format == "textgrid":
        phonokern.convert(target, target.with_suffix(".TextGrid"))
        target.unlink()
    again = phonokern.recognize(model, target.parent, tmp_path / "out", format=format)
    before, after = phonokern.read_labels(draft), phonokern.read_labels(again.paths["talk"])
    for name in ("Speaker 1", "Speaker 2"):
        old, new = before.tier(name).intervals, after.tier(name).intervals
        assert [row[:2] for row in new] == [row[:2] for row in old]
    first, *others = after.tier("Speaker 1").intervals
    assert first.label == "mine"
    assert word_error(talk[1]["voice09"][1:], others) < 0.25
    assert not [tier.name for tier in after.tiers if "(" in tier.name]


def test_a_partly_transcribed_file_gets_only_its_blanks_and_gaps_filled(model, talk, tmp_path):
    def widened(row, label):
        return row._replace(
            start=round(row.start - 0.1, 3), end=round(row.end + 0.1, 3), label=label
        )

    truth, target = talk[1], corpus_with(talk, tmp_path / "corpus")
    typed = [widened(row, f"{n} typed by hand") for n, row in enumerate(truth["voice10"][:3])]
    blank = widened(truth["voice10"][5], "")
    gloss = Tier("translation", (typed[0]._replace(label="a translation"),), parent="tx@Bo")
    tiers = Tier("tx@Bo", (*typed, blank), participant="Bo"), gloss
    target.write_bytes(dump_elan(Annotation(tiers, 60), "talk"))
    result = phonokern.recognize(model, target.parent, tmp_path / "out", format="eaf")
    after = phonokern.read_labels(result.paths["talk"])
    own, other = after.tier("tx@Bo").intervals, after.tier("Speaker 1").intervals
    assert (list(own[:3]), own[5][:2]) == (typed, blank[:2])
    assert after.tier("translation").intervals == gloss.intervals
    assert word_error(truth["voice10"][3:], own[3:]) < 0.25
    assert word_error(truth["voice09"], other) < 0.25
    shutil.copy(result.paths["talk"], target)
    assert texts(target.parent) == [("Bo", row.label) for row in typed]


@pytest.mark.parametrize("format", ["eaf", "textgrid"])
def test_recognised_words_never_correct_a_transcript(model, talk, draft, tmp_path, caplog, format):
    target = corpus_with(talk, tmp_path / "corpus")
    for source, tier in ((draft, "Speaker 1"), (target, "Speaker 2")):
        edited(source, target, tier, lambda _, text: f"{MARK.sub('', text)} goat")
    said = " ".join(text for _, text in texts(target.parent)).split()
    result = phonokern.recognize(model, target.parent, tmp_path / "out", format=format)
    target.unlink()
    shutil.copy(result.paths["talk"], target.parent)
    (found,) = phonokern.align(model, target.parent).annotations.values()
    words = sorted(row for t in found.tiers if t.name.endswith("words") for row in t.intervals)
    assert [row.label for row in words] == said
    assert "is used" not in caplog.text


def test_turns_from_diarize_are_drafted_and_are_no_transcript(model, talk, tmp_path):
    turns = phonokern.diarize(talk[0], tmp_path / "turns").paths["talk"]
    target = corpus_with(talk, tmp_path / "corpus", "talk.TextGrid")
    target.write_text(turns.read_text("utf-8").replace("Speaker 1", "Ana"), "utf-8")
    assert not texts(target.parent)
    result = phonokern.recognize(model, target.parent, tmp_path / "out")
    rows = phonokern.read_labels(result.paths["talk"]).tier("Ana").intervals
    assert word_error(talk[1]["voice09"], rows) < 0.25


@pytest.mark.parametrize("format", ["textgrid", "eaf"])
def test_a_short_result_trains_only_once_it_is_edited(model, tmp_path, format):
    def trains():
        return bool(without_unedited_results(phonokern.read_corpus(corpus)).recordings)

    (corpus := tmp_path / "corpus").mkdir()
    shutil.copy(sentences(VOICES[:1], 1, "test")[0], corpus / "a.flac")
    result = phonokern.recognize(model, corpus, tmp_path / "out", format=format)
    target = corpus / result.paths["a"].name
    written = result.paths["a"].read_text("utf-8")
    words = result.annotations["a"].tier("words").intervals
    target.write_text(written, "utf-8")
    with pytest.raises(PhonokernError, match="unedited result"):
        phonokern.train(corpus, tmp_path / "model", encoder="none")
    aligned = phonokern.align(model, corpus, tmp_path / "aligned", format=format).paths["a"]
    for word in (words[0].label, words[-1].label):
        target.write_text(re.sub(f'(?<=[">]){word}(?=["<])', "goat", written), "utf-8")
        assert trains()
    shutil.copy(aligned, target)  # the words of an alignment are a transcript's
    assert trains()


def test_align_parts_a_plain_transcript_by_speaker(model, talk):
    path, truth = talk
    text = " ".join(row.label for row in sorted(chain(*truth.values())))
    whole = phonokern.align(model, path, text=text).annotation
    parted = phonokern.align(model, path, text=text, diarize=True).annotation
    for number, voice in enumerate(VOICES, 1):
        assert word_error(truth[voice], parted.tier(f"Speaker {number} - words").intervals) == 0
    phones = sorted(row for tier in parted.tiers if "phones" in tier.name for row in tier.intervals)
    for row, was in zip(phones, whole.tier("phones").intervals, strict=True):
        assert (row.label, row.start) == (was.label, pytest.approx(was.start, abs=1e-6))
