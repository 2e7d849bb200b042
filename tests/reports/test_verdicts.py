"""What a run may conclude, and what its first screen says."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel

from immersiveflow.core.results import CEILING, FLOOR, IDLE, Problem
from reports.documents import documents
from reports.overview import Overview
from reports.terminal import terminal_text
from reports.verdicts import called_best
from tests.reports.synthetic import QUANTITIES, SONGS, results_of

SCALE = {CEILING: 0.9, FLOOR: 0.2, IDLE: 0.0}
UNSTEADY = [0.9, 0.0, 0.9, 0.0, 0.9, 0.0]


def placed(means, **options):
    return results_of({"placement": means}, **options)


@pytest.mark.parametrize(
    ("means", "best", "words"),
    [
        ({"a": 0.3, "b": 0.5, **SCALE}, ["b"], "b is best by Placement"),
        ({"a": 0.3, FLOOR: 0.2, "stereo": 0.0}, ["a"], "a beats plain stereo and a fixed matrix"),
        ({"a": 0.5, "b": UNSTEADY, **SCALE}, ["a"], "but is not separable from b"),
        ({"a": 0.3, "b": UNSTEADY, **SCALE}, [], "has no winner"),
        (
            {"a": 0.1, "b": 0.15, **SCALE},
            [],
            "cannot rank these systems: none does better than a fixed matrix",
        ),
        ({"a": 0.3, "b": 0.4, FLOOR: 0.2, "stereo": 0.5}, [], "none does better than plain stereo"),
        ({"a": 0.1, "b": UNSTEADY, **SCALE}, [], "cannot rank these systems: none is shown to beat both"),
        ({"a": 0.3, "b": 0.5, "stereo": 0.0}, [], "the run lacks a fixed matrix"),
        ({"a": 0.3, "b": 0.5, FLOOR: 0.2, IDLE: "failed"}, [], "the run lacks plain stereo"),
    ],
)
def test_nobody_is_best_without_beating_stereo_and_the_matrix(means, best, words):
    results = placed(means)
    assert called_best(results) == {"placement": best}
    files = documents(results)
    for text in (terminal_text(results).plain, files["report.html"], files["overview.md"]):
        assert words in text
        assert ("is best by" in text) == ("is best by" in words)
    assert files["overview.md"].count("**") == 2 * len(best)


def test_an_error_must_be_lower_and_two_songs_prove_nothing():
    means = {"ild_error_db": {"a": 1, "b": 3, FLOOR: 2, IDLE: 2}}
    assert called_best(results_of(means)) == {"ild_error_db": ["a"]}
    [verdict] = Overview(results_of(means, songs=SONGS[:2])).verdicts.values()
    assert (verdict.best, "no test" in verdict.reason) == ([], True)


def test_a_tie_with_the_matrix_as_printed_is_no_win_and_equal_systems_share_the_lead():
    assert called_best(placed({"a": 0.2001, **SCALE}, spread=0)) == {"placement": []}
    assert called_best(placed({"a": 0.5, "b": 0.5, **SCALE}, spread=0)) == {"placement": ["a", "b"]}


@pytest.mark.parametrize("seed", range(8))
def test_the_lead_over_the_floor_is_a_paired_t_test_corrected_for_the_systems(seed):
    floor, lead = np.random.default_rng(seed).normal([[0.3], [0.06]], [[0.1], [0.05]], (2, len(SONGS)))
    results = placed({"a": floor + lead, "b": -1, FLOOR: floor, IDLE: -2}, spread=0)
    wins = 2 * ttest_rel(floor + lead, floor).pvalue < 0.05
    assert called_best(results)["placement"] == ["a"] * bool(wins)


def test_a_pair_that_the_baseline_left_untested_is_not_claimed():
    results = placed({"a": 0.8, "b": 0.5, "old": 0.3, **SCALE}, baseline="old")
    verdict = Overview(results).verdicts["placement"]
    assert not verdict.clear
    assert verdict.reason.endswith("but was not tested against b")


def test_checks_pass_or_fail_song_by_song_and_have_no_winner():
    snr = {"exact": 120, "poor": 10, "once": [120, 120, 120, 120, 120, 5], FLOOR: 50, IDLE: 50}
    results = results_of({"downmix_snr_db": snr, "lfe_leak_percent": {"exact": 1, "poor": 2, "once": 3}})
    assert called_best(results) == {}
    overview = Overview(results)
    assert overview.answers[0].sentences == [
        "Downmix SNR must be at least 40 dB: poor fails; once fails in 1 of 6 songs.",
        "LFE leak must be at most 25%: every upmixer passes.",
    ]
    outcomes = [overview.outcome(QUANTITIES["downmix_snr_db"], system) for system in snr]
    assert outcomes == ["pass", "fail", "fail", "", ""]
    assert "**" not in documents(results)["table1.md"]


def test_balance_names_no_winner_on_the_first_screen():
    balance = {"static": 0.05, FLOOR: 0.3, IDLE: 0.6}
    results = results_of({"placement": {"static": 0.0, FLOOR: 0.2, IDLE: 0.0}, "balance_error": balance})
    first_screen = terminal_text(results).plain.partition("Table 1")[0]
    assert "Balance error" in first_screen
    assert "beats" not in first_screen.lower()


def test_each_style_has_its_own_means():
    overview = Overview(placed({"a": [0.1, 0.7] * 3, **SCALE}, styles=("spread", "discrete"), spread=0))
    [(_, styles)] = overview.by_style()
    assert {style: cells["a"].text for style, cells in styles.items()} == {
        "discrete, 3 songs": "0.700",
        "spread, 3 songs": "0.100",
    }
    assert not list(Overview(placed({"a": 0.1}, styles=("spread",))).by_style())


def test_what_could_not_run_takes_one_line():
    problems = (Problem("not_run", "No renders.", "halo"), Problem("not_run", "No weights.", metric="pam"))
    results = results_of({"visqol": {"a": 3, "halo": "not_run"}, "pam": {"a": "not_run"}}, problems=problems)
    text = terminal_text(results).plain
    assert text.splitlines()[2] == "Not run: halo, pam."
    for table in (text, *(documents(results)[name] for name in ("table1.md", "table1.tex", "report.html"))):
        assert table.count("not run") == len(problems)


def test_a_stereo_run_describes_and_checks_but_does_not_rank():
    means = {
        "pam": {"a": 0.9, "b": 0.5, FLOOR: 0.1, IDLE: 0.1},
        "surround_share": {"a": 0.1, "b": 0.4},
        "downmix_snr_db": {"a": 100, "b": 10},
    }
    results = results_of(means, "5.1", has_references=False)
    assert called_best(results) == {}
    assert Overview(results).headline == "Described, not ranked: b fails the check of Downmix SNR"
    files = documents(results)
    assert "**" not in files["table1.md"] + files["overview.md"]
    assert "stem mixer (" not in files["table1.md"]


def test_an_undefined_value_is_no_failure():
    def still(score):
        return replace(score, value=None, status="undefined") if score.song == "one" else score

    text = terminal_text(placed({"a": 0.5, "b": "undefined", **SCALE}, change=still)).plain
    assert "Placement is undefined in" in text
    assert "5 clips of 5 songs" in text
    assert "fail" not in text


@pytest.mark.parametrize(
    ("means", "headline"),
    [
        ({"visqol": {"a": "failed", "b": "not_run"}}, "No values to compare"),
        ({"visqol": {"control-silence": 1, "control-reference": 4.7}}, "Nothing to rank"),
        ({"visqol": {"stereo": 2, FLOOR: 3}}, "Nothing to rank"),
        ({"level_db": {"a": -3}}, "No values to compare"),
        ({"ild_error_db": {"a": 1, "b": 2}}, "ILD error cannot rank these systems"),
    ],
)
def test_a_run_with_little_in_it_still_has_a_report(means, headline):
    results = results_of(means, "5.1", SONGS[:3])
    assert terminal_text(results, 80).plain.count(headline) >= 1
    assert f"<h1>{headline}</h1>" in documents(results)["report.html"]


def test_a_value_of_whole_sets_has_a_verdict_but_no_songs():
    results = results_of({"pam": {"a": 0.9, FLOOR: 0.2, IDLE: 0.1}}, styles=("spread", "discrete"))
    pooled = tuple(replace(s, song="all", clip=None) for s in results.scores if s.song == "one")
    page = documents(replace(results, scores=pooled))["report.html"]
    assert "<h1>a beats plain stereo and a fixed matrix by PAM</h1>" in page
    assert 'id="songs"' not in page
