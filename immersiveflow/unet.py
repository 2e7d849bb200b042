"""A velocity field for the mask codec: a U-Net over frames and bands, with attention at its coarsest level.

Its convolutions share their weights across bands, so it learns from far less music than a transformer does.
The U-Net reads only the stereo, and estimates the mean of the latent. At t = 0 the ideal velocity is that
mean less the noise, so one Euler step gives the mean. A small second network reads the noisy latent and
corrects the velocity at later times.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from immersiveflow.codecs.bands import BANDS
from immersiveflow.dit import Attention, mlp, sinusoids, zero_linear

_CHANNELS = (32, 64, 96)  # at each level; a level has half as many frames and bands as the one before
_COARSEST = 2 ** (len(_CHANNELS) - 1)
_CORRECTOR = 16


class _Convolution(nn.Linear):
    """A 3 x 3 convolution on ``(batch, frames, bands, channels)``, whose weight is a matrix as Muon needs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(9 * inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.view(self.out_features, 3, 3, -1).permute(0, 3, 1, 2)
        return functional.conv2d(x.permute(0, 3, 1, 2), kernel, self.bias, padding=1).permute(0, 2, 3, 1)


class _Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(_Convolution(channels, channels), nn.ReLU(), _Convolution(channels, channels))

    def forward(self, x: Tensor) -> Tensor:
        first, activation, second = self
        change: Tensor = second(activation(first(x)))
        return x + change


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.attention, self.feed_forward = Attention(width, heads), mlp(width, 2 * width, width)

    def forward(self, x: Tensor, turn: tuple[Tensor, Tensor]) -> Tensor:
        normalised = functional.layer_norm(x, x.shape[-1:])
        x = torch.add(x, self.attention(normalised, normalised, turn))
        change: Tensor = self.feed_forward(functional.layer_norm(x, x.shape[-1:]))
        return x + change


def _merged(x: Tensor) -> Tensor:
    """Join each 2 x 2 patch of frames and bands into one place with four times the channels."""
    patches = torch.unflatten(torch.unflatten(x, 2, (-1, 2)), 1, (-1, 2))
    return patches.transpose(2, 3).flatten(3)


def _split(x: Tensor) -> Tensor:
    """Undo `_merged`."""
    return torch.unflatten(x, 3, (2, 2, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)


def _by_band(x: Tensor) -> Tensor:
    """Reshape ``(batch, frames, parts * bands)`` to ``(batch, frames, bands, parts)``."""
    return torch.unflatten(x, -1, (-1, BANDS)).transpose(2, 3)


class UNet(nn.Module):
    """The velocity ``v(z_t, t, condition)``.

    Parameters
    ----------
    features, given
        The numbers in a frame of the latent and of the stereo's features. Both are multiples of 32.
    styles
        The length of the one-hot style that follows the stereo's features in the condition.
    width, blocks, heads
        The size of the transformer at the coarsest level.
    """

    def __init__(self, features: int, given: int, styles: int, width: int, blocks: int, heads: int) -> None:
        super().__init__()
        self.given, self.head_width = given, width // heads
        fine, coarse, speakers = _CHANNELS[0], _CHANNELS[-1] * BANDS // _COARSEST, features // BANDS
        steps = list(pairwise(_CHANNELS))
        self.embed = nn.Linear(given // BANDS, 2 * fine)
        self.band = nn.Parameter(torch.zeros(1, BANDS, 2 * fine))
        self.narrow = _Convolution(2 * fine, fine)
        self.down = nn.ModuleList(nn.Sequential(nn.Linear(4 * a, b), _Residual(b)) for a, b in steps)
        self.to_tokens, self.from_tokens = nn.Linear(coarse, width), nn.Linear(width, coarse)
        self.blocks = nn.ModuleList(_Block(width, heads) for _ in range(blocks))
        self.up = nn.ModuleList(nn.Sequential(_Residual(b), nn.Linear(b, 4 * a)) for a, b in steps[::-1])
        # The style enters last, so that everything before it learns from the mixes of every style.
        self.widen = _Convolution(fine, 2 * fine)
        self.style = nn.Parameter(torch.zeros(1, styles, 2 * fine))
        self.mean = nn.Sequential(
            nn.ReLU(), nn.Linear(2 * fine, fine), nn.ReLU(), zero_linear(fine, speakers)
        )
        self.time = mlp(1, 32, _CORRECTOR + speakers)
        self.read, self.correct = _Convolution(2 * speakers, _CORRECTOR), zero_linear(_CORRECTOR, speakers)

    def _mean(self, condition: Tensor) -> Tensor:
        """Estimate the latent's mean, as ``(batch, frames, bands, speakers)``."""
        frames, style = condition.shape[1], condition[:, :1, self.given :]
        stereo = functional.pad(condition[..., : self.given], (0, 0, 0, -frames % _COARSEST))
        x = self.embed(_by_band(stereo).contiguous())
        levels = [self.narrow(functional.relu(x + self.band.to(x.dtype)))]
        for down in self.down:
            levels.append(down(_merged(levels[-1])))
        tokens = self.to_tokens(levels[-1].flatten(2)).float()
        turn = sinusoids(torch.arange(tokens.shape[1], device=tokens.device), self.head_width // 2)
        for block in self.blocks:
            tokens = block(tokens, turn)
        x = levels.pop()
        x = x + self.from_tokens(functional.layer_norm(tokens, tokens.shape[-1:])).view(x.shape)
        for up in self.up:
            x = levels.pop() + _split(up(x))
        mean: Tensor = self.mean(self.widen(x) + (style @ self.style[0])[:, None])
        return mean[:, :frames].float()

    def forward(self, z_t: Tensor, t: Tensor, condition: Tensor) -> Tensor:
        """Return the velocity at ``z_t``, ``(batch, frames, features)``, and times ``t``, ``(batch,)``."""
        mean, t = self._mean(condition), t[:, None, None, None]
        offset = _by_band(z_t) - t * mean  # from the path that leads to the mean
        shift, gain = self.time(4 * t - 2).split([_CORRECTOR, mean.shape[-1]], -1)
        hidden = functional.relu(self.read(torch.cat([offset, mean], -1).detach()) + shift)
        velocity: Tensor = mean + (t * gain - 1) * offset + t * self.correct(hidden)
        return velocity.transpose(2, 3).flatten(2)
