"""Running jobs on a Dask scheduler, without ever waiting for workers that will not come."""

import logging
import pickle
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import CancelledError, Executor, Future
from contextlib import ExitStack, closing, contextmanager
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from distributed import Client, KilledWorker
from distributed.comm import CommClosedError

from benchmarks.execution import parcel
from immersiveflow.core.cache import Cache
from immersiveflow.core.errors import BenchError, InputError

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

CONNECT_S = 5
#: How long a cluster may be without a worker: at the start, and once work has begun.
FIRST_WORKER_S, NEXT_WORKER_S = 10, 60
_RESUME = "Finished work is kept: run the same command again."


class Cluster:
    """A connected scheduler whose workers have been checked; see `connect`."""

    def __init__(self, client: Any, address: str, packer: parcel.Packer, size: int) -> None:
        self._client, self._address, self._packer = client, address, packer
        #: How many jobs ran at once at the start.
        self.size = size

    def run(self, jobs: Mapping[K, Callable[[], T]]) -> Iterator[tuple[K, T]]:
        """Results as they come. Dask gives the job of a worker that dies to another."""
        executor: Executor = self._client.get_executor(pure=False)
        finished: SimpleQueue[Future[bytes]] = SimpleQueue()
        keys = {}
        try:
            for key, job in jobs.items():
                future = executor.submit(parcel.work, self._packer.expected, self._packer.pack(job))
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
            if isinstance(error, CancelledError | CommClosedError) or self._client.status != "running":
                raise BenchError(f"The Dask scheduler at {self._address} has gone. {_RESUME}") from error
            raise

    def _next(self, finished: SimpleQueue[Future[bytes]]) -> Future[bytes]:
        staffed = time.monotonic()
        while time.monotonic() - staffed < NEXT_WORKER_S:
            try:
                return finished.get(timeout=1)
            except Empty:
                if self._client.nthreads():
                    staffed = time.monotonic()
        raise BenchError(
            f"The Dask scheduler at {self._address} has had no worker for {NEXT_WORKER_S} s. {_RESUME}"
        )


def _workers(client: Any, address: str, expected: bytes, notice: Callable[[str], None]) -> int:
    """How many workers there are, once each has passed its check. Later ones are checked with each job."""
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
        client.run_on_scheduler(callable, parcel.work)  # it unpickles every job's function
        for outcome in client.run(parcel.check, expected, on_error="return").values():
            if outcome and not isinstance(outcome, OSError):  # one that has just died is no obstacle
                raise outcome
    except parcel.UnfitWorkerError as error:
        raise InputError(str(error)) from None
    except Exception as error:  # Dask sends a failed import as a plain Exception
        raise InputError(
            f"The cluster cannot load this release of the bench: {error}. {parcel.RESTART}"
        ) from error
    threads = client.nthreads().values()
    if max(threads, default=0) > 1:
        notice("A Dask worker does one job at a time. To use every core, give it --nworkers N --nthreads 1.")
    return max(len(threads), 1)


@contextmanager
def connect(address: str, cache: Cache, notice: Callable[[str], None]) -> Iterator[Cluster]:
    """The cluster at an address. Leaving the block cancels its unfinished jobs, and leaves it running."""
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
        packer = parcel.Packer(stack.enter_context(cache.scratch()))
        yield Cluster(client, address, packer, _workers(client, address, packer.expected, notice))
