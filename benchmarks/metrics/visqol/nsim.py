"""The neurogram similarity index (NSIM) between patches of two spectrograms.

A *column* holds what NSIM needs of one frame, for every band: the nine cells around it, less their weighted
mean and times the root of their weights, and then that mean and their deviation. A covariance is a dot
product of two columns. Taking the means out first is what makes float32 accurate enough.
"""

from typing import Any

import numpy as np
from numba import njit

from benchmarks.metrics.visqol.filterbank import BANDS
from benchmarks.metrics.visqol.lanes import LANES, aligned, load, multiply_add, splat, square_root, store
from immersiveflow.core.audio import Samples

#: ``(frames, BANDS)``, in ViSQOL's decibels.
Levels = Samples
#: ``(frames, BANDS + 2)``: levels above their floor, with the lowest and highest band repeated.
Cells = Samples
#: ``(groups of bands, frames, _PARTS, LANES)``.
Columns = Samples

_FLOOR_DB, _RANGE_DB = np.float32(-45), np.float32(45)
_CENTRE, _EDGE, _CORNER = 0.619485845753726, 0.0838251475442633, 0.0113033910173052
_WEIGHTS = np.array([_CORNER, _EDGE, _CORNER, _EDGE, _CENTRE, _EDGE, _CORNER, _EDGE, _CORNER], np.float32)
_ROOTS = np.sqrt(_WEIGHTS)
_C1, _C3 = 1e-4, 4.5e-4
_MEAN, _DEVIATION, _PARTS = 9, 10, 11
_ROW, _COLUMN = BANDS + 2, _PARTS * LANES


@njit(cache=True, nogil=True, fastmath=True)
def _raise_to_floors(levels: Levels, other: Levels, cells: Cells) -> float:
    """Write the levels raised to the floors that they share with another spectrogram; return the lowest."""
    lowest = np.float32(1e30)
    for frame in range(len(levels)):
        floor = _FLOOR_DB
        if frame < len(other):
            for band in range(BANDS):
                floor = max(floor, max(levels[frame, band], other[frame, band]) - _RANGE_DB)
        for band in range(BANDS):
            cells[frame, band + 1] = max(levels[frame, band], floor)
            lowest = min(lowest, max(levels[frame, band], floor))
        cells[frame, 0], cells[frame, BANDS + 1] = cells[frame, 1], cells[frame, BANDS]
    return float(lowest)


def floored(reference: Levels, degraded: Levels, padding: int = 0) -> tuple[Cells, Cells]:
    """Raise two spectrograms to their joint floors, measure them from the lowest, and pad them with zeros."""
    ours, theirs = (np.zeros((len(each) + padding, _ROW), np.float32) for each in (reference, degraded))
    lowest = min(_raise_to_floors(reference, degraded, ours), _raise_to_floors(degraded, reference, theirs))
    ours[: len(reference)] -= lowest
    theirs[: len(degraded)] -= lowest
    return ours, theirs


@njit(cache=True, nogil=True)
def columns(cells: Cells, back: int, ahead: int) -> Columns:
    """Return the column of each frame, from ``back`` frames before it to ``ahead`` frames after: 0 or 1.

    The edges repeat themselves. So with ``back=0`` every frame is as a patch's first, and with ``ahead=0``
    as its last.
    """
    out: Columns = aligned(len(cells) * _PARTS * BANDS).reshape((BANDS // LANES, len(cells), _PARTS, LANES))
    for frame in range(len(cells)):
        rows = (max(frame - back, 0), frame, min(frame + ahead, len(cells) - 1))
        for band in range(0, BANDS, LANES):
            centre, excess, variance = load(cells, frame * _ROW + band + 1), splat(0), splat(0)
            for tap in range(9):
                step = load(cells, rows[tap // 3] * _ROW + band + tap % 3) - centre
                excess = multiply_add(splat(_WEIGHTS[tap]), step, excess)
            at = (band // LANES * len(cells) + frame) * _COLUMN
            for tap in range(9):
                step = load(cells, rows[tap // 3] * _ROW + band + tap % 3) - centre
                part = splat(_ROOTS[tap]) * (step - excess)
                store(out, at + tap * LANES, part)
                variance = multiply_add(part, part, variance)
            store(out, at + _MEAN * LANES, centre + excess)
            store(out, at + _DEVIATION * LANES, square_root(variance))
    return out


@njit(inline="always")
def _index(ours: Columns, here: int, theirs: Columns, there: int) -> Any:
    covariance = splat(_C3)
    for tap in range(9):
        covariance = multiply_add(
            load(ours, here + tap * LANES), load(theirs, there + tap * LANES), covariance
        )
    mean, other = load(ours, here + _MEAN * LANES), load(theirs, there + _MEAN * LANES)
    spread = multiply_add(
        load(ours, here + _DEVIATION * LANES), load(theirs, there + _DEVIATION * LANES), splat(_C3)
    )
    alike = multiply_add(mean + mean, other, splat(_C1))
    return alike * covariance / (multiply_add(mean, mean, multiply_add(other, other, splat(_C1))) * spread)


@njit(cache=True, nogil=True)
def similarity(
    patch: Columns, first: Columns, inner: Columns, last: Columns, start: int, count: int
) -> Samples:
    """Return each band's mean NSIM, ``(count, BANDS)``, of a patch against those from frame ``start`` on.

    ``first``, ``inner`` and ``last`` are the other spectrogram's columns for each place in a patch.
    """
    out, width = np.empty((count, BANDS), np.float32), patch.shape[1]
    for group in range(len(patch)):
        here, end = group * width * _COLUMN, (width - 1) * _COLUMN
        for offset in range(count):
            there = (group * inner.shape[1] + start + offset) * _COLUMN
            total = _index(patch, here, first, there) + _index(patch, here + end, last, there + end)
            for step in range(_COLUMN, end, _COLUMN):
                total = total + _index(patch, here + step, inner, there + step)
            store(out, offset * BANDS + group * LANES, total / splat(width))
    return out
