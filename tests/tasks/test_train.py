"""Training each kind of model, from the command line too, and the demo that ties it together."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import phonokern
from phonokern.asr import acoustic_training as acoustic
from phonokern.asr.store import Chunk, Example
from phonokern.asr.tuning import held_out_speakers
from phonokern.cli.main import main
from phonokern.search.beam import SearchWeights
from phonokern.tasks.demo import CORPUS

LEXICON = CORPUS / "lexicon.dict"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def word_error(scores):
    return scores.overall.words.percent.value


def test_the_demo_aligns_and_recognises_unseen_voices(demo):
    assert not demo.problems
    assert word_error(demo.recognition) < 12
    assert demo.alignment.overall.boundaries.percent.value > 80
    assert len(list((demo.folder / "aligned").rglob("*.TextGrid"))) == 30
    assert "Synthetic" in str(demo)


def test_pairwise_svms_recognise_from_the_command_line(tmp_path):
    model, out = tmp_path / "model", tmp_path / "out"
    options = "--lexicon", LEXICON, "--acoustic", "pairwise", "--states", "4", "--skips"
    options += ("--encoder", "none")
    assert run("train", CORPUS / "train", model, *options).exit_code == 0
    assert run("recognize", model, CORPUS / "test", out).exit_code == 0
    assert word_error(phonokern.score(CORPUS / "test", out)) < 20


def test_a_broken_recording_is_listed_and_one_good_one_is_enough(tmp_path):
    for path in (CORPUS / "train" / "voice01").glob("*_0[1-2].*"):
        shutil.copy(path, tmp_path)
    (tmp_path / "voice01_02.flac").write_bytes(b"not audio")
    soundfile.write(tmp_path / "brief.wav", np.random.default_rng(0).normal(0, 0.1, 3000), 16000)
    (tmp_path / "brief.txt").write_text("please bring the little yellow boat today " * 3)
    result = run("train", tmp_path, tmp_path / "model", "--lexicon", LEXICON)
    assert result.exit_code == 1
    assert "voice01_02.flac" in result.stderr
    assert "brief.wav" in result.stderr
    assert phonokern.recognize(tmp_path / "model", tmp_path / "voice01_01.flac").annotations


@pytest.mark.parametrize("missing", range(3))
def test_a_missing_file_gets_one_line_that_names_it(demo, tmp_path, missing):
    files = [demo.folder / "synthetic.model", CORPUS / "test", LEXICON]
    files[missing] = tmp_path / "absent"
    result = run("recognize", *files[:2], tmp_path / "out", "--lexicon", files[2])
    assert result.exit_code == 1
    assert len(result.stderr.splitlines()) == 1
    assert str(tmp_path / "absent") in result.stderr


@pytest.mark.parametrize(
    ("frames", "held"),
    [
        ([9000] * 3, set()),
        ([70_000] * 18 + [50_000, 60_000], {18, 19}),
        ([900_000, 50_000], {1}),
        ([15_000] * 3 + [20_000] * 40, {0, 1, 2}),
    ],
)
def test_only_a_small_share_of_the_speech_is_held_out(frames, held):
    chunks = [Chunk(None, n, (Example(n, None, None, 0, f),), None) for n, f in enumerate(frames)]
    assert held_out_speakers(chunks) == held


def test_tuning_on_unheard_speakers_improves_on_bad_weights(monkeypatch, tmp_path):
    tuned = acoustic.tuned

    def bad(scorer):
        return replace(scorer, weights=SearchWeights(0.25, 7.0), gaussian_share=0.06)

    monkeypatch.setattr(acoustic, "tuned", lambda scorer, *rest: tuned(bad(scorer), *rest))
    model, errors = phonokern.train(CORPUS / "train", lexicon=LEXICON, encoder="none").model, []
    worse = replace(model.recognizer, scorer=bad(model.recognizer.scorer))
    for one in (model, replace(model, parts={"recognizer": worse.to_arrays()})):
        phonokern.recognize(one, CORPUS / "test", tmp_path)
        errors.append(word_error(phonokern.score(CORPUS / "test", tmp_path)))
    assert errors[0] < errors[1]


@pytest.mark.parametrize(
    ("samples", "copies", "typed", "outcome"),
    [
        (1700, 1, "f", "less than a second|could be found"),
        (7400, 1, "faind", "less than a second"),
        (3000, 12, "fa", "Saved"),
        (15500, 1, "faind a pin", "Saved"),
    ],
)
def test_a_moment_of_speech_gives_a_model_or_a_reason(tmp_path, samples, copies, typed, outcome):
    speech = soundfile.read(CORPUS / "test" / "voice09" / "voice09_01.flac")[0][3000:]
    for number in range(copies):
        soundfile.write(tmp_path / f"{number}.wav", speech[:samples], 16000)
        (tmp_path / f"{number}.txt").write_text(typed)
    result = run("train", tmp_path, tmp_path / "model")
    assert re.search(outcome, result.stderr)
