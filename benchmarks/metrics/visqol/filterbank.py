"""ViSQOL's spectrogram: each windowed frame goes through 32 gammatone filters that start from rest.

Slaney's four-biquad gammatone is the real part of four complex one-pole filters in series, with pole
``z``. Multiplying the input by ``z**-n`` turns each into a running sum, and multiplying the output by
``z**n`` turns it back. That takes 11 operations a sample against 17, and stays accurate in float32 even
at 50 Hz. ``n`` restarts every `_BLOCK` samples to keep the powers in range.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from benchmarks.metrics.visqol.lanes import LANES, aligned, load, multiply_add, splat, store
from immersiveflow.core.audio import RATE, Samples

BANDS = 32
FRAME = 3840
HOP = 960
_BLOCK = 96
_GROUPS = BANDS // LANES
# Two frames at once hide each other's latency, but only AVX-512 has the registers for both.
_TOGETHER = 2 if LANES == 16 else 1
# Far below ViSQOL's floor, these keep the sums from decaying into denormal numbers, which can be slow.
_OFFSET = np.float32(1e-15)
_ENERGY_FLOOR = np.float32(1e-20)
_WINDOW = np.hanning(FRAME).astype(np.float32)


def _poles_and_gains() -> tuple[NDArray[np.complex128], NDArray[np.float64]]:
    """Return bands from 50 Hz up, evenly spaced on Glasberg and Moore's ERB scale, each with unit gain."""
    ear_q, min_bandwidth_hz, top_hz = 9.26449, 24.7, RATE / 2
    knee_hz = ear_q * min_bandwidth_hz
    centres_hz = np.geomspace(50 + knee_hz, top_hz + knee_hz, BANDS + 1)[:-1] - knee_hz
    radius = np.exp(-2 * np.pi * 1.019 * (centres_hz / ear_q + min_bandwidth_hz) / RATE)
    turn = np.exp(2j * np.pi * centres_hz / RATE)
    return radius * turn, 2 / np.abs((1 - radius) ** -4 + (1 - radius / turn**2) ** -4)


def _vectors(*parts: NDArray[np.float64]) -> Samples:
    """Return arrays ``(steps, BANDS)`` as ``(groups, steps, parts, LANES)``, starting on a cache line."""
    table = np.stack(parts).reshape(len(parts), -1, _GROUPS, LANES).transpose(2, 1, 0, 3)
    out: Samples = aligned(table.size).reshape(table.shape)
    out[:] = table
    return out


def _tables() -> tuple[Samples, Samples]:
    poles, gains = _poles_and_gains()
    powers = poles ** np.arange(_BLOCK)[:, None]
    into, out, restart = 1 / powers, gains * powers, poles**_BLOCK
    return (
        _vectors(into.real, into.imag, out.real, -out.imag),
        _vectors(restart.real, restart.imag),
    )


_STEPS, _RESTARTS = _tables()


@njit(inline="always")
def _step(state: Any, sample: float, steps: Samples, at: int) -> Any:
    """Advance the four complex sums, and the output's energy, by one sample."""
    r1, i1, r2, i2, r3, i3, r4, i4, energy = state
    x = splat(sample)
    r1, i1 = multiply_add(x, load(steps, at), r1), multiply_add(x, load(steps, at + LANES), i1)
    r2, i2 = r2 + r1, i2 + i1
    r3, i3 = r3 + r2, i3 + i2
    r4, i4 = r4 + r3, i4 + i3
    y = multiply_add(r4, load(steps, at + 2 * LANES), i4 * load(steps, at + 3 * LANES))
    return r1, i1, r2, i2, r3, i3, r4, i4, multiply_add(y, y, energy)


@njit(inline="always")
def _turn(real: Any, imag: Any, cos: Any, sin: Any) -> tuple[Any, Any]:
    return real * cos - imag * sin, multiply_add(real, sin, imag * cos)


@njit(inline="always")
def _restart(state: Any, restarts: Samples, group: int) -> Any:
    cos, sin = load(restarts, 2 * group * LANES), load(restarts, (2 * group + 1) * LANES)
    r1, i1 = _turn(state[0], state[1], cos, sin)
    r2, i2 = _turn(state[2], state[3], cos, sin)
    r3, i3 = _turn(state[4], state[5], cos, sin)
    r4, i4 = _turn(state[6], state[7], cos, sin)
    return r1, i1, r2, i2, r3, i3, r4, i4, state[8]


@njit(inline="always")
def _windowed(signal: Samples, begin: int, first: int, window: Samples, frame: Samples) -> bool:
    """Write one frame, and return whether it holds any sound."""
    skip = min(max(first - begin, 0), FRAME)
    frame[:skip] = _OFFSET
    samples, weights, windowed = signal[begin + skip : begin + FRAME], window[skip:], frame[skip:]
    sounding = False
    for n in range(len(samples)):
        windowed[n] = samples[n] * weights[n] + _OFFSET
        sounding |= samples[n] != 0
    return sounding


@njit(cache=True, nogil=True)
def _energies(
    signal: Samples, start: int, first: int, window: Samples, steps: Samples, restarts: Samples, out: Samples
) -> None:
    frames = np.empty((_TOGETHER, FRAME), np.float32)
    for index in range(0, len(out), _TOGETHER):
        last, sounding = min(index + _TOGETHER, len(out)) - 1, False
        for row in range(_TOGETHER):
            sounding |= _windowed(signal, start + min(index + row, last) * HOP, first, window, frames[row])
        for group in range(_GROUPS):
            zero = splat(0)
            one = other = (zero, zero, zero, zero, zero, zero, zero, zero, splat(_ENERGY_FLOOR))
            for block in range(FRAME // _BLOCK if sounding else 0):
                for n in range(_BLOCK):
                    sample, at = np.uintp(block * _BLOCK + n), 4 * LANES * (group * _BLOCK + n)
                    one = _step(one, frames[0, sample], steps, at)
                    other = _step(other, frames[_TOGETHER - 1, sample], steps, at) if _TOGETHER > 1 else one
                one, other = _restart(one, restarts, group), _restart(other, restarts, group)
            store(out, last * BANDS + group * LANES, other[8])
            store(out, index * BANDS + group * LANES, one[8])


def frame_count(samples: int) -> int:
    """Return how many whole frames fit."""
    return 1 + (samples - FRAME) // HOP


def spectrogram_db(signal: Samples, start: int, count: int, first: int = 0) -> Samples:
    """Return band levels, ``(count, BANDS)``, in ViSQOL's decibels: 10 log10 of the RMS, not of the power.

    Frames begin at sample ``start``, which may be negative. Samples before ``first`` count as zeros.
    """
    energies = np.empty((count, BANDS), dtype=np.float32)
    _energies(signal, start, first, _WINDOW, _STEPS, _RESTARTS, energies)
    return np.asarray(5 * np.log10(energies / np.float64(FRAME)), np.float32)
