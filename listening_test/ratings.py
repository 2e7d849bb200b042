"""Ratings in memory, whichever player collected them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

#: The hidden reference and the anchors, under webMUSHRA's names. Every other condition is a system.
REFERENCE, LOW_ANCHOR, MID_ANCHOR = "reference", "anchor35", "anchor70"
CONTROLS = (REFERENCE, MID_ANCHOR, LOW_ANCHOR)
MAX_SCORE = 100
MAX_LISTENERS = 2_000


@dataclass(frozen=True)
class Trial:
    """One listener's scores for one song.

    Attributes
    ----------
    scores
        From 0 to 100 for each condition, in the order of the sliders.
    time_ms
        The time spent on the page, as the player wrote it. It is only passed on.
    """

    listener: str
    song: str
    scores: Mapping[str, float]
    time_ms: str = field(default="", compare=False)


@dataclass(frozen=True)
class Ratings:
    """The trials of one test.

    Attributes
    ----------
    answers
        Each listener's answers to the questionnaire.
    notes
        What a reader of the results should know about how they were read.
    """

    test_id: str
    trials: tuple[Trial, ...]
    answers: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
