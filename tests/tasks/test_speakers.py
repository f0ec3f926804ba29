import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from click.testing import CliRunner
from scipy.signal import fftconvolve

import phonokern
from phonokern.cli.main import main
from phonokern.core.errors import FileError, PhonokernError
from phonokern.formats.model_file import read_model, write_model
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.encoder.weights import EncoderUnavailableError
from phonokern.speakers import matching
from phonokern.tasks.speakers import KIND, enroll, identify

VOICES = Path(phonokern.__file__).parent / "demo_corpus" / "train"
ENROLLED = ("voice01", "voice02", "voice07")


def copied(folder, voices, which):
    for voice in voices:
        (folder / voice).mkdir(parents=True)
        for path in sorted((VOICES / voice).glob("*.flac"))[which]:
            shutil.copy(path, folder / voice)
    return folder


def accuracy(result):
    return np.mean([Path(path).parent.name == speaker for path, speaker, _ in result.answers])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speakers")
    enroll(copied(folder / "enrol", ENROLLED, slice(3)), folder / "model")
    return folder / "model"


def test_the_command_prints_the_speaker_of_each_new_recording(model, tmp_path):
    trials = copied(tmp_path, ENROLLED, slice(10, 13))
    run = CliRunner().invoke(main, ["speakers", "identify", str(model), str(trials)])
    header, *rows = csv.reader(run.stdout.splitlines())
    assert (run.exit_code, header, len(rows)) == (0, ["path", "speaker", "probability"], 9)
    assert all(Path(path).parent.name == name and float(p) > 0.5 for path, name, p in rows)


def test_a_stranger_is_unknown_unless_strangers_are_ruled_out(model):
    stranger = VOICES / "voice03"  # synthetic voices of like build are not all told apart
    assert np.mean([row.speaker == "unknown" for row in identify(model, stranger).answers]) >= 0.8
    assert {row.speaker for row in identify(model, stranger, unknown_prior=0).answers} <= {
        *ENROLLED
    }


def test_volume_rate_and_padding_do_not_change_the_answer(model, tmp_path):
    samples, rate = soundfile.read(VOICES / "voice07/voice07_12.flac")
    soundfile.write(tmp_path / "a.wav", samples, rate)
    soundfile.write(tmp_path / "b.wav", samples / 100, rate, "FLOAT")
    soundfile.write(tmp_path / "c.wav", soxr.resample(samples, rate, 44100), 44100)
    soundfile.write(tmp_path / "d.wav", np.pad(samples, rate), rate)
    plain, quiet, *others = identify(model, tmp_path).answers
    assert quiet.probability == pytest.approx(plain.probability, abs=1e-4)
    assert [row.speaker for row in (plain, quiet, *others)] == ["voice07"] * 4


def test_telephone_audio_is_refused_by_a_wide_model_and_narrows_a_new_one(model, tmp_path):
    copied(tmp_path / "enrol", ENROLLED, slice(3))
    copied(tmp_path / "trials", ENROLLED, slice(10, 13))
    narrowed = [*tmp_path.glob("enrol/voice01/*"), *tmp_path.glob("trials/voice0[27]/*")]
    for path in narrowed:
        samples, rate = soundfile.read(path)
        soundfile.write(path, soxr.resample(samples, rate, 8000), 8000)
    refused = identify(model, tmp_path / "trials").problems
    assert ["8000 Hz is too low" in problem.cause for problem in refused] == [True] * 6
    enroll(tmp_path / "enrol", tmp_path / "model")
    result = identify(tmp_path / "model", tmp_path / "trials")
    assert (len(result.answers), accuracy(result)) == (9, 1)


def test_adding_speakers_later_or_twice_gives_the_model_of_enrolling_them_at_once(model, tmp_path):
    later = copied(tmp_path / "later", ENROLLED[:2], slice(3))
    for corpus in (copied(tmp_path / "first", ENROLLED[2:], slice(3)), later, later):
        enroll(corpus, tmp_path / "model", jobs=1)
    assert (tmp_path / "model").read_bytes() == model.read_bytes()
    assert list(enroll(later, tmp_path / "model", fresh=True).seconds) == list(ENROLLED[:2])


def test_a_speaker_with_more_audio_is_not_favoured(tmp_path):
    copied(tmp_path / "enrol", ["voice04"], slice(10))
    enroll(copied(tmp_path / "enrol", ["voice08"], slice(2)), tmp_path / "model")
    trials = copied(tmp_path / "trials", ["voice04", "voice08"], slice(10, None))
    assert accuracy(identify(tmp_path / "model", trials, unknown_prior=0)) == 1


def test_unusable_recordings_and_speakers_are_listed_and_the_others_enrolled(tmp_path):
    corpus = copied(tmp_path / "corpus", ENROLLED, slice(2))
    (corpus / "voice07").rename(corpus / "unknown")
    (corpus / "brief").mkdir()
    soundfile.write(corpus / "brief/a.wav", np.random.default_rng(0).normal(0, 0.1, 9000), 16000)
    soundfile.write(corpus / "voice01/silent.wav", np.zeros(16000), 16000)
    soundfile.write(corpus / "voice01/click.wav", [0.5], 48000)
    (corpus / "voice02/broken.wav").write_text("not audio")
    enrolment = enroll(corpus, tmp_path / "model")
    files = {"silent.wav", "click.wav", "broken.wav"}
    assert enrolment.enrolled == ENROLLED[:2]
    assert {problem.path.name for problem in enrolment.problems} == {"unknown", "brief", *files}
    assert {p.path.name for p in identify(tmp_path / "model", corpus).problems} == files


