"""The one front end: its settings, its cache, its VAD and its sampling of a speaker's audio."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from phonokern.core.errors import FileError
from phonokern.formats.audio import read_audio
from phonokern.frontend.base import Clock, Segment
from phonokern.frontend.cache import FeatureCache
from phonokern.frontend.cepstral import CepstralFrontEnd, MfccStream
from phonokern.frontend.mfcc import MfccSettings
from phonokern.frontend.sampling import Sampling
from phonokern.frontend.vad import EnergyVad, split_at_pauses

TWO_WINDOWS = CepstralFrontEnd(
    16000,
    (
        MfccStream(MfccSettings(window=0.028, hop=0.005)),
        MfccStream(MfccSettings(window=0.008, hop=0.005), deltas=3),
    ),
)


@pytest.fixture
def click(tmp_path):
    samples = np.random.default_rng(0).normal(0, 1e-3, 44100)
    samples[22050] = 0.9
    soundfile.write(tmp_path / "click.wav", samples, 44100)
    return Segment(tmp_path / "click.wav", 0.0, 1.0)


def test_every_stream_puts_a_click_at_its_time(click):
    features = TWO_WINDOWS.read(click)
    peaks = features.values[:, TWO_WINDOWS.gain_columns].argmax(axis=0)
    assert features.values.shape[1] == TWO_WINDOWS.width == 29
    assert features.clock.centre_seconds(peaks) == pytest.approx([0.5, 0.5], abs=0.003)


def test_the_saved_settings_give_the_same_features(click):
    restored = CepstralFrontEnd.from_settings(json.loads(json.dumps(TWO_WINDOWS.settings())))
    assert restored == TWO_WINDOWS
    in_memory = restored.compute(read_audio(click.path))
    np.testing.assert_array_equal(in_memory.values, TWO_WINDOWS.read(click).values)


def test_silence_is_refused_unless_it_is_allowed(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(8000), 16000)
    segment = Segment(tmp_path / "a.wav", 0.0, 0.5)
    assert len(TWO_WINDOWS.read(segment, allow_silence=True)) == 95
    with pytest.raises(FileError, match="silent"):
        TWO_WINDOWS.read(segment)


@pytest.mark.parametrize(("memory", "files"), [(10**7, 0), (100, 1)])
def test_the_cache_serves_a_segment_and_its_parts_without_the_audio(click, tmp_path, memory, files):
    cache = FeatureCache(tmp_path, memory)
    whole = cache.read(TWO_WINDOWS, click)
    assert len(list(tmp_path.glob("*.npy"))) == files
    click.path.unlink()
    np.testing.assert_array_equal(cache.read(TWO_WINDOWS, click).energy, whole.energy)
    inner = cache.read(TWO_WINDOWS, click._replace(start=0.25, end=0.5), within=[click])
    np.testing.assert_array_equal(inner.values, whole.values[50:100])


def test_the_vad_keeps_loud_frames_and_a_hangover():
    energy = np.r_[np.zeros(40), np.full(20, 50.0), np.zeros(40)]
    assert np.flatnonzero(EnergyVad().is_speech(energy)).tolist() == list(range(40, 60))
    assert EnergyVad(hangover=5).is_speech(energy).sum() == 29


def test_digital_silence_does_not_make_noise_speech():
    energy = np.r_[np.full(30, -200.0), np.full(40, 10.0), np.full(30, 70.0)]
    assert EnergyVad(max_range=60).is_speech(energy).sum() == 30


@pytest.mark.parametrize("frame_rate", [50, 100])
def test_a_long_segment_is_cut_in_its_pause_at_any_frame_rate(frame_rate):
    energy = np.ones(45 * frame_rate)
    energy[20 * frame_rate : round(20.3 * frame_rate)] = 0
    first, second = split_at_pauses(energy, Clock(16000, 16000 // frame_rate, 0))
    assert 20 <= first.stop / frame_rate == second.start / frame_rate <= 20.3


@given(st.lists(st.floats(0.1, 400), min_size=1, max_size=20), st.booleans())
def test_a_sample_is_about_as_long_as_asked_and_in_order(durations, whole_stride):
    segments = [Segment(Path(f"{n:02}"), 0.0, seconds) for n, seconds in enumerate(durations)]
    pieces = Sampling(60, 5, whole_stride).choose(segments)
    assert pieces == sorted(set(pieces))
    assert max(piece.duration for piece in pieces) <= 5 + 1e-9
    assert 0.5 * min(60, sum(durations)) <= sum(piece.duration for piece in pieces) <= 130
