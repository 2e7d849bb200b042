"""The Python environment in which the EBU ADM Renderer runs. It needs NumPy 1, and we need NumPy 2."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from immersiveflow.core.cache import Cache
from immersiveflow.core.errors import UnavailableError

_VERSION = "2.1.0"
_PACKAGES = (f"ear=={_VERSION}", "setuptools<81")  # it imports pkg_resources, which later versions lack
_NEWEST_PYTHON = (3, 12)  # the last for which NumPy 1 has wheels
_BY_HAND = (
    f"Install ear {_VERSION} and setuptools<81 in an environment of Python 3.11 or 3.12, "
    f"and name that environment with --ear."
)


def renderer_python(named: Path | str | None, notice: Callable[[str], None]) -> Path:
    """Return an interpreter that can import the renderer.

    Parameters
    ----------
    named
        The user's environment, or its interpreter. Nothing is ever installed there. If it is None, an
        environment is made in the cache folder, once.
    notice
        Called with a sentence before anything is installed.
    """
    if named is not None:
        python = _interpreter(Path(named)) if Path(named).is_dir() else Path(named).absolute()
        _call([python, "-I", "-c", "import ear.fileio"], f"{named} does not have the EBU ADM Renderer")
        return python
    folder = Cache.default().root / f"immersiveflow-ear-{_VERSION}"
    python, finished = _interpreter(folder), folder / "finished"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (finished.exists() and python.exists()):
            notice(f"Installing the EBU ADM Renderer {_VERSION} with pip, once, in {folder} (about 250 MB).")
            failure = "The EBU ADM Renderer cannot be installed"
            _call([_base_python(), "-I", "-m", "venv", "--clear", folder], failure)
            _call([python, "-I", "-m", "pip", "install", "--no-input", "--no-compile", *_PACKAGES], failure)
            finished.touch()
    return python


def _interpreter(folder: Path) -> Path:
    return folder.absolute() / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _base_python() -> str:
    if sys.version_info[:2] <= _NEWEST_PYTHON:
        return sys.executable
    if found := shutil.which("python3.12") or shutil.which("python3.11"):
        return found
    raise UnavailableError(f"The EBU ADM Renderer needs an older Python than this one. {_BY_HAND}")


def _call(command: list[Path | str], failure: str) -> None:
    try:
        subprocess.run(command, check=True, capture_output=True, encoding="utf-8", errors="replace")
    except subprocess.CalledProcessError as error:
        lines = (error.stderr.strip() or error.stdout.strip() or str(error)).splitlines()
        cause = next((line for line in reversed(lines) if "error" in line.lower()), lines[-1])
        raise UnavailableError(f"{failure}: {cause.rstrip('.')}. {_BY_HAND}") from error
    except OSError as error:
        raise UnavailableError(f"{failure}: {command[0]}: {error.strerror}. {_BY_HAND}") from error
