"""The page's figures as PDF, for papers. Each is one set of axes, which is several times quicker to draw."""

import base64
import io
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, PolyCollection
from matplotlib.figure import Figure
from PIL import Image

from immersiveflow.core.layout import STEREO
from immersiveflow.core.results import REFERENCE, Results, Spectrograms
from reports import notes, scales
from reports.drawing import drawing
from reports.stems import stem_shares
from reports.table1 import Block, Judge, blocks

if TYPE_CHECKING:
    import pandas as pd

Label = Callable[[str, int], str]
_WIDTH_IN = 7.0
_MAPS_A_ROW, _MAP_SIZE = 4, 2.75
_COLUMNS, _GAP = 3, 0.04
_LINE_IN = 0.12  # the height of a line of text


def _canvas(left: float, right: float, bottom: float, top: float, unit_in: tuple[float, float]) -> Axes:
    axes = Figure(figsize=((right - left) * unit_in[0], (top - bottom) * unit_in[1])).add_axes((0, 0, 1, 1))
    axes.set(xlim=(left, right), ylim=(bottom, top), autoscale_on=False)
    axes.set_axis_off()
    return axes


def _height_in(texts: Sequence[str]) -> float:
    return _LINE_IN * max(text.count("\n") + 1 for text in texts)


def _speaker_maps(block: Block, results: Results, label: Label) -> Axes:
    systems, (places, radius) = block.mapped, scales.plan(results.channels)
    columns, rows = min(len(systems), _MAPS_A_ROW), -(-len(systems) // _MAPS_A_ROW)
    names, unit_in = [label(system, 27) for system in systems], _WIDTH_IN / _MAPS_A_ROW / _MAP_SIZE
    key = notes.key(cell for system in systems for cell in block.rows[system])
    footer = label(
        " ".join([f"{block.title}; signature {results.signature_id}.", *key]), 38 * max(columns, 2)
    )
    row_height = _MAP_SIZE + _height_in(names) / unit_in
    bottom = -rows * row_height - _height_in([footer]) / unit_in
    axes = _canvas(0, max(columns, 2) * _MAP_SIZE, bottom, 0.1, (unit_in, unit_in))
    circles = []
    for index, (system, name) in enumerate(zip(systems, names, strict=True)):
        x, y = (index % columns + 0.5) * _MAP_SIZE, -(index // columns + 1) * row_height + _MAP_SIZE / 2
        axes.text(x, y + _MAP_SIZE / 2, name, ha="center", va="bottom")
        circles.append(((x, y), 2.0, "none"))
        for channel, cell in zip(block.columns, block.rows[system], strict=True):
            place = (x + places[channel][0], y + places[channel][1])
            circles.append((place, 2 * radius, cell.colour or scales.heat(None)))
            axes.text(*place, f"{channel}\n{cell.short}", ha="center", va="center", size=22 * radius)
    centres, sizes, colours = zip(*circles, strict=True)
    discs = EllipseCollection(sizes, sizes, 0, units="xy", offsets=centres, offset_transform=axes.transData)
    discs.set(facecolor=colours, edgecolor="#8a94a3", linewidth=0.4)
    axes.add_collection(discs)
    axes.text(0.1, -rows * row_height, footer, va="top", size=5.5)
    return axes


def _figure_3(results: Results, pictures: Spectrograms, system: str, label: Label) -> Axes:
    rows, half, unit_in = -(-len(results.channels) // _COLUMNS), _COLUMNS + 0.1, 0.62
    source = ("Reference", results.channels) if results.has_references else ("Stereo input", STEREO.names)
    sides = {
        REFERENCE: (f"(a) {source[0]}", source[1]),
        system: (label(f"(b) {system}", 56), results.channels),
    }
    span = f"{pictures.start_s:g} to {pictures.stop_s:g} s"
    footer = label(f"{pictures.song}, {span}; frequency in Hz on the mel scale", 96)
    top, bottom = 0.1 + _height_in([sides[system][0]]) / unit_in, -rows - 0.3 - _height_in([footer]) / unit_in
    axes = _canvas(-0.2, 2 * half - 0.1, bottom, top, (_WIDTH_IN / (2 * half + 0.1), unit_in))
    for side, (name, (heading, channels)) in enumerate(sides.items()):
        image = np.asarray(Image.open(io.BytesIO(base64.b64decode(pictures.images[name]))).convert("RGB"))
        axes.text(side * half + _COLUMNS / 2, 0.04, heading, ha="center", va="bottom")
        for index, (channel, panel) in enumerate(zip(channels, np.split(image, len(channels)), strict=True)):
            x, y = side * half + index % _COLUMNS, -(index // _COLUMNS)
            extent = (x, x + 1 - _GAP / 2, y - 1 + _GAP, y)
            axes.imshow(panel, extent=extent, aspect="auto", interpolation="none")
            axes.text(x + 0.03, y - 0.05, channel, color="white", va="top", size=6)
    for row in range(-(-len(source[1]) // _COLUMNS)):
        for hz in (1000, 4000, 16_000):
            height = -row - 1 + _GAP + (1 - _GAP) * float(scales.mel(hz))
            axes.text(-0.02, height, f"{hz // 1000}k", ha="right", va="center", size=5)
    axes.imshow(scales.LEVELS[None], extent=(4.7, 5.6, -rows - 0.3, -rows - 0.15), aspect="auto")
    for x, level, align in zip((4.67, 5.63), scales.LEVEL_RANGE_DB, ("right", "left"), strict=True):
        axes.text(x, -rows - 0.225, f"{level} dBFS", ha=align, va="center", size=5.5)
    axes.text(0, -rows - 0.16, footer, va="top", size=5.5)
    return axes


def _stems(roles: dict[str, "pd.DataFrame"], results: Results, label: Label) -> Axes:
    """Draw a row for each system and a column for each kind of stem. The units are inches."""
    systems = list(dict.fromkeys(system for shares in roles.values() for system in shares.index))
    names, left = [label(system, 26) for system in systems], 1.6
    step, width = _height_in(names) + 0.06, (_WIDTH_IN - left) / len(roles)
    axes, bars = _canvas(-left, _WIDTH_IN - left, -step * len(systems) - 0.3, 0.2, (1, 1)), []

    def bar(x: float, y: float, length: float, group: str) -> None:
        corners = [(x, y - 0.07), (x + length, y - 0.07), (x + length, y + 0.07), (x, y + 0.07)]
        bars.append((corners, scales.GROUP_COLOURS[group]))

    for row, name in enumerate(names):
        axes.text(-0.05, -step * (row + 0.5), name, ha="right", va="center")
    for column, (role, shares) in enumerate(roles.items()):
        axes.text(width * (column + 0.47), 0.04, role, ha="center")
        for system, of_system in shares.iterrows():
            x, y = width * column, -step * (systems.index(system) + 0.5)
            for group, share in of_system.items():
                bar(x, y, length := 0.94 * width * share, str(group))
                if length > 0.13:
                    axes.text(x + length / 2, y, f"{100 * share:.0f}", ha="center", va="center", size=5)
                x += length
    y = -step * len(systems) - 0.15
    for index, group in enumerate(dict.fromkeys(group for shares in roles.values() for group in shares)):
        bar(0.55 * index, y, 0.14, str(group))
        axes.text(0.55 * index + 0.17, y, str(group), va="center", size=5.5)
    axes.text(
        2.9, y, f"Per cent of the stem's power; signature {results.signature_id}", va="center", size=5.5
    )
    corners, colours = zip(*bars, strict=True)
    axes.add_collection(PolyCollection(corners, facecolors=colours))
    return axes


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-") or "unnamed"


def figures(results: Results) -> dict[str, bytes]:
    """Draw a run's figures.

    Parameters
    ----------
    results
        A finished run.

    Returns
    -------
    dict
        PDF files by name: a map of the room for each quantity of the speakers, the paper's Figure 3 for each
        system, and where each instrument went, if the run had stems.

    Examples
    --------
    >>> figures(Results({}, {}, (), (), (), (), (), (), ()))
    {}
    """
    files, pictures = {}, results.spectrograms

    def save(name: str, axes: Axes) -> None:
        assert isinstance(axes.figure, Figure)
        axes.figure.savefig(file := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
        files[f"{name}.pdf"] = file.getvalue()

    labels = [quantity.label for quantity in results.quantities]
    with drawing([*results.systems, *labels, pictures.song if pictures else ""]) as label:
        for block in blocks(Judge(results)):
            if block.quantity and block.mapped:
                save(f"speakers-{_slug(block.quantity.name)}", _speaker_maps(block, results, label))
        if pictures:
            for number, system in enumerate(pictures.systems, start=1):
                save(f"figure3-{number}-{_slug(system)}", _figure_3(results, pictures, system, label))
        if roles := stem_shares(results):
            save("stems", _stems(roles, results, label))
    return files
