"""Systems and metrics that other packages register under entry points."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from benchmarks.execution import attempt
from immersiveflow.core.errors import BenchError, UnavailableError


def installed(kind: Literal["systems", "metrics"]) -> dict[str, EntryPoint]:
    """Return the entry points of one kind, by name. Nothing is imported."""
    return {entry.name: entry for entry in entry_points(group=f"immersiveflow.{kind}")}


def make(entry: EntryPoint) -> Any:
    """Import a plug-in and make its object. Whatever goes wrong in that is an `UnavailableError`."""
    made = attempt(lambda entry: entry.load()(), entry)
    if isinstance(made, BenchError):
        raise UnavailableError(f"The plug-in {entry.value} cannot be loaded. {made}")
    return made
