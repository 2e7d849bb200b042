"""The commands that produce scores and tables."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from benchmarks.cli import options
from immersiveflow.core.layout import Order

if TYPE_CHECKING:
    from benchmarks.settings import Settings
    from immersiveflow.core.results import Results


def _show(results: "Results", folder: Path) -> None:
    from rich.console import Console

    from reports.terminal import terminal_text

    console = Console(soft_wrap=True)
    console.print(terminal_text(results, console.width if console.is_terminal else None))
    typer.echo(f"\nReport: {folder / 'report.html'}")


def _run(settings: "Settings") -> None:
    import benchmarks.run
    from benchmarks.cli.progress import display
    from benchmarks.execution.local import reuse_memory

    reuse_memory()
    with display() as listener:
        finished = benchmarks.run.run(settings, listener=listener)
    _show(finished.results, finished.folder)
    if not finished.results.complete:
        raise typer.Exit(options.INCOMPLETE)


def demo(out: options.RunFolder = None, workers: options.WorkerCount = None) -> None:
    """Score the bundled model and the open upmixers on built-in music, with no network."""
    from benchmarks.demo import STEMS, SYSTEMS
    from benchmarks.registry.metrics import LIGHT_METRICS
    from benchmarks.settings import load_settings

    _run(load_settings(systems=SYSTEMS, stems=STEMS, metrics=LIGHT_METRICS, out=out, workers=workers))


def run(
    systems: Annotated[
        str | None, Option(metavar="LIST", help="Comma-separated names, or name=PATH; see `bench list`.")
    ] = None,
    data: options.Data = None,
    stems: Annotated[
        Path | None, Option(metavar="DIR", help="The songs' stems: adds a ceiling, and where each one went.")
    ] = None,
    metrics: options.Metrics = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="Test this system against each other one, not every pair.")
    ] = None,
    layout: Annotated[
        str | None, Option(metavar="NAME", help="For stereo songs: the layout to score in [default: 7.1.4].")
    ] = None,
    allow_dither: options.AllowDither = None,
    out: options.RunFolder = None,
    renders: options.Renders = None,
    order: options.Orders = None,
    split: options.Split = None,
    seed: options.Seed = None,
    workers: options.WorkerCount = None,
    scheduler: options.Scheduler = None,
    weights: options.Weights = None,
    device: options.Device = None,
    precision: options.Precision = None,
    config: options.Config = None,
) -> None:
    """Score systems against surround references, or describe them on stereo songs.

    Finished work is cached, so the same command resumes a run that was stopped.
    """
    scoring = {"baseline": baseline, "layout": layout, "allow_dither": allow_dither}
    places = {"data": data, "stems": stems, "out": out, "renders": renders, "weights": weights}
    choices = {"systems": systems, "metrics": metrics, "order": order or None, "split": split, "seed": seed}
    machines = {"workers": workers, "scheduler": scheduler, "device": device, "precision": precision}
    _run(options.settings_from(config, **places, **choices, **scoring, **machines))


def score(
    reference: Annotated[Path, Argument(help="The reference, or the stereo song that was upmixed.")],
    estimate: Annotated[Path, Argument(help="The file to score.")],
    metrics: options.Metrics = None,
    order: Annotated[Order | None, Option(metavar="ORDER", help="Channel order of unlabelled files.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print only a JSON list.")] = False,
    weights: options.Weights = None,
    device: options.Device = None,
    precision: options.Precision = None,
    allow_dither: options.AllowDither = None,
    config: options.Config = None,
) -> None:
    """Score one file against its reference, or describe one upmix of a stereo song."""
    from benchmarks import single
    from benchmarks.cli.progress import display

    machine = {"weights": weights, "device": device, "precision": precision}
    settings = options.settings_from(config, allow_dither=allow_dither, **machine)
    with display() as listener:
        order = order or settings.orders.get("")
        values = single.score(reference, estimate, metrics or (), order, settings, listener)
    if as_json:
        typer.echo(json.dumps([asdict(value) for value in values], indent=1))
    else:
        width = max(len(value.metric) for value in values)
        for value in values:
            number = "" if value.value is None else f"{value.value:.4f}"
            typer.echo(f"{value.metric:<{width}}  {value.channel:<3} {number:>9}  {value.status}")
    if any(value.status in ("not_run", "failed") for value in values):
        raise typer.Exit(options.INCOMPLETE)


def report(
    folder: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    standalone: Annotated[
        Path | None, Option(metavar="FILE", help="Write one page that holds excerpts of your music.")
    ] = None,
) -> None:
    """Write a run's tables and page again, from its saved results."""
    from benchmarks import runfolder
    from benchmarks.cli.progress import display

    with display() as listener:
        results = runfolder.report(folder, standalone=standalone, listener=listener)
    if standalone:
        typer.echo(f"Wrote {standalone}. Whoever gets it can hear excerpts of the songs.")
    else:
        _show(results, folder)


def compare(
    run_a: Annotated[Path, Argument(help="A run folder, such as the one with your change.")],
    run_b: Annotated[Path, Argument(help="The run folder to compare it with.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Folder for the tables.")] = None,
) -> None:
    """Tell whether one run is better than another, paired over the songs that both have."""
    from benchmarks import comparison
    from benchmarks.cli.progress import display

    with display() as listener:
        typer.echo(comparison.compare(run_a, run_b, out, listener=listener))
    if out:
        typer.echo(f"\nEvery speaker is in {out / 'comparisons.csv'}, and every song in {out / 'songs.csv'}.")
