"""The analysis folder: the page, the tables and the exported ratings."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from immersiveflow.core import __version__
from immersiveflow.core.digest import file_digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import write_text
from immersiveflow.core.markup import html_templates
from immersiveflow.core.tables import latex, markdown
from listening_test import tables
from listening_test.analysis import Analysis, analyse
from listening_test.boxplot import boxplot_svg
from listening_test.collect import collect
from listening_test.exchange import read_results, results_text
from listening_test.ratings import Ratings

EXPORT_FILE = "ratings.csv"
_PAGE_FILE = "report.html"
#: What marks the page as an analysis: now, and as the first release wrote it.
_MARKS = b'data-generator="bench listen analyze"', b'name="generator" content="bench listen analyze,'
#: A digest of each file as it was written, by which edits are noticed.
_RECORD_FILE = ".analysis.json"


def _page(analysis: Analysis, figure: str) -> str:
    environment = html_templates("listening_test")
    environment.filters.update(number=tables.number_text, interval=tables.interval_text, p=tables.p_text)
    return environment.get_template(_PAGE_FILE).render(
        a=analysis,
        tables=tables.table2(analysis),
        songs=tables.song_table(analysis),
        agreement=tables.agreement_table(analysis) if analysis.agreements else None,
        figure=figure,
        version=__version__,
    )


def _require_writable(out: Path, names: Collection[str], ratings: Ratings) -> None:
    """Refuse to write over anything but an earlier analysis, or over ratings that exist nowhere else."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is not a folder. Choose another --out.")
    page = out / _PAGE_FILE
    is_analysis = page.is_file() and any(mark in page.read_bytes() for mark in _MARKS)
    if not is_analysis and (taken := [name for name in names if (out / name).exists()]):
        raise InputError(
            f"{out / taken[0]} exists and was not written by this command. Choose another --out."
        )
    if (out / EXPORT_FILE).exists():
        now = {
            (trial.listener, *sorted(trial.scores.values())) for trial in ratings.trials + ratings.left_out
        }
        before = read_results(out / EXPORT_FILE).trials
        if any((trial.listener, *sorted(trial.scores.values())) not in now for trial in before):
            raise InputError(
                f"{out / EXPORT_FILE} holds ratings that this analysis lacks. Choose another --out."
            )


def _keep_edited(out: Path, names: Collection[str]) -> Path | None:
    """Move the files that are not as they were written to the next free ``earlier/<n>``, and return that."""
    record = out / _RECORD_FILE
    written = record.read_text(encoding="utf-8") if record.exists() else ""
    present = [out / name for name in names if (out / name).exists()]
    if not (edited := [path for path in present if file_digest(path) not in written]):
        return None
    target = next(path for n in count(1) if not (path := out / "earlier" / str(n)).exists())
    target.mkdir(parents=True)
    for path in edited:
        path.replace(target / path.name)
    return target


def write_analysis(analysis: Analysis, out: Path | str) -> Analysis:
    """Write ``report.html``, Table 2, the long tables, the figure and the ratings in webMUSHRA's columns.

    Parameters
    ----------
    analysis
        As `listening_test.analysis.analyse` returns it.
    out
        A new folder, or that of an earlier analysis of the same ratings or of some of them.

    Returns
    -------
    Analysis
        The same, with one more note if files that had been edited were moved out of the way.
    """
    out, figure, table2 = Path(out), boxplot_svg(analysis), tables.table2(analysis)
    files = {
        _PAGE_FILE: _page(analysis, figure),
        "table2.md": markdown(*table2),
        "table2.tex": latex(*table2),
        **tables.csv_files(analysis),
        "boxplot.svg": figure,
        EXPORT_FILE: results_text(analysis.ratings),
    }
    names = {*files, tables.AGREEMENT_FILE}
    _require_writable(out, sorted(names), analysis.ratings)
    kept = _keep_edited(out, names)
    (out / tables.AGREEMENT_FILE).unlink(missing_ok=True)  # it may be of fewer ratings
    for name, text in files.items():
        write_text(out / name, text)
    record = {"format": 1, "files": {name: file_digest(out / name) for name in files}}
    write_text(out / _RECORD_FILE, json.dumps(record, indent=1) + "\n")
    if kept is None:
        return analysis
    return replace(analysis, notes=(*analysis.notes, f"Files that may have been edited are now in {kept}."))


def source_paths(sources: Path | str | Sequence[Path | str], out: Path | str) -> list[Path]:
    """Return one source or several as a list, and refuse one that an analysis in ``out`` would replace."""
    paths = [Path(sources)] if isinstance(sources, Path | str) else list(map(Path, sources))
    if Path(out, EXPORT_FILE).resolve() in map(Path.resolve, paths):
        raise InputError(f"{Path(out, EXPORT_FILE)} would be written over. Choose another --out.")
    return paths


def analyze(
    sources: Path | str | Sequence[Path | str],
    out: Path | str,
    skip: Collection[str] = (),
    rename: Mapping[str, str] | None = None,
    exclude: Collection[str] = (),
) -> Analysis:
    r"""Analyse ratings, and write the analysis folder. `benchmarks.listening.analyze` joins a run as well.

    Parameters
    ----------
    sources
        A test's folder, result files of webMUSHRA or pymushra, or both.
    out
        The folder for the page and the tables.
    skip, rename, exclude
        Songs to leave out, new names for conditions, and the codes of listeners to leave out.

    Examples
    --------
    >>> rows = "session_uuid,trial_id,rating_stimulus,rating_score", "a,song,mine,80", "a,song,yours,60"
    >>> write_text(Path("simulated.csv"), "\n".join(rows))
    >>> analyze("simulated.csv", "analysis").ranking
    ('mine', 'yours')
    """
    return write_analysis(analyse(*collect(source_paths(sources, out), skip, rename, exclude)), out)
