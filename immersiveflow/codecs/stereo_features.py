"""What a model on the mask codec is told about the stereo, for each frame and band.

No feature depends on the input's gain or sample rate. Checkpoints rely on their meaning and order, so any
change to them needs a new `Codec.space`.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from immersiveflow.codecs.bands import TINY, banded, bin_hz, bin_power, hop, mid_side, triangles
from immersiveflow.core import stft
from immersiveflow.core.audio import Samples, Source

_CONTEXT = 25  # frames on each side that set the level against which a frame is described
_PITCHES_HZ = np.geomspace(80, 900, 256, dtype=np.float32)
_PITCH_BINS = 280  # up to 3.5 kHz


@cache
def _combs(rate: int) -> Samples:
    """Return ``(pitches, bins)`` patterns that are 1 on each harmonic of a pitch and -1 between harmonics."""
    harmonic = bin_hz(rate)[:_PITCH_BINS] / _PITCHES_HZ[:, None]
    return np.asarray(np.cos(2 * np.pi * harmonic) * (harmonic > 0.3), np.float32)


def _shifted(values: Samples, frames: int = 0) -> Samples:
    """Drop the context from ``(frames, ...)``, taking each row from a number of frames later."""
    return values[_CONTEXT + frames : len(values) - _CONTEXT + frames]


def _recent(energy: Samples) -> Samples:
    """Return each band's mean energy before each frame, with a time constant of a quarter second."""
    before = sliding_window_view(energy, 2 * _CONTEXT + 1, axis=0)[..., :_CONTEXT]
    return before @ (0.15 * 0.85 ** np.arange(_CONTEXT, dtype=np.float32)[::-1])


