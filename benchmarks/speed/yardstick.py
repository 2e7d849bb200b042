"""Other tools, installed and run in environments of their own, and our own command timed beside them."""

import json
import os
import subprocess
import sys
import time
import venv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.execution.local import ONE_THREAD
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import digest
from immersiveflow.core.errors import BenchError, UnavailableError


def environment(*steps: Sequence[str]) -> Path:
    """The Python of an environment in the cache, built on first use by one ``pip install`` a step."""
    folder = Cache.default().path("environments", digest(steps))
    Cache.default().touch(folder)
    python, finished = (
        folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"),
        folder / "finished",
    )
    if not finished.exists():
        venv.create(folder, clear=True, symlinks=os.name != "nt", with_pip=True)
        for step in steps:
            if subprocess.run([python, "-m", "pip", "install", "--quiet", *step]).returncode:
                raise UnavailableError(f"pip could not install {' '.join(step)}.")
        finished.touch()
    return python


def use_one_core() -> None:
    """Keep this process, and those that it starts, on one core."""
    os.environ.update(ONE_THREAD, NUMBA_NUM_THREADS="1")
    threadpool_limits(1)  # for the libraries that are loaded already
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def children_cpu_s() -> float:
    """Return the CPU seconds of the processes that this one has started and waited for."""
    return sum(os.times()[2:4])


def timed_run(folder: Path, cache: Path, *flags: object) -> tuple[float, float]:
    """Run ``bench run`` in a folder with a cache of its own, and return its CPU and wall seconds."""
    argv = [sys.executable, "-m", "benchmarks.cli", "run", *map(str, flags)]
    cpu_s, began = children_cpu_s(), time.perf_counter()
    variables = os.environ | {"IMMERSIVEFLOW_CACHE": str(cache)}
    done = subprocess.run(argv, cwd=folder, env=variables, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise BenchError(f"bench run failed:\n{done.stderr}")
    return children_cpu_s() - cpu_s, time.perf_counter() - began


@contextmanager
def conversation(python: Path, script: Path, *arguments: str) -> Iterator[Callable[[object], Any]]:
    """A function that sends a running script one line of JSON and returns the line it answers with."""
    # -P keeps the script's folder off the path, where our module names would hide the other tool's.
    argv = [str(python), "-P", str(script), *arguments]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:

        def ask(request: object) -> Any:
            assert process.stdin is not None
            assert process.stdout is not None
            process.stdin.write(json.dumps(request) + "\n")
            process.stdin.flush()
            if not (answer := process.stdout.readline()):
                raise UnavailableError(f"{script.name} stopped; its error is above.")
            return json.loads(answer)

        yield ask
