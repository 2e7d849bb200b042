"""Replacing a file without ever leaving half of one, and noticing that one was replaced."""

import ctypes
import os
import secrets
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

PARTIAL = ".partial"
_TICK_NS = 10_000_000
_WINDOWS = os.name == "nt"
_IN_USE = (5, 32)  # Windows's codes for a file that another process has open
_WAITS_S = (0.01, 0.05, 0.2, 0.5, 1.0)
_SAMPLE_BYTES = 1 << 16


def partial_beside(path: Path) -> Path:
    """Return a new hidden name in a path's folder, for something that is unfinished."""
    return path.with_name(f".{secrets.token_hex(8)}{PARTIAL}")


def move(path: Path, target: Path) -> None:
    """Rename a file or a folder. Windows refuses while either is open, so a virus scanner is waited for."""
    for wait_s in _WAITS_S:
        try:
            path.replace(target)
        except OSError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            time.sleep(wait_s)
        else:
            return
    path.replace(target)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, which becomes ``path`` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_beside(path)
    try:
        yield partial
        move(partial, path)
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


def _changed_ns(file: BinaryIO) -> int:
    """Return a file's change time, in whose place `os.stat` gives the time of creation on Windows."""
    if sys.platform == "win32":
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        basic_info = (ctypes.c_int64 * 5)()  # the fourth is ChangeTime, in 100 ns since the year 1601
        if not ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, 0, basic_info, 40):
            return 0
        return int(basic_info[3]) * 100 - 11_644_473_600 * 10**9
    return os.fstat(file.fileno()).st_ctime_ns


class Stamp(NamedTuple):
    """A file's identity on disk. Setting a file's modification time back does not set its change time back.

    On Windows a copy can inherit both times, so there ``sample`` is a checksum of the file's middle.
    """

    inode: int
    size: int
    modified_ns: int
    changed_ns: int
    sample: int = 0

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        """Return the stamp that a file has now."""
        stat = path.stat()
        changed_ns, sample = stat.st_ctime_ns, 0
        if _WINDOWS:
            with path.open("rb") as file:
                file.seek(max(stat.st_size - _SAMPLE_BYTES, 0) // 2)
                changed_ns, sample = _changed_ns(file), zlib.crc32(file.read(_SAMPLE_BYTES))
        return cls(stat.st_ino, stat.st_size, stat.st_mtime_ns, changed_ns, sample)

    @property
    def reliable(self) -> bool:
        """Whether a write must change the stamp, which on coarse file systems such as FAT it need not."""
        return self.changed_ns % _TICK_NS != 0

    def settle(self) -> None:
        """Wait for the file system's clock to leave the tick of the last write."""
        if abs(time.time_ns() - self.changed_ns) < 2 * _TICK_NS:
            time.sleep(2 * _TICK_NS / 1e9)
