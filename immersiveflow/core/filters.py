"""The linear-phase filters that the stem mixer and the upmixers share."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import firwin, kaiserord

from immersiveflow.core.audio import Source
from immersiveflow.core.routing import Route, Routed


def lowpass(pass_hz: float, stop_hz: float, rate: int, stop_db: float = 80.0) -> NDArray[np.float64]:
    """Design a linear-phase low-pass filter, and return its taps, of which there is an odd number.

    Parameters
    ----------
    pass_hz, stop_hz
        It is flat up to the first, and ``stop_db`` down from the second.
    rate
        In Hz.

    Examples
    --------
    >>> taps = lowpass(1000, 2000, 48_000)
    >>> len(taps), round(float(taps.sum()), 6)
    (243, 1.0)
    """
    count, beta = kaiserord(stop_db, (stop_hz - pass_hz) / (rate / 2))
    return np.asarray(firwin(count | 1, (pass_hz + stop_hz) / 2, window=("kaiser", beta), fs=rate), float)


def lfe_route(source: str, gain: float, rate: int) -> Route:
    """Return a route from a channel to the LFE: flat to 80 Hz, 80 dB down from 120 Hz, and with no delay."""
    taps = lowpass(80, 120, rate)
    return Route(source, "LFE", gain * taps, -(len(taps) // 2))


def with_lfe_lowpassed(source: Source) -> Source:
    """Return a source with its LFE filtered as by `lfe_route`, and its other channels unchanged."""
    routes = (lfe_route(n, 1, source.rate) if n == "LFE" else Route(n, n) for n in source.layout.names)
    return Routed(source, source.layout, tuple(routes))


def highpass(stop_hz: float, pass_hz: float, rate: int) -> NDArray[np.float64]:
    """Like `lowpass`, but the filter is 60 dB down below ``stop_hz`` and flat from ``pass_hz``."""
    taps = -lowpass(stop_hz, pass_hz, rate, stop_db=60)
    taps[len(taps) // 2] += 1
    return taps
