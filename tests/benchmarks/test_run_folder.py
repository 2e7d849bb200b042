"""What a run folder keeps, what it gives away, and that those of release 0.2.0 still open."""

import base64
import gzip
import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import soundfile

from benchmarks import evaluate, load_results, runfolder
from benchmarks.run.replay import open_run
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO
from immersiveflow.core.loudness import loudness_lufs
from immersiveflow.core.results import REFERENCE, Rating
from tests.signals import changed, noise

FORMAT_1 = Path(__file__).with_name("format_1")

pytestmark = pytest.mark.usefixtures("no_figures")


def go(systems, data="data"):
    return evaluate(data, systems, "visqol", out="run", workers=1)


def test_the_shared_files_hold_no_music_and_no_path(songs, tmp_path, monkeypatch):
    write_audio("secret client/bounces/one.wav", songs["one"])
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    commands = {"tool": {"argv": [str(tmp_path / "secret client/tool"), "--key=1234", "{input}", "{output}"]}}
    systems = [f"mine={tmp_path}/secret client/bounces", "halo", "tool"]
    results = evaluate(tmp_path / "data", systems, "visqol", out="run", workers=1, commands=commands)
    [mp3] = {audition.mp3s[REFERENCE] for audition in results.auditions}
    assert "There is no bounces/two.wav" in str(results.problems)
    for path in Path("run").glob("*.*"):
        text = path.read_text(encoding="utf-8")
        private = [mp3[1000:1040], tmp_path.name, "secret client", "key=1234"]
        assert path.name == "paths.json" or not [part for part in private if part in text], path
    audio = results.auditions[0].file_name(REFERENCE)
    assert audio in Path("run/report.html").read_text(encoding="utf-8")
    assert Path("run", audio).read_bytes() == base64.b64decode(mp3)

    runfolder.report("run", standalone="one page.html")
    assert mp3 in Path("one page.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="not written by this command"):
        runfolder.report("run", standalone="run/report.html")
    shutil.rmtree("run/audio")
    assert runfolder.report("run").summary == results.summary
    with pytest.raises(InputError, match="audio is missing"):
        runfolder.report("run", standalone="one page.html")


@pytest.mark.parametrize("again", [lambda: go("stereo"), lambda: runfolder.report("run")])
def test_an_edited_table_is_kept(songs, again):
    go("stereo")
    table = Path("run/table1.tex").read_bytes()
    Path("run/table1.tex").write_text("my edits")
    again()
    assert [(path.name, path.read_text()) for path in Path("run/earlier/1").iterdir()] == [
        ("table1.tex", "my edits")
    ]
    assert Path("run/table1.tex").read_bytes() == table


def test_ratings_stay_with_the_audio_that_was_rated(songs):
    for name, audio in songs.items():
        write_audio(f"renders/mine/{name}.wav", audio)
    go("stereo,mine")
    ratings = [Rating(system, song, 0, 50.0, 3) for system in ("stereo", "mine") for song in songs]
    runfolder.save_ratings(Path("run"), ratings)
    write_audio("renders/mine/two.wav", changed(songs["two"], songs["two"].samples / 2))
    go("stereo,mine,control-silence")
    assert list(load_results("run").ratings) == ratings[:3]
    assert list(load_results("run/earlier/1").ratings) == ratings


def test_the_clip_to_hear_is_the_one_with_the_worst_speaker(songs):
    write_audio("renders/mine/one.wav", changed(songs["one"], songs["one"].samples + noise(1.5, 9).samples))
    songs["two"]["Rrs"][:] = 0
    write_audio("renders/mine/two.wav", songs["two"])
    results = go("mine")
    means = results.to_frame("scores").groupby("song").value.mean()
    [audition] = results.auditions
    assert means["one"] < means["two"]
    assert (audition.song, audition.speakers, audition.means) == ("two", {"mine": "Rrs"}, {"mine": 1.0})
    for mp3 in audition.mp3s.values():
        heard = Audio(soundfile.read(io.BytesIO(base64.b64decode(mp3)))[0].T, RATE, STEREO)
        assert loudness_lufs(heard) == pytest.approx(-23, abs=1.5)


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format": 99}', "Upgrade"), ("{", "damaged"), ("[]", "damaged")]
)
def test_results_that_cannot_be_read(text, cause):
    Path("results.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_results(".")


def test_a_run_of_format_1_opens_whole(tmp_path):
    """Its ratings are made up, and its songs are generated again here."""
    text = gzip.decompress((FORMAT_1 / "results.json.gz").read_bytes()).decode()
    text = text.replace("/srv/lab", tmp_path.as_posix())
    Path("run").mkdir()
    Path("run/results.json").write_text(text)
    shutil.copy(FORMAT_1 / "listening.json", "run")
    stored, results = json.loads(text), runfolder.report("run")

    for table in ("summary", "scores"):
        pd.testing.assert_frame_equal(
            pd.read_csv(f"run/{table}.csv"), pd.read_csv(FORMAT_1 / f"{table}.csv.gz")
        )
    assert (len(results.ratings), len(results.comparisons)) == (6, len(stored["comparisons"]))
    assert [audition.mp3s for audition in results.auditions] == [a["mp3s"] for a in stored["auditions"]]
    assert len(list(Path("run/audio").iterdir())) == sum(len(a["mp3s"]) for a in stored["auditions"])
    assert tmp_path.name not in Path("run/report.html").read_text(encoding="utf-8")
    assert Path("run/results.json").read_text() == text

    for seed, name in enumerate(("one", "two", "three")):
        write_audio(f"data/{name}.wav", noise(1, seed))
    render = changed(noise(1), noise(1).samples + noise(1, 5).samples / 2)
    write_audio("renders/mine/one.wav", render)
    replay = open_run("run")
    assert (load(replay.output("mine", "one")).samples == render.samples).all()
    assert replay.output("passive", "two").frames == RATE
