"""The cache: results of costly work, under keys that hash everything the work depends on.

An entry is written and then renamed, so runs may share a cache and a killed run leaves no half entry.
Each carries a checksum, and a damaged one counts as missing. Failures are never stored.
`immersiveflow.core.eviction` keeps it within its size bound.
"""

import hashlib
import json
import math
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_cache_path

from immersiveflow.core import eviction
from immersiveflow.core.digest import digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import Stamp, partial_beside, replacing

# Everything lives in this folder of the cache's root, so that clearing touches nothing of the user's.
_FORMAT = "immersiveflow-v1"
_CHECKSUM_BYTES = 32
LIMIT_VARIABLE, DEFAULT_LIMIT_GB = "IMMERSIVEFLOW_CACHE_GB", 100.0
T = TypeVar("T")


class NotCachedError(Exception):
    """A lookup met work that has not been done yet."""


def limit_gb() -> float:
    """Return the size bound in gigabytes, from ``IMMERSIVEFLOW_CACHE_GB`` or else the default."""
    text = os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT_GB
    try:
        limit = float(text)
    except ValueError:
        limit = math.nan
    if not limit >= 0:
        raise InputError(f"{LIMIT_VARIABLE} is {text!r}; expected gigabytes, such as 250, or inf.")
    return limit


@dataclass(frozen=True)
class Cache:
    """A cache folder. A ``kind`` names one of its sections, such as ``scores``.

    With ``lookup_only``, a job either finishes from stored results or raises `NotCachedError`, so one
    function serves both the check for a finished job and the job itself.

    Examples
    --------
    >>> cache = Cache.default()
    >>> cache.keep("answers", "key", lambda: 42), cache.keep("answers", "key", lambda: 43)
    (42, 42)
    """

    root: Path
    lookup_only: bool = False

    @classmethod
    def default(cls) -> "Cache":
        """Return the cache at ``IMMERSIVEFLOW_CACHE``, or else in the user's cache folder."""
        root = os.environ.get("IMMERSIVEFLOW_CACHE") or user_cache_path("immersiveflow", appauthor=False)
        return cls(Path(root).expanduser().absolute())

    @property
    def _folder(self) -> Path:
        return self.root / _FORMAT

    def path(self, kind: str, key: str) -> Path:
        """Return where an entry is kept."""
        return self._folder / kind / key[:2] / key

    def touch(self, entry: Path) -> None:
        """Mark an entry as used now, before reading it. Paths outside the cache are left alone."""
        if entry.parent.parent.parent == self._folder:
            with suppress(OSError):  # it is missing, or another user's
                os.utime(entry)

    def get_bytes(self, kind: str, key: str) -> bytes | None:
        """Return an entry's content, or None if it is missing or damaged."""
        self.touch(path := self.path(kind, key))
        try:
            entry = path.read_bytes()
        except (FileNotFoundError, PermissionError):  # the latter on Windows, while it is replaced
            return None
        content = entry[_CHECKSUM_BYTES:]
        if hashlib.sha256(content).digest() == entry[:_CHECKSUM_BYTES]:
            return content
        self.reject(path)
        return None

    def reject(self, entry: Path) -> None:
        """Take a damaged entry out, to be counted by `take_damaged` in whichever process shows messages."""
        with suppress(OSError):
            (folder := self._folder / eviction.DAMAGED).mkdir(exist_ok=True)
            entry.rename(partial_beside(folder / entry.name))

    def take_damaged(self) -> int:
        """Remove the entries that were found damaged, and say how many they were."""
        found = list((self._folder / eviction.DAMAGED).glob("*"))
        for entry in found:
            eviction.remove(entry)
        return len(found)

    def put_bytes(self, kind: str, key: str, content: bytes) -> None:
        """Store an entry."""
        try:
            with replacing(path := self.path(kind, key)) as partial:
                partial.write_bytes(hashlib.sha256(content).digest() + content)
        except PermissionError:
            if not path.exists():  # else another process stored it first, and Windows keeps it while open
                raise

    def get(self, kind: str, key: str) -> Any:
        """Return a stored JSON value, or None."""
        content = self.get_bytes(kind, key)
        return None if content is None else json.loads(content)

    def put(self, kind: str, key: str, value: object) -> None:
        """Store a value that JSON can hold."""
        self.put_bytes(kind, key, json.dumps(value).encode())

    def keep(self, kind: str, key: str, compute: Callable[[], T]) -> T:
        """Return a stored JSON value, computing and storing it first if need be."""
        value: T | None = self.get(kind, key)
        if value is None:
            self.require_work()
            value = compute()
            self.put(kind, key, value)
        return value

    def about_file(self, stamp: Stamp, question: object, read: Callable[[], T]) -> T:
        """Like `keep`, for something read from a file: it is remembered while the file is untouched."""
        if not stamp.reliable:
            self.require_work()
            return read()
        stamp.settle()
        return self.keep("files", digest(stamp, question), read)

    def require_work(self) -> None:
        """Call before costly work, so that a lookup stops short of it."""
        if self.lookup_only:
            raise NotCachedError

    def scratch(self) -> AbstractContextManager[Path]:
        """Lend an empty folder on the cache's disk, until the block ends. That holds `in_use` too."""
        return eviction.lease(self._folder)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Until the block ends, no process evicts an entry that was read or written since it began."""
        with ExitStack() as stack:
            with suppress(OSError):  # a full or read-only cache can still be read, and a write will say why
                stack.enter_context(eviction.lease(self._folder))
            yield

    def usage(self) -> dict[str, tuple[int, int]]:
        """Return the number of entries and of bytes in each section."""
        sizes: dict[str, list[int]] = {}
        for entry in eviction.entries(self._folder):
            sizes.setdefault(entry.kind, []).append(entry.size)
        return {kind: (len(sizes[kind]), sum(sizes[kind])) for kind in sorted(sizes)}

    def trim(self) -> int:
        """Evict entries down to the size bound, sweep up after killed runs, and return the bytes left."""
        return eviction.evict(self._folder, limit_gb() * 1e9)

    def clear(self) -> int:
        """Remove every entry that is not in use, and return the bytes left."""
        self.take_damaged()
        return eviction.evict(self._folder, -1)
