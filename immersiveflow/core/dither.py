"""Reading a channel that holds nothing but dither as silence.

An export in 16 or 24 bits fills an unused speaker with dither. With noise shaping that reaches -67 dBFS and
would count as content, and an embedder that normalises its input would hear even flat dither as a signal.
"""

import numpy as np
from numpy.typing import NDArray

from immersiveflow.core.audio import Samples

#: Silence is judged in blocks of this many frames, counted from the start of the file.
BLOCK = 8192
#: The smallest step of the sample formats that get dither.
STEPS = {"PCM_16": 2.0**-15, "PCM_24": 2.0**-23}
_MAX_POWER = 16**2  # in steps squared; SoX's strongest noise shaping has an RMS of 14 steps
_BAND_HZ = 8000  # noise shaping moves dither to above this
_MAX_DENSITY = 1.0  # in that band; flat triangular dither has 0.25
_WINDOW = np.hanning(BLOCK) / np.linalg.norm(np.hanning(BLOCK))


def mute_dither(samples: Samples, rate: int, step: float) -> NDArray[np.intp]:
    """Set to zero, in place, each block of each channel that holds nothing above dither.

    Parameters
    ----------
    samples
        ``(channels, frames)``, where the frames are a whole number of `BLOCK`.
    rate
        In Hz.
    step
        The step between the file's sample values, from `STEPS`.

    Returns
    -------
    ndarray
        The numbers of the blocks that were muted, counted through one channel after another.
    """
    blocks = samples.reshape(-1, BLOCK)
    power = np.einsum("bn,bn->b", blocks, blocks) / BLOCK
    quiet = np.flatnonzero((power > 0) & (power < _MAX_POWER * step**2))
    band = np.fft.rfft(blocks[quiet] / step * _WINDOW)[:, 1 : _BAND_HZ * BLOCK // rate]
    muted: NDArray[np.intp] = quiet[(np.abs(band) ** 2).mean(axis=1) < _MAX_DENSITY]
    blocks[muted] = 0
    return muted
