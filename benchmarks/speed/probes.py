"""Seeded inputs for comparisons with the reference tools: weights, a signal, and sets of vectors."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file

from immersiveflow.core.audio import RATE, Samples
from immersiveflow.core.digest import seed_for

#: Tables that the reference tools compute, and that must stay as they made them.
FIXED = r"spectrogram_extractor|attn_mask$|relative_position_index$|num_batches_tracked$"
_NEVER_RUN = r"^text_|^audio_transform|^lm_head"
_WEIGHT_NORM = {
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}


def _draw(name: str, shape: Sequence[int]) -> torch.Tensor:
    """Nothing is left at 0 or 1, where a tensor put in the wrong place could pass unnoticed."""
    if re.search(f"{FIXED}|{_NEVER_RUN}", name):
        return torch.zeros(()).expand(*shape) if shape else torch.zeros(())
    if name.endswith("melW"):
        edges = np.geomspace(8, 320, shape[1] + 2) - 7
        bands = [
            np.interp(np.arange(shape[0]), edges[n : n + 3] + np.array([-1, 0, 1]), [0, 0.02, 0])
            for n in range(shape[1])
        ]
        return torch.tensor(np.stack(bands, axis=1), dtype=torch.float32)
    centre, reach = (0.0, 1.5 / np.sqrt(np.prod(shape[1:]))) if len(shape) > 1 else (0.0, 0.2)
    for pattern, drawn in {
        r"running_mean$": (-30, 10),
        r"running_var$": (400, 100),
        r"bias_table$": (0, 1),
        r"logit_scale$": (3, 0.2),
        r"original0$": (2, 0.5),
        r"(norm\d?|ln_\w|bn0)\.weight$": (1, 0.2),
    }.items():
        centre, reach = drawn if re.search(pattern, name) else (centre, reach)
    uniform = np.random.default_rng(seed_for(0, name)).random(tuple(shape), dtype=np.float32)
    return torch.from_numpy(np.asarray(uniform)).sub_(0.5).mul_(2 * reach).add_(centre)


def write_random_checkpoint(
    embedder: str,
    shapes: Mapping[str, Sequence[int]],
    path: Path,
    fixed: Mapping[str, torch.Tensor] | None = None,
) -> None:
    """Write random weights of the real names and shapes, wrapped as their authors save them."""
    state = {name: _draw(name, shape) for name, shape in shapes.items()} | dict(fixed or {})
    for new, old in _WEIGHT_NORM.items():
        state = {name.replace(new, old): tensor for name, tensor in state.items()}
    optimiser = {
        "state": {0: {"step": 9, "exp_avg": torch.ones(3)}},
        "param_groups": [{"lr": np.float64(1e-4)}],
    }
    training: dict[str, Any] = {"epoch": np.int64(15), "name": "random", "optimizer": optimiser}
    if path.suffix == ".safetensors":
        save_file({name: tensor.contiguous() for name, tensor in state.items()}, path)
    elif embedder.startswith("clap-laion"):
        state["text_branch.embeddings.position_ids"] = torch.arange(514)[None]
        wrapped = {f"module.{name}": tensor for name, tensor in state.items()}
        torch.save(training | {"state_dict": wrapped}, path, pickle_protocol=4)
    else:
        torch.save({"model": state} if embedder.startswith("msclap") else state, path)


def probe_signal(seconds: float) -> Samples:
    """A rising tone under bursts of noise, with a stretch of digital silence."""
    time = np.arange(round(seconds * RATE)) / RATE
    noise = np.random.default_rng(0).random(len(time)) - 0.5
    signal = 0.2 * np.sin(2 * np.pi * 200 * time * (1 + time)) + 0.3 * noise * np.exp(-12 * (time % 0.4))
    return np.where(np.abs(time - 1) < 0.2, 0, signal).astype(np.float32)


def probe_sets(clips: int, rows: int, width: int, seed: int) -> NDArray[np.float32]:
    """Two overlapping sets of embeddings, ``(2, clips, rows, width)``, each drawn round a few centres."""
    random = np.random.RandomState(seed)
    centres = random.standard_normal((6, width))[random.randint(6, size=(2, clips, 1))]
    sets = centres + random.standard_normal((2, clips, rows, width)) * np.geomspace(2, 0.1, width)
    sets[1] += 0.5 * random.standard_normal(width)
    return sets.astype(np.float32)
