"""The probes: what an upmixer did to each sound of the probe signal.

Every probe rests on powers alone, so a system that keeps no phase is measured like any other. "Around" means
every loudspeaker but L, C, R and the LFE. A probe of a sound that the system silenced has no value.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchmarks.probes import signal
from benchmarks.probes.sounds import TOP_HZ, samples
from immersiveflow.core.audio import RATE, Audio, Samples, Source, load
from immersiveflow.core.downmix import downmix
from immersiveflow.core.stft import transform
from reports.datasheet_contents import FLOOR_DB, Curve

Powers = NDArray[np.float64]

#: A share or gain below this is too faint for a change in it to count, as pumping or with level.
FAINT_DB = -40.0
FRONT = ("L", "C", "R")
_SILENT = 1e-6  # of a sound's power at the input
_BEFORE, _AFTER = samples(0.05), samples(0.2)  # a sound is measured with its smear and its tail
# Sixths of an octave from 20 Hz. Even edges give each band as many lines of the left noise as of the right.
_EDGES_HZ = 2 * np.round(np.geomspace(20, TOP_HZ, 58) / 2).astype(int)
_CENTRES_HZ = np.sqrt(_EDGES_HZ[:-1] * (_EDGES_HZ[1:] - 1.0))
_RIPPLE_FROM_HZ, _LFE_PASS_HZ = 50, 60
_FRAME, _HOP = 4096, 1024
_VOICE_BAND_HZ = (200, 4000)
_WARBLE_FROM_HZ, _WARBLE_SHOWN_HZ = 100, (500, 621)


def _db(ratio: ArrayLike) -> Powers:
    return np.asarray(10 * np.log10(np.maximum(ratio, 10 ** (FLOOR_DB / 10))), np.float64)


def _hann(length: int) -> Samples:
    return np.hanning(length + 1)[:-1].astype(np.float32)


def _energies(audio: Audio) -> Powers:
    return np.asarray(np.einsum("cn,cn->c", audio.samples, audio.samples, dtype=np.float64))


def _lines(audio: Audio, window: Samples | float = 1.0) -> Powers:
    """Return the power of each channel of one second at each whole frequency in Hz."""
    return np.abs(np.fft.rfft(audio.samples.astype(np.float64) * window)) ** 2


@dataclass
class Pass:
    """One pass of the signal through a system, and what has been measured on it.

    Attributes
    ----------
    output
        The system's whole output, at 48 kHz and in time with the signal.
    start
        The first sample of the pass.
    """

    output: Source
    start: int
    values: dict[str, float] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)

    def rows(self, names: Iterable[str]) -> NDArray[np.bool_]:
        """Return which of the output's channels have one of these names."""
        return np.isin(self.output.layout.names, list(names))

    @property
    def mains(self) -> NDArray[np.bool_]:
        """Which channels are not the LFE."""
        return ~self.rows(["LFE"])

    @property
    def around(self) -> NDArray[np.bool_]:
        """Which channels are around the listener."""
        return self.mains & ~self.rows(FRONT)

    def span(self, part: str, first: int, last: int) -> tuple[Audio, Audio]:
        """Return the input and the output between two times, in samples from the start of a sound."""
        probe = signal.probe_signal()
        start = self.start + probe.parts[part][0]
        return load(probe.audio, start + first, start + last), load(self.output, start + first, start + last)

    def steady_second(self, part: str) -> tuple[Audio, Audio]:
        """Return the input and the output over the one period of a steady sound that is measured."""
        return self.span(part, signal.RUN_UP, signal.RUN_UP + RATE)

    def gains(self, part: str) -> Powers:
        """Return each main loudspeaker's energy over the input's, for one sound. The LFE's is zero."""
        start, stop = signal.probe_signal().parts[part]
        given, output = self.span(part, -_BEFORE, stop - start + _AFTER)
        return np.asarray(_energies(output) * self.mains / _energies(given).sum())

    def note_share(self, probe: str, gains: Iterable[Powers], rows: NDArray[np.bool_]) -> None:
        """Record the share of some sounds that is in some loudspeakers, as the mean over the sounds."""
        if shares := [each[rows].sum() / each.sum() for each in gains if each.sum() > _SILENT]:
            self.values[probe] = float(_db(np.mean(shares)))


