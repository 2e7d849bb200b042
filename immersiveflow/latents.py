"""Training material as latents: extracted once, kept in the cache, and drawn as random crops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from immersiveflow.codecs import Codec, Latent
from immersiveflow.core.audio import Source
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import code_digest, core_digest, digest
from immersiveflow.core.downmix import downmix

Stored = NDArray[np.float16]

_CHUNK_S = 10
_MIN_DEVIATION = 0.05  # so that a feature which hardly varies is not blown up into noise


@dataclass(frozen=True, eq=False)
class Latents:
    """One song: ``condition`` is ``(frames, features)``, and ``target`` is as `Codec.encode` gives it."""

    condition: Stored
    target: Stored


def extract(codec: Codec, identity: object, reference: Callable[[], Source], cache: Cache) -> Latents:
    """The latents of a 7.1.4 mix. ``identity`` is whatever decides its samples."""
    key = digest(
        core_digest(), code_digest(__file__, Path(__file__).with_name("codecs")), codec.space(), identity
    )
    if (content := cache.get_bytes("latents", key)) is None:
        cache.require_work()
        source = reference()
        length, chunk = codec.length(source), round(_CHUNK_S * codec.frame_rate)
        spans = [(first, min(first + chunk, length)) for first in range(0, length, chunk)]
        arrays = {
            "condition": [codec.condition(downmix(source), *span) for span in spans],
            "target": [codec.encode(source, *span) for span in spans],
        }
        content = save({name: np.concatenate(a, axis=-2, dtype=np.float16) for name, a in arrays.items()})
        cache.put_bytes("latents", key, content)
    return Latents(**load(content))


def _moments(parts: Sequence[Stored]) -> Latent:
    """Each feature's mean and deviation over ``(moments, frames, features)`` arrays, as ``(2, features)``."""
    count = sum(part.shape[1] for part in parts)
    mean = sum(part[0].sum(axis=0, dtype=np.float64) for part in parts) / count
    square = sum(np.square(part, dtype=np.float64).sum(axis=(0, 1)) for part in parts) / count
    return np.stack([mean, np.sqrt(np.maximum(square - mean**2, _MIN_DEVIATION**2))], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Statistics:
    """The training set's mean and deviation of each feature, as ``(2, features)``."""

    condition: Latent
    target: Latent

    @classmethod
    def of(cls, songs: Sequence[Latents]) -> "Statistics":
        """Measure a training set."""
        return cls(_moments([s.condition[None] for s in songs]), _moments([s.target for s in songs]))


def crops(songs: Sequence[Latents], count: int, frames: int, seed: int) -> list[Latents]:
    """Random crops, in which every frame of every song is about equally likely. A short song is looped."""
    rng = np.random.default_rng(seed)
    lengths = np.array([len(song.condition) for song in songs])
    drawn = []
    for number in rng.choice(len(songs), count, p=lengths / lengths.sum()):
        start = rng.integers(max(lengths[number] - frames, 0) + 1)
        rows = np.arange(start, start + frames) % lengths[number]
        drawn.append(Latents(songs[number].condition[rows], songs[number].target[:, rows]))
    return drawn
