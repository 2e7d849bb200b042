"""How well each of a run's values agrees with listeners' ratings of the same audio.

A stimulus is one system's output for one song. Its value is the mean over the loudspeakers (less the LFE)
and over the clips that listeners heard. Correlations are signed so that agreement is positive: an error that
falls as ratings rise gets a positive figure. A description, which has no better side, keeps its plain sign.
The 95% intervals treat songs as the unit of chance and the systems as fixed, and need three songs.
There is none where all songs give the same figure, since an interval of no width would claim certainty.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import correlation, fmean
from typing import Literal, NamedTuple

import numpy as np

from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import Rating, Results, clip_means
from immersiveflow.core.statistics import Jackknife

_MIN_POINTS = 3
_DECIMALS = 9  # values that differ only beyond this many decimals are ties
_NEARLY_ONE = 0.999  # Fisher's z of a perfect correlation would be infinite


class Correlation(NamedTuple):
    """Spearman's correlation and its 95% interval. Each is None where it is undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Agreement:
    """How one quantity agrees with the mean ratings.

    Attributes
    ----------
    unit, n
        What is correlated, and how many: stimuli, or systems for a quantity of whole sets such as FAD.
    pooled
        Over all of them at once, which asks whether values can be compared between songs.
    within_song
        The mean of each song's own correlation, which asks whether the quantity orders the systems as
        listeners did. A song on which it cannot tell the systems apart counts as zero.
    pearson
        The linear counterpart of ``pooled``.
    """

    quantity: Quantity
    unit: Literal["stimuli", "systems"]
    n: int
    pooled: Correlation
    within_song: Correlation
    pearson: float | None


class _Point(NamedTuple):
    song: str
    value: float
    rating: float


def _spearman(points: Sequence[_Point]) -> float | None:
    from scipy.stats import spearmanr  # slow to import, and most runs have no ratings

    values, ratings = [point.value for point in points], [point.rating for point in points]
    if len(set(values)) < 2 or len(set(ratings)) < 2:
        return None
    return float(spearmanr(values, ratings).statistic)


def _fisher_z(value: float) -> float:
    return math.atanh(np.clip(value, -_NEARLY_ONE, _NEARLY_ONE))


def _bounded(value: float, low: float, high: float) -> Correlation:
    if round(high - low, _DECIMALS) == 0:
        return Correlation(value)
    return Correlation(value, min(low, value), max(high, value))


def _pooled(points: Sequence[_Point]) -> Correlation:
    """The interval is the jackknife's over songs, on Fisher's z."""
    if len(points) < _MIN_POINTS or (value := _spearman(points)) is None:
        return Correlation()
    without = {
        song: _fisher_z(_spearman([point for point in points if point.song != song]) or 0.0)
        for song in dict.fromkeys(point.song for point in points)
    }
    if (inference := Jackknife(_fisher_z(value), without).infer()) is None:
        return Correlation(value)
    return _bounded(value, math.tanh(inference.low), math.tanh(inference.high))


def _within_song(points: Sequence[_Point]) -> Correlation:
    songs: dict[str, list[_Point]] = defaultdict(list)
    for point in points:
        songs[point.song].append(point)
    ordered = {song: _spearman(own) for song, own in songs.items() if len({p.rating for p in own}) > 1}
    if all(value is None for value in ordered.values()):
        return Correlation()
    mean = Jackknife.of_mean({song: [value or 0.0] for song, value in ordered.items()})
    if (interval := mean.interval()) is None:
        return Correlation(mean.value)
    return _bounded(mean.value, max(interval[0], -1.0), min(interval[1], 1.0))


def _agreement(results: Results, quantity: Quantity, ratings: Sequence[Rating]) -> Agreement:
    means = clip_means(results.scores, quantity.name)
    of_sets = {cell.system: cell.value for cell in results.overall if cell.metric == quantity.name}
    pairs: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for rating in ratings:
        value = means.get((rating.system, rating.song, rating.clip)) if means else of_sets.get(rating.system)
        if value is not None:
            pairs[rating.song if means else "", rating.system].append((value, rating.mean))
    sign = -1 if quantity.higher_is_better is False else 1
    points = [
        _Point(song, round(sign * fmean(v for v, _ in own), _DECIMALS), fmean(r for _, r in own))
        for (song, _), own in pairs.items()
    ]
    pooled = _pooled(points)
    linear = [point.value for point in points], [point.rating for point in points]
    return Agreement(
        quantity,
        "stimuli" if means else "systems",
        len(points),
        pooled,
        _within_song(points) if means else Correlation(),
        None if pooled.value is None else correlation(*linear),
    )


def agreements(results: Results, ratings: Sequence[Rating] | None = None) -> list[Agreement]:
    """Correlate each quantity of a run with listeners' mean ratings.

    Parameters
    ----------
    results
        A finished run.
    ratings
        One for each clip that listeners heard, so that an excerpt of three clips has three with the same
        mean. By default those that are stored with the run.

    Returns
    -------
    list of Agreement
        One for each quantity that has a value for any rated stimulus, in the run's order.
    """
    ratings = results.ratings if ratings is None else ratings
    found = (_agreement(results, quantity, ratings) for quantity in results.quantities if ratings)
    return [agreement for agreement in found if agreement.n]
