"""A real scheduler and two worker processes on loopback, which start in a folder of their own."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client

import phonokern
from phonokern.cli.commands.features import command as features_command
from phonokern.core.errors import FileError, PhonokernError
from phonokern.core.parallel import parallel_map, require_shared, workers
from phonokern.core.progress import display
from phonokern.svm import SVC

DEMO = Path(phonokern.__file__).parent / "demo_corpus"
LEXICON = DEMO / "lexicon.dict"


class Cluster:
    def __init__(self, folder):
        self.folder, self.workers = folder, []
        self.scheduler = self.start("scheduler", "--port=0", "--scheduler-file=address")
        self.client = Client(scheduler_file=folder / "address", timeout=120, set_as_default=False)
        self.address = self.client.scheduler.address

    def start(self, role, *options):
        local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", role, *local, *options]
        return subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)

    def fill(self):
        options = (self.address, "--nthreads=1", "--no-nanny", "--local-directory=.")
        self.workers += [self.start("worker", *options) for _ in range(2 - len(self.workers))]
        self.client.wait_for_workers(2, timeout=120)

    def kill_worker(self):
        worker = self.workers.pop(0)
        worker.kill()
        worker.wait()

    def close(self):
        self.client.close()
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(running):
    running.fill()
    return running


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for voice in ("voice01", "voice02", "voice03"):
        shutil.copytree(DEMO / "train" / voice, folder / voice)
    return folder


@pytest.fixture(scope="module")
def model(corpus):
    return phonokern.train(corpus, lexicon=LEXICON).model


@pytest.fixture
def kill_during(cluster):
    """Kills a worker after the first step of the loop with this title."""

    def arrange(wanted):
        def show(steps, title, total):
            for number, step in enumerate(steps):
                if (title, number) == (wanted, 1):
                    cluster.kill_worker()
                yield step

        display.set(show)

    yield arrange
    display.set(None)
    assert len(cluster.workers) == 1


def test_training_gives_the_local_model_though_a_worker_is_killed(
    cluster, corpus, model, kill_during, monkeypatch
):
    monkeypatch.chdir(corpus.parent)  # the workers must still find the files
    kill_during("Tying and adapting states")
    options = {"lexicon": LEXICON, "scheduler": cluster.address}
    training = phonokern.train(corpus.name, "trained.model", **options)
    assert (training.model.digest(), training.problems) == (model.digest(), ())


@pytest.mark.parametrize(("task", "title"), [("align", "Aligning"), ("recognize", "Recognising")])
def test_results_are_the_local_ones_though_a_worker_is_killed(
    cluster, corpus, model, kill_during, task, title
):
    local = getattr(phonokern, task)(model, corpus)
    kill_during(title)
    assert getattr(phonokern, task)(model, corpus, scheduler=cluster.address) == local
    assert len(local.annotations) == len(list(corpus.glob("*/*.flac")))


def test_features_from_the_workers_are_the_local_ones(cluster, corpus, kill_during, tmp_path):
    local = phonokern.features(corpus, tmp_path / "here", format="htk", normalise=True).written
    kill_during("Computing features")
    options = "--format=htk", "--normalise", f"--scheduler={cluster.address}"
    features_command.main([str(corpus), str(tmp_path / "there"), *options], standalone_mode=False)
    assert len(local) == len(list(corpus.glob("*/*.flac")))
    for name, path in local.items():
        assert (tmp_path / "there" / f"{name}.htk").read_bytes() == path.read_bytes()


def test_svm_pairs_are_solved_by_the_workers_as_they_are_here(cluster):
    rng = np.random.default_rng(0)
    labels = rng.integers(8, size=4000)
    rows = rng.normal(labels[:, None] / 4, 1, (4000, 10)).astype(np.float32)
    before = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    with workers(scheduler=cluster.address):
        remote = SVC().fit(rows, labels)
    after = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert all(after[worker] > before[worker] for worker in before)
    local = SVC().fit(rows, labels)
    np.testing.assert_array_equal(remote.decision_function(rows), local.decision_function(rows))


def test_a_large_array_reaches_each_worker_once_and_is_writable(cluster):
    def look(item, graph, _):
        time.sleep(0.01)
        return os.getpid(), graph.ctypes.data, graph.flags.writeable, graph[item]

    graph = np.arange(10.0**6)
    cluster.client.amm.stop()  # it may drop a copy in the moment between two maps
    cluster.client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    with workers(scheduler=cluster.address):
        seen = [row for run in "ab" for row in parallel_map(look, range(40), graph, run)]
    assert [row[2:] for row in seen] == [(True, item) for item in range(40)] * 2
    assert len({row[0] for row in seen}) == len({row[:2] for row in seen}) == 2
    logs = cluster.client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
    # One worker has it from the scheduler, and the other from that one.
    assert sum(entry["total"] > graph.nbytes for log in logs.values() for entry in log) == 1


def test_scattered_data_is_sent_again_when_every_worker_that_held_it_has_died(cluster):
    def look(item, table):
        time.sleep(0.01)
        return table[item]

    with workers(scheduler=cluster.address):
        results = parallel_map(look, range(40), np.arange(40) * 2)
        first = next(results)
        cluster.kill_worker()
        cluster.kill_worker()
        cluster.fill()
        assert [first, *results] == list(range(0, 80, 2))


def test_a_path_that_the_workers_cannot_see_is_named(cluster, tmp_path):
    with workers(scheduler=cluster.address), pytest.raises(FileError, match="cannot see"):
        require_shared(tmp_path / "absent")


def test_training_stops_at_once_if_a_worker_cannot_see_some_audio(cluster, corpus, tmp_path):
    def hide(name):
        os.real_access = getattr(os, "real_access", os.access)
        os.access = lambda path, mode: name not in str(path) and os.real_access(path, mode)

    cluster.client.run(hide, "voice03")
    try:
        with pytest.raises(FileError, match=r"voice03_01.flac: the worker .* or 14 other"):
            phonokern.train(corpus, tmp_path / "m", lexicon=LEXICON, scheduler=cluster.address)
    finally:
        cluster.client.run(lambda: setattr(os, "access", os.real_access))
    assert not list(tmp_path.iterdir())


def test_an_error_on_a_worker_arrives_as_it_was_raised(cluster, tmp_path):
    with workers(scheduler=cluster.address), pytest.raises(FileError, match="no such file"):
        list(parallel_map(phonokern.read_lexicon, [tmp_path / "absent"]))


def test_an_unreachable_scheduler_is_an_error_within_seconds(corpus, model):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        start = time.monotonic()
        with pytest.raises(PhonokernError, match="no Dask scheduler answers"):
            phonokern.align(model, corpus, scheduler=f"127.0.0.1:{closed.getsockname()[1]}")
    assert time.monotonic() - start < 30


@pytest.mark.parametrize("address", ["127.0.0.1", "tcp://127.0.0.1:port", "tpc://127.0.0.1:0"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(PhonokernError, match="tcp://HOST:8786"), workers(scheduler=address):
        pass


def test_a_lost_scheduler_is_an_error_that_keeps_the_finished_stages(cluster, corpus, tmp_path):
    def show(steps, title, total):
        if title == "Training monophones":
            cluster.scheduler.kill()
        return iter(steps)

    token = display.set(show)
    with pytest.raises(PhonokernError, match="was lost"):
        phonokern.train(corpus, tmp_path / "m", lexicon=LEXICON, scheduler=cluster.address)
    display.reset(token)
    assert list(tmp_path.glob(".m.*/features.stage"))
