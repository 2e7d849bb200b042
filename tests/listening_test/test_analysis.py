from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from immersiveflow.core.errors import InputError
from listening_test.analysis import analyse
from listening_test.ratings import Ratings, Trial
from tests.listening_test.material import simulated


def spoilt(trial):
    """One listener misses the reference, one clicks through once, and one prefers the anchor once."""
    if trial.listener == "L00":
        return replace(trial, scores=trial.scores | {"reference": 60})
    if (trial.listener, trial.song) == ("L01", "song0"):
        return replace(trial, scores=dict.fromkeys(trial.scores, 100))
    if (trial.listener, trial.song) == ("L02", "song0"):
        return replace(trial, scores=trial.scores | {"reference": 19})
    return trial


def test_each_half_of_the_table_screens_in_its_own_way():
    trials = tuple(map(spoilt, simulated({"low": 30, "top": 75, "close": 73}).trials))
    analysis = analyse(Ratings("simulated", trials))
    assert [len(s.trials) for s in (analysis.collected, analysis.paper, analysis.screened)] == [140, 139, 129]
    assert [(t.listener, t.song) for t in analysis.click_throughs] == [("L01", "song0")]
    kept = {n: [t.scores[n] for t in trials if t.scores["reference"] != 19] for n in analysis.systems}
    for pair in analysis.pairs:
        assert pair.p_paper == pytest.approx(stats.ttest_ind(kept[pair.a], kept[pair.b]).pvalue, rel=1e-9)
        assert pair.difference == pytest.approx(np.mean(kept[pair.a]) - np.mean(kept[pair.b]))
        assert pair.significant == (pair.b == "low")
        differences = [t.scores[pair.a] - t.scores[pair.b] for t in analysis.screened.trials]
        assert pair.effect_size == pytest.approx(stats.ttest_1samp(differences, 0).statistic / np.sqrt(129))
    assert {analysis.best, *analysis.against(analysis.best)["undecided"]} == {"top", "close"}


def test_the_pooled_test_never_decides_significance():
    pairs = [analyse(simulated({"a": 50, "b": 50}, seed=seed)).pairs[0] for seed in range(60)]
    assert np.mean([pair.p_paper < 0.05 for pair in pairs]) > 0.15
    assert np.mean([pair.significant for pair in pairs]) <= 0.06


def test_ratings_without_a_system_are_refused():
    with pytest.raises(InputError, match="no system"):
        analyse(Ratings("t", (Trial("a", "s", {"reference": 100}),)))
