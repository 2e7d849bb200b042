"""The linear-phase filters that the stem mixer and the upmixers share."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import firwin, kaiserord

from immersiveflow.core.audio import Source
from immersiveflow.core.routing import Route, Routed


def lowpass(pass_hz: float, stop_hz: float, rate: int, stop_db: float = 80.0) -> NDArray[np.float64]:
    """An odd number of Kaiser-window taps: flat up to ``pass_hz``, ``stop_db`` down from ``stop_hz``."""
    count, beta = kaiserord(stop_db, (stop_hz - pass_hz) / (rate / 2))
    return np.asarray(firwin(count | 1, (pass_hz + stop_hz) / 2, window=("kaiser", beta), fs=rate), float)


def lfe_route(source: str, gain: float, rate: int) -> Route:
    """A feed for the LFE with no delay: flat to 80 Hz, and 80 dB down from 120 Hz."""
    taps = lowpass(80, 120, rate)
    return Route(source, "LFE", gain * taps, -(len(taps) // 2))


def with_lfe_lowpassed(source: Source) -> Source:
    """A source whose LFE has gone through `lfe_route`."""
    routes = (lfe_route(n, 1, source.rate) if n == "LFE" else Route(n, n) for n in source.layout.names)
    return Routed(source, source.layout, tuple(routes))


def highpass(stop_hz: float, pass_hz: float, rate: int) -> NDArray[np.float64]:
    """An odd number of taps: 60 dB down below ``stop_hz``, flat from ``pass_hz``."""
    taps = -lowpass(stop_hz, pass_hz, rate, stop_db=60)
    taps[len(taps) // 2] += 1
    return taps
