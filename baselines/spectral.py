"""Splitting stereo into direct sound and ambience, bin by bin, by two published methods.

Each method takes the two channels' spectra, ``(frames, bins)``, and returns those of `PARTS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from immersiveflow.core import stft
from immersiveflow.core.audio import Samples, Source
from immersiveflow.core.layout import Layout, Speaker

Spectra = NDArray[Any]
Method = Callable[[Spectra, Spectra], tuple[Spectra, ...]]

PARTS = Layout(tuple(Speaker(name, 0) for name in ("L", "R", "C", "ambience L", "ambience R")))
_HOP_S = 1024 / 48_000
_MEMORY = 12  # frames that a method may look back, its own included
_TINY = 1e-20


def _smoothed(values: Spectra) -> Spectra:
    """An exponential average over `_MEMORY` frames, up to a factor that cancels in every ratio."""
    total = values.copy()
    for age in range(1, _MEMORY):
        total[age:] += 0.8**age * values[:-age]
    return total


def avendano_jot(left: Spectra, right: Spectra) -> tuple[Spectra, ...]:
    """Avendano and Jot (JAES 52, 2004): incoherent bins are ambience, and similar ones are the centre."""
    power_left, power_right = _smoothed(np.abs(left) ** 2), _smoothed(np.abs(right) ** 2)
    mean_power = (power_left + power_right) / 2 + _TINY
    similarity = np.abs(_smoothed(left * right.conj())) / mean_power
    # One minus the coherence, weighted by the balance so that a hard-panned source is not ambience.
    diffuseness = np.sqrt(power_left) * np.sqrt(power_right) / mean_power - similarity
    floor, threshold, slope, centre_width = 0.05, 0.3, 2.0, 0.006
    ambient = floor + (1 - floor) * (1 + np.tanh(slope * np.pi * (diffuseness - threshold))) / 2
    direct = np.sqrt(np.maximum(1 - ambient**2, 0))
    centre = np.exp(-np.minimum((1 - similarity) ** 2 / (2 * centre_width), 30)) * (left + right) / 2
    return (
        direct * (left - centre),
        direct * (right - centre),
        direct * centre * 2**0.5,
        ambient * left,
        ambient * right,
    )


def kraft_zoelzer(left: Spectra, right: Spectra) -> tuple[Spectra, ...]:
    """Kraft and Zölzer (DAFx 2015): one panned source a bin, and ambience at a fixed phase difference."""
    norm = np.hypot(np.abs(left), np.abs(right)) + _TINY
    pan_left, pan_right = np.abs(left) / norm, np.abs(right) / norm
    turn = np.complex64(np.exp(0.6j * np.pi))
    scale = 1 / (turn * pan_left - pan_right + _TINY)
    direct, ambience = (turn * left - right) * scale, (pan_left * right - pan_right * left) * scale
    # Pan again, to the same direction and power, between the centre and the nearer of L and R.
    shared = np.minimum(pan_left, pan_right)
    gains = (pan_left - shared, pan_right - shared, 3**0.5 * shared)
    direct /= np.sqrt(sum(gain**2 for gain in gains) + _TINY)
    return *(gain * direct for gain in gains), ambience, turn * ambience


@dataclass(frozen=True)
class Separated:
    """A stereo source split into `PARTS`."""

    stereo: Source
    method: Method
    layout = PARTS

    @property
    def rate(self) -> int:
        """Samples a second."""
        return self.stereo.rate

    @property
    def frames(self) -> int:
        """The length in samples."""
        return self.stereo.frames

    def read(self, start: int, stop: int) -> Samples:
        """A span."""
        hop = fft.next_fast_len(round(_HOP_S * self.rate), real=True)
        first, last = stft.frames_over(start, stop, hop)
        first -= _MEMORY - 1
        parts = self.method(*stft.spectra(self.stereo, hop, first, last))
        return np.stack([stft.overlap_add(part, first, start, stop) for part in parts], dtype=np.float32)
