"""Digests of settings, audio and code: the parts from which cache keys and signatures are made."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = ("numba", "numpy", "scipy", "soundfile", "soxr")
#: How many characters of a digest people are shown.
SHORT = 12


def digest(*parts: object) -> str:
    """The SHA-256, in hexadecimal, of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seed_for(seed: int, *names: str) -> int:
    """A seed that depends on these arguments alone, so that order and worker count change nothing."""
    return int(digest(seed, *names)[:16], 16)


def shuffled(names: Iterable[str], seed: int, *purpose: str) -> list[str]:
    """Names in a seeded order, which no library release changes."""
    return sorted(names, key=lambda name: seed_for(seed, *purpose, name))


@cache
def code_digest(*paths: Path | str) -> str:
    """A short digest of source files, and of the Python and text files directly inside folders."""
    files = [
        file
        for path in map(Path, paths)
        for file in (sorted([*path.glob("*.py"), *path.glob("*.txt")]) if path.is_dir() else [path])
    ]
    return digest(*(file.read_text(encoding="utf-8") for file in files))[:SHORT]


@cache
def library_versions() -> str:
    """The versions of the libraries that do the arithmetic."""
    return ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)


@cache
def core_digest() -> str:
    """A digest of the code and libraries that every number passes through."""
    return digest(code_digest(Path(__file__).parent), library_versions())[:SHORT]
