import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

PROGRAM = """
import ctypes, sys, time

def wait():
    print("ready", flush=True)
    time.sleep(100)

def plainly():
    wait()

def as_another_error():
    try:
        wait()
    except KeyboardInterrupt as error:
        raise SystemError("returned a result with an exception set") from error

def in_a_callback():
    ctypes.CFUNCTYPE(None)(wait)()
    time.sleep(100)

def in_compiled_code():
    import hashlib
    print("ready", flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

class Finder:
    def find_spec(self, name, *_):
        if name == "{module}":
            {place}()

sys.meta_path.insert(0, Finder())
sys.argv = ["phonokern", "score", "reference", "out"]
from phonokern.__main__ import run
run()
"""


@pytest.mark.parametrize(
    ("module", "place"),
    [
        ("phonokern.cli", "plainly"),
        ("click", "plainly"),
        ("numpy", "plainly"),
        ("numpy", "as_another_error"),
        ("numpy", "in_a_callback"),
        ("numpy", "in_compiled_code"),
    ],
)
def test_ctrl_c_ends_the_program_without_a_traceback(module, place):
    command = [sys.executable, "-c", PROGRAM.format(module=module, place=place)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
            process.send_signal(signal.SIGINT)
            assert set(process.communicate(timeout=60)[1].split()) == {"Aborted!"}
            assert process.returncode == 1
        finally:
            process.kill()


def test_nothing_is_imported_before_ctrl_c_is_handled():
    script = "import sys; old = {*sys.modules}; import phonokern.__main__; "
    script += "print(*sorted({*sys.modules} - old))"
    found = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert found.split() == ["phonokern", "phonokern.__main__"]
