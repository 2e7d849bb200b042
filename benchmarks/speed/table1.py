"""Table 1 for four systems, from files to numbers: against the reference tools, or on Dask workers.

The weights are random and of the real shapes, which takes the same time. The reference tools get their best
case: each loads its model once, and embeds each reference once. Their commands take one folder, which is one
channel of one system, and would load the model again for each.
"""

import os
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer

from benchmarks.cli import options
from benchmarks.execution import Workers
from benchmarks.execution.local import ONE_THREAD
from benchmarks.metrics.embedders import CHECKPOINTS, Pretrained, Runtime
from benchmarks.run.references import open_references, read_references
from benchmarks.settings import load_settings
from benchmarks.speed.parity import TOOLS, Code, write_random_weights
from benchmarks.speed.visqol import PEER, RUN_FLAGS, SYSTEMS, full_renders
from benchmarks.speed.yardstick import children_cpu_s, conversation, environment, timed_run, use_one_core
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import read_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import CLIP_S
from immersiveflow.core.downmix import folded
from immersiveflow.core.layout import MONO, Layout, find_layout
from immersiveflow.core.weights import WeightStore

_EMBEDDERS = {"pam": "msclap-2023", "fad": "clap-laion-audio", "mad": "mert-330m"}
_FLAGS = (*RUN_FLAGS, "--metrics", "visqol,pam,fad,mad", "--device", "cpu")
_SIDES = ("data", *SYSTEMS)
_TOOLS_SCRIPT, _PEER_SCRIPT = map(Path(__file__).with_name, ("reference_tools.py", "visqol_peer.py"))

#: By metric, system and channel.
Table = dict[tuple[str, str, str], float]


def _write_audio(folder: Path, data: Path | None, layout: Layout, seconds: float) -> None:
    """Write the start of the first song, and four upmixes of it."""
    with Workers() as workers:
        song = read_references(open_references(load_settings(data=data), workers), workers)[0].songs[0]
    signals = []
    for side, source in zip(_SIDES, [song.reference, *full_renders(song)], strict=True):
        audio = load(folded(source, layout), 0, round(seconds * RATE))
        write_audio(folder / side / "song.wav", audio)
        signals += [row.tobytes() for row in audio.samples]
    typer.echo(f"{len(signals)} signals of {seconds:g} s, of which {len(set(signals))} are distinct.")


def _empty_cache(cache: Path, weights: Path) -> Path:
    """Make a cache that knows only the weights' hashes, which a machine takes once, and use it from now."""
    os.environ["IMMERSIVEFLOW_CACHE"] = str(cache)
    for name in _EMBEDDERS.values():
        Pretrained(name, Runtime(WeightStore(weights), "cpu")).fingerprint()
    return cache


def _their_cells(ask: Callable[[object], Any], metric: str, mono: Path, channel: str) -> Iterator[float]:
    """Yield each system's value for one channel, from the tool that is loaded."""
    reference, *outputs = files = [str(mono / f"{side}-{channel}.{metric}.npy") for side in _SIDES]
    for side, file in list(zip(_SIDES, files, strict=True))[metric == "pam" :]:
        ask(["embed", str(mono / f"{side}-{channel}.wav"), file])
        if metric == "fad":
            np.save(file, np.load(file).astype(np.float16))
    for output in outputs:
        if metric == "pam":
            yield float(np.load(output).mean())
        else:
            yield ask(["fad", [reference], [output]] if metric == "fad" else ["mad", reference, output])


