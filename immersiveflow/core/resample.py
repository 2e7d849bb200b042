"""Sample-rate conversion, span by span."""

import math
from dataclasses import dataclass

import numpy as np
import soxr

from immersiveflow.core.audio import RATE, Samples, Source
from immersiveflow.core.layout import Layout

METHOD = f"to {RATE} Hz with soxr HQ"
_MARGIN_S = 0.1


@dataclass(frozen=True)
class _Resampled:
    source: Source
    rate: int

    @property
    def layout(self) -> Layout:
        return self.source.layout

    @property
    def frames(self) -> int:
        return round(self.source.frames * self.rate / self.source.rate)

    def read(self, start: int, stop: int) -> Samples:
        # Convert from one instant on both sample grids to another, so that spans join without a seam.
        common = math.gcd(self.rate, self.source.rate)
        step, source_step = self.rate // common, self.source.rate // common
        margin = math.ceil(_MARGIN_S * common)
        first, last = start // step - margin, stop // step + margin + 1
        rows = self.source.read(first * source_step, last * source_step)
        span = slice(start - first * step, stop - first * step)
        return np.stack([soxr.resample(row, self.source.rate, self.rate, "HQ")[span] for row in rows])


def resampled(source: Source, rate: int = RATE) -> Source:
    """Return a source at another rate, in Hz, with no delay. One at that rate is returned as it is.

    Nothing is computed until a span is read.

    Examples
    --------
    >>> from immersiveflow.core.audio import Audio
    >>> from immersiveflow.core.layout import STEREO
    >>> resampled(Audio(np.zeros((2, 44_100)), 44_100, STEREO)).frames
    48000
    """
    return source if source.rate == rate else _Resampled(source, rate)
