"""From names to systems and metrics: built in, set up by the user, or installed as plug-ins."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from baselines import controls
from baselines.command import Command, FfmpegSurround
from baselines.controls import Control
from baselines.folder import COMMERCIAL, RenderFolder
from baselines.upmixers import DESCRIPTIONS, OpenUpmixer
from benchmarks.metrics.embedders import Pretrained, Runtime
from benchmarks.metrics.fad import EMBEDDERS, Fad
from benchmarks.metrics.mad import Mad
from benchmarks.metrics.pam import Pam
from benchmarks.metrics.spatial import Spatial
from benchmarks.metrics.visqol import Visqol
from benchmarks.settings import DATA, Settings, split_system
from immersiveflow.core.errors import InputError, UnavailableError
from immersiveflow.core.metric import Metric
from immersiveflow.core.system import System
from immersiveflow.core.weights import WeightStore

#: Whatever can have a row in Table 1.
Entrant = System | RenderFolder | Control

DEFAULT_METRICS = ("visqol", "pam", "fad", "mad", "spatial")
#: Those of them that need no weights.
LIGHT_METRICS = ("visqol", "spatial")

_SYSTEMS: dict[str, tuple[str, Callable[[], Entrant]]] = {
    **{name: (about, partial(OpenUpmixer, name)) for name, about in DESCRIPTIONS.items()},
    "ffmpeg-surround": ("FFmpeg's surround filter (7.1, silent tops)", FfmpegSurround),
    **{name: (about, partial(Control, name)) for name, about in controls.DESCRIPTIONS.items()},
}


def _plug_ins(kind: str) -> dict[str, tuple[str, Callable[[], Any]]]:
    def make(entry: Any) -> Any:
        return entry.load()()

    found = entry_points(group=f"immersiveflow.{kind}")
    return {entry.name: (f"plug-in {entry.value}", partial(make, entry)) for entry in found}


def installed_systems() -> dict[str, tuple[str, Callable[[], Entrant]]]:
    """A description and a maker for each system that needs no setting up."""
    plug_ins = _plug_ins("systems").items()
    return _SYSTEMS | {
        name: made for name, made in plug_ins if name.casefold() not in {*COMMERCIAL, *_SYSTEMS}
    }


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
    return built_in | {name: made for name, made in _plug_ins("metrics").items() if name not in built_in}


def runtime_of(settings: Settings, notice: Callable[[str], None], download: bool = True) -> Runtime:
    """How the settings say that embedders are to run."""
    if settings.weights and not settings.weights.is_dir():
        raise InputError(
            f"{settings.weights} is not a folder. --weights takes the folder that holds the files."
        )
    if settings.device != "cpu":
        from benchmarks.metrics.networks.loading import find_device

        find_device(settings.device)
    return Runtime(WeightStore(settings.weights, notice, download), settings.device, settings.precision)


def require_own_name(name: str) -> None:
    """Refuse a name that would pass a user's program off as another system."""
    if name.casefold() in COMMERCIAL:
        raise InputError(
            f"Only renders from {COMMERCIAL[name.casefold()]} run as {name}. Choose another name."
        )
    if name.casefold() in _SYSTEMS:
        raise InputError(f"{name} is a built-in system. Choose another name for yours.")


def find_system(entry: str, settings: Settings) -> Entrant:
    """The system behind ``name`` or ``name=PATH``."""
    name, path = split_system(entry)
    order, override = settings.order_for(name)
    if path is not None:
        if name.casefold() not in COMMERCIAL:
            require_own_name(name)
        return RenderFolder(Path(path), order, override)
    if name in settings.commands:
        require_own_name(name)
        return Command(**dict(settings.commands[name]), order=order, override=override)
    installed = installed_systems()
    if name in installed:
        return installed[name][1]()
    if Path(name).name != name or name == "..":
        raise InputError(f"{name} is a path. Give the folder a name, as in --systems mine={name}.")
    if name in COMMERCIAL or (settings.renders / name).is_dir():
        return RenderFolder(settings.renders / name, order, override)
    raise InputError(
        f"There is no system {name!r}, and no folder {settings.renders / name}. "
        f"Choose from {', '.join(system_names(settings))}; or write the inputs with `bench export` "
        f"and put your renders in that folder."
    )


def system_names(settings: Settings) -> list[str]:
    """Every name that `find_system` knows."""
    folders = sorted(path.name for path in settings.renders.glob("[!.]*/"))
    return list(dict.fromkeys([*installed_systems(), *COMMERCIAL, *settings.commands, *folders]))


def find_systems(settings: Settings, extra: dict[str, System]) -> dict[str, Entrant]:
    """The systems that the settings name, followed by ready-made ones."""
    for name in extra:
        require_own_name(name)
    entries = [
        e for entry in settings.systems for e in (controls.DESCRIPTIONS if entry == controls.ALL else [entry])
    ]
    names = [*(split_system(entry)[0] for entry in entries), *extra]
    if not names:
        raise InputError("Name the systems to score, as in --systems passive,halo. `bench list` shows them.")
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"The system {name} is listed twice.")
    for name in settings.orders.keys() - {"", DATA, *names, *system_names(settings)}:
        raise InputError(
            f"--order names {name!r}, which is not a system. Choose from {', '.join([*names, DATA])}."
        )
    return {split_system(entry)[0]: find_system(entry, settings) for entry in entries} | extra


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


def fingerprint(name: str, part: Entrant | Metric) -> str:
    """The fingerprint of a system or metric; raises `UnavailableError` with the fix if it cannot run."""
    if not isinstance(part, RenderFolder):
        return part.fingerprint()
    if not part.files:
        raise UnavailableError(
            f"There are no renders in {part.path}. Write the stereo inputs with `bench export`, render each "
            f"through {COMMERCIAL.get(name, name)} to 7.1.4, and save them there as <song>.wav."
        )
    return "renders"
