"""The analysis folder: the page, the tables and the exported ratings."""

import base64
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from immersiveflow.core import __version__
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import write_text
from immersiveflow.core.markup import html_templates
from listening_test import tables
from listening_test.analysis import Analysis, analyse
from listening_test.boxplot import boxplot_svg
from listening_test.collect import collect
from listening_test.exchange import read_results, results_text
from listening_test.ratings import Ratings

EXPORT_FILE = "ratings.csv"
_PAGE_FILE = "report.html"
_MARK = "bench listen analyze"


def _page(analysis: Analysis, figure: str) -> str:
    environment = html_templates("listening_test")
    environment.filters.update(number=tables.number_text, interval=tables.interval_text, p=tables.p_text)
    return environment.get_template(_PAGE_FILE).render(
        a=analysis,
        tables=tables.table2(analysis),
        figure=base64.b64encode(figure.encode()).decode(),
        mark=_MARK,
        version=__version__,
    )


def _require_writable(out: Path, names: Collection[str], ratings: Ratings) -> None:
    """Only an earlier analysis is written over, and only if no rating goes with it."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is not a folder. Choose another --out.")
    page = out / _PAGE_FILE
    is_analysis = page.is_file() and _MARK.encode() in page.read_bytes()[:500]
    if not is_analysis and (taken := [name for name in names if (out / name).exists()]):
        raise InputError(
            f"{out / taken[0]} exists and was not written by this command. Choose another --out."
        )
    if (out / EXPORT_FILE).exists():
        now = {(trial.listener, *sorted(trial.scores.values())) for trial in ratings.trials}
        before = read_results(out / EXPORT_FILE).trials
        if any((trial.listener, *sorted(trial.scores.values())) not in now for trial in before):
            raise InputError(
                f"{out / EXPORT_FILE} holds ratings that this analysis lacks. Choose another --out."
            )


def write_analysis(analysis: Analysis, out: Path | str) -> None:
    """Write ``report.html``, Table 2, the long tables, the figure and the ratings in webMUSHRA's columns."""
    out, figure, table2 = Path(out), boxplot_svg(analysis), tables.table2(analysis)
    files = {
        _PAGE_FILE: _page(analysis, figure),
        "table2.md": tables.markdown(table2),
        "table2.tex": tables.latex(table2),
        **tables.csv_files(analysis),
        "boxplot.svg": figure,
        EXPORT_FILE: results_text(analysis.ratings),
    }
    _require_writable(out, files, analysis.ratings)
    for name, text in files.items():
        write_text(out / name, text)


def analyze(
    sources: Path | str | Sequence[Path | str],
    out: Path | str,
    skip: Collection[str] = (),
    rename: Mapping[str, str] | None = None,
) -> Analysis:
    """Analyse a test's folder, result files or both, and write the analysis folder; see `collect`."""
    paths = [Path(sources)] if isinstance(sources, Path | str) else list(map(Path, sources))
    if Path(out, EXPORT_FILE).resolve() in map(Path.resolve, paths):
        raise InputError(f"{Path(out, EXPORT_FILE)} would be written over. Choose another --out.")
    analysis = analyse(*collect(paths, skip, rename))
    write_analysis(analysis, out)
    return analysis
