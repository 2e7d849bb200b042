"""Which ratings count: the paper's rule for trials, and the rules of ITU-R BS.1534-3 for listeners."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from listening_test.ratings import LOW_ANCHOR, MID_ANCHOR, REFERENCE, Trial

_HIGH = 90
_LISTENER_PERCENT = 15
_SONG_PERCENT = 25


def anchor_beats_reference(trial: Trial) -> bool:
    """The paper's reason to drop a trial. Its only anchor was the one at 3.5 kHz."""
    return {LOW_ANCHOR, REFERENCE} <= trial.scores.keys() and trial.scores[LOW_ANCHOR] > trial.scores[
        REFERENCE
    ]


def is_click_through(trial: Trial) -> bool:
    """Whether every slider has the same score, as when webMUSHRA's are left at 100."""
    return len(trial.scores) > 1 and len(set(trial.scores.values())) == 1


@dataclass(frozen=True)
class Share:
    """How many trials, of those that a rule applies to, break it."""

    count: int = 0
    of: int = 0

    def exceeds(self, percent: int) -> bool:
        """Whether it is more than that share."""
        return 100 * self.count > percent * self.of


@dataclass(frozen=True)
class Verdict:
    """One listener's post-screening."""

    listener: str
    trials: int
    click_throughs: int
    low_references: Share
    high_anchors: Share

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the listener is excluded; nothing if not."""
        rules = {
            f"hidden reference below {_HIGH}": self.low_references,
            f"mid anchor above {_HIGH}": self.high_anchors,
        }
        return tuple(reason for reason, share in rules.items() if share.exceeds(_LISTENER_PERCENT))


def _shares(outcomes: Iterable[tuple[str, bool]]) -> dict[str, Share]:
    counts = Counter(outcomes)
    return {key: Share(counts[key, True], counts[key, True] + counts[key, False]) for key, _ in counts}


def screen(trials: Sequence[Trial]) -> tuple[Verdict, ...]:
    """Each listener's verdict.

    A song on which over a quarter of the listeners put the mid anchor high is not held against any of
    them: there, the anchor is simply not impaired enough.
    """
    anchored = [(trial, trial.scores[MID_ANCHOR] > _HIGH) for trial in trials if MID_ANCHOR in trial.scores]
    by_song = _shares((trial.song, high) for trial, high in anchored)
    high = _shares((t.listener, high) for t, high in anchored if not by_song[t.song].exceeds(_SONG_PERCENT))
    low = _shares((t.listener, t.scores[REFERENCE] < _HIGH) for t in trials if REFERENCE in t.scores)
    clicks = _shares((trial.listener, is_click_through(trial)) for trial in trials)
    return tuple(
        Verdict(listener, share.of, share.count, low.get(listener, Share()), high.get(listener, Share()))
        for listener, share in clicks.items()
    )
