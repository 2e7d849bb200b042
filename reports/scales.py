"""The scales that the page and the figures share: colours, the mel axis, and the plan of the room."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from immersiveflow.core.audio import RATE
from immersiveflow.core.layout import layout_of

MEL_BANDS = 64
LEVEL_RANGE_DB = (-100, -20)


def _gradient(stops: Sequence[str], at: float | NDArray[np.float64]) -> NDArray[np.uint8]:
    colours = np.array([list(bytes.fromhex(stop)) for stop in stops])
    places = np.linspace(0, 1, len(stops))
    return np.stack([np.interp(at, places, part) for part in colours.T], axis=-1).round().astype(np.uint8)


#: The colours of a spectrogram, from the bottom of `LEVEL_RANGE_DB` to its top.
LEVELS = _gradient(("05040f", "45157a", "b5367a", "f9885c", "fdf6bc"), np.linspace(0, 1, 64))


_HEAT = _gradient(("f2b279", "fbf7ee", "86b9e3"), np.linspace(0, 1, 101))
#: The colour of each group of loudspeakers: blue in front, warm around, and green above.
GROUP_COLOURS = {
    "centre": "#8fb4dd",
    "front": "#cfe0f2",
    "side": "#f6cf8a",
    "rear": "#ea9a6b",
    "top": "#93d1b0",
}
#: The speaker levels that `loudness` colours as the palest and the deepest, in dB.
SPEAKER_RANGE_DB = (-42, -3)


def heat(goodness: float | None) -> str:
    """Return a pale colour from orange (0, the worst) to blue (1, the best); grey for what is not ranked."""
    if goodness is None:
        return "#eceef2"
    return f"#{_HEAT[round(100 * goodness)].tobytes().hex()}"


def loudness(level_db: float) -> str:
    """Return a colour from white to violet for a speaker's level, which is neither good nor bad."""
    depth = float(np.interp(level_db, SPEAKER_RANGE_DB, (0, 1)))
    return "#" + _gradient(("ffffff", "dcc9f2", "a67fdb"), depth).tobytes().hex()


def mel(hz: ArrayLike) -> NDArray[np.float64]:
    """Return frequencies on the mel scale, from 0 to 1 at half the sample rate."""
    return np.asarray(np.log1p(np.divide(hz, 700)) / math.log1p(RATE / 2 / 700))


def plan(channels: Sequence[str]) -> tuple[dict[str, tuple[float, float]], float]:
    """Return the room from above, with the front upwards: each speaker's place, and a radius to draw it at.

    Ear level is on the unit circle, the tops are inside it, and the LFE is at the back.

    Examples
    --------
    >>> places, radius = plan(["L", "R", "C", "LFE"])
    >>> places["LFE"], radius
    ((0.0, -1.0), 0.24)
    """
    places = {}
    for speaker in layout_of(channels).speakers:
        distance, azimuth = 0.53 if speaker.elevation_deg else 1.0, math.radians(speaker.azimuth_deg)
        place = -distance * math.sin(azimuth), distance * math.cos(azimuth)
        places[speaker.name] = (0.0, -1.0) if speaker.name == "LFE" else place
    return places, min([0.24, *(0.49 * math.dist(*pair) for pair in combinations(places.values(), 2))])
