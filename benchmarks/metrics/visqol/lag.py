"""ViSQOL's time alignment: the lag at which two signals' envelopes correlate best, over all lags."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import fft

from immersiveflow.core.audio import Samples

Spectra = NDArray[np.complex64]

# SciPy's FFT is twice as fast on many rows as on one, so a long row is folded into this many.
_FOLD = 512
_BINS = np.arange(_FOLD // 2 + 1)[:, None]
_TWIDDLE_COLUMNS = 2048  # a table for all the columns of a whole song would be as large as the song


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _envelope(signal: Samples, out: Samples) -> tuple[float, float]:
    """Write the envelope; return the depth of its lowest possible value below zero, and its sum.

    Google's "Hilbert envelope" takes a real inverse FFT, which leaves plain rectification of the signal
    less its Nyquist bin. A true Hilbert transform moves scores by up to 0.06.
    """
    length, size, even, odd = len(signal), 1, 0.0, 0.0
    while size < length:
        size *= 2
    for n in range(length // 2):
        even += signal[2 * n]
        odd += signal[2 * n + 1]
    even += signal[length - 1] * (length % 2)
    mean = (even + odd) / length
    nyquist = (even - odd - mean * (length % 2)) / (2 * size if size == length else size)
    level, even_centre, odd_centre = np.float32(mean), np.float32(mean + nyquist), np.float32(mean - nyquist)
    total = 0.0
    for n in range(length):
        rectified = np.float32(2) * abs(signal[n] - (odd_centre if n & 1 else even_centre))
        out[n] = rectified + level
        total += rectified
    return max(-mean, 0.0), total + max(mean, 0.0) * length


@lru_cache(maxsize=4)
def _twiddles(size: int, sign: int) -> Spectra:
    columns = np.arange(min(size // _FOLD, _TWIDDLE_COLUMNS))
    return np.asarray(np.exp(sign * 2j * np.pi / size * _BINS * columns), np.complex64)


def _twiddle(spectra: Spectra, size: int, sign: int) -> None:
    for first in range(0, spectra.shape[2], _TWIDDLE_COLUMNS):
        part = spectra[..., first : first + _TWIDDLE_COLUMNS]
        part *= _twiddles(size, sign)[:, : part.shape[2]]
        if first:
            part *= np.exp(sign * 2j * np.pi / size * _BINS * first).astype(np.complex64)


def _transform(rows: Samples, folded: bool) -> Spectra:
    """Transform real rows. Folded ones have their bins in an order that `_inverse` undoes."""
    if not folded:
        return fft.rfft(rows)
    spectra = fft.rfft(rows.reshape(len(rows), _FOLD, -1), axis=1)
    _twiddle(spectra, rows.shape[1], -1)
    return fft.fft(spectra, overwrite_x=True)


def _inverse(spectra: Spectra, size: int, folded: bool) -> Samples:
    if not folded:
        return fft.irfft(spectra, size)
    spectra = fft.ifft(spectra, overwrite_x=True)
    _twiddle(spectra, size, 1)
    return fft.irfft(spectra, _FOLD, axis=1).reshape(len(spectra), size)


def _analyse(signals: Sequence[Samples], size: int, folded: bool) -> tuple[Spectra, NDArray[np.float64]]:
    envelopes = np.empty((len(signals), size), dtype=np.float32)
    bounds = np.empty((len(signals), 2))
    for row, signal in enumerate(signals):
        bounds[row] = _envelope(signal, envelopes[row])
        envelopes[row, len(signal) :] = 0
    return _transform(envelopes, folded), bounds


def _all_zero(signal: Samples) -> bool:
    return not (signal[:16].any() or signal.any())  # the first few samples usually settle it


class LagFinder:
    """Finds lags against fixed reference signals, whose spectra it keeps."""

    def __init__(self, references: Sequence[Samples]) -> None:
        self._references = references
        self._folded = len(references) == 1
        self._analyses: dict[int, tuple[Spectra, NDArray[np.float64]]] = {}

    def lags(self, signals: dict[int, Samples]) -> dict[int, int]:
        """Return by how many samples to delay each signal, keyed by the index of its reference.

        As in Google's code, the most negative lag wins a tie, and one beyond half the reference is zero.
        """
        longest = max(map(len, [*self._references, *signals.values()]))
        lags = {row: 0 for row, one in signals.items() if _all_zero(one) or _all_zero(self._references[row])}
        for padding in (longest // 8, longest):
            open_rows = {row: signal for row, signal in signals.items() if row not in lags}
            if open_rows:
                lags |= self._certain_lags(open_rows, longest, longest + padding)
        return {row: lag if abs(lag) <= len(self._references[row]) / 2 else 0 for row, lag in lags.items()}

    def _certain_lags(self, signals: dict[int, Samples], longest: int, at_least: int) -> dict[int, int]:
        """Return the lags that a circular correlation of this size settles; twice ``longest`` settles all.

        In a shorter one, each far lag shares its place with another. Envelopes are all but non-negative,
        so the shared value bounds both, and a near lag that beats every such bound is the true maximum.
        """
        size = _FOLD * fft.next_fast_len(-(-at_least // _FOLD), real=True)
        if size not in self._analyses:
            self._analyses[size] = _analyse(self._references, size, self._folded)
        reference_spectra, reference_bounds = self._analyses[size]
        spectra, bounds = _analyse(list(signals.values()), size, self._folded)
        for spectrum, row in zip(spectra, signals, strict=True):
            np.multiply(np.conjugate(spectrum, out=spectrum), reference_spectra[row], out=spectrum)
        correlations = _inverse(spectra, size, self._folded)
        reach = min(size - longest, longest - 1)
        lags = {}
        for row, correlation, (dip, total) in zip(signals, correlations, bounds, strict=True):
            reference_dip, reference_total = reference_bounds[row]
            near = np.concatenate([correlation[size - reach :], correlation[: reach + 1]])
            best = int(near.argmax())
            far = correlation[reach + 1 : longest].max(initial=-np.inf)
            if not total or not reference_total:
                lags[row] = 0
            elif near[best] > far + dip * reference_total + reference_dip * total:
                lags[row] = best - reach
        return lags
