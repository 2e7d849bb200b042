"""The layers that the networks share, on the fastest exact matrix product at hand."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from immersiveflow.devices import has_avx512
from immersiveflow.tensors import Tensors

Gelu = Literal["none", "tanh"]  # torch's names for the exact form and for GPT-2's


def convolves(weight: Tensor) -> bool:
    """Tell whether `product` is faster with this weight than torch's own matrix product."""
    return weight.is_cpu and weight.dtype == torch.float32 and has_avx512()


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return ``x @ weight.T + bias``.

    torch gives float32 products to MKL, which leaves AVX-512 unused on AMD processors, but convolutions to
    oneDNN, which uses it. So with AVX-512 the product is written as a 1 x 1 convolution, twice as fast.
    """
    if not convolves(weight):
        return functional.linear(x, weight, bias)
    # The dilation changes nothing in a 1 x 1 kernel, but without it one thread's work goes to MKL.
    image = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    out = functional.conv2d(image, weight[:, :, None, None], bias, dilation=2)
    return out.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Dense(nn.Module):
    """`product` in the weight's precision, and then perhaps a GELU."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, gelu: Gelu | None = None) -> None:
        super().__init__()
        self._weight, self._bias, self._gelu = weight.contiguous(), bias, gelu

    def forward(self, x: Tensor) -> Tensor:
        """Apply it to the last axis."""
        out = product(x.to(self._weight.dtype), self._weight, self._bias)
        return functional.gelu(out, approximate=self._gelu) if self._gelu else out


@dataclass(frozen=True)
class Norm:
    """Layer normalisation, always in float32."""

    weight: Tensor
    bias: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        """Apply it to the last axis."""
        return functional.layer_norm(x.float(), self.weight.shape, self.weight, self.bias)


@dataclass(frozen=True)
class Builder:
    """Makes layers from a checkpoint, on a device. ``dtype`` is that of the matrix products."""

    tensors: Tensors
    device: torch.device
    dtype: torch.dtype

    def take(self, name: str, *shape: int) -> Tensor:
        """A float32 tensor on the device."""
        return self.tensors.take(name, *shape).to(self.device, copy=True)

    def dense_of(self, weight: Tensor, bias: Tensor | None = None, gelu: Gelu | None = None) -> Dense:
        """A layer from tensors that were taken."""
        return Dense(weight.to(self.dtype), None if bias is None else bias.to(self.dtype), gelu)

    def dense(
        self, name: str, inputs: int, outputs: int, gelu: Gelu | None = None, bias: bool = True
    ) -> Dense:
        """The layer stored as ``name.weight`` and ``name.bias``."""
        weight = self.take(f"{name}.weight", outputs, inputs)
        return self.dense_of(weight, self.take(f"{name}.bias", outputs) if bias else None, gelu)

    def norm(self, name: str, width: int) -> Norm:
        """The normalisation stored as ``name.weight`` and ``name.bias``."""
        return Norm(self.take(f"{name}.weight", width), self.take(f"{name}.bias", width))


@dataclass(frozen=True)
class Block:
    """Self-attention and a feed-forward layer, each on a float32 residual path."""

    heads: int
    attention_norm: Norm
    qkv: Dense
    merge: Dense
    feed_norm: Norm
    widen: Dense
    narrow: Dense
    norm_first: bool = True

    def __call__(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """``(batch, tokens, width)`` to the same. ``bias`` is added to the attention logits."""
        if self.norm_first:
            x = x + self._attend(self.attention_norm(x), bias)
            return x.add_(self.narrow(self.widen(self.feed_norm(x))))
        x = self.attention_norm(x + self._attend(x, bias))
        return self.feed_norm(x + self.narrow(self.widen(x)))

    def _attend(self, x: Tensor, bias: Tensor | None) -> Tensor:
        query, key, value = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, bias)
        return self.merge.forward(attended.transpose(1, 2).flatten(2))
