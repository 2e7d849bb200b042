"""The mask codec's grid of frames and bands, which is the same in seconds and hertz at every sample rate."""

from functools import cache

import numpy as np

from immersiveflow.codecs.interface import Latent
from immersiveflow.core import stft
from immersiveflow.core.audio import Samples

FRAME_RATE = 25.0
BANDS = 32
#: A power that counts as none.
TINY = 1e-12
_TOP_HZ = 20_000


def hop(rate: int) -> int:
    """Return the number of samples between frames. A frame is twice as long."""
    return round(rate / FRAME_RATE)


@cache
def bin_hz(rate: int) -> Samples:
    """Return the frequency of each bin of a frame's spectrum."""
    return np.fft.rfftfreq(2 * hop(rate), 1 / rate).astype(np.float32)


@cache
def triangles(rate: int) -> Samples:
    """Return ``(bands, bins)`` weights: triangles, evenly spaced in ERB, that sum to one in every bin."""
    place = np.minimum(np.log1p(bin_hz(rate) / 229) / np.log1p(_TOP_HZ / 229), 1) * (BANDS - 1)
    return np.asarray(np.maximum(1 - np.abs(place - np.arange(BANDS)[:, None]), 0), np.float32)


def bin_power(spectra: stft.Spectra, rate: int) -> Samples:
    """Return the power of each bin, on a scale that does not depend on the rate."""
    return np.asarray((spectra.real**2 + spectra.imag**2) / hop(rate) ** 2)


def banded(values: Samples, rate: int) -> Samples:
    """Sum ``(..., bins)`` to ``(..., bands)``."""
    return values @ triangles(rate).T


def mid_side(stereo: stft.Spectra) -> stft.Spectra:
    """Convert left and right to mid and side, with the same total power."""
    return np.asarray(np.stack([stereo[0] + stereo[1], stereo[0] - stereo[1]]) * 0.5**0.5)


def flattened(parts: Samples) -> Latent:
    """Reshape ``(parts, frames, bands)`` to ``(frames, parts * bands)``."""
    return parts.transpose(1, 0, 2).reshape(parts.shape[1], -1).astype(np.float32)
