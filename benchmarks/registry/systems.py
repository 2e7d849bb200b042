"""From names to systems: built in, set up by the user, or installed as plug-ins."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import EntryPoint
from pathlib import Path

from baselines import controls, upmixers
from baselines.command import Command, FfmpegSurround
from baselines.folder import COMMERCIAL, RenderFolder
from benchmarks.registry import models, plug_ins
from benchmarks.registry.controls import Faulty, FixedMatrix, Idle, Remix
from benchmarks.registry.entrants import (
    Entrant,
    Function,
    Program,
    Renders,
    Unavailable,
    Upmixer,
    UpmixFunction,
)
from benchmarks.settings import DATA, MAX_SYSTEMS, Settings, split_system
from immersiveflow.checkpoint import is_checkpoint
from immersiveflow.codecs import CODECS, CodecName, open_codec
from immersiveflow.core.errors import InputError, UnavailableError
from immersiveflow.core.results import CEILING, FLOOR, IDLE
from immersiveflow.core.system import System
from immersiveflow.core.weights import WeightStore
from immersiveflow.upmixer import StaticMask

Makers = dict[str, Callable[[], Entrant]]
#: Systems that a caller passes from Python, by name.
OwnSystems = Mapping[str, System | UpmixFunction]


def _built_in(settings: Settings, weights: WeightStore) -> Makers:
    def round_trip(name: CodecName) -> Entrant:
        codec = open_codec(name, weights, models.device_for(f"control-{name}", settings.device, weights))
        return models.RoundTrip(codec, name != "mask", f"the reference through the {name} codec")

    return {
        **{name: partial(models.model, name, None, settings, weights) for name in models.DESCRIPTIONS},
        "static-mask": partial(
            models.MeanMask, StaticMask(), "the bundled model's mean mask, for every song"
        ),
        **{n: partial(Upmixer, upmixers.OpenUpmixer(n), about) for n, about in upmixers.DESCRIPTIONS.items()},
        "ffmpeg-surround": partial(Program, FfmpegSurround(), "FFmpeg's surround filter (7.1, silent tops)"),
        FLOOR: FixedMatrix,
        CEILING: partial(Remix, settings.seed, {} if settings.stems else None),
        IDLE: Idle,
        **{name: partial(Faulty, name, about) for name, about in controls.DESCRIPTIONS.items()},
        **{f"control-{name}": partial(round_trip, name) for name in CODECS},
    }


# The names of the paper's models stay open to renders, commands and plug-ins, such as its authors'.
_PAPERS = models.DESCRIPTIONS.keys() - {models.BUNDLED_NAME}
# In stems.csv the reference goes by its own name.
_RESERVED = (_built_in(Settings(), WeightStore()).keys() - _PAPERS) | {"reference"}


def _plug_in(entry: EntryPoint) -> Entrant:
    try:
        return Upmixer(plug_ins.make(entry), f"plug-in {entry.value}")
    except UnavailableError as error:
        return Unavailable(str(error), f"plug-in {entry.value}")


def _installed(settings: Settings, weights: WeightStore) -> Makers:
    """Return a maker for each system that is known by its name alone."""
    taken = {*COMMERCIAL, *_RESERVED}
    others = {
        name: entry for name, entry in plug_ins.installed("systems").items() if name.casefold() not in taken
    }
    return _built_in(settings, weights) | {name: partial(_plug_in, entry) for name, entry in others.items()}


def _require_own_name(name: str) -> None:
    """Refuse a name that would pass a user's program off as another system."""
    if name.casefold() in COMMERCIAL:
        raise InputError(
            f"Only renders from {COMMERCIAL[name.casefold()]} run as {name}. Choose another name."
        )
    if name.casefold() in _RESERVED:
        raise InputError(f"{name} is a built-in system. Choose another name for yours.")


