"""Keeping users' text as text in CSV, Markdown, LaTeX and HTML."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: "{" + character + "}" for character in "[]*-`"},  # options, stars and ligatures
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def _csv_field(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return "'" + value
    return value


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A CSV file's text. None is empty, and text that a spreadsheet would run gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_csv_field, row) for row in (header, *rows))
    return text.getvalue()


def _one_line(text: str) -> str:
    return " ".join(text.split())


def markdown_text(text: str) -> str:
    """Text for a Markdown paragraph or table cell."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _one_line(text))


def latex_text(text: str) -> str:
    """Text for a LaTeX paragraph or table cell."""
    return _one_line(text).translate(_LATEX)


def html_templates(package: str) -> Environment:
    """The templates in a package's ``templates`` folder, which escape every value."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
