"""Table 1 and the long tables as Markdown, LaTeX and CSV."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, fields
from itertools import groupby
from operator import attrgetter

from immersiveflow.core.markup import csv_text, latex_text, markdown_text
from immersiveflow.core.results import Comparison, Results
from reports.notes import caption, flag_notes, notes, reading_notes, render_notes
from reports.table1 import CHANNELS, CLOSE_MARK, SATURATED_MARK, SILENT_MARK, Block, Cell, blocks

_SCORE_COLUMNS = ("system", "metric", "channel", "song", "clip", "value", "status")
_SUMMARY_COLUMNS = ("system", "metric", "channel", "value", "ci_low", "ci_high", "n", "status")
_LATEX_SYMBOLS = str.maketrans(
    {
        **{"↑": r"$\uparrow$", "↓": r"$\downarrow$"},
        **{SILENT_MARK: r"$^\dagger$", SATURATED_MARK: r"$^\ddagger$", CLOSE_MARK: r"$^\approx$"},
    }
)


def _tables(results: Results) -> Iterator[tuple[tuple[str, ...], list[Block]]]:
    """Blocks that have the same columns, with those columns."""
    return ((columns, list(group)) for columns, group in groupby(blocks(results), attrgetter("columns")))


def _rows(
    block: Block, text: Callable[[str], str], cells: Callable[[list[Cell]], list[str]]
) -> list[list[str]]:
    """A block's rows, led by its title if it is one quantity's."""
    titles = [
        [text("" if index else block.title)] if block.quantity else [] for index in range(len(block.rows))
    ]
    return [
        [*title, text(system), *cells(row)]
        for title, (system, row) in zip(titles, block.rows.items(), strict=True)
    ]


def _labels(group: Sequence[Block]) -> list[str]:
    return ["Metric", "System"] if group[0].quantity else ["System"]


def _markdown_cells(cells: list[Cell]) -> list[str]:
    return [(f"**{cell.text}**" if cell.best else cell.text) + cell.mark for cell in cells]


def markdown_table(results: Results) -> str:
    """``table1.md``."""
    lines = [f"Table 1. {caption(results)}", ""]
    for columns, group in _tables(results):
        labels = _labels(group)
        rows = [[*labels, *map(markdown_text, columns)], [":--"] * len(labels) + ["--:"] * len(columns)]
        rows += (row for block in group for row in _rows(block, markdown_text, _markdown_cells))
        lines += [*(f"| {' | '.join(row)} |" for row in rows), ""]
    lines += [
        *(f"- {markdown_text(note)}" for note in notes(results)),
        "",
        f"Signature: {results.signature_id}",
        "",
    ]
    lines += (f"- {markdown_text(f'{key}: {value}')}" for key, value in results.signature.items())
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return latex_text(text).translate(_LATEX_SYMBOLS)


def _latex_cell(cell: Cell) -> str:
    number = cell.text.replace("-", "$-$")
    mark = rf"\rlap{{{_latex(cell.mark)}}}" if cell.mark else ""
    return (rf"\textbf{{{number}}}" if cell.best else number) + mark


def _latex_cells(cells: list[Cell]) -> list[str]:
    if all(cell.summary.value is None and cell.text == cells[0].text for cell in cells):
        return [rf"\multicolumn{{{len(cells)}}}{{c}}{{\textit{{{cells[0].text}}}}}"]
    return list(map(_latex_cell, cells))


def _stacked(text: str) -> str:
    """A heading on two lines, if it has several words."""
    first, _, rest = text.partition(" ")
    return rf"\shortstack[r]{{\strut {_latex(first)}\\\strut {_latex(rest)}}}" if rest else _latex(text)


def _tabular(columns: tuple[str, ...], group: list[Block]) -> list[str]:
    def line(row: list[str]) -> str:
        return " & ".join(row) + r" \\"

    labels = _labels(group)
    lines = [rf"\begin{{tabular}}{{{'l' * len(labels)}{'r' * len(columns)}}}", r"\hline"]
    lines += [line([*labels, *map(_stacked, columns)]), r"\hline"]
    for block in group:
        lines += [*map(line, _rows(block, _latex, _latex_cells)), r"\hline"]
    return [*lines, r"\end{tabular}", r"\par\smallskip"]


def latex_table(results: Results) -> str:
    """``table1.tex``: a float to input into a paper. It needs no package."""
    lines = [
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_latex(caption(results))}}}",
        r"\scriptsize\setlength{\tabcolsep}{4pt}",
        *(line for table in _tables(results) for line in _tabular(*table)),
        r"\raggedright",
        *(_latex(f"{problem.headline}.") for problem in results.problems),  # causes hold private paths
        *map(_latex, [*flag_notes(results), *reading_notes(results), *render_notes(results)]),
        rf"Signature: \texttt{{{results.signature_id}}}.",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _csv_row(cells: list[Cell]) -> list[object]:
    values = {cell.summary.channel: cell.summary.value for cell in cells}
    flags: tuple[Callable[[Cell], bool], ...] = (
        lambda cell: cell.best,
        lambda cell: cell.best and not cell.clear,
        lambda cell: cell.silent,
        lambda cell: cell.summary.status == "saturated",
    )
    return [
        *(cells[0].summary.metric, cells[0].summary.system, *map(values.get, (*CHANNELS, "all"))),
        *(" ".join(cell.summary.channel for cell in cells if flag(cell)) for flag in flags),
    ]


def csv_table(results: Results) -> str:
    """``table1.csv``: plain numbers, so each mark has a column that lists its channels."""
    lines: list[list[Cell]] = []
    for block in blocks(results):
        rows = list(block.rows.values())
        lines += rows if block.quantity else ([cell] for column in zip(*rows, strict=True) for cell in column)
    flags = ("best", "not_separable", "silent_output", "saturated")
    header = ("metric", "system", *CHANNELS, "all", *flags, "signature")
    return csv_text(header, ([*_csv_row(cells), results.signature_id] for cells in lines))


def scores_csv(results: Results) -> str:
    """``scores.csv``: every clip."""
    return csv_text(_SCORE_COLUMNS, map(attrgetter(*_SCORE_COLUMNS), results.scores))


def summary_csv(results: Results) -> str:
    """``summary.csv``: every cell of Table 1."""
    return csv_text(_SUMMARY_COLUMNS, map(attrgetter(*_SUMMARY_COLUMNS), results.summary))


def overall_csv(results: Results) -> str:
    """``overall.csv``: the means over the loudspeakers."""
    return csv_text(_SUMMARY_COLUMNS, map(attrgetter(*_SUMMARY_COLUMNS), results.overall))


def comparisons_csv(results: Results) -> str:
    """``comparisons.csv``: every paired test."""
    return csv_text([column.name for column in fields(Comparison)], map(astuple, results.comparisons))
