"""Whole commands at the paper's size and beyond: ``python -m benchmarks.speed.scale``.

The songs are the demo's, joined and each played at its own speed, so that none is a copy. Every run starts
from an empty cache, unless it is a repeat. Memory is sampled, and summed over the command's processes.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Annotated, NamedTuple

import numpy as np
import psutil
import typer
from distributed import LocalCluster

from baselines.routings import upmix
from baselines.upmixers import DESCRIPTIONS
from benchmarks.demo import demo_references
from benchmarks.execution import Workers
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import read_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import CLIP_S
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import BenchError
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.resample import resampled
from immersiveflow.core.results import Results

_SPEED_STEP_HZ = 300  # from one song to the next
_SAMPLE_S = 0.1
_REPEATS = 5


#: The length of a song in the paper's set, and in those that show growth.
FULL_S, SMALL_S = (180, 60), (20, 10)
FEW, MAIN, MANY = 3, 10, 30


class Cost(NamedTuple):
    """What a command took. ``cpu_s`` and ``memory_gb`` include its workers, but not those of a cluster."""

    wall_s: float
    cpu_s: float
    memory_gb: float


def _build(folder: Path, paper_s: int, growth_s: int) -> None:
    """Write the paper's set, the others under their counts, and one pair of a clip's length."""
    with Workers() as workers:
        music = np.concatenate([read_audio(path).samples for path in demo_references(workers)], axis=1)

    def write_set(name: str, count: int, length: int) -> None:
        for number in range(count):
            played = load(resampled(Audio(music, RATE + number * _SPEED_STEP_HZ, SURROUND_714))).samples
            # Leaving out a sample keeps a song's second time through the music off the first one's clips.
            frames = (np.arange(length) + number * length) % (played.shape[1] - 1)
            write_audio(
                folder / name / f"{number:02}.wav", Audio(played.take(frames, axis=1), RATE, SURROUND_714)
            )

    write_set("paper", MAIN, paper_s * RATE)
    for count in (FEW, MAIN, MANY):
        write_set(str(count), count, growth_s * RATE)
    clip = Audio(music[:, : CLIP_S * RATE], RATE, SURROUND_714)
    write_audio(folder / "reference.wav", clip)
    write_audio(folder / "estimate.wav", upmix("kraft-zoelzer", downmix(clip)))


@dataclass(frozen=True)
class _Bench:
    """Runs the real command in a folder."""

    folder: Path

    def __call__(self, label: str, *arguments: object, repeats: int = 1, **variables: str) -> Cost:
        costs = [self._once(list(map(str, arguments)), variables) for _ in range(repeats)]
        cost = Cost(*map(median, zip(*costs, strict=True)))
        typer.echo(f"{label:<40}{cost.wall_s:9.2f}{cost.cpu_s:9.2f}{cost.memory_gb:9.2f}")
        return cost

    def _once(self, arguments: list[str], variables: dict[str, str]) -> Cost:
        argv, log, peak = [sys.executable, "-m", "benchmarks.cli", *arguments], self.folder / "log.txt", 0
        environment = os.environ | {"IMMERSIVEFLOW_CACHE": str(self.folder / "cache")} | variables
        before, began = os.times(), time.perf_counter()
        with (
            log.open("wb") as file,
            subprocess.Popen(argv, cwd=self.folder, env=environment, stdout=file, stderr=file) as command,
            ThreadPoolExecutor(1) as waiter,
        ):
            ended = waiter.submit(lambda: (command.wait(), time.perf_counter())[1])
            while not wait([ended], _SAMPLE_S).done:
                with suppress(psutil.Error):
                    parent = psutil.Process(command.pid)
                    peak = max(peak, sum(p.memory_info().rss for p in (parent, *parent.children(True))))
        if command.returncode:
            raise BenchError(f"bench {' '.join(arguments)} failed:\n{log.read_text('utf-8')}")
        return Cost(ended.result() - began, sum(os.times()[2:4]) - sum(before[2:4]), peak / 1e9)

    def run(self, label: str, songs: object, out: str, *how: object) -> Cost:
        """A run of the four open upmixers. Only runs with the same ``out`` share a cache."""
        what = ("--data", songs, "--systems", ",".join(DESCRIPTIONS), "--metrics", "visqol,spatial")
        cache = str(self.folder / f"{out}-cache")
        cost = self(f"run, set {songs}, {label}", "run", *what, "--out", out, *how, IMMERSIVEFLOW_CACHE=cache)
        if len(Results.load(self.folder / out).songs) < len(list((self.folder / str(songs)).iterdir())):
            raise BenchError("The run left songs out, so its time is not that of the whole set.")
        return cost


def main(
    small: Annotated[bool, typer.Option(help="Songs of 20 and 10 s, to try it out.")] = False,
) -> None:
    """Measure the commands against their targets. At full size this needs 11 GB on the cache's disk."""
    paper_s, growth_s = SMALL_S if small else FULL_S
    with Cache.default().scratch() as folder:
        _build(folder, paper_s, growth_s)
        bench, pair = _Bench(folder), ("score", "reference.wav", "estimate.wav")
        typer.echo(f"{f'Songs of {paper_s} s (paper) or {growth_s} s':<40}{'wall s':>9}{'CPU s':>9}{'GB':>9}")
        usage = bench("--help", "--help", repeats=_REPEATS)
        bench("score, while Numba compiles", *pair, repeats=1, NUMBA_CACHE_DIR=str(folder / "numba"))
        score = bench("score", *pair, repeats=_REPEATS)
        paper = bench.run("two workers", "paper", "main", "--workers", 2)
        again = bench.run("again", "paper", "main", "--workers", 2)
        few, two, many = (bench.run("two workers", n, f"of-{n}", "--workers", 2) for n in (FEW, MAIN, MANY))
        one = bench.run("one worker", MAIN, "one", "--workers", 1)
        with LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as dask:
            bench.run("two Dask workers", MAIN, "dask", "--scheduler", dask.scheduler_address)
        tables = {(folder / out / "scores.csv").read_bytes() for out in ("one", f"of-{MAIN}", "dask")}
    slopes = (two.wall_s - few.wall_s) / (MAIN - FEW), (many.wall_s - two.wall_s) / (MANY - MAIN)
    speed_up, growth = one.wall_s / two.wall_s, many.memory_gb / few.memory_gb
    targets = {
        "The paper's set takes under 8 minutes": paper.wall_s < 480,
        "It takes under 15 s again": again.wall_s < 15,
        f"Time is linear, within 20%: {slopes[0]:.1f}, then {slopes[1]:.1f} s for each song": slopes[1]
        < 1.2 * slopes[0],
        f"Memory is flat, within 20%: {growth:.2f} times from the small set to the large": growth < 1.2,
        "One worker, two and Dask write the same scores.csv": len(tables) == 1,
        f"Two workers are at least 1.7 times as fast as one: {speed_up:.2f}": speed_up >= 1.7,
        "--help takes under 0.3 s": usage.wall_s < 0.3,
        "score takes under 3 s": score.wall_s < 3,
    }
    typer.echo("\nThe targets, which are meant for the full size on two idle cores:")
    for target, met in targets.items():
        typer.echo(f"{'met' if met else 'MISSED':<8}{target}")


if __name__ == "__main__":
    typer.run(main)
