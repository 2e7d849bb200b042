"""Table 1 before any format: as in the paper, a block for each quantity and a row for each system.

The quantities of the whole scene share the last blocks, with a column each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from immersiveflow.core.metric import Quantity, Status
from immersiveflow.core.results import MEAN, Comparison, Results, Summary
from immersiveflow.core.statistics import ALPHA
from immersiveflow.core.tables import Number
from reports import scales

DECIMALS = 3
SILENT_MARK, SATURATED_MARK, CLOSE_MARK, FAILED_MARK, FLOOR_MARK = "†", "‡", "≈", "!", "+"
_HOLES: dict[Status, str] = {"not_run": "not run", "silent_reference": "no ref.", "undefined": "undef."}
#: Format 1 stored these as contests. They are read as the checks that they now are.
_FORMER_CONTESTS = {"downmix_snr_db": 40.0, "lfe_leak_percent": 20.0}
_SCENE_COLUMNS = 10


def number(value: float) -> str:
    """Return a value as tables print it."""
    return f"{value:z.{DECIMALS}f}"


def brief(value: float) -> str:
    """Return a value with fewer digits, as intervals and speaker maps print it."""
    return f"{value:z.{1 if abs(value) >= 10 else 2 if abs(value) >= 0.1 or not value else DECIMALS}f}"


def title(quantity: Quantity) -> str:
    """Return a quantity's label, with an arrow that points towards better."""
    return quantity.label + {True: " ↑", False: " ↓", None: ""}[quantity.higher_is_better]


def sign(quantity: Quantity) -> int:
    """Return the factor after which more of a quantity is better."""
    return -1 if quantity.higher_is_better is False else 1


def past_limit(quantity: Quantity, value: float | None) -> bool:
    """Return whether a value fails a check."""
    return value is not None and quantity.limit is not None and sign(quantity) * (value - quantity.limit) < 0


@dataclass(frozen=True)
class Cell:
    """One system's result in one column.

    Attributes
    ----------
    best
        Whether it is in bold. Systems that tie as printed all are.
    clear
        Whether it is best, and separable from every other system.
    goodness
        Its place between the worst (0) and the best (1) ranked value of its quantity; None if not ranked.
    fails
        Whether it is past the limit of a check.
    above_floor
        Whether it is shown to beat both plain stereo and the fixed matrix.
    left_out
        Whether it has no value only because other systems lack the clips that it was scored on.
    """

    summary: Summary
    best: bool = False
    clear: bool = False
    goodness: float | None = None
    fails: bool = False
    above_floor: bool = False
    left_out: bool = False

    @property
    def text(self) -> str:
        """The number, or why there is none."""
        if self.summary.value is None:
            return "left out" if self.left_out else _HOLES.get(self.summary.status, "failed")
        return number(self.summary.value)

    @property
    def short(self) -> str:
        """The number with fewer digits, and its marks; a dash if there is none."""
        return "-" if self.summary.value is None else brief(self.summary.value) + self.mark

    @property
    def interval(self) -> str:
        """The 95% interval, if there is one."""
        low, high = self.summary.ci_low, self.summary.ci_high
        return "" if low is None or high is None else f"{brief(low)} to {brief(high)}"

    @property
    def colour(self) -> str:
        """Its background, if it is ranked or is a speaker's level."""
        cell = self.summary
        if cell.value is not None and cell.metric.endswith("level_db") and cell.channel != "all":
            return scales.loudness(cell.value)
        return "" if self.goodness is None else scales.heat(self.goodness)

    @property
    def silent(self) -> bool:
        """Whether the system left the channel silent in every clip."""
        return 0 < self.summary.n == self.summary.silent_outputs

    @property
    def mark(self) -> str:
        """The signs that follow the number, which `reports.notes.key` explains."""
        flag = SILENT_MARK if self.silent else SATURATED_MARK if self.summary.status == "saturated" else ""
        close = self.best and not self.clear
        return flag + FAILED_MARK * self.fails + FLOOR_MARK * self.above_floor + CLOSE_MARK * close

    def printed(self, with_interval: bool = False) -> Number | str:
        """Return it as a cell of a `Table`."""
        if self.summary.value is None:
            return self.text
        return Number(self.text, self.best, self.mark, self.interval if with_interval else "")


@dataclass(frozen=True)
class Block:
    """Rows by system, under column headings. ``quantity`` is None where each column has its own."""

    title: str
    quantity: Quantity | None
    columns: tuple[str, ...]
    rows: dict[str, list[Cell]]

    @property
    def cells(self) -> list[Cell]:
        """All of its cells."""
        return [cell for row in self.rows.values() for cell in row]

    @property
    def mapped(self) -> list[str]:
        """The systems that get a map of the room: those with a coloured value for some speaker."""
        rows = self.rows.items() if self.quantity else ()
        return [system for system, cells in rows if any(cell.colour for cell in cells)]


