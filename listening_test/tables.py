"""Table 2 as Markdown, LaTeX and CSV, and the long tables beside it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from immersiveflow.core.markup import csv_text, latex_text, markdown_text
from immersiveflow.core.statistics import ALPHA
from listening_test.analysis import Analysis, Pair, Sample
from listening_test.statistics import Estimate

MISSING = "n/a"
_LATEX_COLUMNS = 5


class Cell(NamedTuple):
    """A number as it is shown, and whether it is marked as significant."""

    text: str
    bold: bool = False


@dataclass(frozen=True)
class Table:
    """One half of Table 2: a row of cells for each system."""

    title: str
    caption: str
    header: tuple[str, ...]
    rows: dict[str, list[Cell]]


def number_text(value: float | None, digits: int = 2) -> str:
    """A score or a difference."""
    return MISSING if value is None else f"{value:z.{digits}f}"


def interval_text(estimate: Estimate) -> str:
    """A 95% interval."""
    return MISSING if estimate.low is None else f"[{estimate.low:z.1f}, {estimate.high:z.1f}]"


def p_text(p: float | None) -> str:
    """A p-value, to three figures."""
    return MISSING if p is None else f"{p:.2e}" if p < 0.001 else f"{p:#.3g}"


def _versus(analysis: Analysis, system: str) -> list[Pair | None]:
    """A row of the upper triangle: the system against each one that is ranked below it."""
    pairs = [pair for pair in analysis.pairs if pair.a == system]
    return [*[None] * (len(analysis.systems) - 1 - len(pairs)), *pairs]


def _counts(whole: Sample, kept: Sample) -> str:
    trials = f"{len(kept.trials)} of {len(whole.trials)} trials"
    return f"{trials}, {kept.listeners} of {whole.listeners} listeners"


def table2(analysis: Analysis) -> tuple[Table, Table]:
    """The paper's table, and the screened one."""
    versus = tuple(f"vs. {name}" for name in analysis.systems[1:])
    paper, screened = {}, {}
    for name in analysis.systems:
        pairs, estimate = _versus(analysis, name), analysis.screened.conditions[name].estimate
        paper[name] = [
            Cell(number_text(analysis.paper.conditions[name].estimate.mean)),
            *(Cell(p_text(pair.p_paper) if pair else "") for pair in pairs),
        ]
        screened[name] = [
            Cell(number_text(estimate.mean)),
            Cell(interval_text(estimate)),
            *(Cell(p_text(pair.p_holm), pair.significant) if pair else Cell("") for pair in pairs),
        ]
    return (
        Table(
            "As in the paper",
            f"Mean scores and p-values of pooled, unpaired t-tests, without trials in which the 3.5 kHz "
            f"anchor beat the reference ({_counts(analysis.collected, analysis.paper)}). These tests treat "
            f"all ratings as independent, and do not decide significance.",
            ("Method", "Score", *versus),
            paper,
        ),
        Table(
            "Screened, with listeners and songs as crossed factors",
            f"Mean scores after BS.1534-3 post-screening and without click-through trials "
            f"({_counts(analysis.collected, analysis.screened)}), and Holm-corrected p-values of a test "
            f"with listeners and songs as crossed random factors. Bold is significant at {ALPHA:g}.",
            ("Method", "Score", "95% interval", *versus),
            screened,
        ),
    )


def _lines(table: Table, text: Callable[[str], str], cell: Callable[[Cell], str]) -> list[list[str]]:
    return [
        list(map(text, table.header)),
        *([text(name), *map(cell, row)] for name, row in table.rows.items()),
    ]


def markdown(tables: Sequence[Table]) -> str:
    """Tables as Markdown, aligned so that they read well as plain text too."""
    parts = []
    for table in tables:
        lines = _lines(table, markdown_text, lambda cell: f"**{cell.text}**" if cell.bold else cell.text)
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
        body = "".join(
            f"| {' | '.join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])} |\n"
            for name, *cells in lines
        )
        parts.append(f"### {table.title}\n\n{body}\n{table.caption}\n")
    return "\n".join(parts)


def _latex_cell(cell: Cell) -> str:
    if cell.text in ("", MISSING):
        return cell.text or "--"
    formula = re.sub(r"e-0*([0-9]+)", r"\\times 10^{-\1}", cell.text)
    return rf"{{\boldmath ${formula}$}}" if cell.bold else f"${formula}$"


def latex(tables: Sequence[Table]) -> str:
    """Tables as floats that need no package. Columns that would not fit a page continue below."""
    parts = []
    for table in tables:
        parts += [
            r"\begin{table*}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.25}",
            rf"\caption{{{latex_text(table.caption)}}}",
        ]
        lines = _lines(table, latex_text, _latex_cell)
        for first in range(1, len(table.header), _LATEX_COLUMNS):
            block = [[line[0], *line[first : first + _LATEX_COLUMNS]] for line in lines]
            header, *rows = (" & ".join(line) + r" \\" for line in block)
            parts += [
                rf"\smallskip\begin{{tabular}}{{l{'r' * (len(block[0]) - 1)}}}",
                *(r"\hline", header, r"\hline", *rows, r"\hline"),
                r"\end{tabular}\par",
            ]
        parts.append(r"\end{table*}")
    return "\n".join(parts) + "\n"


def _spread(estimate: Estimate) -> tuple[float | None, ...]:
    return estimate.mean, estimate.low, estimate.high


def _table2_csv(analysis: Analysis) -> str:
    others = analysis.systems[1:]
    return csv_text(
        (
            *("method", "score", *(f"p_paper vs. {name}" for name in others)),
            *("screened_score", "ci_low", "ci_high", *(f"p_holm vs. {name}" for name in others)),
        ),
        (
            (
                name,
                analysis.paper.conditions[name].estimate.mean,
                *(pair and pair.p_paper for pair in _versus(analysis, name)),
                *_spread(analysis.screened.conditions[name].estimate),
                *(pair and pair.p_holm for pair in _versus(analysis, name)),
            )
            for name in analysis.systems
        ),
    )


def csv_files(analysis: Analysis) -> dict[str, str]:
    """The text of each CSV table, under its file name."""
    means = ("condition", "mean", "ci_low", "ci_high", "n")
    paper, screened = analysis.paper.conditions.values(), analysis.screened.conditions.values()
    return {
        "table2.csv": _table2_csv(analysis),
        "means.csv": csv_text(means, ((c.name, *_spread(c.estimate), c.estimate.n) for c in paper)),
        "pairs.csv": csv_text(
            ("a", "b", "difference", "p_paper", "p_holm"),
            ((p.a, p.b, p.difference, p.p_paper, p.p_holm) for p in analysis.pairs),
        ),
        "screened_means.csv": csv_text(
            (*means, "q1", "median", "q3"),
            ((c.name, *_spread(c.estimate), c.estimate.n, *c.quartiles) for c in screened),
        ),
        "screened_pairs.csv": csv_text(
            ("a", "b", "difference", "ci_low", "ci_high", "n", "effect_size", "p_crossed", "p_holm"),
            (
                (p.a, p.b, *_spread(p.screened), p.screened.n, p.effect_size, p.screened.p, p.p_holm)
                for p in analysis.pairs
            ),
        ),
        "listeners.csv": csv_text(
            ("listener", "trials", "click_throughs", "low_references", "high_mid_anchors", "excluded"),
            (
                (
                    *(v.listener, v.trials, v.click_throughs),
                    *(v.low_references.count, v.high_anchors.count, "; ".join(v.reasons)),
                )
                for v in analysis.verdicts
            ),
        ),
    }
