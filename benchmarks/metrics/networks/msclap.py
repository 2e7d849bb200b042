"""MS-CLAP 2023 (Elizalde et al.) as PAM uses it: 7 s chunks against two opposed prompts."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.metrics.networks import htsat
from benchmarks.metrics.networks.layers import Block, Builder, Dense, Gelu
from benchmarks.metrics.networks.sinc import Resampler, hann
from immersiveflow.core.audio import Samples

# GPT-2's tokens for "the sound is clear and clean." and "the sound is noisy and with artifacts.",
# each followed by a space and the end-of-text token.
_PROMPTS = (
    (1169, 2128, 318, 1598, 290, 3424, 13, 220, 50256),
    (1169, 2128, 318, 31210, 290, 351, 20316, 13, 220, 50256),
)
_RESAMPLE = Resampler(44_100, zeros=6, rolloff=0.99, window=hann)
_CHUNK = 7 * _RESAMPLE.rate
_WIDTH, _JOINT = 768, 1024


class _Projection:
    """From either tower to unit vectors in the joint space."""

    def __init__(self, build: Builder, name: str) -> None:
        self._first = Dense(build.take(f"{name}.linear1.weight", _JOINT, _WIDTH))
        self._second = Dense(build.take(f"{name}.linear2.weight", _JOINT, _JOINT))
        self._norm = build.norm(f"{name}.layer_norm", _JOINT)

    def __call__(self, x: Tensor) -> Tensor:
        first = self._first(x)
        return functional.normalize(self._norm(first + self._second(functional.gelu(first))), dim=-1)


def _prompt_states(build: Builder, name: str) -> Tensor:
    """GPT-2's last state for each prompt, in float32. Each block is dropped once it has been used."""

    def dense(layer: str, inputs: int, outputs: int, gelu: Gelu | None = None) -> Dense:
        return Dense(
            build.take(f"{layer}.weight", inputs, outputs).T, build.take(f"{layer}.bias", outputs), gelu
        )

    length = max(map(len, _PROMPTS))
    tokens = torch.tensor([[*prompt, *[0] * (length - len(prompt))] for prompt in _PROMPTS])
    x = build.tensors.take(f"{name}.wte.weight", 50257, _WIDTH)[tokens].to(build.device)
    x += build.take(f"{name}.wpe.weight", 1024, _WIDTH)[:length]
    causal = torch.full((length, length), -math.inf).triu(1).to(build.device)
    for layer in (f"{name}.h.{index}" for index in range(12)):
        x = Block(
            12,
            build.norm(f"{layer}.ln_1", _WIDTH),
            dense(f"{layer}.attn.c_attn", _WIDTH, 3 * _WIDTH),
            dense(f"{layer}.attn.c_proj", _WIDTH, _WIDTH),
            build.norm(f"{layer}.ln_2", _WIDTH),
            dense(f"{layer}.mlp.c_fc", _WIDTH, 4 * _WIDTH, "tanh"),
            dense(f"{layer}.mlp.c_proj", 4 * _WIDTH, _WIDTH),
        )(x, causal)
    last = torch.stack([states[len(prompt) - 1] for states, prompt in zip(x, _PROMPTS, strict=True)])
    return build.norm(f"{name}.ln_f", _WIDTH)(last)


class MsClap:
    """For each chunk, the probability of the prompt "the sound is clear and clean"."""

    def __init__(self, build: Builder) -> None:
        self._tower = htsat.Htsat(build, "audio_encoder.base.htsat", 320, 96, (2, 2, 6, 2))
        self._project = _Projection(build, "audio_encoder.projection")
        prompts = _Projection(build, "caption_encoder.projection")(
            _prompt_states(build, "caption_encoder.base")
        )
        self._prompts = build.take("logit_scale").exp() * prompts
        build.tensors.finish(rf"{htsat.UNUSED}|\.attn\.(masked_)?bias$")

    def prepare(self, signal: Samples) -> Tensor:
        """Whole chunks, and the last 7 s if anything remains. A shorter signal is repeated."""
        wave = _RESAMPLE(torch.from_numpy(signal))
        if len(wave) < _CHUNK:
            return wave.repeat(math.ceil(_CHUNK / len(wave)))[None, :_CHUNK]
        starts = (min(start, len(wave) - _CHUNK) for start in range(0, len(wave), _CHUNK))
        return torch.stack([wave[start : start + _CHUNK] for start in starts])

    def __call__(self, batch: Tensor) -> Tensor:
        """``(batch, chunks, samples)`` to ``(batch, chunks, 1)``."""
        logits = self._project(self._tower(batch.flatten(0, 1))) @ self._prompts.T
        return logits.softmax(-1)[:, 0].view(len(batch), -1, 1)
