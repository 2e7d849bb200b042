"""The short-time Fourier transform with sine windows that overlap by half, which inverts exactly.

Frame ``n`` is centred on sample ``n * hop``. The grid is fixed, so spans computed apart join without a seam.
"""

import numpy as np
import scipy  # which loads its parts on first use
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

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
    return scipy.fft.rfft(sliding_window_view(samples, len(window), axis=-1)[..., ::hop, :] * window)


def spectra(source: Source, hop: int, first: int, last: int) -> Spectra:
    """Return the frames from ``first`` up to ``last``, as ``(channels, frames, hop + 1)``."""
    return transform(source.read((first - 1) * hop, last * hop), _window(hop), hop)


def frames_over(start: int, stop: int, hop: int) -> tuple[int, int]:
    """Return the ``first`` and ``last`` to give to `spectra`, to cover the samples from start to stop."""
    return start // hop, stop // hop + 2


def overlap_add(channel: Spectra, first: int, start: int, stop: int) -> Samples:
    """Turn one channel's spectra back into the samples from ``start`` to ``stop``.

    Parameters
    ----------
    channel
        ``(frames, bins)``, as one row of the result of `spectra`.
    first
        The number of its earliest frame.

    Examples
    --------
    >>> from immersiveflow.core.audio import Audio
    >>> from immersiveflow.core.layout import MONO
    >>> ramp = Audio(np.arange(100)[None], 48_000, MONO)
    >>> first, last = frames_over(40, 43, hop=16)
    >>> overlap_add(spectra(ramp, 16, first, last)[0], first, 40, 43).round()
    array([40., 41., 42.], dtype=float32)
    """
    hop = channel.shape[1] - 1
    frames = scipy.fft.irfft(channel) * _window(hop)
    return (frames[1:, :hop] + frames[:-1, hop:]).ravel()[start - first * hop : stop - first * hop]