def _shares(played: Pass) -> None:
    dry = {"voice": "voice", "instrument": "instrument", "noise": "centred noise"}
    gains = {kind: played.gains(part) for kind, part in dry.items()}
    played.note_share("dry_leak_db", gains.values(), played.around)
    for kind in dry:
        played.note_share(f"dry_leak_{kind}_db", [gains[kind]], played.around)
    for probe, part in (
        ("ambience", "reverb"),
        ("wide_noise", "wide noise"),
        ("out_of_phase", "out of phase"),
    ):
        gains[part] = played.gains(part)
        played.note_share(f"{probe}_surround_db", [gains[part]], played.around)
    played.values["gain_db"] = float(_db(np.mean([each.sum() for each in gains.values()])))


def _direction_deg(played: Pass, gains: Powers) -> float:
    """Return the azimuth of a sound, from its energy at each loudspeaker.

    L, C and R make one image, along the sum of their amplitudes, which is the tangent law for a pair. That
    image and the other loudspeakers are then summed by energy, so that a faint leak moves the sound little.
    """
    speakers, front = played.output.layout.speakers, played.rows(FRONT)
    azimuths, elevations = np.radians([(s.azimuth_deg, s.elevation_deg) for s in speakers]).T
    directions = np.exp(1j * azimuths) * np.cos(elevations)
    image = np.exp(1j * np.angle((np.sqrt(gains) * directions)[front].sum()))
    return float(np.angle(gains[front].sum() * image + (gains * directions)[~front].sum(), deg=True))


def _panning(played: Pass) -> None:
    gains = {angle: played.gains(f"pan {angle}") for angle in signal.PAN_ANGLES_DEG}
    played.note_share("centre_leak_db", [gains[30], gains[-30]], played.rows(["C"]))
    found = {angle: _direction_deg(played, each) for angle, each in gains.items() if each.sum() > _SILENT}
    played.curves["panning"] = Curve.of(list(found), list(found.values()))
    if len(found) == len(gains):
        errors = [abs((heard - angle + 180) % 360 - 180) for angle, heard in found.items()]
        played.values["pan_error_deg"] = float(np.mean(errors))


def _chord_under_voice(
    alone: Powers, both: Powers, free: NDArray[np.bool_], sung: NDArray[np.bool_]
) -> Powers:
    """Return the chord's part of ``both``, ``(frames, bins)``, which may hold some of the voice as well.

    The ``free`` bins lie between the voice's harmonics, and hold the chord alone. Another bin counts as it is
    if it fell further than they did. If not, the voice may have filled it, and it is taken to move with them.
    """
    moved = both[:, free].sum(axis=1) / alone[:, free].sum(axis=1)
    expected = alone * moved[:, None]
    return np.where(free | (both[sung].sum(axis=0) < expected[sung].sum(axis=0)), both, expected)


def _pumping(played: Pass) -> None:
    """Compare the held chord under the voice with the same samples of it alone."""
    hz = np.fft.rfftfreq(_FRAME, 1 / RATE)
    band = (hz > _VOICE_BAND_HZ[0]) & (hz < _VOICE_BAND_HZ[1])

    def spectrograms(repeat: int) -> list[NDArray[np.complex128]]:
        start = signal.RUN_UP + repeat * signal.CHORD_PERIOD
        pair = played.span("pumping", start, start + signal.CHORD_PERIOD)
        return [transform(audio.samples, _hann(_FRAME), _HOP)[..., band].astype(complex) for audio in pair]

    def power(spectra: NDArray[np.complex128]) -> Powers:
        return np.asarray((np.abs(spectra) ** 2).sum(axis=0))

    (chord, first), (with_voice, second) = spectrograms(0), spectrograms(1)
    whole = power(first[played.mains]).mean()
    if whole < _SILENT * power(chord).mean():
        return
    centres = np.arange(chord.shape[1]) * _HOP + _FRAME // 2
    enters, leaves = signal.VOICE_SPAN
    sung = (centres > enters + samples(0.2)) & (centres < leaves - samples(0.1))
    free = power(with_voice - chord)[sung].sum(axis=0) < 0.003 * power(chord)[sung].sum(axis=0)
    alone, both = (power(each[played.around]) + _SILENT**2 * whole for each in (first, second))
    before, after = (
        np.maximum(each.mean(axis=1), whole * 10 ** (FAINT_DB / 10))
        for each in (alone, _chord_under_voice(alone, both, free, sung))
    )
    played.values["pumping_db"] = abs(float(_db(after[sung].sum() / before[sung].sum())))
    played.curves["pumping"] = Curve.of((centres - enters) / RATE, _db(after / before))


