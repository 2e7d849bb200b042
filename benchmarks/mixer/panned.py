"""The styles ``discrete`` and ``ambient``: each dry stem stands in one place, panned by VBAP."""

import math
from dataclasses import dataclass, field

import numpy as np

from benchmarks.mixer.gains import Automated, left_and_right, sent
from benchmarks.mixer.panning import pan_gains
from benchmarks.mixer.room import buses
from benchmarks.mixer.sections import Section
from benchmarks.mixer.stems import Role
from immersiveflow.core.audio import Source
from immersiveflow.core.layout import MONO, Layout
from listening_test.sofa import Floats

# The azimuth and elevation of a stem's left channel, in degrees. Its right channel is the mirror image.
_PLACES = {
    "front": (30, 0),
    "wide": (60, 0),
    "side": (90, 0),
    "rear": (135, 0),
    "top front": (45, 30),
    "top back": (135, 30),
}
_CENTRE_SHARES = (0.0, 0.5, 0.9)
_MOVE_S = 0.5
_ORBIT_S = (6.0, 16.0)
_ORBIT_STEPS = 48
_ORBIT_HALF_WIDTH_DEG = 45


@dataclass(frozen=True)
class _Habit:
    """How engineers tend to treat an instrument.

    Attributes
    ----------
    reverb_db
        The range from which its send to the reverb is drawn.
    centre
        How much of the song's use of C applies to it, from 0 to 1.
    lean
        How far it may lean to one side, from 0 to 1.
    places
        The chance of each of `_PLACES`.
    opens
        The chance that it waits in front, and takes its place only in the song's full sections.
    orbits
        The chance that it circles the listener instead, at the height of its place.
    """

    reverb_db: tuple[float, float]
    centre: float = 0.0
    lfe_gain: float = 0.0
    lean: float = 0.0
    places: dict[str, float] = field(default_factory=lambda: {"front": 1.0})
    opens: float = 0.0
    orbits: float = 0.0


_HABITS: dict[str, dict[Role, _Habit]] = {
    "discrete": {
        "vocal": _Habit((-18, -12), centre=1),
        "backing vocals": _Habit((-20, -14), places={"side": 0.75, "rear": 0.2, "top front": 0.05}),
        "drums": _Habit((-20, -14), centre=0.1, lfe_gain=0.3),
        "bass": _Habit((-36, -28), centre=0.2, lfe_gain=0.4),
        "effects": _Habit(
            (-18, -12), lean=0.3, places={"rear": 0.2, "top front": 0.5, "top back": 0.3}, orbits=0.35
        ),
        "instrument": _Habit(
            (-24, -16),
            lean=0.5,
            places={"front": 0.1, "wide": 0.12, "side": 0.7, "rear": 0.04, "top front": 0.04},
            opens=0.25,
            orbits=0.05,
        ),
        "accompaniment": _Habit((-20, -14), centre=0.15, lfe_gain=0.25),
    },
    "ambient": {
        "vocal": _Habit((-14, -10), centre=1),
        "backing vocals": _Habit((-5, -1), lean=0.3),
        "drums": _Habit((-19, -15), centre=0.1, lfe_gain=0.3),
        "bass": _Habit((-34, -28), centre=0.2, lfe_gain=0.4),
        "effects": _Habit((-3, 1), lean=0.3),
        "instrument": _Habit((-9, -5), lean=0.6),
        "accompaniment": _Habit((-15, -11), centre=0.15, lfe_gain=0.25),
    },
}


def centre_share(rng: np.random.Generator) -> float:
    """Draw the share of the lead vocal's mid signal that a song has in C. At 0 its centre is a phantom."""
    return float(rng.choice(_CENTRE_SHARES))


def _at(layout: Layout, feeds: Floats, azimuths_deg: tuple[float, float], elevation_deg: float) -> Floats:
    """Return the gains, ``(buses, channels)``, that put a stem's left and right feeds in two directions."""
    gains = np.array([pan_gains(layout, azimuth, elevation_deg) for azimuth in azimuths_deg]).T @ feeds
    if feeds.shape[1] == 1:  # where the two feeds of a mono stem share a speaker, they add in phase
        gains *= np.linalg.norm(feeds) / np.linalg.norm(gains)
    return np.pad(gains, ((0, 2), (0, 0)))


def _orbit(
    layout: Layout, feeds: Floats, elevation_deg: float, seconds: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the key times and gains of a stem that circles the listener."""
    step_s = rng.uniform(*_ORBIT_S) / _ORBIT_STEPS
    azimuths = rng.uniform(0, 360) + rng.choice([-360, 360]) * np.arange(_ORBIT_STEPS) / _ORBIT_STEPS
    half = _ORBIT_HALF_WIDTH_DEG if feeds.shape[1] == 2 else 0
    turn = np.array([_at(layout, feeds, (at + half, at - half), elevation_deg) for at in azimuths])
    keys = np.arange(math.ceil(seconds / step_s) + 1)
    return np.asarray(keys * step_s, dtype=float), turn[keys % _ORBIT_STEPS]


def _opening(sections: list[Section], closed: Floats, opened: Floats) -> tuple[Floats, Floats]:
    """Return the key times and gains of a stem that has moved by the time that each section starts."""
    times_s = [section.start_s - lead_s for section in sections for lead_s in (_MOVE_S, 0)]
    gains = np.repeat([opened if section.full else closed for section in sections], 2, axis=0)
    return np.array(times_s[1:], dtype=float), gains[:-1]


def panned(
    stem: Source,
    role: Role,
    layout: Layout,
    rng: np.random.Generator,
    *,
    style: str,
    centre: float,
    sections: list[Section],
) -> Source:
    """Return a stem on the buses of a layout.

    Parameters
    ----------
    style
        ``discrete`` or ``ambient``.
    centre
        The song's `centre_share`.
    sections
        The song's sections.
    """
    habit, outputs = _HABITS[style][role], buses(layout)
    left, right = left_and_right(stem)
    mid, side = (left + right) / 2**0.5, (left - right) / 2**0.5
    centre *= habit.centre
    fixed = np.zeros((len(outputs), len(stem.layout)))
    fixed[outputs.index("C")] = centre**0.5 * mid
    fixed[outputs.index("LFE")] = habit.lfe_gain * rng.uniform(0.7, 1.3) * mid
    fixed[-2:] = 10 ** (rng.uniform(*habit.reverb_db) / 20) * np.array([left, right])

    place = str(rng.choice(list(habit.places), p=list(habit.places.values())))
    azimuth, elevation = _PLACES[place]
    lean = rng.uniform(-habit.lean, habit.lean)
    if stem.layout == MONO and place != "front":  # on both sides at once it would sound inside the head
        lean = rng.choice([-1, 1])
    rest = (1 - centre) ** 0.5 * mid
    feeds = np.array([(rest + sign * side) * ((1 + sign * lean) / 2) ** 0.5 for sign in (1, -1)])
    gains = _at(layout, feeds, (azimuth, -azimuth), elevation)

    orbits, opens = rng.random(2) < (habit.orbits, habit.opens)
    if orbits:
        times_s, moving = _orbit(layout, feeds, elevation, stem.frames / stem.rate, rng)
    elif opens and len(sections) > 1:
        times_s, moving = _opening(sections, _at(layout, feeds, (30, -30), 0), gains)
    else:
        return sent(stem, outputs, fixed + gains)
    return Automated(stem, outputs, times_s, fixed + moving)
