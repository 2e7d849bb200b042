"""The commands for headphones and for listening tests."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from benchmarks.cli import options
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import Order

if TYPE_CHECKING:
    from listening_test.ears import Head

listen = typer.Typer(no_args_is_help=True, help="Create, serve and analyse a MUSHRA listening test.")

Sofa = Annotated[
    Path | None,
    Option(metavar="FILE", help="HRTFs or binaural room responses, as SOFA [default: MIT's KEMAR]."),
]
Raw = Annotated[bool, Option("--raw", help="Use the responses as measured, with no equalisation.")]
Angles = Annotated[
    list[str] | None,
    Option(
        "--angle",
        metavar="NAME=AZ,EL",
        help="Move a speaker, in degrees, azimuth positive to the left: Lrs=150,0. Repeatable.",
    ),
]


def _head(sofa: Path | None, raw: bool, angles: list[str] | None) -> "Head":
    from listening_test.ears import Head
    from listening_test.sofa import KEMAR

    places = {}
    for text in angles or ():
        name, _, place = text.partition("=")
        try:
            azimuth, elevation = map(float, place.split(","))
        except ValueError:
            raise InputError(f"--angle {text} is not NAME=AZIMUTH,ELEVATION, such as Lrs=150,0.") from None
        places[name.strip()] = (azimuth, elevation)
    return Head(sofa or KEMAR, not raw, places)


def binaural(
    source: Annotated[Path, Argument(metavar="IN", help="A file in any layout.")],
    out: Annotated[Path, Argument(help="The stereo WAV file to write.")],
    order: Annotated[Order | None, Option(help="Channel order, should the file be unlabelled.")] = None,
    gain_db: Annotated[
        float | None, Option(metavar="DB", help="A fixed gain [default: 0, or less to avoid clipping].")
    ] = None,
    sofa: Sofa = None,
    raw: Raw = False,
    angles: Angles = None,
    force: Annotated[
        bool, Option("--force", help="Replace OUT even if this command did not write it.")
    ] = False,
) -> None:
    """Render one surround file for headphones."""
    from listening_test.binaural import binaural_file

    written = binaural_file(source, out, _head(sofa, raw, angles), order, gain_db, force)
    typer.echo(f"Wrote {out} with {written.rendering}, gain {written.gain_db:g} dB.")
    if written.peak > 1:
        over = f"It peaks at +{20 * math.log10(written.peak):.1f} dBFS, which the file holds intact"
        typer.echo(f"{over}. For a player that clips there, lower it with --gain-db.", err=True)


@listen.command()
def create(
    run: Annotated[Path, Argument(help="The folder of a finished run.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the test.")],
    systems: Annotated[str | None, Option(metavar="LIST", help="Systems to rate [default: all].")] = None,
    songs: Annotated[int | None, Option(metavar="N", help="Most songs to use [default: 10].")] = None,
    trials_per_listener: Annotated[
        int | None, Option(metavar="N", help="Give each listener a balanced subset of the songs.")
    ] = None,
    seed: options.Seed = None,
    paper: Annotated[bool, Option("--paper", help="The paper's anchor: webMUSHRA's anchor35 alone.")] = False,
    title: Annotated[str | None, Option(metavar="TEXT", help="The title that listeners see.")] = None,
    question: Annotated[str | None, Option(metavar="TEXT", help="What listeners are asked to rate.")] = None,
    consent: Annotated[str | None, Option(metavar="TEXT", help="What listeners agree to.")] = None,
    sofa: Sofa = None,
    raw: Raw = False,
    angles: Angles = None,
) -> None:
    """Make stimuli, a plan and a webMUSHRA config from a finished run."""
    from benchmarks import listening
    from benchmarks.cli.progress import display
    from benchmarks.settings import comma_items
    from listening_test.plan import CONFIGS, Design

    design = Design.checked(
        songs=songs,
        trials_per_listener=trials_per_listener,
        seed=seed,
        paper=paper,
        title=title,
        question=question,
        consent=consent,
    )
    names = comma_items(systems)
    with display() as listener:
        plan = listening.create(run, out, names, design, _head(sofa, raw, angles), listener)
    typer.echo(
        f"Wrote {len(plan.items)} trial(s) of {', '.join(plan.keys)} to {out}.\n"
        f"Start the test with `bench listen serve {out}`.\n"
        f"For your own webMUSHRA, copy {out / CONFIGS} into it and open ?config={plan.id}.yaml."
    )


@listen.command()
def serve(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder from `bench listen create`.")],
    port: Annotated[int, Option(metavar="N", help="Keep it the same for the whole test.")] = 8714,
    host: Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 lets other devices connect.")] = "127.0.0.1",
    webmushra: Annotated[Path | None, Option(metavar="DIR", help="Host this webMUSHRA checkout too.")] = None,
) -> None:
    """Run a listening test in the browser, until Ctrl-C."""
    from listening_test import server

    def ready(address: str) -> None:
        typer.echo(f"Listeners open {address}")
        if webmushra:
            typer.echo(f"webMUSHRA is at {address}webmushra/")
        typer.echo(f"Ratings are saved in {folder}. Ctrl-C stops the server, and the same command resumes.")

    server.serve(folder, port, host, webmushra, ready)


@listen.command()
def analyze(
    sources: Annotated[
        list[Path],
        Argument(metavar="DIR|CSV...", help="A test's folder, results of webMUSHRA or pymushra, or both."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Folder for the page and the tables.")],
    skip: Annotated[list[str] | None, Option(metavar="SONG", help="Leave out a trial. Repeatable.")] = None,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename a condition. Repeatable.")
    ] = None,
) -> None:
    """Make Table 2 and its report from a test's ratings."""
    from listening_test import report, tables

    names = {old: new for old, _, new in (text.rpartition("=") for text in rename or ())}
    if "" in names or "" in names.values():
        raise InputError("--rename takes OLD=NEW, such as lowpass=anchor35.")
    analysis = report.analyze(sources, out, skip or (), names)
    typer.echo(tables.markdown(tables.table2(analysis)))
    for note in analysis.notes:
        typer.echo(note, err=True)
    typer.echo(f"Report: {out / 'report.html'}")
    for folder in filter(Path.is_dir, sources):
        from benchmarks.listening import add_to_run

        if run := add_to_run(folder, analysis):
            typer.echo(f"How each metric correlates with these ratings is now in {run / 'report.html'}")
