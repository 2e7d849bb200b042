"""The one writer of CSV, Markdown and LaTeX tables. It takes pandas frames, and keeps users' text as text.

A CSV file holds a frame's columns with their numbers as they are. A `Table` is for reading: its frames hold
text and `Number` objects, and their index labels the rows.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from immersiveflow.core.markup import latex_text, markdown_text

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMULA_STARTS = ("=", "+", "-", "@")
#: The widths of a two-column page, of the gap between a table's columns and of a narrow letter, in digits.
_PAGE, _GAP, _NARROW = 124, 1.5, 0.6
#: The width past which a cell's text takes more lines, in digits, and the heights of a page and a header.
_LONGEST, _PAGE_LINES, _HEADER_LINES = 28, 58, 3
_LAST_LATIN = "\u024f"


@dataclass(frozen=True)
class Number:
    """A number as a table shows it. A cell that is a plain string is set as text instead.

    Attributes
    ----------
    text
        Its digits, such as ``"-1.25"``, ``"1.07e-33"`` or ``"[0.1, 0.3]"``.
    bold
        Whether it is the best, or significant.
    mark
        Signs such as † that follow it, and that the table's notes explain.
    interval
        Its interval, such as ``"0.1 to 0.3"``, which follows in brackets.
    """

    text: str
    bold: bool = False
    mark: str = ""
    interval: str = ""


@dataclass(frozen=True)
class Table:
    """A table for reading.

    Attributes
    ----------
    frames
        Its parts, one under the other. A frame's index labels its rows, and the index's names head those
        labels. With two levels, the first groups the rows. A cell is a `Number`, text or None.
    caption, title, notes
        Plain text, but for code between backticks in a note. Only Markdown shows the title, as a heading.
    """

    frames: Sequence[DataFrame]
    caption: str
    title: str = ""
    notes: Sequence[str] = ()


def _csv_field(value: object) -> str:
    if isinstance(value, str):
        text = value.replace("\r", "\n")  # which is quoted; a bare return would start a new row
        return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.10g}"
    return "" if value is None else str(value)


def csv_text(frame: DataFrame) -> str:
    """Return a frame's columns, without its index, as the text of a CSV file.

    Numbers have ten significant digits and missing values are empty. Text that a spreadsheet would run as a
    formula gets a leading apostrophe.

    Examples
    --------
    >>> import pandas
    >>> print(csv_text(pandas.DataFrame({"system": ["=1+1", "mine"], "value": [1 / 3, None]})), end="")
    system,value
    '=1+1,0.3333333333
    mine,
    """
    fields = frame.astype(object).where(frame.notna(), None).map(_csv_field)
    return fields.rename(columns=_csv_field).to_csv(index=False, lineterminator="\n")


def _grid(frame: DataFrame, text: Callable[[str], str], number: Callable[[Number], str]) -> list[list[str]]:
    """Return the header and the rows as markup. A group's label is kept in its first row alone."""

    def cell(value: object) -> str:
        return number(value) if isinstance(value, Number) else text(value) if isinstance(value, str) else ""

    labels = frame.index.to_frame(index=False).astype(str).to_numpy(dtype=object)
    if frame.index.nlevels > 1:
        labels[1:, 0][labels[1:, 0] == labels[:-1, 0]] = ""
    rows = ([*label, *values] for label, values in zip(labels, frame.to_numpy(dtype=object), strict=True))
    return [list(map(cell, row)) for row in ([*frame.index.names, *map(str, frame.columns)], *rows)]


def _with_code(note: str, text: Callable[[str], str], code: Callable[[str], str]) -> str:
    """Return a note as markup, with what stands between backticks as code."""
    pieces = re.split(r"(\s+|`[^`\n]+`)", note)
    return "".join(
        code(piece[1:-1]) if index % 2 and piece[0] == "`" else " " if index % 2 else text(piece)
        for index, piece in enumerate(pieces)
    )


def _markdown_number(number: Number) -> str:
    digits = f"**{number.text}**" if number.bold else number.text
    return digits + markdown_text(number.mark) + (f" ({number.interval})" if number.interval else "")


def _markdown_frame(frame: DataFrame) -> str:
    grid, labels = _grid(frame, markdown_text, _markdown_number), frame.index.nlevels
    widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
    grid.insert(1, [":" + "-" * (w - 1) if n < labels else "-" * (w - 1) + ":" for n, w in enumerate(widths)])
    aligned = (
        [*map(str.ljust, row[:labels], widths), *map(str.rjust, row[labels:], widths[labels:])]
        for row in grid
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in aligned)


