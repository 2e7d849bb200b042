"""The settings of a run, from flags, from Python or from ``bench.toml``."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
)

from baselines.command import DEFAULT_TIMEOUT_S
from benchmarks.metrics.embedders import Precision
from immersiveflow.core.dataset import Split
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, ORDERS, Order
from immersiveflow.recipe import PRESETS, Preset, Recipe, Sampler

DEFAULT_FILE = Path("bench.toml")
#: The name by which ``--order NAME=ORDER`` means the references.
DATA = "data"
MAX_SYSTEMS = 64
_MAX_FILE_BYTES = 1 << 20
M = TypeVar("M", bound=BaseModel)


def split_system(entry: str) -> tuple[str, str | None]:
    """Return the name in ``name`` or ``name=PATH``, and the path if there is one."""
    at = entry.find("=", 1)
    return (entry, None) if at < 0 else (entry[:at].strip(), entry[at + 1 :].strip())


def comma_items(value: Any) -> Any:
    """Split text into its comma-separated items, and return anything else as it is."""
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _located(path: Path, info: ValidationInfo) -> Path:
    """Make a path absolute. Those in a settings file are relative to that file."""
    folder: Path = info.context or Path.cwd()
    return folder / path.expanduser()


def _located_system(entry: str, info: ValidationInfo) -> str:
    name, path = split_system(entry)
    if not name.strip() or path == "":
        raise ValueError(f"{entry!r} should be a name, or name=PATH")
    return name if path is None else f"{name}={_located(Path(path), info)}"


def _known_order(entry: str) -> str:
    name, equals, order = (part.strip() for part in entry.rpartition("="))
    if order not in ORDERS:
        raise ValueError(f"{order!r} is not one of {', '.join(ORDERS)}")
    return name + equals + order


def _known_layout(name: object) -> str:
    name = getattr(name, "name", name)
    if str(name) not in LAYOUTS:  # TOML reads a bare 5.1 as a number
        raise ValueError(f"{name!r} is not one of {', '.join(LAYOUTS)}")
    return str(name)


def _known_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,2})?", name):
        raise ValueError(f"{name!r} is not auto, cpu, cuda or cuda:N")
    return name


def _placeholders(argv: tuple[str, ...]) -> tuple[str, ...]:
    for placeholder in ("{input}", "{output}"):
        if not any(placeholder in word for word in argv[1:]):
            raise ValueError(f"no argument holds {placeholder}")
    return argv


Location = Annotated[Path, AfterValidator(_located)]
Listed = BeforeValidator(comma_items)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True)


class CommandSettings(_Strict):
    """An external command; see `baselines.command.Command`."""

    argv: Annotated[tuple[str, ...], AfterValidator(_placeholders)]
    timeout_s: float = Field(default=DEFAULT_TIMEOUT_S, gt=0, le=86_400)
    folder: Location = Path()
    depends: tuple[Location, ...] | None = None
    order: Order | None = None


class Settings(_Strict):
    """What to run. Each field is the flag of the same name; build one with `load_settings`."""

    systems: Annotated[tuple[Annotated[str, AfterValidator(_located_system)], ...], Listed] = Field(
        default=(), max_length=MAX_SYSTEMS
    )
    data: Location | None = None
    stems: Location | None = None
    layout: Annotated[str, BeforeValidator(_known_layout)] | None = None
    baseline: str | None = None
    allow_dither: bool = False
    metrics: Annotated[tuple[str, ...], Listed] = ()
    out: Location | None = None
    renders: Location = Path("renders")
    order: Annotated[tuple[Annotated[str, AfterValidator(_known_order)], ...], Listed] = ()
    split: Split = "all"
    seed: int = 0
    style: str | None = None
    workers: int | None = None
    scheduler: str | None = None
    weights: Location | None = None
    device: Annotated[str, AfterValidator(_known_device)] = "auto"
    precision: Precision = "float32"
    commands: dict[str, CommandSettings] = Field(default_factory=dict)
    checkpoints: dict[str, Location] = Field(default_factory=dict)
    sampler: dict[str, Any] = Field(default_factory=dict)
    train: dict[str, Any] = Field(default_factory=dict)

    @property
    def orders(self) -> dict[str, Order]:
        """The orders by system name; the one for all unlabelled files is under the empty name."""
        pairs = (entry.rpartition("=") for entry in self.order)
        return {name: known for name, _, order in pairs for known in ORDERS if known == order}

    def order_for(self, name: str) -> tuple[Order | None, bool]:
        """Return the order for a system's files or for `DATA`, and whether it overrides their labels."""
        own = self.orders.get(name) or (self.commands[name].order if name in self.commands else None)
        return own or self.orders.get(""), own is not None

    def stored(self) -> dict[str, Any]:
        """Return the settings that bear on a run's results, with their paths, as JSON can hold them."""
        unused = self.commands.keys() - self.systems
        exclude: dict[str, Any] = dict.fromkeys(("out", "workers", "scheduler", "train"), True)
        return self.model_dump(mode="json", exclude=exclude | {"commands": unused})


