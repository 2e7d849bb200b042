"""From names to systems: built in, set up by the user, or installed as plug-ins."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from baselines import controls, upmixers
from baselines.command import Command, FfmpegSurround
from baselines.controls import Control
from baselines.folder import COMMERCIAL, RenderFolder
from benchmarks.registry import models
from benchmarks.registry.metrics import plug_ins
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
Makers = dict[str, tuple[str, Callable[[], Entrant]]]


def _built_in(settings: Settings, weights: WeightStore) -> Makers:
    def each(descriptions: dict[str, str], make: Callable[[str], Entrant]) -> Makers:
        return {name: (about, partial(make, name)) for name, about in descriptions.items()}

    def round_trip(codec: CodecName) -> Entrant:
        return models.RoundTrip(f"control-{codec}", open_codec(codec, weights, settings.device))

    return {
        **each(models.DESCRIPTIONS, lambda name: models.model(name, None, settings, weights)),
        "static-mask": ("the bundled model's mean mask, for every song", StaticMask),
        **each(upmixers.DESCRIPTIONS, upmixers.OpenUpmixer),
        "ffmpeg-surround": ("FFmpeg's surround filter (7.1, silent tops)", FfmpegSurround),
        **each(controls.DESCRIPTIONS, Control),
        **{f"control-{c}": (f"the reference through the {c} codec", partial(round_trip, c)) for c in CODECS},
    }


# The names of the paper's models stay open to renders, commands and plug-ins, such as its authors'.
_PAPERS = models.DESCRIPTIONS.keys() - {models.BUNDLED_NAME}
_RESERVED = _built_in(Settings(), WeightStore()).keys() - _PAPERS


def installed_systems(settings: Settings, weights: WeightStore) -> Makers:
    """A description and a maker for each system that is known by its name alone."""
    taken = {*COMMERCIAL, *_RESERVED}
    others = {name: made for name, made in plug_ins("systems").items() if name.casefold() not in taken}
    return _built_in(settings, weights) | others


def _require_own_name(name: str) -> None:
    """Refuse a name that would pass a user's program off as another system."""
    if name.casefold() in COMMERCIAL:
        raise InputError(
            f"Only renders from {COMMERCIAL[name.casefold()]} run as {name}. Choose another name."
        )
    if name.casefold() in _RESERVED:
        raise InputError(f"{name} is a built-in system. Choose another name for yours.")


def find_system(entry: str, settings: Settings, weights: WeightStore) -> Entrant:
    """The system behind ``name`` or ``name=PATH``."""
    name, written = split_system(entry)
    order, override = settings.order_for(name)
    folder = RenderFolder(Path(written) if written else settings.renders / name, order, override)
    if written and not is_checkpoint(folder.path) and (folder.files or name not in models.DESCRIPTIONS):
        if name.casefold() not in COMMERCIAL:
            _require_own_name(name)
        return folder
    if checkpoint := (folder.path if written else settings.checkpoints.get(name)):
        if name != models.BUNDLED_NAME:
            _require_own_name(name)
        return models.model(name, checkpoint, settings, weights)
    if name in settings.commands:
        _require_own_name(name)
        return Command(**dict(settings.commands[name]), order=order, override=override)
    installed = installed_systems(settings, weights)
    if name in installed and not (name in _PAPERS and folder.files):
        return installed[name][1]()
    if Path(name).name != name or name == "..":
        raise InputError(f"{name} is a path. Give it a name, as in --systems mine={name}.")
    if name in COMMERCIAL or folder.path.is_dir():
        return folder
    raise InputError(
        f"There is no system {name!r}, and no folder {folder.path}. "
        f"Choose from {', '.join(system_names(settings))}; or write the inputs with `bench export` "
        f"and put your renders in that folder."
    )


def named_system(entry: str, settings: Settings, weights: WeightStore) -> tuple[str, Entrant]:
    """A system and the name that it runs under, which for the bundled model is never the paper's."""
    name, system = split_system(entry)[0], find_system(entry, settings, weights)
    if name.casefold() == models.PLAIN and models.is_bundled(system):
        weights.notice(models.FALLBACK)
        return models.BUNDLED_NAME, system
    return name, system


def system_names(settings: Settings) -> list[str]:
    """Every name that `find_system` knows."""
    folders = sorted(path.name for path in settings.renders.glob("[!.]*/"))
    configured = (*COMMERCIAL, *settings.commands, *settings.checkpoints, *folders)
    return list(dict.fromkeys([*installed_systems(settings, WeightStore()), *configured]))


def find_systems(settings: Settings, extra: dict[str, System], weights: WeightStore) -> dict[str, Entrant]:
    """The systems that the settings name, followed by ready-made ones."""
    for name in extra:
        _require_own_name(name)
    entries = [
        e for entry in settings.systems for e in (controls.DESCRIPTIONS if entry == controls.ALL else [entry])
    ]
    names = [*(split_system(entry)[0] for entry in entries), *extra]
    if not names:
        raise InputError("Name the systems to score, as in --systems passive,halo. `bench list` shows them.")
    for name in settings.orders.keys() - {"", DATA, *names, *system_names(settings)}:
        raise InputError(
            f"--order names {name!r}, which is not a system. Choose from {', '.join([*names, DATA])}."
        )
    found: dict[str, Entrant] = {}
    for name, system in (*(named_system(entry, settings, weights) for entry in entries), *extra.items()):
        if name in found and not (models.is_bundled(system) and models.is_bundled(found[name])):
            raise InputError(f"The system {name} is listed twice.")
        found[name] = system
    return found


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
