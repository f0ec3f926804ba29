"""Compressed audio and video, damaged files of every container, and the mix of channels."""

from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from phonokern.core.errors import FileError
from phonokern.formats.audio import audio_info, read_audio

RATE = 16000
TIMES = np.arange(4 * RATE) / RATE
SWEEP = (0.4 * np.sin(2 * np.pi * (200 + 300 * TIMES) * TIMES)).astype(np.float32)
BURSTS = SWEEP * (np.sin(9 * TIMES) > 0)
CODECS = {
    **dict.fromkeys(["m4a", "aac", "mp4", "mov", "mkv", "mts", "flv"], "aac"),
    **{"wma": "wmav2", "webm": "libopus", "mp3": "libmp3lame", "avi": "pcm_s16le", "wv": "wavpack"},
}
LIBSNDFILE = {
    **{name: name.upper() for name in ["wav", "flac", "aiff", "w64", "rf64", "caf", "au", "ogg"]},
    **{"sph": "NIST", "svx": "SVX", "voc": "VOC", "mp3": "MP3"},
}


def encode(path, samples=SWEEP, rate=RATE, delay=0, **options):
    """Write with FFmpeg. A video gets pictures, and its sound starts after `delay` samples."""
    suffix = path.suffix[1:]
    with av.open(str(path), "w", options=options) as container:
        container.metadata["title"] = "Entretien"
        sound = container.add_stream(CODECS[suffix], rate, layout="mono", bit_rate=48000)
        if suffix in ("mp4", "mov", "mkv", "avi"):
            video = container.add_stream("mpeg4", 5, width=32, height=32)
            for _ in range(20):
                picture = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
                container.mux(video.encode(picture))
            container.mux(video.encode())
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate, frame.pts, frame.time_base = rate, delay, Fraction(1, rate)
        container.mux([*sound.encode(frame), *sound.encode()])
    return path


