"""The velocity field: a diffusion transformer with one token a frame, conditioned frame by frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_TIME_FEATURES = 256
_BASE = 10_000.0


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    """Return a linear layer that starts at zero."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Return two linear layers with a GELU between them."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def sinusoids(positions: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return cosines and sines at ``count`` frequencies, in float32."""
    angles = positions[:, None] * _BASE ** (-torch.arange(count, device=positions.device) / count)
    return angles.cos(), angles.sin()


def _modulated(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, functional.layer_norm(x, x.shape[-1:]), 1 + scale)


class Attention(nn.Module):
    """Attention with normalised queries and keys, both rotated by their frame's number."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)
        self.sharpness = nn.Parameter(torch.ones(heads, 1, 1))

    def forward(self, x: Tensor, context: Tensor, turn: tuple[Tensor, Tensor]) -> Tensor:
        """Let ``x`` attend to ``context``. ``turn`` is the `sinusoids` of the frames' numbers."""
        q, k, v = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(x), *self.key_value(context).chunk(2, -1))
        )

        def rotated(part: Tensor) -> Tensor:
            (one, two), (cos, sin) = functional.rms_norm(part, part.shape[-1:]).chunk(2, -1), turn
            return torch.cat([one * cos - two * sin, one * sin + two * cos], -1)

        q, k = (rotated(q) * self.sharpness).to(v.dtype), rotated(k).to(v.dtype)
        mixed: Tensor = self.out(functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return mixed


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.offsets = nn.Parameter(torch.zeros(9, width))
        self.film = zero_linear(width, 2 * width)
        self.self_attention, self.cross_attention = Attention(width, heads), Attention(width, heads)
        self.feed_forward = mlp(width, 4 * width, width)

    def forward(self, x: Tensor, tokens: Tensor, by_time: Tensor, turn: tuple[Tensor, Tensor]) -> Tensor:
        m = (by_time + self.offsets).split(1, dim=1)  # a shift, a scale and a gate for each sublayer
        shift, scale = self.film(tokens).chunk(2, -1)
        h = torch.addcmul(shift, _modulated(x, m[0], m[1]), 1 + scale)
        x = torch.addcmul(x, m[2], self.self_attention(h, h, turn))
        x = torch.addcmul(x, m[5], self.cross_attention(_modulated(x, m[3], m[4]), tokens, turn))
        return torch.addcmul(x, m[8], self.feed_forward(_modulated(x, m[6], m[7])))


class DiT(nn.Module):
    """The velocity ``v(z_t, t, condition)``. A frame has ``features`` latents and ``given`` conditions."""

    def __init__(self, features: int, given: int, width: int, blocks: int, heads: int) -> None:
        super().__init__()
        self.head_width = width // heads
        self.embed, self.condition = nn.Linear(features, width), mlp(given, width, width)
        self.time = nn.Sequential(mlp(_TIME_FEATURES, width, width), nn.SiLU())
        self.by_time, self.head_by_time = zero_linear(width, 9 * width), zero_linear(width, 2 * width)
        self.blocks = nn.ModuleList(_Block(width, heads) for _ in range(blocks))
        self.head = zero_linear(width, features)
        # A token wider than the model cannot pass through it, so its noise could never be cancelled.
        self.skip = zero_linear(width, features)

    def forward(self, z_t: Tensor, t: Tensor, condition: Tensor) -> Tensor:
        """Return the velocity at ``z_t``, ``(batch, frames, features)``, and times ``t``, ``(batch,)``."""
        time = self.time(torch.cat(sinusoids(1000 * t, _TIME_FEATURES // 2), -1))[:, None]
        turn = sinusoids(torch.arange(z_t.shape[1], device=z_t.device), self.head_width // 2)
        tokens, by_time = self.condition(condition), self.by_time(time).view(len(t), 9, -1)
        # Near t = 0, z_t is only noise, which would drown the condition.
        x = (self.embed(t[:, None, None] * z_t) + tokens).float()
        for block in self.blocks:
            x = block(x, tokens, by_time, turn)
        x = self.head(_modulated(x, *self.head_by_time(time).chunk(2, -1)))
        return torch.addcmul(x.float(), self.skip(time).float() - 1, z_t)
