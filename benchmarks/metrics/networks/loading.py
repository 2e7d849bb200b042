"""From an embedder's name and file to a network that is ready on a device."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from benchmarks.metrics.networks.laion import LaionClap
from benchmarks.metrics.networks.layers import Builder
from benchmarks.metrics.networks.msclap import MsClap
from benchmarks.metrics.networks.network import Network
from immersiveflow.devices import explaining_failures, one_core
from immersiveflow.tensors import Tensors

_LAION_SIZES = {"clap-laion-audio": (96, (2, 2, 6, 2)), "clap-laion-music": (128, (2, 2, 12, 2))}


def load(
    name: str, path: Path, device: torch.device, precision: str, preprocessor: Mapping[str, Any]
) -> Network:
    """Load strictly. On the ``meta`` device that checks every name and shape, and reads almost nothing."""

    def build(section: str = "") -> Builder:
        return Builder(Tensors(path, section), device, getattr(torch, precision))

    with one_core(), explaining_failures(device), torch.no_grad():
        if name == "msclap-2023":
            return MsClap(build("model"))
        if name in _LAION_SIZES:
            return LaionClap(build("state_dict"), *_LAION_SIZES[name])
        from benchmarks.metrics.networks.wav2vec import Mert, Wav2Vec2Base  # transformers is slow to import

        return (Mert if name == "mert-330m" else Wav2Vec2Base)(build(), preprocessor)
