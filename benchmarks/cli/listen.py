"""The commands for headphones and for listening tests."""

import logging
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from benchmarks.cli import options
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import Order

if TYPE_CHECKING:
    from listening_test.ears import Head

listen = typer.Typer(no_args_is_help=True, help="Create, serve and analyse a listening test.")

Sofa = Annotated[
    Path | None,
    Option(metavar="FILE", help="HRTFs or binaural room responses, as SOFA [default: MIT's KEMAR]."),
]
TestFolder = Annotated[Path, Argument(metavar="DIR", help="A folder from `bench listen create`.")]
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
    order: Annotated[
        Order | None, Option("--order", metavar="ORDER", help="Channel order, should the file be unlabelled.")
    ] = None,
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
    seconds: Annotated[
        float | None, Option(metavar="S", help="Length of an excerpt, 2 to 30 [default: 10].")
    ] = None,
    playback: Annotated[
        str | None,
        Option(metavar="headphones|speakers", help="What listeners hear it on [default: headphones]."),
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
    """Make a MUSHRA test from a finished run, or a preference test from a run on stereo songs."""
    from benchmarks import listening
    from benchmarks.cli.progress import display
    from benchmarks.settings import comma_items
    from listening_test.plan import CONFIGS, Design

    design = Design.checked(
        songs=songs,
        trials_per_listener=trials_per_listener,
        seconds=seconds,
        playback=playback,
        seed=seed,
        paper=paper,
        title=title,
        question=question,
        consent=consent,
    )
    names = comma_items(systems)
    with display() as listener:
        plan = listening.create(run, out, names, design, _head(sofa, raw, angles), listener)
    kind = "preference test" if plan.design.preference else "MUSHRA test"
    typer.echo(
        f"Wrote a {kind} for {plan.design.playback} to {out}: {len(plan.items)} trial(s) of "
        f"{', '.join(plan.keys)}.\nStart it with: bench listen serve {out}"
    )
    if plan.design.suits_webmushra:
        typer.echo(f"For your own webMUSHRA, copy {out / CONFIGS} into it and open ?config={plan.id}.yaml.")


@listen.command()
def serve(
    folder: TestFolder,
    port: Annotated[int, Option(metavar="N", help="The port to listen on.")] = 8714,
    host: Annotated[str, Option(metavar="ADDRESS", help="0.0.0.0 lets other devices connect.")] = "127.0.0.1",
    webmushra: Annotated[Path | None, Option(metavar="DIR", help="Host this webMUSHRA checkout too.")] = None,
) -> None:
    """Run a listening test in the browser, until Ctrl-C, and print who arrives and finishes."""
    from listening_test import server

    def ready(address: str) -> None:
        typer.echo(f"Listeners open {address}")
        if webmushra:
            typer.echo(f"webMUSHRA is at {address}webmushra/")
        typer.echo(f"Ratings are saved in {folder}. Ctrl-C stops the server, and the same command resumes.")

    events, terminal = logging.getLogger("listening_test"), logging.StreamHandler(sys.stdout)
    terminal.setFormatter(logging.Formatter("%(asctime)s  %(message)s", "%H:%M:%S"))
    events.addHandler(terminal)
    events.setLevel(logging.INFO)
    server.serve(folder, port, host, webmushra, ready)


@listen.command()
def status(folder: TestFolder) -> None:
    """List each listener's code and progress."""
    from listening_test import status

    listeners = status.status(folder)
    width = max(map(len, listeners["code"]), default=0)
    for code, trials, total, stage, time, name in listeners.itertuples(index=False):
        local = time.to_pydatetime().astimezone()
        typer.echo(
            f"{code:<{width}}  {trials:>2} of {total} trials  {stage:<24}  {local:%Y-%m-%d %H:%M}  {name}"
        )
    typer.echo(f"Listeners: {len(listeners)}, of whom {sum(listeners['stage'] == 'finished')} finished.")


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
    exclude: Annotated[
        list[str] | None, Option(metavar="CODE", help="Leave out a listener. Repeatable.")
    ] = None,
    run: Annotated[
        Path | None,
        Option(
            "--run",
            metavar="RUN",
            help="Correlate this run's values with the ratings [default: the test's own run].",
        ),
    ] = None,
) -> None:
    """Make Table 2 and its report from a test's ratings."""
    from benchmarks import listening
    from benchmarks.cli.progress import display
    from immersiveflow.core.tables import markdown
    from listening_test import tables

    names = {old: new for old, _, new in (text.rpartition("=") for text in rename or ())}
    if "" in names or "" in names.values():
        raise InputError("--rename takes OLD=NEW, such as lowpass=anchor35.")
    with display() as listener:
        analysis = listening.analyze(sources, out, skip or (), names, exclude or (), run, listener)
    typer.echo(markdown(*tables.table2(analysis)))
    if analysis.agreements:
        typer.echo(markdown(tables.agreement_table(analysis)))
    for verdict in analysis.verdicts:
        if verdict.reasons:
            typer.echo(
                f"Screened out: {analysis.ratings.code(verdict.listener)} ({'; '.join(verdict.reasons)})."
            )
    for note in analysis.notes:
        typer.echo(note, err=True)
    typer.echo(f"Report: {out / 'report.html'}")
