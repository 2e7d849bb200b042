"""Replacing a file without ever leaving half of one, and noticing that one was replaced."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

PARTIAL = ".partial"
_TICK_NS = 10_000_000


def partial_beside(path: Path) -> Path:
    """Return a new hidden name in a path's folder, for something that is unfinished."""
    return path.with_name(f".{secrets.token_hex(8)}{PARTIAL}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, which becomes ``path`` only if the block succeeds."""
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


class Stamp(NamedTuple):
    """A file's identity on disk. Programs can set a file's modification time, but not its change time."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        """Return the stamp that a file has now."""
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
