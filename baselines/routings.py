"""How the open upmixers fill 7.1.4. The published methods define no heights, so these choices are ours."""

import numpy as np
from numpy.typing import NDArray

from baselines.spectral import Method, Separated, avendano_jot, kraft_zoelzer
from immersiveflow.core.audio import Source
from immersiveflow.core.digest import seed_for
from immersiveflow.core.filters import highpass, lfe_route
from immersiveflow.core.layout import STEREO, SURROUND_714
from immersiveflow.core.routing import Mixed, Route, Routed, placed

_LFE_GAIN = 10 ** (-10 / 20)  # playback raises the LFE by 10 dB
#: Each pair's share of the surround power, and its delay in seconds.
_SURROUNDS = {"ss": (0.4, 0.010), "rs": (0.3, 0.015), "tf": (0.15, 0.012), "tb": (0.15, 0.018)}
_FRONT_AMBIENCE = 0.3  # the share of the ambience's power that stays in L and R
_DECORRELATOR_S = 0.02


def _with_lfe(stereo: Source, mains: Source) -> Source:
    mid = Routed(stereo, STEREO.subset(["L"]), tuple(Route(side, "L", 0.5) for side in "LR"))
    return Mixed((mains, Routed(mid, SURROUND_714, (lfe_route("L", _LFE_GAIN, stereo.rate),))))


def _passive(stereo: Source) -> Source:
    routes = []
    for side, other in ("LR", "RL"):
        routes += [Route(side, side, 0.5**0.5), Route(side, "C", 0.5)]
        for position, (share, delay_s) in _SURROUNDS.items():
            gain, delay = (share / 8) ** 0.5, round(delay_s * stereo.rate)
            routes += [Route(side, side + position, gain, delay), Route(other, side + position, -gain, delay)]
    return _with_lfe(stereo, Routed(stereo, SURROUND_714, tuple(routes)))


def _decorrelator(speaker: str, rate: int) -> NDArray[np.float64]:
    """A short burst of seeded noise with a flat spectrum and unit energy."""
    length = round(_DECORRELATOR_S * rate)
    noise = np.random.default_rng(seed_for(0, speaker)).standard_normal(length)
    spectrum = np.fft.rfft(noise * np.exp(-5 * np.arange(length) / length), 2 * length)
    return np.fft.irfft(spectrum / np.abs(spectrum))


def _spread(stereo: Source, method: Method) -> Source:
    routes = [Route(name, name) for name in "LRC"]
    for side in "LR":
        routes.append(Route(f"ambience {side}", side, _FRONT_AMBIENCE**0.5))
        for position, (share, delay_s) in _SURROUNDS.items():
            tone = highpass(100, 400, stereo.rate) if position.startswith("t") else np.ones(1)
            taps = np.convolve(_decorrelator(side + position, stereo.rate), tone)
            gain, delay = (
                (share * (1 - _FRONT_AMBIENCE)) ** 0.5,
                round(delay_s * stereo.rate) - len(tone) // 2,
            )
            routes.append(Route(f"ambience {side}", side + position, gain * taps, delay))
    return _with_lfe(stereo, Routed(Separated(stereo, method), SURROUND_714, tuple(routes)))


def upmix(name: str, stereo: Source) -> Source:
    """The output of the named open upmixer."""
    if name == "stereo":
        return placed(stereo, SURROUND_714)
    if name == "passive":
        return _passive(stereo)
    return _spread(stereo, {"avendano-jot": avendano_jot, "kraft-zoelzer": kraft_zoelzer}[name])
