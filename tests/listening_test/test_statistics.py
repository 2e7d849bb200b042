import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from listening_test.statistics import crossed_mean, pooled_p

SCORES = st.lists(st.integers(0, 100), min_size=2, max_size=140).filter(lambda scores: len(set(scores)) > 1)


def design(listeners, songs, each):
    return np.repeat(np.arange(listeners), each), np.arange(listeners * each) % songs


@given(SCORES, SCORES)
def test_the_pooled_test_equals_scipys(a, b):
    assert pooled_p(a, b) == pytest.approx(stats.ttest_ind(a, b).pvalue, rel=1e-9)


def test_undefined_tests_have_no_p_value():
    assert [pooled_p(*pair) for pair in (([], [1, 2]), ([1], [2]), ([5, 5], [5, 5]))] == [None] * 3
    for listeners, songs in (("aaa", "xyz"), ("abc", "xxx"), ("aab", "xyx")):
        estimate = crossed_mean([1, 2, 6], list(listeners), list(songs))
        assert (estimate.mean, estimate.low, estimate.p) == (3, None, None)


def test_with_every_cell_filled_the_crossed_test_is_the_quasi_f_test():
    rng = np.random.default_rng(0)
    y = 5 + rng.normal(0, 9, (14, 1)) + rng.normal(0, 9, 10) + rng.normal(0, 12, (14, 10))
    rows, columns = y.mean(axis=1, keepdims=True), y.mean(axis=0)
    squares = (
        10 * rows.var(ddof=1),
        14 * columns.var(ddof=1),
        -np.sum((y - rows - columns + y.mean()) ** 2) / 117,
    )
    df = sum(squares) ** 2 / sum(square**2 / df for square, df in zip(squares, (13, 9, 117), strict=True))
    estimate = crossed_mean(y.ravel(), *design(14, 10, 10))
    assert estimate.p == pytest.approx(stats.f.sf(140 * y.mean() ** 2 / sum(squares), 1, df))
    interval = stats.t.interval(0.95, df, y.mean(), np.sqrt(sum(squares) / 140))
    assert (estimate.low, estimate.high) == pytest.approx(interval)


def rejections(mean, spreads, each):
    rng, (listener, song) = np.random.default_rng(0), design(14, 10, each)
    draws = (
        mean
        + np.dot(
            spreads, [rng.normal(size=14)[listener], rng.normal(size=10)[song], rng.normal(size=song.size)]
        )
        for _ in range(4000)
    )
    return np.mean([crossed_mean(y, listener, song).p < 0.05 for y in draws])


@pytest.mark.parametrize(("spreads", "each"), [((5, 5, 18), 10), ((10, 10, 10), 10), ((5, 5, 18), 5)])
def test_simulated_null_differences_give_at_most_6_percent_false_positives(spreads, each):
    assert 0.02 < rejections(0, spreads, each) <= 0.06


def test_a_simulated_difference_of_ten_points_is_usually_found():
    assert rejections(10, (5, 5, 18), 10) > 0.9
