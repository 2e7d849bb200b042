import os
import re
import subprocess
import sys
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from baselines.command import FfmpegSurround
from baselines.folder import RenderFolder
from benchmarks.execution import Listener
from benchmarks.export import export
from benchmarks.registry.systems import find_system
from benchmarks.run import run
from benchmarks.run.replay import open_run
from benchmarks.settings import load_settings
from benchmarks.single import score
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import AudioFile, read_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import AmbiguousOrderError, InputError
from immersiveflow.core.layout import STEREO, SURROUND_51, SURROUND_714
from immersiveflow.core.resample import resampled
from immersiveflow.core.results import Results
from immersiveflow.core.weights import WeightStore
from tests.signals import changed, noise, write_unlabelled

CEILING = pytest.approx(4.7321, abs=1e-4)
TOOL = """
import sys, numpy, soundfile
stereo, rate = soundfile.read(sys.argv[1])
soundfile.write(sys.argv[2], numpy.pad(numpy.tile(stereo, 6) * GAIN, ((100, 0), (0, 0))), rate, "FLOAT")
open("calls", "a").write("x")
"""

pytestmark = pytest.mark.usefixtures("no_figures")


class Recorder(Listener):
    def __init__(self):
        self.events = []

    def progress(self, step, done, total, left_s):
        self.events.append((step, done, total))

    def notice(self, message):
        self.events.append(message)


def go(systems, listener=None, **flags):
    settings = load_settings(
        **{"systems": systems, "data": "data", "metrics": "visqol", "workers": 1, "out": "run", **flags}
    )
    return run(settings, listener=listener).results


def renders(songs, name="mine", change=lambda audio: audio):
    for song, audio in songs.items():
        write_audio(f"renders/{name}/{song}.wav", change(audio))


def row(results, system):
    return [cell.value for cell in results.summary if cell.system == system]


def test_a_run_scores_what_score_does_and_reads_back(songs):
    renders(songs, change=lambda audio: changed(audio, audio.samples + noise(1.5, 9).samples))
    results = go("mine")
    pairs = [
        [v.value for v in score(f"data/{song}.wav", f"renders/mine/{song}.wav", ["visqol"])] for song in songs
    ]
    assert row(results, "mine") == pytest.approx(np.mean(pairs, axis=0), abs=1e-12)
    assert max(row(results, "mine")) < 4.6
    assert results.complete
    assert Results.load("run") == results


def test_each_clip_is_scored_against_its_own_span():
    audio = noise(21)
    write_audio("data/long.wav", audio)
    audio["C"][10 * RATE :] = 0
    renders({"long": audio})
    centre = [(s.clip, s.value, s.status) for s in go("mine").scores if s.channel == "C"]
    assert centre == [(0, CEILING, "ok"), (1, 1.0, "silent_output")]


@pytest.mark.parametrize("delay", [777, -78])
def test_a_delay_is_removed_and_a_gain_only_reported(songs, delay):
    renders(songs, change=lambda audio: changed(audio, audio.read(-delay, audio.frames + RATE) / 2))
    results = go("mine")
    assert [r.delay_samples for r in results.renders] == [delay] * 2
    assert [r.gain_db for r in results.renders] == pytest.approx([-6.02] * 2, abs=0.02)
    assert np.array_equal(
        open_run("run").output("mine", "one").read(100, RATE), songs["one"].read(100, RATE) / 2
    )


def test_an_unclear_delay_is_left(songs):
    renders(songs, change=lambda _: noise(1.5, 7))
    assert [r.delay_samples for r in go("mine").renders] == [None, None]
    assert "no clear delay in 2 songs" in Path("run/table1.md").read_text()


def test_another_rate_and_a_smaller_layout(songs):
    renders(songs, change=lambda audio: resampled(Audio(audio.samples[:6], RATE, SURROUND_51), 96_000))
    results = go("mine")
    assert min(row(results, "mine")[:6]) > 4.7
    assert [cell.status for cell in results.summary] == ["ok"] * 6 + ["silent_output"] * 6
    assert (results.renders[0].rate, results.renders[0].silent_channels) == (96_000, SURROUND_714.names[6:])


def test_names_match_in_any_case_and_unicode_form():
    write_audio("data/Café.wav", noise(1))
    write_audio(unicodedata.normalize("NFD", "renders/mine/CAFÉ.WAV"), noise(1))
    for junk in ("data/._Café.wav", "data/.DS_Store", "data/notes.txt"):
        Path(junk).write_text("junk")
    assert row(go("mine"), "mine") == [CEILING] * 12


