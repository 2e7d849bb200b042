"""The page's figures as PDF, for papers. Each is one set of axes, which is several times quicker to draw."""

import base64
import io
import re
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from PIL import Image

from immersiveflow.core.results import REFERENCE, Results, Spectrograms
from reports import scales
from reports.table1 import CHANNELS, Block, blocks

_STYLE: dict[Any, Any] = {"text.parse_math": False, "font.size": 7, "pdf.fonttype": 42}
_WIDTH_IN = 7.0
_MAPS_A_ROW, _MAP_SIZE = 4, 2.9
_COLUMNS, _GAP = 3, 0.04


def _canvas(left: float, right: float, bottom: float, top: float, unit_in: tuple[float, float]) -> Axes:
    axes = Figure(figsize=((right - left) * unit_in[0], (top - bottom) * unit_in[1])).add_axes((0, 0, 1, 1))
    axes.set(xlim=(left, right), ylim=(bottom, top), autoscale_on=False)
    axes.set_axis_off()
    return axes


def _speaker_maps(block: Block, results: Results) -> Axes:
    systems = block.ranked
    columns, rows = min(len(systems), _MAPS_A_ROW), -(-len(systems) // _MAPS_A_ROW)
    unit_in = _WIDTH_IN / _MAPS_A_ROW / _MAP_SIZE
    axes = _canvas(0, columns * _MAP_SIZE, -rows * _MAP_SIZE - 0.3, 0, (unit_in, unit_in))
    for index, system in enumerate(systems):
        x, y = (index % columns + 0.5) * _MAP_SIZE, -(index // columns + 0.55) * _MAP_SIZE
        axes.text(x, y + 1.35, system, ha="center", weight="bold")
        axes.add_patch(Circle((x, y), 1, fill=False, color="#c5cbd5", linewidth=0.5))
        for channel, cell in zip(block.columns, block.rows[system], strict=True):
            place = (x + scales.PLAN[channel][0], y + scales.PLAN[channel][1])
            colour = scales.heat(cell.goodness)
            axes.add_patch(
                Circle(place, scales.SPEAKER_RADIUS, facecolor=colour, edgecolor="#5b6676", linewidth=0.4)
            )
            axes.text(*place, f"{channel}\n{cell.short}", ha="center", va="center", size=5.5)
    axes.text(0.1, -rows * _MAP_SIZE - 0.2, f"{block.title}; signature {results.signature_id}", size=5.5)
    return axes


def _figure_3(spectrograms: Spectrograms, system: str) -> Axes:
    rows, half = len(CHANNELS) // _COLUMNS, _COLUMNS + 0.1
    axes = _canvas(-0.2, 2 * half - 0.1, -rows - 0.65, 0.25, (_WIDTH_IN / (2 * half + 0.1), 0.62))
    for side, (name, heading) in enumerate(((REFERENCE, "(a) Reference"), (system, f"(b) {system}"))):
        image = np.asarray(Image.open(io.BytesIO(base64.b64decode(spectrograms.images[name]))).convert("RGB"))
        axes.text(side * half + _COLUMNS / 2, 0.06, heading, ha="center", weight="bold")
        for index, (channel, panel) in enumerate(zip(CHANNELS, np.split(image, len(CHANNELS)), strict=True)):
            x, y = side * half + index % _COLUMNS, -(index // _COLUMNS)
            axes.imshow(
                panel, extent=(x, x + 1 - _GAP / 2, y - 1 + _GAP, y), aspect="auto", interpolation="none"
            )
            axes.text(x + 0.03, y - 0.05, channel, color="white", va="top", size=6)
    for row in range(rows):
        for hz in (1000, 4000, 16_000):
            height = -row - 1 + _GAP + (1 - _GAP) * float(scales.mel(hz))
            axes.text(-0.02, height, f"{hz // 1000}k", ha="right", va="center", size=5)
    axes.imshow(scales.LEVELS[None], extent=(4.7, 5.6, -rows - 0.35, -rows - 0.2), aspect="auto")
    for x, level, align in zip((4.67, 5.63), scales.LEVEL_RANGE_DB, ("right", "left"), strict=True):
        axes.text(x, -rows - 0.275, f"{level} dBFS", ha=align, va="center", size=5.5)
    span = f"{spectrograms.start_s:g} to {spectrograms.stop_s:g} s"
    axes.text(
        0,
        -rows - 0.275,
        f"{spectrograms.song}, {span}; frequency in Hz on the mel scale",
        va="center",
        size=5.5,
    )
    return axes


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-") or "unnamed"


def figures(results: Results) -> dict[str, bytes]:
    """Each figure by file name: a speaker map for each quantity, and the paper's Figure 3 for each system."""
    files = {}

    def save(name: str, axes: Axes) -> None:
        assert isinstance(axes.figure, Figure)
        axes.figure.savefig(file := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
        files[f"{name}.pdf"] = file.getvalue()

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for block in blocks(results):
            if block.quantity and block.ranked:
                save(f"speakers-{_slug(block.quantity.name)}", _speaker_maps(block, results))
        if results.spectrograms:
            for number, system in enumerate(results.spectrograms.systems, start=1):
                save(f"figure3-{number}-{_slug(system)}", _figure_3(results.spectrograms, system))
    return files
