"""Where, and in what precision, torch computes."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch

from immersiveflow.core.errors import BenchError, InputError

_GPU = threading.Lock()
#: The x86 instruction sets that multiply matrices in each half precision.
_INSTRUCTIONS = {"bfloat16": ("avx512bf16", "amx-bf16"), "float16": ("avx512fp16", "amx-fp16")}


def find_device(name: str) -> torch.device:
    """Return the device that a name stands for, or raise `InputError` if there is no such GPU.

    Parameters
    ----------
    name
        ``cpu``, ``cuda`` or ``cuda:N``; or ``auto``, which is ``cuda`` if torch can use one, else ``cpu``.

    Examples
    --------
    >>> find_device("auto").type in ("cpu", "cuda")
    True
    """
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"There is no device {name}: torch sees {torch.cuda.device_count()} GPU(s).")
    return device


@contextmanager
def explaining_failures(device: torch.device) -> Iterator[None]:
    """Turn a GPU's lack of memory, or a fault of its driver, into a `BenchError` that says what to do."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise BenchError(
            f"{device} ran out of memory. Free it, or use --precision float16 or --device cpu."
        ) from error
    except RuntimeError as error:
        if device.type != "cuda":
            raise
        cause = str(error).strip().partition("\n")[0]
        raise BenchError(f"{device} failed ({cause}). Use --device cpu to go on without it.") from error


def turn_on(device: torch.device | str) -> AbstractContextManager[object]:
    """Return a context in which the calling thread has a GPU to itself. On the CPU it does nothing."""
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


def has_avx512() -> bool:
    """Return whether torch can use AVX-512 on this processor, through oneDNN."""
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def is_native(precision: str, device: torch.device) -> bool:
    """Return whether torch has fast instructions for a precision. Emulated, it is slower than float32.

    ARM processors do not count: many have bfloat16 instructions that torch's builds for them do not use.
    """
    if device.type == "cuda":
        return precision != "bfloat16" or torch.cuda.get_device_capability(device)[0] >= 8
    if precision == "float32":
        return True
    from llvmlite.binding import get_host_cpu_features  # torch 2.9 has no public way to ask

    return has_avx512() and any(map(get_host_cpu_features().get, _INSTRUCTIONS[precision]))


def training_precision(device: torch.device) -> str:
    """Return ``bfloat16`` where it is native, and otherwise ``float32``."""
    return "bfloat16" if is_native("bfloat16", device) else "float32"


def computing_in(precision: str, device: torch.device) -> torch.autocast:
    """Return a context of mixed precision. A network's weights, and a solver's state, stay in float32."""
    reduced = precision != "float32"
    dtype = getattr(torch, precision) if reduced else None
    return torch.autocast(device.type, dtype, reduced, cache_enabled=False)
