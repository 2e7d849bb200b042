"""Matching each reference patch to a place in the degraded spectrogram, in order and at best total NSIM."""

from collections.abc import Sequence

import numpy as np

from benchmarks.metrics.visqol.nsim import Cells, columns, similarity

PATCH = 30  # frames
_RADIUS = 60 * PATCH


def patch_starts(frames: int) -> range:
    """Return the first frame of each reference patch."""
    return range(PATCH // 2 - 1, max(frames - PATCH - 1, PATCH // 2), PATCH)


def match(reference: Cells, starts: Sequence[int], degraded: Cells, frames: int) -> dict[int, int]:
    """Return the degraded frame at which each patch is found, by index. A skipped patch is absent.

    ``degraded`` has ``frames`` real frames, and a patch's width of padding.
    """
    places = columns(degraded, back=0), columns(degraded), columns(degraded, ahead=0)
    everywhere = np.arange(frames, dtype=np.int32)
    came_from = np.zeros((len(starts), frames), dtype=np.int32)
    totals, window = np.zeros(frames), slice(0, frames)
    for patch, start in enumerate(starts):
        previous, lowest = totals, window.start
        window = slice(max(start - _RADIUS, 0), min(start + _RADIUS + 1, frames))
        scores = similarity(
            columns(reference[start : start + PATCH]), *places, window.start, window.stop - window.start
        )
        totals = np.zeros(frames)
        totals[window] = np.einsum("kb->k", scores, dtype=np.float64)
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
