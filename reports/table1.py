"""Table 1 in the paper's shape, before any format: a block for each quantity, a row for each system."""

from dataclasses import dataclass

from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.metric import Quantity, Status
from immersiveflow.core.results import Results, Summary

CHANNELS = SURROUND_714.names
DECIMALS = 3
SILENT_MARK, SATURATED_MARK = "†", "‡"
_HOLES: dict[Status, str] = {"not_run": "not run", "silent_reference": "no ref."}


@dataclass(frozen=True)
class Cell:
    """One system's result on one channel. Systems that tie as printed are all ``best``."""

    summary: Summary
    best: bool

    @property
    def text(self) -> str:
        """The number, or why there is none."""
        value = self.summary.value
        return _HOLES.get(self.summary.status, "failed") if value is None else f"{value:.{DECIMALS}f}"

    @property
    def silent(self) -> bool:
        """Whether the system left the channel silent in every clip."""
        return 0 < self.summary.n == self.summary.silent_outputs

    @property
    def mark(self) -> str:
        """A dagger for silence, or else a double dagger for a value at its ceiling."""
        return SILENT_MARK if self.silent else SATURATED_MARK if self.summary.status == "saturated" else ""


@dataclass(frozen=True)
class Block:
    """One quantity's rows, by system."""

    quantity: Quantity
    rows: dict[str, list[Cell]]

    @property
    def title(self) -> str:
        """Its label, with an arrow that points towards better."""
        return self.quantity.label + {True: " ↑", False: " ↓", None: ""}[self.quantity.higher_is_better]


def _column(summaries: list[Summary], quantity: Quantity) -> list[Cell]:
    shown = [None if s.value is None else round(s.value, DECIMALS) for s in summaries]
    ranked = [value for value in shown if value is not None]
    contest = len(ranked) > 1 and quantity.higher_is_better is not None
    best = (max if quantity.higher_is_better else min)(ranked) if contest else None
    return [
        Cell(s, contest and value == best and s.status != "saturated")
        for s, value in zip(summaries, shown, strict=True)
    ]


def blocks(results: Results) -> list[Block]:
    """The table's blocks, in order."""
    found = {(s.metric, s.system, s.channel): s for s in results.summary}
    table = []
    measured = {s.metric for s in results.summary if s.value is not None}
    for quantity in results.quantities:
        if quantity.higher_is_better is None and quantity.name not in measured:
            continue  # the ranked quantity beside it shows the hole
        columns = [
            _column([found[quantity.name, system, channel] for system in results.systems], quantity)
            for channel in quantity.channels
        ]
        rows = {system: [column[row] for column in columns] for row, system in enumerate(results.systems)}
        table.append(Block(quantity, rows))
    return table
