"""What the benchmarks share: the corpora, the referee, timers and Markdown tables."""

import json
import math
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"
PHONOKERN = (sys.executable, "-m", "phonokern")
WALL = time.perf_counter
# A child's peak memory is never reported as less than its parent's, so a small process starts it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(status)
"""


def labelled(shared: Path, name: str) -> Path:
    """The folder of the named corpus, with its reference times."""
    return shared / "data" / name / "corpus"


def referee(shared: Path, *arguments: object) -> dict[str, float]:
    """Run the referee script with these arguments, and return the figures that it prints."""
    command = [sys.executable, shared / "tools" / "referee.py", *arguments]
    return json.loads(subprocess.check_output(list(map(str, command))))


def copied(folders: list[Path], out: Path) -> Path:
    """Copy each folder into `out`, and return `out`."""
    for folder in folders:
        shutil.copytree(folder, out / folder.name, copy_function=shutil.copyfile)
    return out


def time_command(*command: object, **options) -> dict[str, float]:
    """Wall and CPU seconds of a command and its children, and the peak memory of the largest."""
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    result = subprocess.run(launch, capture_output=True, text=True, errors="replace", **options)
    if result.returncode:
        sys.exit(result.stderr[-3000:])
    wall, cpu, peak = map(float, result.stdout.split())
    return {
        "wall": wall,
        "cpu": cpu,
        "gigabytes": peak / (1e9 if sys.platform == "darwin" else 1e6),
    }


def time_call(
    function: Callable[..., Any],
    *arguments: Any,
    clock: Callable[[], float] = time.process_time,
    repeats: int = 1,
    budget: float = math.inf,
    **options: Any,
) -> tuple[float, Any]:
    """Time `function(*arguments, **options)` in this process.

    Parameters
    ----------
    function, *arguments, **options
        The call to time.
    clock : callable, default=time.process_time
        The default gives CPU time; `WALL` gives wall time.
    repeats : int, default=1
        How many calls to make.
    budget : float, default=inf
        No further call starts once the calls have taken this many seconds in all.

    Returns
    -------
    seconds : float
        The time of the fastest call.
    result : object
        What the last call returned.
    """
    times = []
    while len(times) < repeats and sum(times) < budget:
        result = None  # Free the last result before the clock starts.
        start = clock()
        result = function(*arguments, **options)
        times.append(clock() - start)
    return min(times), result


def table(*headings: str, rows: Iterable[Iterable[object]] = ()) -> None:
    """Print the head of a Markdown table and its `rows`. `row` adds more as they are measured."""
    print()
    row(*headings)
    print("|---" * len(headings) + "|")
    for cells in rows:
        row(*cells)


def row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
