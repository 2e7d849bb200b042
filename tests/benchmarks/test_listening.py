"""From a run to a listening test, and from simulated ratings back to the run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks import evaluate, listening, load_results
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, STEREO
from listening_test.exchange import results_text
from listening_test.plan import Design, read_plan
from listening_test.ratings import Ratings, Trial
from listening_test.store import Store
from tests.listening_test.material import read_csv, stimulus
from tests.signals import changed, noise

SONGS = {name: noise(2, seed, LAYOUTS["5.1"]) for seed, name in enumerate(("one", "two", "three"))}
#: Simulated scores, which fall as the energy error rises.
SCORES = {"reference": 100, "late": 90, "narrow": 60, "passive": 30}
TRIALS = tuple(Trial(listener, song, SCORES) for listener in "ab" for song in SONGS)


def render(system, song, surround_gain):
    audio = SONGS[song]
    gains = np.array([1, 1, 1, 1, surround_gain, surround_gain])[:, None]
    write_audio(
        f"renders/{system}/{song}.wav", changed(audio, np.pad(gains * audio.samples, ((0, 0), (700, 0))))
    )


def run(systems="late,narrow,passive", out="run", data="data"):
    return evaluate(data, systems, "spatial", out=out, workers=1)


@pytest.fixture
def finished(monkeypatch):
    monkeypatch.setattr("benchmarks.runfolder._figures", lambda results: {})  # slow, and tested elsewhere
    for name, audio in SONGS.items():
        write_audio(f"data/{name}.wav", audio)
        render("late", name, 1)
        render("narrow", name, 0.8)
    return run()


def rate(test):
    plan = read_plan(Path(test))
    store = Store(Path(test), plan.id)
    store.prepare()
    store.add(Ratings(plan.id, TRIALS))


def joined(folder="run"):
    return {(rating.system, rating.song) for rating in load_results(folder).ratings}


def test_a_run_becomes_a_test_whose_stimuli_are_aligned_and_matched(finished, bench, tmp_path):
    options = "--raw", "--angle", "Lss=120,0", "--trials-per-listener", 1
    bench("listen", "create", "run", "--out", "test", *options)
    plan = read_plan(tmp_path / "test")
    assert (tuple(plan.keys)[3:], len(plan.items), plan.trials_per_listener) == (tuple(SCORES)[1:], 3, 1)
    assert plan.rendering.endswith(", raw, LFE -6 dB, L=30,0 R=-30,0 C=0,0 Lss=120,0 Rss=-110,0")
    for item in plan.items:
        reference, late = (stimulus(tmp_path / "test", plan, item, name) for name in ("reference", "late"))
        np.testing.assert_allclose(late, reference, atol=1e-5)
    assert tuple(listening.create("run", "one system", ["passive"], Design(songs=1)).keys)[3:] == ("passive",)
    with pytest.raises(InputError, match="no output of 'halo'"):
        listening.create("run", "other", ["halo"])

    # A first release's test holds no digests, so its stimuli are compared with the run's audio.
    rate("test")
    origin = {"format": 1, "run": str(tmp_path / "run"), "signature": "of an earlier run"}
    Path("test", "origin.json").write_text(json.dumps(origin), encoding="utf-8")
    render("narrow", "two", 0.79)
    run()
    assert listening.add_to_run("test", listening.analyze("test", "analysis")) == tmp_path / "run"
    assert (len(joined()), ("narrow", "two") in joined()) == (8, False)


def test_ratings_stay_with_the_audio_that_was_rated_and_say_where_it_has_changed(finished):
    listening.create("run", "test")
    rate("test")
    assert run("late,narrow,passive,stereo").signature_id != finished.signature_id
    analysis = listening.analyze("test", "analysis")
    assert (len(joined()), analysis.agreement_notes[1:]) == (9, ())
    assert 'id="agreement"' in Path("run", "report.html").read_text(encoding="utf-8")

    render("narrow", "two", 0.1)
    write_audio("data/three.wav", changed(SONGS["three"], 0.5 * SONGS["three"].samples))
    run("late,narrow")
    assert listening.analyze("test", "analysis").agreement_notes[1:] == (
        "Not joined, since the song three is not the one that was rated: late, narrow on three.",
        "Not joined, since the output of narrow is not the one that was rated: narrow on two.",
        "Not joined, since the run has no output of passive: passive on one, three, two.",
    )
    assert joined() == {("late", "one"), ("late", "two"), ("narrow", "one")}

    shutil.move("run", "moved")
    assert "has moved or cannot be read" in " ".join(listening.analyze("test", "analysis").notes)
    assert not Path("analysis", "agreement.csv").exists()
    assert listening.analyze("test", "analysis", run="moved").agreements[0].n == 3


def test_any_ratings_are_joined_to_a_run_by_their_names(finished, bench):
    trials = tuple(Trial(t.listener, t.song, {**t.scores, "absent": 5}) for t in TRIALS)
    Path("ratings.csv").write_text(results_text(Ratings("simulated", trials)), encoding="utf-8")
    done = bench("listen", "analyze", "ratings.csv", "--run", "run", "--out", "analysis")
    assert "the run has no output of absent" in done.stdout
    rows = {row.pop("metric"): row for row in read_csv(Path("analysis", "agreement.csv"))}
    assert list(rows["energy_error_db"]) == ["pooled", "within_song", "n"]
    assert (rows["energy_error_db"]["within_song"], rows["energy_error_db"]["n"]) == ("1", "9")
    page = Path("analysis", "report.html").read_text(encoding="utf-8")
    assert "Energy error, dB</th><td>1.00</td><td>n/a</td>" in page  # every song gives the same figure
    assert not joined()  # names alone do not prove that this audio was rated
    with pytest.raises(InputError, match="None of the ratings can be joined"):
        listening.analyze("ratings.csv", "other", rename={name: name.upper() for name in SCORES}, run="run")
    assert not Path("other").exists()


def test_a_run_on_stereo_songs_becomes_a_preference_test(tmp_path):
    write_audio("stereo/one.wav", noise(2, layout=STEREO))
    run("passive", data="stereo")
    plan = listening.create("run", "test", design=Design(playback="speakers"))
    assert (list(plan.keys), len(plan.channels)) == (["hidden-stereo", "anchor35", "passive"], 12)
    assert "with the stereo" in plan.design.question
    store = Store(tmp_path / "test", plan.id)
    store.prepare()
    store.add(Ratings(plan.id, (Trial("a", "one", {"hidden-stereo": 50, "anchor35": 10, "passive": 70}),)))
    analysis = listening.analyze("test", "analysis")
    assert (analysis.ranking, analysis.screened.listeners) == (("passive", "hidden-stereo"), 1)
    assert joined() == {("passive", "one")}
