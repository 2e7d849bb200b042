"""What runs on a Dask worker: the check that it computes what this machine would, and then a job."""

import pickle
import platform
import threading
from functools import cache
from importlib.metadata import version
from pathlib import Path

import cloudpickle  # type: ignore[import-untyped]
from threadpoolctl import threadpool_limits

from benchmarks.execution.local import reuse_memory
from benchmarks.execution.resident import keep_only_the_latest
from immersiveflow.core.digest import code_digest
from immersiveflow.core.errors import BenchError, UnavailableError

RESTART = "Start the scheduler and the workers again, from the environment that runs this command."
_PACKAGES = ("baselines", "benchmarks", "immersiveflow", "listening_test", "reports")
_LIBRARIES = ("distributed", "llvmlite", "numba", "numpy", "pillow", "scipy", "soundfile", "soxr", "torch")

#: Taken on import, since a worker goes on with the code that it loaded after the files have changed.
INSTALLATION = {
    "Python": ".".join(platform.python_version_tuple()[:2]),
    **{name: version(name) for name in _LIBRARIES},
    "the bench's code": code_digest(*(Path(__file__).parents[2] / name for name in _PACKAGES)),
}
_ONE_JOB = threading.Lock()  # a system may seed a generator that its whole process shares


class UnfitWorkerError(BenchError):
    """A worker has other code than the run, or does not see its files."""


def check(installation: dict[str, str], marker: Path) -> None:
    """Refuse a run that has another installation, or whose cache, which holds ``marker``, is not here."""
    worker = f"A Dask worker on {platform.node()}"
    if differences := [
        f"{name} is {INSTALLATION.get(name)} there and {wanted} here"
        for name, wanted in installation.items()
        if INSTALLATION.get(name) != wanted
    ]:
        raise UnfitWorkerError(f"{worker} could give other numbers: {'; '.join(differences)}. {RESTART}")
    if not marker.is_dir():
        raise UnfitWorkerError(
            f"{worker} does not see the cache, in which {marker} should be. The cache, the references and "
            f"the renders must be on a shared file system, under the same paths."
        )


@cache
def check_fingerprint(run: Path, pickled: bytes) -> None:
    """Refuse a system or a metric whose fingerprint here is not the one that was pickled with it."""
    part, wanted = pickle.loads(pickled)
    try:
        found = part.fingerprint()
    except UnavailableError as error:
        found = str(error)
    if found != wanted:
        raise UnfitWorkerError(f"A Dask worker on {platform.node()} has {found!r} in place of {wanted!r}.")


def work(installation: dict[str, str], marker: Path, expected: list[bytes], pickled_job: bytes) -> bytes:
    """Pass `check`, compare fingerprints once for each run, run a job, and return its pickled result."""
    check(installation, marker)
    reuse_memory()
    try:
        for pickled in expected:
            check_fingerprint(marker, pickled)
        job = pickle.loads(pickled_job)
    except (ImportError, AttributeError) as error:
        raise UnfitWorkerError(
            f"A Dask worker on {platform.node()} lacks a system's or a metric's code: {error}. {RESTART}"
        ) from None
    with _ONE_JOB, threadpool_limits(1):
        result = job()
        keep_only_the_latest()
        return bytes(cloudpickle.dumps(result))


def has_gpu() -> bool:
    """Tell whether torch can use a GPU here."""
    from immersiveflow.devices import find_device

    return find_device("auto").type == "cuda"
