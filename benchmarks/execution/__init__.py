"""Running jobs: from the cache where they are finished, and otherwise on local processes or a cluster.

A job is a function of the cache. It carries paths and spans instead of audio, and calls
`Cache.require_work` before anything costly, so that the same function also tells whether it is finished.
"""

import logging
import os
import time
import traceback
from collections.abc import Callable, Hashable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from benchmarks.execution.local import Backend, InTurn, Processes, Threads, cores
from immersiveflow.core.cache import LIMIT_VARIABLE, Cache, NotCachedError, limit_gb
from immersiveflow.core.errors import AmbiguousOrderError, BenchError, InputError, is_disk_full

if TYPE_CHECKING:
    from benchmarks.execution.cluster import Cluster
    from immersiveflow.core.results import Results

A = TypeVar("A")
K = TypeVar("K", bound=Hashable)
T = TypeVar("T")
Jobs = Mapping[K, Callable[[Cache], T]]

MAX_WORKERS = 256


class Listener:
    """Hears how the work is going. This one logs notices and ignores progress; override what you need."""

    def progress(self, step: str, done: int, total: int, left_s: float | None) -> None:
        """Hear that ``done`` of a step's ``total`` jobs are finished. Cached jobs do not count."""

    def notice(self, message: str) -> None:
        """Hear something that the user should know now, such as a system that cannot run."""
        logging.getLogger("benchmarks").warning(message)

    def interim(self, results: "Results") -> None:
        """Hear the results of the quick metrics, before the slow ones begin."""


def attempt(job: Callable[[A], T], argument: A) -> T | BenchError:
    """Return a job's result, or the error that it raised, so that one failure costs only that job.

    A question of channel order and a full disk are raised, since every other job would meet them too.

    Examples
    --------
    >>> attempt(int, "12"), type(attempt(int, "twelve")).__name__
    (12, 'BenchError')
    """
    try:
        return job(argument)
    except (AmbiguousOrderError, NotCachedError):
        raise
    except BenchError as error:
        return error.with_traceback(None)  # a traceback would keep the job's audio alive
    except (Exception, SystemExit) as error:
        if is_disk_full(error) or os.environ.get("IMMERSIVEFLOW_DEBUG"):
            raise
        place = traceback.extract_tb(error.__traceback__)[-1]
        return BenchError(
            f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno}). "
            f"Set IMMERSIVEFLOW_DEBUG=1 to see the traceback."
        )


def successes(results: Mapping[K, T | BenchError]) -> dict[K, T]:
    """Return the results of jobs that must all succeed, or raise the first error."""
    for result in results.values():
        if isinstance(result, BenchError):
            raise result
    return {key: result for key, result in results.items() if not isinstance(result, BenchError)}


class Workers:
    """Whoever does a command's jobs. As a context, it keeps the cache in use, and trims it at the end.

    Parameters
    ----------
    count
        How many jobs run at once on this machine. By default it is one for each core, up to 16.
    listener
        Hears of progress.
    processes
        False keeps every job in this process, for callers whose audio is in memory.
    scheduler
        The address of a Dask scheduler, whose workers take the place of local processes.

    Examples
    --------
    >>> with Workers(1) as workers:
    ...     workers.run("Adding", {"sum": lambda cache: cache.keep("sums", "1 and 2", lambda: 1 + 2)})
    {'sum': 3}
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
        self._count, self._use_processes, self._scheduler = count, processes, scheduler
        self._cluster: Cluster | None = None
        self._worked = False

    @cached_property
    def size(self) -> int:
        """How many jobs run at once on this machine."""
        return self._count or cores()

    @cached_property
    def _processes(self) -> Processes:
        return Processes(self.size if self._use_processes else 1)

    def __enter__(self) -> Self:
        limit_gb()  # a wrong bound is refused before the work
        with ExitStack() as stack:
            stack.enter_context(self.cache.in_use())
            if self._scheduler is not None:
                if not find_spec("distributed"):
                    raise InputError("--scheduler needs the extra `cluster`. Add it: pip install distributed")
                from benchmarks.execution.cluster import connect

                cluster = connect(self._scheduler, self.cache, self.listener.notice)
                self._cluster = stack.enter_context(cluster)
            self._held = stack.pop_all()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        with self._held:
            if not self._worked:
                return
            self._processes.stop(kill=kind is not None)
            if kind is None and (size_gb := self.cache.trim() / 1e9) > limit_gb():
                self.listener.notice(
                    f"The cache holds {size_gb:.3g} GB, over its bound of {limit_gb():g} GB "
                    f"({LIMIT_VARIABLE}), since what is in use is never removed."
                )

    def run(
        self, step: str, jobs: Jobs[K, T], *, threads: bool = False, here: bool = False
    ) -> dict[K, T | BenchError]:
        """Return each job's result, or the error that it raised, in the order given.

        Parameters
        ----------
        step
            What the listener is told that the jobs do.
        threads
            Run them on threads of this process, where they can share one loaded model.
        here
            Run them one after the other on the calling thread, as a user's own function expects.
        """
        done: dict[K, T | BenchError] = {}
        pending = {}
        for key, job in jobs.items():
            try:
                done[key] = attempt(job, replace(self.cache, lookup_only=True))
            except NotCachedError:
                pending[key] = partial(attempt, job, self.cache)
        if pending:
            self._worked = True
            done |= self._work(step, pending, InTurn() if here else self._backend(threads))
        if damaged := self.cache.take_damaged():
            self.listener.notice(
                f"Damaged entries in the cache, which are made again: {damaged}. If this recurs, check the "
                f"disk that holds {self.cache.root}."
            )
        return {key: done[key] for key in jobs}

    def expect(self, *parts: tuple[Any, str]) -> None:
        """Have a cluster's workers refuse the run unless each system or metric has the fingerprint given."""
        if self._cluster:
            self._cluster.expect(parts)

    def device(self, asked: str) -> str:
        """Return the device for networks: for ``auto``, the GPU if every worker of the cluster has one."""
        return "cuda" if asked == "auto" and self._cluster and self._cluster.has_gpus() else asked

    def can_send(self, name: str, network: Any, fingerprint: str) -> bool:
        """Tell whether a network's jobs can go to a cluster. Otherwise they need ``threads``."""
        if self._cluster is None or self._cluster.can_run(network, fingerprint):
            return self._cluster is not None
        self.listener.notice(f"{name} runs on this machine, as the workers lack its weights or its device.")
        return False

    def at_once(self, threads: bool = False) -> int:
        """Return how many jobs `run` does at once, which on a cluster is its number of workers."""
        return self._backend(threads).size

    def _backend(self, threads: bool) -> Backend:
        return Threads(self.size) if threads else self._cluster or self._processes

    def _work(self, step: str, jobs: Mapping[K, Callable[[], T]], backend: Backend) -> dict[K, T]:
        began, total, done = time.monotonic(), len(jobs), {}
        self.listener.progress(step, 0, total, None)
        with closing(backend.run(jobs)) as finished:
            for key, result in finished:
                done[key] = result
                # When the first job ends, those that started beside it are about to.
                job_s = (time.monotonic() - began) / max(len(done), min(backend.size, total))
                self.listener.progress(step, len(done), total, job_s * (total - len(done)))
        return done
