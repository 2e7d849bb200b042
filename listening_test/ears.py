"""The filters from each loudspeaker to the two ears."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from immersiveflow.core.audio import RATE, Audio, Samples
from immersiveflow.core.digest import SHORT, file_digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import Stamp
from immersiveflow.core.layout import STEREO, SURROUND_714, Layout, Speaker
from immersiveflow.core.resample import resampled
from listening_test.equalise import equalised
from listening_test.sofa import KEMAR, Floats, Hrirs, read_sofa
from listening_test.vbap import Triangulation

LFE_GAIN_DB = -6.0
_PLACED = tuple(name for name in SURROUND_714.names if name != "LFE")
_MARGIN_S = 0.003  # room for the ringing of fractional delays and of resampling
_EQUALISED_MARGIN_S = 0.015
_ONSET_LEVEL = 0.1
_ONSET_STEPS = 16


@dataclass(frozen=True)
class Head:
    """How loudspeakers are heard on headphones.

    Attributes
    ----------
    sofa
        The head-related impulse responses.
    equalise
        Remove the set's diffuse-field response and restore its bass. Without it they are used raw.
    angles
        ``(azimuth, elevation)`` in degrees, for speakers that are not at their BS.2051 positions.
    """

    sofa: Path = KEMAR
    equalise: bool = True
    angles: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, (azimuth, elevation) in self.angles.items():
            if name not in _PLACED:
                raise InputError(f"There is no speaker {name!r} to place; choose from {' '.join(_PLACED)}.")
            if not (abs(azimuth) <= 360 and abs(elevation) <= 90):
                raise InputError(
                    f"{name} is at {azimuth:g},{elevation:g}; expected an azimuth within 360 degrees and an "
                    f"elevation within 90."
                )

    def speakers(self) -> tuple[Speaker, ...]:
        """The speakers of 7.1.4 that have a direction, which is all but the LFE."""
        return tuple(
            Speaker(speaker.name, *self.angles[speaker.name]) if speaker.name in self.angles else speaker
            for speaker in SURROUND_714.subset(_PLACED).speakers
        )

    def description(self) -> str:
        """One line that records the whole rendering."""
        places = " ".join(f"{s.name}={s.azimuth_deg:g},{s.elevation_deg:g}" for s in self.speakers())
        mode = "diffuse-field equalised" if self.equalise else "raw"
        return (
            f"{self.sofa.name} ({file_digest(self.sofa)[:SHORT]}), {mode}, LFE {LFE_GAIN_DB:g} dB, {places}"
        )


@dataclass(frozen=True, eq=False)
class EarFilters:
    """Impulse responses from each speaker of a layout to the ears.

    Attributes
    ----------
    taps
        ``(speakers, 2, length)``, left ear first.
    lead
        The tap that stands for time zero; a renderer advances its output by this much.
    """

    taps: Samples
    lead: int


def _onsets(responses: Floats) -> Floats:
    """Where each response first reaches a tenth of its peak, in fractional samples."""
    fine = np.abs(np.fft.irfft(np.fft.rfft(responses), responses.shape[-1] * _ONSET_STEPS))
    return np.asarray((fine >= _ONSET_LEVEL * fine.max(axis=-1, keepdims=True)).argmax(-1) / _ONSET_STEPS)


def _interpolated(hrirs: Hrirs, grid: Triangulation, speaker: Speaker, rate: int, margin: int) -> Samples:
    """One speaker's two responses at ``rate``, with time zero at the tap ``margin``."""
    corners, gains = grid.gains(speaker)
    before = math.ceil(_MARGIN_S * hrirs.rate)
    length = hrirs.responses.shape[2] + math.ceil(hrirs.delays.max())
    padding = (before, length - hrirs.responses.shape[2] + before)
    responses = np.pad(hrirs.responses[corners], ((0, 0), (0, 0), padding))
    # Responses that start at different times would comb-filter, so each moves to their mean onset.
    onsets = _onsets(responses)
    shifts = gains @ (onsets + hrirs.delays[corners]) - onsets
    size = responses.shape[2]
    spectra = np.fft.rfft(responses) * np.exp(-2j * np.pi * np.fft.rfftfreq(size) * shifts[..., None])
    mixed = np.fft.irfft(np.tensordot(gains, spectra, 1), size)
    # Time zero goes to a sample that both rates share. More taps a second would add gain, hence the scale.
    step = hrirs.rate // math.gcd(hrirs.rate, rate)
    extra = -before % step
    pair = Audio(np.pad(mixed * (hrirs.rate / rate), ((0, 0), (extra, 0))).astype("f"), hrirs.rate, STEREO)
    zero = (before + extra) * rate // hrirs.rate
    return resampled(pair, rate).read(zero - margin, zero + math.ceil(length * rate / hrirs.rate) + margin)


@lru_cache(maxsize=8)
def _filters_714(
    sofa: Path, _stamp: Stamp | None, equalise: bool, speakers: tuple[Speaker, ...], rate: int
) -> EarFilters:
    hrirs = read_sofa(sofa)
    grid = Triangulation(hrirs.directions)
    lead = math.ceil((_EQUALISED_MARGIN_S if equalise else _MARGIN_S) * rate)
    taps = np.array([_interpolated(hrirs, grid, speaker, rate, lead) for speaker in speakers], dtype=float)
    if equalise:
        taps, lead = equalised(taps, rate, hrirs)
    lfe = np.zeros(taps.shape[1:])
    lfe[:, lead] = 10 ** (LFE_GAIN_DB / 20)
    return EarFilters(np.insert(taps, SURROUND_714.index("LFE"), lfe, axis=0).astype(np.float32), lead)


def ear_filters(layout: Layout = SURROUND_714, rate: int = RATE, head: Head | None = None) -> EarFilters:
    """The filters for 7.1.4 or any part of it; by default those of the equalised KEMAR head.

    The LFE reaches both ears unfiltered, at `LFE_GAIN_DB`. Equalised filters have no delay on average;
    raw ones keep that of the measurement, about 1 ms for KEMAR.
    """
    head = head or Head()
    stamp = Stamp.of(head.sofa) if head.sofa.is_file() else None
    whole = _filters_714(head.sofa, stamp, head.equalise, head.speakers(), rate)
    return EarFilters(whole.taps[[SURROUND_714.index(name) for name in layout.names]], whole.lead)
