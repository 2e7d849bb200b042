"""Where, and in what precision, torch computes."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch

from immersiveflow.core.errors import InputError

_GPU = threading.Lock()


def find_device(name: str) -> torch.device:
    """``cpu``, or a CUDA device that exists."""
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"There is no device {name}: torch sees {torch.cuda.device_count()} GPU(s).")
    return device


def turn_on(device: torch.device | str) -> AbstractContextManager[object]:
    """A thread's turn on a device. Threads prepare their work side by side, and share a GPU one at a time."""
    return nullcontext() if torch.device(device).type == "cpu" else _GPU


_all_threads = cache(torch.get_num_threads)


@contextmanager
def one_core() -> Iterator[None]:
    """Keep the calling thread's work on one core, so that the number of cores cannot move a value."""
    default = _all_threads()
    torch.get_num_threads()  # a thread's first call would undo the next line
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(default)


def is_native(precision: str, device: torch.device) -> bool:
    """Whether the hardware has instructions for a precision. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return precision != "bfloat16" or torch.cuda.is_bf16_supported(including_emulation=False)
    short = {"bfloat16": "bf16", "float16": "fp16"}.get(precision)
    return not short or any(has for feature, has in torch.cpu.get_capabilities().items() if short in feature)


def training_precision(device: torch.device) -> str:
    """The quickest that is safe to train in."""
    return "bfloat16" if is_native("bfloat16", device) else "float32"


def computing_in(precision: str, device: torch.device) -> torch.autocast:
    """Mixed precision for a network. Its weights, and the state of a solver, stay in float32."""
    reduced = precision != "float32"
    dtype = getattr(torch, precision) if reduced else None
    return torch.autocast(device.type, dtype, reduced, cache_enabled=False)
