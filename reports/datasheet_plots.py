"""The plots of a data sheet: one small panel a system, all on the same axes, for the page to draw as SVG."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from reports.datasheet_contents import Curve, Sheet

#: The edges of the plotting area, within a panel of 240 by 160.
LEFT, RIGHT, TOP, BOTTOM = 34, 230, 8, 126
_HERTZ = {20: "20", 100: "100", 1000: "1k", 10_000: "10k"}


@dataclass(frozen=True)
class Axis:
    """A scale, whose ``ends`` are the values at its left and right, or at its bottom and top."""

    ends: tuple[float, float]
    ticks: dict[float, str]
    logarithmic: bool = False

    def position(self, value: float, first: float, last: float) -> float:
        """Return where a value lies between two coordinates. One beyond the scale stays at its end."""
        start, stop, at = (math.log(each) if self.logarithmic else each for each in (*self.ends, value))
        return round(first + (last - first) * min(max((at - start) / (stop - start), 0), 1), 1)


def _linear(start: float, stop: float, step: float) -> Axis:
    ticks = step * np.arange(math.ceil(min(start, stop) / step), math.floor(max(start, stop) / step) + 1)
    return Axis((start, stop), {float(tick): f"{tick:zg}" for tick in ticks})


def _hertz(start: float) -> Axis:
    return Axis((start, 14_500), {hz: text for hz, text in _HERTZ.items() if hz >= start}, logarithmic=True)


@dataclass(frozen=True)
class Plot:
    """One row of panels.

    Attributes
    ----------
    curves
        The names of the curves that it draws, each with its legend if there are two.
    guide
        What a system that changes nothing would give.
    probes
        The values that stand under each panel.
    """

    title: str
    about: str
    x_label: str
    x: Axis
    y: Axis
    curves: dict[str, str]
    probes: tuple[str, ...]
    guide: Curve | None = None

    def across(self, value: float) -> float:
        """Return the horizontal coordinate of a value."""
        return self.x.position(value, LEFT, RIGHT)

    def down(self, value: float) -> float:
        """Return the vertical coordinate of a value."""
        return self.y.position(value, BOTTOM, TOP)

    def points(self, curve: Curve) -> str:
        """Return a curve as the points of an SVG polyline."""
        return " ".join(f"{self.across(x):g},{self.down(y):g}" for x, y in zip(*curve, strict=True))


_PANNING = Plot(
    "Panning curve",
    "The angle at which a dry source comes out, in degrees to the left. On the dotted line it has not moved.",
    "angle in the stereo (°)",
    _linear(-30, 30, 15),
    _linear(-30, 30, 15),
    {"panning": ""},
    ("pan_error_deg", "centre_leak_db"),
    Curve((-30, 30), (-30, 30)),
)
_PUMPING = Plot(
    "Pumping",
    "The change in dB of a held chord's level around the listener, while a centred voice sings for 1.4 s.",
    "time since the voice entered (s)",
    _linear(-0.2, 1.8, 0.5),
    _linear(-2, 2, 1),
    {"pumping": ""},
    ("pumping_db",),
    Curve((-0.2, 1.8), (0, 0)),
)
_CLICKS = Plot(
    "Pre-echo",
    "The energy in each 2 ms around a click, in dB of the whole. The input is silent before the dotted line.",
    "time since the click (ms)",
    _linear(-80, 40, 20),
    _linear(-80, 0, 20),
    {"clicks": ""},
    ("pre_echo_db",),
    Curve((0, 0), (-80, 0)),
)
_WARBLE = Plot(
    "Warble",
    "The output's spectrum in dB, near two steady tones at 554 and 565 Hz. The system added all the rest.",
    "frequency (Hz)",
    _linear(500, 620, 40),
    _linear(-80, 0, 20),
    {"tones": ""},
    ("warble_tones_db", "warble_noise_db"),
)
_FOLD_DOWN = Plot(
    "Fold-down",
    "The gain in dB from the stereo to the output's fold-down.",
    "frequency (Hz)",
    _hertz(50),
    _linear(-2, 2, 1),
    {"fold-down of centred noise": "centred noise", "fold-down of wide noise": "wide noise"},
    ("fold_down_ripple_db",),
    Curve((50, 14_500), (0, 0)),
)
_LFE = Plot(
    "LFE",
    "The gain in dB from centred noise to the LFE, before playback raises it by 10 dB.",
    "frequency (Hz)",
    _hertz(20),
    _linear(-60, 20, 20),
    {"LFE": ""},
    ("lfe_gain_db", "lfe_cutoff_hz"),
)


def _fitted(plot: Plot, sheets: Iterable[Sheet], limits: tuple[int, ...]) -> Plot:
    """Return a plot whose vertical scale, even about zero, is the least of some that holds every curve."""
    curves = [sheet.curves[name] for sheet in sheets for name in plot.curves if name in sheet.curves]
    reach = max((abs(y) for curve in curves for y in curve.y), default=0)
    limit = next((limit for limit in limits if reach <= 1.01 * limit), limits[-1])
    return replace(plot, y=_linear(-limit, limit, limit / 2))


def plots(sheets: list[Sheet]) -> list[Plot]:
    """Return every plot, with scales that suit these sheets."""
    decibels = (2, 4, 6, 12, 24, 48)
    return [
        _fitted(_PANNING, sheets, (30, 60, 90, 180)),
        _fitted(_PUMPING, sheets, decibels),
        _CLICKS,
        _WARBLE,
        _fitted(_FOLD_DOWN, sheets, decibels),
        _LFE,
    ]
