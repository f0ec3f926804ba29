from dataclasses import replace

import kaldi_native_fbank as knf
import numpy as np
import pytest

from phonokern.core.errors import PhonokernError
from phonokern.formats.records import Audio
from phonokern.frontend.mfcc import (
    PRESETS,
    MfccSettings,
    _filter_bank,
    mfcc,
    warp_matrix,
)


def noisy_chirp(seconds=3.0, rate=16000):
    times = np.arange(int(seconds * rate)) / rate
    noise = np.random.default_rng(0).normal(0.05, 0.02, len(times))
    return Audio((0.3 * np.sin(2 * np.pi * 500 * times**2) + noise).astype(np.float32), rate)


def kaldi_frames(computer, audio):
    computer.accept_waveform(audio.rate, (audio.samples * 32768).tolist())
    return np.array([computer.get_frame(i) for i in range(computer.num_frames_ready)])


@pytest.mark.parametrize(
    "settings",
    [PRESETS["kaldi"], PRESETS["thesis"], MfccSettings(rate=22050, coefficients=20, high_hz=7000)],
)
def test_coefficients_equal_kaldis(settings):
    options = knf.MfccOptions()
    options.frame_opts.dither = 0
    options.frame_opts.samp_freq = settings.rate
    options.mel_opts.num_bins = settings.filters
    options.mel_opts.low_freq, options.mel_opts.high_freq = settings.low_hz, settings.top_hz
    options.num_ceps, options.cepstral_lifter = settings.coefficients, settings.lifter
    options.use_energy = False
    audio = noisy_chirp(rate=settings.rate)
    expected = kaldi_frames(knf.OnlineMfcc(options), audio)
    np.testing.assert_allclose(mfcc(audio, settings), expected, atol=2e-3)


@pytest.mark.parametrize("low_hz", [0.0, 80.0])
def test_htk_style_equals_the_cosine_transform_of_kaldis_htk_magnitudes(low_hz):
    options = knf.FbankOptions()
    options.frame_opts.dither = 0
    options.frame_opts.window_type = "hamming"
    options.frame_opts.remove_dc_offset = False
    options.mel_opts.htk_mode = True
    options.mel_opts.num_bins, options.mel_opts.low_freq = 26, low_hz
    options.use_power = False
    audio = noisy_chirp()
    bands = kaldi_frames(knf.OnlineFbank(options), audio)
    expected = [
        (1 + 11 * np.sin(np.pi * j / 22))
        * np.sqrt(2 / 26)
        * (bands @ np.cos(np.pi * j * (np.arange(26) + 0.5) / 26))
        for j in range(13)
    ]
    found = mfcc(audio, replace(PRESETS["htk"], low_hz=low_hz))
    np.testing.assert_allclose(found, np.transpose(expected), atol=2e-3)


@pytest.mark.parametrize("warp", [0.85, 1.15])
def test_warped_filters_equal_kaldis(warp):
    options = knf.MelBanksOptions()
    options.num_bins = 23
    expected = knf.MelBanks(options, knf.FrameExtractionOptions(), warp).get_matrix()
    np.testing.assert_allclose(_filter_bank(MfccSettings(warp=warp)).T, expected, atol=1e-4)


@pytest.mark.parametrize("rate", [8000, 22050, 44100])
def test_a_click_a_minute_in_is_found_at_its_time_at_any_rate(rate):
    samples = np.zeros(61 * rate, np.float32)
    samples[60 * rate] = 1
    for settings in MfccSettings(), MfccSettings(rate=rate):
        loudest = mfcc(Audio(samples, rate), settings)[:, 0].argmax()
        assert settings.clock.centre_seconds(loudest) == pytest.approx(60, abs=0.0051)


def test_boundaries_lie_between_centres():
    settings = MfccSettings()
    np.testing.assert_allclose(settings.clock.boundary_seconds([0, 100]), [0.0075, 1.0075])
    np.testing.assert_allclose(
        settings.clock.frame_positions([0.0075, 1.0125]), [0, 100.5], atol=1e-9
    )


@pytest.mark.parametrize(("samples", "frames"), [(0, 0), (399, 0), (400, 1), (16000, 98)])
def test_digital_silence_is_finite_and_short_audio_has_no_frames(samples, frames):
    found = mfcc(Audio(np.zeros(samples, np.float32), 16000), MfccSettings())
    assert found.shape == (frames, 13)
    assert np.isfinite(found).all()


@pytest.mark.parametrize("fault", [{"hop": 0}, {"high_hz": 9000}, {"coefficients": 24}])
def test_impossible_settings_are_refused(fault):
    with pytest.raises(PhonokernError, match="feature settings"):
        MfccSettings(**fault)


@pytest.mark.parametrize("warp", [0.92, 1.08])
def test_the_warp_matrix_comes_close_to_warping_the_filters(warp):
    noise = np.random.default_rng(0).normal(0, 0.01, 16000)
    resonance = np.exp(-np.arange(200) / 25) * np.cos(np.outer([0.4, 1.1], np.arange(200))).sum(0)
    audio = Audio(np.convolve(noise, resonance).astype(np.float32), 16000)
    plain, warped = (mfcc(audio, MfccSettings(warp=w)).mean(axis=0) for w in (1, warp))
    found = plain @ warp_matrix(MfccSettings(), warp)
    assert np.linalg.norm(found - warped) < 0.5 * np.linalg.norm(plain - warped)
