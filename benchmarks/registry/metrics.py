"""From names to metrics, built in or installed as plug-ins."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from benchmarks.metrics.embedders import Pretrained, Runtime
from benchmarks.metrics.fad import EMBEDDERS, Fad
from benchmarks.metrics.mad import Mad
from benchmarks.metrics.pam import Pam
from benchmarks.metrics.spatial import Spatial
from benchmarks.metrics.visqol import Visqol
from benchmarks.settings import Settings
from immersiveflow.core.errors import InputError
from immersiveflow.core.metric import Metric
from immersiveflow.core.weights import WeightStore

DEFAULT_METRICS = ("visqol", "pam", "fad", "mad", "spatial")
#: Those of them that need no weights.
LIGHT_METRICS = ("visqol", "spatial")


def plug_ins(kind: str) -> dict[str, tuple[str, Callable[[], Any]]]:
    """A description and a maker for each of the ``systems`` or ``metrics`` that other packages register."""

    def make(entry: Any) -> Any:
        return entry.load()()

    found = entry_points(group=f"immersiveflow.{kind}")
    return {entry.name: (f"plug-in {entry.value}", partial(make, entry)) for entry in found}


def installed_metrics(runtime: Runtime) -> dict[str, tuple[str, Callable[[], Metric]]]:
    """A description and a maker for each metric."""
    built_in: dict[str, tuple[str, Callable[[], Metric]]] = {
        "visqol": ("ViSQOL v3, audio mode", Visqol),
        "pam": ("PAM on MS-CLAP 2023", partial(Pam, runtime)),
        "fad": (f"Fréchet audio distance on {EMBEDDERS[0]}", partial(Fad, "fad", runtime)),
        **{
            f"fad:{name}": (f"the same on {name}", partial(Fad, f"fad:{name}", runtime)) for name in EMBEDDERS
        },
        "mad": ("MAUVE audio divergence on MERT-v1-330M", partial(Mad, runtime)),
        "spatial": ("errors of the sound field, across the loudspeakers", Spatial),
    }
    return built_in | {name: made for name, made in plug_ins("metrics").items() if name not in built_in}


def runtime_of(settings: Settings, notice: Callable[[str], None], download: bool = True) -> Runtime:
    """How the settings say that networks are to run."""
    if settings.weights and not settings.weights.is_dir():
        raise InputError(
            f"{settings.weights} is not a folder. --weights takes the folder that holds the files."
        )
    if settings.device != "cpu":
        from immersiveflow.devices import find_device

        find_device(settings.device)
    return Runtime(WeightStore(settings.weights, notice, download), settings.device, settings.precision)


def find_metrics(names: Sequence[str], runtime: Runtime) -> dict[str, Metric]:
    """Metrics by name."""
    installed = installed_metrics(runtime)
    for name in names:
        if name not in installed:
            raise InputError(f"There is no metric {name!r}. Choose from {', '.join(installed)}.")
    return {name: installed[name][1]() for name in names}


def caveats(metrics: Iterable[Metric]) -> tuple[str, ...]:
    """What a report must say about how these metrics, which can all run, were computed."""
    embedders = (getattr(metric, "embedder", None) for metric in metrics)
    return tuple(dict.fromkeys(text for e in embedders if isinstance(e, Pretrained) for text in e.caveats()))
