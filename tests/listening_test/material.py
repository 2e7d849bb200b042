"""Generated songs, simulated ratings and a real server for the tests of the listening test."""

import csv
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import soundfile

from immersiveflow.core.layout import LAYOUTS, STEREO
from listening_test.plan import CONFIGS
from listening_test.ratings import Ratings, Trial
from listening_test.stimuli import Song
from tests.conftest import BENCH
from tests.signals import noise

AWKWARD = "a_b & <i>50%"
SYSTEMS = ("halo", AWKWARD)
TOKEN = "0123456789abcdef" * 2


def song(name, seed, seconds=2, systems=SYSTEMS, layout="7.1.4"):
    """Independent noise for every system, at very different levels."""
    outputs = {
        system: noise(seconds, 100 * seed + n, LAYOUTS[layout], level=0.1 ** min(n, 2))
        for n, system in enumerate(systems, 1)
    }
    return Song(name, noise(seconds, 100 * seed, LAYOUTS[layout]), outputs)


def stereo_song(name, seed):
    """A song with no reference, and one system's 5.1."""
    return replace(song(name, seed, systems=["x"], layout="5.1"), reference=noise(2, seed, STEREO))


def stimulus(folder, plan, item, condition):
    return soundfile.read(folder / CONFIGS / plan.audio(item, condition), dtype="float32")[0].T


def simulated(means, listeners=14, songs=10, seed=0):
    """Scores with listener and song effects for each system, a sound reference, and sound anchors."""
    rng = np.random.default_rng(seed)
    shape = (listeners, songs)
    scores = {
        name: mean + rng.normal(0, 4, (listeners, 1)) + rng.normal(0, 4, songs) + rng.normal(0, 12, shape)
        for name, mean in means.items()
    }
    controls = {"reference": 100, "anchor70": 45, "anchor35": 20}
    trials = (
        Trial(
            f"L{i:02}",
            f"song{j}",
            controls | {name: float(round(min(max(s[i, j], 0), 100))) for name, s in scores.items()},
            "30000",
        )
        for i, j in np.ndindex(shape)
    )
    return Ratings("simulated", tuple(trials))


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@contextmanager
def served(folder, port=0, printed=None):
    """``bench listen serve`` and its address. The process is killed on leaving, with no time to tidy up."""
    command = [*BENCH, "listen", "serve", str(folder), "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()
            if printed is not None:
                printed += process.stdout.read().splitlines()
