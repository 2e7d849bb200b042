"""Which ratings count: the paper's rule for trials, and rules for listeners after ITU-R BS.1534-3."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from listening_test.ratings import CONTROLS, HIDDEN_STEREO, LOW_ANCHOR, MID_ANCHOR, REFERENCE, Trial

_HIGH = 90
_THE_SAME = (40, 60)  # the middle band of a preference test's scale
_LISTENER_PERCENT = 15
_SONG_PERCENT = 25


class Rule(NamedTuple):
    """A mistake that counts against a listener: its column in ``listeners.csv``, and its words."""

    column: str
    text: str


_LOW_REFERENCE = Rule("low_references", f"hidden reference below {_HIGH}")
_HIGH_MID_ANCHOR = Rule("high_mid_anchors", f"mid anchor above {_HIGH}")
_MISSED_STEREO = Rule("missed_stereos", f"hidden stereo outside {_THE_SAME[0]} to {_THE_SAME[1]}")
_LIKED_ANCHOR = Rule("liked_anchors", "anchor not below the hidden stereo")


def score_frame(trials: Sequence[Trial]) -> pd.DataFrame:
    """Return the scores with a row for each ``listener`` and ``song``, and a column for each condition.

    Examples
    --------
    >>> score_frame([Trial("a", "song", {"mine": 70})]).to_dict()
    {'mine': {('a', 'song'): 70.0}}
    """
    rows = pd.MultiIndex.from_tuples([(t.listener, t.song) for t in trials], names=["listener", "song"])
    return pd.DataFrame([dict(trial.scores) for trial in trials], index=rows, dtype=float)


def anchor_beats_reference(trial: Trial) -> bool:
    """Return whether the paper would drop a trial. Its only anchor was the one at 3.5 kHz."""
    scores = trial.scores
    return LOW_ANCHOR in scores and REFERENCE in scores and scores[LOW_ANCHOR] > scores[REFERENCE]


def is_click_through(trial: Trial) -> bool:
    """Return whether every slider has the same score, as when webMUSHRA's are left at 100."""
    return len(trial.scores) > 1 and len(set(trial.scores.values())) == 1


class Share(NamedTuple):
    """In how many trials a listener broke a rule, of those to which it applies."""

    broken: int
    of: int


@dataclass(frozen=True)
class Verdict:
    """One listener's post-screening."""

    listener: str
    trials: int
    click_throughs: int
    shares: Mapping[Rule, Share]

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the listener is screened out; nothing if they are not."""
        return tuple(
            f"{rule.text} in {share.broken} of {share.of} trials"
            for rule, share in self.shares.items()
            if 100 * share.broken > _LISTENER_PERCENT * share.of
        )


def _mistakes(scores: pd.DataFrame) -> dict[Rule, "pd.Series[bool]"]:
    """Return whether each rule is broken, in every trial to which it applies."""
    controls = scores.reindex(columns=[*CONTROLS, HIDDEN_STEREO])
    if HIDDEN_STEREO in scores:
        return {
            _MISSED_STEREO: ~controls[HIDDEN_STEREO].dropna().between(*_THE_SAME),
            _LIKED_ANCHOR: (controls[LOW_ANCHOR] - controls[HIDDEN_STEREO]).dropna() >= 0,
        }
    high = controls[MID_ANCHOR].dropna() > _HIGH
    impaired_enough = high.groupby("song").transform("mean") <= _SONG_PERCENT / 100
    return {_LOW_REFERENCE: controls[REFERENCE].dropna() < _HIGH, _HIGH_MID_ANCHOR: high[impaired_enough]}


def screen(trials: Sequence[Trial]) -> tuple[Verdict, ...]:
    """Return each listener's verdict. They are screened out for breaking a rule in over 15% of trials.

    A MUSHRA test has the two rules of BS.1534-3. A song on which over a quarter of the listeners put the mid
    anchor high is not held against any of them: there, the anchor is simply not impaired enough.

    A preference test has no right order of systems, so it checks only what cannot be a matter of taste: the
    hidden stereo is about the same as the open one, and its muffled copy is worse.
    """
    scores = score_frame(trials)
    clicks = pd.Series(map(is_click_through, trials), scores.index).groupby("listener").agg(["size", "sum"])
    counts = {
        rule: broken.groupby("listener").agg(["sum", "size"]).reindex(clicks.index, fill_value=0).to_numpy()
        for rule, broken in _mistakes(scores).items()
    }
    return tuple(
        Verdict(listener, size, count, {rule: Share(*own[row].tolist()) for rule, own in counts.items()})
        for row, (listener, size, count) in enumerate(clicks.itertuples())
    )
