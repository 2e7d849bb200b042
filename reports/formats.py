"""Table 1 and the overview as frames, ready for `immersiveflow.core.tables`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import pandas as pd

from immersiveflow.core.markup import isolated
from immersiveflow.core.metric import Quantity
from immersiveflow.core.tables import Number, Table
from reports import notes
from reports.overview import ROLES, Overview
from reports.table1 import Block, Cell, Judge, blocks, title


def block_frame(block: Block) -> pd.DataFrame:
    """Return one block of Table 1, with its title over the systems' names."""
    rows = [[cell.printed() for cell in row] for row in block.rows.values()]
    return pd.DataFrame(rows, pd.Index(list(map(isolated, block.rows)), name=block.title), block.columns)


def table1(judge: Judge, causes: bool) -> Table:
    """Return Table 1 with its notes. Blocks of speakers are stacked, as in the paper."""
    table, frames = blocks(judge), []
    for _, alike in groupby(table, attrgetter("columns")):
        group = list(alike)
        if group[0].quantity is None:
            frames.append(block_frame(group[0]).rename_axis("System"))
        else:
            titles = [block.title for block in group]
            frames.append(pd.concat(map(block_frame, group), keys=titles, names=["Metric", "System"]))
    key = notes.key(cell for block in table for cell in block.cells)
    signature = f"Signature: {judge.results.signature_id}"
    return Table(frames, notes.caption(judge.results), notes=[*key, *notes.notes(judge, causes), signature])


def table1_frame(judge: Judge) -> pd.DataFrame:
    """Return ``table1.csv``. It holds plain numbers, so each mark has a column that lists its channels."""
    flags: dict[str, Callable[[Cell], bool]] = {
        "best": lambda cell: cell.best,
        "not_separable": lambda cell: cell.best and not cell.clear,
        "silent_output": lambda cell: cell.silent,
        "saturated": lambda cell: cell.summary.status == "saturated",
    }
    results = judge.results
    rows: list[dict[str, object]] = []
    # A hole in a description already shows in the quantity that it accompanies.
    kept = (
        q for q in judge.quantities.values() if q.higher_is_better is not None or q.name in judge.measured
    )
    for quantity in sorted(kept, key=attrgetter("of_scene")):
        columns = dict(zip(quantity.channels, judge.columns(quantity), strict=True))
        for system in results.systems:
            cells = {channel: column[system] for channel, column in columns.items()}
            values = {channel: cell.summary.value for channel, cell in cells.items()}
            marks = {
                name: " ".join(c for c, cell in cells.items() if has(cell)) for name, has in flags.items()
            }
            rows.append({"metric": quantity.name, "system": system, **values, **marks})
    frame = pd.DataFrame(rows, columns=["metric", "system", *results.channels, "all", *flags])
    return frame.assign(signature=results.signature_id)


def _by_system(columns: dict[str, list[Number | str]], systems: Sequence[str], heading: str) -> pd.DataFrame:
    names = [isolated(name) + (f" ({ROLES[name]})" if name in ROLES else "") for name in systems]
    return pd.DataFrame(columns, pd.Index(names, name=heading))


def overview_frame(
    overview: Overview,
    quantities: Sequence[Quantity],
    systems: Sequence[str],
    cell: Callable[[Quantity, str], Cell],
) -> pd.DataFrame:
    """Return systems by values, with intervals, and with "pass" or "fail" before the value of a check."""

    def entry(quantity: Quantity, system: str) -> Number | str:
        printed, outcome = cell(quantity, system).printed(True), overview.outcome(quantity, system)
        return (
            replace(printed, text=f"{outcome} {printed.text}".strip())
            if isinstance(printed, Number)
            else printed
        )

    return _by_system(
        {title(q): [entry(q, system) for system in systems] for q in quantities}, systems, "System"
    )


def style_frames(overview: Overview) -> list[pd.DataFrame]:
    """Return a frame of systems by styles of reference for each main value; none with only one style."""
    return [
        _by_system(
            {style: [cell.printed(True) for cell in cells.values()] for style, cells in styles.items()},
            overview.systems,
            f"{title(quantity)} by style",
        )
        for quantity, styles in overview.by_style()
    ]


def overview_tables(overview: Overview) -> list[Table]:
    """Return the tables for a paper: the three questions, their breakdown by style, and the other values."""
    results, rest = overview.results, [q for q in overview.quantities if q not in overview.shown]
    systems = list(dict.fromkeys(overview.systems + overview.judge.systems))
    signature = f"Signature: {results.signature_id}"
    what = (
        f"over {notes.extent(results)} in {results.layout}, with 95% intervals over songs. Values are of the "
        f"whole scene, or means over the speakers less the LFE."
    )
    bold = " Bold is the best, and only where it beats both plain stereo and a fixed matrix."

    def table(quantities: Sequence[Quantity], caption: str, more: Sequence[str]) -> Table:
        frames = [overview_frame(overview, quantities, systems, overview.cell)] if quantities else []
        key = notes.key(overview.cell(quantity, system) for quantity in quantities for system in systems)
        sentences = filter(None, map(overview.sentence, quantities))
        return Table(
            frames, caption + bold * results.has_references, notes=[*key, *sentences, *more, signature]
        )

    context = [*notes.scale_note(systems), *notes.notes(overview.judge, causes=False)]
    tables = [table(overview.shown, f"Each system {what}", context)]
    if frames := style_frames(overview):
        tables.append(Table(frames, "The same by the style of the references.", notes=[signature]))
    return tables + ([table(rest, f"The other values {what}", [])] if rest else [])
