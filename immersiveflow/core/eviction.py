"""What leaves the cache, and what may not.

An entry's modification time is that of its last use. Whoever uses the cache holds a lease, and nothing that
was used since the oldest lease began is removed. A lease is a folder with a lock, which ends with its
process. All times come from the file system, so machines that share it need not agree on the time.
"""

import math
import os
import platform
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from immersiveflow.core.digest import SHORT, digest
from immersiveflow.core.files import PARTIAL, partial_beside

DAMAGED = "damaged"
_LEASES = "scratch"
_HOST = digest(platform.node())[:SHORT]
#: How long a lease counts if its lock proves nothing: on some clusters a lock is not seen from other nodes.
_TRUST_S = 7 * 86_400
_BULKY_BYTES = 250_000


class Entry(NamedTuple):
    """A stored file or folder. Entries sort in the order in which they are evicted."""

    small: bool
    used: float
    size: int
    kind: str
    path: str


def remove(path: Path) -> None:
    """Remove a file or a folder, as far as it is there and ours to remove."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def lease(cache: Path) -> Iterator[Path]:
    """Hold a lease. It comes with an empty folder, which is removed when the lease ends or lapses."""
    from filelock import FileLock

    folder = cache / _LEASES / f"{_HOST}-{secrets.token_hex(8)}"
    folder.mkdir(parents=True)
    try:
        with FileLock(folder / "lock"):
            (folder / "scratch").mkdir()
            os.utime(folder)  # dates the lease, by the clock that dates the use of entries
            yield folder / "scratch"
    finally:
        remove(folder)


def _has_lapsed(folder: Path) -> bool:
    from filelock import FileLock

    provable = folder.name.startswith(_HOST) and (folder / "scratch").exists()
    if provable or time.time() - folder.stat().st_mtime > _TRUST_S:
        with suppress(OSError), FileLock(folder / "lock", blocking=False):  # a held lock raises an OSError
            return True
    return False


def _sweep_leases(cache: Path) -> float:
    """Remove what killed processes held, and return the start of the oldest live lease."""
    oldest = math.inf
    for folder in (cache / _LEASES).glob("*-*"):  # not a file manager's .DS_Store or desktop.ini
        with suppress(FileNotFoundError):  # it has just ended
            if _has_lapsed(folder):
                remove(folder)
            else:
                oldest = min(oldest, folder.stat().st_mtime)
    return oldest


def _inside(folder: os.PathLike[str]) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:  # another process removed it
        return []


def _size(found: os.DirEntry[str]) -> int:
    if found.is_dir(follow_symlinks=False):
        return sum(map(_size, _inside(found)))
    return found.stat(follow_symlinks=False).st_size


def entries(cache: Path) -> Iterator[Entry]:
    """Yield everything stored, in ``<kind>/<two letters>/<key>``."""
    for kind in (kind for kind in _inside(cache) if kind.name not in (_LEASES, DAMAGED)):
        for found in (found for shard in _inside(kind) for found in _inside(shard)):
            with suppress(FileNotFoundError):
                size = _size(found)
                small = size < _BULKY_BYTES and not found.is_dir()
                used = os.lstat(found).st_mtime  # on Windows, the time in a listing can be out of date
                yield Entry(small, used, size, kind.name, found.path)


def _evict(entry: Entry) -> bool:
    """Remove an entry, all at once, unless someone has used it since it was listed."""
    path = Path(entry.path)
    with suppress(OSError):
        if path.stat().st_mtime == entry.used:
            remove(path.rename(partial_beside(path)))  # Windows refuses the rename if a file is open
            return True
    return False


def evict(cache: Path, limit_bytes: float) -> int:
    """Remove leftovers, then the least recently used entries down to a size; return the bytes left.

    Small entries are the costly ones. They go only if they pass the limit by themselves, and so never to
    make room for bulky ones that are in use.
    """
    found = sorted(entries(cache))
    in_use_from = _sweep_leases(cache)  # after the listing, so that no lease starts unseen in between
    idle = [entry for entry in found if entry.used < in_use_from]
    total, small = sum(entry.size for entry in found), sum(entry.size for entry in found if entry.small)
    for entry in sorted(idle, key=lambda entry: not entry.path.endswith(PARTIAL)):
        due = entry.path.endswith(PARTIAL) or (small if entry.small else total) > limit_bytes
        if due and _evict(entry):
            total -= entry.size
            small -= entry.size * entry.small
    return total
