"""What a run may conclude from each ranked quantity.

A number can reward an artefact: on some references a fixed matrix, or no upmixing at all, scores better than
every upmixer. So a system is called best only if paired tests over songs show that it beats both of those.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from immersiveflow.core.markup import isolated
from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import FLOOR, IDLE, Results, Summary
from immersiveflow.core.statistics import ALPHA, MIN_SONGS, Jackknife, holm
from reports.table1 import Judge, number, sign

STEREO = "stereo"
_YARDSTICKS = {STEREO: "plain stereo", IDLE: "plain stereo", FLOOR: "a fixed matrix"}
_BOTH = "plain stereo and a fixed matrix"


@dataclass(frozen=True)
class Verdict:
    """The conclusion from one quantity, over the whole scene or the mean over the speakers.

    Attributes
    ----------
    above_floor
        The systems that are shown to beat both plain stereo and the fixed matrix.
    best
        The leader, or those that tie for the lead, if they are among ``above_floor``.
    clear
        Whether one is best, and is separable from every other system.
    headline, reason
        The conclusion in words, and what it rests on.
    """

    quantity: Quantity
    above_floor: list[str]
    best: list[str]
    clear: bool
    headline: str
    reason: str

    @property
    def sentence(self) -> str:
        """The conclusion with its reason."""
        return f"{self.headline}: {self.reason}."


def listed(names: Iterable[str]) -> str:
    """Return names as part of a sentence.

    Examples
    --------
    >>> listed(["a", "b", "c"])
    'a, b and c'
    """
    *first, last = map(isolated, names)
    return f"{', '.join(first)} and {last}" if first else last


def short_label(quantity: Quantity) -> str:
    """Return a quantity's label without its unit."""
    return quantity.label.removesuffix(", dB").removesuffix(", deg").removesuffix(", %")


def _p_of_lead(cell: Summary, yardstick: Summary, direction: int) -> float | None:
    """Return the paired test's p-value if the cell is ahead, 1 if it is not, and None with too few songs."""
    assert cell.value is not None
    assert yardstick.value is not None
    own, other = Jackknife(cell.value, cell.without), Jackknife(yardstick.value, yardstick.without)
    lead = Jackknife.of_sum([(direction, own), (-direction, other)])
    if (inference := lead.infer()) is None:
        return None
    ahead = lead.value > 0 and number(cell.value) != number(yardstick.value)
    return inference.p if ahead and cell.status != "saturated" else 1.0


def _why_no_winner(
    quantity: Quantity, leader: Summary, p_values: list[float | None], yardsticks: list[Summary]
) -> str:
    def merit(cell: Summary) -> float:
        return float(number(sign(quantity) * (cell.value or 0)))

    if unbeaten := [_YARDSTICKS[cell.system] for cell in yardsticks if merit(cell) >= merit(leader)]:
        return f"none does better than {' or '.join(unbeaten)}"
    if all(p is None for p in p_values):
        return f"no test against {_BOTH} could be made"
    return f"none is shown to beat both {_BOTH}, as any lead is within chance"


def _standing(judge: Judge, leader: Summary, others: list[Summary]) -> str:
    """Return what keeps a leader from being clear of the other systems; nothing if it is."""
    untested = [cell.system for cell in others if not judge.test(leader, cell)]
    close = [cell.system for cell in others if judge.test(leader, cell) and not judge.separable(leader, cell)]
    doubts = [f"is not separable from {listed(close)}"] if close else []
    return " and ".join(doubts + ([f"was not tested against {listed(untested)}"] if untested else []))


def _verdict(judge: Judge, quantity: Quantity, ranking: list[tuple[float, Summary]]) -> Verdict:
    label, (top, leader), cells = short_label(quantity), ranking[0], [cell for _, cell in ranking]
    cannot = f"{label} cannot rank these systems"
    found = (judge.cell(quantity, name).summary for name in _YARDSTICKS)
    yardsticks = {_YARDSTICKS[cell.system]: cell for cell in found if cell.value is not None}
    if lacking := [name for name in dict.fromkeys(_YARDSTICKS.values()) if name not in yardsticks]:
        reason = f"the run lacks {' and '.join(lacking)} to test them against"
        reason += f", which takes {MIN_SONGS} songs" if len(judge.results.songs) < MIN_SONGS else ""
        return Verdict(quantity, [], [], False, cannot, reason)

    # A system must beat both, so its p-value is the larger of the two.
    both = [[_p_of_lead(cell, each, sign(quantity)) for each in yardsticks.values()] for cell in cells]
    p_values = holm([None if None in pair else max(p or 0.0 for p in pair) for pair in both])
    above = [cell.system for cell, p in zip(cells, p_values, strict=True) if p is not None and p < ALPHA]
    leaders = [cell.system for merit, cell in ranking if number(merit) == number(top)]
    best = [system for system in leaders if system in above] if leader.system in above else []
    doubts = _standing(judge, leader, cells[1:])
    if not above:
        words = cannot, _why_no_winner(quantity, leader, p_values, list(yardsticks.values()))
    elif not best:
        shown = f"a lead over {_BOTH} is shown for {listed(above)}"
        words = f"{label} has no winner", f"{shown}, but not for {listed(leaders[:1])}, whose mean is better"
    elif best[1:]:
        words = f"{listed(best)} tie by {label}", f"they beat {_BOTH}"
    elif doubts:
        words = f"{listed(best)} leads by {label}, but not clearly", f"it beats {_BOTH}, but {doubts}"
    elif cells[1:]:
        words = f"{listed(best)} is best by {label}", f"it beats every other system, {_BOTH}"
    else:
        words = f"{listed(best)} beats {_BOTH} by {label}", "no other upmixer was scored"
    return Verdict(quantity, above, best, len(best) == 1 and not doubts, *words)


def verdicts(judge: Judge) -> dict[str, Verdict]:
    """Return the verdict of each quantity that ranks, by name, if any system but ``stereo`` has a value."""
    found = {}
    for name, quantity in judge.measured.items():
        if ranking := [(merit, cell) for merit, cell in judge.ranking(quantity) if cell.system != STEREO]:
            found[name] = _verdict(judge, quantity, ranking)
    return found


def called_best(results: Results) -> dict[str, list[str]]:
    """Say which systems a run's report calls best, or the leader, by each value.

    That takes the best mean, and a lead over both plain stereo (``stereo`` or ``control-stereo``) and
    ``control-matrix`` in paired tests over songs, at the 5% level, Holm-corrected over the systems.

    Parameters
    ----------
    results
        A finished run.

    Returns
    -------
    dict
        For the name of each quantity that ranks, such as ``"placement"``: one system, several that tie, or
        none. Checks and descriptions are not listed.

    Examples
    --------
    >>> called_best(Results.load("my-run"))  # doctest: +SKIP
    {'visqol': [], 'placement': ['mine']}
    """
    judge = Judge(results)
    found = verdicts(judge)
    return {
        name: found[name].best if name in found else []
        for name, q in judge.measured.items()
        if judge.ranks(q)
    }
