"""How much of each of a song's files the others explain, whatever their gain, tone and delay."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree

from immersiveflow.core.audio import Samples, Source
from immersiveflow.core.resample import resampled
from immersiveflow.core.stft import transform

_RATE = 16_000
_PIECE = 10 * _RATE
_PIECES_IN_ALL = 200  # of all the files together, which bounds the time and the memory
_WINDOW = np.hanning(1024).astype(np.float32)
_BAND_EDGES = np.unique(np.geomspace(2, 480, 28).astype(int) // 2 * 2)
_DELAY_WINDOW = np.hanning(1 << 16).astype(np.float32)
_DELAY_FRAMES = 8
_COARSE_BINS = 1 << 13
_MIN_PEAK = 8.0  # standard deviations above the rest of a cross-correlation


def excerpts(files: Sequence[Source]) -> Samples:
    """Return the same moments from all over each file, at 16 kHz, as ``(files, 2, samples)``."""
    sources = [resampled(file, _RATE) for file in files]
    frames = max(source.frames for source in sources)
    starts = range(0, frames, _PIECE)
    count = min(len(starts), max(_PIECES_IN_ALL // len(files), 3))
    chosen = [starts[int((piece + 0.5) * len(starts) / count)] for piece in range(count)]
    spans = [(start, min(start + _PIECE, max(frames, len(_WINDOW)))) for start in chosen]
    return np.array([np.hstack([source.read(*span)[[0, -1]] for span in spans]) for source in sources])


def sameness(stereo: Samples) -> NDArray[np.float64]:
    """Return the squared correlation of each pair of `excerpts`. It is 1 for copies at any positive gain."""
    flat = stereo.reshape(len(stereo), -1).astype(np.float64)
    products = flat @ flat.T
    return np.asarray(products.clip(0) ** 2 / (np.outer(*[products.diagonal()] * 2) + 1e-30))


def aligned(mono: Samples) -> Samples:
    """Shift those of ``(files, samples)`` that share sound, so that it coincides. The reach is about 1 s."""
    size = len(_DELAY_WINDOW)
    hop = max(mono.shape[1] // _DELAY_FRAMES, size // 2)
    spectra = transform(np.pad(mono, ((0, 0), (size // 2, size // 2))), _DELAY_WINDOW, hop)
    spectra /= np.abs(spectra) + 1e-20  # phase alone gives a sharp peak

    def correlation(first: int, others: slice | int, bins: int | None) -> Samples:
        cross = (spectra[others, :, :bins] * spectra[first, :, :bins].conj()).sum(axis=-2)
        return np.abs(fft.irfft(cross))

    peaks = np.zeros((len(mono), len(mono)))
    for row in range(len(mono) - 1):
        found = correlation(row, slice(row + 1, None), _COARSE_BINS + 1)
        peaks[row, row + 1 :] = found.max(axis=1) / (np.sqrt(np.square(found).mean(axis=1)) + 1e-20)
    # Each file follows the one with which it shares most.
    tree = minimum_spanning_tree(-peaks * (peaks > _MIN_PEAK))
    delays = np.zeros(len(mono), dtype=int)
    for root in np.unique(connected_components(tree, directed=False)[1], return_index=True)[1]:
        order, parents = breadth_first_order(tree, root, directed=False)
        for row in order[1:]:
            lag = (correlation(parents[row], row, None).argmax() + size // 2) % size - size // 2
            delays[row] = delays[parents[row]] + lag
    return np.array([np.roll(row, -delay) for row, delay in zip(mono, delays, strict=True)])


@dataclass(frozen=True, eq=False)
class Likeness:
    """Least-squares fits between files, with one complex gain for each file in each band.

    A share runs from 0 to 1. It is a mean over bands, weighted by the file's amplitude in each, so that
    the bass does not decide alone.

    Attributes
    ----------
    coherency
        ``(bands, files, files)``, with ones on the diagonal.
    weights
        ``(bands, files)``, with a sum of 1 for each file that sounds.
    points
        About how many independent values each band was measured on.
    power
        Each file's mean square.
    """

    coherency: NDArray[np.complex128]
    weights: NDArray[np.float64]
    points: NDArray[np.float64]
    power: Samples

    @classmethod
    def of(cls, mono: Samples) -> "Likeness":
        """Measure ``(files, samples)`` at 16 kHz."""
        spectra = transform(mono, _WINDOW, len(_WINDOW) // 2)
        parts = np.split(spectra, _BAND_EDGES, axis=2)[1:-1]
        bands = (part.reshape(len(mono), -1).astype(np.complex128) for part in parts)
        cross = np.array([band @ band.conj().T for band in bands])
        amplitude = np.sqrt(np.einsum("bii->bi", cross).real)
        coherency = cross / (amplitude[:, :, None] * amplitude[:, None, :] + 1e-30)
        coherency[:, *np.diag_indices(len(mono))] = 1
        points = np.diff(_BAND_EDGES) * spectra.shape[1] / 2
        return cls(
            coherency, amplitude / (amplitude.sum(axis=0) + 1e-30), points, np.square(mono).mean(axis=1)
        )

    def by_each(self) -> NDArray[np.float64]:
        """Return the share of each file (row) that each other file (column) explains alone."""
        shares = np.einsum("bi,bij->ij", self.weights, np.abs(self.coherency) ** 2)
        np.fill_diagonal(shares, 0)
        return np.asarray(shares)

    def by_earlier(self, order: list[int]) -> NDArray[np.float64]:
        """Return the share of each file in ``order`` that all those before it explain together."""
        matrices = self.coherency[:, order][:, :, order] + 1e-6 * np.eye(len(order))
        left = np.einsum("bii->bi", np.linalg.cholesky(matrices)).real ** 2
        # Each further file explains a little by chance.
        free = (1 - np.arange(len(order)) / self.points[:, None]).clip(1e-9)
        return np.asarray((self.weights[:, order] * (1 - left / free).clip(0)).sum(axis=0))
