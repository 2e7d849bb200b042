"""Table 1 for a terminal. A narrow one gets it in parts, so that no number is ever cut or wrapped."""

import textwrap

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from immersiveflow.core.results import Results
from reports.notes import caption, notes
from reports.table1 import Block, blocks


def _block(block: Block, label_width: int, width: int | None) -> list[Text]:
    cells = [cell for row in block.rows.values() for cell in row]
    marks = max(1, *(len(cell.mark) for cell in cells))
    sizes = [max(len(head), *(len(cell.text) for cell in cells)) + 1 for head in block.columns]
    parts: list[list[int]] = [[]]
    for column, size in enumerate(sizes):
        if (
            parts[-1]
            and width
            and label_width + sum(sizes[n] + marks for n in parts[-1]) + size + marks > width
        ):
            parts.append([])
        parts[-1].append(column)
    lines = []
    for part in parts:
        heads = "".join(block.columns[n].rjust(sizes[n]) + " " * marks for n in part)
        lines += [Text(), Text(set_cell_size(block.title, label_width) + heads, style="underline")]
        for system, row in block.rows.items():
            line = Text(set_cell_size(system, label_width))
            for n in part:
                text = row[n].text.rjust(sizes[n]) + row[n].mark.ljust(marks)
                line.append(text, style="bold green" if row[n].best else "")
            lines.append(line)
    return lines


def terminal_text(results: Results, width: int | None = None) -> Text:
    """The table with its notes and signature, for a terminal of the given width."""
    table = blocks(results)
    label_width = 1 + max(map(cell_len, [*results.systems, *(block.title for block in table)]))

    def paragraph(text: str, indent: str = "") -> Text:
        wrapping = textwrap.TextWrapper(width or 10_000, indent, " " * len(indent), break_long_words=False)
        wrapping.break_on_hyphens = False
        return Text(wrapping.fill(text))

    return Text("\n").join(
        [
            paragraph(f"Table 1. {caption(results)}"),
            *(line for block in table for line in _block(block, label_width, width)),
            Text(),
            *(paragraph(note, "- ") for note in notes(results)),
            Text(f"Signature: {results.signature_id}"),
        ]
    )
