"""Vector-base amplitude panning (Pulkki, 1997) between measured directions."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, QhullError

from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import Speaker
from listening_test.sofa import Floats, unit_vectors

#: A speaker farther than this from every measurement is refused.
MAX_GAP_DEG = 20.0
_NEGLIGIBLE = 1e-5


class Triangulation:
    """The convex hull of a set of unit vectors, ``(directions, 3)``."""

    def __init__(self, directions: Floats) -> None:
        self._directions = directions
        # Four points of a regular grid share a plane, and either diagonal splits them. The right side
        # is triangulated as its mirror image, so that a symmetric grid is split alike on both sides.
        self._sides = {side: self._triangles(directions * [1, side, 1]) for side in (1, -1)}

    @staticmethod
    def _triangles(points: Floats) -> tuple[NDArray[np.intp], Floats]:
        rounded = points.round(6) + 0.0  # adding zero turns -0.0 into 0.0
        order = np.lexsort(rounded.T)
        try:
            corners = order[ConvexHull(rounded[order]).simplices]
        except QhullError as error:
            raise InputError("The HRTFs were measured in one plane; they need elevations too.") from error
        corners = corners[np.abs(np.linalg.det(points[corners])) > 1e-9]
        return corners, np.asarray(np.linalg.inv(points[corners]), dtype=float)

    def pan(self, target: Floats) -> tuple[NDArray[np.intp], Floats]:
        """Return the three directions nearest to enclosing a unit vector, and the gains that add up to it.

        A gain is negative where the directions do not enclose the target.
        """
        side = -1 if target[1] < 0 else 1
        corners, inverses = self._sides[side]
        candidates = (target * [1, side, 1]) @ inverses
        best = candidates.min(axis=1).argmax()
        return corners[best], candidates[best]

    def gains(self, speaker: Speaker) -> tuple[NDArray[np.intp], Floats]:
        """Return the one to three measured directions that enclose a speaker, and their gains.

        The gains sum to one, not their squares: neighbouring responses add coherently.
        """
        target = unit_vectors(speaker.azimuth_deg, speaker.elevation_deg)
        corners, gains = self.pan(target)
        if gains.min() < -_NEGLIGIBLE or (self._directions @ target).max() < np.cos(np.radians(MAX_GAP_DEG)):
            raise InputError(
                f"The HRTFs do not cover {speaker.name} at azimuth {speaker.azimuth_deg:g}, elevation "
                f"{speaker.elevation_deg:g}: it needs measurements around it, one within {MAX_GAP_DEG:g} "
                f"degrees. Move the speaker, or use another SOFA file."
            )
        used = gains > _NEGLIGIBLE
        return corners[used], gains[used] / gains[used].sum()
