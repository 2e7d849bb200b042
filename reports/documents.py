"""The files that a run folder derives from its results."""

from dataclasses import replace

from immersiveflow.core.results import COLUMNS, Results
from immersiveflow.core.tables import Table, csv_text, latex, markdown

#: Every name that `documents` can return.
DOCUMENT_NAMES = (
    *(f"{table}.csv" for table in COLUMNS),
    *("table1.csv", "table1.md", "table1.tex", "overview.md", "overview.tex", "report.html"),
)
#: The names of the files in ``figures/``, as glob patterns.
FIGURE_PATTERNS = ("speakers-*.pdf", "figure3-*.pdf", "stems.pdf")


def documents(results: Results) -> dict[str, str]:
    """Return the text of a run's tables and of its page.

    Parameters
    ----------
    results
        A finished run.

    Returns
    -------
    dict
        By file name: all of `DOCUMENT_NAMES`, but ``stems.csv`` only for a run with stems.

    Examples
    --------
    >>> empty = Results({}, {}, (), (), (), (), (), (), ())
    >>> documents(empty)["scores.csv"].strip()
    'system,metric,channel,song,clip,value,status'
    """
    # These import pandas, which a caller who wants only the names above should not wait for.
    from reports import formats
    from reports.overview import Overview
    from reports.page import page_of

    overview = Overview(results)
    table1, for_a_paper = formats.table1(overview.judge, causes=True), formats.overview_tables(overview)
    signature = Table([], "", notes=[f"{key}: {value}" for key, value in results.signature.items()])
    long_tables = [table for table in COLUMNS if table != "stems" or results.stems]
    return {
        **{f"{table}.csv": csv_text(results.to_frame(table)) for table in long_tables},
        "table1.csv": csv_text(formats.table1_frame(overview.judge)),
        "table1.md": markdown(replace(table1, caption=f"Table 1. {table1.caption}"), signature),
        "table1.tex": latex(formats.table1(overview.judge, causes=False)),
        "overview.md": markdown(*for_a_paper),
        "overview.tex": latex(*for_a_paper),
        "report.html": page_of(overview),
    }
