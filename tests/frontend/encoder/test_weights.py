import hashlib
import json
import shutil
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from huggingface_hub import constants

from phonokern.core.errors import FileError, PhonokernError
from phonokern.frontend.encoder.front_end import EncoderFrontEnd
from phonokern.frontend.encoder.weights import (
    EncoderUnavailableError,
    checkpoint_folder,
    source_of,
)
from phonokern.frontend.encoder.whisper import WhisperEncoder

WHISPER = {"model_type": "whisper", "encoder_layers": 6, "d_model": 64}


def checkpoint(folder, config=WHISPER, **files):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    for name, content in (files or {"model.safetensors": "weights"}).items():
        (folder / name).write_text(content)
    return folder


def use_hub(monkeypatch, tmp_path, port):
    template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "hub cache/token"))
    monkeypatch.delenv("HF_TOKEN", raising=False)


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """Nothing is cached, and the hub is a port that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use_hub(monkeypatch, tmp_path, closed.getsockname()[1])
        monkeypatch.setattr("time.sleep", lambda _: pytest.fail("it waited to try again"))
        yield


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Serves the files under `hub.folder` as the repository some/model."""
    downloads = []

    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self):
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(self.path.encode()).hexdigest())
            self.send_header("X-Error-Code", "EntryNotFound")  # read only with an error
            super().end_headers()

        def log_message(self, *_):
            if self.command == "GET":
                downloads.append(self.path.rpartition("/")[2])

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        use_hub(monkeypatch, tmp_path, server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.folder, server.downloads = tmp_path / "some/model/resolve/main", downloads
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "repository"),
    [
        ("small", "openai/whisper-small"),
        ("whisper-turbo", "openai/whisper-large-v3-turbo"),
        ("XLS-R", "facebook/wav2vec2-xls-r-300m"),
        ("some/model", "some/model"),
    ],
)
def test_short_names_stand_for_repositories(name, repository):
    assert source_of(name) == repository


def test_with_no_network_the_advice_comes_without_a_wait(offline):
    with pytest.raises(EncoderUnavailableError, match=r"never online.*PHONOKERN_ENCODER_DIR"):
        EncoderFrontEnd.named()


def test_offline_mode_asks_nothing_of_the_hub(hub, monkeypatch):
    checkpoint(hub.folder)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(EncoderUnavailableError, match="give --encoder that folder"):
        EncoderFrontEnd.named("some/model")
    assert not hub.downloads


def test_shards_are_downloaded_once(hub):
    index = json.dumps({"weight_map": {"x": "2.safetensors", "y": "1.safetensors"}})
    files = {"model.safetensors.index.json": index, "1.safetensors": "ab", "2.safetensors": "c"}
    checkpoint(hub.folder, **files)
    for _ in range(2):
        assert EncoderFrontEnd.named("some/model").sha256 == hashlib.sha256(b"abc").hexdigest()
    assert hub.downloads == ["config.json", *files]


def test_a_download_goes_elsewhere_if_the_hubs_cache_cannot_be_written(hub, tmp_path, monkeypatch):
    checkpoint(hub.folder)
    (tmp_path / "hub cache").write_text("not a folder")
    monkeypatch.setenv("HF_XET_CACHE", str(tmp_path))
    assert checkpoint_folder("some/model")[0].is_relative_to(tmp_path / "cache")


@pytest.mark.parametrize(("kind", "message"), [("bert", "type 'bert'"), ("wavlm", r"\[wav2vec2\]")])
def test_weights_that_could_not_be_used_are_not_downloaded(hub, monkeypatch, kind, message):
    checkpoint(hub.folder, {"model_type": kind})
    monkeypatch.setattr("phonokern.frontend.encoder.checkpoint.find_spec", lambda _: None)
    with pytest.raises(PhonokernError, match=message):
        EncoderFrontEnd.named("some/model")
    assert hub.downloads == ["config.json"]


def test_weights_with_another_hash_are_refused(tmp_path):
    front_end = EncoderFrontEnd.named(checkpoint(tmp_path / "weights"))
    (tmp_path / "weights/model.safetensors").write_text("others")
    with pytest.raises(FileError, match=f"but {front_end.sha256} is needed"):
        front_end.load()


def test_a_folder_that_cannot_serve_says_why(tmp_path):
    with pytest.raises(PhonokernError, match=r"lacks config\.json"):
        EncoderFrontEnd.named(tmp_path)
    with pytest.raises(FileError, match="no Whisper weights"):
        EncoderFrontEnd.named(checkpoint(tmp_path / "damaged")).load()
    with pytest.raises(PhonokernError, match="layers 0 to 6"):
        EncoderFrontEnd.named(tmp_path / "damaged", [7])


def test_a_copied_folder_serves_a_computer_that_is_never_online(
    downloaded, speech, tmp_path, monkeypatch, request, caplog
):
    copy = shutil.copytree(downloaded("openai/whisper-tiny"), tmp_path / "copy")
    by_name = EncoderFrontEnd.named("tiny", [1])
    assert EncoderFrontEnd.named(copy, [1]) == replace(by_name, source=str(copy))
    expected = by_name.load().states(speech)
    shutil.rmtree(tmp_path / "cache")
    request.getfixturevalue("offline")
    monkeypatch.setenv("PHONOKERN_ENCODER_DIR", str(copy))
    assert EncoderFrontEnd.named("tiny", [1]) == by_name
    moved = WhisperEncoder(str(tmp_path / "gone"), by_name.sha256, (1,), True)
    np.testing.assert_array_equal(moved.states(speech), expected)
    with pytest.raises(EncoderUnavailableError):
        EncoderFrontEnd.named("base")
    assert "does not hold the weights of openai/whisper-base" in caplog.text
