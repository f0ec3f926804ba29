import numpy as np
import pytest
import soundfile
from recordings import put, put_grid

from phonokern import convert, read_corpus, read_labels
from phonokern.corpus.segments import segment_of

RATE = 8000
APART, AT_ONCE = ((0, 2), (2, 4)), ((0, 4), (0, 4))


def voice(seed, start, end):
    """Noise in bursts, as loud as speech."""
    times = np.arange(4 * RATE) / RATE
    bursts = (np.sin(9 * times + seed) > 0) * (times >= start) * (times < end)
    return np.random.default_rng(seed).normal(0, 0.1, len(times)) * (bursts + 0.003)


def put_talk(folder, turns, gains):
    """`gains` holds those of each speaker on each channel."""
    voices = np.column_stack([voice(seed, *turn) for seed, turn in enumerate(turns)])
    soundfile.write(folder / "talk.wav", voices @ np.array(gains), RATE, "FLOAT")
    return voices


def channels(source, need="text"):
    (recording,) = read_corpus(source, need=need).recordings
    return [one.channel for one in recording.utterances]


@pytest.mark.parametrize("need", ["text", "audio"])
@pytest.mark.parametrize(
    ("turns", "gains", "wanted"),
    [
        (AT_ONCE, [[1, 0], [0, 1]], [0, 1]),
        (APART, [[0.2, 1], [1, 0.2]], [1, 0]),
        (((0, 3), (1, 4)), [[0, 1], [1, 0]], [1, 0]),
        (APART, [[1, 0.02], [0.2, 0.1]], [0, 1]),
        (APART, [[1, 0.9], [0.3, 0.3]], [None, None]),
        (AT_ONCE, [[1, 1], [1, 1]], [None, None]),
        (APART, [[1, 0], [0.2, 0]], [None, None]),
    ],
    ids=["MFA", "swapped", "overlapping", "low gain", "a pair", "copies", "one dead"],
)
def test_speakers_get_the_channels_that_they_are_on(tmp_path, turns, gains, wanted, need):
    put_talk(tmp_path, turns, gains)
    put_grid(
        tmp_path / "talk.TextGrid", {"zo": [(*turns[0], "a b")], "al": [(*turns[1], "c d")]}, 4
    )
    assert channels(tmp_path, need) == wanted
    in_memory = *soundfile.read(tmp_path / "talk.wav"), read_labels(tmp_path / "talk.TextGrid")
    assert channels(in_memory, need) == wanted


@pytest.mark.parametrize(
    "files",
    [
        {"wav.scp": "r talk.wav", "segments": "u r 0 2 1\nv r 2 4 0", "text": "u a\nv b"},
        {
            "wav.scp": "x talk.wav\ny talk.wav",
            "segments": "u x 0 2\nv y 2 4",
            "text": "u a\nv b",
            "reco2file_and_channel": "x talk B\ny talk A",
        },
        {"manifest.csv": "path,start,end,channel,text\ntalk.wav,0,2,right,a\ntalk.wav,2,4,1,b"},
        {"talk.ctm": "talk B 0.1 0.4 hello\ntalk A 2.1 0.4 there"},
    ],
    ids=["Kaldi", "Kaldi's sides", "manifest", "CTM"],
)
def test_stated_channels_are_read(tmp_path, files):
    voices = put_talk(tmp_path, AT_ONCE, [[1, 0], [0, 1]])
    for name, text in files.items():
        put(tmp_path / name, text)
    assert channels(tmp_path) == [1, 0]
    (recording,) = read_corpus(tmp_path).recordings
    samples = segment_of(recording, recording.utterances[0]).read().samples
    np.testing.assert_allclose(samples, voices[: len(samples), 1], atol=1e-6)


@pytest.mark.parametrize(("gains", "wanted"), [([[1, 0], [0, 1]], 2), ([[1, 1], [1, 0.8]], 1)])
def test_tiers_with_the_same_times_are_speakers_only_on_channels_apart(tmp_path, gains, wanted):
    put_talk(tmp_path, AT_ONCE, gains)
    turns = [(n, n + 0.9, "a b") for n in range(4)]
    put_grid(tmp_path / "talk.TextGrid", {"zo": turns, "al": turns}, 4)
    (recording,) = read_corpus(tmp_path).recordings
    assert (len(recording.speakers), len(recording.warnings)) == (wanted, 2 - wanted)


def test_a_channel_that_the_audio_lacks_is_listed(tmp_path):
    put_talk(tmp_path, APART, [[1], [1]])
    put(tmp_path / "wav.scp", "r talk.wav")
    put(tmp_path / "segments", "u r 0 2 0\nv r 2 4 1")
    (problem,) = read_corpus(tmp_path, need="audio").problems
    assert problem.line == 2 and "1 channel" in problem.cause


def test_ctm_keeps_its_channels(tmp_path):
    convert(put(tmp_path / "a.ctm", "a B 0 1 x\na A 0 1 y\n"), tmp_path / "b.ctm")
    lines = (tmp_path / "b.ctm").read_text().splitlines()
    assert [line.split()[1::3] for line in lines] == [["1", "y"], ["2", "x"]]
