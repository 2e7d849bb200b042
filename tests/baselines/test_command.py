import sys
import time
from pathlib import Path

import numpy as np
import pytest

from baselines.command import Command, FfmpegSurround
from immersiveflow.core.alignment import estimate_delay
from immersiveflow.core.audio import load
from immersiveflow.core.cache import Cache
from immersiveflow.core.errors import RenderError, UnavailableError
from immersiveflow.core.layout import STEREO, SURROUND_71
from tests.signals import level_db, noise

STEREO_IN = noise(2, layout=STEREO)


def script(code, *words, **settings):
    Path("tool.py").write_text(f"import pathlib, shutil, subprocess, sys, time\n{code}")
    return Command((sys.executable, "tool.py", "{input}", "{output}", *words), **settings)


def test_arguments_reach_the_program_as_typed_and_its_files_are_removed():
    word = "$(touch x); `a` *.wav {other} > b"
    command = script("shutil.copy(*sys.argv[1:3]); pathlib.Path('seen').write_text(sys.argv[3])", word)
    assert np.array_equal(load(command.upmix(STEREO_IN)).samples, STEREO_IN.samples)
    assert Path("seen").read_text() == word
    assert Cache.default().usage() == {}


@pytest.mark.parametrize(
    ("code", "cause"), [("sys.exit('no licence')", "exit code 1.*no licence"), ("pass", "wrote no file")]
)
def test_a_failure_names_its_cause(code, cause):
    with pytest.raises(RenderError, match=cause):
        script(code).upmix(STEREO_IN)


@pytest.mark.parametrize("process_groups", [True, False])
def test_the_time_limit_also_stops_what_the_program_started(monkeypatch, process_groups):
    if not process_groups:
        monkeypatch.delattr("os.killpg", raising=False)
    child = "import pathlib, time; time.sleep(1.5); pathlib.Path('survived').touch()"
    with pytest.raises(RenderError, match=r"time limit of 0\.5 s"):
        script(f"subprocess.run([sys.executable, '-c', {child!r}])", timeout_s=0.5).upmix(STEREO_IN)
    time.sleep(1.5)
    assert not Path("survived").exists()


def test_the_fingerprint_follows_the_files_that_decide_the_output(tmp_path):
    for folder in ("mine.vst3", "weights"):
        (tmp_path / folder).mkdir()
    command = script("pass", "--plugin=mine.vst3", depends=(tmp_path / "weights",))
    prints = [command.fingerprint(), command.fingerprint()]
    for name in ("tool.py", "imported.py", "mine.vst3/binary", "weights/a"):
        (tmp_path / name).write_text("edited")
        prints.append(command.fingerprint())
    assert prints[0] == prints[1]
    assert len(set(prints)) == 5


@pytest.mark.parametrize(
    ("python", "library"),
    [("bin/python.exe", "lib/python3.11"), ("Scripts/python.exe", "Lib"), ("python.exe", "Lib")],
)
def test_the_fingerprint_follows_a_module_and_the_packages_of_its_environment(tmp_path, python, library):
    (tmp_path / "env" / python).parent.mkdir(parents=True)
    (tmp_path / "env" / python).touch(0o755)
    command = Command((f"env/{python}", "-m", "mine.cli", "{input}", "{output}"), depends=())
    prints = {command.fingerprint()}
    for name in (
        "mine/deep/model.py",
        "mine.py",
        f"env/{library}/site-packages/upmixer-2.dist-info/RECORD",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("new")
        prints.add(command.fingerprint())
    assert len(prints) == 4


def test_a_missing_program_is_unavailable(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UnavailableError, match="ffmpeg was not found"):
        FfmpegSurround().fingerprint()


def test_ffmpeg_surround_is_on_time_and_whole(program):
    program("ffmpeg")
    output = FfmpegSurround().upmix(STEREO_IN)
    assert (output.layout, output.frames) == (SURROUND_71, STEREO_IN.frames)
    assert estimate_delay(STEREO_IN, output) == 0
    assert level_db(load(output).samples[:, -1000:]) > -70
    assert FfmpegSurround().fingerprint().startswith("ffmpeg version")