def _pre_echo(played: Pass) -> None:
    """Compare the 100 ms before the clicks, less the last 2, with the clicks and their tails."""
    step = samples(0.002)
    energy = np.zeros(150)  # in steps, from 200 ms before a click to 100 ms after it
    for number in range(len(signal.CLICK_ANGLES_DEG)):
        output = played.span(f"click {number}", -100 * step, 50 * step)[1].samples[played.mains]
        energy += (output.astype(np.float64) ** 2).sum(axis=0).reshape(-1, step).sum(axis=1)
    background, before, clicks = energy[:49].sum(), energy[50:99].sum(), energy[99:].sum()
    if clicks:  # hiss and an earlier sound's tail are in the background too, and are no pre-echo
        played.values["pre_echo_db"] = float(_db((before - background) / clicks))
        played.curves["clicks"] = Curve.of(2 * np.arange(-40, 20) + 1, _db(energy[60:120] / clicks))


def _warble(played: Pass) -> None:
    """Find the power at frequencies that a steady sound does not have, which no fixed filter can make."""
    for probe, part in (("warble_tones_db", "tones"), ("warble_noise_db", "sparse noise")):
        pair = played.steady_second(part)
        given, output = (_lines(audio, _hann(RATE))[:, _WARBLE_FROM_HZ:TOP_HZ] for audio in pair)
        sent, heard = given.sum(axis=0), output[played.mains].sum(axis=0)
        empty = sent < 1e-9 * sent.max()
        if heard.sum() > _SILENT * sent.sum():
            # The noise's lines hide a third of the spectrum, and as much of what was added.
            hidden = 1 / empty.mean()
            played.values[probe] = float(_db(min(hidden * heard[empty].sum() / heard.sum(), 1)))
            shown = np.arange(*_WARBLE_SHOWN_HZ)
            played.curves[part] = Curve.of(shown, _db(heard[shown - _WARBLE_FROM_HZ] / heard.max()))


def _response(given: Audio, lines: Powers) -> Powers:
    """Return the power of some channels over the input's, in each band."""
    sent, heard = (np.add.reduceat(each.sum(axis=0), _EDGES_HZ)[:-1] for each in (_lines(given), lines))
    return np.asarray(heard / sent)


def _fold_down(played: Pass) -> None:
    shown, ripples = _CENTRES_HZ > _RIPPLE_FROM_HZ, []
    for part in ("centred noise", "wide noise"):
        given, output = played.steady_second(part)
        response_db = _db(_response(given, _lines(load(downmix(output)))))[shown]
        played.curves[f"fold-down of {part}"] = Curve.of(_CENTRES_HZ[shown], response_db)
        ripples.append(float(np.ptp(response_db)))
    played.values["fold_down_ripple_db"] = max(ripples)


def _lfe(played: Pass) -> None:
    given, output = played.steady_second("centred noise")
    response = _response(given, _lines(output)[~played.mains])
    response_db, gain_db = _db(response), float(_db(response[_CENTRES_HZ < _LFE_PASS_HZ].mean()))
    played.values["lfe_gain_db"] = gain_db
    played.curves["LFE"] = Curve.of(_CENTRES_HZ, response_db)
    if gain_db > FAINT_DB:
        half_power_db = gain_db - 10 * math.log10(2)
        last = np.flatnonzero(response_db >= half_power_db)[-1]
        slope = slice(last, last + 2)
        cutoff_hz = np.interp(-half_power_db, -response_db[slope], _CENTRES_HZ[slope])
        played.values["lfe_cutoff_hz"] = float(cutoff_hz)


def measured_pass(output: Source, start: int) -> Pass:
    """Return every probe of the pass that starts at a sample of an output at 48 kHz."""
    played = Pass(output, start)
    for step in (_shares, _panning, _pumping, _pre_echo, _warble, _fold_down, _lfe):
        step(played)
    return played


def level_changes(loud: dict[str, float], quiet: dict[str, float]) -> dict[str, float]:
    """Return how far the probes of the two passes differ: the most in dB, and the panning in degrees.

    Examples
    --------
    >>> level_changes({"gain_db": 0.0, "pre_echo_db": -90.0}, {"gain_db": 4.0, "pre_echo_db": -70.0})
    {'level_change_db': 4.0}
    """
    changes: dict[str, float] = {}
    for probe in loud.keys() & quiet.keys():
        unit = probe.rpartition("_")[2]
        if unit in ("db", "deg"):
            change = abs(max(loud[probe], FAINT_DB) - max(quiet[probe], FAINT_DB))
            changes[f"level_change_{unit}"] = max(change, changes.get(f"level_change_{unit}", 0.0))
    return changes
