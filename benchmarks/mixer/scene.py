"""One song's 7.1.4 scene: seeded placement of its stems, an LFE feed, and a reverb."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmarks.mixer.stems import Role, role_of
from immersiveflow.core.audio import RATE, Source
from immersiveflow.core.digest import seed_for
from immersiveflow.core.filters import lfe_route
from immersiveflow.core.layout import MONO, SURROUND_714, Layout, Speaker
from immersiveflow.core.routing import Mixed, Route, Routed

_PAIRS = ("", "ss", "rs", "tf", "tb")
_BUSES = Layout((*SURROUND_714.speakers, Speaker("send L", 0), Speaker("send R", 0)))
_REVERB_SHARES = {"": 0.15, "ss": 0.25, "rs": 0.25, "tf": 0.175, "tb": 0.175}


@dataclass(frozen=True)
class _Habit:
    """How an instrument tends to be mixed. Each pair of numbers is a range to draw from.

    Attributes
    ----------
    shares
        The mean share of its power in each of `_PAIRS`.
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


def _place(stem: Source, habit: _Habit, rng: np.random.Generator) -> Source:
    """A stem on the buses, with its power kept."""
    # Rows are the stem's left and right; a mono stem is split equally between them.
    left, right = np.full((2, 1), 0.5**0.5) if stem.layout == MONO else np.eye(2)
    mid, side = (left + right) / 2**0.5, (left - right) / 2**0.5
    shares = rng.gamma(8 * np.array(habit.shares))
    centre, lean = rng.uniform(*habit.centre), rng.uniform(-habit.pan, habit.pan)
    send = 10 ** (rng.uniform(*habit.reverb_db) / 20)
    gains = {"C": centre**0.5 * mid, "LFE": habit.lfe_gain * rng.uniform(0.7, 1.3) * mid}
    for name, sign, own in (("L", 1, left), ("R", -1, right)):
        rest = ((1 - centre) ** 0.5 * mid + sign * side) * ((1 + sign * lean) / 2) ** 0.5
        gains |= {
            name + pair: (s / shares.sum()) ** 0.5 * rest for pair, s in zip(_PAIRS, shares, strict=True)
        }
        gains[f"send {name}"] = send * own
    routes = (
        Route(source, bus, gain)
        for bus, row in gains.items()
        for source, gain in zip(stem.layout.names, row, strict=True)
        if gain
    )
    return Routed(stem, _BUSES, tuple(routes))


def _reverb_tail(decay_s: float, rng: np.random.Generator) -> NDArray[np.float64]:
    """Decaying noise, thin in the bass, whose treble dies twice as fast."""
    length = round(decay_s * RATE)
    hz = np.fft.rfftfreq(length, 1 / RATE)
    spectrum = np.fft.rfft(rng.standard_normal(length)) * hz**2 / (hz**2 + 150**2)
    dark = 1 / (1 + (hz / 4000) ** 2)
    decay = 10 ** (-3 * np.arange(length) / length)
    tail = (
        np.fft.irfft(spectrum * dark, length) * decay + np.fft.irfft(spectrum * (1 - dark), length) * decay**2
    )
    # Unit gain in the mid range, where music has its power.
    middle = np.abs(np.fft.rfft(tail)[(hz > 300) & (hz < 3000)])
    return np.asarray(tail / np.sqrt(np.mean(middle**2)))


def room(seed: int) -> tuple[Route, ...]:
    """The routes from the buses to the speakers: straight through, and by way of a reverb."""
    rng = np.random.default_rng(seed_for(seed, "room"))
    decay_s = rng.uniform(0.8, 2.0)
    routes = [lfe_route(name, 1, RATE) if name == "LFE" else Route(name, name) for name in SURROUND_714.names]
    for side in "LR":
        for pair, share in _REVERB_SHARES.items():  # independent noise decorrelates the speakers
            pre_delay = round(rng.uniform(0.012, 0.035) * RATE)
            routes.append(
                Route(f"send {side}", side + pair, share**0.5 * _reverb_tail(decay_s, rng), pre_delay)
            )
    return tuple(routes)


def scene(stems: dict[str, Source], seed: int, routes: tuple[Route, ...] | None = None) -> Source:
    """The 7.1.4 mix of named mono or stereo stems at 48 kHz, before its level is set.

    ``routes`` is a `room` to use in place of the seed's own.
    """
    buses = Mixed(
        tuple(
            _place(stem, _HABITS[role_of(name)], np.random.default_rng(seed_for(seed, "stem", name)))
            for name, stem in stems.items()
        )
    )
    return Routed(buses, SURROUND_714, routes or room(seed))
