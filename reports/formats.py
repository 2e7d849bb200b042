"""Table 1 and the long tables as Markdown, LaTeX and CSV."""

from operator import attrgetter

from immersiveflow.core.markup import csv_text, latex_text, markdown_text
from immersiveflow.core.results import Results
from reports.notes import caption, notes, reading_notes, render_notes
from reports.table1 import CHANNELS, SATURATED_MARK, SILENT_MARK, Cell, blocks

_SCORE_COLUMNS = ("system", "metric", "channel", "song", "clip", "value", "status")
_SUMMARY_COLUMNS = ("system", "metric", "channel", "value", "ci_low", "ci_high", "n", "status")
_LATEX_SYMBOLS = str.maketrans(
    {"↑": r"$\uparrow$", "↓": r"$\downarrow$", SILENT_MARK: r"$^\dagger$", SATURATED_MARK: r"$^\ddagger$"}
)


def markdown_table(results: Results) -> str:
    """``table1.md``."""
    rows = [["Metric", "System", *CHANNELS], [":--", ":--", *["--:"] * len(CHANNELS)]]
    for block in blocks(results):
        for index, (system, cells) in enumerate(block.rows.items()):
            numbers = [(f"**{cell.text}**" if cell.best else cell.text) + cell.mark for cell in cells]
            rows.append(["" if index else markdown_text(block.title), markdown_text(system), *numbers])
    lines = [
        f"Table 1. {caption(results)}",
        "",
        *(f"| {' | '.join(row)} |" for row in rows),
        "",
        *(f"- {markdown_text(note)}" for note in notes(results)),
        "",
        f"Signature: {results.signature_id}",
        "",
        *(f"- {markdown_text(f'{key}: {value}')}" for key, value in results.signature.items()),
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return latex_text(text).translate(_LATEX_SYMBOLS)


def _latex_cell(cell: Cell) -> str:
    number = cell.text.replace("-", "$-$")
    mark = rf"\rlap{{{_latex(cell.mark)}}}" if cell.mark else ""
    return (rf"\textbf{{{number}}}" if cell.best else number) + mark


def _latex_cells(cells: list[Cell]) -> list[str]:
    if all(cell.summary.value is None and cell.text == cells[0].text for cell in cells):
        return [rf"\multicolumn{{{len(CHANNELS)}}}{{c}}{{\textit{{{cells[0].text}}}}}"]
    return list(map(_latex_cell, cells))


def latex_table(results: Results) -> str:
    """``table1.tex``: a float to input into a paper. It needs no package."""
    rows = [r"\hline", " & ".join(["Metric", "System", *CHANNELS]) + r" \\", r"\hline"]
    for block in blocks(results):
        for index, (system, cells) in enumerate(block.rows.items()):
            row = ["" if index else _latex(block.title), _latex(system), *_latex_cells(cells)]
            rows.append(" & ".join(row) + r" \\")
        rows.append(r"\hline")
    lines = [
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_latex(caption(results))}}}",
        r"\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\begin{{tabular}}{{ll{'r' * len(CHANNELS)}}}",
        *rows,
        r"\end{tabular}",
        r"\par\smallskip\raggedright",
        *(_latex(f"{problem.headline}.") for problem in results.problems),  # causes hold private paths
        *map(_latex, [*reading_notes(results), *render_notes(results)]),
        rf"Signature: \texttt{{{results.signature_id}}}.",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def csv_table(results: Results) -> str:
    """``table1.csv``: plain numbers, so silent and saturated channels are listed in columns of their own."""
    rows = [
        [
            *(block.quantity.name, system, *(cell.summary.value for cell in cells)),
            " ".join(cell.summary.channel for cell in cells if cell.silent),
            " ".join(cell.summary.channel for cell in cells if cell.summary.status == "saturated"),
            results.signature_id,
        ]
        for block in blocks(results)
        for system, cells in block.rows.items()
    ]
    return csv_text(["metric", "system", *CHANNELS, "silent_output", "saturated", "signature"], rows)


def scores_csv(results: Results) -> str:
    """``scores.csv``: every clip."""
    return csv_text(_SCORE_COLUMNS, map(attrgetter(*_SCORE_COLUMNS), results.scores))


def summary_csv(results: Results) -> str:
    """``summary.csv``: every cell of Table 1."""
    return csv_text(_SUMMARY_COLUMNS, map(attrgetter(*_SUMMARY_COLUMNS), results.summary))
