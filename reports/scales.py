"""The scales that the page and the figures share: colours, the mel axis, and the plan of the room."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from immersiveflow.core.audio import RATE
from immersiveflow.core.layout import SURROUND_714, Speaker

MEL_BANDS = 64
LEVEL_RANGE_DB = (-100, -20)


def _gradient(stops: Sequence[str], at: float | NDArray[np.float64]) -> NDArray[np.uint8]:
    colours = np.array([list(bytes.fromhex(stop)) for stop in stops])
    places = np.linspace(0, 1, len(stops))
    return np.stack([np.interp(at, places, part) for part in colours.T], axis=-1).round().astype(np.uint8)


#: The colours of a spectrogram, from the bottom of `LEVEL_RANGE_DB` to its top.
LEVELS = _gradient(("05040f", "45157a", "b5367a", "f9885c", "fdf6bc"), np.linspace(0, 1, 64))


def heat(goodness: float | None) -> str:
    """A pale colour from orange (0, the worst) to blue (1, the best); grey for what is not ranked."""
    if goodness is None:
        return "#eceef2"
    return "#" + _gradient(("f2b279", "fbf7ee", "86b9e3"), goodness).tobytes().hex()


def mel(hz: ArrayLike) -> NDArray[np.float64]:
    """Frequencies on the mel scale, from 0 to 1 at half the sample rate."""
    return np.asarray(np.log1p(np.divide(hz, 700)) / math.log1p(RATE / 2 / 700))


def _place(speaker: Speaker) -> tuple[float, float]:
    if speaker.name == "LFE":
        return 0.0, -1.0
    radius, azimuth = 0.5 if speaker.elevation_deg else 1.0, math.radians(speaker.azimuth_deg)
    return -radius * math.sin(azimuth), radius * math.cos(azimuth)


#: The room from above, front upwards: ear level on the unit circle, the tops inside it, the LFE at the back.
PLAN = {speaker.name: _place(speaker) for speaker in SURROUND_714.speakers}
SPEAKER_RADIUS = 0.24
