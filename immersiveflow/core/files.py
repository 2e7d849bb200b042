"""Replacing a file without ever leaving half of one, noticing that one was replaced, and locks."""

import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

PARTIAL = ".partial"
_TICK_NS = 10_000_000


def partial_beside(path: Path) -> Path:
    """A new hidden name in a path's folder, for something that is unfinished."""
    return path.with_name(f".{secrets.token_hex(8)}{PARTIAL}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which becomes ``path`` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_beside(path)
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)  # a failed write names no file
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, all or nothing."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def _lock(file: BinaryIO, wait: bool) -> bool | None:
    """Whether the lock was taken; None where the system or the file system has no locks."""
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return False if isinstance(error, BlockingIOError) else None
    return True


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for a lock file, and hold it for the block. A killed process holds no lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with path.open("ab") as file:
            _lock(file, wait=True)
            try:
                if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    continue
            except FileNotFoundError:  # its last holder removed it
                continue
            try:
                file.truncate(1)  # tells `is_locked` that the file is not about to be locked
                yield
            finally:
                with suppress(OSError):
                    path.unlink()
            return


def is_locked(path: Path) -> bool | None:
    """Whether a process holds a lock file; None if that cannot be told."""
    try:
        with path.open("rb") as file:
            taken = _lock(file, wait=False) if os.fstat(file.fileno()).st_size else None
    except OSError as error:
        return False if isinstance(error, FileNotFoundError) else None
    return None if taken is None else not taken


class Stamp(NamedTuple):
    """A file's identity on disk. Programs can set a file's modification time, but not its change time."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        """The stamp that a file has now."""
        stat = path.stat()
        return cls(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)

    @property
    def reliable(self) -> bool:
        """Whether a write must change the stamp: not on Windows, nor on coarse file systems such as FAT."""
        return os.name != "nt" and self.changed_ns % _TICK_NS != 0

    def settle(self) -> None:
        """Wait for the file system's clock to leave the tick of the last write."""
        if abs(time.time_ns() - self.changed_ns) < 2 * _TICK_NS:
            time.sleep(2 * _TICK_NS / 1e9)
