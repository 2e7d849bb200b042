"""The short-time Fourier transform with sine windows that overlap by half, which inverts exactly.

Frame ``n`` is centred on sample ``n * hop``. The grid is fixed, so spans computed apart join without a seam.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from immersiveflow.core.audio import Samples, Source

Spectra = NDArray[np.complex64]


def _window(hop: int) -> Samples:
    return np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)).astype(np.float32)


def spectra(source: Source, hop: int, first: int, last: int) -> Spectra:
    """The frames from ``first`` up to ``last``, as ``(channels, frames, hop + 1)``."""
    frames = sliding_window_view(source.read((first - 1) * hop, last * hop), 2 * hop, axis=1)[:, ::hop]
    return fft.rfft(frames * _window(hop))


def frames_over(start: int, stop: int, hop: int) -> tuple[int, int]:
    """The range of frames that a span of samples needs."""
    return start // hop, stop // hop + 2


def overlap_add(channel: Spectra, first: int, start: int, stop: int) -> Samples:
    """A span of one channel, from its ``(frames, bins)``, of which the earliest is frame ``first``."""
    hop = channel.shape[1] - 1
    frames = fft.irfft(channel) * _window(hop)
    return (frames[1:, :hop] + frames[:-1, hop:]).ravel()[start - first * hop : stop - first * hop]
