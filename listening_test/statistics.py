"""The tests behind Table 2."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from immersiveflow.core.statistics import ALPHA

_ROUNDING_VARIANCE = 1 / 12  # scores are whole numbers, so they are never surer than this


def pooled_p(first: ArrayLike, second: ArrayLike) -> float | None:
    """Return the p-value of Student's unpaired, two-sided t-test with equal variances, if it is defined.

    Examples
    --------
    >>> round(pooled_p([60, 70, 80], [20, 30, 40]), 3)
    0.008
    """
    a, b = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    if not (a.size and b.size and a.size + b.size > 2):
        return None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about scores that are all alike
        p = float(stats.ttest_ind(a, b).pvalue)
    return None if math.isnan(p) else p


@dataclass(frozen=True)
class Estimate:
    """A mean of ``n`` values, its 95% interval, and the p-value for its being zero. None is unknown."""

    n: int
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None


def crossed_mean(values: ArrayLike, listeners: ArrayLike, songs: ArrayLike) -> Estimate:
    """Estimate the mean for other listeners and other songs, from one value per listener and song.

    The model is ``value = mean + listener + song + noise``, with both factors random. Their variances come
    from mean squares (Henderson's method III), so cells may be missing, and the degrees of freedom are
    Satterthwaite's. With every cell filled and both effects present, this is the quasi-F test of a two-way
    analysis of variance.
    The interval and the p-value need a cell to spare after both factors are fitted: two listeners who rated
    the same two songs are the least.

    Parameters
    ----------
    values, listeners, songs
        Of one length: each value, and the labels of the listener and the song that it belongs to.

    Examples
    --------
    >>> estimate = crossed_mean([50, 60, 54, 66], ["a", "a", "b", "b"], ["x", "y", "x", "y"])
    >>> estimate.mean, estimate.low < 50 < 66 < estimate.high
    (57.5, True)
    """
    y = np.asarray(values, dtype=float)
    if not y.size:
        return Estimate(0)
    n, mean = y.size, float(y.mean())
    listener, song = (np.unique(np.asarray(names), return_inverse=True)[1] for names in (listeners, songs))
    counts = [np.bincount(factor) for factor in (listener, song)]
    within_listener, within_song = (
        y - (np.bincount(factor, y) / count)[factor]
        for factor, count in zip((listener, song), counts, strict=True)
    )
    # Fit the songs to what the listeners' means leave, through normal equations of the songs' size.
    cells = np.zeros((counts[0].size, counts[1].size))
    cells[listener, song] = 1
    normal = np.diag(counts[1]) - cells.T @ (cells / counts[0][:, None])
    totals = np.bincount(song, within_listener)
    scales, axes = np.linalg.eigh(normal)
    fitted = scales > 1e-8
    residual = within_listener @ within_listener - np.sum((totals @ axes[:, fitted]) ** 2 / scales[fitted])
    rank = counts[0].size + int(fitted.sum())
    if n <= rank:
        return Estimate(n, mean)

    noise = max(residual / (n - rank), _ROUNDING_VARIANCE)
    noise_weight = 1 / n
    terms: list[tuple[float, int]] = []
    for own, other, within_other in ((*counts, within_song), (*counts[::-1], within_listener)):
        df = rank - other.size
        weight = float(own @ own) / n**2 * df / (n - other.size)
        terms.append((weight * max((within_other @ within_other - residual) / df, noise), df))
        noise_weight -= weight
    terms.append((noise_weight * noise, n - rank))
    variance = sum(term for term, _ in terms)
    # The noise enters with a minus sign, which drives Satterthwaite's value far too low in small designs.
    freedom = max(variance**2 / sum(term**2 / df for term, df in terms), min(df for _, df in terms))
    error = math.sqrt(variance)
    margin = float(stats.t.isf(ALPHA / 2, freedom)) * error
    p = float(2 * stats.t.sf(abs(mean) / error, freedom))
    return Estimate(n, mean, mean - margin, mean + margin, p)
