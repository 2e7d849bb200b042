"""Matching each reference patch to a place in the degraded spectrogram, in order and at best total NSIM."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from benchmarks.metrics.visqol.nsim import Cells, columns, similarity

PATCH = 30  # frames
_RADIUS = 60 * PATCH
_TILE = 256  # degraded frames whose columns stay in the processor's cache while every patch visits them

Floats = NDArray[np.float64]


def patch_starts(frames: int) -> range:
    """Return the first frame of each reference patch."""
    return range(PATCH // 2 - 1, max(frames - PATCH - 1, PATCH // 2), PATCH)


def _scores(
    reference: Cells, starts: Sequence[int], windows: Sequence[slice], degraded: Cells
) -> list[Floats]:
    """Return each patch's summed similarity to the degraded patch at each frame of its window."""
    patches = [columns(reference[start : start + PATCH], 1, 1) for start in starts]
    scores = [np.empty(window.stop - window.start) for window in windows]
    for first in range(0, windows[-1].stop, _TILE):
        cells = degraded[first : first + _TILE + PATCH]
        places = columns(cells, 0, 1), columns(cells, 1, 1), columns(cells, 1, 0)
        for patch, window, row in zip(patches, windows, scores, strict=True):
            low, high = max(window.start, first), min(window.stop, first + _TILE)
            if low < high:
                bands = similarity(patch, *places, low - first, high - low)
                np.einsum("kb->k", bands, dtype=np.float64, out=row[low - window.start : high - window.start])
    return scores


def match(reference: Cells, starts: Sequence[int], degraded: Cells, frames: int) -> dict[int, int]:
    """Return the degraded frame at which each patch is found, by index. A skipped patch is absent.

    ``degraded`` has ``frames`` real frames, and a patch's width of padding.
    """
    windows = [slice(max(start - _RADIUS, 0), min(start + _RADIUS + 1, frames)) for start in starts]
    everywhere = np.arange(frames, dtype=np.int32)
    came_from = np.zeros((len(starts), frames), dtype=np.int32)
    totals, window = np.zeros(frames), slice(0, frames)
    for patch, scores in enumerate(_scores(reference, starts, windows, degraded)):
        previous, lowest, window = totals, window.start, windows[patch]
        totals = np.zeros(frames)
        totals[window] = scores
        if patch == 0:
            came_from[patch, window] = -1
            continue
        # The best total strictly before each frame, and the latest frame that reaches it.
        earlier = np.concatenate([[-np.inf], previous[lowest : window.stop - 1]])
        best = np.maximum.accumulate(earlier)
        where = np.maximum.accumulate(np.where(earlier == best, everywhere[lowest : window.stop] - 1, -1))
        matched = totals[window] + best[window.start - lowest :]
        skipped = previous[window] > matched
        totals[window] = np.where(skipped, previous[window], matched)
        came_from[patch, window] = np.where(skipped, everywhere[window], where[window.start - lowest :])

    found, frame = {}, window.start + int(totals[window].argmax())
    for patch in reversed(range(len(starts))):
        if came_from[patch, frame] != frame:
            found[patch] = frame
        frame = int(came_from[patch, frame])
    return found