def _their_table(folder: Path, pythons: tuple[Path, Path], code: dict[str, Path | None]) -> Table:
    """Split the files into mono, which is all that the tools take, and run each tool."""
    sides, mono = {side: read_audio(folder / side / "song.wav") for side in _SIDES}, folder / "mono"
    channels = sides["data"].layout.names
    rows: dict[tuple[str, str], list[float]] = {}
    for side, channel in product(sides, channels):
        write_audio(mono / f"{side}-{channel}.wav", Audio(sides[side][channel][None], RATE, MONO))
    with conversation(pythons[0], _TOOLS_SCRIPT) as ask:
        for metric, name in _EMBEDDERS.items():
            checkout = code.get(metric)
            ask(["load", name, str(folder / "weights" / CHECKPOINTS[name].file), checkout and str(checkout)])
            rows |= {(metric, c): list(_their_cells(ask, metric, mono, c)) for c in channels}
    with conversation(pythons[1], _PEER_SCRIPT, "python") as ask:
        for channel in channels:
            np.save(mono / "pairs.npy", [audio[channel] for audio in sides.values()])
            rows["visqol", channel] = ask(str(mono / "pairs.npy"))[0]
    return {(m, s, c): v for (m, c), row in rows.items() for s, v in zip(SYSTEMS, row, strict=True)}


def _against_the_tools(folder: Path, tools: Path, code: dict[str, Path | None]) -> None:
    peer, weights = environment([PEER]), folder / "weights"
    use_one_core()
    cache = _empty_cache(folder / "cache", weights)
    our_s, _ = timed_run(folder, cache, *_FLAGS, "--weights", weights, "--workers", 1)
    typer.echo(f"bench run:           {our_s:6.1f} CPU seconds")
    before = children_cpu_s()
    theirs = pd.Series(_their_table(folder, (tools, peer), code))
    their_s = children_cpu_s() - before
    typer.echo(f"The reference tools: {their_s:6.1f} CPU seconds, {their_s / our_s:.2f} times as long")
    ours = pd.read_csv(folder / "run" / "scores.csv").set_index(["metric", "system", "channel"]).value
    for metric, difference in (ours.reindex(theirs.index) - theirs).abs().groupby(level=0).max().items():
        typer.echo(f"The largest difference in {metric}: {difference:.1e}")


def _on_dask(folder: Path) -> None:
    from distributed import LocalCluster

    os.environ.update(ONE_THREAD)
    seconds, tables, weights = [], set(), folder / "weights"
    for count in (1, 2):
        cache = _empty_cache(folder / f"cache-{count}", weights)
        with LocalCluster(
            n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as dask:
            flags = ("--weights", weights, "--scheduler", dask.scheduler_address, "--workers", 1)
            seconds.append(timed_run(folder, cache, *_FLAGS, *flags)[1])
        tables.add(tuple((folder / "run" / name).read_bytes() for name in ("scores.csv", "summary.csv")))
        typer.echo(f"{count} Dask worker(s): {seconds[-1]:6.1f} s")
    verdict = "equal" if len(tables) == 1 else "DIFFERENT"
    typer.echo(f"Two are {seconds[0] / seconds[1]:.2f} times as fast as one. The tables are {verdict}.")
    raise typer.Exit(len(tables) - 1)


def main(
    data: options.Data = None,
    layout: Annotated[str, typer.Option(help="The layout to which the audio is folded.")] = "5.1",
    seconds: Annotated[float, typer.Option(min=2, max=CLIP_S, help="The length of the one clip.")] = CLIP_S,
    dask: Annotated[bool, typer.Option(help="Time two Dask workers against one, on idle cores.")] = False,
    pam: Code = None,
    mert: Code = None,
) -> None:
    """Time Table 1. The reference tools are installed into the cache on first use."""
    tools = environment(*TOOLS)
    with Cache.default().scratch() as folder:
        _write_audio(folder, data, find_layout(layout), seconds)
        with conversation(tools, _TOOLS_SCRIPT) as ask:
            for name in _EMBEDDERS.values():
                write_random_weights(ask, name, folder / "weights")
        if dask:
            _on_dask(folder)
        else:
            _against_the_tools(
                folder, tools, {"pam": pam and pam.absolute(), "mad": mert and mert.absolute()}
            )


if __name__ == "__main__":
    typer.run(main)
