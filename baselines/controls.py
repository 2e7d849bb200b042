"""Controls: the reference itself, silence, and the reference with one known fault.

They give a table's numbers a scale. They are made from the reference, so they are never ranked.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from immersiveflow.core.audio import RATE, Source
from immersiveflow.core.digest import code_digest, seed_for
from immersiveflow.core.downmix import ROUTES as DOWNMIX
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.routing import Route, Routed

#: The name that stands for every control in a list of systems.
ALL = "controls"

_NAMES = SURROUND_714.names
_ALL_PASS_TAPS, _ALL_PASS_S = 4096, 0.01


def _scaled(gain: Callable[[str], float]) -> Iterable[Route]:
    return (Route(name, name, gain(name)) for name in _NAMES)


def _swapped(pairs: Iterable[tuple[str, str]]) -> Iterable[Route]:
    other = {one: two for pair in pairs for one, two in (pair, pair[::-1])}
    return (Route(name, other.get(name, name)) for name in _NAMES)


def _all_pass(name: str) -> Route:
    """A flat magnitude, and a seeded group delay that wanders between 0 and 10 ms."""
    hz = np.fft.rfftfreq(_ALL_PASS_TAPS, 1 / RATE)
    knots = np.linspace(0, RATE / 2, 97)
    delay_s = np.interp(
        hz, knots, np.random.default_rng(seed_for(0, name)).uniform(0, _ALL_PASS_S, len(knots))
    )
    phase = 2 * np.pi * np.cumsum(np.append(0, delay_s[1:])) * hz[1]
    phase *= np.pi * round(phase[-1] / np.pi) / phase[-1]  # a real filter's response ends on the real axis
    lead = _ALL_PASS_TAPS // 2
    return Route(name, name, np.roll(np.fft.irfft(np.exp(-1j * phase)), lead), -lead)


_CONTROLS: dict[str, tuple[str, Callable[[], Iterable[Route]]]] = {
    "control-reference": ("the reference itself", lambda: _scaled(lambda _: 1)),
    "control-silence": ("silence", lambda: _scaled(lambda _: 0)),
    "control-tops-loud": (
        "tops 12 dB loud",
        lambda: _scaled(lambda name: 10**0.6 if name in _NAMES[8:] else 1),
    ),
    "control-sides-rears": ("sides and rears swapped", lambda: _swapped([("Lss", "Lrs"), ("Rss", "Rrs")])),
    "control-left-right": (
        "left and right swapped",
        lambda: _swapped((f"L{name[1:]}", name) for name in _NAMES if name.startswith("R")),
    ),
    "control-polarity": ("the polarity of L flipped", lambda: _scaled(lambda name: -1 if name == "L" else 1)),
    "control-all-pass": ("another all-pass filter on each channel", lambda: map(_all_pass, _NAMES)),
    "control-front": (
        "surrounds and tops folded into L and R",
        lambda: [Route("C", "C"), Route("LFE", "LFE"), *(route for route in DOWNMIX if route.source != "C")],
    ),
}
DESCRIPTIONS = {name: about for name, (about, _) in _CONTROLS.items()}


@dataclass(frozen=True)
class Control:
    """One of `DESCRIPTIONS`."""

    name: str
    on_demand = True

    def fingerprint(self) -> str:
        """What it is, and a digest of this file."""
        return f"control: {DESCRIPTIONS[self.name]}, code {code_digest(__file__)}"

    def of(self, reference: Source) -> Source:
        """Its output, from a 7.1.4 reference at 48 kHz."""
        return Routed(reference, SURROUND_714, tuple(_CONTROLS[self.name][1]()))
