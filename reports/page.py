"""``report.html``: one file that needs no network."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from immersiveflow.core.results import Results
from reports import notes
from reports.table1 import blocks


def _decibels(value: float | None) -> str:
    return "silent" if value is None else f"{round(value, 1) + 0.0:+.1f}"


def page(results: Results) -> str:
    """The page's text."""
    environment = Environment(
        loader=PackageLoader("reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["decibels"] = _decibels
    template = environment.get_template("report.html")
    return template.render(results=results, blocks=blocks(results), notes=notes)
