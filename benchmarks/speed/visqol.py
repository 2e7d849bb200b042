"""Our ViSQOL and ``bench run`` against visqol-python, on one core, with four systems a reference."""

import time
import timeit
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from baselines.routings import upmix
from benchmarks.cli import options
from benchmarks.execution import Workers
from benchmarks.metrics.spatial import Spatial
from benchmarks.metrics.visqol import Visqol
from benchmarks.metrics.visqol.pair import Reference
from benchmarks.run.references import open_references, read_references
from benchmarks.settings import load_settings
from benchmarks.speed.yardstick import conversation, environment, timed_run, use_one_core
from immersiveflow.core.audio import Source, load
from immersiveflow.core.audiofile import open_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Dataset, Song
from immersiveflow.core.downmix import downmix
from immersiveflow.core.layout import SURROUND_714

PEER = "visqol-python[accel,fftw]==3.8.0"
SYSTEMS = ("a", "b", "c", "d")
RUN_FLAGS = ("--data", "data", "--renders", ".", "--systems", ",".join(SYSTEMS), "--out", "run")


def full_renders(song: Song) -> list[Source]:
    """Four outputs that fill every channel, since a silent one costs us almost nothing."""
    three = [upmix(name, song.stereo) for name in ("passive", "avendano-jot", "kraft-zoelzer")]
    return [*three, upmix("kraft-zoelzer", downmix(three[0]))]


def _time_pairs(dataset: Dataset, folder: Path, python: Path) -> tuple[float, float, float]:
    """Our and the peer's CPU seconds a pair, taking turns on each channel, and the largest difference."""
    clips = cycle((song, clip) for song in dataset.songs for clip in song.clips)
    seconds, differences = [], []
    with conversation(python, Path(__file__).with_name("visqol_peer.py"), "python") as ask:
        for channel, (song, clip) in zip(("L", *SURROUND_714.names), clips, strict=False):
            sources = [song.reference, *(open_audio(folder / name / f"{song.name}.wav") for name in SYSTEMS)]
            signals = np.stack([load(source, clip.start, clip.stop)[channel] for source in sources])
            np.save(folder / "pairs.npy", signals)
            theirs, their_s = ask(str(folder / "pairs.npy"))
            began = time.process_time()
            ours = list(map(Reference(signals[0]).score, signals[1:]))
            seconds.append((time.process_time() - began, their_s))
            differences.extend(np.subtract(ours, theirs))
    our_s, their_s = np.mean(seconds[1:], axis=0) / len(SYSTEMS)  # the first turn compiles both
    return our_s, their_s, np.nanmax(np.abs(differences))


def _time_metrics(song: Song, folder: Path) -> list[float]:
    """The CPU seconds of ViSQOL and of the spatial values for one system's clip, the best of three."""
    sources = [song.reference, *(open_audio(folder / name / f"{song.name}.wav") for name in SYSTEMS)]
    reference, *outputs = (load(source, 0, song.clips[0].stop) for source in sources)
    jobs = (partial(metric.score, reference, outputs) for metric in (Visqol(), Spatial()))
    return [
        min(timeit.repeat(job, timer=time.process_time, repeat=3, number=1)) / len(SYSTEMS) for job in jobs
    ]


def main(data: options.Data = None) -> None:
    """Time ViSQOL against visqol-python, which is installed into the cache on first use."""
    python = environment([PEER])
    with Workers() as workers:
        dataset, _ = read_references(open_references(load_settings(data=data), workers), workers)
    use_one_core()
    with Cache.default().scratch() as folder:
        for song in dataset.songs:
            for name, source in zip(("data", *SYSTEMS), [song.reference, *full_renders(song)], strict=True):
                write_audio(folder / name / f"{song.name}.wav", source)
        our_s, their_s, difference = _time_pairs(dataset, folder, python)
        visqol_s, spatial_s = _time_metrics(dataset.songs[0], folder)
        run_s, run_wall_s = timed_run(
            folder, folder / "cache", *RUN_FLAGS, "--metrics", "visqol", "--workers", 1
        )
        scores = pd.read_csv(folder / "run" / "scores.csv")
    # The run adds its floor and its idle control. Their silent channels cost time too, but are not counted.
    pairs, asked = (scores.status == "ok").sum(), scores.system.isin(SYSTEMS).sum()
    timed = len(SURROUND_714) * len(SYSTEMS)
    typer.echo(f"CPU time for one pair, on one core. The scores differ by up to {difference:.4f}.")
    for label, seconds in {
        f"{PEER}, {timed} pairs": their_s,
        "our ViSQOL, the same pairs": our_s,
        f"bench run, {pairs} pairs in {run_wall_s:.1f} s": run_s / pairs,
        f"the same, over the {asked} that were asked for": run_s / asked,
    }.items():
        typer.echo(f"{label:<44} {1000 * seconds:7.1f} ms {their_s / seconds:6.1f}x")
    typer.echo(f"One system's twelve channels of a clip: ViSQOL {visqol_s:.2f} s, spatial {spatial_s:.2f} s.")


if __name__ == "__main__":
    typer.run(main)
