"""Sending a stem to the buses through a matrix of gains, which may change with time."""

from dataclasses import dataclass

import numpy as np

from immersiveflow.core.audio import Samples, Source
from immersiveflow.core.layout import MONO, Layout
from immersiveflow.core.routing import Route, Routed
from listening_test.sofa import Floats


def left_and_right(stem: Source) -> Floats:
    """Return the gains that make a stem's left and right, ``(2, channels)``. Mono is split equally."""
    return np.full((2, 1), 0.5**0.5) if stem.layout == MONO else np.eye(2)


def sent(stem: Source, buses: Layout, gains: Floats) -> Source:
    """Return a stem sent through fixed gains, ``(buses, channels)``."""
    routes = (
        Route(stem.layout.names[channel], buses.names[bus], gains[bus, channel])
        for bus, channel in np.argwhere(gains)
    )
    return Routed(stem, buses, tuple(routes))


@dataclass(frozen=True, eq=False)
class Automated:
    """A source sent through gains that run in straight lines from one key time to the next.

    Attributes
    ----------
    times_s
        The key times, rising. The first and the last gains hold before and after them.
    gains
        ``(times, outputs, channels)``.
    """

    source: Source
    layout: Layout
    times_s: Floats
    gains: Floats

    @property
    def rate(self) -> int:
        """Samples a second."""
        return self.source.rate

    @property
    def frames(self) -> int:
        """The length in samples."""
        return self.source.frames

    def read(self, start: int, stop: int) -> Samples:
        """Return a span, ``(outputs, stop - start)``."""
        inputs, times_s = self.source.read(start, stop), np.arange(start, stop) / self.rate
        outputs = np.zeros((len(self.layout), stop - start), dtype=np.float32)
        for output, channel in np.argwhere(self.gains.any(axis=0)):
            curve = np.interp(times_s, self.times_s, self.gains[:, output, channel])
            outputs[output] += curve.astype(np.float32) * inputs[channel]
        return outputs