def test_orders(songs, tmp_path):
    for song, audio in songs.items():
        write_unlabelled(tmp_path / f"renders/bare/{song}.wav", audio, "film")
    renders(songs, "labelled")
    renders(
        songs, "false", lambda audio: changed(audio, audio.samples[[0, 1, 2, 3, 6, 7, 4, 5, 8, 9, 10, 11]])
    )
    with pytest.raises(AmbiguousOrderError):
        go("labelled,bare")
    assert not Path("run").exists()
    results = go("labelled,bare,false", order=["film", "false=sides-first"])
    assert [cell.value for cell in results.summary] == [CEILING] * 36
    assert (
        "false: fold-down gain +0.0 dB, left as it is; read as sides-first, as given, against its labels"
        in (Path("run/table1.md").read_text())
    )


def test_a_missing_folder_is_a_hole_announced_before_the_work(songs):
    heard = Recorder()
    results = go("halo,stereo", heard)
    assert "halo was not run" in heard.events[0]
    assert "bench export" in heard.events[0]
    assert [(c.value, c.status) for c in results.summary[:12]] == [(None, "not_run")] * 12
    assert {s.status for s in results.scores if s.system == "halo"} == {"not_run"}
    assert [cell.n for cell in results.summary[12:]] == [2] * 12
    assert not results.complete


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (Path.unlink, "There is no .*two.wav"),
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "truncated"),
        (
            lambda path: path.write_bytes(path.read_bytes()[:-4] + np.float32("nan").tobytes()),
            "NaN in channel Rtb",
        ),
        (lambda path: write_audio(path, noise(0.2)), "lacks 1.300 s"),
        (lambda path: write_audio(path, noise(1.5, layout=STEREO)), "only the channels L R"),
        (lambda path: path.with_suffix(".flac").touch(), "same song name"),
    ],
)
def test_a_bad_render_costs_every_system_that_song_only(songs, spoil, cause):
    renders(songs)
    spoil(Path("renders/mine/two.wav"))
    results = go("stereo,mine")
    [problem] = results.problems
    assert (problem.system, problem.song, problem.status) == ("mine", "two", "failed")
    assert re.search(cause, problem.message)
    assert {cell.n for cell in results.summary} == {1}
    assert row(results, "stereo") == [
        s.value for s in results.scores if (s.system, s.song) == ("stereo", "one")
    ]


def test_a_bad_reference_is_listed_and_the_rest_runs(songs):
    Path("data/broken.wav").write_text("not audio")
    results = go("stereo")
    assert [problem.song for problem in results.problems] == ["broken"]
    assert [song.name for song in results.songs] == ["one", "two"]


def test_a_silent_reference_is_marked_left_out_and_counted(songs):
    songs["two"]["Ltb"][:] = 0
    write_audio("data/two.wav", songs["two"])
    results = go("passive")
    heard, silent = (s for s in results.scores if s.channel == "Ltb")
    assert (silent.value, silent.status) == (CEILING, "silent_reference")
    assert [(c.value, c.n) for c in results.summary if c.channel == "Ltb"] == [(heard.value, 1)]
    assert "left out of the means: Ltb 1." in Path("run/table1.md").read_text()


def test_a_repeat_reads_no_audio_and_a_new_system_costs_only_itself(songs, monkeypatch):
    renders(songs)
    first, heard = go("passive,mine"), Recorder()
    with monkeypatch.context() as patch:
        patch.setattr(AudioFile, "read", None)
        assert go("passive,mine", heard) == first
    assert heard.events == []
    before = Cache.default().usage()["scores"][0]
    Path("renders/mine").rename("renders/renamed")
    assert row(go("passive,renamed,stereo"), "renamed") == row(first, "mine")
    assert Cache.default().usage()["scores"][0] == before * 3 // 2


def test_a_render_replaced_under_the_same_name_size_and_date_is_scored_again(songs):
    renders(songs)
    renders(songs, "worse", lambda audio: changed(audio, audio.samples + noise(1.5, 9).samples))
    first, path = go("mine"), Path("renders/mine/one.wav")
    stat = path.stat()
    path.write_bytes(Path("renders/worse/one.wav").read_bytes())
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    second = go("mine")
    assert max(row(second, "mine")) < min(row(first, "mine"))
    assert second.signature_id != first.signature_id
    assert (Results.load("run"), Results.load("run/earlier/1")) == (second, first)


def test_worker_count_and_cache_change_nothing(songs):
    one = go("avendano-jot,passive")
    Cache.default().clear()
    assert go("avendano-jot,passive", workers=2) == one
    assert not Path("run/earlier").exists()


def test_a_command_with_depends_runs_once_a_song_until_its_script_changes(songs):
    commands = {"tool": {"argv": [sys.executable, "tool.py", "{input}", "{output}"], "depends": []}}
    gains = []
    for gain in (1, 1, 0.1):
        Path("tool.py").write_text(TOOL.replace("GAIN", str(gain)))
        record = go("tool", commands=commands, order="sides-first").renders[0]
        gains.append(record.gain_db)
    assert record.delay_samples == 100
    assert gains == pytest.approx([gains[0], gains[0], gains[0] - 20])
    assert Path("calls").read_text() == "x" * 4
    Cache.default().clear()
    with pytest.raises(InputError, match="changed or gone"):
        open_run("run").output("tool", "one")
    assert Path("calls").read_text() == "x" * 4


