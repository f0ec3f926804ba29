"""Time and peak memory with one job and two, and on ten times the audio. Needs Linux or macOS.

    python benchmarks/scaling.py [--train FOLDER --test FOLDER --lexicon FILE --lm FILE]

Each run is a command in a process of its own. The large corpus is the training folder under ten
sets of speaker names. "Serial" is the CPU time that a cluster would not take over.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import SHARED, WALL, table, time_call

from phonokern import read_corpus
from phonokern.tasks.demo import CORPUS as DEMO

DATA = SHARED / "data" / "librispeech"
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


def measure(options, corpus, folder, jobs, test=None):
    model, words = folder / "model", ["--lexicon", options.lexicon]
    encoder = () if options.acoustic == "kernel" else ("--encoder", "none")
    costs = {
        "train": run(
            "train", corpus, model, *words, "--acoustic", options.acoustic, *encoder, jobs=jobs
        ),
        "align": run("align", model, corpus, folder / "aligned", jobs=jobs),
    }
    if test:
        lm = ["--lm", options.lm] if options.lm else []
        costs["recognize"] = run("recognize", model, test, folder / "heard", *lm, jobs=jobs)
    return costs


def growth(small, large, unit):
    return f"{small:,.0f} to {large:,.0f} {unit} ({large / small:.2f}x)"


def estimate(small, large, hours):
    """Each cost on the straight line through the two that were measured."""
    steps = (ESTIMATED_HOURS - hours) / ((COPIES - 1) * hours)
    far = Cost(*(a + steps * max(b - a, 0) for a, b in zip(small, large, strict=True)))
    seconds = far.cpu, far.serial, far.serial + (far.cpu - far.serial) / ESTIMATED_CORES
    return *(f"{value / 3600:,.1f} h" for value in seconds), f"{far.megabytes / 1024:,.1f} GB"


def main():
    parser = argparse.ArgumentParser(description="Measure how the commands scale.")
    parser.add_argument("--train", type=Path, default=DATA / "train")
    parser.add_argument("--test", type=Path, default=DATA / "test")
    parser.add_argument("--lexicon", type=Path, default=DATA / "lexicon.dict")
    parser.add_argument("--lm", default=DATA / "trigram.arpa.gz", help="empty for the model's own")
    parser.add_argument("--acoustic", default="network")
    parser.add_argument("--only", choices=["jobs", "hours"], help="one of the two comparisons")
    options = parser.parse_args()
    hours = sum(one.duration for one in read_corpus(options.train, need="audio").recordings) / 3600
    with tempfile.TemporaryDirectory() as name:
        folder, test = Path(name), options.test if options.only != "hours" else None
        tiny = argparse.Namespace(lexicon=DEMO / "lexicon.dict", acoustic=options.acoustic, lm=None)
        measure(tiny, DEMO / "train", folder / "warm", 2, DEMO / "test")  # compiles what is needed
        two = measure(options, options.train, folder / "two", 2, test)
        if options.only != "hours":
            if options.lm:  # once more, as the first run alone had to build the graph
                again = (
                    "recognize",
                    folder / "two/model",
                    test,
                    folder / "again",
                    "--lm",
                    options.lm,
                )
                two["recognize"] = run(*again, jobs=2)
            one = measure(options, options.train, folder / "one", 1, test)
            pairs = ((task, one[task].seconds, two[task].seconds) for task in one)
            rows = ((task, f"{a:.1f} s", f"{b:.1f} s", f"{a / b:.2f}x") for task, a, b in pairs)
            table("Command", "1 job", "2 jobs", "Speed", rows=rows)
        if options.only != "jobs":
            (folder / "copies").mkdir()
            for number in range(COPIES):
                (folder / "copies" / f"set{number}").symlink_to(options.train.absolute())
            large = measure(options, folder / "copies", folder / "large", 2)
            table(
                f"{hours:.2g} to {COPIES * hours:.2g} hours",
                "Time",
                "Serial",
                "Peak memory",
                rows=(
                    (
                        task,
                        growth(two[task].seconds, cost.seconds, "s"),
                        growth(two[task].serial, cost.serial, "s"),
                        growth(two[task].megabytes, cost.megabytes, "MB"),
                    )
                    for task, cost in large.items()
                ),
            )
            columns = ["CPU", "Serial", f"On {ESTIMATED_CORES} cores", "The command's memory"]
            table(
                f"Estimate for {ESTIMATED_HOURS:,} hours",
                *columns,
                rows=((task, *estimate(two[task], cost, hours)) for task, cost in large.items()),
            )


if __name__ == "__main__":
    main()
