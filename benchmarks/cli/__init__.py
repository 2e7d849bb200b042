"""The ``bench`` command. Commands import what they need when called, so that help is instant."""

import gc
import io
import os
import sys

import typer

from benchmarks.cli import adm, audio, channels, housekeeping, listen, mixing, probe, scoring, training
from immersiveflow.core import __version__
from immersiveflow.core.errors import BenchError, InputError, UnavailableError, is_disk_full

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"immersiveflow {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    _: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    """ImmersiveFlow bench: a benchmark for stereo-to-7.1.4 upmixing. Start with `bench demo`.

    Exit codes: 0 complete, 2 wrong input and nothing done, 3 incomplete.
    """


app.command()(scoring.demo)
app.command()(scoring.run)
app.command()(scoring.score)
app.command()(scoring.report)
app.command()(scoring.compare)
app.command()(audio.export)
app.command()(mixing.mix)
app.command()(audio.upmix)
app.command()(probe.probe)
app.command()(adm.adm)
app.command()(listen.binaural)
app.add_typer(channels.channels, name="channels")
app.command()(training.train)
app.add_typer(listen.listen, name="listen")
app.command("list")(housekeeping.list_parts)
app.add_typer(housekeeping.cache, name="cache")


def _explained(error: Exception) -> str:
    """Return an error's message, with the way out if a disk is full."""
    if not isinstance(error, OSError):
        return str(error)
    text = f"{error.filename}: {error.strerror}." if error.filename and error.strerror else str(error)
    if not is_disk_full(error):
        return text
    from immersiveflow.core.cache import LIMIT_VARIABLE, Cache

    fix = "Free some space, or write elsewhere"
    if f"{Cache.default().root}{os.sep}" in text:
        fix = (
            f"Free some space, as with `bench cache trim` and a lower {LIMIT_VARIABLE}, which removes audio "
            f"before scores, or move the cache with IMMERSIVEFLOW_CACHE"
        )
    return f"{text}\nFinished work is kept. {fix}; then run the same command again."


def main() -> None:
    """Run the command line. This is the one place where an error becomes a message and an exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")  # Windows would redirect it as cp1252
    gc.set_threshold(100_000)  # collecting while the libraries load would cost up to half a second
    try:
        app()
    except (BenchError, OSError) as error:
        if os.environ.get("IMMERSIVEFLOW_DEBUG"):
            raise
        typer.echo(f"Error: {_explained(error)}", err=True)
        sys.exit(2 if isinstance(error, InputError | UnavailableError) else 3)
    finally:
        gc.freeze()  # spares the exit a walk through every object of Numba and SciPy
