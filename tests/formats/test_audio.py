import wave
from pathlib import Path

import numpy as np
import pytest
import soundfile

import phonokern
from phonokern.core.errors import FileError
from phonokern.formats.audio import audio_info, read_audio, read_blocks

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


def test_valid_speech_from_an_8_bit_source_is_returned_unchanged(shared_data):
    path = shared_data.parent / "faults/valid-audio-changed/eight_bit_source.wav"
    with wave.open(str(path)) as file:
        stored = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    np.testing.assert_array_equal(read_audio(path).samples * 32768, stored)


def loud_noises():
    speech = soundfile.read(DEMO / "test/voice09/voice09_01.flac", dtype="int16")[0]
    data = (0.7 * speech).astype("<i2").tobytes()
    white = (NOISE[:, 0] * 65534).astype("<i2")
    return {
        "white": white,
        "clipped": np.clip(3.0 * white, -32768, 32767).astype("<i2"),
        "coarse": white // 256 * 256 + 1,
        "bytes_out_of_step": np.frombuffer(data[:20_000] + data[20_001:] + b"\0", "<i2"),
    }


@pytest.mark.parametrize("kind", loud_noises())
def test_loud_noise_is_returned_unchanged_and_without_a_warning(tmp_path, caplog, kind):
    stored = loud_noises()[kind]
    soundfile.write(path := tmp_path / "a.wav", stored, 16000)
    np.testing.assert_array_equal(read_audio(path).samples * 32768, stored)
    np.testing.assert_array_equal(read_audio(path, 0.5, 1).samples * 32768, stored[8000:16000])
    assert not caplog.text


@pytest.mark.parametrize(
    ("start", "end", "seconds"),
    [(0, None, [120, 120, 160]), (0.12345, 300.2, [120, 120, 60]), (200, 379.9, [180])],
)
def test_blocks_tile_the_stretch(tmp_path, start, end, seconds):
    stored = np.random.default_rng(0).integers(-32768, 32768, 400 * 1001, np.int16)
    soundfile.write(path := tmp_path / "a.wav", stored, 1001)
    blocks = list(read_blocks(path, start, end))
    assert [round(block.duration) for block in blocks] == seconds
    joined = np.concatenate([block.samples for block in blocks])
    np.testing.assert_array_equal(
        joined * 32768, stored[round(start * 1001) : end and round(end * 1001)]
    )


@pytest.mark.parametrize(
    ("suffix", "subtype", "channels"),
    [("flac", None, 2), ("ogg", None, 1), ("mp3", None, 1), ("mp3", None, 2), ("wav", "GSM610", 1)],
)
def test_compressed_audio_has_no_click_between_blocks(tmp_path, suffix, subtype, channels):
    # Unlike noise, a tone leaves spare bits in an MP3 frame, which later frames then depend on.
    stored = 0.5 * np.sin(0.2 * np.arange(188 * 8000))[:, None].repeat(channels, axis=1)
    with soundfile.SoundFile(path := tmp_path / f"a.{suffix}", "w", 8000, channels, subtype) as out:
        for part in np.split(stored, 47):  # the Vorbis encoder overflows its stack on long writes
            out.write(part)
    first, second = read_blocks(path, 3.0)
    joined = np.concatenate([first.samples, second.samples])
    np.testing.assert_allclose(joined, read_audio(path).samples[24000:], atol=1e-6)
