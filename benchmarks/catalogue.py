"""Every system and metric, and whether each can run here."""

from dataclasses import dataclass
from typing import Literal

from benchmarks.execution import attempt
from benchmarks.registry.entrants import Entrant
from benchmarks.registry.metrics import Scorer, find_metrics, runtime_of
from benchmarks.registry.systems import find_system, system_names
from benchmarks.settings import Settings, split_system
from immersiveflow.core.weights import DownloadNeededError


@dataclass(frozen=True)
class Entry:
    """A system or metric. ``obstacle`` says what it still needs, and is empty if it is ready."""

    kind: str
    name: str
    about: str
    state: Literal["ready", "download", "cannot run"] = "ready"
    obstacle: str = ""


def _entry(kind: str, name: str, part: Entrant | Scorer) -> Entry:
    found = attempt(lambda part: part.fingerprint(), part)
    if isinstance(found, str):
        return Entry(kind, name, part.about)
    needs_download = isinstance(found, DownloadNeededError)
    return Entry(kind, name, part.about, "download" if needs_download else "cannot run", str(found))


def catalogue(settings: Settings) -> list[Entry]:
    """List the systems and then the metrics. The hub is asked about missing weights, but none is downloaded.

    Parameters
    ----------
    settings
        They add the user's commands, checkpoints, folders of renders and folder of weights.
    """
    written = {split_system(entry)[0]: entry for entry in (*system_names(settings), *settings.systems)}
    runtime = runtime_of(settings, lambda _: None, download=False)
    return [
        *(_entry("system", name, find_system(e, settings, runtime.weights)) for name, e in written.items()),
        *(_entry("metric", scorer.name, scorer) for scorer in find_metrics(None, runtime)),
    ]
