"""The commands that find out the channel order of an export chain."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchmarks.cli import options
from immersiveflow.core.layout import LAYOUTS, find_layout

channels = typer.Typer(no_args_is_help=True, help="Find out the channel order of your export chain.")
_LayoutName = Annotated[str, Option(help=f"The layout of your renders: {', '.join(LAYOUTS)}.")]


@channels.command()
def write(
    out: Annotated[Path, Argument(help="The WAV file to write.")],
    mono: Annotated[bool, Option("--mono", help="Write mono files, named by speaker.")] = False,
    layout: _LayoutName = "7.1.4",
) -> None:
    """Write a file in which each speaker plays its own tone."""
    from benchmarks.channels import write_identification

    files = write_identification(out, mono=mono, layout=layout)
    typer.echo(
        f"Wrote {', '.join(map(str, files))}.\n"
        f"Play it on the bus that your plug-in feeds. "
        f"The speakers must sound in turn: {find_layout(layout)}.\n"
        f"Export it as you do your renders, and give the result to `bench channels check --layout {layout}`."
    )


@channels.command()
def check(
    path: Annotated[Path, Argument(help="The exported file, or the folder of its mono files.")],
    layout: _LayoutName = "7.1.4",
) -> None:
    """Read the channel order back from that file, as your export chain wrote it."""
    from benchmarks.channels import check_channels

    result = check_channels(path, layout=layout)
    typer.echo("Channel  Label  Holds")
    for number, held in enumerate(result.found):
        label = result.labels[number] if number < len(result.labels) else "-"
        typer.echo(f"{number + 1:>7}  {label:<5}  {' + '.join(held) or 'nothing'}")
    typer.echo(f"\n{result.advice}")
    if result.faults:
        raise typer.Exit(options.INCOMPLETE)