class Judge:
    """Looks up and ranks a run's cells. Controls are never ranked, nor is anything without references.

    Attributes
    ----------
    quantities
        The run's quantities by name.
    measured, systems
        The quantities and the systems that have any value.
    """

    def __init__(self, results: Results) -> None:
        self.results = results
        self.quantities = {
            q.name: replace(q, limit=_FORMER_CONTESTS.get(q.name)) if q.limit is None else q
            for q in results.quantities
        }
        valued = [cell for cell in results.summary if cell.value is not None]
        metrics, systems = {cell.metric for cell in valued}, {cell.system for cell in valued}
        self.measured = {name: quantity for name, quantity in self.quantities.items() if name in metrics}
        self.systems = [system for system in results.systems if system in systems]
        self._scored = {(s.system, s.metric) for s in results.scores if s.value is not None}
        self._cells = {(s.metric, s.channel, s.system): s for s in (*results.summary, *results.overall)}
        self._tests = {(c.metric, c.channel, frozenset((c.a, c.b))): c for c in results.comparisons}

    def ranks(self, quantity: Quantity) -> bool:
        """Return whether this run ranks systems by a quantity."""
        return quantity.ranks and self.results.has_references

    def cell(self, quantity: Quantity, system: str, channel: str | None = None) -> Cell:
        """Return an unranked cell: by default, that of the whole scene or the mean over the speakers."""
        channel = channel or ("all" if quantity.of_scene else MEAN)
        summary = self._cells.get((quantity.name, channel, system))
        if summary is None:  # no speaker has a value, and the first one says why
            first = self._cells.get((quantity.name, quantity.channels[0], system))
            status = first.status if first else "not_run"
            summary = Summary(system, quantity.name, channel, None, None, None, 0, status)
        left_out = summary.status in ("failed", "left_out") and (system, quantity.name) in self._scored
        return Cell(summary, fails=past_limit(quantity, summary.value), left_out=left_out)

    def test(self, one: Summary, other: Summary) -> Comparison | None:
        """Return the paired test between two cells of a column, if the run made one."""
        test = self._tests.get((one.metric, one.channel, frozenset((one.system, other.system))))
        return test if test and test.p_holm is not None else None

    def separable(self, one: Summary, other: Summary) -> bool:
        """Return whether that test, Holm-corrected, tells them apart."""
        test = self.test(one, other)
        return test is not None and test.p_holm is not None and test.p_holm < ALPHA

    def ranking(self, quantity: Quantity, channel: str | None = None) -> list[tuple[float, Summary]]:
        """Return a column's ranked systems, best first, each with its value signed so that more is better."""
        systems = self.results.ranked if self.ranks(quantity) else []
        cells = (self.cell(quantity, system, channel).summary for system in systems)
        found = [(sign(quantity) * cell.value, cell) for cell in cells if cell.value is not None]
        return sorted(found, key=lambda entry: -entry[0])

    def columns(self, quantity: Quantity) -> list[dict[str, Cell]]:
        """Return each channel's cells by system, coloured on one scale."""
        rankings = {channel: self.ranking(quantity, channel) for channel in quantity.channels}
        entries = (entry for channel, ranking in rankings.items() if channel != "LFE" for entry in ranking)
        # The LFE and silence lie far from the rest, and would leave them all one colour.
        scale = [merit for merit, cell in entries if cell.silent_outputs < cell.n] or [0]
        low, span = min(scale), max(scale) - min(scale)
        columns = []
        for channel, ranking in rankings.items():
            column = {system: self.cell(quantity, system, channel) for system in self.results.systems}
            for merit, cell in ranking:
                leads = len(ranking) > 1 and number(merit) == number(ranking[0][0])
                best = leads and cell.status != "saturated"
                clear = best and all(self.separable(cell, other) for _, other in ranking if other is not cell)
                goodness = min(max((merit - low) / span, 0), 1) if round(span, DECIMALS) else 0.5
                column[cell.system] = Cell(cell, best, clear, goodness)
            columns.append(column)
        return columns


def blocks(judge: Judge) -> list[Block]:
    """Return the table's blocks, in order. A quantity or a system with no value at all takes no room."""

    def rows(columns: Sequence[dict[str, Cell]]) -> dict[str, list[Cell]]:
        return {system: [column[system] for column in columns] for system in judge.systems}

    quantities = judge.measured.values()
    table = [Block(title(q), q, q.channels, rows(judge.columns(q))) for q in quantities if not q.of_scene]
    scene = [quantity for quantity in quantities if quantity.of_scene]
    parts = -(-len(scene) // _SCENE_COLUMNS)
    for part in range(parts):
        some = scene[part * len(scene) // parts : (part + 1) * len(scene) // parts]
        columns = [judge.columns(quantity)[0] for quantity in some]
        table.append(Block("Whole scene", None, tuple(map(title, some)), rows(columns)))
    return table
