"""The report of a real run, with awkward names."""

import base64
import csv
import io
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.stats import pearsonr, spearmanr

from benchmarks.listening import add_to_run, create
from benchmarks.run import run
from benchmarks.runfolder import report
from benchmarks.settings import load_settings
from immersiveflow.core.audio import RATE, Audio
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.layout import STEREO
from immersiveflow.core.loudness import loudness_lufs
from immersiveflow.core.results import REFERENCE, clip_means
from listening_test.analysis import analyse
from listening_test.ratings import Ratings, Trial
from reports.agreement import agreements
from reports.verdicts import verdicts
from tests.signals import changed, noise

GOOD, BAD = "a_b & <i>50%", "=1+1"
SONGS = [GOOD, BAD, "three", "four", "five"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    for seed, song in enumerate(SONGS):
        audio, other = noise(2.5, seed), noise(2.5, 9).samples * (3 if song == "three" else 1)
        write_audio(folder / f"data/{song}.wav", audio)
        write_audio(folder / f"renders/{GOOD}/{song}.wav", changed(audio, audio.samples + 0.02 * other))
        write_audio(
            folder / f"renders/{BAD}/{song}.wav", changed(audio, 0.01 * (audio.samples + 0.7 * other))
        )
    places = {name: folder / name for name in ("data", "renders")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IMMERSIVEFLOW_CACHE", str(folder / "cache"))
        systems = [BAD, GOOD, "halo", "control-reference"]
        return run(
            load_settings(systems=systems, metrics="visqol,spatial", out=folder / "run", workers=1, **places)
        )


def test_the_verdict_names_the_better_system_and_not_the_control(finished):
    first = verdicts(finished.results)[0]
    assert (first.best.summary.system, first.rival, first.sureness) == (GOOD, BAD, "clear")
    assert [len(channels) for channels in first.leaders.values()] == [11]
    unsure = tuple(replace(test, p_holm=0.2) for test in finished.results.comparisons)
    assert verdicts(replace(finished.results, comparisons=unsure))[0].sureness == "not separable"


def test_the_worst_clip_is_there_to_hear_at_one_loudness(finished):
    [audition] = finished.results.auditions
    assert (audition.song, list(audition.mp3s)) == ("three", [REFERENCE, BAD, GOOD])
    for mp3 in audition.mp3s.values():
        samples = soundfile.read(io.BytesIO(base64.b64decode(mp3)))[0].T
        assert loudness_lufs(Audio(samples, RATE, STEREO)) == pytest.approx(-23, abs=1)


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (390, 800)])
def test_the_page_in_chromium(finished, browser, width, height):
    tab, requests, errors = browser.new_page(viewport={"width": width, "height": height}), [], []
    tab.on("request", lambda request: request.url.startswith("data:") or requests.append(request.url))
    tab.on("pageerror", errors.append)
    tab.goto((finished.folder / "report.html").as_uri())
    assert tab.inner_text("h1") == f"{GOOD} is best by ViSQOL, and clearly so"
    answer = tab.locator(".verdicts" if width > 1000 else ".verdicts tbody").first.bounding_box()
    assert answer["y"] + answer["height"] < height
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.locator("i").count() == 0
    assert tab.locator("#references th[scope=row]").all_inner_texts() == sorted(SONGS)
    assert tab.locator(".maps figcaption").all_inner_texts() == [BAD, GOOD] * 2
    assert (tab.locator(".maps svg g").count(), tab.locator(".panels div").count()) == (4 * 12, 4 * 12)
    assert "not results of this run" in tab.inner_text("#paper")
    assert "bench export" in tab.inner_text("#problems")
    tab.click("h1")
    switched = tab.evaluate(
        """async () => {
          const [one, other] = document.querySelectorAll("audio");
          one.currentTime = 1;
          await one.play();
          await other.play();
          return [one.paused, other.paused, other.currentTime >= 1];
        }"""
    )
    assert switched == [True, False, True]
    assert (len(requests), errors) == (1, [])


def test_latex_figures_and_csv_keep_the_names(finished, program):
    figures = sorted((finished.folder / "figures").iterdir())
    assert [path.name for path in figures] == [
        *(
            "figure3-1-1-1.pdf",
            "figure3-2-a-b-i-50.pdf",
            "speakers-energy-error-db.pdf",
            "speakers-visqol.pdf",
        )
    ]
    body = rf"\input{{{finished.folder / 'table1'}}}\includegraphics{{{figures[1]}}}"
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    subprocess.run([program("pdflatex"), "-halt-on-error", "paper"], check=True, capture_output=True)
    text = subprocess.check_output([program("pdftotext"), "-layout", "paper.pdf", "-"], text=True)
    assert f"(b) {GOOD}" in text
    assert "Coherence" in text
    for path in finished.folder.glob("*.csv"):
        fields = {field for row in csv.reader(path.read_text().splitlines()) for field in row}
        assert {GOOD, f"'{BAD}"} <= fields
        assert BAD not in fields


def test_simulated_ratings_are_correlated_with_each_metric(finished):
    plan, rng = create(finished.folder, "test"), np.random.default_rng(0)
    scores = {
        (system, song): rng.integers(low, low + 30)
        for song in SONGS
        for system, low in ((GOOD, 60), (BAD, 20))
    }
    trials = [
        Trial(
            listener,
            song,
            {"reference": 100, "anchor35": 5, **{s: scores[s, song] + offset for s in (GOOD, BAD)}},
        )
        for song in SONGS
        for listener, offset in (("a", -2), ("b", 2))
    ]
    assert add_to_run("test", analyse(Ratings(plan.id, tuple(trials)), plan)) == finished.folder
    results = report(finished.folder)
    points = [clip_means(results.scores, "visqol")[*key, 0] for key in scores], list(scores.values())
    first = agreements(results)[0]
    assert (first.points, first.pearson, first.spearman) == pytest.approx(
        (10, pearsonr(*points)[0], spearmanr(*points)[0])
    )
    assert f"{first.pearson:+.2f}" in (finished.folder / "report.html").read_text()
    assert add_to_run(".", analyse(Ratings(plan.id, tuple(trials)), plan)) is None
