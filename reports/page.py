"""``report.html``: a page that needs no network."""

import re
from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd

from immersiveflow.core.agreement import agreements
from immersiveflow.core.markup import html_templates
from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import CEILING, FLOOR, REFERENCE, Results
from reports import notes, paper, scales, table1
from reports.overview import ROLES, Overview, limit_text
from reports.stems import stem_shares

_SYSTEMS_ACROSS = 10


def _decibels(value: float | None) -> str:
    return "silent" if value is None else f"{value:+z.1f}"


def _axis(cells: Iterable[table1.Cell], limit: float | None) -> Callable[[float], float]:
    """Return a value's place in per cent, on an axis that holds some cells, their intervals and a limit."""
    summaries = [cell.summary for cell in cells]
    values = [v for s in summaries for v in (s.value, s.ci_low, s.ci_high, limit) if v is not None] or [0.0]
    low, span = min(values), max(values) - min(values)
    return lambda value: round(100 * (value - low) / span, 1) if round(span, table1.DECIMALS) else 50.0


def _song_tables(overview: Overview, quantity: Quantity) -> list[pd.DataFrame]:
    """Return each song's values with their colours, in parts that fit across a sheet of paper."""
    means = overview.by_song(quantity)
    systems = [system for system in overview.systems if system in means]
    merits = (
        table1.sign(quantity) * means[[system for system in systems if system in overview.results.ranked]]
    )
    low, span = merits.min().min(), merits.max().max() - merits.min().min()

    def entry(system: str, value: float) -> tuple[str, str]:
        if pd.isna(value):
            return "", ""
        if table1.past_limit(quantity, value):
            return table1.number(value) + table1.FAILED_MARK, scales.heat(0)
        coloured = overview.judge.ranks(quantity) and system in merits and span > 0
        return table1.number(value), scales.heat(
            (table1.sign(quantity) * value - low) / span
        ) if coloured else ""

    table = pd.DataFrame(
        {name: [entry(name, value) for value in means[name]] for name in systems}, means.index
    )
    return [
        table.iloc[:, first : first + _SYSTEMS_ACROSS] for first in range(0, len(systems), _SYSTEMS_ACROSS)
    ]


def page_of(overview: Overview, standalone: bool = False) -> str:
    """Return the text of `page`, for a caller that has the run's overview already."""
    results, templates = overview.results, html_templates("reports")
    templates.filters.update(decibels=_decibels, number=table1.number, label=table1.title, limit=limit_text)
    templates.filters["unbroken"] = partial(re.sub, " (?=[↑↓]|songs?$)", "\N{NO-BREAK SPACE}")
    templates.globals.update(notes=notes, paper=paper, scales=scales, axis=_axis, ROLES=ROLES)
    templates.globals.update(
        REFERENCE=REFERENCE, FLOOR=FLOOR, CEILING=CEILING, FAILED_MARK=table1.FAILED_MARK
    )
    templates.globals.update(results=results, overview=overview, judge=overview.judge)
    return templates.get_template("report.html").render(
        standalone=standalone,
        blocks=table1.blocks(overview.judge),
        songs=[(q, tables) for q in overview.shown if (tables := _song_tables(overview, q))],
        style_of={song.name: song.style for song in results.songs},
        stems=stem_shares(results),
        agreements=agreements(results),
    )


def page(results: Results, standalone: bool = False) -> str:
    """Return a run's page as HTML.

    Parameters
    ----------
    results
        A finished run.
    standalone
        Whether to put the audio of the worst clips inside the page. By default the page holds no music: it
        plays the files in ``audio/`` beside it, and works without them.

    Examples
    --------
    >>> empty = Results({}, {}, (), (), (), (), (), (), ())
    >>> "<h1>No values to compare</h1>" in page(empty)
    True
    """
    return page_of(Overview(results), standalone)
