"""Time and peak memory on more cores, on a cluster and on ten times the audio. Linux or macOS.

    python benchmarks/scaling.py [--only jobs|hours] [--keep MODEL]

Each run is a command with default settings, in a process of its own. `jobs` uses Mboshi's ten
minutes and its test set. `hours` uses LibriSpeech's four hours, and then the same files under ten
sets of speaker names; no features are shared between the sets. "Serial" is the CPU time that a
cluster would not take over.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from common import PHONOKERN, SHARED, WALL, table, time_call, time_command

import phonokern

LIBRI, MBOSHI = SHARED / "data/librispeech", SHARED / "data/mboshi"
COPIES, ESTIMATED_HOURS, ESTIMATED_CORES = 10, 1000, 64
MEASURED = """
import atexit, json, resource, sys, threading, time
from phonokern.cli.main import main
from phonokern.core import parallel

spread, busy, on_threads = [], set(), parallel._on_threads

def timed(item, function, *shared):
    thread, start = threading.get_ident(), time.thread_time()
    if thread in busy:
        return function(item, *shared)
    busy.add(thread)
    try:
        return function(item, *shared)
    finally:
        busy.remove(thread)
        spread.append(time.thread_time() - start)

@atexit.register
def tell():
    cpu, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 2 ** (20 if sys.platform == "darwin" else 10)
    print(json.dumps([cpu, cpu - sum(spread), megabytes]))

parallel._on_threads = lambda function, items, shared: on_threads(timed, items, (function, *shared))
main()
"""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    serial: float
    megabytes: float


def run(*arguments, jobs):
    command = [sys.executable, "-c", MEASURED, *map(str, arguments), f"--jobs={jobs}"]
    seconds, result = time_call(subprocess.run, command, capture_output=True, text=True, clock=WALL)
    if result.returncode and "Left out" not in result.stderr:
        sys.exit(result.stderr)
    cost = Cost(seconds, *json.loads(result.stdout.splitlines()[-1]))
    print(arguments[0], f"--jobs={jobs}", cost, file=sys.stderr)
    return cost


def growth(small, large, unit):
    return f"{small:,.0f} to {large:,.0f} {unit} ({large / small:.2f}x)"


def estimate(small, large, hours):
    """Each cost on the straight line through the two that were measured."""
    steps = (ESTIMATED_HOURS - hours) / ((COPIES - 1) * hours)
    far = Cost(*(a + steps * max(b - a, 0) for a, b in zip(small, large, strict=True)))
    seconds = far.cpu, far.serial, far.serial + (far.cpu - far.serial) / ESTIMATED_CORES
    return *(f"{value / 3600:,.1f} h" for value in seconds), f"{far.megabytes / 1024:,.1f} GB"


def commands(folder, train, test):
    return [
        ("train", train, folder / "model"),
        ("align", folder / "model", train, folder / "align"),
        ("recognize", folder / "model", test, folder / "recognize"),
    ]


def written(folder, task):
    """What a command wrote, for comparing one run with another."""
    if task == "train":
        return phonokern.SpeechModel.load(folder / "model").digest()
    return {path.name: path.read_bytes() for path in (folder / task).rglob("*.TextGrid")}


def losing_a_worker(arguments, after):
    """The seconds of a command on two local Dask workers, of which one is killed midway."""
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None}
        cluster = stack.enter_context(LocalCluster(silence_logs="critical", **options))
        client, address = stack.enter_context(Client(cluster)), cluster.scheduler_address
        start = [sys.executable, "-m", "dask", "worker", address, "--host=127.0.0.1"]
        start += ["--nthreads=1", "--no-nanny", "--no-dashboard"]
        workers = [subprocess.Popen(start, stderr=subprocess.DEVNULL) for _ in range(2)]
        for worker in workers:
            stack.callback(worker.kill)
        client.wait_for_workers(2, timeout=120)
        threading.Timer(after, workers[0].kill).start()
        seconds = time_command(*PHONOKERN, *arguments, "--scheduler", address)["wall"]
        assert workers[0].poll() is not None, "the command ended before the worker was lost"
    return seconds


def compare_jobs(folder, train, test):
    rows, places = [], [folder / name for name in ("one", "two", "cluster")]
    for one, two, lost in zip(*(commands(place, train, test) for place in places), strict=True):
        alone, both = run(*one, jobs=1).seconds, run(*two, jobs=2).seconds
        times = (f"{seconds:.1f} s" for seconds in (alone, both, losing_a_worker(lost, both / 2)))
        first, *others = (written(place, one[0]) for place in places)
        same = "yes" if first and others == [first, first] else "no"
        rows.append((f"`{one[0]}`", *times, f"{alone / both:.2f}x", same))
    heads = "1 job", "2 jobs", "2 Dask workers, one lost midway", "2 jobs' speed", "Same results"
    table("Command", *heads, rows=rows)


def compare_hours(folder, corpus, lexicon):
    hours = sum(one.duration for one in phonokern.read_corpus(corpus).recordings) / 3600
    (folder / "copies").mkdir()
    for number in range(COPIES):
        (folder / "copies" / f"set{number}").symlink_to(corpus.absolute())
    costs = {"`train`": [], "`align`": []}
    for name, speech in (("small", corpus), ("large", folder / "copies")):
        train, align, _ = commands(folder / name, speech, None)
        costs["`train`"].append(run(*train, "--lexicon", lexicon, jobs=2))
        costs["`align`"].append(run(*align, jobs=2))
    units = "s", "s", "s", "MB"
    rows = ((task, *map(growth, *pair, units)) for task, pair in costs.items())
    heads = "Time", "CPU time", "Of it serial", "Peak memory"
    table(f"{hours:.2g} to {COPIES * hours:.2g} hours", *heads, rows=rows)
    heads = "CPU time", "Of it serial", f"On {ESTIMATED_CORES} cores", "The command's memory"
    rows = ((task, *estimate(*pair, hours)) for task, pair in costs.items())
    table(f"Estimate for {ESTIMATED_HOURS:,} hours", *heads, rows=rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["jobs", "hours"], help="one of the two comparisons")
    parser.add_argument("--keep", type=Path, help="where to keep the model of four hours")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.only != "hours":
            compare_jobs(Path(name), MBOSHI / "train_10min", MBOSHI / "test")
        if options.only != "jobs":
            compare_hours(Path(name), LIBRI / "train", LIBRI / "lexicon.dict")
            if options.keep:
                shutil.copyfile(Path(name, "small/model"), options.keep)


if __name__ == "__main__":
    main()
