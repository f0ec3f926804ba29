from pathlib import Path

import numpy as np
import pytest
import soundfile

from phonokern.core.errors import FileError
from phonokern.formats.audio import audio_info, read_audio

CASES = Path(__file__).parents[1] / "cases" / "audio"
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
