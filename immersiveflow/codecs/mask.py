"""The mask codec: its latent says where the stereo's energy goes, and decoding reshapes the stereo itself.

It needs no weights, works at any sample rate, ignores the input's gain, and folds back to the input exactly.
"""

from functools import cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from immersiveflow.codecs import Decoded, Latent, Reader
from immersiveflow.core import stft
from immersiveflow.core.audio import Samples, Source
from immersiveflow.core.digest import code_digest
from immersiveflow.core.downmix import ROUTES, downmix
from immersiveflow.core.layout import SURROUND_714

_BANDS = 32
_TOP_HZ = 20_000
_CONTEXT = 25  # frames on each side that set the level against which a frame is described
_FLOOR = 1e-4  # the least share of the stereo's energy that the latent tells from none
_TINY = 1e-12
_C, _LFE = SURROUND_714.index("C"), SURROUND_714.index("LFE")
# Each side's five speakers, and their gains in the downmix.
_SIDES = [[SURROUND_714.index(r.source) for r in ROUTES if r.target == s and r.source != "C"] for s in "LR"]
_FOLD = np.array([r.taps for r in ROUTES if r.target == "L" and r.source != "C"], np.float32)
# A speaker's phase swings with frequency, at a pace of its own, which lowers its coherence with the others
# and leaves its magnitude flat. The swing is under a right angle, so speakers never cancel in the downmix.
_SWING = 0.6
_PACES_S = np.array([[0, 1.3, -2.9, -2.1, 3.7], [0, -1.7, 3.3, 2.5, -4.1]]) / 1000


def _hop(rate: int) -> int:
    return round(rate / Mask.frame_rate)


@cache
def _hz(rate: int) -> Samples:
    return np.fft.rfftfreq(2 * _hop(rate), 1 / rate).astype(np.float32)


@cache
def _bands(rate: int) -> Samples:
    """``(bands, bins)``: triangles, evenly spaced in ERB, that sum to one in every bin."""
    place = np.minimum(np.log1p(_hz(rate) / 229) / np.log1p(_TOP_HZ / 229), 1) * (_BANDS - 1)
    return np.asarray(np.maximum(1 - np.abs(place - np.arange(_BANDS)[:, None]), 0), np.float32)


def _power(spectra: stft.Spectra, rate: int) -> Samples:
    """Power by bin, on a scale that is the same at every rate."""
    return np.asarray((spectra.real**2 + spectra.imag**2) / _hop(rate) ** 2)


def _banded(values: Samples, rate: int) -> Samples:
    return values @ _bands(rate).T


def _mid_side(stereo: stft.Spectra) -> stft.Spectra:
    return np.asarray(np.stack([stereo[0] + stereo[1], stereo[0] - stereo[1]]) * 0.5**0.5)


def _flat(parts: Samples) -> Latent:
    """``(parts, frames, bands)`` as ``(frames, parts * bands)``."""
    return parts.transpose(1, 0, 2).reshape(parts.shape[1], -1).astype(np.float32)


