"""Writing a run folder without losing what it held."""

import base64
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

import reports
from benchmarks.execution import Listener
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import code_digest, digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import locked, replacing, write_text
from immersiveflow.core.results import FILE_NAME, Rating, Results
from reports.documents import DOCUMENTS

RUNS = Path("runs")
_FIGURES, _RATINGS = "figures", "listening.json"
_LOCK, _STAGE = ".bench.lock", ".bench.partial"


class _StoredRatings(BaseModel):
    format: Literal[1] = 1
    ratings: tuple[Rating, ...]


def require_usable(folder: Path) -> None:
    """Refuse, before any work, a folder that cannot be written or whose own files a run would replace."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written to. Choose another --out.")
    if not folder.exists():
        return
    with locked(folder / _LOCK):
        if (folder / FILE_NAME).exists():
            Results.load(folder)
            return
        for path in _derived(folder):
            raise InputError(f"{path} exists and is not from a run. Choose another --out.")


def _derived(folder: Path) -> list[Path]:
    """The files that were made from a folder's results."""
    figures = (
        path for pattern in ("speakers-*.pdf", "figure3-*.pdf") for path in (folder / _FIGURES).glob(pattern)
    )
    return [path for path in (*(folder / name for name in (*DOCUMENTS, _RATINGS)), *figures) if path.exists()]


def _move(paths: Sequence[Path], folder: Path, target: Path) -> None:
    for path in paths:
        moved = target / path.relative_to(folder)
        moved.parent.mkdir(parents=True, exist_ok=True)
        path.replace(moved)


def _set_aside(folder: Path) -> Path:
    """Move a folder's results to the next free ``earlier/<n>``, so that no old table stays behind."""
    target = next(path for n in count(1) if not (path := folder / "earlier" / str(n)).exists())
    _move([*_derived(folder), *folder.glob(FILE_NAME)], folder, target)
    return target


def _figures(results: Results) -> dict[str, bytes]:
    def draw() -> dict[str, str]:
        from reports.figures import figures

        return {name: base64.b64encode(content).decode() for name, content in figures(results).items()}

    # The signature decides the numbers; names and the order of systems decide the rest.
    names = (
        results.systems,
        [(s.name, s.digest) for s in results.songs],
        [q.name for q in results.quantities],
    )
    code = code_digest(Path(reports.__file__).parent, Path(__file__).with_name("run") / "report_media.py")
    drawn = Cache.default().keep(
        "figures", digest(code, results.signature, names, list(map(str, results.problems))), draw
    )
    return {name: base64.b64decode(content) for name, content in drawn.items()}


def _with_ratings(results: Results, folder: Path) -> Results:
    path = folder / _RATINGS
    if not path.exists():
        return results
    try:
        return replace(results, ratings=_StoredRatings.model_validate_json(path.read_bytes()).ratings)
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged or from a later release. Remove it, and analyse the test again."
        ) from error


def _write_documents(results: Results, folder: Path) -> None:
    for name, make in DOCUMENTS.items():
        write_text(folder / name, make(results))
    for name, content in _figures(results).items():
        with replacing(folder / _FIGURES / name) as partial:
            partial.write_bytes(content)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A hidden folder in a run folder, which nobody else writes to meanwhile."""
    with locked(folder / _LOCK):
        shutil.rmtree(folder / _STAGE, ignore_errors=True)  # that of a killed run
        try:
            yield folder / _STAGE
        finally:
            shutil.rmtree(folder / _STAGE, ignore_errors=True)


def write_run(results: Results, folder: Path, listener: Listener) -> None:
    """Write results with their tables, figures and page. Other results in the folder move to ``earlier/``.

    Nothing is moved until every new file is whole, so a full disk or Ctrl-C leaves the folder as it was.
    """
    text, path = results.to_json(), folder / FILE_NAME
    with _staging(folder) as stage:
        same = path.exists() and path.read_bytes() == text.encode()
        write_text(stage / FILE_NAME, text)
        _write_documents(_with_ratings(results, folder) if same else results, stage)
        if not same and (path.exists() or _derived(folder)):
            listener.notice(f"{folder} held other results; they are now in {_set_aside(folder)}.")
        _move([stage / FILE_NAME, *_derived(stage)], stage, folder)


def save_ratings(folder: Path, ratings: Sequence[Rating]) -> None:
    """Keep a listening test's mean ratings with its run, for every later report."""
    write_text(folder / _RATINGS, _StoredRatings(ratings=tuple(ratings)).model_dump_json(indent=1))


def report(folder: Path | str) -> Results:
    """Write a run's tables, figures and page again, from its saved results alone."""
    folder = Path(folder)
    with locked(folder / _LOCK) if folder.is_dir() else nullcontext():
        results = _with_ratings(Results.load(folder), folder)
        _write_documents(results, folder)
    return results
