"""How a direction, or a pair of 7.1.4, is played on the loudspeakers of any layout."""

from functools import cache

import numpy as np

from immersiveflow.core.layout import SURROUND_714, Layout, Speaker
from listening_test.sofa import Floats, unit_vectors
from listening_test.vbap import Triangulation

_NEGLIGIBLE = 1e-5


def _directions(speakers: list[Speaker]) -> Floats:
    return unit_vectors([s.azimuth_deg for s in speakers], [s.elevation_deg for s in speakers])


@cache
def _hull(layout: Layout, raised: bool) -> tuple[list[int], Triangulation]:
    """Return the rows of the speakers to pan over, and their hull, closed by imaginary ones at the poles."""
    rows = [
        row for row, s in enumerate(layout.speakers) if s.name != "LFE" and (raised or not s.elevation_deg)
    ]
    poles = [Speaker("above", 0, 90), Speaker("below", 0, -90)]
    return rows, Triangulation(_directions([layout.speakers[row] for row in rows] + poles))


def pan_gains(layout: Layout, azimuth_deg: float, elevation_deg: float) -> Floats:
    """Return the gain of each speaker for a direction, by VBAP, with a total power of 1.

    A sound at ear level stays there, and a layout with no heights plays a raised sound at its azimuth.

    Examples
    --------
    >>> pan_gains(SURROUND_714, 60, 0).round(2)[:6].tolist()
    [0.71, 0.0, 0.0, 0.0, 0.71, 0.0]
    """
    rows, hull = _hull(layout, elevation_deg > 0)
    corners, weights = hull.pan(unit_vectors(azimuth_deg, elevation_deg))
    gains = np.zeros(len(layout))
    for corner, weight in zip(corners, weights, strict=True):
        if corner < len(rows) and weight > _NEGLIGIBLE:
            gains[rows[corner]] = weight
    return np.asarray(gains / np.linalg.norm(gains))


def _left_speakers(layout: Layout) -> list[Speaker]:
    return [speaker for speaker in layout.speakers if speaker.azimuth_deg > 0 and speaker.name != "LFE"]


def pair_shares(layout: Layout, shares: Floats) -> dict[str, float]:
    """Move shares of power from the five pairs of 7.1.4 to the pairs of a layout.

    A pair that the layout lacks gives its share to the nearest one in its group, if there is one. A pair
    that 7.1.4 lacks splits the share of the nearest one.

    Parameters
    ----------
    shares
        For the front, sides, rears, top front and top back.

    Returns
    -------
    dict
        The share of each pair, under its speakers' names less the leading L or R.

    Examples
    --------
    >>> pair_shares(SURROUND_714.subset(["L", "R", "Lss", "Rss"]), np.array([0.5, 0, 0.25, 0.25, 0]))
    {'': 0.75, 'ss': 0.25}
    """
    own, usual = _left_speakers(layout), _left_speakers(SURROUND_714)
    same_group = np.array([[mine.group == other.group for other in usual] for mine in own])
    closeness = (_directions(own) @ _directions(usual).T + 2 * same_group).round(9)
    links = (closeness == closeness.max(axis=0)) | (closeness == closeness.max(axis=1, keepdims=True))
    moved = (links / links.sum(axis=0)) @ shares
    return {speaker.name[1:]: float(share) for speaker, share in zip(own, moved, strict=True)}
