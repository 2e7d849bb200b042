"""Which system is best, where, and how sure that is: one verdict for each ranked quantity."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import MEAN, Results
from reports.table1 import Cell, Judge, number

Sureness = Literal["clear", "not separable", "tied", "not tested"]


@dataclass(frozen=True)
class Verdict:
    """The best system by one quantity, over the whole scene or the mean over the speakers.

    Attributes
    ----------
    rival
        The best of the systems that it is not separable from, or else the next best.
    leaders
        For a quantity of each loudspeaker: the channels on which each system is best, and whether clearly.
    """

    quantity: Quantity
    best: Cell
    rival: str
    lead: str
    tied: list[str]
    sureness: Sureness
    p_holm: float | None
    leaders: dict[str, list[tuple[str, bool]]]


def _leaders(judge: Judge, quantity: Quantity) -> dict[str, list[tuple[str, bool]]]:
    leaders: dict[str, list[tuple[str, bool]]] = defaultdict(list)
    channels = [channel for channel in quantity.channels if channel not in ("LFE", "all")]
    for channel, column in zip(channels, judge.columns(quantity, channels), strict=True):
        for system in (system for system, cell in column.items() if cell.best):
            leaders[system].append((channel, column[system].clear))
    return dict(sorted(leaders.items(), key=lambda entry: -len(entry[1])))


def verdicts(results: Results) -> list[Verdict]:
    """The verdicts, for quantities on which at least two systems can be ranked."""
    judge, found = Judge(results), []
    for quantity in results.quantities:
        ranking = judge.ranking(quantity, "all" if quantity.of_scene else MEAN)
        if len(ranking) < 2:
            continue
        (top, best), *rest = ranking
        value, rival = next((entry for entry in rest if not judge.separable(best, entry[1])), rest[0])
        test, clear = judge.test(best, rival), judge.separable(best, rival)
        p_holm = test.p_holm if test else None
        sureness: Sureness = "not tested" if p_holm is None else "clear" if clear else "not separable"
        tied = [cell.system for merit, cell in ranking if number(merit) == number(top)]
        if len(tied) > 1:
            sureness = "tied"
        cell, lead = Cell(best, best=True, clear=clear, goodness=1), number(top - value)
        found.append(
            Verdict(quantity, cell, rival.system, lead, tied, sureness, p_holm, _leaders(judge, quantity))
        )
    return found
