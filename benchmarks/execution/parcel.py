"""A job for another machine, with the checks that it would compute there what it would here."""

import io
import pickle
import platform
import secrets
import threading
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from threadpoolctl import threadpool_limits

from benchmarks.execution import reuse_memory
from immersiveflow.core.digest import code_digest
from immersiveflow.core.errors import BenchError, UnavailableError
from immersiveflow.core.files import Stamp

RESTART = "Start the scheduler and the workers again, from the environment that runs this command."
_SHARE = "The cache, the references and the renders must be on a shared file system, under the same paths."
_PACKAGES = ("baselines", "benchmarks", "immersiveflow", "listening_test", "reports")
_LIBRARIES = ("distributed", "llvmlite", "numba", "numpy", "pillow", "scipy", "soundfile", "soxr", "torch")


class UnfitWorkerError(BenchError):
    """A worker has other code or other files than the run."""


def _installation() -> dict[str, str]:
    root = Path(__file__).parents[2]
    folders = (file.parent for name in _PACKAGES for file in sorted((root / name).rglob("__init__.py")))
    return {
        "Python": ".".join(platform.python_version_tuple()[:2]),
        **{name: version(name) for name in _LIBRARIES},
        "the bench's code": code_digest(*folders),
    }


# Taken on import, since a worker goes on with the code that it loaded after the files have changed.
_INSTALLATION = _installation()
_ONE_JOB = threading.Lock()  # a system may seed a generator that its whole process shares
_checked_parts: set[str] = set()


class Packer:
    """Packs a run's jobs. ``marker`` is a folder that exists only in that run's cache."""

    def __init__(self, marker: Path) -> None:
        self.expected = pickle.dumps((_INSTALLATION, str(marker)))
        self._parts: dict[int, tuple[str, Any, str]] = {}

    def pack(self, job: Callable[[], object]) -> bytes:
        """A job, followed by the stamps of its files and the fingerprints of its systems and metrics."""
        files: dict[str, Stamp] = {}
        parts: dict[int, Any] = {}

        class Noting(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, item: object) -> None:
                if isinstance(item, Path) and item.is_file():
                    files[str(item)] = Stamp.of(item)
                # Built-in metrics are covered by the code's digest, and their weights stay on this machine.
                elif hasattr(kind := type(item), "fingerprint") and not kind.__module__.startswith(
                    "benchmarks.metrics."
                ):
                    parts[id(item)] = item

        pickler = Noting(content := io.BytesIO())
        pickler.dump(job)
        for key in parts.keys() - self._parts.keys():
            self._parts[key] = (secrets.token_hex(8), parts[key], parts[key].fingerprint())
        pickler.dump((dict(files), [self._parts[key] for key in parts]))
        return content.getvalue()


def _unfit(what: str, fix: str) -> UnfitWorkerError:
    return UnfitWorkerError(f"A Dask worker on {platform.node()} {what}. {fix}")


def check(expected: bytes) -> None:
    """On a worker: refuse to serve a run that has another installation, or a cache that is not here."""
    installation, marker = pickle.loads(expected)
    if differences := [
        f"{name} is {_INSTALLATION.get(name)} there and {wanted} here"
        for name, wanted in installation.items()
        if _INSTALLATION.get(name) != wanted
    ]:
        raise _unfit(f"could give other numbers: {'; '.join(differences)}", RESTART)
    if not Path(marker).is_dir():
        raise _unfit(f"does not see the cache in {Path(marker).parents[2]}", _SHARE)


def _check_part(part: Any, wanted: str) -> None:
    try:
        found = part.fingerprint()
    except UnavailableError as error:
        raise _unfit(f"cannot run {wanted!r}", str(error)) from None
    if found != wanted:
        raise _unfit(f"has {found!r} in place of {wanted!r}", RESTART)


def work(expected: bytes, parcel: bytes) -> bytes:
    """On a worker: check a packed job, run it, and return its pickled result."""
    check(expected)
    reuse_memory()
    with _ONE_JOB, threadpool_limits(1):
        try:
            unpickler = pickle.Unpickler(io.BytesIO(parcel))
            job, (files, parts) = unpickler.load(), unpickler.load()
        except (ImportError, AttributeError) as error:
            raise _unfit(f"lacks a system's or a metric's code: {error}", RESTART) from None
        for path, stamp in files.items():
            if not Path(path).is_file() or Stamp.of(Path(path)) != stamp:
                raise _unfit(f"does not see the same file at {path}", _SHARE)
        for token, part, wanted in parts:
            if token not in _checked_parts:
                _check_part(part, wanted)
                _checked_parts.add(token)
        return bytes(cloudpickle.dumps(job()))
