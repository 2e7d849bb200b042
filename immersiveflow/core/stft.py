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


def transform(samples: Samples, window: Samples, hop: int) -> Spectra:
    """Return the spectra of the whole frames in ``(..., samples)``, as ``(..., frames, bins)``.

    Frame ``n`` starts at sample ``n * hop`` and is as long as the window. Nothing is padded.

    Examples
    --------
    >>> transform(np.zeros((2, 4096), np.float32), np.hanning(1024).astype(np.float32), 512).shape
    (2, 7, 513)
    """
    return fft.rfft(sliding_window_view(samples, len(window), axis=-1)[..., ::hop, :] * window)


def spectra(source: Source, hop: int, first: int, last: int) -> Spectra:
    """Return the frames from ``first`` up to ``last``, as ``(channels, frames, hop + 1)``."""
    return transform(source.read((first - 1) * hop, last * hop), _window(hop), hop)


def frames_over(start: int, stop: int, hop: int) -> tuple[int, int]:
    """The range of frames that a span of samples needs."""
    return start // hop, stop // hop + 2


def overlap_add(channel: Spectra, first: int, start: int, stop: int) -> Samples:
    """A span of one channel, from its ``(frames, bins)``, of which the earliest is frame ``first``."""
    hop = channel.shape[1] - 1
    frames = fft.irfft(channel) * _window(hop)
    return (frames[1:, :hop] + frames[:-1, hop:]).ravel()[start - first * hop : stop - first * hop]
