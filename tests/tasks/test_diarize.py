import os
import shutil
from statistics import mode

import numpy as np
import pytest
import soundfile
import soxr
from click.testing import CliRunner
from conversations import RATE, join, sentences, speaker_at

import phonokern
from phonokern.cli.main import main
from phonokern.core.errors import PhonokernError
from phonokern.evaluation.diarization import diarization_error
from phonokern.formats.records import Audio
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.encoder.weights import EncoderUnavailableError
from phonokern.speakers import detection

VOICES = "voice01", "voice02", "voice07"


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    path = tmp_path_factory.mktemp("talk") / "talk.wav"
    return path, join(sentences(VOICES, 8), path)


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    for path in sentences(VOICES[1:], 6, first=9):
        (folder / "enrol" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / "enrol" / path.parent.name)
    phonokern.enroll(folder / "enrol", folder / "model")
    return folder / "model"


def turns_of(*source, **options):
    (annotation,) = phonokern.diarize(*source, **options).annotations.values()
    return {tier.name: tier.intervals for tier in annotation.tiers}


@pytest.mark.parametrize("format", ["textgrid", "eaf", "rttm"])
def test_the_command_writes_each_speakers_turns(talk, tmp_path, format):
    path, truth = talk
    run = CliRunner().invoke(
        main, ["speakers", "diarize", str(path), str(tmp_path), "--format", format]
    )
    (written,) = tmp_path.glob("talk.*")
    found = {tier.name: tier.intervals for tier in phonokern.read_labels(written).tiers}
    assert run.exit_code == 0 and "Warning" not in run.stderr
    assert [name.replace("_", " ") for name in found] == ["Speaker 1", "Speaker 2", "Speaker 3"]
    assert diarization_error(truth, found, 0.25).rate < 3


@pytest.mark.parametrize("speakers", [1, 2, 4])
def test_a_given_number_of_speakers_is_kept_to(talk, speakers):
    assert len(turns_of(talk[0], speakers=speakers)) == speakers


def test_enrolled_voices_are_named_and_a_stranger_is_not(talk, voices):
    path, truth = talk
    found = turns_of(path, voices=voices)
    heard = {name: mode(speaker_at(truth, row) for row in rows) for name, rows in found.items()}
    assert heard == {"Speaker 1": "voice01", "voice02": "voice02", "voice07": "voice07"}


def test_identify_says_when_a_recording_has_several_voices(talk, voices, tmp_path, caplog):
    shutil.copy(talk[0], tmp_path)
    join(sentences(["voice02"], 8), tmp_path / "alone.wav")
    result = phonokern.identify(voices, tmp_path)
    alone, together = result.answers
    assert result.several_voices == {together.path: 3}
    assert "talk.wav has 3 voices" in caplog.text
    assert alone.speaker == "voice02"
    assert together.probability < 0.5 < alone.probability


@pytest.mark.parametrize("speakers", [1, 2])
def test_a_passage_played_again_and_again_has_no_more_speakers(tmp_path, speakers):
    truth = join(sentences(VOICES[:speakers], 5) * 12, tmp_path / "loop.wav")
    found = turns_of(tmp_path / "loop.wav")
    assert len(found) == speakers
    assert diarization_error(truth, found, 0.25).right > 97


def test_gain_and_rate_change_nothing(talk):
    samples, plain = soundfile.read(talk[0], dtype="float32")[0], turns_of(talk[0])
    altered = turns_of(soxr.resample(samples / 50, RATE, 44100), rate=44100)
    assert diarization_error(plain, altered).rate < 1


def test_the_seams_of_blocks_move_only_the_edges_of_turns(talk, monkeypatch):
    """Each block estimates its own background, so an edge may move by up to 0.2 s."""
    plain = turns_of(talk[0])
    monkeypatch.setattr("phonokern.formats.audio._BLOCK_SECONDS", 20)
    assert diarization_error(plain, turns_of(talk[0]), collar=0.25).rate < 1


