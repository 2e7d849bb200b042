"""What a data sheet holds: the list of probes, and each system's values and curves."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from pandas import DataFrame

#: A power ratio is never given as less than this. It stands for anything lower, and for none at all.
FLOOR_DB = -100.0
#: The prefix of a probe's value in the quiet pass.
QUIET = "quiet_"
TITLE = "ImmersiveFlow bench: data sheets"
PAGE = "datasheet.html"
FILE_NAMES = ("probes.csv", "probes.md", "probes.tex", PAGE)
_UNITS = {"db": "dB", "deg": "deg", "hz": "Hz", "ms": "ms"}

#: Each probe's name and label, by section.
SECTIONS = {
    "Panning": {
        "pan_error_deg": "Mean error of angle",
        "centre_leak_db": "Hard-panned sound in C",
    },
    "Around the listener": {
        "dry_leak_db": "Dry centred sound",
        "dry_leak_voice_db": "Dry voice",
        "dry_leak_instrument_db": "Dry instrument",
        "dry_leak_noise_db": "Dry noise",
        "ambience_surround_db": "Reverb",
        "wide_noise_surround_db": "Wide noise",
        "out_of_phase_surround_db": "Out-of-phase sound",
    },
    "Artefacts": {
        "pumping_db": "Pumping",
        "pre_echo_db": "Pre-echo",
        "warble_tones_db": "Warble on tones",
        "warble_noise_db": "Warble on noise",
    },
    "Signal path": {
        "gain_db": "Gain",
        "fold_down_ripple_db": "Fold-down ripple",
        "lfe_gain_db": "LFE gain",
        "lfe_cutoff_hz": "LFE cut-off",
        "latency_ms": "Latency",
    },
    "Change with level": {
        "level_change_db": "Largest change",
        "level_change_deg": "Change of panning error",
    },
}
LABELS = {probe: label for section in SECTIONS.values() for probe, label in section.items()}
#: The probes that have one value for the whole signal. Each of the others has one for each pass.
OF_BOTH_PASSES = ("latency_ms", "level_change_db", "level_change_deg")


def unit_of(probe: str) -> str:
    """Return the unit that ends a probe's name.

    Examples
    --------
    >>> unit_of("dry_leak_db")
    'dB'
    """
    return _UNITS[probe.rpartition("_")[2]]


class Curve(NamedTuple):
    """The points of one line of a plot."""

    x: tuple[float, ...]
    y: tuple[float, ...]

    @classmethod
    def of(cls, x: ArrayLike, y: ArrayLike) -> "Curve":
        """Return the curve through the points of two arrays."""
        return cls(tuple(np.asarray(x, float).tolist()), tuple(np.asarray(y, float).tolist()))


@dataclass(frozen=True)
class Sheet:
    """One system's data sheet.

    Attributes
    ----------
    values
        By probe, in the unit that ends its name. A probe with nothing to measure is absent.
    curves
        The lines of the plots, from the loud pass.
    layout
        The name of the output's layout.
    keeps_waveform
        Whether the latency was found from the waveform, to the sample, and not from the envelope.
    """

    values: dict[str, float]
    curves: dict[str, Curve] = field(repr=False)
    layout: str
    keeps_waveform: bool


@dataclass(frozen=True)
class DataSheets:
    """The data sheets of several systems.

    Attributes
    ----------
    sheets
        By system, in the order asked for.
    problems
        Why each of the other systems has none.
    signature
        What decides the numbers: the release, the signal, the measures and each system.
    caveats
        What a reader must know about the systems.
    """

    sheets: dict[str, Sheet]
    problems: dict[str, str]
    signature: dict[str, str]
    caveats: tuple[str, ...] = ()

    def to_frame(self) -> "DataFrame":
        """Return the rows of ``probes.csv``, with the columns system, probe, value and unit."""
        from pandas import DataFrame

        rows = [
            (system, probe, value, unit_of(probe))
            for system, sheet in self.sheets.items()
            for probe, value in sheet.values.items()
        ]
        return DataFrame(rows, columns=["system", "probe", "value", "unit"])
