"""The commands that write audio."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchmarks.cli import options

Out = Annotated[Path, Option(metavar="DIR", help="Folder for <song>.wav.")]


def export(
    out: Out,
    data: options.Data = None,
    renders: options.Renders = None,
    order: options.Orders = None,
    split: options.Split = None,
    seed: options.Seed = None,
    workers: options.WorkerCount = None,
    config: options.Config = None,
) -> None:
    """Write the stereo inputs, to be rendered through a plug-in."""
    import benchmarks.export
    from benchmarks.cli.progress import display

    settings = options.settings_from(
        config, data=data, renders=renders, order=order or None, split=split, seed=seed, workers=workers
    )
    with display() as listener:
        files, problems = benchmarks.export.export(settings, out, listener)
        for problem in problems:
            listener.notice(str(problem))
    typer.echo(
        f"Wrote {len(files)} stereo file(s) to {out}.\n"
        f"Render each whole file to surround, under the same name, into {settings.renders / '<system>'}.\n"
        f"For Halo Upmix that is {settings.renders / 'halo' / files[0].name}, scored by\n"
        f"`bench run --systems halo` with the same --data."
    )
    if problems:
        raise typer.Exit(options.INCOMPLETE)


def upmix(
    source: Annotated[Path, Argument(metavar="IN", help="A stereo file.")],
    out: Annotated[Path, Argument(help="The WAV file to write.")],
    system: Annotated[
        str, Option(metavar="NAME", help="See `bench list`; or name=CHECKPOINT.")
    ] = "immersiveflow-mask",
    style: Annotated[
        str | None,
        Option(metavar="NAME", help="For a model: varied, spread, discrete or ambient [default: its own]."),
    ] = None,
    layout: Annotated[str | None, Option(metavar="NAME", help="From 5.1 to 9.1.6 [default: 7.1.4].")] = None,
    force: Annotated[bool, Option("--force", help="Replace OUT if it exists.")] = False,
    order: options.Orders = None,
    seed: options.Seed = None,
    weights: options.Weights = None,
    device: options.Device = None,
    precision: options.Precision = None,
    config: options.Config = None,
) -> None:
    """Upmix one stereo file to a labelled surround file."""
    from benchmarks import single
    from benchmarks.cli.progress import display
    from benchmarks.execution.local import reuse_memory

    reuse_memory()
    machine = {"weights": weights, "device": device, "precision": precision}
    settings = options.settings_from(
        config, order=order or None, seed=seed, style=style, layout=layout, **machine
    )
    with display() as listener:
        name = single.upmix(source, out, system, settings, listener, force=force)
    typer.echo(f"Wrote {out} with {name}.")
