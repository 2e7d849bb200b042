"""How each quantity correlates with the ratings of the run's own listening test."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import correlation, fmean

import numpy as np

from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import Results, clip_means

_MIN_POINTS = 3


@dataclass(frozen=True)
class Agreement:
    """Correlations over stimuli, or over systems for a quantity of whole sets. None if undefined."""

    quantity: Quantity
    unit: str
    points: int
    pearson: float | None
    spearman: float | None


def _correlations(points: list[tuple[float, float]]) -> tuple[float | None, float | None]:
    from scipy.stats import rankdata

    columns = np.transpose(points)
    if len(points) < _MIN_POINTS or not (np.ptp(columns, axis=1) > 1e-9).all():
        return None, None
    return correlation(*columns.tolist()), correlation(*rankdata(columns, axis=1).tolist())


def agreements(results: Results) -> list[Agreement]:
    """One for each ranked quantity that was measured; none without ratings."""
    by_system: dict[str, list[float]] = defaultdict(list)
    for rating in results.ratings:
        by_system[rating.system].append(rating.mean)
    found = []
    for quantity in results.quantities if results.ratings else ():
        if means := clip_means(results.scores, quantity.name):
            rated = ((means.get((r.system, r.song, r.clip)), r.mean) for r in results.ratings)
        else:
            cells = (
                cell for cell in results.overall if cell.metric == quantity.name and cell.system in by_system
            )
            rated = ((cell.value, fmean(by_system[cell.system])) for cell in cells)
        points = [(value, rating) for value, rating in rated if value is not None]
        if points and quantity.higher_is_better is not None:
            found.append(
                Agreement(quantity, "stimuli" if means else "systems", len(points), *_correlations(points))
            )
    return found
