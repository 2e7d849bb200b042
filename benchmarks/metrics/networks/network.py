"""What every network offers, and running one on signals."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from immersiveflow.core.audio import Samples
from immersiveflow.devices import explaining_failures, one_core, turn_on


class Network(Protocol):
    """A network with its tool's way of feeding it."""

    def prepare(self, signal: Samples) -> Tensor:
        """One mono signal at 48 kHz as the network's input, on the CPU."""

    def __call__(self, batch: Tensor) -> Tensor:
        """Stacked inputs to ``(batch, rows, features)``."""


def embed(network: Network, signals: Sequence[Samples], device: torch.device) -> NDArray[np.float32]:
    """Embed signals of one length. Threads prepare theirs side by side, and take turns on a GPU.

    Each thread uses one core, and a GPU does not use TF32, so that the hardware does not move the values.
    """
    with one_core(), torch.inference_mode():
        batch = torch.stack([network.prepare(signal) for signal in signals])
        with turn_on(device), explaining_failures(device), _without_tf32(device):
            return _in_parts_that_fit(network, batch, device).numpy()


def _without_tf32(device: torch.device) -> AbstractContextManager[object]:
    return (
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if device.type == "cuda" else nullcontext()
    )


def _in_parts_that_fit(network: Network, batch: Tensor, device: torch.device) -> Tensor:
    """Run a batch, halving it for as long as the GPU runs out of memory."""
    try:
        return network(batch.to(device)).float().cpu()
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
    # Outside the handler, whose traceback would keep the failed attempt's tensors on the GPU.
    return torch.cat([_in_parts_that_fit(network, half, device) for half in batch.chunk(2)])


def as_16_bit(signal: Tensor) -> Tensor:
    """What is left, in float64, after fadtk's trip through a 16-bit WAV file."""
    return (signal.double() * 32768).round().clamp(-32768, 32767) / 32768
