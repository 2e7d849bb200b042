"""The files that a run folder derives from its results."""

from collections.abc import Callable

from immersiveflow.core.results import Results
from reports import formats
from reports.page import page

DOCUMENTS: dict[str, Callable[[Results], str]] = {
    "scores.csv": formats.scores_csv,
    "summary.csv": formats.summary_csv,
    "overall.csv": formats.overall_csv,
    "comparisons.csv": formats.comparisons_csv,
    "table1.csv": formats.csv_table,
    "table1.md": formats.markdown_table,
    "table1.tex": formats.latex_table,
    "report.html": page,
}
#: Every name that `documents` can return.
DOCUMENT_NAMES = (*DOCUMENTS, "overview.md", "overview.tex", "stems.csv")
#: The names of the files in ``figures/``, as glob patterns.
FIGURE_PATTERNS = ("speakers-*.pdf", "figure3-*.pdf", "overview.pdf", "stems.pdf")


def documents(results: Results) -> dict[str, str]:
    """Return the text of a run's tables and of its page, by file name."""
    return {name: make(results) for name, make in DOCUMENTS.items()}
