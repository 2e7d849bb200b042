"""Box plots of the scores, before and after screening."""

import io
import warnings
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from listening_test.analysis import Analysis, Sample
from listening_test.ratings import CONTROLS

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "boxplot",
    "text.parse_math": False,
    "font.size": 10,
}
_INK, _SYSTEM, _CONTROL, _GRID = "#17202e", "#b9d1fb", "#e3e6ec", "#d9dee8"
_LABEL_CHARACTERS = 28


def _panel(axes: Axes, title: str, sample: Sample) -> None:
    for row, condition in enumerate(sample.conditions.values()):
        estimate = condition.estimate
        if estimate.mean is None:
            continue
        axes.boxplot(
            [condition.scores],
            positions=[row],
            orientation="horizontal",
            widths=0.55,
            patch_artist=True,
            manage_ticks=False,
            boxprops={"facecolor": _CONTROL if condition.name in CONTROLS else _SYSTEM, "linewidth": 0.8},
            medianprops={"color": _INK, "linewidth": 1.6},
            flierprops={"markersize": 3, "alpha": 0.5},
        )
        axes.plot([estimate.mean], [row], "D", color="#b3261e", markersize=4.5, zorder=3)
        if estimate.low is not None and estimate.high is not None:
            axes.plot([estimate.low, estimate.high], [row, row], color="#b3261e", linewidth=2, zorder=3)
    axes.set(xlim=(-3, 103), xticks=range(0, 101, 20), xlabel="Score", axisbelow=True)
    axes.set_title(f"{title} ({len(sample.trials)} trials)", loc="left", fontsize=11)
    axes.grid(axis="x", color=_GRID)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def boxplot_svg(analysis: Analysis) -> str:
    """The figure as SVG, with its labels as text."""
    names = [
        name if len(name) <= _LABEL_CHARACTERS else name[: _LABEL_CHARACTERS - 1] + "…"
        for name in analysis.collected.conditions
    ]
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw the text
        figure = Figure(figsize=(9.5, 1.1 + 0.42 * len(names)), layout="constrained")
        before, after = figure.subplots(1, 2, sharey=True)
        _panel(before, "As collected", analysis.collected)
        _panel(after, "After screening", analysis.screened)
        before.set_yticks(range(len(names)), names)
        before.set_ylim(len(names) - 0.5, -0.5)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
