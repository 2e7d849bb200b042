"""HTS-AT (Chen et al., 2022), the audio tower of both CLAPs: a Swin transformer on a folded log-mel image.

Attention is local, so a window that has seen nothing but digital silence holds what it holds for an
all-silent input. Such windows are copied, not computed; 45% of what FAD feeds in is padding.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.metrics.networks.layers import Block, Builder, Dense, Norm

#: Parts of a checkpoint that inference does without: fixed tables, and the classifier.
UNUSED = r"spectrogram_extractor|tscam_conv|\.head\.|attn_mask$|relative_position_index$|num_batches_tracked$"

_FFT, _MELS, _FRAMES, _PATCH, _WINDOW, _SIDE = 1024, 64, 1024, 4, 8, 64
_CPU_WINDOWS = 16  # at a time, so that activations stay in the processor's cache


def _tiles(grid: Tensor, size: int) -> Tensor:
    """``(..., side, side)`` as ``(..., tiles, size * size)``, row by row."""
    split: Tensor = grid.unflatten(-1, (-1, size)).unflatten(-3, (-1, size))
    return split.transpose(-3, -2).flatten(-2).flatten(-3, -2)


@dataclass(frozen=True)
class _Attention:
    """One Swin block. ``tokens`` lists each window's places, and ``bias`` its logit offsets."""

    block: Block
    tokens: Tensor
    bias: Tensor

    def __call__(self, x: Tensor, heard: Tensor, quiet: Tensor | None) -> tuple[Tensor, Tensor]:
        images, windows = heard[:, self.tokens].any(-1).nonzero().T
        rows = images[:, None] * x.shape[1] + self.tokens[windows]
        heard = heard.flatten().index_fill(0, rows.flatten(), True).view(heard.shape)
        out = torch.empty_like(x) if quiet is None or heard.all() else quiet.repeat(len(x), 1, 1)
        step = _CPU_WINDOWS if x.is_cpu else len(rows)
        for at in range(0, len(rows), step):
            places, kinds = rows[at : at + step].flatten().to(x.device), windows[at : at + step].to(x.device)
            gathered = x.flatten(0, 1).index_select(0, places).unflatten(0, (-1, _WINDOW**2))
            bias = self.bias if len(self.bias) == 1 else self.bias.index_select(0, kinds)
            out.flatten(0, 1).index_copy_(0, places, self.block(gathered, bias).flatten(0, 1))
        return out, heard


@dataclass(frozen=True)
class _Merge:
    """Each 2 x 2 tokens become one of twice the width."""

    tokens: Tensor
    norm: Norm
    reduce: Dense

    def __call__(self, x: Tensor, heard: Tensor, quiet: Tensor | None) -> tuple[Tensor, Tensor]:
        fours = x.index_select(1, self.tokens.flatten().to(x.device)).view(len(x), len(self.tokens), -1)
        return self.reduce(self.norm(fours)).float(), heard[:, self.tokens].any(-1)


