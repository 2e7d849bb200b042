"""The cache: results of costly work, under keys that hash everything the work depends on.

An entry is written and then renamed, so runs may share a cache and a killed run leaves no half entry.
Each carries a checksum, and a damaged one counts as missing. Failures are never stored.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_cache_path

from immersiveflow.core.digest import digest
from immersiveflow.core.files import Stamp, replacing

# Everything lives in this folder of the cache's root, so that clearing touches nothing of the user's.
_FORMAT = "immersiveflow-v1"
_CHECKSUM_BYTES = 32
T = TypeVar("T")


class NotCachedError(Exception):
    """A lookup met work that has not been done yet."""


@dataclass(frozen=True)
class Cache:
    """A cache folder. A ``kind`` names one of its sections, such as ``scores``.

    With ``lookup_only``, a job either finishes from stored results or raises `NotCachedError`, so one
    function serves both the check for a finished job and the job itself.
    """

    root: Path
    lookup_only: bool = False

    @classmethod
    def default(cls) -> "Cache":
        """The cache at ``IMMERSIVEFLOW_CACHE``, or else in the user's cache folder."""
        root = os.environ.get("IMMERSIVEFLOW_CACHE") or user_cache_path("immersiveflow")
        return cls(Path(root).expanduser().absolute())

    def path(self, kind: str, key: str) -> Path:
        """Where an entry is kept."""
        return self.root / _FORMAT / kind / key[:2] / key

    def get_bytes(self, kind: str, key: str) -> bytes | None:
        """An entry's content, or None if it is missing or damaged."""
        try:
            entry = self.path(kind, key).read_bytes()
        except FileNotFoundError:
            return None
        content = entry[_CHECKSUM_BYTES:]
        return content if hashlib.sha256(content).digest() == entry[:_CHECKSUM_BYTES] else None

    def put_bytes(self, kind: str, key: str, content: bytes) -> None:
        """Store an entry."""
        with replacing(self.path(kind, key)) as partial:
            partial.write_bytes(hashlib.sha256(content).digest() + content)

    def get(self, kind: str, key: str) -> Any:
        """A stored JSON value, or None."""
        content = self.get_bytes(kind, key)
        return None if content is None else json.loads(content)

    def put(self, kind: str, key: str, value: object) -> None:
        """Store a value that JSON can hold."""
        self.put_bytes(kind, key, json.dumps(value).encode())

    def keep(self, kind: str, key: str, compute: Callable[[], T]) -> T:
        """A stored JSON value, computed and stored first if need be."""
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

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the cache's disk, removed afterwards."""
        parent = self.root / _FORMAT / "scratch"
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as folder:
            yield Path(folder)

    def usage(self) -> dict[str, tuple[int, int]]:
        """The number of files and of bytes in each section."""
        sections = {
            section.name: [path.stat().st_size for path in section.rglob("*") if path.is_file()]
            for section in sorted((self.root / _FORMAT).glob("*/"))
        }
        return {name: (len(sizes), sum(sizes)) for name, sizes in sections.items() if sizes}

    def clear(self) -> None:
        """Remove every entry."""
        if (self.root / _FORMAT).exists():
            shutil.rmtree(self.root / _FORMAT)
