"""Running jobs: from the cache where they are finished, and otherwise on a pool of processes or a cluster."""

import _thread
import ctypes
import os
import platform
import signal
import threading
import time
from collections.abc import Callable, Generator, Hashable, Mapping
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from importlib.util import find_spec
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any, Self, TypeVar

from threadpoolctl import threadpool_limits

from immersiveflow.core.cache import LIMIT_VARIABLE, Cache, NotCachedError, limit_gb
from immersiveflow.core.errors import AmbiguousOrderError, BenchError, InputError

if TYPE_CHECKING:
    from benchmarks.execution.cluster import Cluster

A = TypeVar("A")
K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
Jobs = Mapping[K, Callable[[Cache], T]]
Finished = Generator[tuple[K, T | BenchError], None, None]

MAX_WORKERS = 256
_DEFAULT_MAX_WORKERS = 16
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Listener:
    """Hears how the work is going. This one ignores it; override what you need."""

    def progress(self, step: str, done: int, total: int, left_s: float | None) -> None:
        """``done`` of a step's ``total`` jobs are finished. Jobs found in the cache are not counted."""

    def notice(self, message: str) -> None:
        """Something that the user should know now, such as a system that cannot run."""


def reuse_memory() -> None:
    """Have this process keep the memory that it frees, instead of asking the system again for every array.

    Asking takes a twelfth of a job's time, and two fifths with the setting that Dask gives its workers.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # from malloc.h
        for setting, megabytes in {trim_threshold: 256, top_pad: 64, mmap_threshold: 32}.items():
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end quietly if it is killed, after stopping any external command."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        _thread.interrupt_main(signal.SIGTERM)
        time.sleep(0.5)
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


def cores() -> int:
    """How many cores this process may use, up to 16."""
    from loky import cpu_count

    return min(int(cpu_count()), _DEFAULT_MAX_WORKERS)


def attempt(job: Callable[[A], T], argument: A) -> T | BenchError:
    """A job's result, or the error that concerns only that job."""
    try:
        return job(argument)
    except AmbiguousOrderError:
        raise  # only the user can answer, and every other song would ask the same
    except BenchError as error:
        return error.with_traceback(None)  # a traceback would keep the job's audio alive


