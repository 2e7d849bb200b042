"""The mask codec: its latent says where the stereo's energy goes, and decoding reshapes the stereo itself.

It needs no weights, works at any sample rate, ignores the input's gain, and folds back to the input exactly.
"""

from functools import partial
from pathlib import Path

import numpy as np

from immersiveflow.codecs import bands
from immersiveflow.codecs.bands import BANDS, TINY, banded, bin_power, flattened, hop
from immersiveflow.codecs.interface import Decoded, Latent, Reader
from immersiveflow.codecs.stereo_features import StereoFeatures
from immersiveflow.core import stft
from immersiveflow.core.audio import Samples, Source
from immersiveflow.core.digest import code_digest
from immersiveflow.core.downmix import ROUTES, downmix
from immersiveflow.core.layout import SURROUND_714

_MODULES = ("interface.py", "bands.py", "stereo_features.py", "mask.py")
_C, _LFE = SURROUND_714.index("C"), SURROUND_714.index("LFE")
# Each side's five speakers, and their gains in the downmix.
_SIDES = [[SURROUND_714.index(r.source) for r in ROUTES if r.target == s and r.source != "C"] for s in "LR"]
_FOLD = np.array([r.taps for r in ROUTES if r.target == "L" and r.source != "C"], np.float32)
# A speaker's phase swings with frequency, at a pace of its own, which lowers its coherence with the others
# and leaves its magnitude flat. The swing is under a right angle, so speakers never cancel in the downmix.
_SWING = 0.6
_PACES_S = np.array([[0, 1.3, -2.9, -2.1, 3.7], [0, -1.7, 3.3, 2.5, -4.1]]) / 1000


def _band_energies(source: Source, first: int, last: int) -> Samples:
    """Return ``(channels, frames, bands)``."""
    return banded(bin_power(stft.spectra(source, hop(source.rate), first, last), source.rate), source.rate)


class Mask:
    """A `Codec` whose latent is the square root of each speaker's share of the energy, in 32 bands."""

    frame_rate = bands.FRAME_RATE

    def space(self) -> str:
        """Return its version, which must change with the meaning of the latent or of the condition."""
        return "mask 2"

    def fingerprint(self) -> str:
        """Return its version and a digest of its code."""
        return f"codec {self.space()}, code {code_digest(*map(Path(__file__).with_name, _MODULES))}"

    def caveats(self) -> list[str]:
        """Return none, since it has no weights that could be the wrong ones."""
        return []

    def length(self, audio: Source) -> int:
        """Return the number of latent frames in a song."""
        return stft.frames_over(0, audio.frames, hop(audio.rate))[1]

    def condition(self, stereo: Source, first: int, last: int) -> Latent:
        """Return all 25 `StereoFeatures`, as ``(frames, 25 * 32)``."""
        features = StereoFeatures(stereo, first, last)
        return flattened(
            np.stack(features.basics() + features.image() + features.motion() + features.pitch())
        )

    def encode(self, reference: Source, first: int, last: int) -> Latent:
        """Return ``(1, frames, 12 * 32)``. The LFE's share is of the stereo's energy, and at most 1."""
        energies = _band_energies(reference, first, last)
        mains = energies.sum(axis=0) - energies[_LFE]
        # A band that is silent, or 70 dB under its frame, is shared equally and teaches a model nothing.
        quiet = 1e-7 * mains.mean(axis=1, keepdims=True) + TINY
        shares = (energies + quiet / 11) / (mains + quiet)
        stereo = _band_energies(downmix(reference), first, last).sum(axis=0)
        shares[_LFE] = np.minimum(energies[_LFE] / (stereo + quiet), 1)
        return flattened(np.sqrt(shares))[None]

    def decode(self, latent: Reader, stereo: Source) -> Source:
        """Spread the stereo over the speakers, and low-pass the LFE."""
        from immersiveflow.core.filters import with_lfe_lowpassed

        return with_lfe_lowpassed(Decoded(stereo.rate, stereo.frames, partial(self._spread, latent, stereo)))

    def _amplitudes(self, latent: Latent) -> Samples:
        return latent.clip(1e-3, 2)

    def _spread(self, latent: Reader, stereo: Source, start: int, stop: int) -> Samples:
        """Give C its part of the mid signal, and share what is left of each side among five speakers."""
        rate, to_bins = stereo.rate, bands.triangles(stereo.rate)
        first, last = stft.frames_over(start, stop, hop(rate))
        spectra = stft.spectra(stereo, hop(rate), first, last)
        amplitudes = self._amplitudes(latent(first, last)).reshape(last - first, -1, BANDS).transpose(1, 0, 2)
        mid_side = bands.mid_side(spectra)
        mid, side = banded(bin_power(mid_side, rate), rate)
        out = np.empty((len(SURROUND_714), stop - start), np.float32)
        synthesise = partial(stft.overlap_add, first=first, start=start, stop=stop)

        centre = (_centre_gain(amplitudes, mid, side) @ to_bins) * mid_side[0]
        out[_C] = synthesise(centre)
        out[_LFE] = synthesise((np.minimum(amplitudes[_LFE], 1) @ to_bins) * mid_side[0])
        for own, rows, paces in zip(spectra, _SIDES, _PACES_S, strict=True):
            phases = _SWING * np.sin(2 * np.pi * np.outer(paces, bands.bin_hz(rate)))
            turns = np.exp(1j * phases).astype(np.complex64)
            turns[:, -1] = 1  # the last bin, like the first, must stay real
            gains = (amplitudes[rows] @ to_bins) * turns[:, None]
            rest = (own - np.float32(0.5**0.5) * centre) / np.tensordot(_FOLD, gains, 1)
            for row, gain in zip(rows, gains, strict=True):
                out[row] = synthesise(gain * rest)
        return out


