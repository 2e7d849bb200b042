"""Whether two signals are the same music, judged by their spectrograms and not by their waveforms."""

import numpy as np

from immersiveflow.core.audio import RATE, Samples

FRAME = 4096
_WINDOW = (np.hanning(FRAME) / np.linalg.norm(np.hanning(FRAME)) * (2 / FRAME) ** 0.5).astype(np.float32)
_EDGES = np.round(np.geomspace(100, 8000, 39) * FRAME / RATE).astype(int)  # sixths of an octave
_FLOOR = 1e-5  # 50 dB below the loudest tile
#: A spectrogram that moves by less than this, as a test tone's does, identifies nothing.
STEADY_DB = 2.0


def power_of(samples: Samples) -> Samples:
    """Return the power of ``(channels, samples)`` at 48 kHz as ``(frames, bins)``, summed over channels."""
    from immersiveflow.core.stft import transform  # SciPy is slow to import, and a cached run needs none

    return np.asarray((np.abs(transform(samples, _WINDOW, FRAME // 2)) ** 2).sum(axis=0))


def bands_of(power: Samples) -> Samples:
    """Sum a power spectrogram in sixths of an octave, from 100 Hz to 8 kHz."""
    return np.add.reduceat(power, _EDGES, axis=1)[:, :-1]


def movement_db(power: Samples) -> Samples:
    """Return a spectrogram less each band's mean, so that gain, equalisation and phase do not count."""
    bands = bands_of(power)
    levels = 10 * np.log10(bands + _FLOOR * bands.max() + 1e-30)
    return np.asarray(levels - levels.mean(axis=0))


def likeness(one: Samples, other: Samples) -> float | None:
    """Return the correlation of two signals' `movement_db`; None if the first is too steady to tell.

    Examples
    --------
    >>> swelling = np.random.default_rng(0).standard_normal((1, RATE)) * np.geomspace(0.01, 1, RATE)
    >>> round(likeness(swelling, -swelling / 2), 3)
    1.0
    """
    ours, theirs = (movement_db(power_of(samples)) for samples in (one, other))
    if ours.std() <= STEADY_DB:
        return None
    return float((ours * theirs).mean() / (ours.std() * theirs.std() or 1))
