"""How sure a number is, with songs as the unit of chance: clips of one song are not independent.

The method is the jackknife, which leaves out one song at a time, with Student's t. Unlike a percentile
bootstrap it keeps its level at ten songs, and it serves a mean over clips and a distance between sets alike.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import scipy  # which loads its parts on first use

ALPHA = 0.05
#: With fewer songs there is no interval and no test.
MIN_SONGS = 3
#: With fewer, the level rests on the songs' values being close to normal.
ENOUGH_SONGS = 10
_NO_DIFFERENCE = 1e-6  # below this, two values differ by the rounding of float32 audio


class Inference(NamedTuple):
    """A 95% interval, and the two-sided p-value for the true value being zero."""

    low: float
    high: float
    p: float


@dataclass(frozen=True)
class Jackknife:
    """A value, and what it becomes without each song. A song that is not listed has no bearing on it."""

    value: float
    without: Mapping[str, float]

    @classmethod
    def of_mean(cls, by_song: Mapping[str, Sequence[float]]) -> "Jackknife":
        """The mean over all clips."""
        total, count = (
            math.fsum(v for values in by_song.values() for v in values),
            sum(map(len, by_song.values())),
        )
        several = by_song if len(by_song) > 1 else {}
        return cls(
            total / count, {song: (total - math.fsum(v)) / (count - len(v)) for song, v in several.items()}
        )

    @classmethod
    def of_sum(cls, terms: Sequence[tuple[float, "Jackknife"]]) -> "Jackknife":
        """A weighted sum, such as a paired difference or a mean over channels."""
        songs = dict.fromkeys(song for _, term in terms for song in term.without)
        return cls(
            math.fsum(weight * term.value for weight, term in terms),
            {
                song: math.fsum(weight * term.without.get(song, term.value) for weight, term in terms)
                for song in songs
            },
        )

    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of `infer`, stretched on the side to which the songs are skewed.

        Errors are mostly small and now and then large, and there a symmetric interval covers only 90%. The
        stretch is the first term of the Cornish-Fisher expansion of Student's t (Johnson, 1978).
        """
        if (inference := self.infer()) is None:
            return None
        songs, centre = len(self.without), fmean(self.without.values())
        second, third = (
            fmean((centre - value) ** power for value in self.without.values()) for power in (2, 3)
        )
        t = float(scipy.special.stdtrit(songs - 1, 1 - ALPHA / 2))
        skew = third / second**1.5 if second > _NO_DIFFERENCE**2 else 0.0
        stretch = skew * (2 * t**2 + 1) / (6 * math.sqrt(songs)) * (inference.high - self.value) / t
        return inference.low + min(stretch, 0), inference.high + max(stretch, 0)

    def infer(self) -> Inference | None:
        """Student's interval and test; None with fewer than `MIN_SONGS` songs."""
        freedom = len(self.without) - 1
        if len(self.without) < MIN_SONGS:
            return None
        centre = fmean(self.without.values())
        error = math.sqrt(freedom * fmean((value - centre) ** 2 for value in self.without.values()))
        margin = float(scipy.special.stdtrit(freedom, 1 - ALPHA / 2)) * error
        p = 2 * scipy.special.stdtr(freedom, -abs(self.value) / max(error, _NO_DIFFERENCE))
        return Inference(self.value - margin, self.value + margin, float(p))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction, over the tests that could be made."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    floor = 0.0
    for rank, (p, index) in enumerate(ranked):
        corrected[index] = floor = min(1.0, max(floor, p * (len(ranked) - rank)))
    return corrected
