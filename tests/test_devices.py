import pytest
import torch

from immersiveflow import devices
from immersiveflow.core.errors import BenchError


@pytest.mark.parametrize(("gpus", "expected"), [(0, "cpu"), (2, "cuda")])
def test_auto_takes_a_gpu_if_there_is_one(monkeypatch, gpus, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    assert devices.find_device("auto").type == expected


@pytest.mark.parametrize(
    ("features", "used", "expected"),
    [
        ({"avx512bf16": True}, "AVX512", "bfloat16"),
        ({"avx512bf16": False}, "AVX512", "float32"),
        ({"avx512bf16": True}, "AVX2", "float32"),
        ({"bf16": True}, "DEFAULT", "float32"),
    ],
)
def test_training_never_chooses_emulated_bfloat16(monkeypatch, features, used, expected):
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_features", lambda: features)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: used)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert devices.training_precision(torch.device("cpu")) == expected


def test_a_gpus_fault_is_explained_and_any_other_is_left_alone():
    for device, expected in (("cuda", BenchError), ("cpu", RuntimeError)):
        with (
            pytest.raises(expected, match="no kernel image"),
            devices.explaining_failures(torch.device(device)),
        ):
            raise RuntimeError("CUDA error: no kernel image is available")
