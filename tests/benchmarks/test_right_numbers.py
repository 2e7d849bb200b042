"""Ways in which a run could end with a wrong number, or let one failure spoil the rest."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import soundfile

from benchmarks import evaluate, score
from benchmarks.demo import STEMS
from benchmarks.mixer.mix import open_stems
from benchmarks.mixer.scene import scene
from benchmarks.registry import metrics
from immersiveflow.core.audio import RATE, load
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.digest import code_digest
from immersiveflow.core.errors import AmbiguousOrderError, InputError
from immersiveflow.core.metric import Quantity, Value
from immersiveflow.core.resample import resampled
from tests.signals import changed, noise

TOOL = """
import pathlib, sys, numpy, soundfile
stereo, rate = soundfile.read(sys.argv[1])
gain = float(pathlib.Path("model/gain.txt").read_text())
soundfile.write(sys.argv[2], numpy.tile(stereo, 6) * gain, rate, "FLOAT")
"""


def go(systems, metrics="spatial", **flags):
    return evaluate("data", systems, metrics, workers=1, **flags)


def tool(*words, **settings):
    Path("tool.py").write_text(TOOL)
    Path("model").mkdir(exist_ok=True)
    Path("model/gain.txt").write_text("0.01")
    return {"tool": {"argv": [sys.executable, "tool.py", "{input}", "{output}", *words], **settings}}


@pytest.mark.parametrize(
    ("words", "promise"), [([], {}), (["model"], {"depends": []}), ([], {"depends": ["model"]})]
)
def test_a_command_is_never_scored_from_stale_output(words, promise):
    write_audio("data/one.wav", noise(1))
    commands = tool(*words, order="sides-first", **promise)
    before = go("tool", commands=commands).renders[0].gain_db
    Path("model/gain.txt").write_text("0.10")
    assert go("tool", commands=commands).renders[0].gain_db == pytest.approx(before + 20)


def test_a_command_without_labels_is_named_with_the_fix(songs):
    with pytest.raises(AmbiguousOrderError, match=r'(?s)\[commands.tool\].*order = "film"') as caught:
        go("tool", commands=tool())
    assert "bench channels" not in str(caught.value)


def music(name, seed=0):
    stems = {stem: load(resampled(file), 0, 3 * RATE) for stem, file in open_stems(STEMS / name).items()}
    mix = load(scene(stems, seed))
    return changed(mix, mix.samples / 4)


def test_copies_count_once_and_another_mix_is_no_copy():
    song = music("feelings")
    write_audio("data/song.wav", song)
    write_audio("data/another mix.wav", music("feelings", 1))
    write_audio("data/the same.wav", song)
    write_audio("data/quieter and late.wav", changed(song, song.read(-7777, song.frames) / 3))
    soundfile.write("data/a CD.wav", load(resampled(song, 44_100)).samples.T, 44_100, "PCM_16", format="WAV")
    results = go("stereo", order="sides-first")
    assert [song.name for song in results.songs] == ["another mix", "song"]
    assert "song counts once. Left out as copies of it: a CD, quieter and late, the same." in results.caveats
    assert {cell.n for cell in results.summary} == {2}


@pytest.mark.parametrize("spoiled", ["data/song.wav", "renders/mine/song.wav"])
def test_shaped_dither_stops_a_run_unless_it_is_allowed(program, spoiled):
    for path in ("data/song.wav", "renders/mine/song.wav", "float.wav"):
        write_audio(path, music("feelings"))
    sox = [program("sox"), "float.wav", "-b", "16", "-e", "signed", spoiled, "dither", "-s"]
    subprocess.run(sox, check=True, capture_output=True)
    for call in (
        lambda: go("mine", order="rears-first"),
        lambda: score("float.wav", spoiled, order="rears-first"),
    ):
        with pytest.raises(InputError, match=f"{spoiled} holds noise-shaped dither.*--allow-dither"):
            call()
    results = go("mine", order="rears-first", allow_dither=True)
    assert [results.songs[0].noisy, results.renders[0].noisy] == ["data" in spoiled, "mine" in spoiled]


def test_clipping_is_recorded():
    song = music("feelings")
    write_audio("data/song.wav", song)
    write_audio("renders/hot/song.wav", changed(song, np.clip(song.samples * 40, -1, 1)))
    results = go("hot")
    assert (results.songs[0].clipped_samples, results.renders[0].clipped_samples > 1000) == (0, True)


@dataclass
class Peak:
    """A plug-in metric, with a fault of choice."""

    fault: str
    quantities = (Quantity("peak", "Peak", higher_is_better=False),)

    def fingerprint(self):
        if self.fault == "fingerprint":
            raise RuntimeError("the download broke")
        return f"peak {self.fault}"

    def score(self, reference, estimates):
        if self.fault == "silence" and not all(estimate.samples.any() for estimate in estimates):
            raise ZeroDivisionError("silence")
        names = reference.layout.names[: 11 if self.fault == "channel" else 12]
        return [[Value("peak", name, estimate[name].max()) for name in names] for estimate in estimates]


@pytest.mark.parametrize(
    ("fault", "problems", "scored"),
    [
        ("", set(), {"control-reference", "control-silence"}),  # its values are NumPy's float32
        ("silence", {("control-silence", "ZeroDivisionError: silence")}, {"control-reference"}),
        ("fingerprint", {("", "RuntimeError: the download broke")}, set()),
        (
            "channel",
            {(f"control-{s}", "It gave no value of peak for channel Rtb.") for s in ("reference", "silence")},
            set(),
        ),
    ],
)
def test_a_metric_that_fails_costs_only_what_it_failed_on(songs, monkeypatch, fault, problems, scored):
    installed = metrics._installed
    monkeypatch.setattr(metrics, "_installed", lambda r: installed(r) | {"peak": ("", lambda: Peak(fault))})
    results = go("control-reference,control-silence", "peak,spatial")
    assert {(p.system, p.message.partition(" (")[0]) for p in results.problems} == problems
    cells = results.to_frame().dropna(subset="value")
    assert set(cells.query("metric == 'peak'").system) == scored
    assert len(cells.query("metric == 'energy_error_db'")) == 24


def test_score_takes_its_weights_from_the_settings_file(songs, bench):
    Path("bench.toml").write_text('weights = "my weights"')
    assert "my weights is not a folder" in bench("score", "data/one.wav", "data/two.wav", code=2).stderr


def test_a_code_digest_follows_subfolders_and_ignores_prose(tmp_path):
    digests = []
    for n, text in enumerate(('"""Old."""\ngain = 1', '"""New."""\ngain = 1  # why', '"""New."""\ngain = 2')):
        (tmp_path / f"{n}/deep").mkdir(parents=True)
        (tmp_path / f"{n}/deep/module.py").write_text(text)
        digests.append(code_digest(tmp_path / str(n)))
    assert digests[0] == digests[1] != digests[2]
