"""The command that makes a reference from an ADM master."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def adm(
    master: Annotated[Path, Argument(help="An ADM BWF file, such as a Dolby Atmos master.")],
    out: Annotated[Path, Argument(help="The WAV file to write.")],
    layout: Annotated[str, Option(metavar="NAME", help="5.1, 7.1, 5.1.4 or 7.1.4.")] = "7.1.4",
    programme: Annotated[
        str | None, Option(metavar="ID", help="The audioProgramme to render [default: the lowest ID].")
    ] = None,
    ear: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            envvar="IMMERSIVEFLOW_EAR",
            help="A Python environment with the EBU ADM Renderer [default: one is installed in the cache].",
        ),
    ] = None,
) -> None:
    """Render an ADM master to a labelled reference, with the EBU ADM Renderer."""
    from benchmarks.adm import render_adm
    from benchmarks.cli.progress import display

    with display() as listener:
        file = render_adm(master, out, layout=layout, programme=programme, ear=ear, listener=listener)
    typer.echo(f"Wrote {out}: {file.layout.name}, {file.frames / file.rate:.1f} s at {file.rate} Hz.")
