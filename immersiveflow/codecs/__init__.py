"""Codecs: between audio and the latents that the flow works on. A latent is ``(frames, features)``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from immersiveflow.core.audio import Samples, Source, padded_span
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.weights import WeightStore

CodecName = Literal["vae", "mel", "mask"]
CODECS: tuple[CodecName, ...] = get_args(CodecName)
Latent = NDArray[np.float32]
#: Gives a latent's frames from a first up to a last, both within the song.
Reader = Callable[[int, int], Latent]


class Codec(Protocol):
    """A latent space. Any range of frames equals the same range of the whole song's."""

    @property
    def frame_rate(self) -> float:
        """Frames a second."""

    def space(self) -> str:
        """What gives the latents their meaning. A model works only in the space that it was trained in."""

    def fingerprint(self) -> str:
        """The weights and code that decode; raises `UnavailableError` if there are no weights."""

    def caveats(self) -> list[str]:
        """What a report must say about it."""

    def length(self, audio: Source) -> int:
        """How many frames a song has."""

    def condition(self, stereo: Source, first: int, last: int) -> Latent:
        """What the model is told of the stereo."""

    def encode(self, reference: Source, first: int, last: int) -> Latent:
        """A 7.1.4 mix as ``(1, frames, features)``, or ``(2, ...)`` if it has a mean and a deviation."""

    def decode(self, latent: Reader, stereo: Source) -> Source:
        """7.1.4 at the stereo's rate and length, computed as it is read."""


@dataclass(frozen=True)
class Decoded:
    """A 7.1.4 `Source` made of a function, which is asked only for spans within the song."""

    rate: int
    frames: int
    compute: Callable[[int, int], Samples]
    layout = SURROUND_714

    def read(self, start: int, stop: int) -> Samples:
        """A span, with zeros outside the song."""
        span, inside, first = padded_span(self, start, stop)
        if inside.size:
            inside[:] = self.compute(first, first + inside.shape[1])
        return span


def open_codec(name: CodecName, weights: WeightStore | None = None, device: str = "cpu") -> Codec:
    """A codec by name. Its weights are looked for only when they are needed."""
    if name not in CODECS:
        raise InputError(f"There is no codec {name!r}. Choose from {', '.join(CODECS)}.")
    if name == "mask":
        from immersiveflow.codecs.mask import Mask

        return Mask()
    from immersiveflow.codecs.pretrained import Mel, Vae

    return (Vae if name == "vae" else Mel)(weights or WeightStore(), device)


def round_trip(codec: Codec, reference: Source, stereo: Source) -> Source:
    """A reference, encoded and decoded: the best that a model in this codec's space could do."""
    return codec.decode(lambda first, last: codec.encode(reference, first, last)[0], stereo)
