"""Every system and metric, and whether each can run here."""

from dataclasses import dataclass
from typing import Literal

from baselines.folder import COMMERCIAL, RenderFolder
from benchmarks.registry import metrics as registry
from benchmarks.registry import systems
from benchmarks.settings import Settings, split_system
from immersiveflow.core.errors import UnavailableError
from immersiveflow.core.metric import Metric
from immersiveflow.core.weights import DownloadNeededError, WeightStore
from immersiveflow.upmixer import BUNDLED, FlowUpmixer


@dataclass(frozen=True)
class Entry:
    """A system or metric. ``obstacle`` says what it still needs, and is empty if it is ready."""

    kind: str
    name: str
    about: str
    state: Literal["ready", "download", "cannot run"] = "ready"
    obstacle: str = ""


def _entry(kind: str, name: str, about: str, part: systems.Entrant | Metric) -> Entry:
    try:
        systems.fingerprint(name, part)
    except UnavailableError as error:
        state: Literal["download", "cannot run"] = (
            "download" if isinstance(error, DownloadNeededError) else "cannot run"
        )
        return Entry(kind, name, about, state, str(error))
    return Entry(kind, name, about)


def _system_entry(written: str, settings: Settings, weights: WeightStore) -> Entry:
    name, system = split_system(written)[0], systems.find_system(written, settings, weights)
    if isinstance(system, RenderFolder):
        about = f"your renders from {COMMERCIAL[name]}" if name in COMMERCIAL else f"renders in {system.path}"
    elif isinstance(system, FlowUpmixer) and system.trained.path != BUNDLED:
        about = f"the checkpoint {system.trained.path}"
    elif name in settings.commands:
        about = f"the command {settings.commands[name].argv[0]}"
    else:
        about = systems.installed_systems(settings, weights)[name][0]
    return _entry("system", name, about, system)


def catalogue(settings: Settings) -> list[Entry]:
    """The systems, then the metrics. The hub is asked about missing weights, and nothing is downloaded."""
    entries = {
        split_system(entry)[0]: entry for entry in (*systems.system_names(settings), *settings.systems)
    }
    runtime = registry.runtime_of(settings, lambda _: None, download=False)
    metrics = registry.installed_metrics(runtime)
    return [
        *(_system_entry(written, settings, runtime.weights) for written in entries.values()),
        *(_entry("metric", name, about, make()) for name, (about, make) in metrics.items()),
    ]
