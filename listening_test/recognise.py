"""Whether some audio is what a test's listeners heard, judged by making the stimulus again."""

import re
from pathlib import Path

import numpy as np
import soundfile

from immersiveflow.core.audio import RATE, Source
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import layout_of
from listening_test.ears import Head
from listening_test.plan import CONFIGS, Item, Plan
from listening_test.sofa import KEMAR
from listening_test.stimuli import as_played

#: 60 dB down. The plan's gains are rounded to 0.001 dB, which alone leaves a difference 78 dB down.
_TOLERANCE = 1e-6
_ROUNDING_POWER = 2.0**-44  # above that of 24-bit samples


def _head(plan: Plan) -> Head:
    """Return the head that `Head.description` describes."""
    if plan.design.playback == "headphones" and not plan.rendering.startswith(KEMAR.name):
        raise InputError("the test was rendered with a SOFA file of your own")
    places = re.findall(r" (\w+)=(\S+),(\S+)", plan.rendering)
    angles = {name: (float(azimuth), float(elevation)) for name, azimuth, elevation in places}
    return Head(equalise=", raw, " not in plan.rendering, angles=angles)


def was_heard(folder: Path, plan: Plan, item: Item, condition: str, source: Source) -> bool:
    """Return whether a version of a song gives one of a test's stimuli, at the same level.

    Parameters
    ----------
    folder, plan
        The test.
    item, condition
        The stimulus.
    source
        The whole song, for loudspeakers.

    Raises
    ------
    InputError
        If the stimulus is missing, or cannot be made again.
    """
    path, layout = folder / CONFIGS / plan.audio(item, condition), layout_of(plan.channels)
    if not path.is_file():
        raise InputError("the test's audio is missing")
    if plan.design.playback == "speakers" and not set(source.layout.names) <= set(layout.names):
        return False
    heard, start = soundfile.read(path, dtype="float32")[0].T, round(item.start_s * RATE)
    again = as_played(source, layout, plan.design, _head(plan)).read(start, start + heard.shape[1])
    gain = 10 ** ((item.levels[condition].gain_db + plan.headroom_db) / 20)
    return bool(np.mean((gain * again - heard) ** 2) <= _TOLERANCE * np.mean(heard**2) + _ROUNDING_POWER)
