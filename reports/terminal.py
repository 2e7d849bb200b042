"""A run for a terminal. A narrow one gets each table in parts, so that no number is ever cut or wrapped."""

from collections.abc import Iterator

import pandas as pd
from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from immersiveflow.core.results import Results
from immersiveflow.core.tables import Number
from reports import formats, notes
from reports.overview import Overview
from reports.table1 import blocks

_NO_LIMIT = 10_000
_NAME_WIDTH = 32  # names up to this long stay beside their numbers, even if that splits a table


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _column(heading: str, cells: list[Number | str]) -> list[Text]:
    """Return a heading and its cells at one width, with the numbers' last digits in line."""
    numbers = [cell if isinstance(cell, Number) else Number(cell) for cell in cells]
    digits, marks = max(len(n.text) for n in numbers), max(1, *(len(n.mark) for n in numbers))
    intervals = [f" ({number.interval})" if number.interval else "" for number in numbers]
    tail = marks + max(map(len, intervals))
    digits = max(digits, cell_len(heading) - (tail - marks)) + 1 + bool(tail - marks)
    lines = [Text(heading.rjust(digits + tail - marks) + " " * marks, "underline")]
    for number, interval in zip(numbers, intervals, strict=True):
        style = "bold green" if number.bold else "red" if number.text.startswith("fail") else ""
        value = number.text.rjust(digits) + number.mark.ljust(marks)
        lines.append(Text.assemble((value, style), (interval.ljust(tail - marks), "dim")))
    return lines


def _frame_lines(frame: pd.DataFrame, width: int) -> Iterator[Text]:
    """Yield the lines of a frame, in parts that fit a width. A long name gets its own line."""
    names = [str(frame.index.name), *frame.index]
    columns = [_column(str(heading), list(cells)) for heading, cells in frame.items()]
    widest = max(column[0].cell_len for column in columns)
    room = min(max(width - sum(column[0].cell_len for column in columns), _NAME_WIDTH), width - widest)
    label_width = max((size for size in map(cell_len, names) if size <= room), default=0)
    parts: list[list[list[Text]]] = []
    for column in columns:
        if not parts or label_width + sum(each[0].cell_len for each in (*parts[-1], column)) > width:
            parts.append([])
        parts[-1].append(column)
    for part in parts:
        yield Text()
        for row, name in enumerate(names):
            if cell_len(name) > label_width:
                yield from map(Text, chop_cells(name, width))
                name = ""
            label = Text(_padded(name, label_width), "" if row else "underline")
            yield Text.assemble(label, *(column[row] for column in part))


def _paragraph(text: str, width: int, indent: str = "", style: str = "") -> Iterator[Text]:
    lines = Text(text, style).wrap(Console(), width - len(indent))
    for number, line in enumerate(lines):
        line.rstrip()
        yield Text.assemble(" " * len(indent) if number else indent, line)


def _first_screen(overview: Overview, width: int) -> Iterator[Text]:
    results, shown, systems = overview.results, overview.shown, overview.systems
    yield from _paragraph(overview.headline, width, style="bold")
    yield from _paragraph(notes.scope(results), width)
    for warning in filter(None, [*notes.model_notes(results), notes.gaps(results)]):
        yield from _paragraph(warning, width, style="yellow")
    if not shown:
        return
    table = list(_frame_lines(formats.overview_frame(overview, shown, systems, overview.first_cell), width))
    if len(table) > len(systems) + 2:  # too wide, so each question keeps its first value alone
        shown = [answer.quantities[0] for answer in overview.answers]
        table = list(
            _frame_lines(formats.overview_frame(overview, shown, systems, overview.first_cell), width)
        )
    yield from table
    key = notes.key(overview.first_cell(quantity, system) for quantity in shown for system in systems)
    yield from _paragraph(" ".join(["95% intervals are in brackets.", *key]), width, style="dim")
    yield Text()
    for answer in (answer for answer in overview.answers if answer.sentences):
        yield from _paragraph(answer.question, width, style="bold")
        yield from _paragraph(" ".join(answer.sentences), width, "  ")


def _details(overview: Overview, width: int) -> Iterator[Text]:
    results = overview.results
    yield from _paragraph(f"Table 1. {notes.caption(results)}", width)
    for block in blocks(overview.judge):
        yield from _frame_lines(formats.block_frame(block), width)
        for meaning in notes.key(block.cells):
            yield from _paragraph(meaning, width, style="dim")
    for frame in formats.style_frames(overview):
        yield from _frame_lines(frame, width)
    yield Text()
    for note in notes.notes(overview.judge):
        if note not in notes.model_notes(results):
            yield from _paragraph(note, width, "- ")
    yield Text(f"Signature: {results.signature_id}")


def terminal_text(results: Results, width: int | None = None) -> Text:
    """Return a run's overview, Table 1 and notes as styled text.

    Parameters
    ----------
    results
        A finished run.
    width
        That of a terminal, in letters. A terminal scrolls, so there the overview comes last, and stays on
        the screen. Without a width, as for a log, it comes first and no line is broken.

    Examples
    --------
    >>> empty = Results({}, {}, (), (), (), (), (), (), ())
    >>> terminal_text(empty).plain.splitlines()[0]
    'No values to compare'
    """
    overview = Overview(results)
    first, details = (list(part(overview, width or _NO_LIMIT)) for part in (_first_screen, _details))
    lines = [*details, Text(), *first] if width else [*first, Text(), *details]
    for line in lines:
        line.rstrip()
    return Text("\n").join(lines)
