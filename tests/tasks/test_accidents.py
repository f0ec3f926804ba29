"""Interrupted work resumes to the same result, and a damaged model never reaches compiled code."""

import errno
import logging
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pytest

import phonokern
from phonokern.core.errors import PhonokernError
from phonokern.core.progress import display
from phonokern.formats.model_file import read_model, write_model

DEMO = Path(phonokern.__file__).parent / "demo_corpus"
OPTIONS = {"lexicon": DEMO / "lexicon.dict", "encoder": "none", "jobs": 1}

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def small_corpus(folder):
    for voice in ("voice01", "voice02"):
        (folder / voice).mkdir(parents=True)
        for path in (DEMO / "train" / voice).glob("*_0[1-6].*"):
            shutil.copy(path, folder / voice)
    return folder


@pytest.fixture
def corpus(tmp_path):
    return small_corpus(tmp_path / "corpus")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    phonokern.train(small_corpus(folder / "corpus"), folder / "model", **OPTIONS)
    return folder / "model"


@contextmanager
def watched(stop=None):
    """Yields how many steps each loop took, and interrupts at the `stop` = (title, step)."""
    taken = {}

    def show(steps, title, total):
        for number, step in enumerate(steps):
            if (title, number) == stop:
                raise KeyboardInterrupt
            taken[title] = number + 1
            yield step

    token = display.set(show)
    try:
        with pytest.raises(KeyboardInterrupt) if stop else nullcontext():
            yield taken
    finally:
        display.reset(token)


def interrupted_training(corpus, path):
    with watched(("Tying and adapting states", 2)):
        phonokern.train(corpus, path, **OPTIONS)
    assert not path.exists()


def test_training_resumes_after_its_last_stage_to_the_same_model(corpus, model, tmp_path):
    interrupted_training(corpus, tmp_path / "m")
    with watched() as taken:
        phonokern.train(corpus, tmp_path / "m", **OPTIONS)
    assert not {"Reading the audio", "Training monophones"} & set(taken)
    assert (tmp_path / "m").read_bytes() == model.read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["corpus", "m"]


@pytest.mark.parametrize("change", ["transcript", "audio", "setting", "stage", "frames"])
def test_training_starts_afresh_after_a_change_or_damage(corpus, tmp_path, change, caplog):
    interrupted_training(corpus, tmp_path / "m")
    first, second = (corpus / "voice01" / f"voice01_0{n}" for n in (1, 2))
    if change in ("transcript", "audio"):
        suffix = ".txt" if change == "transcript" else ".flac"
        shutil.copy(second.with_suffix(suffix), first.with_suffix(suffix))
    elif change == "stage":
        next(tmp_path.glob(".m.*/monophones.stage")).write_bytes(b"")
    elif change == "frames":
        next(tmp_path.glob(".m.*/*.values.npy")).unlink()
    with caplog.at_level(logging.INFO), watched(("Training monophones", 0)) as taken:
        phonokern.train(
            corpus, tmp_path / "m", rate=8000 if change == "setting" else None, **OPTIONS
        )
    assert ("Reading the audio" in taken, "Resuming" in caplog.text) == (True, False)
    assert len(list(tmp_path.glob(".m.*"))) == 1


@pytest.mark.parametrize(("task", "title"), [("align", "Aligning"), ("recognize", "Recognising")])
def test_labelling_does_only_what_is_left(corpus, model, tmp_path, task, title):
    def run(out):
        getattr(phonokern, task)(model, corpus, tmp_path / out, keep=False, jobs=1)
        return {path.name: path.read_bytes() for path in (tmp_path / out).rglob("*.TextGrid")}

    with watched((title, 8)):
        run("resumed")
    with watched() as taken:
        resumed = run("resumed")
    assert (taken[title], len(resumed)) == (4, 12)
    assert resumed == run("whole")


@posix
@pytest.mark.parametrize(
    "accident",
    [
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))",
        "os.fsync = lambda _: os.kill(os.getpid(), 9)",
    ],
    ids=["disk full", "killed while saving"],
)
def test_an_accident_in_training_leaves_the_old_model(corpus, model, tmp_path, accident):
    path = tmp_path / "m"
    write_model(path, "speech", {"old": True}, {})
    script = f"import os, resource; from phonokern.cli.main import main; {accident}; main()"
    options = [f"--{name}={value}" for name, value in OPTIONS.items()]
    command = [sys.executable, "-c", script, "train", corpus, path, *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode in (1, -9)
    assert "Traceback" not in result.stderr
    assert read_model(path, "speech")[0] == {"old": True}
    phonokern.train(corpus, path, **OPTIONS)
    assert path.read_bytes() == model.read_bytes()


@pytest.mark.parametrize("suffix", [".npy", ".part"], ids=["frames", "stage"])
def test_a_full_disk_is_named_and_keeps_the_finished_stages(
    corpus, model, tmp_path, monkeypatch, suffix
):
    def open_unless_full(path, mode="r", *options, real=Path.open, **more):
        if "r" not in mode and path.suffix == suffix and list(tmp_path.glob(".m.*/*.stage")):
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, mode, *options, **more)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_unless_full)
        with pytest.raises(PhonokernError, match=r"\.training.*No space left.*stages are kept"):
            phonokern.train(corpus, tmp_path / "m", **OPTIONS)
    assert list(tmp_path.glob(".m.*/*.stage"))
    phonokern.train(corpus, tmp_path / "m", **OPTIONS)
    assert (tmp_path / "m").read_bytes() == model.read_bytes()


def damaged(array):
    yield from (array[:-1], array[..., :-1], array[:0]) if array.ndim else ()
    yield from (array[None], array.astype(np.float16))
    values = (
        (-1, array.max(initial=0) + 1, 2**30, -(2**30)) if array.dtype.kind == "i" else (np.nan,)
    )
    for value in values if array.size and array.dtype.kind in "if" else ():
        for place in (0, -1):
            changed = array.copy()
            changed.flat[place] = np.array(value).astype(array.dtype)
            yield changed


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_a_model_with_a_right_checksum_and_wrong_arrays_is_refused_or_harmless(model, tmp_path):
    metadata, arrays = read_model(model, "speech")
    audio, refused = DEMO / "test/voice09/voice09_01.flac", 0
    tasks = {"classifier": phonokern.classify, "aligner": phonokern.align}
    for name, array in arrays.items():
        for changed in damaged(array):
            write_model(path := tmp_path / "m", "speech", metadata, arrays | {name: changed})
            try:
                tasks.get(name.partition(".")[0], phonokern.recognize)(path, audio, jobs=1)
            except PhonokernError:
                refused += 1
            path.unlink()
    assert refused > 4 * len(arrays)


@pytest.mark.parametrize("value", [None, 7, "x", [], [[]], {}, {"a": 1}])
def test_a_model_with_wrong_metadata_is_refused_or_harmless(model, tmp_path, value):
    metadata, arrays = read_model(model, "speech")
    audio, refused = DEMO / "test/voice09/voice09_01.flac", 0
    for name in metadata:
        write_model(tmp_path / name, "speech", metadata | {name: value}, arrays)
        for task in (phonokern.align, phonokern.recognize):
            try:
                task(tmp_path / name, audio, jobs=1)
            except PhonokernError:
                refused += 1
    assert refused > len(metadata)
