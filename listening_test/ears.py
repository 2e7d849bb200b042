"""The filters from each loudspeaker to the two ears."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from immersiveflow.core.audio import RATE, Audio, Samples
from immersiveflow.core.digest import SHORT, file_digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import Stamp
from immersiveflow.core.layout import ALL_SPEAKERS, STEREO, SURROUND_714, Layout, Speaker
from immersiveflow.core.resample import resampled
from listening_test.equalise import equalised, equalised_room
from listening_test.sofa import KEMAR, Floats, Hrirs, read_sofa, unit_vectors
from listening_test.vbap import MAX_GAP_DEG, Triangulation

LFE_GAIN_DB = -6.0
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
        A SOFA file of head-related impulse responses, or of binaural room responses; see `read_sofa`.
    equalise
        Remove the set's diffuse-field response, and in the free field restore its bass. Without it the
        responses are used raw.
    angles
        ``(azimuth, elevation)`` in degrees, for speakers that are not at their BS.2051 positions.
    """

    sofa: Path = KEMAR
    equalise: bool = True
    angles: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, (azimuth, elevation) in self.angles.items():
            if name not in ALL_SPEAKERS.mains:
                known = " ".join(ALL_SPEAKERS.mains)
                raise InputError(f"There is no speaker {name!r} to place; choose from {known}.")
            if not (abs(azimuth) <= 360 and abs(elevation) <= 90):
                raise InputError(
                    f"{name} is at {azimuth:g},{elevation:g}; expected an azimuth within 360 degrees and an "
                    f"elevation within 90."
                )

    def speakers(self, layout: Layout = SURROUND_714) -> tuple[Speaker, ...]:
        """Return a layout's speakers, less the LFE, at the angles from which this head is to hear them."""
        return tuple(
            Speaker(speaker.name, *self.angles[speaker.name]) if speaker.name in self.angles else speaker
            for speaker in layout.subset(layout.mains).speakers
        )

    def description(self, layout: Layout = SURROUND_714) -> str:
        """Return one line that records how a layout is rendered, with the angles that are really heard."""
        hrirs, speakers = _read(self.sofa), self.speakers(layout)
        mode = "diffuse-field equalised" if self.equalise else "raw"
        if hrirs.in_room:
            mode = f"room responses, {mode}"
            x, y, z = hrirs.directions[_nearest(hrirs, speakers)].T
            angles = np.degrees([np.arctan2(y, x), np.arcsin(z)]).round().T + 0.0
            speakers = tuple(Speaker(s.name, *heard) for s, heard in zip(speakers, angles, strict=True))
        places = " ".join(f"{s.name}={s.azimuth_deg:g},{s.elevation_deg:g}" for s in speakers)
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


@lru_cache(maxsize=2)
def _read_version(sofa: Path, _stamp: Stamp | None) -> Hrirs:
    return read_sofa(sofa)


def _read(sofa: Path) -> Hrirs:
    return _read_version(sofa, Stamp.of(sofa) if sofa.is_file() else None)


def _nearest(hrirs: Hrirs, speakers: tuple[Speaker, ...]) -> list[int]:
    """Return the measurement in a room that stands in for each speaker."""
    chosen: list[int] = []
    for speaker in speakers:
        closeness = hrirs.directions @ unit_vectors(speaker.azimuth_deg, speaker.elevation_deg)
        gap_deg = math.degrees(math.acos(min(closeness.max(), 1)))
        if round(gap_deg) > MAX_GAP_DEG or closeness.argmax() in chosen:
            raise InputError(
                f"The room responses have no loudspeaker of their own for {speaker.name}, within "
                f"{MAX_GAP_DEG:g} degrees of azimuth {speaker.azimuth_deg:g}, elevation "
                f"{speaker.elevation_deg:g}; the nearest is {gap_deg:.0f} degrees away. "
                f"Move the speaker with --angle, or use another SOFA file."
            )
        chosen.append(int(closeness.argmax()))
    return chosen


def _onsets(responses: Floats) -> Floats:
    """Return where each response first reaches a tenth of its peak, in fractional samples."""
    fine = np.abs(np.fft.irfft(np.fft.rfft(responses), responses.shape[-1] * _ONSET_STEPS))
    return np.asarray((fine >= _ONSET_LEVEL * fine.max(axis=-1, keepdims=True)).argmax(-1) / _ONSET_STEPS)


def _mixed(hrirs: Hrirs, corners: NDArray[np.intp], gains: Floats, rate: int, margin: int) -> Samples:
    """Return a weighted sum of measurements as two responses at ``rate``, with time zero at ``margin``."""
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


def _in_room(hrirs: Hrirs, equalise: bool, speakers: tuple[Speaker, ...], rate: int) -> tuple[Floats, int]:
    """Use one measurement for each speaker, since a sum of several would comb-filter their reflections."""
    margin = math.ceil(_MARGIN_S * rate)
    pairs = [_mixed(hrirs, np.array([row]), np.ones(1), rate, margin) for row in _nearest(hrirs, speakers)]
    taps = np.array(pairs, dtype=float)
    envelope = np.abs(taps).max(axis=(0, 1))
    first_sound = int((envelope >= _ONSET_LEVEL * envelope.max()).argmax())
    return equalised_room(taps, rate, hrirs) if equalise else taps, first_sound


def _in_free_field(
    hrirs: Hrirs, equalise: bool, speakers: tuple[Speaker, ...], rate: int
) -> tuple[Floats, int]:
    grid = Triangulation(hrirs.directions)
    lead = math.ceil((_EQUALISED_MARGIN_S if equalise else _MARGIN_S) * rate)
    taps = np.array([_mixed(hrirs, *grid.gains(speaker), rate, lead) for speaker in speakers], dtype=float)
    return equalised(taps, rate, hrirs) if equalise else (taps, lead)


@lru_cache(maxsize=8)
def _filters(hrirs: Hrirs, equalise: bool, speakers: tuple[Speaker, ...], rate: int) -> EarFilters:
    """Return the filters of some speakers, followed by the LFE's."""
    taps, lead = (_in_room if hrirs.in_room else _in_free_field)(hrirs, equalise, speakers, rate)
    lfe = np.zeros((1, *taps.shape[1:]))
    lfe[..., lead] = 10 ** (LFE_GAIN_DB / 20)
    return EarFilters(np.concatenate([taps, lfe]).astype(np.float32), lead)


def ear_filters(layout: Layout = SURROUND_714, rate: int = RATE, head: Head | None = None) -> EarFilters:
    """Return the filters from each speaker of a layout to the two ears.

    The LFE reaches both ears unfiltered, at `LFE_GAIN_DB`. Equalised free-field filters have no delay on
    average, and raw ones keep that of the measurement, about 1 ms for KEMAR. In a room, time zero is when
    the first sound arrives.

    Parameters
    ----------
    layout
        The speakers, with their angles.
    rate
        The audio's rate in Hz.
    head
        By default the equalised KEMAR head.

    Examples
    --------
    >>> ear_filters(STEREO).taps.shape[:2]
    (2, 2)
    """
    head = head or Head()
    hrirs = _read(head.sofa)
    # Time zero is a mean over the speakers. Counting the same ones in keeps it alike for every layout.
    counted = head.speakers(STEREO if hrirs.in_room else SURROUND_714)
    speakers = {speaker.name: speaker for speaker in (*counted, *head.speakers(layout))}
    whole = _filters(hrirs, head.equalise, tuple(speakers.values()), rate)
    names = [*speakers, "LFE"]
    return EarFilters(whole.taps[[names.index(name) for name in layout.names]], whole.lead)
