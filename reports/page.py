"""``report.html``: one file that needs no network."""

import re
from functools import partial

from immersiveflow.core.markup import html_templates
from immersiveflow.core.results import REFERENCE, Results
from immersiveflow.core.statistics import ENOUGH_SONGS
from reports import notes, paper, scales, table1
from reports.agreement import agreements
from reports.verdicts import verdicts


def _decibels(value: float | None) -> str:
    return "silent" if value is None else f"{value:+z.1f}"


def _p_text(p: float | None) -> str:
    return (
        "" if p is None else ("p < 0.001" if p < 0.001 else f"p = {p:.3f}").replace(" ", "\N{NO-BREAK SPACE}")
    )


def page(results: Results, standalone: bool = False) -> str:
    """Return the page's text. Only a standalone page holds audio; otherwise it is played from beside it."""
    templates = html_templates("reports")
    templates.filters.update(
        decibels=_decibels, p=_p_text, number=table1.number, heat=scales.heat, label=table1.title
    )
    templates.filters["unbroken"] = partial(re.sub, " (?=[↑↓])", "\N{NO-BREAK SPACE}")
    templates.globals.update(
        notes=notes, paper=paper, scales=scales, CHANNELS=table1.CHANNELS, REFERENCE=REFERENCE
    )
    return templates.get_template("report.html").render(
        ENOUGH_SONGS=ENOUGH_SONGS,
        results=results,
        standalone=standalone,
        blocks=table1.blocks(results),
        verdicts=verdicts(results),
        agreements=agreements(results),
        labels={quantity.name: quantity.label for quantity in results.quantities},
    )
