import os

import pytest
from recordings import annotation, put, put_audio, put_grid, rows

from phonokern.corpus.read import read_corpus
from phonokern.formats.labels import LABEL_FORMATS, read_labels
from phonokern.tasks.convert import convert
from phonokern.tasks.results import ResultFolder

RESULT = annotation({"words": [(0.1, 0.5, "hi")], "phones": [(0.1, 0.3, "h"), (0.3, 0.5, "i")]})


@pytest.fixture
def corpus(tmp_path):
    for name in ("s/a", "t/a"):
        put_audio(tmp_path / "corpus" / f"{name}.wav")
        put(tmp_path / "corpus" / f"{name}.txt", "hi")
    return tmp_path / "corpus"


def run(corpus, out, stamp="model", format="textgrid"):
    results = ResultFolder(out, read_corpus(corpus, need="text"), format, stamp)
    for recording in results.todo:
        results.write(recording, RESULT)
    return [r.name for r in results.todo], [r.name for r in results.done], len(results.problems)


@pytest.mark.parametrize("place", ["out", "corpus", "corpus/aligned"])
def test_a_rerun_does_what_has_changed_and_no_more(corpus, place):
    out = corpus.parent / place
    assert run(corpus, out) == (["s/a", "t/a"], [], 0)
    assert run(corpus, out) == ([], ["s/a", "t/a"], 0)
    put(corpus / "s" / "a.txt", "ho")
    assert run(corpus, out) == (["s/a"], ["t/a"], 0)
    put_audio(corpus / "t" / "a.wav", 1.5)
    assert run(corpus, out) == (["t/a"], ["s/a"], 0)
    assert run(corpus, out, "another model") == (["s/a", "t/a"], [], 0)
    assert not read_corpus(corpus, need="text").problems


def test_a_new_recording_makes_its_speakers_results_stale(corpus, tmp_path):
    run(corpus, tmp_path / "out")
    put_audio(corpus / "s" / "b.wav")
    put(corpus / "s" / "b.txt", "hi")
    assert run(corpus, tmp_path / "out") == (["s/a", "s/b"], ["t/a"], 0)


def test_without_adaptation_only_the_changed_recording_is_stale(corpus, tmp_path):
    def folder():
        return ResultFolder(
            tmp_path / "out", read_corpus(corpus, need="text"), stamp="m", adapts=False
        )

    for recording in (first := folder()).todo:
        first.write(recording, RESULT)
    put_audio(corpus / "s" / "b.wav")
    put(corpus / "s" / "b.txt", "hi")
    assert [recording.name for recording in folder().todo] == ["s/b"]


def test_a_corrected_result_is_kept_and_only_it_is_learnt_from(corpus):
    run(corpus, corpus)
    grid = corpus / "s" / "a.TextGrid"
    corrected = grid.read_text().replace("0.3 ", "0.25 ")
    grid.write_text(corrected)
    assert run(corpus, corpus, "another model") == (["t/a"], [], 1)
    assert grid.read_text() == corrected
    first, second = read_corpus(corpus, need="text").recordings
    assert rows(first.utterances[0].phones)[1:3] == [(0.1, 0.25, "h"), (0.25, 0.5, "i")]
    assert second.utterances[0].phones == ()


@pytest.mark.parametrize("format", LABEL_FORMATS)
def test_no_format_touches_the_users_files_in_the_corpus_folder(corpus, format):
    put(corpus / "s" / "a.phn", "0 8000 a\n")
    convert(corpus / "s" / "a.phn", corpus / "s" / "a.TextGrid")
    before = {path: path.read_bytes() for path in corpus.glob("*/a.*")}
    for stamp in ("one", "two"):
        run(corpus, corpus, stamp, format)
    assert {path: path.read_bytes() for path in before} == before


def test_the_users_tiers_are_kept_after_ours(corpus, tmp_path):
    theirs = {"Phone": [(0, 0.5, "x")], "words": [], "notes": [(0, 0.2, ""), (0.2, 1, "")]}
    put_grid(corpus / "s" / "a.TextGrid", theirs)
    run(corpus, tmp_path / "out")
    read = read_labels(tmp_path / "out" / "s" / "a.TextGrid")
    assert [tier.name for tier in read.tiers] == ["words", "phones", "Phone (original)", "notes"]
    assert rows(read.tier("notes").blanks) == theirs["notes"]


def test_our_earlier_result_is_not_kept_as_if_it_were_the_users(corpus):
    (corpus / "s" / "a.txt").unlink()
    heard = ResultFolder(corpus, read_corpus(corpus, need="audio"))
    heard.write(heard.todo[0], annotation({"words": [(0, 1, "hi")]}))
    run(corpus, corpus)
    assert read_labels(corpus / "s" / "a.TextGrid").tiers == RESULT.tiers


def test_discarding_removes_a_stale_result_but_not_a_corrected_one(corpus, tmp_path):
    run(corpus, out := tmp_path / "out")
    put(out / "t" / "a.TextGrid", "mine")
    found = read_corpus(corpus, need="text")
    for recording in found.recordings:
        ResultFolder(out, found).discard(recording.name)
    assert list(out.glob("*/*.TextGrid")) == [out / "t" / "a.TextGrid"]


def test_a_corrected_result_is_told_how_to_be_learnt_from(corpus, tmp_path):
    run(corpus, out := tmp_path / "out")
    put(out / "t" / "a.TextGrid", "mine")
    (problem,) = ResultFolder(out, read_corpus(corpus, need="text"), stamp="model").problems
    assert "beside its audio" in problem.cause


@pytest.mark.parametrize("source", ["", "list.csv"])
def test_a_corpus_names_the_recordings_that_it_leaves_out(corpus, source):
    put(corpus / "list.csv", "path,text\ns/a.wav,hi\nt/a.wav,\nu/a.wav,hi\n")
    put(corpus / "t" / "a.txt", "")
    put(corpus / "u" / "a.wav", "not audio")
    assert sorted(read_corpus(corpus / source, need="text").left_out) == ["t/a", "u/a"]


def test_a_changed_date_redoes_nothing_but_changed_audio_under_the_old_date_does(corpus, tmp_path):
    run(corpus, out := tmp_path / "out")
    one, other = corpus / "s" / "a.wav", corpus / "t" / "a.wav"
    one.chmod(0o600)
    before = other.stat()
    put_audio(other, level=0.2)
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(corpus, out) == (["t/a"], ["s/a"], 0)


@pytest.mark.parametrize("place", ["out", "corpus"])
def test_one_command_does_not_replace_the_results_of_another(corpus, place):
    def folder(task):
        return ResultFolder(corpus.parent / place, read_corpus(corpus, need="audio"), task=task)

    for recording in (aligned := folder("align")).todo:
        aligned.write(recording, RESULT)
    recognized = folder("recognize")
    assert not recognized.todo and "a result of `align`" in recognized.problems[0].cause


def test_a_result_that_was_only_saved_again_is_still_ours(corpus, tmp_path):
    run(corpus, out := tmp_path / "out")
    grid = out / "s" / "a.TextGrid"
    grid.write_text(grid.read_text(), "utf-16")
    assert run(corpus, out, "another model") == (["s/a", "t/a"], [], 0)
