"""From ratings to Table 2: once as the paper makes it, and once as BS.1534-3 and a statistician would."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress
from typing import Literal

import numpy as np
import pandas as pd

from immersiveflow.core.agreement import Agreement
from immersiveflow.core.errors import InputError
from immersiveflow.core.statistics import ALPHA, holm
from listening_test.plan import Plan
from listening_test.ratings import (
    CONTROLS,
    HIDDEN_STEREO,
    LOW_ANCHOR,
    MAX_LISTENERS,
    MAX_SCORE,
    MID_ANCHOR,
    REFERENCE,
    Ratings,
    Trial,
    code_key,
)
from listening_test.screening import Verdict, anchor_beats_reference, is_click_through, score_frame, screen
from listening_test.statistics import Estimate, crossed_mean, pooled_p

Outcome = Literal["better", "worse", "undecided", "untested"]

MAX_CONDITIONS = 30
MAX_RATED_SONGS = 500
_USUAL_LISTENERS = 20  # BS.1534-3
_WITHOUT = {
    REFERENCE: "the paper's rule and the hidden-reference rule are",
    LOW_ANCHOR: "the paper's rule is",
    MID_ANCHOR: "the mid-anchor rule is",
}


@dataclass(frozen=True)
class Condition:
    """One condition's scores. The interval of the mean treats listeners and songs as random."""

    name: str
    estimate: Estimate
    scores: tuple[float, ...]

    @property
    def quartiles(self) -> tuple[float | None, ...]:
        """The lower quartile, the median and the upper quartile."""
        return tuple(np.percentile(self.scores, [25, 50, 75]).tolist()) if self.scores else (None,) * 3


