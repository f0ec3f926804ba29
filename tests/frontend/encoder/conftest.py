from pathlib import Path

import pytest

import phonokern
from phonokern.formats.audio import read_audio
from phonokern.frontend.encoder.weights import EncoderUnavailableError, checkpoint_folder

DEMO = Path(phonokern.__file__).parent / "demo_corpus"


@pytest.fixture(scope="session")
def speech():
    audio = read_audio(DEMO / "test/voice09/voice09_01.flac")
    assert audio.rate == 16000
    return audio.samples


@pytest.fixture(scope="session")
def downloaded():
    """Gives the folder of a Hugging Face repository, or skips the test."""

    def folder_of(repository):
        try:
            return checkpoint_folder(repository)[0]
        except EncoderUnavailableError as error:
            pytest.skip(str(error))

    return folder_of


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Graphs are built afresh, and the user's cache stays as it is."""
    monkeypatch.setattr("phonokern.core.caches.user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.delenv("PHONOKERN_ENCODER_DIR", raising=False)
