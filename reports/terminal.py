"""Table 1 for a terminal. A narrow one gets it in parts, so that no number is ever cut or wrapped."""

import textwrap

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from immersiveflow.core.results import Results
from reports.notes import caption, notes
from reports.table1 import Block, blocks


def _block(block: Block, label_width: int, width: int | None) -> list[Text]:
    channels = block.quantity.channels
    cell_width = max(len(cell.text) for cells in block.rows.values() for cell in cells) + 1
    fitting = len(channels) if width is None else max((width - label_width) // (cell_width + 1), 1)
    parts = -(-len(channels) // fitting)
    step = -(-len(channels) // parts)
    lines = []
    for at in range(0, len(channels), step):
        heads = "".join(f"{channel:>{cell_width}} " for channel in channels[at : at + step])
        lines += [Text(), Text(set_cell_size(block.title, label_width) + heads, style="underline")]
        for system, cells in block.rows.items():
            line = Text(set_cell_size(system, label_width))
            for cell in cells[at : at + step]:
                line.append(
                    f"{cell.text:>{cell_width}}{cell.mark:1}", style="bold green" if cell.best else ""
                )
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
