"""Who is taken for one person, from the transcript to the table of measurements."""

import logging
import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from recordings import put, put_grid

import phonokern
from phonokern.corpus.segments import segments_by_speaker
from phonokern.corpus.words import is_silence
from phonokern.formats.records import Interval
from phonokern.tasks.demo import CORPUS
from phonokern.tasks.diarize import Diarizer

LEXICON = CORPUS / "lexicon.dict"
RECORDINGS = phonokern.read_corpus(CORPUS / "test").recordings
SENTENCES = [RECORDINGS[n] for n in (0, -1, 1, -2)]  # two voices in turn
ENDS = np.cumsum([one.duration for one in SENTENCES]).tolist()


def interview(path, names=("", ""), sentences=SENTENCES):
    """Write four sentences as one recording, with a line of the transcript for each."""
    lines = (f"{n}{one.utterances[0].text}\n" for n, one in zip(2 * names, sentences, strict=True))
    put(path.with_suffix(".txt"), "".join(lines))
    samples = np.concatenate([soundfile.read(one.path)[0] for one in sentences])
    soundfile.write(path.with_suffix(".wav"), samples, SENTENCES[0].rate)


def words_said(sentences):
    return [w.label for s in sentences for w in s.utterances[0].words if not is_silence(w.label)]


def aligned(corpus, out, **options):
    return phonokern.align("english", corpus, out, lexicon=LEXICON, jobs=1, **options)


@pytest.fixture
def diarised(monkeypatch):
    """The true turns, as finding them is tested elsewhere."""
    spans = enumerate(zip([0, *ENDS], ENDS, strict=False))
    turns = [Interval(*span, f"Speaker {n % 2 + 1}") for n, span in spans]
    monkeypatch.setattr(Diarizer, "named_turns", lambda *_: turns)


@pytest.mark.parametrize("speakers", [None, 2])
def test_each_line_goes_to_the_speaker_that_it_names(tmp_path, speakers):
    corpus, out = tmp_path / "in", tmp_path / "out"
    interview(corpus / "a", ("INT: ", "MARY: "))
    result = aligned(corpus, out, speakers=speakers, report=tmp_path / "page.html").annotation
    labels = {tier.name: [row.label for row in tier.intervals] for tier in result.tiers}
    assert list(labels) == ["INT - words", "INT - phones", "MARY - words", "MARY - phones"]
    assert labels["INT - words"] == words_said(SENTENCES[::2])
    assert labels["MARY - words"] == words_said(SENTENCES[1::2])
    table = phonokern.measure(corpus, labels=out, jobs=1).to_pandas()
    turns = np.searchsorted(ENDS, (table.start + table.end) / 2)
    assert list(table.speaker) == [("INT", "MARY")[turn % 2] for turn in turns]
    assert table.confidence.notna().all()


def test_a_changed_name_is_aligned_again(tmp_path):
    for name in ("MARY", "ANN"):
        interview(tmp_path / "in" / "a", ("INT: ", f"{name}: "))
        path = aligned(tmp_path / "in", tmp_path / "out", keep=False).paths["a"]
        assert phonokern.read_labels(path).tier(f"{name} - words")


def test_a_word_corrected_on_a_tier_keeps_its_lines_speaker(tmp_path):
    interview(tmp_path / "in" / "a")
    path = aligned(tmp_path / "in", tmp_path / "out").paths["a"]
    interview(tmp_path / "in" / "a", ("INT: ", "MARY: "))
    first, *others = words_said(SENTENCES[1::2])
    grid = path.read_text("utf-8").replace(f'"{first}"', '"[cough]"')
    put(tmp_path / "in" / path.name, grid)
    said = aligned(tmp_path / "in", None).annotation.tier("MARY - words").intervals
    assert [row.label for row in said] == [w.replace(first, "[cough]") for w in [first, *others]]


def test_a_parted_result_beside_the_audio_is_known_for_ours(tmp_path):
    interview(tmp_path / "in" / "a", ("INT: ", "MARY: "))
    shutil.copy(aligned(tmp_path / "in", tmp_path / "out").paths["a"], tmp_path / "in")
    (recording,) = phonokern.read_corpus(tmp_path / "in").recordings
    assert recording.speakers == ("INT", "MARY")
    assert not any(one.corrections.times for one in recording.utterances)
    assert not recording.warnings
    interview(tmp_path / "in" / "a", ("INT: ", "MARY: Well, "))
    (warning,) = phonokern.read_corpus(tmp_path / "in").recordings[0].warnings
    assert warning.path.name == "a.txt" and warning.cause.startswith("is not used")


@pytest.mark.parametrize("typed", [("INT: ", "MARY: "), ("", "")])
def test_the_places_to_check_name_the_person(tmp_path, diarised, typed):
    interview(tmp_path / "in" / "a", typed)
    aligned(tmp_path / "in", tmp_path / "out", speakers=2)
    names = ["INT", "MARY"] if typed[0] else ["Speaker 1", "Speaker 2"]
    rows = pd.read_csv(tmp_path / "out" / "a.confidence.csv")
    assert rows.speaker[0] == ", ".join(names)
    words = rows[rows.kind == "word"]
    assert list(words.label[words.speaker == names[1]]) == words_said(SENTENCES[1::2])
    listed = set(pd.read_csv(tmp_path / "out" / "check.csv").speaker)
    assert listed and listed <= set(names)


