"""The SongGeneration VAE (an Oobleck) and BigVGAN v2, built from their authors' checkpoints for inference.

Every name and shape is checked. Only the base width is read from the file, so that tests can use narrow ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from scipy.signal import firwin
from torch import Tensor
from torch.nn import functional

from immersiveflow.core.audio import Samples
from immersiveflow.devices import turn_on
from immersiveflow.tensors import Tensors

#: From ``(batch, channels, time)`` to the same.
Layer = Callable[[Tensor], Tensor]

_DILATIONS = {"vae": (1, 3, 9), "bigvgan": (1, 3, 5)}
_VAE_STRIDES, _VAE_WIDTHS, _VAE_LATENT = (2, 4, 4, 6, 10), (1, 1, 2, 4, 8, 16), 64
_BIGVGAN_STRIDES, _BIGVGAN_KERNELS, _MEL_BANDS = (8, 4, 2, 2, 2, 2), (3, 7, 11), 128


def _chain(*layers: Layer) -> Layer:
    return lambda x: reduce(lambda value, layer: layer(value), layers, x)


def _residual(*layers: Layer) -> Layer:
    branch = _chain(*layers)
    return lambda x: branch(x).add_(x)


def _mean(*branches: Layer) -> Layer:
    return lambda x: reduce(torch.add, (branch(x) for branch in branches)) / len(branches)


@dataclass(frozen=True)
class _Parts:
    """The layers that both networks are made of."""

    tensors: Tensors
    device: str

    def _take(self, name: str, *shape: int) -> Tensor:
        return self.tensors.take(name, *shape).to(self.device)

    def _weight(self, name: str, *shape: int) -> Tensor:
        """Return a kernel with its weight norm folded in, which is by the first axis even if transposed."""
        if f"{name}.weight" in self.tensors:
            return self._take(f"{name}.weight", *shape)
        direction = self._take(f"{name}.weight_v", *shape)
        return torch._weight_norm(direction, self._take(f"{name}.weight_g", shape[0], 1, 1))

    def conv(
        self, name: str, inputs: int, outputs: int, size: int, dilation: int = 1, bias: bool = True
    ) -> Layer:
        return partial(
            functional.conv1d,
            weight=self._weight(name, outputs, inputs, size),
            bias=self._take(f"{name}.bias", outputs) if bias else None,
            padding=dilation * (size // 2),
            dilation=dilation,
        )

    def strided(self, name: str, inputs: int, outputs: int, stride: int, up: bool) -> Layer:
        return partial(
            functional.conv_transpose1d if up else functional.conv1d,
            weight=self._weight(name, *((inputs, outputs) if up else (outputs, inputs)), 2 * stride),
            bias=self._take(f"{name}.bias", outputs),
            stride=stride,
            padding=stride // 2,
        )

    def snake(self, name: str, width: int) -> Layer:
        alpha, beta = (self._take(f"{name}.{part}", width).exp()[:, None] for part in ("alpha", "beta"))
        gain = 1 / (beta + 1e-9)
        return lambda x: (x * alpha).sin_().square_().mul_(gain).add_(x)


def _vae(parts: _Parts) -> dict[str, Layer]:
    widths = [parts.tensors.length("encoder.layers.0.bias") * factor for factor in _VAE_WIDTHS]
    stages = list(zip(pairwise(widths), _VAE_STRIDES, strict=True))

    def units(block: str, first: int, width: int) -> list[Layer]:
        return [
            _residual(
                parts.snake(f"{block}.{number}.layers.0", width),
                parts.conv(f"{block}.{number}.layers.1", width, width, 7, dilation),
                parts.snake(f"{block}.{number}.layers.2", width),
                parts.conv(f"{block}.{number}.layers.3", width, width, 1),
            )
            for number, dilation in enumerate(_DILATIONS["vae"], first)
        ]

    def posterior(x: Tensor) -> Tensor:
        mean, scale = x.chunk(2, dim=1)
        return torch.cat([mean, functional.softplus(scale) + 1e-4], dim=1)

    encoder = [lambda x: x.expand(-1, 2, -1), parts.conv("encoder.layers.0", 2, widths[0], 7)]
    decoder = [parts.conv("decoder.layers.0", _VAE_LATENT, widths[-1], 7)]
    for number, ((narrow, wide), stride) in enumerate(stages, 1):
        block = f"encoder.layers.{number}.layers"
        encoder += units(block, 0, narrow)
        encoder += parts.snake(f"{block}.3", narrow), parts.strided(f"{block}.4", narrow, wide, stride, False)
    for number, ((narrow, wide), stride) in enumerate(reversed(stages), 1):
        block = f"decoder.layers.{number}.layers"
        decoder += parts.snake(f"{block}.0", wide), parts.strided(f"{block}.1", wide, narrow, stride, True)
        decoder += units(block, 2, narrow)
    return {
        "encoder": _chain(
            *encoder,
            parts.snake("encoder.layers.6", widths[-1]),
            parts.conv("encoder.layers.7", widths[-1], 2 * _VAE_LATENT, 3),
            posterior,
        ),
        "decoder": _chain(
            *decoder,
            parts.snake("decoder.layers.6", widths[0]),
            parts.conv("decoder.layers.7", widths[0], 2, 7, bias=False),
            lambda x: x.mean(dim=1, keepdim=True),
        ),
    }


def _bigvgan(parts: _Parts) -> dict[str, Layer]:
    taps = torch.tensor(firwin(12, 0.5, window=("kaiser", 4.6638)), dtype=torch.float32, device=parts.device)

    def activation(name: str, width: int) -> Layer:
        """Return a snake activation that runs at twice the rate, to avoid aliasing."""
        lowpass = taps.repeat(width, 1, 1)
        return _chain(
            partial(functional.pad, pad=(5, 5), mode="replicate"),
            lambda x: functional.conv_transpose1d(x, 2 * lowpass, stride=2, groups=width)[..., 15:-15],
            parts.snake(f"{name}.act", width),
            partial(functional.pad, pad=(5, 6), mode="replicate"),
            partial(functional.conv1d, weight=lowpass, stride=2, groups=width),
        )

    def block(name: str, width: int, size: int) -> Layer:
        return _chain(
            *(
                _residual(
                    activation(f"{name}.activations.{2 * number}", width),
                    parts.conv(f"{name}.convs1.{number}", width, width, size, dilation),
                    activation(f"{name}.activations.{2 * number + 1}", width),
                    parts.conv(f"{name}.convs2.{number}", width, width, size),
                )
                for number, dilation in enumerate(_DILATIONS["bigvgan"])
            )
        )

    width = parts.tensors.length("conv_pre.bias")
    layers = [parts.conv("conv_pre", _MEL_BANDS, width, 7)]
    for stage, stride in enumerate(_BIGVGAN_STRIDES):
        layers.append(parts.strided(f"ups.{stage}.0", width, width := width // 2, stride, True))
        sizes = enumerate(_BIGVGAN_KERNELS, len(_BIGVGAN_KERNELS) * stage)
        layers.append(_mean(*(block(f"resblocks.{number}", width, size) for number, size in sizes)))
    layers += activation("activation_post", width), parts.conv("conv_post", width, 1, 7, bias=False)
    return {"decoder": _chain(*layers, lambda x: x.clamp(-1, 1))}


_NETWORKS = {"SongGeneration VAE": (_vae, "state_dict"), "BigVGAN vocoder": (_bigvgan, "generator")}


def load(name: str, path: Path, device: str) -> dict[str, Layer]:
    """Load a network's ``decoder``, and its ``encoder`` if any. The device ``meta`` only checks the file."""
    build, section = _NETWORKS[name]
    tensors = Tensors(path, section)
    layers = build(_Parts(tensors, device))
    tensors.finish(r"\.filter$")  # every one is the fixed filter above
    return layers


def apply(layer: Layer, channel: Samples, device: str) -> Samples:
    """Run a network on one ``(features, time)`` array, in float32 and never TF32."""
    with turn_on(device), torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return layer(torch.from_numpy(np.ascontiguousarray(channel))[None].to(device))[0].cpu().numpy()