class Mask:
    """A `Codec` whose latent is the log of each speaker's energy over the stereo's, in 32 bands."""

    frame_rate = 25.0

    def space(self) -> str:
        """Its version, which must change with the meaning of the latent or of the condition."""
        return "mask 1"

    def fingerprint(self) -> str:
        """A digest of this file."""
        return f"mask codec, code {code_digest(__file__)}"

    def caveats(self) -> list[str]:
        """None."""
        return []

    def length(self, audio: Source) -> int:
        """How many frames a song has."""
        return stft.frames_over(0, audio.frames, _hop(audio.rate))[1]

    def condition(self, stereo: Source, first: int, last: int) -> Latent:
        """For each band: level, its change, balance, width, coherence, noisiness and unsteadiness."""
        rate, now = stereo.rate, slice(_CONTEXT, -_CONTEXT)
        spectra = stft.spectra(stereo, _hop(rate), first - _CONTEXT, last + _CONTEXT)
        power = _power(spectra, rate).sum(axis=0)
        energy = _banded(power, rate)
        around = sliding_window_view(energy, 2 * _CONTEXT + 1, axis=0)
        level = around.mean(axis=(1, 2))[:, None] + _TINY
        past = around[..., :_CONTEXT] @ (0.15 * 0.85 ** np.arange(_CONTEXT, dtype=np.float32)[::-1])
        quiet = 1e-7 * level  # anything under this reads as silence
        total, slack = energy[now] + quiet, 1e-3 * energy[now] + quiet

        def log_ratio(pair: stft.Spectra) -> Samples:
            one, other = _banded(_power(pair, rate), rate) + slack
            return np.asarray(np.log10(one / other))

        cross = spectra[0, now] * spectra[1, now].conj() / _hop(rate) ** 2
        size = np.sqrt(power)
        features = (
            np.log10(total / level),
            np.log10(total / (past + slack)),
            log_ratio(spectra[:, now]),
            log_ratio(_mid_side(spectra[:, now])),
            2 * np.hypot(_banded(cross.real, rate), _banded(cross.imag, rate)) / total,
            _banded(size[now], rate) ** 2 / (total * _bands(rate).sum(axis=1).clip(1)),
            _banded(np.diff(size, axis=0)[_CONTEXT - 1 : -_CONTEXT] ** 2, rate)
            / (total + energy[_CONTEXT - 1 : -_CONTEXT - 1]),
        )
        return _flat(np.stack(features))

    def encode(self, reference: Source, first: int, last: int) -> Latent:
        """``(1, frames, 12 * 32)``."""
        rate = reference.rate
        speakers, stereo = (
            _banded(_power(stft.spectra(source, _hop(rate), first, last), rate), rate)
            for source in (reference, downmix(reference))
        )
        # In silence every speaker gets the same share, so that silence does not bias what a model learns.
        ratios = (speakers + 0.03 * _TINY) / (stereo.sum(axis=0) + _TINY)
        return _flat(np.log10(np.minimum(ratios, 10) + _FLOOR))[None]

    def decode(self, latent: Reader, stereo: Source) -> Source:
        """The stereo, spread over the speakers, with the LFE low-passed."""
        from immersiveflow.core.filters import with_lfe_lowpassed

        return with_lfe_lowpassed(Decoded(stereo.rate, stereo.frames, partial(_spread, latent, stereo)))


def _centre_gain(amplitudes: Samples, mid: Samples, side: Samples) -> Samples:
    """How much of the mid signal goes to C, so that C and the rest come out in the proportion asked for."""
    rest = sum(np.tensordot(_FOLD, amplitudes[rows], 1) ** 2 for rows in _SIDES)
    wanted = amplitudes[_C] ** 2 / rest
    # It solves g^2 mid = wanted ((1 - g)^2 mid + side); beyond 1, C would take more than the mid holds.
    scaled = wanted * (1 + side / (mid + 1e-3 * side + _TINY))
    root = np.sqrt(np.maximum(wanted**2 + (1 - wanted) * scaled, 0))
    return np.asarray(np.minimum(scaled / (wanted + root), 1))


def _spread(latent: Reader, stereo: Source, start: int, stop: int) -> Samples:
    """C takes its part of the mid signal, and each side's five speakers share exactly what is left."""
    rate, bands = stereo.rate, _bands(stereo.rate)
    first, last = stft.frames_over(start, stop, _hop(rate))
    spectra = stft.spectra(stereo, _hop(rate), first, last)
    ratios = 10 ** latent(first, last).clip(np.log10(_FLOOR), 1).reshape(last - first, -1, _BANDS)
    amplitudes = np.sqrt(np.maximum(ratios - _FLOOR, _FLOOR / 100)).transpose(1, 0, 2)
    mid_side = _mid_side(spectra)
    mid, side = _banded(_power(mid_side, rate), rate)
    out = np.empty((len(SURROUND_714), stop - start), np.float32)
    synthesise = partial(stft.overlap_add, first=first, start=start, stop=stop)

    centre = (_centre_gain(amplitudes, mid, side) @ bands) * mid_side[0]
    out[_C] = synthesise(centre)
    out[_LFE] = synthesise((np.minimum(amplitudes[_LFE], 1) @ bands) * mid_side[0])
    for own, rows, paces in zip(spectra, _SIDES, _PACES_S, strict=True):
        turns = np.exp(1j * _SWING * np.sin(2 * np.pi * np.outer(paces, _hz(rate)))).astype(np.complex64)
        turns[:, -1] = 1  # the last bin, like the first, must stay real
        gains = (amplitudes[rows] @ bands) * turns[:, None]
        rest = (own - np.float32(0.5**0.5) * centre) / np.tensordot(_FOLD, gains, 1)
        for row, gain in zip(rows, gains, strict=True):
            out[row] = synthesise(gain * rest)
    return out
