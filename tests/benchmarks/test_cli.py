import csv
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.demo import SYSTEMS
from immersiveflow.core.audio import RATE, Audio
from immersiveflow.core.audiofile import read_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.layout import MONO, STEREO, SURROUND_714
from reports.documents import DOCUMENT_NAMES
from tests.benchmarks.visqol_pairs import PAIRS
from tests.conftest import BENCH
from tests.signals import noise, write_unlabelled


def documents(folder):
    return {name: Path(folder, name).read_bytes() for name in DOCUMENT_NAMES if Path(folder, name).exists()}


def test_demo_needs_no_network(bench, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "def refuse(event, _): assert event not in ('socket.connect', 'socket.getaddrinfo')\n"
        "sys.addaudithook(refuse)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = bench("demo", "--out", "run")
    assert "8 clips of 4 songs" in done.stdout
    assert "stem mixer" in done.stdout
    assert " left" in done.stderr
    rows = [
        row
        for row in csv.DictReader(Path("run/summary.csv").read_text().splitlines())
        if row["metric"] == "visqol"
    ]
    assert {row["system"] for row in rows} == {*SYSTEMS, "control-matrix", "control-remix"}
    assert "memory leak" not in done.stderr
    assert Path("run/stems.csv").exists()
    for row in rows:
        assert f"{float(row['value']):.3f}" in done.stdout


def test_mix_export_render_run_and_report(bench):
    for seed, stem in enumerate(("vocals", "other")):
        write_audio(f"stems/song/{stem}.wav", noise(2, seed, STEREO))
    bench("mix", "stems", "--out", "refs", "--style", "spread")
    Path("bench.toml").write_text(
        'data = "refs"\nsystems = ["passive", "mine", "wavdsp"]\nmetrics = "visqol"'
    )
    assert "renders/halo/song.wav" in bench("export", "--out", "stereo").stdout
    bench("upmix", "stereo/song.wav", "renders/mine/song.wav", "--system", "passive")
    assert "bench export" in bench("run", "--out", "run", code=3).stderr
    table = list(csv.reader(Path("run/table1.csv").read_text().splitlines()))
    assert np.allclose(np.float64(table[1][2:14]), np.float64(table[2][2:14]), atol=1e-4)
    assert table[3][1:14] == ["wavdsp", *[""] * 12]

    written = documents("run")
    for folder in ("refs", "renders", "cache"):
        shutil.rmtree(folder)
    for name in written:
        Path("run", name).unlink()
    assert "Table 1" in bench("report", "run").stdout
    assert documents("run") == written


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_to_identical_tables(bench, stop):
    for seed in range(8):
        write_audio(f"data/{seed}.wav", noise(2, seed))
    arguments = [
        "run",
        "--systems",
        "passive,kraft-zoelzer",
        "--metrics",
        "visqol",
        "--data",
        "data",
        "--workers",
        "2",
    ]
    process = subprocess.Popen([*BENCH, *arguments, "--out", "run"], stderr=subprocess.PIPE, text=True)
    while not process.stderr.readline().startswith("Scoring: 1/8"):
        assert process.poll() is None
    process.send_signal(stop)
    said = process.communicate(timeout=60)[1]  # returns only once no worker holds the pipe
    assert "Traceback" not in said
    assert not Path("run").exists()
    resumed = bench(*arguments, "--out", "run").stderr
    assert "Scoring: 0/" in resumed
    assert "Scoring: 0/8" not in resumed
    Cache.default().clear()
    bench(*arguments, "--out", "whole")
    assert documents("run") == documents("whole")


def test_score_prints_only_json(bench):
    make, expected = PAIRS["a second cut out"]
    for name, samples in zip("ab", make(), strict=True):
        write_audio(f"{name}.wav", Audio([samples], RATE, MONO))
    assert json.loads(bench("score", "a.wav", "b.wav", "--json").stdout) == [
        {"metric": "visqol", "channel": "C", "value": pytest.approx(expected, abs=1e-5), "status": "ok"}
    ]


def test_score_asks_for_the_order(bench, tmp_path):
    write_audio("a.wav", noise(1))
    write_unlabelled(tmp_path / "b.wav", noise(1), "film")
    assert "--order film" in bench("score", "a.wav", "b.wav", code=2).stderr
    lines = bench("score", "a.wav", "b.wav", "--order", "film", "--metrics", "visqol").stdout.splitlines()
    assert [line.split() for line in lines] == [
        ["visqol", name, "4.7321", "ok"] for name in SURROUND_714.names
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("score full.wav stereo.wav", "never mixed down"),
        ("score stereo.wav missing.wav", "missing.wav cannot be read"),
        ("upmix full.wav out.wav", "not stereo"),
        ("upmix stereo.wav stereo.wav", "is the input"),
        ("upmix stereo.wav out.flac", "ends in .wav"),
        ("upmix stereo.wav out.wav --system halo", "folder of renders"),
        ("report .", "not a run folder"),
        ("run --systems stereo --config missing.toml", "missing.toml cannot be read"),
    ],
)
def test_wrong_input_is_a_message_and_exit_code_2(bench, arguments, cause):
    write_audio("stereo.wav", noise(1, layout=STEREO))
    write_audio("full.wav", noise(1))
    assert cause in bench(*arguments.split(), code=2).stderr
    assert sorted(path.name for path in Path().glob("*.*")) == ["full.wav", "stereo.wav"]
    assert read_audio("stereo.wav").layout == STEREO


def test_list_says_what_can_run(bench, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    write_audio("renders/wavdsp/song.wav", noise(1))
    states = {line.split()[0]: line.split()[1] for line in bench("list").stdout.splitlines() if " " in line}
    assert [states[name] for name in ("passive", "halo", "wavdsp", "visqol")] == [
        "ready",
        "cannot",
        "ready",
        "ready",
    ]


def test_cache_info_and_clear(bench):
    Cache.default().put("scores", "key", 1)
    assert str(Cache.default().root) in bench("cache", "info").stdout
    bench("cache", "clear")
    assert Cache.default().get("scores", "key") is None


def test_help_imports_nothing_heavy():
    code = "import sys, benchmarks.cli; print({'numpy', 'pydantic', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