def lag(audio):
    """How many seconds late the sweep is."""
    times = np.arange(4 * audio.rate) / audio.rate
    sweep, size = np.sin(2 * np.pi * (200 + 300 * times) * times), 16 * audio.rate
    match = np.fft.irfft(np.fft.rfft(audio.samples, size) * np.fft.rfft(sweep, size).conj())
    return ((match.argmax() + size // 2) % size - size // 2) / audio.rate


def cut(path, share):
    path.write_bytes(path.read_bytes()[: round(share * path.stat().st_size) + 1])
    return path


@pytest.mark.parametrize("suffix", CODECS)
def test_compressed_audio_and_video_are_read_in_time(tmp_path, suffix):
    audio = read_audio(path := encode(tmp_path / f"é x.{suffix}"))
    assert audio_info(path) == (audio.duration, audio.rate, 1)
    assert audio.duration == pytest.approx(4, abs=0.15)
    # Only some containers record the encoder's delay, and PyAV 19.2 writes a wrong one for MP3.
    assert abs(lag(audio)) < (0.001 if suffix in ("m4a", "mp4", "mov", "wv") else 0.07)
    stretch = read_audio(path, 2, 2.5).samples
    np.testing.assert_array_equal(stretch, audio.samples[2 * audio.rate : 5 * audio.rate // 2])


def test_sound_that_starts_late_keeps_the_videos_times(tmp_path):
    audio = read_audio(encode(tmp_path / "a.mkv", delay=RATE // 2))
    assert lag(audio) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "avi", "flv"])
def test_tags_need_not_be_utf8(tmp_path, suffix):
    clean = encode(tmp_path / f"clean.{suffix}")
    assert b"Entretien" in clean.read_bytes()
    tagged = tmp_path / f"tagged.{suffix}"
    tagged.write_bytes(clean.read_bytes().replace(b"Entretien", "Récit été".encode("latin-1")))
    np.testing.assert_array_equal(read_audio(tagged).samples, read_audio(clean).samples)


def test_sound_in_an_unknown_codec_is_named_as_such(tmp_path):
    path = encode(tmp_path / "a.mkv")
    path.write_bytes(path.read_bytes().replace(b"A_AAC", b"A_XYZ"))
    with pytest.raises(FileError, match="in a codec that cannot be decoded"):
        read_audio(path)


def test_an_mp3_has_the_samples_that_libsndfile_gives(tmp_path):
    soundfile.write(path := tmp_path / "a.mp3", SWEEP, RATE)
    assert lag(read_audio(path)) == 0
    for one in path, encode(tmp_path / "ffmpeg.mp3"):
        np.testing.assert_allclose(read_audio(one).samples, soundfile.read(one)[0], atol=1e-4)


@pytest.mark.parametrize(("rate", "xing"), [(RATE, "1"), (RATE, "0"), (32000, "1")])
def test_mp3s_that_were_joined_are_read_to_the_end(tmp_path, rate, xing, capfd):
    first = encode(tmp_path / "a.mp3", write_xing=xing).read_bytes()
    second = encode(tmp_path / "b.mp3", rate=rate, write_xing=xing).read_bytes()
    (path := tmp_path / "joined.mp3").write_bytes(first + second)
    assert read_audio(path).duration == pytest.approx(4 + 4 * RATE / rate, abs=0.25)
    assert not capfd.readouterr().err


def test_ogg_files_that_were_joined_are_read_to_the_end(tmp_path):
    parts = [tmp_path / name for name in ("a.ogg", "b.ogg")]
    for part in parts:
        soundfile.write(part, SWEEP, RATE)
    (path := tmp_path / "joined.ogg").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert read_audio(path).duration == pytest.approx(8, abs=0.1)


@pytest.mark.parametrize("seconds", [1, 4])
@pytest.mark.parametrize("suffix", LIBSNDFILE)
def test_half_copied_audio_is_refused(tmp_path, suffix, seconds):
    path = tmp_path / f"a.{suffix}"
    soundfile.write(path, SWEEP[: seconds * RATE], RATE, format=LIBSNDFILE[suffix])
    assert audio_info(path).seconds == pytest.approx(seconds, abs=0.001)
    with pytest.raises(FileError, match="truncated"):
        audio_info(cut(path, 0.5))


@pytest.mark.parametrize(
    ("suffix", "options"),
    [*((s, {}) for s in CODECS), ("m4a", {"movflags": "faststart"}), ("mp3", {"write_xing": "0"})],
)
def test_half_copied_compressed_audio_and_video_are_refused(tmp_path, suffix, options):
    with pytest.raises(FileError, match="truncated"):
        audio_info(cut(encode(tmp_path / f"a.{suffix}", **options), 0.5))


@pytest.mark.parametrize("suffix", ["wav", "flac", "aiff", "w64", "rf64", "sph", "mp3"])
def test_a_header_may_overstate_by_a_fraction_of_a_second(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"a.{suffix}", SWEEP, RATE, format=LIBSNDFILE[suffix])
    assert 3.3 < read_audio(cut(path, 0.93)).duration == audio_info(path).seconds < 4


def test_a_long_file_that_lacks_under_a_hundredth_is_refused(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.tile(SWEEP, 10), 1000)
    with pytest.raises(FileError, match="truncated"):
        audio_info(cut(path, 0.995))


@pytest.mark.parametrize("size", [0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path, size):
    soundfile.write(path := tmp_path / "a.wav", SWEEP, RATE)
    data = path.read_bytes()
    path.write_bytes(data[:40] + size.to_bytes(4, "little") + data[44:])
    assert audio_info(path).seconds == 4


def test_audio_beyond_the_length_in_a_wav_header_is_named(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SWEEP, RATE)
    data = path.read_bytes()
    path.write_bytes(data + b"LIST" + (40_000).to_bytes(4, "little") + bytes(40_000))
    assert audio_info(path).seconds == 4
    path.write_bytes(data + data)
    with pytest.raises(FileError, match="4 s more"):
        audio_info(path)


def test_a_playlist_is_not_followed(tmp_path):
    encode(tmp_path / "a.mp3")
    (path := tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp3\n")
    with pytest.raises(FileError, match="not audio"):
        audio_info(path)


HISS = np.random.default_rng(0).normal(0, 0.2, len(TIMES))


@pytest.mark.parametrize("repeats", [1, 8])
@pytest.mark.parametrize(
    ("other", "gain"),
    [(-BURSTS, 1), (-0.6 * BURSTS, 0.8), (0 * HISS, 1), (HISS, 1), (0.4 * np.sin(314 * TIMES), 1)],
    ids=["inverted", "inverted and weaker", "silent", "hiss", "hum"],
)
def test_a_dead_or_opposed_channel_does_not_spoil_the_mix(tmp_path, other, gain, repeats):
    both = np.tile(np.column_stack([BURSTS, other]), (repeats, 1))
    soundfile.write(path := tmp_path / "a.wav", both, RATE, "FLOAT")
    np.testing.assert_allclose(
        read_audio(path, 1, 2).samples, gain * BURSTS[RATE : 2 * RATE], atol=1e-6
    )


def test_a_channel_that_is_quiet_and_seldom_used_stays_in_the_mix(tmp_path):
    both = np.column_stack([np.tile(BURSTS, 15), np.zeros(60 * RATE)])
    both[2 * RATE : 3 * RATE, 1] = 0.01 * HISS[:RATE]
    soundfile.write(path := tmp_path / "a.wav", both, RATE, "FLOAT")
    np.testing.assert_allclose(read_audio(path).samples, both.mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("form", ["IRCAM", "PAF", "PVF"])
def test_audio_of_no_stated_length_is_refused_if_it_stops_within_a_sample(tmp_path, form, channels):
    path, samples = tmp_path / "a.sf", np.tile(SWEEP[:RATE, None], channels)
    for subtype in soundfile.available_subtypes(form):
        soundfile.write(path, samples, RATE, subtype, format=form)
        assert audio_info(path).seconds == pytest.approx(1, abs=0.001)
        if channels > 1 or subtype not in ("PCM_S8", "ULAW", "ALAW"):
            path.write_bytes(path.read_bytes()[:-1])
            with pytest.raises(FileError, match="truncated"):
                audio_info(path)
