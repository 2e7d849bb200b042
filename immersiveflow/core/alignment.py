"""Measuring a render's delay, by comparing its stereo fold-down with the input.

The method is cross-correlation with the phase transform (Knapp and Carter, 1976). Whitening stops a bass
note or a drum loop from passing for a waveform match.
"""

import numpy as np
from scipy import fft

from immersiveflow.core.audio import RATE, Samples, Source
from immersiveflow.core.downmix import downmix
from immersiveflow.core.resample import resampled

MAX_DELAY = 10 * RATE
_WINDOW = 60 * RATE
_READ = 10 * RATE
_FADE = np.hanning(RATE // 25)[: RATE // 50]  # or the window's own edges would match at zero delay
_BAND_HZ = (100, 8000)
_MIN_MATCH = 0.1  # 1 is a pure delay
_MIN_LEAD = 1.5  # over the best match elsewhere
_SAME_PEAK = RATE // 500


def _mid(stereo: Source, start: int, stop: int) -> Samples:
    mid = np.concatenate(
        [stereo.read(at, min(at + _READ, stop)).sum(axis=0) for at in range(start, stop, _READ)]
    )
    mid[: len(_FADE)] *= _FADE
    mid[-len(_FADE) :] *= _FADE[::-1]
    return mid


def _on_a_grid(delay: float, rate: int) -> float:
    """Round a delay to whole samples at 48 kHz or at the render's own rate, whichever is nearer."""
    return min(round(delay), round(delay * rate / RATE) * RATE / rate, key=lambda near: abs(near - delay))


def estimate_delay(stereo: Source, render: Source) -> float | None:
    """Return by how many samples at 48 kHz a render is late, up to `MAX_DELAY` either way.

    Parameters
    ----------
    stereo
        The input, at 48 kHz. Of a song longer than a minute, the middle minute is used.
    render
        The output, in any layout and at any rate.

    Returns
    -------
    float or None
        Negative if the render is early. It is None if no one delay stands out, as when a system keeps
        nothing of the input's waveform.

    Examples
    --------
    >>> from immersiveflow.core.audio import Audio
    >>> from immersiveflow.core.layout import STEREO
    >>> stereo = Audio(np.random.default_rng(0).standard_normal((2, RATE)), RATE, STEREO)
    >>> estimate_delay(stereo, Audio(stereo.read(-100, RATE), RATE, STEREO))
    100
    """
    rate, render = render.rate, resampled(render)
    length = max(stereo.frames, min(render.frames, stereo.frames + MAX_DELAY))
    start = max((length - _WINDOW) // 2, 0)
    stop = min(start + _WINDOW, length)
    reach = min(MAX_DELAY, stop - start - 1)
    size = fft.next_fast_len(stop - start + reach, real=True)
    cross = fft.rfft(_mid(downmix(render), start, stop), size)
    low, high = (hz * size // RATE for hz in _BAND_HZ)
    band = cross[low:high] * fft.rfft(_mid(stereo, start, stop), size)[low:high].conj()
    magnitude = np.abs(band)
    if not magnitude.any():
        return None
    band /= magnitude + 1e-3 * magnitude.mean()  # bins with next to nothing in them stay quiet
    cross[:] = 0
    cross[low:high] = band * (size / 2 / np.abs(band).sum())
    match = np.abs(np.roll(fft.irfft(cross, size), reach)[: 2 * reach + 1])  # either polarity
    best = int(match.argmax())
    before, strength, after = map(float, match.take([best - 1, best, best + 1], mode="clip"))
    match[max(best - _SAME_PEAK, 0) : best + _SAME_PEAK + 1] = 0
    if strength < max(_MIN_MATCH, _MIN_LEAD * match.max()):
        return None
    vertex = (after - before) / (4 * strength - 2 * (before + after))  # of the parabola through the three
    return _on_a_grid(best - reach + vertex, rate)
