"""Controls: the reference itself, silence, and the reference with one known fault.

They give a table's numbers a scale. They are made from the reference, so they are never ranked.
"""

from collections.abc import Callable, Iterable

import numpy as np

from immersiveflow.core.audio import RATE, Source
from immersiveflow.core.digest import seed_for
from immersiveflow.core.downmix import fold_routes
from immersiveflow.core.errors import RenderError
from immersiveflow.core.layout import STEREO, Layout
from immersiveflow.core.routing import Route, Routed

#: The name that stands for every control in a list of systems.
ALL = "controls"

_ALL_PASS_TAPS, _ALL_PASS_S = 4096, 0.01


def _scaled(layout: Layout, names: Iterable[str], gain: float) -> list[Route]:
    gains = dict.fromkeys(names, gain)
    return [Route(name, name, gains.get(name, 1)) for name in layout.names]


def _swapped(layout: Layout, pairs: Iterable[tuple[str, str]]) -> list[Route]:
    other = {one: two for pair in pairs for one, two in (pair, pair[::-1])}
    return [Route(name, other.get(name, name)) for name in layout.names]


def _group(layout: Layout, group: str) -> tuple[str, ...]:
    if group not in layout.groups:
        raise RenderError(f"This control needs {group} speakers, which {layout.name} lacks.")
    return layout.groups[group]


def _tops_loud(layout: Layout) -> list[Route]:
    return _scaled(layout, _group(layout, "top"), 10**0.6)


def _sides_and_rears(layout: Layout) -> list[Route]:
    return _swapped(layout, zip(("Lss", "Rss"), _group(layout, "rear"), strict=True))


def _left_and_right(layout: Layout) -> list[Route]:
    return _swapped(layout, ((f"L{name[1:]}", name) for name in layout.names if name.startswith("R")))


def _front(layout: Layout) -> list[Route]:
    folded = (route for route in fold_routes(layout, STEREO) if route.source != "C")
    return [Route("C", "C"), Route("LFE", "LFE"), *folded]


def _all_pass(name: str) -> Route:
    """Return a filter with a flat magnitude, and a seeded group delay that wanders between 0 and 10 ms."""
    hz = np.fft.rfftfreq(_ALL_PASS_TAPS, 1 / RATE)
    knots = np.linspace(0, RATE / 2, 97)
    delay_s = np.interp(
        hz, knots, np.random.default_rng(seed_for(0, name)).uniform(0, _ALL_PASS_S, len(knots))
    )
    phase = 2 * np.pi * np.cumsum(np.append(0, delay_s[1:])) * hz[1]
    phase *= np.pi * round(phase[-1] / np.pi) / phase[-1]  # a real filter's response ends on the real axis
    lead = _ALL_PASS_TAPS // 2
    return Route(name, name, np.roll(np.fft.irfft(np.exp(-1j * phase)), lead), -lead)


_CONTROLS: dict[str, tuple[str, Callable[[Layout], Iterable[Route]]]] = {
    "control-reference": ("the reference itself", lambda layout: _scaled(layout, layout.names, 1)),
    "control-silence": ("silence", lambda layout: _scaled(layout, layout.names, 0)),
    "control-tops-loud": ("tops 12 dB loud", _tops_loud),
    "control-sides-rears": ("sides and rears swapped", _sides_and_rears),
    "control-left-right": ("left and right swapped", _left_and_right),
    "control-polarity": ("the polarity of L flipped", lambda layout: _scaled(layout, ["L"], -1)),
    "control-all-pass": ("another all-pass filter on each channel", lambda of: map(_all_pass, of.names)),
    "control-front": ("surrounds and tops folded into L and R", _front),
}
DESCRIPTIONS = {name: about for name, (about, _) in _CONTROLS.items()}


def controlled(name: str, reference: Source) -> Source:
    """Return the output of one of `DESCRIPTIONS`, from a reference at 48 kHz in any layout.

    Examples
    --------
    >>> from immersiveflow.core.arrays import as_audio
    >>> controlled("control-polarity", as_audio(np.ones((6, 100)), RATE)).read(0, 1).ravel().tolist()
    [-1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
    """
    return Routed(reference, reference.layout, tuple(_CONTROLS[name][1](reference.layout)))
