"""Gains, delays and filters from one set of channels to another, computed span by span."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from immersiveflow.core.audio import Samples, Source
from immersiveflow.core.layout import Layout


@dataclass(frozen=True, eq=False)
class Route:
    """One input channel's path to one output channel.

    Attributes
    ----------
    source, target
        The names of the two channels.
    taps
        A gain, or an impulse response.
    delay
        In samples. A negative one advances, which is how a linear-phase filter's delay is removed.
    """

    source: str
    target: str
    taps: ArrayLike = 1.0
    delay: int = 0


@dataclass(frozen=True, eq=False)
class Routed:
    """A `Source` made by sending another through routes. Channels that no route reaches are silent.

    Examples
    --------
    >>> from immersiveflow.core.audio import Audio
    >>> from immersiveflow.core.layout import MONO, STEREO
    >>> stereo = Audio([[1, 0, 0], [1, 0, 0]], 48_000, STEREO)
    >>> Routed(stereo, MONO, (Route("L", "C", 0.5), Route("R", "C", delay=2))).read(0, 3)
    array([[0.5, 0. , 1. ]], dtype=float32)
    """

    source: Source
    layout: Layout
    routes: tuple[Route, ...]

    @property
    def rate(self) -> int:
        """Samples a second."""
        return self.source.rate

    @property
    def frames(self) -> int:
        """The source's length; a filter's tail can be read past it."""
        return self.source.frames

    def read(self, start: int, stop: int) -> Samples:
        """Return a span. Within rounding, it equals the same part of any longer span."""
        first = start - max(route.delay + np.size(route.taps) - 1 for route in self.routes)
        inputs = self.source.read(first, stop - min(route.delay for route in self.routes))
        outputs = np.zeros((len(self.layout), stop - start), dtype=np.float32)
        for route in self.routes:
            taps = np.asarray(route.taps, dtype=np.float32)
            shift = first + route.delay
            signal = inputs[
                self.source.layout.index(route.source), start - shift - taps.size + 1 : stop - shift
            ]
            outputs[self.layout.index(route.target)] += _filtered(signal, taps)
        return outputs


@dataclass(frozen=True)
class Mixed:
    """The sum of sources that share a rate and a layout."""

    sources: tuple[Source, ...]

    @property
    def rate(self) -> int:
        """Samples a second."""
        return self.sources[0].rate

    @property
    def layout(self) -> Layout:
        """The speaker behind each row."""
        return self.sources[0].layout

    @property
    def frames(self) -> int:
        """The longest source's length."""
        return max(source.frames for source in self.sources)

    def read(self, start: int, stop: int) -> Samples:
        """Return a span of the sum."""
        total = self.sources[0].read(start, stop)
        for source in self.sources[1:]:
            total += source.read(start, stop)
        return total


def _filtered(signal: Samples, taps: Samples) -> Samples:
    if taps.size == 1:
        return signal * taps
    from scipy.signal import oaconvolve  # slow to import, and most routes are plain gains

    return oaconvolve(signal, taps, mode="valid")


def placed(source: Source, layout: Layout, gain: float = 1.0, delay: int = 0) -> Source:
    """Put a source's channels on the speakers of the same name in a layout that has them all.

    Parameters
    ----------
    source
        The audio. If ``layout`` may lack some of its speakers, use `immersiveflow.core.downmix.folded`.
    layout
        The result's layout. Its other speakers are silent.
    gain
        A factor for every channel.
    delay
        In samples; negative to advance.
    """
    if (source.layout, gain, delay) == (layout, 1.0, 0):
        return source
    return Routed(source, layout, tuple(Route(name, name, gain, delay) for name in source.layout.names))
