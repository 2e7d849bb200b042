"""The two windowed-sinc resamplers that PAM and fadtk take from torchaudio. soxr would move PAM by 3e-4."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from immersiveflow.core.audio import RATE


def hann(position: Tensor) -> Tensor:
    """The window at positions from -1 to 1."""
    return torch.cos(position * math.pi / 2) ** 2


def kaiser(position: Tensor) -> Tensor:
    """Fadtk's window at positions from -1 to 1. Its beta is a float32 there too."""
    beta = torch.tensor(14.769656459379492)
    return torch.i0(beta * torch.sqrt(1 - position**2)) / torch.i0(beta)


@dataclass(frozen=True)
class Resampler:
    """From 48 kHz down to ``rate``, with a sinc cut to ``zeros`` zero crossings a side."""

    rate: int
    zeros: int
    rolloff: float
    window: Callable[[Tensor], Tensor]

    @cached_property
    def _polyphase(self) -> tuple[Tensor, int, int]:
        common = math.gcd(RATE, self.rate)
        step, phases = RATE // common, self.rate // common
        cutoff = phases * self.rolloff
        reach = math.ceil(self.zeros * step / cutoff)
        offsets = torch.arange(-reach, reach + step, dtype=torch.float64) / step
        # The phases are rounded to float32, as torchaudio's are; otherwise samples differ by 1e-5.
        crossings = ((offsets - torch.arange(phases)[:, None] / phases) * cutoff).clamp(
            -self.zeros, self.zeros
        )
        taps = torch.sinc(crossings) * self.window(crossings / self.zeros) * cutoff / step
        return taps.float()[:, None], step, reach

    def __call__(self, signal: Tensor) -> Tensor:
        """Resample one signal on the CPU."""
        taps, step, reach = self._polyphase
        phases = functional.conv1d(
            functional.pad(signal, (reach, reach + step))[None, None], taps, stride=step
        )
        return phases[0].T.flatten()[: math.ceil(len(signal) * self.rate / RATE)]
