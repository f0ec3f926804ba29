import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from phonokern.cli.main import main
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.output import write_output
from phonokern.corpus.read import read_corpus
from phonokern.formats.labels import LABEL_FORMATS
from phonokern.formats.records import Annotation, Interval, Tier
from phonokern.formats.watermark import retimed, watermark
from phonokern.tasks.score import score


def evenly(labels, start=0.1, step=0.1):
    times = [round(start + step * n, 6) for n in range(len(labels.split()) + 1)]
    return tuple(map(Interval, times, times[1:], labels.split()))


def write(stem, tiers, form="textgrid", end=3.0, ours=False, age=0):
    annotation = Annotation(tuple(Tier(name, rows) for name, rows in tiers.items()), end)
    path = stem.with_name(stem.name + LABEL_FORMATS[form].suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    data = LABEL_FORMATS[form].dump(annotation, stem.name)
    write_output(path, data, stamp="recognize:1") if ours else path.write_bytes(data)
    os.utime(path, (0, path.stat().st_mtime - age))


def record(stem, text=None):
    stem.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(stem.with_suffix(".wav"), np.zeros(48000), 16000)
    if text:
        stem.with_suffix(".txt").write_text(text, encoding="utf-8")


def counts(rate):
    return rate.tokens, rate.substitutions, rate.deletions, rate.insertions


@pytest.fixture
def ref(tmp_path):
    return tmp_path / "ref"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("form", ["textgrid", "eaf", "ctm", "txt", "wrd"])
def test_word_errors_are_the_same_in_every_format(ref, out, form):
    record(ref / "ann/take 1", "a b c d e f")
    write(out / "ann/take 1", {"words": evenly("a x c e f g h")}, form)
    assert counts(score(ref, out).overall.words) == (6, 1, 1, 2)


def test_case_punctuation_hyphens_noises_and_pauses_are_not_errors(ref, out):
    record(ref / "ann/one", "“It’s well-known,” [door slams] said Zoë... o pau!")
    write(out / "ann/one", {"words": evenly("sil it's well known SAID <noise> zoë sp o pau")})
    assert counts(score(ref, out).overall.words) == (7, 0, 0, 0)


def test_a_missing_result_counts_as_wrong_and_is_not_borrowed_from_another_speaker(ref, out):
    for speaker in ("ann", "bob"):
        record(ref / speaker / "one", "a b")
    write(out / "ann/one", {"words": evenly("a b")})
    (out / "bob").mkdir()
    (out / "bob/one.txt").write_text("a b")
    scores = score(ref, out)
    assert scores.missing == ("bob/one",)
    assert [own.words.percent.value for own in scores.speakers.values()] == [0, 100]


def test_an_unreadable_result_counts_as_wrong_and_ends_with_code_1(ref, out):
    for name in ("one", "two"):
        record(ref / "ann" / name, "a b")
    write(out / "ann/one", {"words": evenly("a b")})
    (out / "ann/two.TextGrid").write_text("not a TextGrid")
    run = CliRunner().invoke(main, ["score", str(ref), str(out), "--json"])
    assert run.exit_code == 1
    assert "two.TextGrid" in run.stderr
    assert json.loads(run.stdout)["overall"]["words"]["percent"]["value"] == 50


def test_a_transcription_needs_no_audio_and_takes_speakers_from_the_results(tmp_path, out):
    transcription = tmp_path / "test.transcription"
    transcription.write_text("<s> YES NO </s> (one)\nGO(2) (two)\n")
    write(out / "ann/one", {"words": evenly("yes")})
    write(out / "bob/two", {"words": evenly("go")})
    scores = score(transcription, out)
    assert counts(scores.overall.words) == (3, 0, 1, 0)
    assert list(scores.speakers) == ["ann", "bob"]


def test_boundaries_and_segments_against_label_files_without_audio(ref, out):
    write(ref / "ann/one", {"phones": evenly("t a q")}, end=0.5)
    found = [(0.105, 0.215, "t"), (0.215, 0.33, "a"), (0.33, 0.46, "k")]
    write(out / "ann/one", {"phones": tuple(Interval(*row) for row in found)}, end=0.5)
    figures = score(ref, out).overall
    assert [within.value for within in figures.boundaries.within_ms.values()] == [25, 50, 75]
    assert figures.boundaries.mean_ms == pytest.approx(27.5)
    assert counts(figures.phones) == (3, 1, 0, 0)  # outside TIMIT, q is a phone like any other
    assert (figures.segments.percent.value, figures.segments.segments) == (60, 5)


def test_another_number_of_phones_misses_every_boundary_but_matched_phones_still_count(ref, out):
    write(ref / "one", {"phones": evenly("t a k")})
    write(out / "one", {"phones": evenly("t a")})
    figures = score(ref, out).overall
    assert (figures.boundaries.percent.value, figures.boundaries.mean_ms) == (0, None)
    assert figures.matched_boundaries.percent.value == 100


def test_timit_labels_are_folded_and_its_dialect_sentences_left_out(ref, out):
    for name in ("sa1", "sx1"):
        write(ref / "ann" / name, {"phones": evenly("h# q ix tcl t ao h#")}, "timit")
    write(out / "ann/sx1", {"phones": evenly("IH cl T AA1")})
    scores = score(ref, out)
    assert (counts(scores.overall.phones), scores.missing) == ((3, 0, 0, 0), ())


def test_unnamed_tiers_of_phones_are_told_from_words(ref, out):
    write(ref / "one", {"words": evenly("tak", step=0.9), "phones": evenly("t a k", step=0.3)})
    write(out / "one", {"phones": evenly("t a t", step=0.3)}, "ctm")
    figures = score(ref, out).overall
    assert (figures.words, counts(figures.phones)) == (None, (3, 1, 0, 0))


@pytest.mark.parametrize(
    "found",
    [
        {"ann - words": evenly("a b", 0.2), "bob - words": evenly("c x", 2.1)},
        {"words": evenly("a b", 0.2) + evenly("cough", 1.4) + evenly("c x", 2.1)},
    ],
)
def test_speakers_of_one_recording_are_scored_apart(ref, out, found):
    record(ref / "talk")
    write(ref / "talk", {"ann": (Interval(0.1, 1, "a b"),), "bob": (Interval(2, 2.9, "c d"),)})
    write(out / "talk", found)
    speakers = score(ref, out).speakers
    assert [counts(own.words) for own in speakers.values()] == [(2, 0, 0, 0), (2, 1, 0, 0)]


def test_results_that_cannot_be_scored_get_a_clear_error(ref, out):
    record(ref / "one", "a b")
    with pytest.raises(FileError, match="no such file or folder"):
        score(ref, out)
    write(out / "other", {"words": evenly("a b")})
    with pytest.raises(FileError, match="no result for any recording"):
        score(ref, out)
    write(out / "one", {"phones": evenly("a b")})
    with pytest.raises(FileError, match="nothing to compare"):
        score(ref, out)


@pytest.mark.parametrize("form", ["eaf", "ctm", "txt", "wrd", "htk", "mlf", "audacity"])
@pytest.mark.parametrize("older_is_ours", [False, True])
def test_the_result_just_written_is_scored_and_not_an_older_textgrid(ref, out, form, older_is_ours):
    record(ref / "one", "a b")
    write(out / "one", {"words": evenly("a b")}, ours=older_is_ours, age=60)
    write(out / "one", {"words": evenly("a x")}, form, ours=True)
    scores = score(ref, out)
    assert scores.overall.words.percent.value == 50
    assert "one.TextGrid is not" in str(scores)


def test_an_older_textgrid_does_not_stand_in_for_subtitles(ref, out):
    record(ref / "one", "a b")
    write(out / "one", {"words": evenly("a b")}, age=60)
    write(out / "one", {"words": evenly("a x")}, "srt", ours=True)
    with pytest.raises(PhonokernError, match=r"one\.srt: is the latest result"):
        score(ref, out)


def test_results_beside_the_reference_are_told_from_it_whichever_is_newer(ref):
    for name in ("one", "two"):
        record(ref / name, "a b")
        write(ref / name, {"words": evenly("a b")})
    write(ref / "one", {"words": evenly("a x")}, "ctm", ours=True, age=60)
    scores = score(ref, ref)
    assert (counts(scores.overall.words), scores.missing) == ((4, 1, 2, 0), ("two",))


@pytest.mark.parametrize("has_audio", [False, True])
def test_our_own_output_is_no_reference(ref, out, has_audio):
    for name in ("one", "two"):
        if has_audio:
            record(ref / name)
        for folder in (ref, out):
            write(folder / name, {"words": evenly("a b")}, ours=True)
    with pytest.raises(FileError, match="own uncorrected output"):
        score(ref, out)
    write(ref / "two", {"words": evenly("a x")})
    scores = score(ref, out)
    assert counts(scores.overall.words) == (2, 1, 0, 0)
    assert [problem.path.name for problem in scores.problems] == ["one.TextGrid"]


def marked_words(labels):
    words = evenly(labels, step=0.37)
    return tuple(retimed(words, watermark(words, [], 0, 3)))


@pytest.mark.parametrize("form", ["textgrid", "ctm", "eaf"])
def test_a_copy_of_our_output_is_no_reference_either(ref, out, form):
    for folder in (ref, out):
        write(folder / "one", {"words": marked_words("a b c d e f g")}, form)
    with pytest.raises(FileError, match="own uncorrected output"):
        score(ref, out)


def test_a_corrected_draft_gives_its_words_and_only_its_checked_times(ref, out):
    draft = marked_words("a b c d e f g")
    write(out / "one", {"words": draft})
    moved = draft[0]._replace(start=0.05), *draft[1:]
    write(ref / "one", {"words": moved})
    with pytest.raises(FileError, match="own uncorrected output"):
        score(ref, out)
    write(ref / "one", {"words": (*moved[:-1], moved[-1]._replace(label="x"))})
    scores = score(ref, out)
    assert (scores.figures, counts(scores.overall.words)) == (("words",), (7, 1, 0, 0))
    assert "only the words are scored" in str(scores)
    write(ref / "one", {"words": moved, "checked": (Interval(0, 1.4, "ok"),)})
    overall = score(ref, out).overall
    assert (counts(overall.words), overall.word_boundaries.percent.value) == ((3, 0, 0, 0), 75)


def test_the_users_tier_that_a_result_hands_on_is_not_scored(ref, out):
    phones = evenly("t a k", step=0.3)
    write(ref / "one", {"words": evenly("tak", step=0.9), "phones": phones})
    write(out / "one", {"words": evenly("tat", step=0.9), "phones": phones}, ours=True)
    assert score(ref, out).figures == ("words",)


def test_an_alignment_leads_with_matched_phones_and_marks_the_worst_speaker(ref, out):
    for speaker, late in (("ann", 0.01), ("bob", 0.04)):
        words = evenly("taks", step=0.4)
        write(ref / speaker / "one", {"words": words, "phones": evenly("t a k s")})
        write(out / speaker / "one", {"words": words, "phones": evenly("t a k", 0.1 + late)})
    scores = score(ref, out)
    lines = str(scores).splitlines()
    assert lines[1].startswith("Matched phones within 20 ms: 50.0%")
    assert "6 of 10 boundaries" in lines[2]
    assert "Phone boundaries" not in str(scores)
    assert (
        [line.split()[0] for line in lines if "worst" in line] == [scores.worst_speaker] == ["bob"]
    )


def test_a_recognition_leads_with_word_error(ref, out):
    write(ref / "one", {"words": evenly("a b c")})
    write(out / "one", {"words": evenly("a b x", 0.11)})
    assert score(ref, out).figures == ("words", "word_boundaries")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("map.txt", "ʃ SH\nã\tAH0 AH1\n\nʔ\nŋ NG\n"),
        ("map.csv", "\ufeffSH;ʃ\r\nAH0;a\u0303\r\nAH1;ã\r\nʔ;\r\nŋ;NG"),
    ],
)
def test_a_phone_map_joins_two_phone_sets(tmp_path, ref, out, name, text):
    write(ref / "one", {"phones": evenly("ʃ ã ʃ ã ʔ")})
    write(out / "one", {"phones": evenly("SH AH0 SH AH1", 0.11)})
    assert "only the results have SH AH0 AH1. Say which" in str(score(ref, out))
    (tmp_path / name).write_text(text, encoding="utf-8")
    scores = score(ref, out, phone_map=tmp_path / name)
    assert counts(scores.overall.phones) == (4, 0, 0, 0)
    assert scores.overall.matched_boundaries.percent.value == 100
    assert "not scored: ʔ" in str(scores)
    assert "on neither side: ŋ NG" in str(scores)


