"""Digests of settings, audio and code: the parts from which cache keys and signatures are made."""

import ast
import hashlib
import json
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = ("numba", "numpy", "scipy", "soundfile", "soxr")
# The modules of this package that no score passes through. A new module counts until it is listed here.
_BOOKKEEPING = (
    *("__init__", "agreement", "arrays", "cache", "errors", "eviction", "files", "markup"),
    *("processes", "results", "statistics", "summary", "system", "tables", "weights"),
)
#: How many characters of a digest people are shown.
SHORT = 12


def digest(*parts: object) -> str:
    """Return the SHA-256, in hexadecimal, of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """Return the SHA-256, in hexadecimal, of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seed_for(seed: int, *names: str) -> int:
    """Derive a seed from these arguments alone, so that order and worker count change nothing."""
    return int(digest(seed, *names)[:16], 16)


def shuffled(names: Iterable[str], seed: int, *purpose: str) -> list[str]:
    """Return names in a seeded order, which no library release changes."""
    return sorted(names, key=lambda name: seed_for(seed, *purpose, name))


def _syntax(node: object) -> object:
    """Reduce a syntax tree to nested lists without its docstrings. Unlike `ast.dump`, every Python agrees."""
    if isinstance(node, list):
        prose = (ast.Expr, ast.Constant)
        return [_syntax(item) for item in node if (type(item), type(getattr(item, "value", None))) != prose]
    if isinstance(node, ast.AST):
        fields = {name: _syntax(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
        return [type(node).__name__, fields]
    return ascii(node)


@cache
def _source_digest(file: Path) -> str:
    return digest(_syntax(ast.parse(file.read_bytes()))) if file.suffix == ".py" else file_digest(file)


@cache
def code_digest(*paths: Path | str) -> str:
    """Return a short digest of code, for a fingerprint. Comments, docstrings and layout do not count.

    Parameters
    ----------
    paths
        Files, and folders that stand for all the Python and ``.txt`` files at any depth inside them.

    Examples
    --------
    >>> _ = Path("a.py").write_text("gain = 2"), Path("b.py").write_text("gain=2  # doubled")
    >>> code_digest("a.py") == code_digest("b.py")
    True
    """
    files = [
        file
        for path in map(Path, paths)
        for file in (sorted([*path.rglob("*.py"), *path.rglob("*.txt")]) if path.is_dir() else [path])
    ]
    return digest(*map(_source_digest, files))[:SHORT]


@cache
def library_versions() -> str:
    """Return the versions of the libraries that do the arithmetic."""
    return ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)


@cache
def core_digest() -> str:
    """Return a digest of the code and the libraries that every score passes through."""
    modules = sorted(file for file in Path(__file__).parent.rglob("*.py") if file.stem not in _BOOKKEEPING)
    return digest(code_digest(*modules), library_versions())[:SHORT]
