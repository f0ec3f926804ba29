import numpy as np
import parselmouth
import pytest
from synthetic_vowels import vowel

from phonokern.formats.audio import read_audio
from phonokern.formats.records import Audio
from phonokern.frontend.pitch import track_pitch

RATE = 16000


def voice(f0):
    """Harmonics that fall by 6 dB an octave, with the given f0 at each sample."""
    phase = 2 * np.pi * np.cumsum(f0) / RATE
    return sum(np.sin(n * phase) / n for n in range(1, int(4000 / f0.max())))


@pytest.mark.parametrize("low", [60, 110, 220, 480])
@pytest.mark.parametrize("hop", [0.005, 0.02])
def test_a_rise_is_followed_on_time_for_any_voice(low, hop):
    f0 = low * 1.5 ** (np.arange(RATE // 2) / (RATE // 2))
    found = track_pitch(Audio(1e-3 * voice(f0), RATE), hop)
    times = found.clock.centre_seconds(np.arange(round(0.5 / hop)))
    inner = (times > 0.03) & (times < 0.47)
    np.testing.assert_allclose(found.f0[inner], low * 1.5 ** (times[inner] / 0.5), rtol=0.01)
    assert found.strength[inner].min() > 0.8


def test_mains_hum_and_hiss_are_not_a_voice():
    seconds = np.arange(3 * RATE) / RATE
    noise = 0.3 * voice(np.full(len(seconds), 100.0))
    noise += np.random.default_rng(0).normal(0, 0.3, len(seconds))
    speech = voice(np.full(len(seconds), 170.0)) * (abs(seconds - 1.5) < 0.5)
    f0 = track_pitch(Audio(speech + noise, RATE)).f0
    np.testing.assert_allclose(f0[105:195], 170, rtol=0.02)
    assert np.isnan(f0[:95]).all() and np.isnan(f0[205:]).all()


@pytest.mark.parametrize("length", [0, 100, 160, 4000])
def test_silence_of_any_length_is_unvoiced(length):
    found = track_pitch(Audio(np.zeros(length), RATE))
    assert len(found.f0) == length // 160
    assert np.isnan(found.f0).all() and not found.strength.any()


def test_real_speech_agrees_with_praat(shared_data):
    ours, theirs = [], []
    for path in sorted(shared_data.glob("timit_sample/corpus/*/sa1.wav")):
        audio = read_audio(path)
        found = track_pitch(audio)
        praat = parselmouth.Sound(audio.samples.astype(float), audio.rate).to_pitch(0.01)
        ours += found.f0.tolist()
        theirs += map(praat.get_value_at_time, found.clock.centre_seconds(range(len(found.f0))))
    errors = np.abs(np.array(ours) / theirs - 1)[np.isfinite(theirs)]
    assert np.isfinite(errors).mean() > 0.93
    assert np.nanmedian(errors) < 0.005 and np.mean(errors > 0.2) < 0.03


@pytest.mark.parametrize("f0", [90, 114, 150, 230, 320])
def test_a_vowel_with_no_pause_around_it_is_not_taken_for_noise(f0):
    samples = vowel(f0, (500, 1500, 2500), np.random.default_rng(0))
    assert track_pitch(Audio(samples, RATE)).f0[12] == pytest.approx(f0, rel=0.01)