def _attention(build: Builder, name: str, width: int, heads: int, side: int, shift: int) -> _Attention:
    block = Block(
        heads,
        build.norm(f"{name}.norm1", width),
        build.dense(f"{name}.attn.qkv", width, 3 * width),
        build.dense(f"{name}.attn.proj", width, width),
        build.norm(f"{name}.norm2", width),
        build.dense(f"{name}.mlp.fc1", width, 4 * width, gelu="none"),
        build.dense(f"{name}.mlp.fc2", 4 * width, width),
    )
    span, inner = 2 * _WINDOW - 1, torch.arange(_WINDOW**2)
    place = inner // _WINDOW * span + inner % _WINDOW
    table = build.take(f"{name}.attn.relative_position_bias_table", span**2, heads)
    bias = table[(place[:, None] - place + span**2 // 2).to(build.device)].permute(2, 0, 1)[None]
    tokens = _tiles(torch.arange(side**2).view(side, side).roll((-shift, -shift), (0, 1)), _WINDOW)
    if shift:  # tokens that wrapped round an edge do not attend to those that did not
        region = 2 * (tokens // side < shift) + (tokens % side < shift)
        bias = bias - 100.0 * (region[:, None, :, None] != region[:, None, None, :]).to(build.device)
    return _Attention(block, tokens, bias.to(build.dtype).contiguous())


class Htsat:
    """Waveforms ``(batch, samples)`` to embeddings ``(batch, 8 * width)``."""

    def __init__(self, build: Builder, name: str, hop: int, width: int, depths: Sequence[int]) -> None:
        self._hop, self._window = hop, torch.hann_window(_FFT).to(build.device)
        # The mel matrix is the checkpoint's: MS-CLAP's was made for another rate than it is fed.
        self._mel = build.take(f"{name}.logmel_extractor.melW", _FFT // 2 + 1, _MELS)
        statistics = ("running_mean", "running_var", "weight", "bias")
        self._batch_norm = [build.take(f"{name}.bn0.{part}", _MELS) for part in statistics]
        self._patch = Dense(
            build.take(f"{name}.patch_embed.proj.weight", width, 1, _PATCH, _PATCH).flatten(1),
            build.take(f"{name}.patch_embed.proj.bias", width),
        )
        self._patch_norm = build.norm(f"{name}.patch_embed.norm", width)
        self._steps: list[_Attention | _Merge] = []
        for stage, depth in enumerate(depths):
            layer, wide, side = f"{name}.layers.{stage}", width << stage, _SIDE >> stage
            for index in range(depth):
                shift = _WINDOW // 2 if index % 2 and side > _WINDOW else 0
                self._steps.append(
                    _attention(build, f"{layer}.blocks.{index}", wide, 4 << stage, side, shift)
                )
            if side > _WINDOW:
                fours = _tiles(torch.arange(side**2).view(side, side), 2)[:, [0, 2, 1, 3]]
                reduce = build.dense(f"{layer}.downsample.reduction", 4 * wide, 2 * wide, bias=False)
                self._steps.append(_Merge(fours, build.norm(f"{layer}.downsample.norm", 4 * wide), reduce))
        self._norm = build.norm(f"{name}.norm", 8 * width)
        self._silence: dict[int, list[Tensor]] = {}

    def __call__(self, waves: Tensor) -> Tensor:
        """Embed waveforms of at most 1024 hops."""
        patches = self._patches(waves)
        heard, quiet = torch.ones(patches.shape[:2], dtype=torch.bool), None
        if waves.is_cpu:
            if waves.shape[1] not in self._silence:
                silent = self._patches(torch.zeros_like(waves[:1]))
                self._silence[waves.shape[1]] = [silent, *self._states(silent, heard[:1], None)]
            silent, *quiet = self._silence[waves.shape[1]]
            heard = (patches != silent).any(-1)
        for x in self._states(patches, heard, quiet):
            last = x
        return self._norm(last).mean(1)

    def _patches(self, waves: Tensor) -> Tensor:
        pieces = waves.split(1 if waves.is_cpu else len(waves))
        spectra = (
            torch.stft(piece, _FFT, self._hop, window=self._window, return_complex=True).mT
            for piece in pieces
        )
        mel = torch.cat(
            [(spectrum.real.square() + spectrum.imag.square()) @ self._mel for spectrum in spectra]
        )
        mean, variance, weight, bias = self._batch_norm
        levels = (10 * mel.clamp(min=1e-10).log10() - mean) * (weight / (variance + 1e-5).sqrt()) + bias
        stretched = functional.interpolate(
            levels[:, None], (_FRAMES, _MELS), mode="bicubic", align_corners=True
        )
        strips = stretched.view(len(waves), -1, _SIDE * _PATCH, _MELS).mT
        return _tiles(strips.flatten(1, 2), _PATCH)

    def _states(self, patches: Tensor, heard: Tensor, quiet: list[Tensor] | None) -> Iterator[Tensor]:
        """The tokens after each step. ``heard``, on the CPU, marks those that differ from ``quiet``."""
        x = self._patch_norm(self._patch(patches))
        for index, step in enumerate(self._steps):
            x, heard = step(x, heard, quiet[index] if quiet else None)
            yield x