class LogMask(Mask):
    """The version that checkpoints of format 1 use: the log of each speaker's energy over the stereo's."""

    _FLOOR = 1e-4  # the least share of the stereo's energy that the latent tells from none

    def space(self) -> str:
        """Return its version."""
        return "mask 1"

    def condition(self, stereo: Source, first: int, last: int) -> Latent:
        """Return the seven basic `StereoFeatures`, as ``(frames, 7 * 32)``."""
        return flattened(np.stack(StereoFeatures(stereo, first, last).basics()))

    def encode(self, reference: Source, first: int, last: int) -> Latent:
        """Return ``(1, frames, 12 * 32)``."""
        speakers, stereo = (_band_energies(each, first, last) for each in (reference, downmix(reference)))
        ratios = (speakers + 0.03 * TINY) / (stereo.sum(axis=0) + TINY)
        return flattened(np.log10(np.minimum(ratios, 10) + self._FLOOR))[None]

    def _amplitudes(self, latent: Latent) -> Samples:
        ratios = 10 ** latent.clip(np.log10(self._FLOOR), 1)
        return np.asarray(np.sqrt(np.maximum(ratios - self._FLOOR, self._FLOOR / 100)))


def _centre_gain(amplitudes: Samples, mid: Samples, side: Samples) -> Samples:
    """Return the part of the mid signal that C needs to stand in the wanted proportion to the rest."""
    rest = sum(np.tensordot(_FOLD, amplitudes[rows], 1) ** 2 for rows in _SIDES)
    wanted = amplitudes[_C] ** 2 / rest
    # It solves g^2 mid = wanted ((1 - g)^2 mid + side); beyond 1, C would take more than the mid holds.
    scaled = wanted * (1 + side / (mid + 1e-3 * side + TINY))
    root = np.sqrt(np.maximum(wanted**2 + (1 - wanted) * scaled, 0))
    return np.asarray(np.minimum(scaled / (wanted + root), 1))
