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

from benchmarks.metrics.visqol.lanes import LANES, add, load, multiply, multiply_add, splat, store
from immersiveflow.core.audio import RATE, Samples

BANDS = 32
FRAME = 3840
HOP = 960
_BLOCK = 96
_GROUPS = BANDS // LANES
# Far below ViSQOL's floor, these keep the sums from decaying into denormal numbers, which can be slow.
_OFFSET = np.float32(1e-15)
_ENERGY_FLOOR = np.float32(1e-20)
_WINDOW = np.hanning(FRAME).astype(np.float32)


def _poles_and_gains() -> tuple[NDArray[np.complex128], NDArray[np.float64]]:
    """Bands from 50 Hz upwards, evenly spaced on Glasberg and Moore's ERB scale, each with unit gain."""
    ear_q, min_bandwidth_hz, top_hz = 9.26449, 24.7, RATE / 2
    knee_hz = ear_q * min_bandwidth_hz
    centres_hz = np.geomspace(50 + knee_hz, top_hz + knee_hz, BANDS + 1)[:-1] - knee_hz
    radius = np.exp(-2 * np.pi * 1.019 * (centres_hz / ear_q + min_bandwidth_hz) / RATE)
    turn = np.exp(2j * np.pi * centres_hz / RATE)
    return radius * turn, 2 / np.abs((1 - radius) ** -4 + (1 - radius / turn**2) ** -4)


def _vectors(*parts: NDArray[np.float64]) -> Samples:
    """Arrays ``(steps, BANDS)`` as ``(groups, steps, parts, LANES)``, starting on a cache line."""
    table = np.stack(parts).reshape(len(parts), -1, _GROUPS, LANES).transpose(2, 1, 0, 3)
    memory = np.empty(table.size + 16, dtype=np.float32)
    aligned = memory[-memory.ctypes.data % 64 // 4 :][: table.size].reshape(table.shape)
    aligned[:] = table
    return aligned


def _tables() -> tuple[Samples, Samples]:
    poles, gains = _poles_and_gains()
    powers = poles ** np.arange(_BLOCK)[:, None]
    into, out, restart = 1 / powers, gains * powers, poles**_BLOCK
    return (
        _vectors(into.real, into.imag, out.real, -out.imag),
        _vectors(restart.real, restart.imag, -restart.imag),
    )


_STEPS, _RESTARTS = _tables()


@njit(inline="always")
def _restart(real: Any, imag: Any, restarts: Samples, group: int) -> tuple[Any, Any]:
    cos, sin, minus_sin = (
        load(restarts, 3 * group),
        load(restarts, 3 * group + 1),
        load(restarts, 3 * group + 2),
    )
    return multiply_add(real, cos, multiply(imag, minus_sin)), multiply_add(real, sin, multiply(imag, cos))


@njit(cache=True, nogil=True)
def _energies(
    signal: Samples, start: int, first: int, window: Samples, steps: Samples, restarts: Samples, out: Samples
) -> None:
    frame = np.empty(FRAME, np.float32)
    for index in range(len(out)):
        begin = start + index * HOP
        skip = min(max(first - begin, 0), FRAME)
        frame[:skip] = _OFFSET
        samples, weights, windowed = signal[begin + skip : begin + FRAME], window[skip:], frame[skip:]
        sounding = False
        for n in range(len(samples)):
            windowed[n] = samples[n] * weights[n] + _OFFSET
            sounding |= samples[n] != 0
        for group in range(_GROUPS):
            energy = splat(_ENERGY_FLOOR)
            r1 = i1 = r2 = i2 = r3 = i3 = r4 = i4 = splat(0)
            for block in range(FRAME // _BLOCK if sounding else 0):
                for n in range(_BLOCK):
                    x, step = splat(frame[np.uintp(block * _BLOCK + n)]), 4 * (group * _BLOCK + n)
                    r1, i1 = (
                        multiply_add(x, load(steps, step), r1),
                        multiply_add(x, load(steps, step + 1), i1),
                    )
                    r2, i2 = add(r2, r1), add(i2, i1)
                    r3, i3 = add(r3, r2), add(i3, i2)
                    r4, i4 = add(r4, r3), add(i4, i3)
                    y = multiply_add(r4, load(steps, step + 2), multiply(i4, load(steps, step + 3)))
                    energy = multiply_add(y, y, energy)
                r1, i1 = _restart(r1, i1, restarts, group)
                r2, i2 = _restart(r2, i2, restarts, group)
                r3, i3 = _restart(r3, i3, restarts, group)
                r4, i4 = _restart(r4, i4, restarts, group)
            store(out, index * _GROUPS + group, energy)


def frame_count(samples: int) -> int:
    """How many whole frames fit."""
    return 1 + (samples - FRAME) // HOP


def spectrogram_db(signal: Samples, start: int, count: int, first: int = 0) -> NDArray[np.float64]:
    """Band levels, ``(BANDS, count)``, in ViSQOL's decibels: 10 log10 of the RMS, not of the power.

    Frames begin at sample ``start``, which may be negative. Samples before ``first`` count as zeros.
    """
    energies = np.empty((count, BANDS), dtype=np.float32)
    _energies(signal, start, first, _WINDOW, _STEPS, _RESTARTS, energies)
    levels: NDArray[np.float64] = 5 * np.log10(np.ascontiguousarray(energies.T, dtype=np.float64) / FRAME)
    return levels
