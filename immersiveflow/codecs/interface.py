"""What a codec must offer. A codec converts between audio and latents, shaped ``(frames, features)``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from immersiveflow.core.audio import Samples, Source, padded_span
from immersiveflow.core.layout import SURROUND_714

Latent = NDArray[np.float32]
#: A function that returns a latent's frames from ``first`` up to ``last``, both within the song.
Reader = Callable[[int, int], Latent]


class Codec(Protocol):
    """A latent space. A range of frames computed alone equals the same range of the whole song's."""

    @property
    def frame_rate(self) -> float:
        """The number of latent frames a second."""

    def space(self) -> str:
        """Name what gives the latents their meaning. A model works only in the space it was trained in."""

    def fingerprint(self) -> str:
        """Identify the codec's weights and code, or raise `UnavailableError` if the weights are missing."""

    def caveats(self) -> list[str]:
        """Return the sentences that a report must print about this codec."""

    def length(self, audio: Source) -> int:
        """Return the number of latent frames in a song."""

    def condition(self, stereo: Source, first: int, last: int) -> Latent:
        """Return the features of the stereo that the model is given, as ``(frames, features)``."""

    def encode(self, reference: Source, first: int, last: int) -> Latent:
        """Return a 7.1.4 mix's latent as ``(1, frames, features)``.

        A codec with a posterior returns ``(2, frames, features)``: its mean and its deviation.
        """

    def decode(self, latent: Reader, stereo: Source) -> Source:
        """Return 7.1.4 audio at the stereo's rate and length, which is computed as it is read."""


@dataclass(frozen=True)
class Decoded:
    """A 7.1.4 `Source` whose samples come from ``compute(start, stop)``, called only within the song."""

    rate: int
    frames: int
    compute: Callable[[int, int], Samples]
    layout = SURROUND_714

    def read(self, start: int, stop: int) -> Samples:
        """Return a span of samples, with zeros outside the song."""
        span, inside, first = padded_span(self, start, stop)
        if inside.size:
            inside[:] = self.compute(first, first + inside.shape[1])
        return span
