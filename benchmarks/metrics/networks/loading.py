"""From an embedder's name and file to a network that is ready on a device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch

from benchmarks.metrics.networks.laion import LaionClap
from benchmarks.metrics.networks.layers import Builder
from benchmarks.metrics.networks.msclap import MsClap
from benchmarks.metrics.networks.network import Network
from benchmarks.metrics.networks.wav2vec import Mert, Wav2Vec2Base
from immersiveflow.devices import is_native
from immersiveflow.tensors import Tensors

# Each network, and the key under which its checkpoint keeps the model.
_NETWORKS: dict[str, tuple[Callable[[Builder], Network], str]] = {
    "msclap-2023": (MsClap, "model"),
    "clap-laion-audio": (partial(LaionClap, width=96, depths=(2, 2, 6, 2)), "state_dict"),
    "clap-laion-music": (partial(LaionClap, width=128, depths=(2, 2, 12, 2)), "state_dict"),
    "w2v2-base": (Wav2Vec2Base, ""),
    "mert-330m": (Mert, ""),
}


def advice(device: torch.device, precision: str) -> str:
    """How these settings waste this machine; empty if they do not."""
    if device.type != "cpu":
        return ""
    if torch.cuda.is_available():
        return "Embedding on the CPU. --device cuda would use this machine's GPU."
    if not is_native(precision, device):
        return f"This processor has no {precision} instructions, so float32 would be several times faster."
    return ""


def load(name: str, path: Path, device: torch.device, precision: str) -> Network:
    """Load strictly. On the ``meta`` device that checks every name and shape, and reads almost nothing."""
    make, section = _NETWORKS[name]
    with torch.inference_mode():
        return make(Builder(Tensors(path, section), device, getattr(torch, precision)))


@contextmanager
def repeatable() -> Iterator[None]:
    """One core for each calling thread and no TF32, so that neither the core count nor a GPU moves values."""
    before = torch.get_num_threads(), torch.backends.cudnn.allow_tf32
    torch.set_num_threads(1)
    torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        torch.backends.cudnn.allow_tf32 = before[1]
