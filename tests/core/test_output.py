import errno
import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from phonokern.core.errors import FileError
from phonokern.core.output import LEDGER_NAME, check_output, write_output, written_stamp

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def test_our_own_file_is_replaced_until_the_user_edits_it(tmp_path):
    path = tmp_path / "new" / "a.txt"
    write_output(path, b"one")
    write_output(path, b"two")
    assert path.read_bytes() == b"two"
    path.write_bytes(b"tWo")
    for attempt in (lambda: check_output(path), lambda: write_output(path, b"three")):
        with pytest.raises(FileError, match="will not be overwritten"):
            attempt()
    assert path.read_bytes() == b"tWo"
    assert sorted(p.name for p in path.parent.iterdir()) == [LEDGER_NAME, "a.txt"]


def test_a_link_to_the_users_file_is_no_way_round(tmp_path):
    (tmp_path / "theirs").write_text("work")
    (tmp_path / "link").symlink_to("theirs")
    with pytest.raises(FileError):
        write_output(tmp_path / "link", b"ours")
    assert (tmp_path / "link").read_text() == "work"


def test_checking_creates_nothing_and_refuses_impossible_places(tmp_path):
    check_output(tmp_path / "a" / "b" / "c")
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").write_text("x")
    with pytest.raises(FileError, match="not a folder"):
        check_output(tmp_path / "file" / "deep" / "c")
    with pytest.raises(FileError, match="is a folder"):
        check_output(tmp_path)


def test_losing_the_ledger_makes_every_file_the_users(tmp_path):
    write_output(tmp_path / "a", b"one", stamp="s")
    assert written_stamp(tmp_path / "a") == "s"
    (tmp_path / LEDGER_NAME).write_text('["a", "cut sh')
    write_output(tmp_path / "b", b"two", stamp="t")
    assert (written_stamp(tmp_path / "a"), written_stamp(tmp_path / "b")) == (None, "t")


def test_each_ledger_line_is_parsed_once(tmp_path, monkeypatch):
    import json

    parsed, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda line: parsed.append(line) or loads(line))
    for number in range(200):
        write_output(tmp_path / str(number), b"x")
    assert 0 < len(parsed) <= 200


@posix
@pytest.mark.parametrize(
    "accident",
    [
        "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))",
        "os.fsync = lambda _: os.kill(os.getpid(), 9)",
        "pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9)",
    ],
    ids=["disk full", "killed while writing", "killed before renaming"],
)
def test_an_accident_leaves_the_old_file_still_ours(tmp_path, accident):
    path = tmp_path / "out"
    write_output(path, b"old")
    script = (
        "import os, pathlib, resource, sys; from phonokern.core.output import write_output; "
        f"{accident}; write_output(sys.argv[1], bytes(100_000))"
    )
    assert subprocess.run([sys.executable, "-c", script, path], capture_output=True).returncode
    assert path.read_bytes() == b"old"
    assert [p.name for p in tmp_path.iterdir() if p.name[0] != "."] == ["out"]
    write_output(path, b"new")


def refuse(monkeypatch, method, times, error):
    """Windows denies permission for a file that another program has open."""
    real, left = getattr(Path, method), iter(range(times))

    def refusing(*arguments, **options):
        if next(left, None) is not None:
            raise error
        return real(*arguments, **options)

    monkeypatch.setattr(Path, method, refusing)
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def test_a_brief_lock_is_waited_for_and_a_lasting_one_is_explained(tmp_path, monkeypatch):
    write_output(path := tmp_path / "a.csv", b"one")
    refuse(monkeypatch, "replace", 2, PermissionError(errno.EACCES, "Access is denied"))
    write_output(path, b"two")
    refuse(monkeypatch, "replace", 99, PermissionError(errno.EACCES, "Access is denied"))
    with pytest.raises(FileError, match=r"a\.csv: is locked.*Excel"):
        write_output(path, b"three")
    assert path.read_bytes() == b"two" and not list(tmp_path.glob("*.part"))


@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS])
def test_a_read_only_folder_is_named(tmp_path, monkeypatch, code):
    refuse(monkeypatch, "open", 99, OSError(code, os.strerror(code)))
    with pytest.raises(FileError, match="is read-only") as raised:
        write_output(tmp_path / "a", b"one")
    assert raised.value.problem.path == tmp_path


def test_a_record_of_format_1_matches_a_name_in_either_unicode_form(tmp_path):
    digest = hashlib.sha256(b"one").hexdigest()
    (tmp_path / LEDGER_NAME).write_text(f'\n["e\\u0301", "{digest}", "align:1"]\n')
    (tmp_path / "\u00e9").write_bytes(b"one")
    assert written_stamp(tmp_path / "\u00e9") == "align:1"
