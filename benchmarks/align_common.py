"""What the alignment benchmarks share: the corpora, the referee and timed commands."""

import json
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import soundfile

from phonokern.formats.audio import read_audio
from phonokern.formats.slips import mended

SHARED = Path(__file__).resolve().parents[2] / "shared"
CORPORA = ("timit_sample", "voxangeles")
PHONOKERN = (sys.executable, "-m", "phonokern")


def labelled(shared: Path, name: str) -> Path:
    return shared / "data" / name / "corpus"


def untouched(shared: Path, name: str) -> list[Path]:
    """The speakers or languages on which no setting was chosen."""
    folders = sorted(labelled(shared, name).iterdir())
    step = 2 if name == "timit_sample" else 1  # TIMIT's come as a woman and a man per region
    return [folder for place, folder in enumerate(folders) if place // step % 2]


def referee(shared: Path, *arguments: object) -> dict[str, float]:
    command = [sys.executable, shared / "tools" / "referee.py", *arguments]
    return json.loads(subprocess.check_output(list(map(str, command))))


def untimed(shared: Path, name: str, out: Path) -> Path:
    """The referee's input, with the bytes that TIMIT's sample has lost mended for every system."""
    if not out.exists():
        referee(shared, "untimed", labelled(shared, name), out)
        for path in out.rglob("*.wav"):
            audio = read_audio(path)
            soundfile.write(path, mended(audio.samples), audio.rate, "PCM_16")
    return out


def copied(folders: list[Path], out: Path) -> Path:
    for folder in folders:
        shutil.copytree(folder, out / folder.name, copy_function=shutil.copyfile)
    return out


def timed(*command: object, **options) -> dict[str, float]:
    """Wall and CPU seconds of a command and its children."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return {"wall": time.perf_counter() - start, "cpu": cpu}


def table(*heads: str) -> None:
    print("\n| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
