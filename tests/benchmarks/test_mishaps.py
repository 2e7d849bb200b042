"""Runs that meet each other, a full disk, a damaged or trimmed cache, or Ctrl-C."""

import errno
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benchmarks import demo, runfolder
from benchmarks.execution import Listener
from benchmarks.private_paths import PrivatePaths
from benchmarks.run import run
from benchmarks.run.replay import open_run
from benchmarks.settings import load_settings
from immersiveflow.core.audio import load
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.layout import STEREO
from immersiveflow.core.results import Results
from reports.documents import documents
from tests.benchmarks.test_run import Copier, Recorder, go
from tests.conftest import BENCH
from tests.signals import noise

RUN = [*BENCH, "run", "--data", "data", "--metrics", "visqol", "--out", "run"]
NO_PATHS = PrivatePaths(settings={}, renders=[])


pytestmark = pytest.mark.usefixtures("no_figures")


def files(folder="run"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def whole_runs():
    """The results in the run folder and its earlier ones, each checked to lie beside its own table."""
    found = {path.parent: Results.load(path.parent) for path in Path("run").rglob("results.json")}
    for folder, results in found.items():
        assert (folder / "scores.csv").read_bytes().decode() == documents(results)["scores.csv"]
    return list(found.values())


def test_two_runs_share_a_cache_that_is_too_small_and_one_folder(songs, monkeypatch):
    monkeypatch.setenv("IMMERSIVEFLOW_CACHE_GB", "0")
    Path("bench.toml").write_text(
        '[commands.copy]\nargv = ["cp", "data/one.wav", "{output}", "--suffix={input}"]'
    )
    runs = [
        subprocess.Popen([*RUN, "--workers", "1", "--systems", systems], stderr=subprocess.PIPE, text=True)
        for systems in ("copy", "copy,stereo")
    ]
    said = "".join(process.communicate(timeout=120)[1] for process in runs)
    assert [process.returncode for process in runs] == [0, 0], said
    assert (said.count("held other results"), "over its bound" in said) == (1, True)
    one, two = sorted(whole_runs(), key=lambda results: results.systems)
    assert (one.systems, two.systems) == (("copy",), ("copy", "stereo"))
    assert (one.scores, one.renders) == (two.scores[: len(one.scores)], two.renders[:2])


def test_writers_of_one_folder_take_turns(songs):
    first = go("stereo")
    others = [replace(first, caveats=("note",) * n) for n in range(1, 5)]
    with ThreadPoolExecutor(len(others)) as pool:
        list(
            pool.map(
                partial(runfolder.write_run, paths=NO_PATHS, folder=Path("run"), listener=Listener()), others
            )
        )
    assert sorted(whole_runs(), key=lambda results: len(results.caveats)) == [first, *others]


@pytest.mark.parametrize("mishap", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_write_that_stops_leaves_the_earlier_results_in_place(songs, monkeypatch, mishap):
    def fail(path, content):
        if b"<html" in content:
            raise mishap
        return write_bytes(path, content)

    write_bytes = Path.write_bytes

    results, before = go("stereo"), files()
    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(type(mishap)):
        runfolder.write_run(replace(results, caveats=("new",)), NO_PATHS, Path("run"), Listener())
    assert files() == before


@pytest.mark.parametrize(("warm", "place"), [(False, "bench cache trim"), (True, "write elsewhere")])
def test_no_room_in_the_cache_or_the_run_folder(songs, warm, place):
    resource = pytest.importorskip("resource")
    expected = go("stereo")
    Path("run/report.html").unlink()  # so that there is something to write
    before = files()
    if not warm:
        Cache.default().clear()
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (5000, 5000))
    done = subprocess.run(
        [*RUN, "--workers", "1", "--systems", "stereo"], capture_output=True, text=True, preexec_fn=limit
    )
    assert (done.returncode, "Traceback" in done.stderr) == (3, False)
    assert re.search(r"File too large.?\nFinished work is kept.", done.stderr)
    assert place in done.stderr
    assert files() == before
    heard = Recorder()
    assert go("stereo", heard) == expected
    assert ("Scoring", 0, 2) not in heard.events


def test_a_damaged_cache_is_mentioned_and_changes_nothing(songs):
    again = partial(
        run, load_settings(data="data", metrics="visqol", workers=1), systems={"mine": Copier(False)}
    )
    first, heard = again().results, Recorder()
    for path, content in files("cache").items():
        path.write_bytes(content[:-1])
    assert again(listener=heard).results == first
    assert "Damaged entries in the cache" in str(heard.events)


@pytest.mark.skipif(os.name == "nt", reason="Ctrl-C is sent as a signal")
def test_ctrl_c_while_the_workers_start(songs):
    argv = [*RUN, "--workers", "2", "--systems", "stereo"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert process.stderr.readline().startswith("Reading references: 0/2")
        time.sleep(0.1)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        said = process.communicate(timeout=60)[1]
    assert (process.returncode, "Interrupted" in said, "Traceback" in said) == (130, True, False), said
    assert not list(Path("cache").rglob("lock"))


def test_a_run_trims_older_audio_and_the_demo_comes_back(monkeypatch, tmp_path):
    write_audio("stems/song/vocals.wav", noise(1.5, layout=STEREO))
    write_audio("data/other.wav", noise(1.5))
    monkeypatch.setattr(demo, "STEMS", tmp_path / "stems")
    monkeypatch.setenv("IMMERSIVEFLOW_CACHE_GB", "0.002")
    first = go("stereo", data=None)
    heard = load(open_run("run").output("stereo", "song")).samples
    assert "audio" in Cache.default().usage()
    go("stereo", out="later")
    assert "audio" not in Cache.default().usage()
    assert np.array_equal(load(open_run("run").output("stereo", "song")).samples, heard)
    listener = Recorder()
    assert go("stereo", listener, data=None) == first
    assert ("Scoring", 0, 1) not in listener.events