def markdown(*tables: Table) -> str:
    r"""Return tables as Markdown, aligned so that they also read well as plain text.

    Examples
    --------
    >>> import pandas
    >>> frame = pandas.DataFrame({"System": ["a_b"], "Score": [Number("4.1", bold=True)]})
    >>> print(markdown(Table([frame.set_index("System")], "Scores.")), end="")
    Scores.
    <BLANKLINE>
    | System |   Score |
    | :----- | ------: |
    | a\_b   | **4.1** |
    """
    parts = []
    for table in tables:
        parts += [
            table.title and f"### {markdown_text(table.title)}",
            markdown_text(table.caption),
            *map(_markdown_frame, table.frames),
            "\n".join(f"- {_with_code(note, markdown_text, '`{}`'.format)}" for note in table.notes),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _latex_digits(text: str) -> str:
    powers = re.sub(r"e\{-\}0*([0-9]+)", r"$\\times 10^{-\1}$", latex_text(text))
    return powers.replace("{-}", "$-$")


def _latex_number(number: Number) -> str:
    digits = _latex_digits(number.text)
    if number.bold:
        digits = rf"\textbf{{\boldmath {digits}}}"
    if number.interval:
        return rf"{digits}{latex_text(number.mark)} {{\tiny ({_latex_digits(number.interval)})}}"
    return digits + (rf"\rlap{{{latex_text(number.mark)}}}" if number.mark else "")


def _two_lines(heading: str) -> list[str]:
    """Return a heading broken at the space nearest its middle, if it has a space before a word."""
    spaces = [found.start() for found in re.finditer(r" (?=[\w(]..)", heading)]
    if not spaces:
        return [heading]
    middle = min(spaces, key=lambda place: abs(2 * place - len(heading)))
    return [heading[:middle], heading[middle + 1 :]]


def _latex_heading(heading: str) -> str:
    if _width(max(_two_lines(heading), key=len)) > _LONGEST:
        return _latex_cell(heading)
    lines = list(map(latex_text, _two_lines(heading)))
    return r"\shortstack[r]{\strut " + r"\\\strut ".join(lines) + "}" if lines[1:] else lines[0]


def _width(text: str) -> float:
    """Return about how many digits wide a text is set, with a letter of another script as its code point."""
    foreign = sum(letter.isalpha() and letter > _LAST_LATIN for letter in text)
    return sum(_NARROW if letter in " .,-()il" else 1 for letter in text) + 8 * foreign


def _latex_cell(text: str) -> str:
    """Return a cell's text. If it is long it goes in a box, in which a line may end after any letter."""
    if _width(text) <= _LONGEST:
        return latex_text(text)
    letters = (latex_text(letter) or " " * letter.isspace() for letter in unicodedata.normalize("NFC", text))
    return rf"\parbox[t]{{{4 * _LONGEST}pt}}{{\raggedright " + r"\hspace{0pt}".join(letters) + r"\strut}"


def _page_sized(frame: DataFrame) -> Iterator[tuple[DataFrame, int]]:
    """Yield a frame in parts that each fit on a page, with the height of each in lines."""
    header, *rows = _grid(frame, str, lambda number: f"{number.text}{number.interval}")
    header = [max(_two_lines(heading), key=len) for heading in header]
    widths = [_GAP + min(max(map(_width, column)), _LONGEST) for column in zip(header, *rows, strict=True)]
    heights = [max(math.ceil(_width(cell) / _LONGEST) for cell in row) for row in rows]
    labels = frame.index.nlevels
    for columns in _runs(widths[labels:], _PAGE - sum(widths[:labels])):
        for lines in _runs(heights, _PAGE_LINES - _HEADER_LINES):
            yield frame.iloc[lines, columns], _HEADER_LINES + sum(heights[lines])


def _runs(sizes: Sequence[float], room: float) -> Iterator[slice]:
    """Yield the longest runs of sizes that fit in some room. Each has at least one."""
    first = 0
    for last in range(1, len(sizes)):
        if sum(sizes[first : last + 1]) > room:
            yield slice(first, last)
            first = last
    yield slice(first, None)


def _tabular(frame: DataFrame) -> Iterator[str]:
    (header, *rows), labels = _grid(frame, _latex_cell, _latex_number), frame.index.nlevels
    yield rf"\begin{{tabular}}{{{'l' * labels}{'r' * frame.shape[1]}}}"
    yield r"\hline"
    yield " & ".join([*header[:labels], *(_latex_heading(str(name)) for name in frame.columns)]) + r" \\"
    for index, row in enumerate(rows):
        if index == 0 or (labels > 1 and row[0]):
            yield r"\hline"
        yield " & ".join(row) + r" \\"
    yield r"\hline"
    yield r"\end{tabular}\par\smallskip"


def _floats(table: Table) -> Iterator[list[str]]:
    """Yield the contents of each of a table's floats. A float cannot run over to the next page."""
    notes = [
        _with_code(note, latex_text, lambda code: rf"\texttt{{{latex_text(code)}}}") for note in table.notes
    ]
    parts = [(list(_tabular(part)), lines) for frame in table.frames for part, lines in _page_sized(frame)]
    parts.append(([r"\raggedright", *notes], math.ceil(_width(" ".join(table.notes)) / _PAGE)))
    for run in _runs([lines for _, lines in parts], _PAGE_LINES):
        yield [
            r"\textit{Continued.}\par"
            if run.start
            else rf"\caption{{{latex_text(table.caption)}}}\smallskip",
            r"\scriptsize\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{1.1}",
            *(line for part, _ in parts[run] for line in part),
        ]


def _stand_in(letter: str) -> str:
    """Return TeX that makes pdfLaTeX print the code of a letter that it lacks, instead of stopping."""
    name = rf"u8:\detokenize{{{letter}}}\endcsname"
    return rf"\ifcsname {name}\else\expandafter\def\csname {name}{{[U+{ord(letter):04X}]}}\fi"


def latex(*tables: Table) -> str:
    r"""Return tables as floats to ``\input`` into a paper. They need no package.

    Columns that would not fit across a two-column page continue below, and rows in another float. Letters
    that the document cannot set, such as Japanese under plain pdfLaTeX, are printed as their code points.

    Examples
    --------
    >>> import pandas
    >>> frame = pandas.DataFrame({"Score": [Number("-4.1")]}, index=["50%"])
    >>> r"50\% & $-$4.1 \\" in latex(Table([frame], "Scores."))
    True
    """
    lines = []
    for body in (body for table in tables for body in _floats(table)):
        letters = sorted({letter for letter in "".join(body) if not letter.isascii()})
        lines += [r"\begin{table*}", r"\centering", *map(_stand_in, letters), *body, r"\end{table*}"]
    return "\n".join(lines) + "\n"
