"""The wav2vec 2.0 architecture (Baevski et al., 2020), which MERT (Li et al., 2024) shares."""

import threading

import numpy as np
import soxr
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.metrics.networks.layers import Block, Builder
from benchmarks.metrics.networks.network import as_16_bit
from benchmarks.metrics.networks.sinc import Resampler, kaiser
from immersiveflow.core.audio import RATE, Samples

_CHANNELS = 512
_KERNELS, _FIRST_STRIDE = (10, 3, 3, 3, 3, 2, 2), 5  # the later strides are 2
_HOP, _REACH = 64, 79  # of one frame, in outputs of the first convolution
_CPU_FRAMES = 128  # at a time, so that the later layers work within the processor's cache
_FEW_THREADS = threading.Semaphore(4)  # the convolutions hold 200 MB a clip, for a sixth of its time
_POSITION_KERNEL, _POSITION_GROUPS = 128, 16
_TO_16K = Resampler(16_000, zeros=64, rolloff=0.9475937167399596, window=kaiser)


class _Convolutions:
    """Waveforms to frames of 512.

    These are the reference's own operations. Trained weights magnify any other rounding here past 1e-4.
    """

    def __init__(self, build: Builder, name: str) -> None:
        self._norm = build.norm(f"{name}.0.layer_norm", _CHANNELS)
        self._weights = [
            build.take(f"{name}.{n}.conv.weight", _CHANNELS, _CHANNELS if n else 1, size).to(
                build.dtype if n else torch.float32
            )
            for n, size in enumerate(_KERNELS)
        ]

    def __call__(self, waves: Tensor) -> Tensor:
        with _FEW_THREADS:
            x = functional.conv1d(waves[:, None], self._weights[0], stride=_FIRST_STRIDE)
            x = functional.group_norm(x, _CHANNELS, self._norm.weight, self._norm.bias)
            step = _HOP * _CPU_FRAMES if x.is_cpu else x.shape[2]
            starts = range(0, x.shape[2] - _REACH + 1, step)
            return torch.cat([self._later(x[..., at : at + step + _REACH - _HOP]) for at in starts], 2).mT

    def _later(self, x: Tensor) -> Tensor:
        x = functional.gelu(x.contiguous())
        for weight in self._weights[1:]:
            x = functional.gelu(functional.conv1d(x.to(weight.dtype), weight, stride=2))
        return x


def _block(build: Builder, name: str, width: int, norm_first: bool) -> Block:
    parts = [f"{name}.attention.{letter}_proj" for letter in "qkv"]
    return Block(
        width // 64,
        build.norm(f"{name}.layer_norm", width),
        build.dense_of(
            torch.cat([build.take(f"{part}.weight", width, width) for part in parts]),
            torch.cat([build.take(f"{part}.bias", width) for part in parts]),
        ),
        build.dense(f"{name}.attention.out_proj", width, width),
        build.norm(f"{name}.final_layer_norm", width),
        build.dense(f"{name}.feed_forward.intermediate_dense", width, 4 * width, gelu="none"),
        build.dense(f"{name}.feed_forward.output_dense", 4 * width, width),
        norm_first,
    )


class _Encoder:
    """Waveforms to the last layer's states, after the final normalisation where there is one."""

    def __init__(self, build: Builder, prefix: str, width: int, depth: int, norm_first: bool) -> None:
        self._convolutions = _Convolutions(build, f"{prefix}feature_extractor.conv_layers")
        self._feature_norm = build.norm(f"{prefix}feature_projection.layer_norm", _CHANNELS)
        self._project = build.dense(f"{prefix}feature_projection.projection", _CHANNELS, width)
        name = f"{prefix}encoder.pos_conv_embed.conv"
        old = f"{name}.weight_g" in build.tensors  # torch has renamed the two parts of a weight norm
        parts = ("weight_g", "weight_v") if old else [f"parametrizations.weight.original{n}" for n in "01"]
        length = build.take(f"{name}.{parts[0]}", 1, 1, _POSITION_KERNEL)
        direction = build.take(f"{name}.{parts[1]}", width, width // _POSITION_GROUPS, _POSITION_KERNEL)
        self._position = torch._weight_norm(direction, length, 2).to(build.dtype)
        self._position_bias = build.take(f"{name}.bias", width).to(build.dtype)
        self._norm, self._norm_first = build.norm(f"{prefix}encoder.layer_norm", width), norm_first
        self._blocks = [_block(build, f"{prefix}encoder.layers.{n}", width, norm_first) for n in range(depth)]
        build.tensors.finish(r"masked_spec_embed$|^lm_head\.")

    def __call__(self, waves: Tensor) -> Tensor:
        x = self._project(self._feature_norm(self._convolutions(waves)))
        padding = _POSITION_KERNEL // 2
        position = functional.conv1d(
            x.mT, self._position, self._position_bias, 1, padding, 1, _POSITION_GROUPS
        )
        x = x.float() + functional.gelu(position[..., :-1]).mT
        x = x if self._norm_first else self._norm(x)
        for block in self._blocks:
            x = block(x)
        return self._norm(x) if self._norm_first else x


def _mean(values: Samples) -> np.float32:
    """Summed in the order of NumPy 1, which the reference tools run on. One last bit can grow to 1e-3."""
    return np.float32(sum(values[at : at + 8192].sum() for at in range(0, len(values), 8192)) / len(values))


def _standardised(wave: Samples) -> Tensor:
    centred = wave - _mean(wave)
    return torch.from_numpy(centred / np.float32(np.sqrt(float(_mean(centred * centred)) + 1e-7)))


class Mert:
    """MERT-v1-330M as MAD uses it: the maximum over time of its last layer, at 24 kHz."""

    def __init__(self, build: Builder) -> None:
        self._encoder = _Encoder(build, "", 1024, 24, norm_first=True)

    def prepare(self, signal: Samples) -> Tensor:
        """Resample as librosa does, and standardise, which makes MAD blind to level."""
        return _standardised(soxr.resample(signal, RATE, 24_000, "HQ"))

    def __call__(self, batch: Tensor) -> Tensor:
        """``(batch, samples)`` to ``(batch, 1, 1024)``."""
        return self._encoder(batch).amax(1, keepdim=True)


class Wav2Vec2Base:
    """wav2vec2-base-960h as fadtk uses it: every frame of its last layer, at 16 kHz."""

    def __init__(self, build: Builder) -> None:
        self._encoder = _Encoder(build, "wav2vec2.", 768, 12, norm_first=False)

    def prepare(self, signal: Samples) -> Tensor:
        """Resample, quantise and standardise."""
        return _standardised(as_16_bit(_TO_16K(torch.from_numpy(signal))).float().numpy())

    def __call__(self, batch: Tensor) -> Tensor:
        """``(batch, samples)`` to ``(batch, frames, 768)``."""
        return self._encoder(batch)
