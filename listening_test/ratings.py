"""Ratings in memory, whichever player collected them."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

#: The hidden reference and the anchors, under webMUSHRA's names. Every other condition is a system.
REFERENCE, LOW_ANCHOR, MID_ANCHOR = "reference", "anchor35", "anchor70"
CONTROLS = (REFERENCE, MID_ANCHOR, LOW_ANCHOR)
#: A preference test has no reference. It hides its open comparison among the systems under this name, and
#: tests it like one of them.
HIDDEN_STEREO = "hidden-stereo"
MAX_SCORE = 100
MAX_LISTENERS = 2_000


def printable(text: str) -> str:
    """Return a listener's text on one line, without the control characters that a terminal would obey."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def code_key(code: str) -> str:
    """Return what the ways of typing one listener's code have in common.

    Examples
    --------
    >>> code_key(" Zoë  7") == code_key("ZOË7")
    True
    """
    return printable(unicodedata.normalize("NFKC", code)).casefold().replace(" ", "")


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
    left_out
        Trials that were read as well, but are training or were left out on request.
    """

    test_id: str
    trials: tuple[Trial, ...]
    answers: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    left_out: tuple[Trial, ...] = ()

    def code(self, listener: str) -> str:
        """Return the code that a listener typed or was given; failing that, their name in the results."""
        return printable(self.answers.get(listener, {}).get("listener") or listener)
