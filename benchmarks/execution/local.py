"""The ways to run jobs on this machine: in turn, on threads, or on worker processes."""

import ctypes
import os
import platform
import signal
import threading
import time
from collections.abc import Callable, Generator, Hashable, Mapping
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from immersiveflow.core.errors import BenchError

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
Calls = Mapping[K, Callable[[], T]]
Finished = Generator[tuple[K, T], None, None]

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# loky takes a worker that has grown by 300 MB for a leak, and ours grow by that much on their first clip.
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"}
_DEFAULT_MAX_WORKERS = 16


class Backend(Protocol):
    """Something that runs jobs."""

    @property
    def size(self) -> int:
        """How many jobs it runs at once."""

    def run(self, jobs: Calls[K, T]) -> Finished[K, T]:
        """Yield each job's key and result as it finishes."""


def cores() -> int:
    """Return how many cores this process may use, up to 16."""
    from loky import cpu_count

    return min(int(cpu_count()), _DEFAULT_MAX_WORKERS)


def reuse_memory() -> None:
    """Have this process keep the memory that it frees, instead of asking the system again for every array.

    Asking takes a twelfth of a job's time, and two fifths with the setting that Dask gives its workers.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # from malloc.h
        for setting, megabytes in {trim_threshold: 256, top_pad: 64, mmap_threshold: 32}.items():
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)


def _as_finished(executor: Executor, jobs: Calls[K, T]) -> Finished[K, T]:
    futures = {executor.submit(job): key for key, job in jobs.items()}
    for future in as_completed(futures):
        yield futures[future], future.result()


class InTurn:
    """Runs jobs one after the other, on the calling thread."""

    size = 1

    def run(self, jobs: Calls[K, T]) -> Finished[K, T]:
        """Yield each job's key and result."""
        yield from ((key, job()) for key, job in jobs.items())


@dataclass(frozen=True)
class Threads:
    """Runs jobs on threads, which share whatever this process has loaded."""

    size: int

    def run(self, jobs: Calls[K, T]) -> Finished[K, T]:
        """Yield each job's key and result as it finishes."""
        executor = ThreadPoolExecutor(self.size)
        try:
            with threadpool_limits(1, "blas"):  # NumPy's idle threads spin, and would starve the others
                yield from _as_finished(executor, jobs)
        finally:
            executor.shutdown(cancel_futures=True)


class Processes:
    """Runs jobs on a pool of processes, which starts only when more than one job needs doing."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._pool: Any = None

    def run(self, jobs: Calls[K, T]) -> Finished[K, T]:
        """Yield each job's key and result as it finishes."""
        if self.size == 1 or (len(jobs) == 1 and self._pool is None):
            with threadpool_limits(1):  # as in a worker, or the last bits would differ
                yield from InTurn().run(jobs)
            return
        self._pool = self._pool or _start_pool(self.size)
        try:
            yield from _as_finished(self._pool, jobs)
        except BrokenExecutor as error:
            raise BenchError(
                "A worker process died, perhaps for lack of memory. Finished work is kept: run the same "
                "command again, with fewer --workers."
            ) from error

    def stop(self, kill: bool = False) -> None:
        """End the processes, once they have finished their jobs or, with ``kill``, at once."""
        if self._pool is not None:
            self._pool.shutdown(kill_workers=kill)
            self._pool = None


def _start_pool(size: int) -> Any:
    # Unlike the standard library's pool, loky's works from notebooks and from unguarded scripts.
    from loky import ProcessPoolExecutor

    environment = ONE_THREAD | _NO_RESTARTS
    pool = ProcessPoolExecutor(size, initializer=_start_worker, initargs=(os.getpid(),), env=environment)
    try:
        _hold_ctrl_c(True)  # a worker that is still starting would answer it with a traceback
        pool.submit(int)
    finally:
        _hold_ctrl_c(False)
    return pool


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end quietly if it is killed, after stopping any external command."""
    import psutil

    from immersiveflow.core.processes import kill_descendants

    def watch() -> None:
        # On Windows, `os.getppid` goes on naming a parent that has died.
        while getattr(psutil.Process().parent(), "pid", None) == parent:
            time.sleep(0.2)
        kill_descendants(os.getpid())
        os._exit(1)

    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _hold_ctrl_c(False)
    reuse_memory()
    threading.Thread(target=watch, daemon=True).start()


def _hold_ctrl_c(hold: bool) -> None:
    """Hold back Ctrl-C, or let it through, in this thread and in the processes that it starts."""
    if hasattr(signal, "pthread_sigmask"):
        if hold:
            resource_tracker.ensure_running()  # starting it later would let Ctrl-C through
        signal.pthread_sigmask(signal.SIG_BLOCK if hold else signal.SIG_UNBLOCK, {signal.SIGINT})
