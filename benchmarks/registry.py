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
from benchmarks import models
from benchmarks.metrics.embedders import Pretrained, Runtime
from benchmarks.metrics.fad import EMBEDDERS, Fad
from benchmarks.metrics.mad import Mad
from benchmarks.metrics.pam import Pam
from benchmarks.metrics.spatial import Spatial
from benchmarks.metrics.visqol import Visqol
from benchmarks.settings import DATA, Settings, split_system
from immersiveflow.checkpoint import is_checkpoint
from immersiveflow.codecs import CODECS, CodecName, open_codec
from immersiveflow.core.errors import InputError, UnavailableError
from immersiveflow.core.metric import Metric
from immersiveflow.core.system import System
from immersiveflow.core.weights import WeightStore
from immersiveflow.upmixer import StaticMask

#: Whatever can have a row in Table 1.
Entrant = System | RenderFolder | Control

DEFAULT_METRICS = ("visqol", "pam", "fad", "mad", "spatial")
#: Those of them that need no weights.
LIGHT_METRICS = ("visqol", "spatial")

Makers = dict[str, tuple[str, Callable[[], Entrant]]]


def _built_in(settings: Settings, weights: WeightStore) -> Makers:
    def round_trip(codec: CodecName) -> Entrant:
        return models.RoundTrip(f"control-{codec}", open_codec(codec, weights, settings.device))

    return {
        **{
            n: (about, partial(models.model, n, None, settings, weights))
            for n, about in models.DESCRIPTIONS.items()
        },
        "static-mask": ("the bundled model's mean mask, for every song", StaticMask),
        **{name: (about, partial(OpenUpmixer, name)) for name, about in DESCRIPTIONS.items()},
        "ffmpeg-surround": ("FFmpeg's surround filter (7.1, silent tops)", FfmpegSurround),
        **{name: (about, partial(Control, name)) for name, about in controls.DESCRIPTIONS.items()},
        **{
            f"control-{codec}": (f"the reference through the {codec} codec", partial(round_trip, codec))
            for codec in CODECS
        },
    }


# The names of the paper's models stay open to renders and commands, such as its authors'.
_RESERVED = _built_in(Settings(), WeightStore()).keys() - (models.DESCRIPTIONS.keys() - {models.BUNDLED_NAME})


def _plug_ins(kind: str) -> dict[str, tuple[str, Callable[[], Any]]]:
    def make(entry: Any) -> Any:
        return entry.load()()

    found = entry_points(group=f"immersiveflow.{kind}")
    return {entry.name: (f"plug-in {entry.value}", partial(make, entry)) for entry in found}


def installed_systems(settings: Settings, weights: WeightStore) -> Makers:
    """A description and a maker for each system that is known by its name alone."""
    built_in, plug_ins = _built_in(settings, weights), _plug_ins("systems").items()
    return built_in | {
        name: made for name, made in plug_ins if name.casefold() not in {*COMMERCIAL, *_RESERVED}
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
    """How the settings say that networks are to run."""
    if settings.weights and not settings.weights.is_dir():
        raise InputError(
            f"{settings.weights} is not a folder. --weights takes the folder that holds the files."
        )
    if settings.device != "cpu":
        from immersiveflow.devices import find_device

        find_device(settings.device)
    return Runtime(WeightStore(settings.weights, notice, download), settings.device, settings.precision)


def require_own_name(name: str) -> None:
    """Refuse a name that would pass a user's program off as another system."""
    if name.casefold() in COMMERCIAL:
        raise InputError(
            f"Only renders from {COMMERCIAL[name.casefold()]} run as {name}. Choose another name."
        )
    if name.casefold() in _RESERVED:
        raise InputError(f"{name} is a built-in system. Choose another name for yours.")


def _path_of(entry: str, settings: Settings) -> Path | None:
    """The folder or checkpoint that the user has put behind a system's name."""
    name, path = split_system(entry)
    if path is None and name not in settings.checkpoints and name in models.DESCRIPTIONS.keys() - _RESERVED:
        return settings.renders / name if (settings.renders / name).is_dir() else None
    return Path(path) if path else settings.checkpoints.get(name)


def as_it_runs(entry: str, settings: Settings, notice: Callable[[str], None]) -> str:
    """An entry itself; but the paper's name, with nothing behind it, becomes the bundled model's."""
    if (
        entry != models.PLAIN
        or _path_of(entry, settings)
        or entry in {*settings.commands, *_plug_ins("systems")}
    ):
        return entry
    notice(models.FALLBACK)
    return models.BUNDLED_NAME


def find_system(entry: str, settings: Settings, weights: WeightStore | None = None) -> Entrant:
    """The system behind ``name`` or ``name=PATH``."""
    name, path, weights = (
        split_system(entry)[0],
        _path_of(entry, settings),
        weights or WeightStore(settings.weights),
    )
    order, override = settings.order_for(name)
    if path and (
        is_checkpoint(path)
        or (entry in settings.checkpoints)
        or (name in models.DESCRIPTIONS and not path.is_dir())
    ):
        if name != models.BUNDLED_NAME:
            require_own_name(name)
        return models.model(name, path, settings, weights)
    if path and entry not in settings.commands:
        if name.casefold() not in COMMERCIAL:
            require_own_name(name)
        return RenderFolder(path, order, override)
    if name in settings.commands:
        require_own_name(name)
        return Command(**dict(settings.commands[name]), order=order, override=override)
    installed = installed_systems(settings, weights)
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
    return list(
        dict.fromkeys(
            [
                *installed_systems(settings, WeightStore()),
                *COMMERCIAL,
                *settings.commands,
                *settings.checkpoints,
                *folders,
            ]
        )
    )


def find_systems(settings: Settings, extra: dict[str, System], weights: WeightStore) -> dict[str, Entrant]:
    """The systems that the settings name, followed by ready-made ones."""
    for name in extra:
        require_own_name(name)
    entries = [
        e for entry in settings.systems for e in (controls.DESCRIPTIONS if entry == controls.ALL else [entry])
    ]
    entries = [as_it_runs(entry, settings, weights.notice) for entry in entries]
    if models.BUNDLED_NAME in settings.systems and models.PLAIN in set(settings.systems) - set(entries):
        entries.remove(models.BUNDLED_NAME)  # both names came to the one model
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
    return {split_system(entry)[0]: find_system(entry, settings, weights) for entry in entries} | extra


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