@dataclass
class Copier:
    on_demand: bool
    gain: float = 1.0

    def fingerprint(self):
        return f"copier {self.gain}"

    def upmix(self, stereo):
        return Audio(np.tile(load(stereo).samples, (6, 1)) * self.gain, stereo.rate, SURROUND_714)


def test_a_replay_renders_evicted_audio_again(songs):
    go("immersiveflow")
    before = load(open_run("run").output("immersiveflow-mask", "one")).samples
    Cache.default().clear()
    assert np.array_equal(load(open_run("run").output("immersiveflow-mask", "one")).samples, before)


def test_systems_from_python(songs):
    systems = {
        "stored": Copier(False),
        "lazy": Copier(True),
        "bad": Copier(True, np.nan),
        "worse": Copier(False, np.nan),
    }
    results = run(load_settings(data="data", metrics="visqol", workers=1), systems=systems).results
    assert row(results, "stored") == row(results, "lazy") != [None] * 12
    assert {(p.system, "NaN" in p.message) for p in results.problems} == {("bad", True), ("worse", True)}
    assert Results.load(f"runs/{results.signature_id}") == results


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"systems": ""}, "Name the systems"),
        ({"systems": "pasive"}, "no system 'pasive'.*passive.*bench export"),
        ({"systems": "stereo,stereo"}, "twice"),
        ({"systems": "passive=data"}, "built-in"),
        ({"systems": "renders/mine"}, "mine=renders/mine"),
        ({"systems": "Halo", "commands": {"Halo": {"argv": ["x", "{input}", "{output}"]}}}, "Only renders"),
        ({"metrics": "pesq"}, "no metric 'pesq'"),
        ({"order": "hallo=film"}, "not a system"),
        ({"data": "nowhere"}, "not a folder"),
        ({"data": "."}, "holds no audio"),
        ({"workers": 0}, "from 1 to"),
        ({"out": "data/one.wav/run"}, "not a folder"),
    ],
)
def test_wrong_input_does_nothing(songs, flags, cause):
    with pytest.raises(InputError, match=cause):
        go(**{"systems": "stereo", **flags})
    assert not Path("run").exists()


def test_a_run_does_not_write_over_foreign_files(songs):
    Path("report.html").write_text("mine")
    with pytest.raises(InputError, match="not from a run"):
        go("stereo", out=".")
    assert Path("report.html").read_text() == "mine"


def test_export_writes_the_inputs_of_a_split_and_spares_references(songs):
    [path], problems = export(load_settings(data="data", split="test", workers=1), "stereo")
    assert np.array_equal(read_audio(path).samples, load(downmix(songs[path.stem])).samples)
    assert problems == []
    assert [song.name for song in go("stereo", split="test").songs] == [path.stem]
    with pytest.raises(InputError, match="not written by this command"):
        export(load_settings(data="data"), "data")
    assert np.array_equal(read_audio("data/one.wav").samples, songs["one"].samples)


def test_a_replay_gives_what_was_scored_or_refuses(songs):
    renders(songs)
    go("stereo,mine,halo")
    replay = open_run("run")
    assert (replay.systems, replay.songs, len(replay.clips("one"))) == (["stereo", "mine"], ["one", "two"], 1)
    assert np.array_equal(
        load(replay.output("stereo", "two")).samples[:2], load(downmix(songs["two"])).samples
    )
    write_audio("renders/mine/one.wav", songs["two"])
    write_audio("data/two.wav", songs["one"])
    with pytest.raises(InputError, match="output of mine for one has changed"):
        open_run("run").output("mine", "one")
    with pytest.raises(InputError, match="reference two has changed"):
        open_run("run").reference("two")


def test_the_recipe_in_the_docs_runs_as_a_plain_script(songs):
    Path("data").rename("refs")
    manual = (Path(__file__).parents[2] / "docs/systems.md").read_text()
    Path("recipe.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    results = Results.load(subprocess.check_output([sys.executable, "recipe.py"], text=True).split()[0])
    assert (results.systems, results.complete) == (("passive", "mine"), True)


def test_an_installed_plug_in_has_a_name_but_not_a_commercial_one(songs, tmp_path, monkeypatch):
    info = tmp_path / "site/theirs-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: theirs\nVersion: 1")
    target = "baselines.command:FfmpegSurround"
    (info / "entry_points.txt").write_text(f"[immersiveflow.systems]\ntheirs = {target}\nhalo = {target}")
    monkeypatch.syspath_prepend(info.parent)
    assert find_system("theirs", load_settings(), WeightStore()).system == FfmpegSurround()
    assert find_system("halo", load_settings(), WeightStore()).folder == RenderFolder(
        tmp_path / "renders/halo"
    )
