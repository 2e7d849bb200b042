"""What every network offers, and running one on signals."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from immersiveflow.core.audio import Samples
from immersiveflow.core.errors import BenchError
from immersiveflow.devices import turn_on


class Network(Protocol):
    """A network with its tool's way of feeding it."""

    def prepare(self, signal: Samples) -> Tensor:
        """One mono signal at 48 kHz as the network's input, on the CPU."""

    def __call__(self, batch: Tensor) -> Tensor:
        """Stacked inputs to ``(batch, rows, features)``."""


def embed(network: Network, signals: Sequence[Samples], device: torch.device) -> NDArray[np.float32]:
    """Embed signals of one length. Threads prepare theirs side by side, and take turns on a GPU."""
    torch.set_num_threads(1)  # it is a setting of each thread
    with torch.inference_mode():
        batch = torch.stack([network.prepare(signal) for signal in signals])
        try:
            with turn_on(device):
                return network(batch.to(device)).float().cpu().numpy()
        except torch.OutOfMemoryError as error:
            raise BenchError(f"{device} ran out of memory. Free it, or use --precision float16.") from error


def as_16_bit(signal: Tensor) -> Tensor:
    """What is left, in float64, after fadtk's trip through a 16-bit WAV file."""
    return (signal.double() * 32768).round().clamp(-32768, 32767) / 32768
