"""wav2vec 2.0 (Baevski et al., 2020) and MERT (Li et al., 2024), as the classes of transformers.

MERT-v1-330M is a HuBERT, so none of its authors' code is needed. The weights are read by our own strict
loader. MERT's matrix products are exchanged for `product`, which is twice as fast on AMD processors. In
float32 wav2vec 2.0 keeps torch's own: its trained weights magnify another order of rounding to 7e-4.
"""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
import soxr
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize
from transformers import (
    AttentionInterface,
    HubertConfig,
    HubertModel,
    Wav2Vec2Config,
    Wav2Vec2FeatureExtractor,
    Wav2Vec2Model,
)

from benchmarks.metrics.networks.layers import Builder, convolves, product
from benchmarks.metrics.networks.network import as_16_bit
from benchmarks.metrics.networks.sinc import Resampler, kaiser
from immersiveflow.core.audio import RATE, Samples

_TO_16K = Resampler(16_000, zeros=64, rolloff=0.9475937167399596, window=kaiser)
# torch has renamed the two parts of a weight norm since these checkpoints were saved.
_OLD_NAMES = {
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}
_HOP, _REACH = 64, 79  # of one frame, in outputs of the first convolution
_CPU_FRAMES = 128
_QUERIES = 1024  # at a time, so that memory grows with the length and not with its square
_FEW_THREADS = threading.Semaphore(4)  # the convolutions hold 200 MB a clip, for a sixth of its time


class _FrontEnd(nn.Module):
    """The model's own convolutions. After the first, they take a piece that fits the processor's cache."""

    def __init__(self, layers: nn.ModuleList, dtype: torch.dtype) -> None:
        super().__init__()
        self.first, self.later, self.dtype = layers[0], nn.Sequential(*layers[1:]).to(dtype), dtype

    def forward(self, waves: Tensor) -> Tensor:
        with _FEW_THREADS:
            x = self.first(waves[:, None])
            step = _HOP * _CPU_FRAMES if x.is_cpu else x.shape[2]
            pieces = (
                x[..., at : at + step + _REACH - _HOP] for at in range(0, x.shape[2] - _REACH + 1, step)
            )
            return torch.cat([self.later(piece.to(self.dtype)) for piece in pieces], 2).float()


def _attention(
    _: nn.Module, query: Tensor, key: Tensor, value: Tensor, *__: Any, scaling: float, **___: Any
) -> tuple[Tensor, None]:
    """Attend with no mask, from ``(batch, heads, frames, width)`` to ``(batch, frames, heads, width)``."""
    if not convolves(key):
        return functional.scaled_dot_product_attention(query, key, value, scale=scaling).transpose(1, 2), None
    heads = [
        torch.cat([product(product(some, keys).softmax(-1), values.T) for some in queries.split(_QUERIES)])
        for queries, keys, values in zip(
            *(x.flatten(0, 1) for x in (query * scaling, key, value)), strict=True
        )
    ]
    return torch.stack(heads).view(query.shape).transpose(1, 2), None


AttentionInterface.register(__name__, _attention)


def _loaded(kind: Any, config: Any, build: Builder, prefix: str = "", torchs_products: bool = False) -> Any:
    """Return a model with the checkpoint's weights. Its norms and residual path stay in float32."""
    config.mask_time_prob = 0  # which only training uses, and which would add a parameter
    with torch.device("meta"):
        model = kind(config).eval()
    state = {}
    for name, empty in model.state_dict().items():
        stored = prefix + name
        if stored not in build.tensors:
            for new, old in _OLD_NAMES.items():
                stored = stored.replace(new, old)
        state[name] = build.take(stored, *empty.shape)
    build.tensors.finish(r"masked_spec_embed$|^lm_head\.")
    model.load_state_dict(state, assign=True)
    model.requires_grad_(False)

    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear) and not torchs_products:
            model.set_submodule(name, build.dense_of(layer.weight, layer.bias))
    model.feature_extractor = _FrontEnd(model.feature_extractor.conv_layers, build.dtype)
    model.feature_projection.register_forward_hook(lambda _, __, out: _as_float32(out))
    position = model.encoder.pos_conv_embed.conv
    parametrize.remove_parametrizations(position, "weight").to(build.dtype)
    position.register_forward_pre_hook(lambda _, inputs: inputs[0].to(build.dtype))
    return model


def _as_float32(out: Tensor | tuple[Tensor, ...]) -> Tensor | tuple[Tensor, ...]:
    return out.float() if isinstance(out, Tensor) else tuple(each.float() for each in out)


class _Preprocessor(Wav2Vec2FeatureExtractor):  # type: ignore[misc]
    """The preprocessor of transformers, which sums as it does under NumPy 1, where the reference tools run.

    Trained wav2vec 2.0 magnifies the last bit of its input to nearly 1e-3 of an embedding.
    """

    @staticmethod
    def zero_mean_unit_var_norm(input_values: Any, *_: Any, **__: Any) -> list[Any]:
        def mean(values: Samples) -> np.float32:
            sums = (values[at : at + 8192].sum() for at in range(0, len(values), 8192))
            return np.float32(sum(sums) / len(values))

        centred = (wave - mean(wave) for wave in input_values)
        return [wave / np.float32(np.sqrt(float(mean(wave * wave)) + 1e-7)) for wave in centred]

    def prepared(self, wave: Samples) -> Tensor:
        return torch.from_numpy(self(wave, sampling_rate=self.sampling_rate)["input_values"][0])


class Mert:
    """MERT-v1-330M as MAD uses it: the maximum over time of its last layer, at 24 kHz.

    ``preprocessor`` is the content of the model's ``preprocessor_config.json``.
    """

    def __init__(self, build: Builder, preprocessor: Mapping[str, Any]) -> None:
        config = HubertConfig(
            hidden_size=1024,
            num_hidden_layers=24,
            num_attention_heads=16,
            intermediate_size=4096,
            do_stable_layer_norm=True,
            attn_implementation=__name__,
        )
        self._model, self._preprocessor = _loaded(HubertModel, config, build), _Preprocessor(**preprocessor)

    def prepare(self, signal: Samples) -> Tensor:
        """Resample as librosa does, and standardise if the preprocessor says so."""
        return self._preprocessor.prepared(soxr.resample(signal, RATE, 24_000, "HQ"))

    def __call__(self, batch: Tensor) -> Tensor:
        """Embed ``(batch, samples)`` as ``(batch, 1, 1024)``."""
        states: Tensor = self._model(batch).last_hidden_state
        return states.amax(1, keepdim=True)


class Wav2Vec2Base:
    """wav2vec2-base-960h as fadtk uses it: every frame of its last layer, at 16 kHz."""

    def __init__(self, build: Builder, preprocessor: Mapping[str, Any]) -> None:
        self._model = _loaded(
            Wav2Vec2Model, Wav2Vec2Config(), build, "wav2vec2.", build.dtype == torch.float32
        )
        self._preprocessor = _Preprocessor(**preprocessor)

    def prepare(self, signal: Samples) -> Tensor:
        """Resample and quantise as fadtk does, and standardise if the preprocessor says so."""
        return self._preprocessor.prepared(as_16_bit(_TO_16K(torch.from_numpy(signal))).float().numpy())

    def __call__(self, batch: Tensor) -> Tensor:
        """Embed ``(batch, samples)`` as ``(batch, frames, 768)``."""
        states: Tensor = self._model(batch).last_hidden_state
        return states