def test_a_column_of_remarks_in_a_phone_map_joins_nothing(tmp_path, ref, out):
    write(ref / "one", {"phones": evenly("i u")})
    write(out / "one", {"phones": evenly("UW IY")})
    (tmp_path / "map.csv").write_text("ipa,arpabet,kind\ni,IY,vowel\nu,UW,vowel\n")
    assert score(ref, out, phone_map=tmp_path / "map.csv").overall.phones.percent.value == 100


def spoil(corpus, out):
    """Write the reference as a result, with wrong labels, lost labels and shifted times."""
    rng = np.random.default_rng(0)
    for recording in read_corpus(corpus, need="text").recordings[1:]:
        (utterance,) = recording.utterances
        name = "phones" if utterance.phones else "words"
        rows = utterance.phones or evenly(utterance.text, step=0.02)
        times = np.array([*(row.start for row in rows), rows[-1].end])
        times = np.sort(np.abs(times + rng.normal(0, 0.015, len(times)))).tolist()
        labels = [row.label if rng.random() < 0.8 else rng.choice(rows)[2] for row in rows]
        kept = [row for row in map(Interval, times, times[1:], labels) if rng.random() < 0.99]
        write(out / recording.name, {name: tuple(kept)}, end=recording.duration + 1)


def referee(shared_data, measure, reference, out):
    script = shared_data.parent / "tools" / "referee.py"
    return json.loads(subprocess.check_output([sys.executable, script, measure, reference, out]))


@pytest.mark.parametrize("name", ["librispeech/test", "an4/etc/an4_test.transcription"])
def test_word_error_agrees_with_the_referee(shared_data, out, name):
    reference = shared_data / name
    spoil(reference.with_suffix(".fileids") if reference.suffix else reference, out)
    ours, theirs = (
        score(reference, out).overall.words,
        referee(shared_data, "words", reference, out),
    )
    assert (round(ours.percent.value, 2), ours.tokens) == (theirs["error_rate"], theirs["tokens"])


def test_phone_figures_agree_with_the_referee(shared_data, out):
    reference = shared_data / "timit_sample/corpus"
    spoil(reference, out)
    shutil.rmtree(out / "dr2-faem0")
    ours = score(reference, out).overall
    theirs = {}
    for measure in ("boundaries", "phones", "segments"):
        theirs |= referee(shared_data, measure, reference, out)
    figures = {f"within_{ms}ms": within.value for ms, within in ours.boundaries.within_ms.items()}
    figures |= {"mean_ms": ours.boundaries.mean_ms, "error_rate": ours.phones.percent.value}
    figures |= {"accuracy": ours.segments.percent.value}
    assert figures == pytest.approx({name: theirs[name] for name in figures}, abs=0.006)