class StereoFeatures:
    """The frames of a stereo signal from ``first`` up to ``last``.

    Each public method returns a list of features, and each feature is ``(frames, bands)``.
    """

    def __init__(self, stereo: Source, first: int, last: int) -> None:
        rate = self._rate = stereo.rate
        self._spectra = stft.spectra(stereo, hop(rate), first - _CONTEXT, last + _CONTEXT)
        self._mid_side = mid_side(self._spectra)
        self._left, self._right = bin_power(self._spectra, rate)
        self._mid, self._side = bin_power(self._mid_side, rate)
        self._cross = self._spectra[0] * self._spectra[1].conj() / hop(rate) ** 2
        self._power = self._left + self._right
        self._energy = banded(self._power, rate)
        self._around = sliding_window_view(self._energy, 2 * _CONTEXT + 1, axis=0)
        self._level = self._around.mean(axis=(1, 2))[:, None] + TINY
        quiet = 1e-7 * self._level  # anything under this reads as silence
        self._total = _shifted(self._energy) + quiet
        self._slack = 1e-3 * _shifted(self._energy) + quiet  # keeps ratios within 30 dB

    def _share(self, bins: Samples) -> Samples:
        """Return a power's sum over each band, as a share of the stereo's."""
        return np.asarray(banded(bins, self._rate) / self._total)

    def _log_ratio(self, one: Samples, other: Samples) -> Samples:
        one, other = (banded(_shifted(power), self._rate) + self._slack for power in (one, other))
        return np.asarray(np.log10(one / other))

    def basics(self) -> list[Samples]:
        """Return the level, its rise, the balance, the width, the coherence, the flatness and the flux."""
        rate, total = self._rate, self._total
        size, cross = np.sqrt(self._power), _shifted(self._cross)
        return [
            np.log10(total / self._level),
            np.log10(total / (_recent(self._energy) + self._slack)),
            self._log_ratio(self._left, self._right),
            self._log_ratio(self._mid, self._side),
            2 * np.hypot(banded(cross.real, rate), banded(cross.imag, rate)) / total,
            banded(_shifted(size), rate) ** 2 / (total * triangles(rate).sum(axis=1).clip(1)),
            banded((_shifted(size) - _shifted(size, -1)) ** 2, rate) / (total + _shifted(self._energy, -1)),
        ]

    def image(self) -> list[Samples]:
        """Describe the stereo image bin by bin, which tells apart sounds that share a band.

        The features are the share that is exactly and nearly centred, the share that is off centre, the
        diffuse share over the band and over three frames, the width between partials, and the side's rise.
        """
        rate, power, side = self._rate, _shifted(self._power), _shifted(self._side)
        width = side / (power + 1e-4 * TINY)
        lean, real, imaginary = self._left - self._right, 2 * self._cross.real, 2 * self._cross.imag
        parts = (lean, real, imaginary)
        direct_in_band = np.sqrt(sum(self._share(_shifted(part)) ** 2 for part in parts))
        smooth, *smooth_parts = (
            _shifted(part, -1) + _shifted(part) + _shifted(part, 1) for part in (self._power, *parts)
        )
        direct_in_time = np.sqrt(sum((part / (smooth + 1e-4 * TINY)) ** 2 for part in smooth_parts))
        mid_size, side_size = (banded(np.sqrt(each), rate) for each in (_shifted(self._mid), side))
        side_energy = banded(self._side, rate)
        return [
            self._share(power / (1 + 300 * width)),
            self._share(power / (1 + 20 * width)),
            self._share(np.abs(_shifted(lean))),
            np.log10(1.002 - direct_in_band),
            np.log10(1.002 - self._share(power * direct_in_time)),
            np.sqrt(side_size / (mid_size + side_size + np.sqrt(self._slack))),
            np.log10((_shifted(side_energy) + self._slack) / (_recent(side_energy) + self._slack)),
        ]

    def motion(self) -> list[Samples]:
        """Describe change in time, which tells drums, voices and steady instruments apart.

        The features are the level against the band's usual one, the share that is sustained and the share
        that was there before, the steadiness of phase, the glide in frequency, and two numbers that say how
        brief a sound is and where in the frame it lies.
        """
        power, size = self._power, np.sqrt(self._power)
        now, mid = _shifted(power), self._mid_side[0] / hop(self._rate)
        usual = np.log10(self._around + 1e-7 * self._level[..., None]).mean(axis=-1)
        turn = mid * (1 / np.sqrt(self._mid + 1e-4 * TINY))
        bend = (_shifted(turn, -1) * _shifted(turn, 1) * _shifted(turn).conj() ** 2).real
        glide = (_shifted(size, 1) - _shifted(size, -1)) * np.gradient(_shifted(size), axis=1)
        delay = _shifted(mid) * np.roll(_shifted(mid), 1, axis=1).conj()
        return [
            np.log10(self._total) - usual,
            self._share(np.minimum(now, np.minimum(_shifted(power, -2), _shifted(power, 2)))),
            self._share(np.minimum(now, np.maximum(_shifted(power, -6), _shifted(power, -12)))),
            self._share(now * bend),
            np.tanh(4 * self._share(glide)),
            self._share(delay.real),
            self._share(delay.imag),
        ]

    def pitch(self) -> list[Samples]:
        """Describe the strongest pitch in the centre, which is often the lead vocal's.

        The features are the share of the band on its harmonics and, for the whole frame, its height, its
        strength and its change.
        """
        combs, low = _combs(self._rate), slice(_PITCH_BINS)
        centred = np.maximum(self._mid[:, low] - self._side[:, low], 0) ** 0.3
        salience = centred @ combs.T / (centred.sum(axis=1, keepdims=True) + TINY)
        best = salience.argmax(axis=1)
        octaves = np.log2(_PITCHES_HZ[best])
        on_harmonics = _shifted(self._mid[:, low] * combs[best]) @ triangles(self._rate)[:, low].T
        change = np.abs(_shifted(octaves, 1) - _shifted(octaves, -1))
        by_frame = (_shifted(octaves), _shifted(salience.max(axis=1)), np.log10(change + 0.01))
        return [
            on_harmonics / self._total,
            *(np.broadcast_to(f[:, None], self._total.shape) for f in by_frame),
        ]
