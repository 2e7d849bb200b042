"""The last stage of every mix: the LFE's filter, and a reverb with its own response at each speaker."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmarks.mixer.panning import pair_shares
from immersiveflow.core.audio import RATE
from immersiveflow.core.digest import seed_for
from immersiveflow.core.filters import lfe_route
from immersiveflow.core.layout import SURROUND_714, Layout, Speaker
from immersiveflow.core.routing import Route

_REFLECTIONS = 8
_REFLECTIONS_S = 0.06


@dataclass(frozen=True)
class _Reverb:
    """The reverb of a style.

    Attributes
    ----------
    decay_s
        The range from which the time to fall by 60 dB is drawn.
    shares
        Its power in the front, sides, rears, top front and top back.
    early
        The share of its power that is in early reflections.
    unused
        The chance that a song has no reverb in the rears, and the chance that it has none in the tops.
    """

    decay_s: tuple[float, float]
    shares: tuple[float, ...]
    early: float = 0.0
    unused: tuple[float, float] = (0.0, 0.0)


_REVERBS = {
    "spread": _Reverb((0.8, 2.0), (0.15, 0.25, 0.25, 0.175, 0.175)),
    "discrete": _Reverb((0.8, 2.0), (0.2, 0.7, 0.04, 0.04, 0.02), unused=(0.6, 0.5)),
    "ambient": _Reverb((1.2, 2.4), (0.1, 0.4, 0.2, 0.18, 0.12), early=0.4),
}


def buses(layout: Layout) -> Layout:
    """Return what stems are placed on: a layout's speakers, and then the two inputs of the reverb."""
    return Layout((*layout.speakers, Speaker("send L", 0), Speaker("send R", 0)))


def _tail(decay_s: float, rng: np.random.Generator) -> NDArray[np.float64]:
    """Return decaying noise that is thin in the bass, and whose treble dies twice as fast."""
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


def _reflections(length: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Return a few echoes that weaken with time, with a total power of 1."""
    span = round(_REFLECTIONS_S * RATE)
    times = rng.choice(span, _REFLECTIONS, replace=False)
    taps = np.zeros(length)
    taps[times] = rng.choice([-1, 1], _REFLECTIONS) / (1 + 2 * times / span)
    return np.asarray(taps / np.linalg.norm(taps))


def room(seed: int, style: str = "spread", layout: Layout = SURROUND_714) -> tuple[Route, ...]:
    """Return the routes from the `buses` to the speakers: straight through, and by way of a reverb.

    Parameters
    ----------
    seed
        Decides the decay time, and each speaker's delay and response.
    style
        One of `benchmarks.mixer.styles.STYLES`.
    """
    reverb, rng = _REVERBS[style], np.random.default_rng(seed_for(seed, "room"))
    decay_s = rng.uniform(*reverb.decay_s)
    routes = [lfe_route(name, 1, RATE) if name == "LFE" else Route(name, name) for name in layout.names]
    rears, tops = np.random.default_rng(seed_for(seed, "unused")).random(2) >= reverb.unused
    shares = pair_shares(layout, np.multiply(reverb.shares, [1, 1, rears, tops, tops]))
    for side in "LR":
        for pair in filter(shares.get, shares):
            pre_delay = round(rng.uniform(0.012, 0.035) * RATE)
            taps = _tail(decay_s, rng)  # independent noise decorrelates the speakers
            if reverb.early:
                taps = (1 - reverb.early) ** 0.5 * taps + reverb.early**0.5 * _reflections(len(taps), rng)
            routes.append(Route(f"send {side}", side + pair, shares[pair] ** 0.5 * taps, pre_delay))
    return tuple(routes)
