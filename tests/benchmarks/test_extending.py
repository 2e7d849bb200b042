import csv
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from immersiveflow.core.audiofile import read_audio
from immersiveflow.core.layout import SURROUND_714
from tests.signals import noise

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text()
FILES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))


def install(folder):
    """What an editable install leaves, without a build tool or a network."""
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    (info := folder / "myplugins-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: myplugins\nVersion: 1.0")
    with (info / "entry_points.txt").open("w") as file:
        for group, entries in project["entry-points"].items():
            file.writelines([f"[{group}]\n", *(f"{name} = {target}\n" for name, target in entries.items())])


def test_the_recipes_import_only_the_core():
    imported = re.findall(r"^(?:from|import) ([\w.]+)", "".join(FILES.values()), re.MULTILINE)
    outside = {name for name in imported if not name.startswith("immersiveflow.core.")}
    assert {name.partition(".")[0] for name in outside} - sys.stdlib_module_names == {"numpy"}


def test_the_recipes_run(bench, tmp_path, monkeypatch):
    for folder in ("myplugins", "arrays"):
        Path(folder).mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    install(tmp_path / "myplugins")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "myplugins"))
    for seed in range(2):
        np.save(f"arrays/{seed}.npy", noise(1.5, seed, rate=44_100).samples)
    convert, run = (
        line.split()[1:] for line in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)[-1].splitlines()
    )

    subprocess.run([sys.executable, *convert], check=True)
    assert np.array_equal(read_audio("refs/0.wav")["C"], np.load("arrays/0.npy")[10])
    bench(*run, "--workers", 2)
    cells = {
        (row["system"], row["channel"]): (float(row["value"]), row["status"])
        for row in csv.DictReader(Path("runs/mine/summary.csv").read_text().splitlines())
        if row["metric"] == "level_error_db"
    }
    assert {cells["control-reference", name] for name in SURROUND_714.names} == {(0, "ok")}
    assert cells["wide", "L"] == (pytest.approx(6, abs=3), "ok")  # the fold-down of six channels of noise
    assert (cells["wide", "Lss"][1], cells["wide", "Ltf"][1]) == ("ok", "silent_output")
