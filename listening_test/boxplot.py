"""Box plots of the scores, before and after screening.

The figure is SVG whose horizontal positions are percentages, so that it takes any width while its names,
which stand above their boxes as real text, keep their size.
"""

import textwrap
import unicodedata

import numpy as np

from immersiveflow.core.markup import html_templates, isolated
from listening_test.analysis import Analysis, Condition
from listening_test.ratings import printable

_LINE_LETTERS = 40  # what fits across a phone


def _lines(name: str) -> list[str]:
    wide = any(unicodedata.east_asian_width(letter) == "W" for letter in name)
    return list(map(isolated, textwrap.wrap(printable(name), _LINE_LETTERS // 2 if wide else _LINE_LETTERS)))


def _box(condition: Condition) -> dict[str, object] | None:
    """Return Tukey's box: whiskers reach the scores within 1.5 times the quartiles' span of them."""
    if not condition.scores:
        return None
    scores = np.unique(condition.scores)
    low, median, high = np.percentile(condition.scores, [25, 50, 75])
    inside = (scores >= low - 1.5 * (high - low)) & (scores <= high + 1.5 * (high - low))
    return {
        "quartiles": (low, median, high),
        "whiskers": (scores[inside].min(initial=low), scores[inside].max(initial=high)),
        "outliers": scores[~inside],
        "estimate": condition.estimate,
    }


def boxplot_svg(analysis: Analysis) -> str:
    """Return the figure as SVG, for a file of its own or for a page."""
    rows = [
        (_lines(screened.name), [_box(analysis.collected.conditions[screened.name]), _box(screened)])
        for screened in analysis.conditions(analysis.screened)
    ]
    return html_templates("listening_test").get_template("boxplot.svg").render(a=analysis, rows=rows) + "\n"
