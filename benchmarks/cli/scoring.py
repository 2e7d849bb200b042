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
    from benchmarks.execution import reuse_memory

    reuse_memory()
    with display() as listener:
        finished = benchmarks.run.run(settings, listener=listener)
    _show(finished.results, finished.folder)
    if not finished.results.complete:
        raise typer.Exit(options.INCOMPLETE)


def demo(out: options.RunFolder = None, workers: options.WorkerCount = None) -> None:
    """Score the open upmixers on built-in music, with no network."""
    from benchmarks.demo import SYSTEMS
    from benchmarks.registry.metrics import LIGHT_METRICS
    from benchmarks.settings import load_settings

    _run(load_settings(systems=SYSTEMS, metrics=LIGHT_METRICS, out=out, workers=workers))


def run(
    systems: Annotated[
        str | None, Option(metavar="LIST", help="Comma-separated names, or name=PATH; see `bench list`.")
    ] = None,
    data: options.Data = None,
    metrics: options.Metrics = None,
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
    """Score systems against 7.1.4 references and print Table 1.

    Finished work is cached, so the same command resumes a run that was stopped.
    """
    places = {"data": data, "out": out, "renders": renders, "weights": weights}
    choices = {"systems": systems, "metrics": metrics, "order": order or None, "split": split, "seed": seed}
    machines = {"workers": workers, "scheduler": scheduler, "device": device, "precision": precision}
    _run(options.settings_from(config, **places, **choices, **machines))


def score(
    reference: Annotated[Path, Argument(help="The reference file.")],
    estimate: Annotated[Path, Argument(help="The file to score.")],
    metrics: options.Metrics = None,
    order: Annotated[Order | None, Option(help="Channel order of unlabelled files.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print only a JSON list.")] = False,
    weights: options.Weights = None,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Score one pair of files, mono to 7.1.4, channel by channel."""
    from benchmarks import pair
    from benchmarks.cli.progress import display
    from benchmarks.execution import reuse_memory
    from benchmarks.settings import load_settings

    reuse_memory()
    settings = load_settings(metrics=metrics, weights=weights, device=device, precision=precision)
    with display() as listener:
        values = pair.score(reference, estimate, settings.metrics, order, settings, listener)
    if as_json:
        typer.echo(json.dumps([asdict(value) for value in values], indent=1))
    else:
        width = max(len(value.metric) for value in values)
        for value in values:
            number = "" if value.value is None else f"{value.value:.4f}"
            typer.echo(f"{value.metric:<{width}}  {value.channel:<3} {number:>9}  {value.status}")
    if any(value.value is None for value in values):
        raise typer.Exit(options.INCOMPLETE)


def report(folder: Annotated[Path, Argument(metavar="RUN", help="A run folder.")]) -> None:
    """Write a run's tables and page again, from its saved results."""
    from benchmarks import runfolder

    _show(runfolder.report(folder), folder)
