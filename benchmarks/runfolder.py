"""Writing a run folder without losing what it held."""

import os
import shutil
from itertools import count
from pathlib import Path

from benchmarks.workers import Listener
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import write_text
from immersiveflow.core.results import FILE_NAME, Results
from reports.documents import DOCUMENTS

RUNS = Path("runs")


def require_usable(folder: Path) -> None:
    """Refuse, before any work, a folder that cannot be written or whose own files a run would replace."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written to. Choose another --out.")
    if (folder / FILE_NAME).exists():
        Results.load(folder)
        return
    for name in DOCUMENTS:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists and is not from a run. Choose another --out.")


def _set_aside(folder: Path) -> Path:
    """Copy a folder's results to the next free ``earlier/<n>``."""
    target = next(path for n in count(1) if not (path := folder / "earlier" / str(n)).exists())
    target.mkdir(parents=True)
    for name in (FILE_NAME, *DOCUMENTS):
        if (folder / name).exists():
            shutil.copy2(folder / name, target / name)
    return target


def _write_documents(results: Results, folder: Path) -> None:
    for name, make in DOCUMENTS.items():
        write_text(folder / name, make(results))


def write_run(results: Results, folder: Path, listener: Listener) -> None:
    """Write results with their tables and page. Other results in the folder move to ``earlier/``."""
    text, path = results.to_json(), folder / FILE_NAME
    if path.exists() and path.read_bytes() != text.encode():
        listener.notice(f"{folder} held other results; they are now in {_set_aside(folder)}.")
        for name in DOCUMENTS:  # so that, if writing stops half way, no table is left beside other results
            (folder / name).unlink(missing_ok=True)
    write_text(path, text)
    _write_documents(results, folder)


def report(folder: Path | str) -> Results:
    """Write a run's tables and page again, from its ``results.json`` alone."""
    results = Results.load(folder)
    _write_documents(results, Path(folder))
    return results
