"""From ratings to Table 2: once as the paper makes it, and once as BS.1534-3 and a statistician would."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from immersiveflow.core.errors import InputError
from immersiveflow.core.statistics import ALPHA, holm
from listening_test.plan import Plan
from listening_test.ratings import (
    CONTROLS,
    LOW_ANCHOR,
    MAX_LISTENERS,
    MAX_SCORE,
    MID_ANCHOR,
    REFERENCE,
    Ratings,
    Trial,
)
from listening_test.screening import Verdict, anchor_beats_reference, is_click_through, screen
from listening_test.statistics import Estimate, crossed_mean, pooled_p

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


@dataclass(frozen=True)
class Sample:
    """The trials that one way of screening keeps."""

    trials: tuple[Trial, ...]
    conditions: dict[str, Condition]

    @property
    def listeners(self) -> int:
        """How many listeners have a trial in it."""
        return len({trial.listener for trial in self.trials})

    @property
    def songs(self) -> int:
        """How many songs have a trial in it."""
        return len({trial.song for trial in self.trials})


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


@dataclass(frozen=True)
class Analysis:
    """All that the tables and the page show. Systems are in the order of their means in ``paper``."""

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

    @property
    def best(self) -> str | None:
        """The system with the highest mean after screening, if any trial is left."""
        means = {name: self.screened.conditions[name].estimate.mean for name in self.systems}
        rated = {name: mean for name, mean in means.items() if mean is not None}
        return max(rated, key=rated.__getitem__, default=None)

    @property
    def rivals(self) -> list[str]:
        """The systems that `best` is not significantly better than."""
        decided = (
            (p.a, p.b) if (p.screened.mean or 0) > 0 else (p.b, p.a) for p in self.pairs if p.significant
        )
        beaten = {loser for winner, loser in decided if winner == self.best}
        return [name for name in self.systems if name != self.best and name not in beaten]


def _estimate(values: Sequence[float], trials: Sequence[Trial]) -> Estimate:
    return crossed_mean(values, [trial.listener for trial in trials], [trial.song for trial in trials])


def _condition(name: str, trials: Sequence[Trial]) -> Condition:
    rated = [trial for trial in trials if name in trial.scores]
    scores = tuple(trial.scores[name] for trial in rated)
    estimate = _estimate(scores, rated)
    if estimate.low is not None and estimate.high is not None:
        estimate = replace(estimate, low=max(estimate.low, 0.0), high=min(estimate.high, float(MAX_SCORE)))
    return Condition(name, estimate, scores)


def _sample(trials: Sequence[Trial], names: Sequence[str]) -> Sample:
    return Sample(tuple(trials), {name: _condition(name, trials) for name in names})


def _pair(a: str, b: str, paper: Sample, screened: Sample) -> Pair:
    first, second = paper.conditions[a].scores, paper.conditions[b].scores
    both = [trial for trial in screened.trials if a in trial.scores and b in trial.scores]
    differences = [trial.scores[a] - trial.scores[b] for trial in both]
    varies = len(set(differences)) > 1
    return Pair(
        a,
        b,
        difference=float(np.mean(first) - np.mean(second)) if first and second else None,
        p_paper=pooled_p(first, second),
        screened=_estimate(differences, both),
        effect_size=float(np.mean(differences) / np.std(differences, ddof=1)) if varies else None,
    )


def _notes(analysis: Analysis) -> list[str]:
    notes, plan = [], analysis.plan
    if analysis.click_throughs:
        notes.append(
            f"Click-through trials, with one score for everything: {len(analysis.click_throughs)}. "
            f"The paper's rule keeps them; the screened results do not."
        )
    for control, rule in _WITHOUT.items():
        if control not in analysis.collected.conditions:
            hint = "" if plan else f" If it has another name, give --rename NAME={control}."
            notes.append(f"There is no condition {control}, so {rule} not applied.{hint}")
    if plan and (count := sum(v.trials < plan.trials_per_listener for v in analysis.verdicts)):
        notes.append(f"Listeners who have not finished, and whose saved trials count: {count}.")
    codes = Counter(analysis.ratings.answers.get(v.listener, {}).get("listener") for v in analysis.verdicts)
    if repeated := sum(count > 1 for code, count in codes.items() if code):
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
    """Screen, summarise and test a set of ratings."""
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
    kept = [trial for trial in trials if not anchor_beats_reference(trial)]

    def rank(name: str) -> tuple[float, str]:
        scores = [trial.scores[name] for trial in kept if name in trial.scores]
        return -sum(scores) / max(len(scores), 1), name

    systems = sorted(names - set(CONTROLS), key=rank)
    ordered = [*systems, *(name for name in CONTROLS if name in names)]
    verdicts = screen(trials)
    excluded = {verdict.listener for verdict in verdicts if verdict.reasons}
    paper = _sample(kept, ordered)
    screened = _sample([t for t in trials if t.listener not in excluded and not is_click_through(t)], ordered)
    pairs = [_pair(a, b, paper, screened) for a, b in combinations(systems, 2)]
    corrected = holm([pair.screened.p for pair in pairs])
    analysis = Analysis(
        ratings,
        plan,
        tuple(systems),
        collected=_sample(trials, ordered),
        paper=paper,
        screened=screened,
        pairs=tuple(replace(pair, p_holm=p) for pair, p in zip(pairs, corrected, strict=True)),
        verdicts=verdicts,
        click_throughs=tuple(filter(is_click_through, trials)),
        notes=ratings.notes,
    )
    return replace(analysis, notes=(*analysis.notes, *_notes(analysis)))