def test_two_sessions_numbered_speakers_are_four_people(tmp_path, diarised):
    corpus, out = tmp_path / "in", tmp_path / "out"
    interview(corpus / "day1")
    interview(corpus / "day2", sentences=SENTENCES[::-1])
    paths = aligned(corpus, out, speakers=2).paths
    people = [f"day{day}/Speaker {number}" for day in (1, 2) for number in (1, 2)]
    measured = phonokern.measure(corpus, tmp_path / "a.csv", labels=out, jobs=1)
    assert list(measured.plots) == people
    alone = phonokern.measure(corpus / "day1.wav", labels=out, jobs=1).columns["f1_lobanov"]
    np.testing.assert_array_equal(measured.columns["f1_lobanov"][: len(alone)], alone)
    for path in paths.values():
        shutil.copy(path, corpus)
    assert list(segments_by_speaker(phonokern.read_corpus(corpus).recordings)) == people
    again = phonokern.read_labels(aligned(corpus, tmp_path / "again").paths["day1"])
    kinds = ("words", "phones")
    assert [t.name for t in again.tiers] == [f"Speaker {n} - {k}" for n in (1, 2) for k in kinds]
    assert set(pd.read_csv(tmp_path / "again" / "check.csv").speaker) <= {"Speaker 1", "Speaker 2"}


def timed(path, seconds, speakers=(None,)):
    """A recording of that length in which each of the `speakers` has one phone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = np.resize(soundfile.read(SENTENCES[0].path)[0], 8000 * seconds)
    soundfile.write(path.with_suffix(".wav"), samples, 8000)
    names = (f"{speaker} - phones" if speaker else "phones" for speaker in speakers)
    tiers = {name: [(n + 0.5, n + 0.7, "a")] for n, name in enumerate(names)}
    put_grid(path.with_suffix(".TextGrid"), tiers, seconds)


@pytest.mark.parametrize(
    ("names", "seconds", "tiers", "people"),
    [
        (["a", "b"], 41, ["Speaker 1"], ["a/Speaker 1", "b/Speaker 1"]),
        (["a", "b"], 3, ["Ana", "Speaker 1"], ["Ana", "a/Speaker 1", "b/Speaker 1"]),
        (["x/a", "x/b", "y/a"], 3, ["Speaker 1"], ["x/Speaker 1", "y/Speaker 1"]),
        (["Speaker 1/a", "Speaker 1/b"], 41, [None], ["Speaker 1"]),
        (["Speaker 1/a", "Speaker 1/b"], 41, ["Speaker 1"], ["Speaker 1"]),
    ],
)
def test_whom_a_numbered_speaker_belongs_to(tmp_path, names, seconds, tiers, people):
    for name in names:
        timed(tmp_path / name, seconds, tiers)
    recordings = phonokern.read_corpus(tmp_path, need="phone_times").recordings
    assert list(segments_by_speaker(recordings)) == people


def test_a_manifests_numbered_speakers_are_the_users_own(tmp_path):
    people = ["Speaker 1", "Speaker 2"]
    for name in "ab":
        timed(tmp_path / name, 3, people)
    rows = (f"{name}.wav,{who},{n},{n + 1},a\n" for name in "ab" for n, who in enumerate(people))
    put(tmp_path / "list.csv", "path,speaker,start,end,text\n" + "".join(rows))
    measured = phonokern.measure(tmp_path / "list.csv", labels=tmp_path, jobs=1)
    assert list(measured.columns["speaker"]) == 2 * people


@pytest.mark.parametrize(
    ("names", "seconds", "tiers", "speaker"),
    [
        (["ann", "bob"], 41, [None], "interviews"),
        (["all/ann", "all/bob"], 41, [None], "all"),
        (["ann/a", "bob/b"], 41, ["Q", "A"], "A"),
        (["ann", "bob"], 3, [None], None),
        (["ann"], 41, [None], None),
        (["ann/a", "ann/b", "bob/a"], 41, [None], None),
        (["a", "b"], 41, ["INT", "MARY"], None),
        (["a", "b"], 41, ["Speaker 1"], None),
    ],
)
def test_measure_says_when_it_guesses_one_speaker(tmp_path, caplog, names, seconds, tiers, speaker):
    for name in names:
        timed(tmp_path / "interviews" / name, seconds, tiers)
    with caplog.at_level(logging.WARNING, "phonokern"):
        phonokern.measure(tmp_path / "interviews", jobs=1)
    said = [text.partition(", as ")[0] for text in caplog.messages]
    wanted = f"2 long recordings ({', '.join(names)}) were taken for one speaker, {speaker}"
    assert said == [wanted] * bool(speaker)
