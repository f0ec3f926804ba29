from pathlib import Path

import numpy as np
import pytest
import soundfile

import phonokern
from phonokern.core.errors import FileError
from phonokern.formats.audio import audio_info, has_slips, read_audio

CASES = Path(__file__).parents[1] / "cases" / "audio"
DEMO = Path(phonokern.__file__).parent / "demo_corpus"
BAD = ("float_bad_values.wav", "header_only.wav", "transcript.wav")
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (32000, 2))


@pytest.mark.parametrize("name", sorted(p.name for p in CASES.iterdir() if p.name not in BAD))
def test_every_encoding_gives_the_same_tone(name):
    audio = read_audio(CASES / name)
    assert (audio.samples.dtype, audio.samples.ndim) == (np.float32, 1)
    assert audio.samples.std() == pytest.approx(0.5 / 2**0.5, rel=0.06)
    assert np.abs(np.fft.rfft(audio.samples)).argmax() / audio.duration == pytest.approx(440, abs=4)


@pytest.mark.parametrize("suffix", ["wav", "flac", "aiff"])
def test_a_stretch_is_that_part_of_the_channels_mean(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"é x.{suffix}", NOISE, 16000)
    assert audio_info(path) == (2.0, 16000, 2)
    stretch = read_audio(path, 0.5, 0.75).samples
    np.testing.assert_allclose(stretch, NOISE[8000:12000].mean(axis=1), atol=1e-4)
    assert len(read_audio(path, 1.5, 99).samples) == 8000


def test_a_stretch_decodes_nothing_else(tmp_path):
    samples = NOISE[:, 0].copy()
    samples[[100, 31000]] = np.nan
    soundfile.write(path := tmp_path / "a.wav", samples, 16000, "FLOAT")
    assert read_audio(path, 0.5, 1.5).duration == 1
    with pytest.raises(FileError, match="NaN"):
        read_audio(path)


@pytest.mark.parametrize("suffix", ["wav", "flac", "aiff"])
def test_a_half_copied_file_is_refused(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"a.{suffix}", NOISE, 16000)
    path.write_bytes(path.read_bytes()[:50000])
    with pytest.raises(FileError, match="truncated"):
        read_audio(path)


def test_a_file_that_lost_a_byte_is_mended_alike_in_every_stretch(tmp_path, caplog):
    speech, rate = soundfile.read(DEMO / "test/voice09/voice09_01.flac", dtype="int16")
    speech = (0.7 * speech).astype("<i2")  # the demo's audio has only 8 bits
    data = speech.tobytes()
    slipped = np.frombuffer(data[:20_000] + data[20_001:] + b"\0", "<i2")
    soundfile.write(path := tmp_path / "a.wav", slipped, rate)
    whole = read_audio(path).samples
    assert np.mean(np.abs(whole * 32768 - speech) > 256) < 0.001
    for first, last in ((0, 9000), (9990, 10_010), (15_000, 15_050), (20_000, len(speech))):
        stretch = read_audio(path, first / rate, last / rate).samples
        np.testing.assert_array_equal(stretch, whole[first:last])
    assert caplog.text.count("bytes were lost") == 1


@pytest.mark.parametrize("gain", [1, 3, 30, 1000])
@pytest.mark.parametrize("step", [1, 16, 256])
def test_loud_clipped_or_coarse_audio_is_never_taken_for_damaged(tmp_path, gain, step):
    speech = soundfile.read(DEMO / "test/voice09/voice09_01.flac")[0]
    noise, time = NOISE[:, 0], np.arange(32000)
    waves = speech, noise, np.diff(noise), np.sin(2.9 * time), np.sin(np.pi / 2 * time + 0.5)
    for number, wave in enumerate(waves):
        loud = np.clip(wave / np.abs(wave).max() * gain * 32767, -32768, 32767)
        soundfile.write(
            path := tmp_path / f"{number}.wav", (loud // step * step).astype(np.int16), 16000
        )
        assert not has_slips(path)
