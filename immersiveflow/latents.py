"""Training material as latents: extracted once, kept in the cache, and drawn as random crops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from immersiveflow.codecs.interface import Codec, Latent
from immersiveflow.core.audio import Source
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import code_digest, core_digest, digest
from immersiveflow.core.downmix import downmix

Stored = NDArray[np.float16]

_CHUNK_S = 10
_MIN_DEVIATION = 0.05  # so that a feature which hardly varies is not blown up into noise


@dataclass(frozen=True, eq=False)
class Latents:
    """The latents of one mix.

    Attributes
    ----------
    condition
        ``(frames, features)``, as `Codec.condition` gives it.
    target
        As `Codec.encode` gives it.
    style
        The place of the mix's style in `Card.styles`. At 0, the style is unknown.
    """

    condition: Stored
    target: Stored
    style: int = 0


def extract(
    codec: Codec, identity: object, reference: Callable[[], Source], style: int, cache: Cache
) -> Latents:
    """Return the latents of a 7.1.4 mix, from the cache if they are there.

    Parameters
    ----------
    identity
        Whatever decides the mix's samples, in a form that JSON can hold.
    reference
        Makes the mix. It is called only if the cache lacks the latents.
    style
        Becomes `Latents.style`.
    """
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
    stored = load(content)
    return Latents(stored["condition"], stored["target"], style)


def _moments(parts: Sequence[Stored]) -> Latent:
    """Return each feature's mean and deviation over arrays of ``(moments, frames, features)``."""
    count = sum(part.shape[1] for part in parts)
    mean = sum(part[0].sum(axis=0, dtype=np.float64) for part in parts) / count
    square = sum(np.square(part, dtype=np.float64).sum(axis=(0, 1)) for part in parts) / count
    return np.stack([mean, np.sqrt(np.maximum(square - mean**2, _MIN_DEVIATION**2))], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Statistics:
    """What a model's inputs and outputs are standardised by.

    Attributes
    ----------
    condition, target
        The training set's mean and deviation of each feature, as ``(2, features)``.
    styles
        The mean target of each style, as ``(styles, features)``. It is empty for a model without styles.
    """

    condition: Latent
    target: Latent
    styles: Latent = field(default_factory=lambda: np.empty((0, 0), np.float32))

    @classmethod
    def of(cls, mixes: Sequence[Latents], styles: int = 0, one_scale: bool = False) -> "Statistics":
        """Measure a training set.

        Parameters
        ----------
        styles
            The number of styles. The first of them stands for all of the mixes.
        one_scale
            Give every feature of the target the same deviation, so that the loss weighs errors in the
            latent's own units and not by how little a feature varies.
        """
        condition, target = _moments([m.condition[None] for m in mixes]), _moments([m.target for m in mixes])
        if one_scale:
            target[1] = np.sqrt(np.mean(target[1] ** 2))
        means = np.tile(target[0], (styles, 1))
        for style in {mix.style for mix in mixes} - {0}:
            means[style] = _moments([mix.target for mix in mixes if mix.style == style])[0]
        return cls(condition, target, means)


def crops(mixes: Sequence[Latents], count: int, frames: int, seed: int) -> list[Latents]:
    """Draw crops in which every frame of every mix is about equally likely. A short mix is looped."""
    rng = np.random.default_rng(seed)
    lengths = np.array([len(mix.condition) for mix in mixes])
    drawn = []
    for number in rng.choice(len(mixes), count, p=lengths / lengths.sum()):
        mix, start = mixes[number], rng.integers(max(lengths[number] - frames, 0) + 1)
        rows = np.arange(start, start + frames) % lengths[number]
        drawn.append(Latents(mix.condition[rows], mix.target[:, rows], mix.style))
    return drawn
