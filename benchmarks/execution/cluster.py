"""Running jobs on a Dask scheduler, without ever waiting for workers that will not come."""

import logging
import pickle
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import cloudpickle  # type: ignore[import-untyped]
from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

from benchmarks.execution.cluster_worker import (
    INSTALLATION,
    RESTART,
    UnfitWorkerError,
    check,
    check_fingerprint,
    has_gpu,
    work,
)
from benchmarks.execution.local import Calls, Finished
from immersiveflow.core.cache import Cache
from immersiveflow.core.errors import BenchError, InputError

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

CONNECT_S = 5
#: How long a cluster may be without a worker: at the start, and once work has begun.
FIRST_WORKER_S, NEXT_WORKER_S = 10, 60
_RESUME = "Finished work is kept: run the same command again."


@dataclass(frozen=True)
class Cluster:
    """A connected scheduler whose workers have been checked. ``marker`` is a folder in the run's cache."""

    client: Any
    address: str
    marker: Path
    size: int
    expected: list[bytes] = field(default_factory=list)

    def expect(self, parts: Iterable[tuple[Any, str]]) -> None:
        """Send systems and metrics along with every job, each with the fingerprint that it must have."""
        self.expected.extend(cloudpickle.dumps(part) for part in parts)

    def can_run(self, part: Any, fingerprint: str) -> bool:
        """Tell whether every worker has the same weights and device for a network, and `expect` it."""
        try:
            self.client.run(check_fingerprint, self.marker, pickled := cloudpickle.dumps((part, fingerprint)))
        except Exception:  # noqa: BLE001 - whatever the cause, the network can still run on this machine
            return False
        self.expected.append(pickled)
        return True

    def has_gpus(self) -> bool:
        """Tell whether every worker has a GPU."""
        return all(self.client.run(has_gpu).values())

    def run(self, jobs: Calls[K, T]) -> Finished[K, T]:
        """Yield each job's key and result as it finishes. The job of a worker that dies goes to another."""
        executor: Executor = self.client.get_executor(pure=False)
        finished: SimpleQueue[Future[bytes]] = SimpleQueue()
        keys = {}
        try:
            for key, job in jobs.items():
                future = executor.submit(
                    work, INSTALLATION, self.marker, self.expected, cloudpickle.dumps(job)
                )
                keys[future] = key
                future.add_done_callback(finished.put)
            for _ in jobs:
                future = self._next(finished)
                yield keys[future], pickle.loads(future.result())
        except KilledWorker as error:
            raise BenchError(
                f"One job ended several Dask workers in a row, perhaps for lack of memory. {_RESUME}"
            ) from error
        except Exception as error:
            if isinstance(error, CancelledError | CommClosedError) or self.client.status != "running":
                raise BenchError(f"The Dask scheduler at {self.address} has gone. {_RESUME}") from error
            raise

    def _next(self, finished: SimpleQueue[Future[bytes]]) -> Future[bytes]:
        staffed = time.monotonic()
        while time.monotonic() - staffed < NEXT_WORKER_S:
            try:
                return finished.get(timeout=1)
            except Empty:
                if self.client.nthreads():
                    staffed = time.monotonic()
        raise BenchError(
            f"The Dask scheduler at {self.address} has had no worker for {NEXT_WORKER_S} s. {_RESUME}"
        )


def _workers(client: Any, address: str, marker: Path, notice: Callable[[str], None]) -> int:
    """Check every worker, and return their number. Those that join later are checked with each job."""
    if not client.nthreads():
        notice(f"Waiting up to {FIRST_WORKER_S} s for a Dask worker.")
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_S)
    except TimeoutError:
        raise InputError(
            f"The Dask scheduler at {address} has no workers. Start some, as with "
            f"`dask worker {address} --nworkers 8 --nthreads 1`."
        ) from None
    try:
        client.run_on_scheduler(callable, work)  # it unpickles every job's function
        for outcome in client.run(check, INSTALLATION, marker, on_error="return").values():
            if outcome and not isinstance(outcome, OSError):  # one that has just died is no obstacle
                raise outcome
    except UnfitWorkerError as error:
        raise InputError(str(error)) from None
    except Exception as error:  # Dask sends a failed import as a plain Exception
        raise InputError(f"The cluster cannot load this release of the bench: {error}. {RESTART}") from error
    threads = client.nthreads().values()
    if max(threads, default=0) > 1:
        notice("A Dask worker does one job at a time. To use every core, give it --nworkers N --nthreads 1.")
    return max(len(threads), 1)


@contextmanager
def connect(address: str, cache: Cache, notice: Callable[[str], None]) -> Iterator[Cluster]:
    """Connect to a cluster. Leaving the block cancels its unfinished jobs, and leaves it running."""
    with ExitStack() as stack:
        # Dask logs tracebacks for what is told here in a sentence.
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        try:
            client = stack.enter_context(closing(Client(address, timeout=CONNECT_S, set_as_default=False)))
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address!r}: {error}. Start one with `dask scheduler`, and "
                f"give the address that it prints, such as tcp://head:8786."
            ) from error
        marker = stack.enter_context(cache.scratch())
        yield Cluster(client, address, marker, _workers(client, address, marker, notice))
