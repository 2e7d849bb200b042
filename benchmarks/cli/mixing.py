"""The command that makes references from stems."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchmarks.cli import options
from immersiveflow.core.errors import BenchError


def mix(
    stems: Annotated[
        Path, Argument(help="Folder with one folder of stems for each song, or a research set.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Folder for <song>.wav.")],
    style: Annotated[
        str, Option(metavar="NAME", help="spread, discrete or ambient; varied draws one for each song.")
    ] = "varied",
    layout: Annotated[
        str, Option(metavar="NAME", help="5.1, 7.1, 5.1.2, 5.1.4, 7.1.2, 7.1.4 or 9.1.6.")
    ] = "7.1.4",
    seed: options.Seed = None,
    workers: options.WorkerCount = None,
) -> None:
    """Make surround references from folders of stems."""
    import benchmarks.mixer.mix
    from benchmarks.cli.progress import display

    with display() as listener:
        mixes = benchmarks.mixer.mix.mix(
            stems, out, seed=seed or 0, style=style, layout=layout, workers=workers, listener=listener
        )
    for name, made in mixes.items():
        if isinstance(made, BenchError):
            typer.echo(f"{name} failed: {made}", err=True)
        else:
            roles = ", ".join(
                stem if stem == role else f"{stem} as {role}" for stem, role in made.roles.items()
            )
            typer.echo(f"{out / made.path.name}: {made.style}, {made.loudness_lufs:.1f} LUFS; {roles}")
            for file, reason in made.skipped.items():
                typer.echo(f"  Skipped {file}: {reason}.")
    if any(isinstance(made, BenchError) for made in mixes.values()):
        raise typer.Exit(options.INCOMPLETE)