def find_system(entry: str, settings: Settings, weights: WeightStore) -> Entrant:
    """Return the system behind ``name`` or ``name=PATH``.

    Examples
    --------
    >>> find_system("passive", Settings(), WeightStore()).about
    'a sum and difference matrix'
    """
    name, written = split_system(entry)
    order, override = settings.order_for(name)
    folder = RenderFolder(Path(written) if written else settings.renders / name, order, override)
    if written and not is_checkpoint(folder.path) and (folder.files or name not in models.DESCRIPTIONS):
        if name.casefold() not in COMMERCIAL:
            _require_own_name(name)
        return Renders(name, folder)
    if checkpoint := (folder.path if written else settings.checkpoints.get(name)):
        if name != models.BUNDLED_NAME:
            _require_own_name(name)
        return models.model(name, checkpoint, settings, weights)
    if given := settings.commands.get(name):
        _require_own_name(name)
        command = Command(given.argv, given.timeout_s, given.folder, given.depends, order, override, name)
        return Program(command, f"the command {given.argv[0]}")
    installed = _installed(settings, weights)
    if name in installed and not (name in _PAPERS and folder.files):
        return installed[name]()
    if Path(name).name != name or name == "..":
        raise InputError(f"{name} is a path. Give it a name, as in --systems mine={name}.")
    if name in COMMERCIAL or folder.path.is_dir():
        return Renders(name, folder)
    raise InputError(
        f"There is no system {name!r}, and no folder {folder.path}. "
        f"Choose from {', '.join(system_names(settings))}; or write the inputs with `bench export` "
        f"and put your renders in that folder."
    )


def named_system(entry: str, settings: Settings, weights: WeightStore) -> tuple[str, Entrant]:
    """Return a system with the name that it runs under, which for the bundled model is never the paper's."""
    name, entrant = split_system(entry)[0], find_system(entry, settings, weights)
    if name.casefold() == models.PLAIN and models.is_bundled(entrant):
        weights.notice(models.FALLBACK)
        return models.BUNDLED_NAME, entrant
    return name, entrant


def own_system(system: System | UpmixFunction) -> Entrant:
    """Return a caller's `System` or plain function as an entrant."""
    if hasattr(system, "fingerprint") and hasattr(system, "upmix"):
        return Upmixer(system)  # type: ignore[arg-type]
    if not callable(system):
        raise InputError(f"{system!r} is no system. Expected a function(stereo, rate) that returns an array.")
    return Function(system)


def system_names(settings: Settings) -> list[str]:
    """Return every name that `find_system` knows."""
    folders = sorted(path.name for path in settings.renders.glob("[!.]*/"))
    configured = (*COMMERCIAL, *settings.commands, *settings.checkpoints, *folders)
    return list(dict.fromkeys([*_installed(settings, WeightStore()), *configured]))


def find_systems(settings: Settings, own: OwnSystems, weights: WeightStore) -> dict[str, Entrant]:
    """Return the systems that the settings name, followed by the caller's own."""
    for name in own:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{name!r} cannot be a system's name. Use text, such as 'mine'.")
        _require_own_name(name)
    entries = [
        e for entry in settings.systems for e in (controls.DESCRIPTIONS if entry == controls.ALL else [entry])
    ]
    names = [*(split_system(entry)[0] for entry in entries), *own]
    if not names:
        raise InputError("Name the systems to score, as in --systems passive,halo. `bench list` shows them.")
    if len(settings.systems) + len(own) > MAX_SYSTEMS:
        raise InputError(f"There are {len(names)} systems; the limit for one run is {MAX_SYSTEMS}.")
    for name in settings.orders.keys() - {"", DATA, *names, *system_names(settings)}:
        raise InputError(
            f"--order names {name!r}, which is not a system. Choose from {', '.join([*names, DATA])}."
        )
    found: dict[str, Entrant] = {}
    named = [named_system(entry, settings, weights) for entry in entries]
    for name, entrant in (*named, *((name, own_system(system)) for name, system in own.items())):
        if name in found and not (models.is_bundled(entrant) and models.is_bundled(found[name])):
            raise InputError(f"The system {name} is listed twice.")
        found[name] = entrant
    return found
