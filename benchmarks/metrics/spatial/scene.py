"""What the spatial values need to know of one clip, in tiles of half a second by about an octave."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from immersiveflow.core.audio import RATE, Samples, Source
from immersiveflow.core.downmix import downmix
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.routing import placed
from listening_test.binaural import binaural

Floats = NDArray[np.float64]

EDGES_HZ = np.array([20, 120, 250, 500, 1000, 2000, 4000, 8000, 16_000, 24_000])
_SIZE, _HOP, _FRAMES = 4096, 2048, 12  # 12 frames make a tile's 0.512 s
_BINS = [slice(low, high) for low, high in pairwise(-(-EDGES_HZ * _SIZE // RATE))]
_WINDOW = np.sin(np.pi * np.arange(_SIZE) / _SIZE).astype(np.float32) ** 2
_MAX_LAG = RATE // 1000
_READ = 20 * _FRAMES * _HOP


@cache
def _lag_phases() -> NDArray[np.complex64]:
    turns = np.outer(np.arange(_SIZE // 2 + 1), np.arange(-_MAX_LAG, _MAX_LAG + 1)) / _SIZE
    return np.asarray(np.exp(2j * np.pi * turns), np.complex64)


def _spectra(samples: Samples) -> NDArray[np.complex64]:
    """``(channels, segments, frames, bins)``."""
    frames = sliding_window_view(samples, _SIZE, axis=1)[:, ::_HOP]
    return fft.rfft(frames * _WINDOW).reshape(len(samples), -1, _FRAMES, _SIZE // 2 + 1)


def _products(spectra: NDArray[np.complex64]) -> Floats:
    """The real part of each pair of channels' cross-power, ``(segments, bands, channels, channels)``."""
    parts = spectra.view(np.float32).transpose(1, 2, 0, 3)  # a dot product of real and imaginary parts
    bands = (parts[..., 2 * bins.start : 2 * bins.stop] for bins in _BINS)
    return np.stack([(band @ band.mT).sum(axis=1, dtype=np.float64) for band in bands], axis=1)


def _best_correlation(left: NDArray[np.complex64], right: NDArray[np.complex64]) -> Floats:
    """The largest magnitude of the ears' cross-correlation within 1 ms, ``(segments, bands)``."""
    cross = (left * right.conj()).sum(axis=1)
    return np.stack(
        [np.abs((cross[:, bins] @ _lag_phases()[bins]).real).max(axis=1) for bins in _BINS], axis=1
    )


@dataclass(frozen=True, eq=False)
class Scene:
    """One clip's analysis, with the speakers of `SURROUND_714`.

    Attributes
    ----------
    cross
        ``(segments, bands, speakers, speakers)``: the real part of the cross-power.
    ears
        ``(segments, bands, 2)``: the power at the left and right ears.
    interaural
        ``(segments, bands)``: the unnormalised peak of the ears' cross-correlation.
    """

    cross: Floats
    ears: Floats
    interaural: Floats
    stereo: Samples

    @classmethod
    def of(cls, source: Source, frames: int | None = None) -> "Scene":
        """Analyse audio at 48 kHz, cut or padded to ``frames``."""
        frames, whole, parts = frames or source.frames, placed(source, SURROUND_714), []
        ears, padded = binaural(whole), -(-frames // (_FRAMES * _HOP)) * _FRAMES * _HOP
        for start in range(0, padded, _READ):
            feeds, heard = (each.read(start - _HOP, min(start + _READ, padded)) for each in (whole, ears))
            feeds[:, frames - start + _HOP :] = heard[:, frames - start + _HOP :] = 0
            at_ears = _spectra(heard)
            ear_power = _products(at_ears).diagonal(axis1=2, axis2=3)
            parts.append((_products(_spectra(feeds)), ear_power, _best_correlation(*at_ears)))
        cross, power, interaural = map(np.concatenate, zip(*parts, strict=True))
        stereo = [downmix(whole).read(at, min(at + _READ, frames)) for at in range(0, frames, _READ)]
        return cls(cross, power, interaural, np.concatenate(stereo, axis=1))

    @property
    def power(self) -> Floats:
        """``(segments, bands, speakers)``."""
        return self.cross.diagonal(axis1=2, axis2=3)