def _validated(model: type[M], values: dict[str, Any], file: Path | None = None, *table: str) -> M:
    try:
        return model.model_validate(values, context=file and file.absolute().parent)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(part for part in (*table, *first["loc"]) if isinstance(part, str))
        if first["type"] == "extra_forbidden":
            tables: dict[object, type[BaseModel]] = {"commands": CommandSettings, "sampler": Sampler}
            known = tables.get(first["loc"][0], model)
            cause = f"there is no such setting; choose from {', '.join(known.model_fields)}"
        elif first["type"] == "tuple_type":
            cause = f'expected a list such as ["a", "b"], found {first["input"]!r}'
        elif first["type"] in ("value_error", "missing", "too_long"):
            cause = first["msg"].removeprefix("Value error, ")
        else:
            cause = f"{first['msg']}, found {first['input']!r}"
        raise InputError(f"{f'{file}: ' if file else ''}{where}: {cause}.") from None


def _read(file: Path) -> dict[str, Any]:
    try:
        if file.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"{file} is larger than 1 MB, the limit for settings.")
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = "Put text in straight quotes, and write paths with / instead of a backslash."
        raise InputError(f"{file} is not valid TOML: {error}. {hint}") from None


def load_settings(file: Path | str | None = None, **flags: Any) -> Settings:
    """Check and combine the settings of a run.

    Parameters
    ----------
    file
        A TOML file, such as ``"bench.toml"``. Unlike the command line, Python reads none unless it is named.
    flags
        The fields of `Settings`. They win over the file, unless they are None.

    Examples
    --------
    >>> _ = Path("bench.toml").write_text('systems = ["passive"]')
    >>> settings = load_settings("bench.toml", seed=4)
    >>> settings.systems, settings.seed
    (('passive',), 4)
    """
    return changed(_validated(Settings, _read(Path(file)), Path(file)) if file else None, **flags)


def changed(settings: Settings | None, **flags: Any) -> Settings:
    """Return settings, or the defaults, with those of the keywords that are not None checked and applied."""
    stored = settings or Settings()
    given = _validated(Settings, {name: value for name, value in flags.items() if value is not None})
    for name, order in (entry.rpartition("=")[::2] for entry in given.order):
        if given.orders[name] != order:
            raise InputError(
                f"Two orders were given for {name or 'unlabelled files'}: {order} and {given.orders[name]}."
            )
    update = {name: getattr(given, name) for name in given.model_fields_set}
    merged = {"order": stored.order + given.order, "train": stored.train | given.train}
    settings = stored.model_copy(update=update | merged)
    _validated(Sampler, settings.sampler, None, "sampler")
    return settings


def recipe_for(preset: Preset, changes: dict[str, Any]) -> Recipe:
    """Return a preset, with the changes that a ``[train]`` table asks for."""
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    return _validated(Recipe, dict(PRESETS[preset]) | changes, None, "train")
