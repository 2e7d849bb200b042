"""The level of intervals and tests, on simulated sets of ten songs."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.metrics.embedders import Runtime
from benchmarks.metrics.fad import Fad
from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import Results, Score
from immersiveflow.core.statistics import Jackknife, holm
from immersiveflow.core.summary import conclude, summarise

#: Each gives one song's clips, with a true mean of zero.
SONGS = {
    "normal": lambda rng: rng.normal(0, 0.4) + rng.normal(0, 0.2, 18),
    "unequal lengths": lambda rng: rng.normal(0, 0.4) + rng.normal(0, 0.2, rng.integers(3, 40)),
    "skewed": lambda rng: rng.gamma(2) - 2 + rng.normal(0, 0.3, 18),
    "heavy-tailed": lambda rng: rng.standard_t(4) + rng.normal(0, 0.3, 18),
}


def concluded(values, controls=()):
    """``values`` is by system, channel, song and clip."""
    scores = [
        Score(f"s{system}", "q", ("L", "R", "LFE")[channel], f"song {song}", clip, float(value), "ok")
        for (system, channel, song, clip), value in np.ndenumerate(values)
    ]
    systems, quantity = tuple(f"s{n}" for n in range(len(values))), Quantity("q", "Q", True, lowest=-50)
    return conclude(
        Results({}, {}, systems, (quantity,), (), (), (), summarise(scores), (), controls=controls)
    )


@pytest.mark.parametrize("kind", SONGS)
def test_intervals_cover_the_truth(kind):
    rng = np.random.default_rng(0)
    intervals = [
        Jackknife.of_mean({n: SONGS[kind](rng).tolist() for n in range(10)}).interval() for _ in range(3000)
    ]
    covered = np.mean([low <= 0 <= high for low, high in intervals])
    assert 0.92 <= covered <= 0.98


@pytest.mark.parametrize(("systems", "channels"), [(2, 1), (4, 3)])
def test_false_positives_when_songs_suit_systems_unequally(systems, channels):
    rng, wrong = np.random.default_rng(0), []
    for _ in range(2000):
        shared, own = rng.normal(0, 1, (10, 1)), rng.normal(0, 0.3, (systems, 1, 10, 1))
        tests = concluded(shared + own + rng.normal(0, 0.2, (systems, channels, 10, 2))).comparisons
        wrong.append(any(test.p_holm < 0.05 for test in tests if test.channel != "mean"))
    assert np.mean(wrong) <= 0.06


def test_fad_intervals_cover_its_expected_value_and_tests_keep_their_level():
    rng, compare, found, wrong = np.random.default_rng(0), Fad("fad", Runtime()).compare, [], []
    for _ in range(500):
        reference = rng.normal(0, 1, (10, 1, 1, 8)) + rng.normal(0, 1, (10, 1, 40, 8))
        outputs = (
            reference + 0.5 + rng.normal(0, 0.3, (2, 10, 1, 1, 8)) + rng.normal(0, 0.5, (2, 10, 1, 40, 8))
        )
        a, b = (
            Jackknife(v.value, dict(enumerate(v.without)))
            for [v] in (compare("L", reference, o) for o in outputs)
        )
        found.append((a.value, *a.interval()))
        wrong.append(Jackknife.of_sum([(1, a), (-1, b)]).infer().p < 0.05)
    values, lows, highs = np.transpose(found)
    covered = np.mean((lows <= values.mean()) & (values.mean() <= highs))
    assert 0.92 <= covered <= 0.98
    assert np.mean(wrong) <= 0.06


def test_a_comparison_of_equal_songs_is_scipys_paired_t_test_on_their_means():
    values = np.random.default_rng(1).normal(0, 1, (2, 3, 10, 4))
    results = concluded(values)
    for test, songs in (
        (results.comparisons[0], values[:, 0]),
        (results.comparisons[-1], values[:, :2].mean(axis=1)),
    ):
        expected = stats.ttest_rel(*songs.mean(axis=-1))
        assert (test.p, test.ci_low, test.ci_high) == pytest.approx(
            (expected.pvalue, *expected.confidence_interval())
        )
    assert results.overall[0].value == pytest.approx(values[0, :2].mean())


def test_repeating_clips_adds_no_certainty():
    values = np.random.default_rng(1).normal(0, 1, (1, 1, 10, 1))
    once, often = (concluded(np.repeat(values, n, axis=3)).summary[0] for n in (1, 50))
    assert (once.ci_low, once.ci_high) == pytest.approx((often.ci_low, often.ci_high))


def test_too_few_songs_equal_systems_controls_and_ranges():
    values = np.random.default_rng(1).normal(0, 1, (1, 1, 5, 2)).repeat(3, axis=0)
    few = concluded(values[:, :, :2])
    assert {cell.ci_low for cell in few.summary} == {test.p_holm for test in few.comparisons} == {None}
    assert [(t.a, t.b, t.p_holm) for t in concluded(values, ("s2",)).comparisons] == [("s0", "s1", 1)] * 2
    assert concluded(1000 * values).summary[0].ci_low == -50


def test_holm_steps_down_over_the_tests_that_were_made():
    assert holm([0.04, None, 0.01, 0.03, 0.9]) == pytest.approx([0.09, None, 0.04, 0.09, 0.9])
