"""The command ``bench probe``."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from benchmarks.cli import options
from immersiveflow.core.errors import InputError


def probe(
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Write the stereo test signal, to render through a plug-in.")
    ] = None,
    systems: Annotated[
        str | None, Option(metavar="LIST", help="Comma-separated names, or name=PATH; see `bench list`.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Folder for the tables and the page.")] = Path(
        "datasheets"
    ),
    renders: options.Renders = None,
    order: options.Orders = None,
    seed: options.Seed = None,
    workers: options.WorkerCount = None,
    weights: options.Weights = None,
    device: options.Device = None,
    precision: options.Precision = None,
    config: options.Config = None,
) -> None:
    """Measure upmixers' data sheets: panning, leaks, pumping, artefacts and latency.

    It needs no music. For a plug-in, write the signal with --export, render it to
    renders/<system>/probe.wav, and name the system.
    """
    if export is not None:
        if systems is not None:
            raise InputError("Give --export to write the signal, or --systems to measure, but not both.")
        from benchmarks.probes import export_signal

        typer.echo(f"Wrote {export_signal(export)}. Render all of it to renders/<system>/probe.wav.")
        typer.echo("Then run: bench probe --systems <system>")
        return
    machine = {"workers": workers, "weights": weights, "device": device, "precision": precision}
    settings = options.settings_from(
        config, systems=systems, renders=renders, order=order or None, seed=seed, **machine
    )
    if not settings.systems:
        raise InputError(
            "Name the systems, as in --systems passive,halo, or write the signal with --export FILE."
        )

    from benchmarks.cli.progress import display
    from benchmarks.probes.systems import data_sheets
    from immersiveflow.core.tables import markdown
    from reports.datasheet import table
    from reports.datasheet_contents import PAGE

    with display() as listener:
        found = data_sheets(settings, {}, out, listener)
    if found.sheets:
        typer.echo(f"{markdown(table(found))}\nPage: {out / PAGE}")
    if found.problems:
        raise typer.Exit(options.INCOMPLETE)