@dataclass(frozen=True, eq=False)
class Sample:
    """The trials that one way of screening keeps, with their `score_frame` and each condition's summary."""

    trials: tuple[Trial, ...]
    scores: pd.DataFrame
    conditions: dict[str, Condition]

    @property
    def listeners(self) -> int:
        """How many listeners have a trial in it."""
        return len({trial.listener for trial in self.trials})

    @property
    def songs(self) -> int:
        """How many songs have a trial in it."""
        return len({trial.song for trial in self.trials})

    def ranked(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return conditions from the highest mean to the lowest, and then those without a score."""
        means = self.scores[sorted(names)].mean()
        return tuple(means.sort_values(ascending=False, kind="stable").index)


@dataclass(frozen=True)
class Pair:
    """Two systems, as ``a`` less ``b``.

    Attributes
    ----------
    difference, p_paper
        Of the means after the paper's rule, and its pooled t-test.
    screened
        Of the differences within each trial after screening, with the uncorrected crossed test.
    effect_size
        Cohen's d_z: the mean of those differences over their standard deviation.
    """

    a: str
    b: str
    difference: float | None
    p_paper: float | None
    screened: Estimate
    effect_size: float | None
    p_holm: float | None = None

    @property
    def significant(self) -> bool:
        """Whether the corrected, crossed test separates the two. Nothing else decides that."""
        return self.p_holm is not None and self.p_holm < ALPHA

    def swapped(self) -> "Pair":
        """Return the same pair as ``b`` less ``a``."""

        def minus(value: float | None) -> float | None:
            return None if value is None else 0.0 - value

        own = self.screened
        screened = Estimate(own.n, minus(own.mean), minus(own.high), minus(own.low), own.p)
        return Pair(
            self.b,
            self.a,
            minus(self.difference),
            self.p_paper,
            screened,
            minus(self.effect_size),
            self.p_holm,
        )


@dataclass(frozen=True)
class Analysis:
    """All that the tables and the page show.

    Attributes
    ----------
    systems, pairs
        In the order of the means in ``paper``. In a preference test the hidden stereo is among them.
    collected, paper, screened
        All trials, those that the paper's rule keeps, and those that post-screening keeps.
    verdicts
        Each listener's post-screening.
    agreements, agreement_notes
        How the values of a run agree with the screened ratings, and how the two were joined. They are empty
        unless `benchmarks.listening.analyze` found a run.
    """

    ratings: Ratings
    plan: Plan | None
    systems: tuple[str, ...]
    collected: Sample
    paper: Sample
    screened: Sample
    pairs: tuple[Pair, ...]
    verdicts: tuple[Verdict, ...]
    click_throughs: tuple[Trial, ...]
    notes: tuple[str, ...]
    agreements: tuple[Agreement, ...] = ()
    agreement_notes: tuple[str, ...] = ()

    @property
    def preference(self) -> bool:
        """Whether the ratings are those of a preference test, where 50 is as good as the stereo."""
        return HIDDEN_STEREO in self.systems

    @property
    def ranking(self) -> tuple[str, ...]:
        """The systems in the order of their means after screening."""
        return self.screened.ranked(self.systems)

    @property
    def screened_pairs(self) -> list[Pair]:
        """The pairs in the order of `ranking`, each with its higher system first."""
        both_ways = {(p.a, p.b): p for pair in self.pairs for p in (pair, pair.swapped())}
        return [both_ways[names] for names in combinations(self.ranking, 2)]

    @property
    def best(self) -> str | None:
        """The system with the highest mean after screening, if any has a score left."""
        return next((name for name in self.ranking if self.screened.conditions[name].scores), None)

    def conditions(self, sample: Sample) -> list[Condition]:
        """Return a sample's systems from its highest mean down, and then the reference and the anchors."""
        controls = (name for name in CONTROLS if name in sample.conditions)
        return [sample.conditions[name] for name in (*sample.ranked(self.systems), *controls)]

    def against(self, system: str) -> dict[Outcome, list[str]]:
        """Return the other systems, by whether the screened test finds this one better or worse than they."""
        outcomes: dict[Outcome, list[str]] = {"better": [], "worse": [], "undecided": [], "untested": []}
        for pair in (
            p if p.a == system else p.swapped() for p in self.screened_pairs if system in (p.a, p.b)
        ):
            if pair.significant:
                outcomes["better" if (pair.screened.mean or 0) > 0 else "worse"].append(pair.b)
            else:
                outcomes["untested" if pair.p_holm is None else "undecided"].append(pair.b)
        return outcomes


def _estimate(values: "pd.Series[float]") -> Estimate:
    assert isinstance(values.index, pd.MultiIndex)
    return crossed_mean(values, *values.index.codes)


def _condition(name: str, scores: "pd.Series[float]") -> Condition:
    estimate = _estimate(scores)
    if estimate.low is not None and estimate.high is not None:
        estimate = replace(estimate, low=max(estimate.low, 0.0), high=min(estimate.high, float(MAX_SCORE)))
    return Condition(name, estimate, tuple(scores))


def _sample(trials: Sequence[Trial], scores: pd.DataFrame, kept: list[bool]) -> Sample:
    scores = scores.loc[kept]
    conditions = {name: _condition(name, scores[name].dropna()) for name in scores.columns}
    return Sample(tuple(compress(trials, kept)), scores, conditions)


def _pair(a: str, b: str, paper: Sample, screened: Sample) -> Pair:
    first, second = paper.scores[a].dropna(), paper.scores[b].dropna()
    differences = (screened.scores[a] - screened.scores[b]).dropna()
    return Pair(
        a,
        b,
        difference=float(first.mean() - second.mean()) if first.size and second.size else None,
        p_paper=pooled_p(first, second),
        screened=_estimate(differences),
        effect_size=float(differences.mean() / differences.std()) if differences.nunique() > 1 else None,
    )


def _notes(analysis: Analysis) -> list[str]:
    notes, plan = [], analysis.plan
    if analysis.click_throughs:
        notes.append(
            f"Click-through trials, with one score for everything: {len(analysis.click_throughs)}. "
            f"The screened results leave them out."
        )
    needed = {LOW_ANCHOR: "the anchor rule is"} if analysis.preference else _WITHOUT
    for control, rule in needed.items():
        if control not in analysis.collected.conditions:
            hint = "" if plan else f" If it has another name, give --rename NAME={control}."
            notes.append(f"There is no condition {control}, so {rule} not applied.{hint}")
    if plan and (count := sum(v.trials < plan.trials_per_listener for v in analysis.verdicts)):
        notes.append(f"Listeners who have not finished, and whose saved trials count: {count}.")
    codes = Counter(code_key(analysis.ratings.code(verdict.listener)) for verdict in analysis.verdicts)
    if repeated := sum(count > 1 for count in codes.values()):
        notes.append(f"Listener codes used more than once, each time counted as a new listener: {repeated}.")
    if any(pair.p_holm is None for pair in analysis.pairs):
        notes.append(
            "Too few ratings to test some pairs: it takes two listeners who rated the same two songs."
        )
    if analysis.screened.listeners < _USUAL_LISTENERS:
        notes.append(
            f"Listeners after screening: {analysis.screened.listeners}. "
            f"BS.1534-3 usually finds about {_USUAL_LISTENERS} enough."
        )
    return notes


def analyse(ratings: Ratings, plan: Plan | None = None) -> Analysis:
    """Screen, summarise and test a set of ratings.

    Parameters
    ----------
    ratings
        As `listening_test.collect.collect` returns them.
    plan
        That of the test, if it was made here. The page then describes the stimuli too.

    Examples
    --------
    >>> trial = Trial("a listener", "a song", {"reference": 100, "mine": 80, "yours": 60})
    >>> analysis = analyse(Ratings("a test", (trial,)))
    >>> analysis.best, analysis.against("mine")["untested"]
    ('mine', ['yours'])
    """
    trials = sorted(ratings.trials, key=lambda trial: (trial.listener, trial.song))
    names = {name for trial in trials for name in trial.scores}
    if not names - set(CONTROLS):
        raise InputError("The ratings hold no system, only references and anchors.")
    listeners, songs = {trial.listener for trial in trials}, {trial.song for trial in trials}
    if len(names) > MAX_CONDITIONS or len(listeners) > MAX_LISTENERS or len(songs) > MAX_RATED_SONGS:
        raise InputError(
            f"One analysis takes up to {MAX_CONDITIONS} conditions, {MAX_LISTENERS} listeners "
            f"and {MAX_RATED_SONGS} songs."
        )
    verdicts = screen(trials)
    excluded = {verdict.listener for verdict in verdicts if verdict.reasons}
    scores = score_frame(trials)[[*sorted(names - set(CONTROLS)), *(c for c in CONTROLS if c in names)]]
    paper = _sample(trials, scores, [not anchor_beats_reference(trial) for trial in trials])
    screened = _sample(
        trials, scores, [t.listener not in excluded and not is_click_through(t) for t in trials]
    )
    systems = paper.ranked(names - set(CONTROLS))
    pairs = [_pair(a, b, paper, screened) for a, b in combinations(systems, 2)]
    corrected = holm([pair.screened.p for pair in pairs])
    analysis = Analysis(
        ratings,
        plan,
        systems,
        collected=_sample(trials, scores, [True] * len(trials)),
        paper=paper,
        screened=screened,
        pairs=tuple(replace(pair, p_holm=p) for pair, p in zip(pairs, corrected, strict=True)),
        verdicts=verdicts,
        click_throughs=tuple(filter(is_click_through, trials)),
        notes=ratings.notes,
    )
    return replace(analysis, notes=(*analysis.notes, *_notes(analysis)))
