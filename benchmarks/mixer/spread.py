"""The style ``spread``: each dry stem is copied to as many as all of the speakers, in drawn shares."""

from dataclasses import dataclass

import numpy as np

from benchmarks.mixer.gains import left_and_right, sent
from benchmarks.mixer.panning import pair_shares
from benchmarks.mixer.room import buses
from benchmarks.mixer.stems import Role
from immersiveflow.core.audio import Source
from immersiveflow.core.layout import Layout


@dataclass(frozen=True)
class _Habit:
    """How an instrument tends to be mixed. Each pair of numbers is a range to draw from.

    Attributes
    ----------
    shares
        The mean share of its power in the front, sides, rears, top front and top back.
    centre
        The share of its mid signal's power that goes to C instead.
    pan
        How far it may lean to one side, from 0 to 1.
    """

    shares: tuple[float, ...]
    centre: tuple[float, float]
    pan: float
    lfe_gain: float
    reverb_db: tuple[float, float]


_HABITS: dict[Role, _Habit] = {
    "vocal": _Habit((1, 0, 0, 0, 0), (0.75, 0.95), 0, 0, (-16, -9)),
    "backing vocals": _Habit((0.2, 0.35, 0.25, 0.1, 0.1), (0, 0), 0.2, 0, (-12, -6)),
    "drums": _Habit((0.8, 0.12, 0.02, 0.06, 0), (0.05, 0.25), 0, 0.3, (-22, -14)),
    "bass": _Habit((1, 0, 0, 0, 0), (0.1, 0.4), 0, 0.4, (-40, -30)),
    "effects": _Habit((0.1, 0.15, 0.25, 0.25, 0.25), (0, 0), 0.3, 0.1, (-10, -4)),
    "instrument": _Habit((0.4, 0.3, 0.14, 0.1, 0.06), (0, 0.05), 0.4, 0.05, (-16, -8)),
    "accompaniment": _Habit((0.65, 0.18, 0.07, 0.07, 0.03), (0.05, 0.2), 0, 0.25, (-18, -11)),
}


def spread(stem: Source, role: Role, layout: Layout, rng: np.random.Generator) -> Source:
    """Return a stem on the buses of a layout, with its power kept."""
    habit = _HABITS[role]
    left, right = left_and_right(stem)
    mid, side = (left + right) / 2**0.5, (left - right) / 2**0.5
    drawn = rng.gamma(8 * np.array(habit.shares))
    shares = pair_shares(layout, drawn / drawn.sum())
    centre, lean = rng.uniform(*habit.centre), rng.uniform(-habit.pan, habit.pan)
    send = 10 ** (rng.uniform(*habit.reverb_db) / 20)
    gains = {"C": centre**0.5 * mid, "LFE": habit.lfe_gain * rng.uniform(0.7, 1.3) * mid}
    for name, sign, own in (("L", 1, left), ("R", -1, right)):
        rest = ((1 - centre) ** 0.5 * mid + sign * side) * ((1 + sign * lean) / 2) ** 0.5
        gains |= {name + pair: share**0.5 * rest for pair, share in shares.items()}
        gains[f"send {name}"] = send * own
    return sent(stem, buses(layout), np.array([gains[bus] for bus in buses(layout).names]))
