"""What differs on Windows. Where its behaviour is needed it is imitated, so that these run anywhere."""

import ast
import errno
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from benchmarks.output_folder import LOCK, turn_in, write_files
from immersiveflow.core import files
from immersiveflow.core.cache import Cache
from immersiveflow.core.files import Stamp, write_text
from tests.conftest import BENCH

ROOT = Path(__file__).parents[1]
PACKAGES = ("baselines", "benchmarks", "immersiveflow", "listening_test", "reports")
POOL = """
import subprocess, sys
from benchmarks.execution import Workers

def job(cache):
    cache.require_work()
    code = "import os, time; os.mkdir(f'started-{os.getpid()}'); time.sleep(100)"
    subprocess.run([sys.executable, "-c", code])

with Workers(2) as workers:
    workers.run("Waiting", {1: job, 2: job})
"""


@pytest.fixture
def held_open(monkeypatch):
    """How many more times a rename from or to each name is refused, as it is for an open file on Windows."""
    refusals, replace = {}, Path.replace

    def refusing(path, target):
        for name in (path.name, target.name):
            if refusals.get(name):
                refusals[name] -= 1
                error = PermissionError(errno.EACCES, "In use", str(path))
                error.winerror = 32
                raise error
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(files, "_WAITS_S", (0, 0, 0))
    return refusals


def test_a_file_that_is_open_for_a_moment_is_waited_for(held_open):
    held_open["a.txt"] = 3
    write_text(Path("a.txt"), "≈\n")
    assert Path("a.txt").read_bytes() == "≈\n".encode()


def test_a_table_that_stays_open_leaves_its_folder_as_it_was(held_open):
    names = ("a.csv", "b.csv", "c.csv")
    write_files(Path("out"), dict.fromkeys(names, b"old"))
    held_open["b.csv"] = 99
    with pytest.raises(PermissionError, match=r"b\.csv"):
        write_files(Path("out"), dict.fromkeys(names, b"new"))
    assert {path: path.read_bytes() for path in Path("out").rglob("*.csv")} == {
        Path("out", name): b"old" for name in names
    }


def test_an_entry_that_another_process_stored_and_reads_is_no_error(held_open):
    cache = Cache.default()
    cache.put("kind", "stored", 1)
    held_open.update(stored=99, missing=99)
    cache.put("kind", "stored", 1)
    assert cache.get("kind", "stored") == 1
    with pytest.raises(PermissionError):
        cache.put("kind", "missing", 1)


def test_a_folder_stays_marked_as_ours():
    with turn_in(Path("out")):
        pass
    assert Path("out", LOCK).exists()


@pytest.mark.parametrize("inherits_change_time", [False, True])
def test_a_stamp_on_windows_is_trusted_until_the_file_is_overwritten(monkeypatch, inherits_change_time):
    monkeypatch.setattr(files, "_WINDOWS", True)
    if inherits_change_time:
        monkeypatch.setattr(files, "_changed_ns", lambda _: 100)
    path, reads = Path("song"), []

    def first_byte():
        reads.append(path.read_bytes()[0])
        return reads[-1]

    edited = b"\2" * (200_000 if inherits_change_time else 1)  # one byte is seen by the change time alone
    for content in (b"\1", edited):
        path.write_bytes(content.ljust(200_000, b"\1"))
        os.utime(path, (1e9, 1e9))
        for _ in range(2):
            assert Cache.default().about_file(Stamp.of(path), "first", first_byte) == content[0]
    assert reads == [1, 2]


def test_workers_and_their_commands_end_when_the_run_is_killed():
    with subprocess.Popen([sys.executable, "-c", POOL]) as run:
        while len(list(Path().glob("started-*"))) < 2:
            assert run.poll() is None
            time.sleep(0.1)
        started = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    deadline = time.monotonic() + 30
    for child in started:
        with suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline, child.cmdline()
                time.sleep(0.05)


def test_redirected_output_is_utf8_whatever_the_code_page():
    variables = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*BENCH, "report", "≈↑↓"], capture_output=True, env=variables)
    assert "≈↑↓" in done.stderr.decode()


def uses_the_locale(call):
    name, keywords = getattr(call.func, "attr", ""), {keyword.arg for keyword in call.keywords}
    mode = [getattr(argument, "value", None) for argument in call.args[:1]]
    as_text = name == "open" and mode in ([], ["r"], ["w"], ["a"], ["x"])
    bare = (name, len(call.args)) in (("read_text", 0), ("write_text", 1))
    piped = "text" in keywords and name in ("run", "Popen", "check_output")
    return (as_text or bare or piped) and "encoding" not in keywords


def test_no_file_or_pipe_is_in_the_locales_encoding():
    assert uses_the_locale(ast.parse("path.read_text()", mode="eval").body)
    assert not [
        f"{file}:{node.lineno}"
        for package in PACKAGES
        for file in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Call) and uses_the_locale(node)
    ]