def test_audio_without_speech_has_no_turns_and_silence_is_listed(tmp_path, caplog):
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * RATE)
    for name, samples in {"noise": noise, "click": noise[:9], "silence": noise * 0}.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, RATE)
    results = phonokern.diarize(tmp_path, tmp_path / "out")
    assert not any(tier.intervals for own in results.annotations.values() for tier in own.tiers)
    assert [problem.path.name for problem in results.problems] == ["silence.wav"]
    assert "noise.wav: no speech was found" in caplog.text


@pytest.mark.parametrize("options", [{"speakers": 0}, {"speakers": 2.5}, {"format": "ctm"}])
def test_impossible_options_are_refused(talk, options):
    with pytest.raises(PhonokernError):
        phonokern.diarize(talk[0], **options)


def tune(seconds):
    """Chords that change four times a second, over a drum."""
    rng, time = np.random.default_rng(1), np.arange(seconds * RATE) / RATE
    hertz = 110 * 2 ** (rng.integers(24, size=(3, 4 * seconds)).repeat(RATE // 4, axis=1) / 12)
    notes = sum(np.sin(2 * np.pi * n * hertz * time).sum(axis=0) / n for n in range(1, 7))
    sound = (notes + 3 * rng.normal(size=len(time)) * np.exp(-40 * (time % 0.25))) / 2
    return (sound / sound.std()).astype(np.float32)


def test_speech_is_found_over_music_and_music_alone_is_not(shared_data):
    try:
        EncoderFrontEnd.named()
    except EncoderUnavailableError as error:
        pytest.skip(str(error))
    speech = phonokern.read_audio(
        max((shared_data / "librispeech/train/163").rglob("*.opus"), key=os.path.getsize), 1, 9
    )
    samples = tune(24) * speech.samples.std() / 3
    samples[8 * RATE : 16 * RATE] += speech.samples
    clean = turns_of(np.pad(speech.samples, 8 * RATE), rate=RATE)
    error = diarization_error(clean, turns_of(samples, rate=RATE), 0.25)
    assert error.speech > 3
    assert error.right > 85
    assert error.false_alarm < 2.5  # of 16 s of music alone


def test_without_the_encoder_a_warning_is_given_and_speech_still_found(talk, monkeypatch, caplog):
    def offline(**_):
        raise EncoderUnavailableError("the encoder could not be downloaded")

    monkeypatch.setattr(EncoderFrontEnd, "named", offline)
    monkeypatch.setattr(detection, "_encoder", detection.cache(detection._encoder.__wrapped__))
    samples = soundfile.read(talk[0], dtype="float32")[0]
    samples += np.random.default_rng(0).normal(0, samples.std() / 3, len(samples))
    found = turns_of(Audio(samples, RATE), speakers=3)
    assert caplog.text.count("could not be downloaded") == 1
    assert diarization_error(talk[1], found, 0.25).right > 85


def test_real_speakers_on_one_device_are_told_apart(shared_data, tmp_path):
    own = [
        sorted(f.glob("*.opus"))[:30] for f in sorted((shared_data / "mboshi/train_1h").iterdir())
    ]
    truth = join(
        [path for trio in zip(*own, strict=True) for path in trio], tmp_path / "a.wav", 0.2
    )
    found = turns_of(tmp_path / "a.wav")
    assert len(found) == 3
    assert diarization_error(truth, found, 0.25).right > 92


def test_voices_on_one_microphone_are_told_apart_under_music(shared_data, tmp_path):
    folders = sorted((shared_data / "an4/wav/an4_clstk").iterdir())[-3:]
    own = [sorted(folder.glob("*.flac"))[:12] for folder in folders]
    truth = join([path for trio in zip(*own, strict=True) for path in trio], tmp_path / "a.wav")
    samples = soundfile.read(tmp_path / "a.wav", dtype="float32")[0]
    samples += tune(len(samples) // RATE + 1)[: len(samples)] * samples.std() / 4
    found = turns_of(samples, rate=RATE)
    assert len(found) == 3
    assert diarization_error(truth, found, 0.25).confusion < 3  # seconds
