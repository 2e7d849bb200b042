"""LAION-CLAP (Wu et al., 2023) as fadtk feeds it: a 10 s window every second, padded with zeros."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.metrics.networks import htsat
from benchmarks.metrics.networks.layers import Builder
from benchmarks.metrics.networks.network import as_16_bit
from immersiveflow.core.audio import RATE, Samples

_WINDOW = 10 * RATE
_CPU_BATCH, _GPU_BATCH = 10, 120


class LaionClap:
    """One unit vector of 512 for each window."""

    def __init__(self, build: Builder, width: int, depths: tuple[int, ...]) -> None:
        self._tower = htsat.Htsat(build, "audio_branch", 480, width, depths)
        self._hidden = build.dense("audio_projection.0", 8 * width, 512)
        self._out = build.dense("audio_projection.2", 512, 512)
        build.tensors.finish(rf"{htsat.UNUSED}|^(text_|audio_transform\.|logit_scale_)")

    def prepare(self, signal: Samples) -> Tensor:
        """Fadtk quantises twice; the second time shrinks every sample by one step."""
        return ((as_16_bit(torch.from_numpy(signal)) * 32767).trunc() / 32767).float()

    def __call__(self, batch: Tensor) -> Tensor:
        """``(batch, samples)`` to ``(batch, windows, 512)``."""
        count = math.ceil(batch.shape[1] / RATE)
        padded = functional.pad(batch, (0, (count - 1) * RATE + _WINDOW - batch.shape[1]))
        windows = padded.unfold(1, _WINDOW, RATE).flatten(0, 1)
        pooled = torch.cat(
            [self._tower(some) for some in windows.split(_CPU_BATCH if batch.is_cpu else _GPU_BATCH)]
        )
        vectors = functional.normalize(self._out(self._hidden(pooled).relu()).float(), dim=-1)
        return vectors.view(len(batch), count, -1)
