from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import pearsonr, spearmanr

from immersiveflow.core.agreement import Correlation, agreements
from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import MEAN, Rating, Results, Score, Summary

ERROR = Quantity("error", "Error", False, ("all",))


def rated_run(errors, ratings):
    """A run with an error and a simulated rating for each song (row) and system (column)."""
    cells = [(f"system{j}", f"song{i}", (i, j)) for i, j in np.ndindex(np.shape(errors))]
    scores = tuple(Score(a, "error", "all", b, 0, float(np.asarray(errors)[at]), "ok") for a, b, at in cells)
    rated = tuple(Rating(a, b, 0, float(np.asarray(ratings)[at]), 20) for a, b, at in cells)
    return Results({}, {}, (), (ERROR,), (), (), (), (), scores, ratings=rated)


def test_an_error_that_falls_as_ratings_rise_agrees_within_songs_even_if_not_between_them():
    errors, ratings = np.add.outer([0, 10, 20, 30], [1, 2, 3]), np.add.outer([0, 20, 40, 60], [9, 6, 3])
    (found,) = agreements(rated_run(errors, ratings))
    assert (found.n, found.unit, found.within_song) == (12, "stimuli", (1, None, None))
    assert found.pooled.value == pytest.approx(-spearmanr(errors.ravel(), ratings.ravel()).statistic)
    assert found.pearson == pytest.approx(-pearsonr(errors.ravel(), ratings.ravel()).statistic)
    assert found.pooled.value < 0


def test_ties_count_as_no_agreement_and_two_songs_give_no_interval():
    (found,) = agreements(rated_run([[1, 2, 3], [5, 5, 5]], [[9, 6, 3]] * 2))
    assert (found.within_song, found.pooled.low) == (Correlation(0.5), None)
    (constant,) = agreements(rated_run([[5, 5, 5]] * 3, [[9, 6, 3]] * 3))
    assert (constant.pooled, constant.within_song, constant.pearson) == (Correlation(), Correlation(), None)


def test_an_excerpt_of_several_clips_is_one_stimulus_with_their_mean():
    run = rated_run([[1, 2, 3]], [[3, 6, 9]])
    second = [replace(score, clip=1, value=10 - 3 * score.value) for score in run.scores]
    run = replace(run, scores=(*run.scores, *second))
    (found,) = agreements(run, [replace(rating, clip=clip) for rating in run.ratings for clip in (0, 1)])
    assert (found.n, found.pooled.value, agreements(run)[0].pooled.value) == (3, 1, -1)


def test_a_value_of_whole_sets_is_correlated_over_systems():
    overall = tuple(Summary(f"system{j}", "error", MEAN, j, None, None, 2, "ok") for j in range(3))
    run = replace(rated_run([[0] * 3] * 2, [[9, 6, 3], [8, 7, 1]]), scores=(), overall=overall)
    (found,) = agreements(run)
    assert (found.unit, found.n, found.pooled, found.within_song.value) == (
        "systems",
        3,
        (1, None, None),
        None,
    )


def test_intervals_mostly_cover_zero_for_simulated_ratings_that_ignore_the_value():
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(100, 2, 7, 5)) + rng.normal(size=(100, 2, 7, 1))  # songs differ as a whole
    found = [agreements(rated_run(*draw))[0] for draw in draws]
    assert sum(each.pooled.low < 0 < each.pooled.high for each in found) >= 90
    assert sum(each.within_song.low < 0 < each.within_song.high for each in found) >= 90
