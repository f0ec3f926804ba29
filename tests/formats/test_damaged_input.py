"""Whatever a file holds, a reader gives records or our own error, in bounded time and memory."""

import contextlib
import gzip
import random
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from recordings import put, put_audio

from phonokern.core.errors import FileError
from phonokern.corpus.read import read_corpus
from phonokern.formats import limits
from phonokern.formats.labels import LABEL_FORMATS, read_label_sets
from phonokern.tasks.inspect import inspect

CASES = Path(__file__).parents[1] / "cases"
KINDS = {
    "audio": "audio",
    "labels": "labels",
    "lexicons": "lexicon",
    "lm": "lm",
    "svmlight": "svmlight",
}
INSERTS = [
    b"",
    b"\n",
    b" ",
    b"\t",
    b'"',
    b"-",
    b"nan",
    b"1e999",
    b"9" * 30,
    b"\\",
    b"\xff",
    b",",
    b"0",
]


def mutations(data, count):
    generator = random.Random(data)
    for _ in range(count):
        changed = data
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(min(len(changed), 100 if len(data) > 4000 else 4000) + 1)
            insert = generator.choice([*INSERTS, changed[at // 2 : at // 2 + 20]])
            skip = generator.choice([0, 1, len(insert), 8, 40, len(changed)])
            changed = changed[:at] + insert + changed[at + skip :]
        yield changed


@pytest.mark.parametrize("case", sorted(CASES.glob("*/*")), ids=lambda path: path.name)
def test_a_mutated_file_gives_records_or_our_error(tmp_path, case):
    path, kind = tmp_path / case.name, KINDS[case.parent.name]
    audio = put_audio(path.with_suffix(".flac"), 0.3) if kind == "labels" else None
    for data in mutations(case.read_bytes(), 40):
        with contextlib.suppress(FileError):
            assert inspect(put(path, data), kind).kind == kind
            for labels in read_label_sets(path).values() if audio else ():
                for form in LABEL_FORMATS.values():
                    form.dump(labels, "name")
                read_corpus(audio, need="text")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("manifest.csv", 'path,start,end,text\na.wav,0,0.5,"x, y"\na.wav,0:00.5,1,z\n'),
        ("wav.scp", "r a.wav\ns b.wav\n"),
        ("segments", "u r 0 0.5\nv r 0.5 -1\n"),
        ("a.fileids", "a\nwav/a\n"),
        ("a.transcription", "<s> X </s> (a)\n"),
    ],
)
def test_a_mutated_list_gives_a_corpus_or_our_error(tmp_path, name, text):
    put_audio(tmp_path / "a.wav")
    for other, line in {
        "wav.scp": "r a.wav",
        "text": "u x",
        "a.fileids": "a",
        "a.transcription": "X (a)",
    }.items():
        put(tmp_path / other, line)
    given = tmp_path / {"segments": "wav.scp", "a.transcription": "a.fileids"}.get(name, name)
    for data in mutations(text.encode(), 200):
        put(tmp_path / name, data)
        with contextlib.suppress(FileError):
            corpus = read_corpus(given, need="text")
            assert corpus.recordings or corpus.problems


def sparse(path, head, size):
    with path.open("wb") as file:
        file.write(head)
        file.truncate(size)


def too_long_audio(path):
    size = (limits.AUDIO_HOURS * 3600 + 1) * 1000
    fmt = struct.pack(
        "<4sI4s4sIHHIIHH", b"RIFF", size + 36, b"WAVE", b"fmt ", 16, 1, 1, 1000, 1000, 1, 8
    )
    sparse(path, fmt + struct.pack("<4sI", b"data", size), size + 44)


LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
PAST_THE_LIMITS = {
    "long.wav": (too_long_audio, "24 hours"),
    "large.TextGrid": (lambda path: sparse(path, b"", 2**33), "128 MB"),
    "bomb.arpa.gz": (lambda path: put(path, gzip.compress(b"\n" * 2**24) * 500), "decompressed"),
    "line.dict": (lambda path: put(path, "a " * (2**23 + 1)), "line is longer"),
    "marks.dict": (lambda path: put(path, "a" + "\u0301\u0323" * 10**6), "marks in a row"),
    "many.arpa": (lambda path: put(path, "\\data\\\nngram 1=99999999999\n"), "n-grams"),
    "index.svm": (lambda path: put(path, "1 99999999999:1\n"), "index is over the limit"),
    "laughs.eaf": (
        lambda path: put(path, f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e10;</a>'),
        "entities",
    ),
}
CAPPED = """
import resource, sys
from phonokern.cli.main import main
import phonokern.tasks.inspect, scipy.sparse
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.parametrize("name", PAST_THE_LIMITS)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path, name):
    make, message = PAST_THE_LIMITS[name]
    make(tmp_path / name)
    command = [sys.executable, "-c", CAPPED, "inspect", tmp_path / name]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert message in result.stderr