def test_a_file_that_is_no_speaker_model_is_neither_replaced_nor_used(model, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(FileError, match="not be overwritten"):
        enroll(VOICES, tmp_path / "notes", fresh=True)
    metadata, arrays = read_model(model, KIND)
    write_model(tmp_path / "odd", KIND, metadata, arrays | {"view0.bias": np.zeros(1, np.float32)})
    with pytest.raises(FileError, match="damaged"):
        identify(tmp_path / "odd", VOICES)


def test_a_model_uses_and_keeps_its_own_weights(model, tmp_path):
    metadata, arrays = read_model(model, KIND)
    flat = np.zeros_like(arrays["verifier"])
    write_model(tmp_path / "flat", KIND, metadata, arrays | {"verifier": flat})
    enroll(copied(tmp_path / "more", ["voice04"], slice(2)), tmp_path / "flat")
    trial = VOICES / "voice01/voice01_12.flac"
    (answer,) = identify(tmp_path / "flat", trial, unknown_prior=0).answers
    assert answer.probability == pytest.approx(1 / 4)


def test_real_strangers_are_unknown_with_only_two_enrolled(shared_data, tmp_path):
    folders = sorted((shared_data / "an4/wav/an4test_clstk").iterdir())[:6]
    for place, folder in enumerate(folders):
        for number, path in enumerate(sorted(folder.iterdir())[: 13 if place < 2 else 6]):
            target = tmp_path / ("enrol" if place < 2 and number < 7 else "trials") / folder.name
            target.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
    enrolled = enroll(tmp_path / "enrol", tmp_path / "model").enrolled
    answers = identify(tmp_path / "model", tmp_path / "trials").answers
    truths = [
        name if (name := Path(row.path).parent.name) in enrolled else "unknown" for row in answers
    ]
    assert np.mean([row.speaker == truth for row, truth in zip(answers, truths, strict=True)]) > 0.9


def test_real_voices_are_known_in_another_room(shared_data, tmp_path):
    rng = np.random.default_rng(0)
    room = np.r_[1, 0.8, rng.normal(0, 0.03, 4000) * np.logspace(0, -3, 4000)]
    for folder in sorted((shared_data / "librispeech/train").iterdir())[:2]:
        for number, path in enumerate(sorted(folder.rglob("*.opus"))[-6:]):
            samples, rate = soundfile.read(path, 5 * 16000 if number > 1 else -1)
            if number > 1:
                samples = fftconvolve(samples, room) / 4
                samples += rng.normal(0, samples.std() / 30, len(samples))
            target = tmp_path / ("trials" if number > 1 else "enrol") / folder.name
            target.mkdir(parents=True, exist_ok=True)
            soundfile.write(target / f"{number}.wav", samples, rate)
    enroll(tmp_path / "enrol", tmp_path / "model")
    assert accuracy(identify(tmp_path / "model", tmp_path / "trials")) == 1


def test_voices_are_known_and_added_without_the_encoder(model, tmp_path, monkeypatch, caplog):
    def offline(*_, **__):
        raise EncoderUnavailableError("the encoder could not be downloaded")

    trials = copied(tmp_path / "trials", [*ENROLLED, "voice04"], slice(10, 12))
    grown = shutil.copy(model, tmp_path / "model")
    with monkeypatch.context() as patch:
        patch.setattr(EncoderFrontEnd, "named", offline)
        patch.setattr(matching, "_encoder", matching.cache(matching._encoder.__wrapped__))
        enroll(copied(tmp_path / "more", ["voice01", "voice04"], slice(3, 6)), grown)
        assert accuracy(identify(grown, trials)) == 1
    assert "told apart less well" in caplog.text
    assert accuracy(identify(grown, trials)) == 1


def test_a_speaker_whose_recordings_hold_no_speech_is_listed(tmp_path):
    corpus = copied(tmp_path / "corpus", ENROLLED[:2], slice(2))
    (corpus / "fan").mkdir()
    soundfile.write(corpus / "fan/a.wav", np.random.default_rng(0).normal(0, 0.1, 64000), 16000)
    (problem,) = enroll(corpus, tmp_path / "model").problems
    assert "no speech" in problem.cause


def test_an_impossible_prior_is_refused(model):
    with pytest.raises(PhonokernError, match="prior"):
        identify(model, VOICES, unknown_prior=1)


def test_real_speakers_are_identified_with_honest_probabilities(shared_data, tmp_path):
    for folder in sorted((shared_data / "an4/wav/an4test_clstk").iterdir())[:6]:
        for number, path in enumerate(sorted(folder.iterdir())):
            target = tmp_path / ("enrol" if number < 3 else "trials") / folder.name
            target.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
    enroll(tmp_path / "enrol", tmp_path / "model")
    result = identify(tmp_path / "model", tmp_path / "trials")
    assert accuracy(result) > 0.95
    result = identify(tmp_path / "model", tmp_path / "trials", unknown_prior=0.05)  # near the truth
    assert np.mean([row.probability for row in result.answers]) == pytest.approx(
        accuracy(result), abs=0.05
    )
