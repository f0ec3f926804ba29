import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from phonokern.cli.main import main
from phonokern.core.errors import PhonokernError
from phonokern.formats import audio
from phonokern.formats.audio import read_audio
from phonokern.frontend.base import Segment
from phonokern.frontend.cepstral import CepstralFrontEnd
from phonokern.frontend.mfcc import PRESETS, mfcc
from phonokern.frontend.transforms import add_deltas
from phonokern.tasks.features import KINDS, SUFFIXES, features


@pytest.fixture
def corpus(tmp_path):
    rng = np.random.default_rng(0)
    for name, rate, level in [("ann/a b", 16000, 0.1), ("ann/c", 44100, 0.01), ("bo/a", 8000, 0.3)]:
        path = tmp_path / "corpus" / f"{name}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, rng.uniform(-level, level, rate), rate)
    return tmp_path / "corpus"


def test_npz_holds_the_frames_and_their_times(corpus, tmp_path):
    written = features(corpus, tmp_path / "out").written
    assert set(written) == {"ann/a b", "ann/c", "bo/a"}
    with np.load(written["ann/c"]) as stored:
        expected = add_deltas(mfcc(read_audio(corpus / "ann/c.wav"), PRESETS["kaldi"]))
        np.testing.assert_allclose(stored["features"], expected, atol=1e-3)
        np.testing.assert_allclose(stored["times"][[0, -1]], [0.0125, 0.9825])


@pytest.mark.parametrize("name", ["ann/a b.wav", "ann/c.wav"])
def test_reading_in_blocks_changes_nothing(corpus, monkeypatch, name):
    monkeypatch.setattr(audio, "_BLOCK_SECONDS", 0.13)
    found = CepstralFrontEnd.of(PRESETS["kaldi"]).read(Segment(corpus / name, 0, 1)).values
    np.testing.assert_allclose(found, mfcc(read_audio(corpus / name), PRESETS["kaldi"]), atol=1e-3)


def test_normalising_pools_each_speakers_recordings(corpus, tmp_path):
    written = features(corpus, tmp_path / "out", kind="mfcc", normalise=True).written
    loud, quiet = (np.load(written[name])["features"] for name in ("ann/a b", "ann/c"))
    np.testing.assert_allclose(np.vstack([loud, quiet]).mean(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(np.vstack([loud, quiet]).std(axis=0), 1, atol=1e-4)
    assert loud[:, 0].min() > 0


def test_the_kaldi_index_is_sorted_and_points_at_each_matrix(corpus, tmp_path):
    features(corpus, tmp_path / "out", format="kaldi", kind="autocorrelation")
    rows = [line.split(" ", 1) for line in (tmp_path / "out/feats.scp").read_text().splitlines()]
    assert [key for key, _ in rows] == ["ann/a%20b", "ann/c", "bo/a"]
    for _, place in rows:
        path, offset = place.rsplit(":", 1)
        header = struct.unpack_from("<5sbibi", Path(path).read_bytes(), int(offset))
        assert header == (b"\0BFM ", 4, 98, 4, 52)


def test_the_command_lists_bad_recordings_and_spares_the_users_files(corpus, tmp_path):
    soundfile.write(corpus / "bo/click.wav", np.zeros(100), 16000)
    mine = tmp_path / "out/bo/a.htk"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    arguments = ["features", str(corpus), str(tmp_path / "out"), "--format", "htk", "--mfcc", "htk"]
    for _ in range(2):
        result = CliRunner().invoke(main, arguments)
        assert (result.exit_code, result.stderr.count("Left out")) == (1, 2)
    assert mine.read_text() == "mine"
    header = struct.unpack_from(">iihH", (tmp_path / "out/ann/c.htk").read_bytes())
    assert header == (98, 100000, 156, 8966)


def test_the_command_offers_what_the_function_takes(corpus, tmp_path):
    options = {option.name: option.type for option in main.get_command(None, "features").params}
    for name, table in [("format", SUFFIXES), ("kind", KINDS), ("mfcc", PRESETS)]:
        assert list(options[name].choices) == list(table)
        with pytest.raises(PhonokernError, match="choose from"):
            features(corpus, tmp_path / "out", **{name: "other"})
