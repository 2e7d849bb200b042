"""Table 1 in the paper's shape, before any format: a block for each quantity, a row for each system."""

from dataclasses import dataclass

from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.metric import Quantity, Status
from immersiveflow.core.results import Results, Summary

CHANNELS = SURROUND_714.names
DECIMALS = 3
SILENT_MARK = "†"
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
    def mark(self) -> str:
        """A dagger if the system left the channel silent in every clip."""
        return SILENT_MARK if self.summary.status == "silent_output" else ""


@dataclass(frozen=True)
class Block:
    """One quantity's rows, by system."""

    quantity: Quantity
    rows: dict[str, list[Cell]]

    @property
    def title(self) -> str:
        """Its label, with an arrow that points towards better."""
        return f"{self.quantity.label} {'↑' if self.quantity.higher_is_better else '↓'}"


def _column(summaries: list[Summary], quantity: Quantity) -> list[Cell]:
    shown = [None if s.value is None else round(s.value, DECIMALS) for s in summaries]
    ranked = [value for value in shown if value is not None]
    best = (max if quantity.higher_is_better else min)(ranked) if len(ranked) > 1 else None
    return [Cell(s, best is not None and value == best) for s, value in zip(summaries, shown, strict=True)]


def blocks(results: Results) -> list[Block]:
    """The table's blocks, in order."""
    found = {(s.metric, s.system, s.channel): s for s in results.summary}
    table = []
    for quantity in results.quantities:
        columns = [
            _column([found[quantity.name, system, channel] for system in results.systems], quantity)
            for channel in quantity.channels
        ]
        rows = {system: [column[row] for column in columns] for row, system in enumerate(results.systems)}
        table.append(Block(quantity, rows))
    return table
