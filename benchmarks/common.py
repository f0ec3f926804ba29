"""What the benchmarks share: the corpora, the referee, timed commands and tables."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
PHONOKERN = (sys.executable, "-m", "phonokern")


def labelled(shared: Path, name: str) -> Path:
    return shared / "data" / name / "corpus"


def referee(shared: Path, *arguments: object) -> dict[str, float]:
    command = [sys.executable, shared / "tools" / "referee.py", *arguments]
    return json.loads(subprocess.check_output(list(map(str, command))))


def copied(folders: list[Path], out: Path) -> Path:
    for folder in folders:
        shutil.copytree(folder, out / folder.name, copy_function=shutil.copyfile)
    return out


def timed(*command: object, **options) -> dict[str, float]:
    """Wall and CPU seconds of a command and its children, and the peak memory of the largest."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read()[-3000:])
    return {
        "wall": time.perf_counter() - start,
        "cpu": usage.ru_utime + usage.ru_stime,
        "gigabytes": usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6),
    }


def table(*heads: str) -> None:
    print("\n| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
