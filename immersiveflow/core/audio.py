"""Audio in memory, and the protocol for audio that is read one span at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import Layout

Samples = NDArray[np.float32]

#: The rate, in Hz, at which everything is measured.
RATE = 48_000
#: A channel below this RMS level is silent. Noise this quiet is under ViSQOL's floor in every band.
SILENCE_DBFS = -80.0
#: Nothing louder than this (+120 dBFS) is audio.
MAX_SAMPLE = 1e6
_BLOCK_FRAMES = 10 * RATE


class Source(Protocol):
    """Audio of any length, of which only the span being read is in memory."""

    @property
    def rate(self) -> int:
        """Samples a second."""

    @property
    def layout(self) -> Layout:
        """The speaker behind each row."""

    @property
    def frames(self) -> int:
        """The length in samples."""

    def read(self, start: int, stop: int) -> Samples:
        """Return a new float32 array, ``(channels, stop - start)``. The span may reach past either end."""


@dataclass(frozen=True, eq=False)
class Audio:
    """Float32 samples, ``(channels, frames)``, with their rate and layout. It is a `Source` too.

    Attributes
    ----------
    before_folding
        For a system's output that was folded to a run's layout, the output as the system gave it.

    Examples
    --------
    >>> from immersiveflow.core.layout import STEREO
    >>> audio = Audio([[0.5, 0.25], [0, 0]], 48_000, STEREO)
    >>> audio["L"].tolist(), audio.frames, np.asarray(audio).shape
    ([0.5, 0.25], 2, (2, 2))
    """

    samples: Samples
    rate: int
    layout: Layout
    before_folding: "Audio | None" = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "samples", np.asarray(self.samples, dtype=np.float32))
        if self.samples.ndim != 2 or len(self.samples) != len(self.layout):
            raise InputError(
                f"The samples have shape {self.samples.shape}; "
                f"the layout {self.layout} needs ({len(self.layout)}, frames)."
            )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.samples, dtype, copy=copy)

    def __getitem__(self, name: str) -> Samples:
        channel: Samples = self.samples[self.layout.index(name)]
        return channel

    @property
    def frames(self) -> int:
        """The length in samples."""
        return int(self.samples.shape[1])

    def read(self, start: int, stop: int) -> Samples:
        """Return a copy of a span, with zeros outside the audio."""
        span, inside, first = padded_span(self, start, stop)
        inside[:] = self.samples[:, first : first + inside.shape[1]]
        return span


def padded_span(source: Source, start: int, stop: int) -> tuple[Samples, Samples, int]:
    """Return zeros for a span, the view of them that lies inside the source, and that view's first frame."""
    span = np.zeros((len(source.layout), stop - start), dtype=np.float32)
    first = max(start, 0)
    last = max(min(stop, source.frames), first)
    return span, span[:, first - start : last - start], first


def load(source: Source, start: int = 0, stop: int | None = None) -> Audio:
    """Bring a source, or a span of it, into memory."""
    return Audio(source.read(start, source.frames if stop is None else stop), source.rate, source.layout)


def blocks(source: Source) -> Iterator[Samples]:
    """Yield a whole source, in consecutive blocks of bounded size."""
    for start in range(0, source.frames, _BLOCK_FRAMES):
        yield source.read(start, min(start + _BLOCK_FRAMES, source.frames))


def peak(samples: Samples) -> float:
    """Return the largest magnitude, or NaN if any sample is."""
    return float(np.maximum(samples.max(initial=0), -samples.min(initial=0)))


def require_finite(samples: Samples, layout: Layout, rate: int, start: int, what: object) -> None:
    """Refuse NaN, infinite and absurdly large samples, saying where the first one is."""
    if not peak(samples) <= MAX_SAMPLE:
        frame, row = np.argwhere(~(np.abs(samples.T) <= MAX_SAMPLE))[0]
        value = "NaN" if np.isnan(samples[row, frame]) else f"the value {samples[row, frame]:g}"
        raise InputError(
            f"{what} holds {value} in channel {layout.names[row]} at {(start + frame) / rate:.3f} s; "
            f"samples must be finite, with full scale at 1. Render it again."
        )


def energy(samples: Samples) -> float:
    """Return the sum of squares. It avoids BLAS, whose result can depend on the number of threads."""
    flat = samples.ravel()
    return float(np.einsum("n,n->", flat, flat, dtype=np.float64))


def is_silent(channel: Samples) -> bool:
    """Tell whether one channel's RMS level, less any DC offset, is below `SILENCE_DBFS`."""
    return bool(channel.var() < 10 ** (SILENCE_DBFS / 10))
