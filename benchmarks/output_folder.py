"""Writing a set of files into a folder without losing anything that it held."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from immersiveflow.core.errors import InputError
from immersiveflow.core.files import move, replacing

LOCK, _STAGE = ".bench.lock", ".bench.partial"


def require_writable(folder: Path) -> None:
    """Refuse, before any work, a folder that cannot be made or written to."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written to. Choose another --out.")


@contextmanager
def turn_in(folder: Path) -> Iterator[None]:
    """Wait until nobody else is writing to a folder, and keep them out until the block ends."""
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK, preserve_lock_file=True):  # it also marks the folder as ours
        yield


def _move(names: Iterable[str], folder: Path, target: Path) -> None:
    """Move all of the files or none. Windows refuses to move one that is open, as in a spreadsheet."""
    with ExitStack() as undo:
        for name in sorted(names):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            move(folder / name, target / name)
            undo.callback(move, target / name, folder / name)
        undo.pop_all()


def write_files(folder: Path, files: Mapping[str, bytes], outdated: Iterable[str] = ()) -> Path | None:
    """Write files into a folder, during the caller's `turn_in` it.

    Nothing is replaced. A file that is in the way and differs, such as an edited table, moves to the next
    free ``earlier/<n>``. That happens only once every new file is whole, so a full disk or Ctrl-C leaves the
    folder as it was.

    Parameters
    ----------
    files
        The content by name, relative to the folder.
    outdated
        The names of more files to move, whatever they hold.

    Returns
    -------
    Path or None
        The folder to which any files moved.

    Examples
    --------
    >>> write_files(Path("out"), {"table.md": b"first"})
    >>> (write_files(Path("out"), {"table.md": b"second"}) / "table.md").read_bytes()
    b'first'
    """
    present = {name for name in files if (folder / name).exists()}
    changed = {name for name in present if (folder / name).read_bytes() != files[name]}
    leaving, stage = changed.union(outdated), folder / _STAGE
    arriving = [name for name in files if name in leaving or name not in present]
    earlier = next(path for n in count(1) if not (path := folder / "earlier" / str(n)).exists())
    try:
        for name in arriving:
            with replacing(stage / name) as partial:
                partial.write_bytes(files[name])
        _move(leaving, folder, earlier)
        _move(arriving, stage, folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
    return earlier if leaving else None
