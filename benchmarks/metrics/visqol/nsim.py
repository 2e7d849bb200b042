"""The neurogram similarity index (NSIM) between patches of two spectrograms.

It stays in float64: levels squared reach 2000, where float32's rounding rivals the index's constants.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Levels = NDArray[np.float64]

_FLOOR_DB = -45.0
_RANGE_DB = 45.0
_CENTRE, _EDGE, _CORNER = 0.619485845753726, 0.0838251475442633, 0.0113033910173052
_C1, _C3 = 1e-4, 4.5e-4
_FIRST, _INNER, _LAST = range(3)


class Image(NamedTuple):
    """A spectrogram with its 3 x 3 local statistics.

    Attributes
    ----------
    cells
        ``(bands, frames)``.
    mean, deviation
        ``(3, bands, frames)``: a patch repeats its own edge, so a frame has other statistics as a patch's
        first, inner or last column.
    """

    cells: Levels
    mean: Levels
    deviation: Levels


@njit(inline="always")
def _neighbours(band: int, bands: int, position: int) -> tuple[int, int, int, int]:
    return max(band - 1, 0), min(band + 1, bands - 1), int(position != _FIRST), int(position != _LAST)


@njit(inline="always")
def _terms(cells: Levels, band: int, frame: int, position: int) -> tuple[float, ...]:
    below, above, back, ahead = _neighbours(band, len(cells), position)
    left, right = max(frame - back, 0), min(frame + ahead, cells.shape[1] - 1)
    return (
        *(cells[below, left], cells[below, frame], cells[below, right]),
        *(cells[band, left], cells[band, frame], cells[band, right]),
        *(cells[above, left], cells[above, frame], cells[above, right]),
    )


_WEIGHTS = (_CORNER, _EDGE, _CORNER, _EDGE, _CENTRE, _EDGE, _CORNER, _EDGE, _CORNER)


@njit(cache=True, nogil=True)
def _statistics(cells: Levels, means: Levels, deviations: Levels) -> None:
    for position in range(3):
        for band in range(cells.shape[0]):
            for frame in range(cells.shape[1]):
                terms = _terms(cells, band, frame, position)
                mean = variance = 0.0
                for tap in range(9):
                    mean += _WEIGHTS[tap] * terms[tap]
                for tap in range(9):
                    variance += _WEIGHTS[tap] * (terms[tap] - mean) ** 2
                means[position, band, frame], deviations[position, band, frame] = mean, np.sqrt(variance)


def images(reference_db: Levels, degraded_db: Levels, padding: int = 0) -> tuple[Image, Image]:
    """Two spectrograms raised to their joint floors and measured from the lowest, then padded with zeros."""
    pair = [np.maximum(levels, _FLOOR_DB) for levels in (reference_db, degraded_db)]
    shared = [levels[:, : min(reference_db.shape[1], degraded_db.shape[1])] for levels in pair]
    floor = np.maximum(shared[0], shared[1]).max(axis=0) - _RANGE_DB
    for levels in shared:
        np.maximum(levels, floor, out=levels)
    lowest = min(levels.min() for levels in pair)

    def image(levels: Levels) -> Image:
        cells = np.zeros((len(levels), levels.shape[1] + padding))
        cells[:, : levels.shape[1]] = levels - lowest
        mean, deviation = np.empty((2, 3, *cells.shape))
        _statistics(cells, mean, deviation)
        return Image(cells, mean, deviation)

    return image(pair[0]), image(pair[1])


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
def similarity(reference: Image, start: int, width: int, degraded: Image, first: int, count: int) -> Levels:
    """Each band's mean NSIM, ``(bands, count)``, of one reference patch against ``count`` degraded ones.

    The reference patch has ``width`` frames from ``start``; the others begin at ``first``, ``first + 1``...
    """
    bands = len(reference.cells)
    out = np.zeros((bands, count))
    for band in range(bands):
        total = out[band]
        for column in range(width):
            position = _FIRST if column == 0 else _LAST if column == width - 1 else _INNER
            mean = reference.mean[position, band, start + column]
            deviation = reference.deviation[position, band, start + column]
            r = _terms(reference.cells, band, start + column, position)
            c0, c1, c2 = _CORNER * (r[0] - mean), _EDGE * (r[1] - mean), _CORNER * (r[2] - mean)
            c3, c4, c5 = _EDGE * (r[3] - mean), _CENTRE * (r[4] - mean), _EDGE * (r[5] - mean)
            c6, c7, c8 = _CORNER * (r[6] - mean), _EDGE * (r[7] - mean), _CORNER * (r[8] - mean)
            below, above, back, ahead = _neighbours(band, bands, position)
            low, mid, high = degraded.cells[below], degraded.cells[band], degraded.cells[above]
            means, deviations = degraded.mean[position, band], degraded.deviation[position, band]
            for k in range(count):
                # Unsigned indices spare the test for negative ones, which would stop vectorisation.
                at = first + column + k
                left, here, right = np.uintp(at - back), np.uintp(at), np.uintp(at + ahead)
                covariance = (
                    (c0 * low[left] + c1 * low[here] + c2 * low[right])
                    + (c3 * mid[left] + c4 * mid[here] + c5 * mid[right])
                    + (c6 * high[left] + c7 * high[here] + c8 * high[right])
                )
                total[k] += ((2 * mean * means[here] + _C1) * (covariance + _C3)) / (
                    (mean * mean + _C1 + means[here] * means[here]) * (deviation * deviations[here] + _C3)
                )
        for k in range(count):
            total[k] /= width
    return out
