"""Recognising a training song in another format, at another level, cut, or mixed again from its stems.

A digest of samples misses all of those. A print has 32 bits a frame, each the sign of a change of energy
across frequency and time (after Haitsma and Kalker, ISMIR 2002). The music cannot be recovered from it.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from immersiveflow.core import stft
from immersiveflow.core.audio import RATE, Source
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import code_digest, core_digest, digest
from immersiveflow.core.layout import MONO
from immersiveflow.core.routing import Route, Routed

#: ``(frames, 4)``; a silent frame is all zeros. Checkpoints store these, so their meaning must not change.
Print = NDArray[np.uint8]

_HOP = RATE // 25
_EDGES = np.round(np.geomspace(300, 6000, 34) * 2 * _HOP / RATE).astype(int)
_CHUNK = 500
_SILENT = 1e-8  # of the loudest frame's energy
_MIN_FRAMES, _LONG_FRAMES = 20, 250


def _made(stereo: Source) -> Print:
    mono, length = Routed(stereo, MONO, (Route("L", "C"), Route("R", "C"))), stereo.frames // _HOP
    spans = (
        stft.spectra(mono, _HOP, n, min(n + _CHUNK, length + 4))[0] for n in range(0, length + 4, _CHUNK)
    )
    energy = np.concatenate([np.add.reduceat(np.abs(s) ** 2, _EDGES, axis=1)[:, :-1] for s in spans])
    energy = energy[:-2] + 2 * energy[1:-1] + energy[2:]  # so that where the frames fall matters little
    floor = _SILENT * energy.max() + 1e-30
    slopes = np.diff(np.log(energy + floor), axis=1)
    return np.packbits((slopes[2:] > slopes[:-2]) & (energy[1:-1].max(axis=1, keepdims=True) > floor), axis=1)


def soundprint(identity: str, stereo: Source, cache: Cache) -> Print:
    """Return the print of stereo at 48 kHz; ``identity`` is a digest of its samples."""
    key = digest(core_digest(), code_digest(Path(__file__)), identity)
    bits = cache.keep("soundprints", key, lambda: _made(stereo).tobytes().hex())
    return np.frombuffer(bytes.fromhex(bits), np.uint8).reshape(-1, 4)


def _correlations(one: Print, other: Print) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the correlation of two prints' bits at each offset, and the number of frames that it rests on.

    An offset counts if the prints' sound overlaps there by 10 s, or by half of the shorter one's.
    """
    size = fft.next_fast_len(len(one) + len(other) + 1, real=True)
    sounding = [np.asarray(each.any(axis=1), np.float32) for each in (one, other)]
    signs = [
        (np.unpackbits(p, axis=1).T * np.float32(2) - 1) * s
        for p, s in zip((one, other), sounding, strict=True)
    ]

    def correlation(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
        return fft.irfft((fft.rfft(a, size) * fft.rfft(b, size).conj()).mean(axis=0), size)

    shared = correlation(*(each[None] for each in sounding))
    enough = shared > np.clip(min(each.sum() for each in sounding) / 2, _MIN_FRAMES, _LONG_FRAMES)
    return correlation(*signs)[enough] / shared[enough], shared[enough]


def same_song(one: Print, other: Print) -> bool:
    """Return whether two prints share a passage of one recording, perhaps in another mix.

    Unrelated songs agree less the longer they are compared. So the correlation that is needed falls from
    0.4 over one second to 0.19 over 10 s and 0.15 over 30 s. docs/training.md has the measured errors.

    Examples
    --------
    >>> song, another = np.random.default_rng(0).integers(256, size=(2, 500, 4), dtype=np.uint8)
    >>> same_song(song[100:200], song), same_song(another, song)
    (True, False)
    """
    correlations, frames = _correlations(one, other)
    return bool((correlations > 0.1 + 1.5 / np.sqrt(frames)).any())