class Workers:
    """A process pool that starts only when more than one job needs doing.

    As a context, it keeps the cache in use, and trims it at the end if any job was done.

    Parameters
    ----------
    count
        By default one a core, up to 16. With one, jobs run in this process.
    processes
        False keeps every job in this process, for callers whose audio is in memory.
    scheduler
        The address of a Dask scheduler, whose workers take the place of the pool.
    """

    def __init__(
        self,
        count: int | None = None,
        listener: Listener | None = None,
        processes: bool = True,
        scheduler: str | None = None,
    ) -> None:
        if count is not None and not 1 <= count <= MAX_WORKERS:
            raise InputError(f"workers is {count}; it must be from 1 to {MAX_WORKERS}.")
        self.cache = Cache.default()
        self.listener = listener or Listener()
        self._count, self._processes, self._scheduler = count, processes, scheduler
        self._pool: Any = None
        self._cluster: Cluster | None = None
        self._worked = False

    def __enter__(self) -> Self:
        limit_gb()  # a wrong one is refused before the work
        with ExitStack() as stack:
            stack.enter_context(self.cache.in_use())
            if self._scheduler is not None:
                if not find_spec("distributed"):
                    raise InputError("--scheduler needs the extra `cluster`. Add it: pip install distributed")
                from benchmarks.execution.cluster import connect

                self._cluster = stack.enter_context(
                    connect(self._scheduler, self.cache, self.listener.notice)
                )
            self._held = stack.pop_all()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        with self._held:
            self._stop(kill=kind is not None)
            if self._worked and kind is None and (size_gb := self.cache.trim() / 1e9) > limit_gb():
                self.listener.notice(
                    f"The cache holds {size_gb:.3g} GB, over its bound of {limit_gb():g} GB "
                    f"({LIMIT_VARIABLE}), since what is in use is never removed."
                )

    def _stop(self, kill: bool = False) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=kill)
            self._pool = None

    def run(self, step: str, jobs: Jobs[K, T], *, threads: bool = False) -> dict[K, T | BenchError]:
        """Each job's result, or the error that it raised, in the order given.

        A job carries paths and spans, not audio, and calls `Cache.require_work` before anything costly.
        With ``threads``, jobs run in this process instead, where they can share one loaded model.
        """
        done: dict[K, T | BenchError] = {}
        pending = {}
        for key, job in jobs.items():
            try:
                done[key] = attempt(job, replace(self.cache, lookup_only=True))
            except NotCachedError:
                pending[key] = job
        if pending:
            began, total, self._worked = time.monotonic(), len(pending), True
            at_once = self._cluster.size if self._cluster and not threads else self.size
            self.listener.progress(step, 0, total, None)
            with closing((self._on_threads if threads else self._on_processes)(pending)) as finished:
                for count, (key, result) in enumerate(finished, start=1):
                    done[key] = result
                    # When the first job ends, those that started beside it are about to.
                    job_s = (time.monotonic() - began) / max(count, min(at_once, total))
                    self.listener.progress(step, count, total, job_s * (total - count))
        if damaged := self.cache.take_damaged():
            self.listener.notice(
                f"Damaged entries in the cache, which are made again: {damaged}. If this recurs, check the "
                f"disk that holds {self.cache.root}."
            )
        return {key: done[key] for key in jobs}

    def _on(self, executor: Executor, jobs: Jobs[K, T]) -> Finished[K, T]:
        futures = {executor.submit(attempt, job, self.cache): key for key, job in jobs.items()}
        for future in as_completed(futures):
            yield futures[future], future.result()

    def _on_threads(self, jobs: Jobs[K, T]) -> Finished[K, T]:
        self._stop()  # idle processes would hold memory that the model needs
        executor = ThreadPoolExecutor(self.size)
        try:
            with threadpool_limits(1, "blas"):  # NumPy's idle threads spin, and would starve the others
                yield from self._on(executor, jobs)
        finally:
            executor.shutdown(cancel_futures=True)

    def _on_processes(self, jobs: Jobs[K, T]) -> Finished[K, T]:
        if self._cluster:
            yield from self._cluster.run(
                {key: partial(attempt, job, self.cache) for key, job in jobs.items()}
            )
            return
        if self.size == 1 or not self._processes or (len(jobs) == 1 and self._pool is None):
            with threadpool_limits(1):
                yield from ((key, attempt(job, self.cache)) for key, job in jobs.items())
            return
        try:
            yield from self._on(self._executor(), jobs)
        except BrokenExecutor as error:
            raise BenchError(
                "A worker process died, perhaps for lack of memory. Finished work is kept: run the same "
                "command again, with fewer --workers."
            ) from error

    @cached_property
    def size(self) -> int:
        """How many jobs run at once."""
        return self._count or cores()

    def _executor(self) -> Executor:
        # Unlike the standard library's pool, loky's works from notebooks and from unguarded scripts.
        from loky import ProcessPoolExecutor

        if self._pool is None:
            self._pool = ProcessPoolExecutor(
                self.size, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD
            )
            try:
                _hold_ctrl_c(True)  # a worker that is still starting would answer it with a traceback
                self._pool.submit(int)
            finally:
                _hold_ctrl_c(False)
        executor: Executor = self._pool
        return executor


def successes(results: Mapping[K, T | BenchError]) -> dict[K, T]:
    """The results of jobs that must all succeed; the first error is raised."""
    for result in results.values():
        if isinstance(result, BenchError):
            raise result
    return {key: result for key, result in results.items() if not isinstance(result, BenchError)}
