"""Options that several commands share, and the settings that they add up to."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from benchmarks.settings import Settings

INCOMPLETE = 3

AllowDither = Annotated[
    bool | None,
    Option("--allow-dither", help="Score files with shaped dither or coarse samples as they are."),
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="Settings file [default: bench.toml, if present].")
]
Data = Annotated[
    Path | None, Option(metavar="DIR", help="Folder of surround or stereo songs [default: the demo].")
]
Metrics = Annotated[str | None, Option(metavar="LIST", help="Comma-separated metrics; see `bench list`.")]
Orders = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]ORDER",
        help="Channel order of unlabelled files: sides-first, rears-first or film. With a system's name, or "
        "`data`, it applies to those files alone and overrides their labels. Repeatable.",
    ),
]
Renders = Annotated[Path | None, Option(metavar="DIR", help="Folder of render folders [default: renders].")]
RunFolder = Annotated[Path | None, Option(metavar="DIR", help="Run folder [default: runs/<signature>].")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run the jobs on this Dask scheduler, as in tcp://head:8786.")
]
Seed = Annotated[int | None, Option(metavar="N", help="Seed of every random choice [default: 0].")]
Split = Annotated[
    str | None, Option(metavar="all|train|test", help="Songs to use; test is a seeded tenth [default: all].")
]
Weights = Annotated[
    Path | None, Option(metavar="DIR", help="Folder of checkpoints, looked in before the Hugging Face hub.")
]
Device = Annotated[
    str | None,
    Option(
        metavar="NAME", help="Of networks: auto [default], which takes a GPU if there is one; cpu; cuda[:N]."
    ),
]
Precision = Annotated[
    str | None, Option(metavar="NAME", help="Of networks: float32 [default], bfloat16 or float16.")
]
WorkerCount = Annotated[
    int | None, Option(metavar="N", help="Worker processes [default: one a core, up to 16].")
]


def settings_from(config: Path | None, **flags: Any) -> "Settings":
    """Return the flags on top of the named settings file, or of ``bench.toml`` if there is one."""
    from benchmarks.settings import DEFAULT_FILE, load_settings

    return load_settings(config or (DEFAULT_FILE if DEFAULT_FILE.exists() else None), **flags)
