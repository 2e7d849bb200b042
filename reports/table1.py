"""Table 1 before any format: as in the paper, a block for each quantity and a row for each system.

The quantities of the whole scene share one last block, with a column each.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.metric import Quantity, Status
from immersiveflow.core.results import Comparison, Results, Summary
from immersiveflow.core.statistics import ALPHA

CHANNELS = SURROUND_714.names
DECIMALS = 3
SILENT_MARK, SATURATED_MARK, CLOSE_MARK = "†", "‡", "≈"
_HOLES: dict[Status, str] = {"not_run": "not run", "silent_reference": "no ref."}


def number(value: float) -> str:
    """A value as tables print it."""
    return f"{value:z.{DECIMALS}f}"


def _brief(value: float) -> str:
    decimals = 1 if abs(value) >= 10 else 2 if abs(value) >= 0.1 or not value else DECIMALS
    return f"{value:z.{decimals}f}"


def title(quantity: Quantity) -> str:
    """A quantity's label, with an arrow that points towards better."""
    return quantity.label + {True: " ↑", False: " ↓", None: ""}[quantity.higher_is_better]


@dataclass(frozen=True)
class Cell:
    """One system's result in one column.

    Attributes
    ----------
    best
        Systems that tie as printed are all best.
    clear
        Whether it is best, and separable from every other system.
    goodness
        Its place between the worst (0) and the best (1) ranked value of its quantity; None if not ranked.
    """

    summary: Summary
    best: bool
    clear: bool
    goodness: float | None

    @property
    def text(self) -> str:
        """The number, or why there is none."""
        return (
            _HOLES.get(self.summary.status, "failed")
            if self.summary.value is None
            else number(self.summary.value)
        )

    @property
    def short(self) -> str:
        """The number with fewer digits, and its marks; a dash if there is none."""
        value = self.summary.value
        return "-" if value is None else _brief(value) + self.mark

    @property
    def interval(self) -> str:
        """The 95% interval, if there is one."""
        low, high = self.summary.ci_low, self.summary.ci_high
        return "" if low is None or high is None else f"{_brief(low)} to {_brief(high)}"

    @property
    def silent(self) -> bool:
        """Whether the system left the channel silent in every clip."""
        return 0 < self.summary.n == self.summary.silent_outputs

    @property
    def mark(self) -> str:
        """The signs that follow the number, which the notes explain."""
        flag = SILENT_MARK if self.silent else SATURATED_MARK if self.summary.status == "saturated" else ""
        return flag + (CLOSE_MARK if self.best and not self.clear else "")


@dataclass(frozen=True)
class Block:
    """Rows by system, under column headings. ``quantity`` is None for the block of the whole scene."""

    title: str
    quantity: Quantity | None
    columns: tuple[str, ...]
    rows: dict[str, list[Cell]]

    @property
    def ranked(self) -> list[str]:
        """The systems that have a ranked value in it."""
        return [
            system for system, cells in self.rows.items() if any(cell.goodness is not None for cell in cells)
        ]


class Judge:
    """Ranks a run's cells. Controls are never ranked."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._cells = {(s.metric, s.channel, s.system): s for s in (*results.summary, *results.overall)}
        self._tests = {(c.metric, c.channel, frozenset((c.a, c.b))): c for c in results.comparisons}

    def test(self, one: Summary, other: Summary) -> Comparison | None:
        """The paired test between two cells of a column."""
        return self._tests.get((one.metric, one.channel, frozenset((one.system, other.system))))

    def separable(self, one: Summary, other: Summary) -> bool:
        """Whether that test, Holm-corrected, tells them apart."""
        test = self.test(one, other)
        return test is not None and test.p_holm is not None and test.p_holm < ALPHA

    def ranking(self, quantity: Quantity, channel: str) -> list[tuple[float, Summary]]:
        """A column's ranked systems, best first, each with its value signed so that more is better."""
        if quantity.higher_is_better is None:
            return []
        sign = 1 if quantity.higher_is_better else -1
        cells = (self._cells.get((quantity.name, channel, system)) for system in self._results.ranked)
        found = [(sign * cell.value, cell) for cell in cells if cell and cell.value is not None]
        return sorted(found, key=lambda entry: -entry[0])

    def columns(self, quantity: Quantity, channels: Sequence[str]) -> list[dict[str, Cell]]:
        """Each channel's cells by system, coloured on one scale."""
        rankings = [self.ranking(quantity, channel) for channel in channels]
        # The LFE and silence lie far from the rest, and would leave them all one colour.
        scale = [
            v for r in rankings for v, cell in r if cell.channel != "LFE" and cell.silent_outputs < cell.n
        ]
        low, span = min(scale, default=0), max(scale, default=0) - min(scale, default=0)
        columns, varies = [], round(span, DECIMALS) > 0
        for channel, ranking in zip(channels, rankings, strict=True):
            merits, column = {cell.system: value for value, cell in ranking}, {}
            for system in self._results.systems:
                cell, merit = self._cells[quantity.name, channel, system], merits.get(system)
                leads = len(ranking) > 1 and merit is not None and number(merit) == number(ranking[0][0])
                best = leads and cell.status != "saturated"
                clear = best and all(self.separable(cell, other) for _, other in ranking if other is not cell)
                goodness = None if merit is None else min(max((merit - low) / span, 0), 1) if varies else 0.5
                column[system] = Cell(cell, best, clear, goodness)
            columns.append(column)
        return columns


def blocks(results: Results) -> list[Block]:
    """The table's blocks, in order."""
    judge, measured = Judge(results), {s.metric for s in results.summary if s.value is not None}
    # A hole in a quantity that is not ranked already shows in the one that it accompanies.
    shown = [q for q in results.quantities if q.higher_is_better is not None or q.name in measured]

    def block(
        name: str, quantity: Quantity | None, heads: Sequence[str], columns: list[dict[str, Cell]]
    ) -> Block:
        return Block(
            name, quantity, tuple(heads), {s: [column[s] for column in columns] for s in results.systems}
        )

    table = [block(title(q), q, q.channels, judge.columns(q, q.channels)) for q in shown if not q.of_scene]
    if scene := [q for q in shown if q.of_scene]:
        table.append(
            block(
                "Whole scene", None, list(map(title, scene)), [judge.columns(q, q.channels)[0] for q in scene]
            )
        )
    return table
