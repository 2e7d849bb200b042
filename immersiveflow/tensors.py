"""Reading other people's checkpoints: without running anything in them, and strictly."""

import pickle
import re
import zipfile
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from immersiveflow.core.errors import UnavailableError

_ALLOWED = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
    ("torch._utils", "_rebuild_parameter"): torch._utils._rebuild_parameter,
}


class _Inert:
    """Stands in for whatever else a pickle names, such as NumPy scalars, and does nothing."""

    def __init__(self, *_: object, **__: object) -> None:
        pass

    __call__ = __setstate__ = __setitem__ = append = extend = __init__


class _Unpickler(pickle.Unpickler):
    """Unlike torch's ``weights_only``, this takes any pickle protocol and passes over training state."""

    def find_class(self, module: str, name: str) -> Any:
        return _ALLOWED.get((module, name)) or type("Inert", (_Inert,), {})


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        file.seek(0)
        # torch hands a TorchScript archive, which is a program, to another loader.
        if file.read(2) != b"PK" or any(
            name.lower().endswith("constants.pkl") for name in archive.namelist()
        ):
            raise ValueError("it is not a plain checkpoint")
    module = SimpleNamespace(__name__="restricted", Unpickler=_Unpickler)
    return torch.load(path, "cpu", module, weights_only=False, mmap=True)


class Tensors:
    """A checkpoint's tensors, each to be taken once by name and shape.

    Parameters
    ----------
    section
        The key under which a training checkpoint keeps the model.
    """

    def __init__(self, path: Path, section: str = "") -> None:
        self._path = path
        try:
            content = load_file(path) if path.suffix == ".safetensors" else _unpickle(path)
            found: Any = content.get(section, content)
            self._left = {name.removeprefix("module."): value for name, value in found.items()}
        except (
            *(OSError, EOFError, RuntimeError, ValueError, TypeError, AttributeError),
            *(pickle.UnpicklingError, zipfile.BadZipFile, SafetensorError),
        ) as error:
            raise self._error(f"cannot be read ({error})") from error

    def __contains__(self, name: str) -> bool:
        return name in self._left

    def length(self, name: str) -> int:
        """How many numbers a tensor holds."""
        if not isinstance(tensor := self._left.get(name), torch.Tensor):
            raise self._error(f"lacks {name}")
        return tensor.numel()

    def take(self, name: str, *shape: int) -> torch.Tensor:
        """One tensor, in float32."""
        tensor = self._left.pop(name, None)
        if not isinstance(tensor, torch.Tensor):
            raise self._error(f"lacks {name}")
        if tensor.shape != shape:
            raise self._error(f"has {name} in shape {tuple(tensor.shape)}, not {shape}")
        return tensor.detach().float()

    def finish(self, unused: str) -> None:
        """Refuse any tensor that was not taken, unless the pattern is found in its name."""
        for name in self._left:
            if not re.search(unused, name):
                raise self._error(f"holds {name}, which belongs to another model")

    def _error(self, what: str) -> UnavailableError:
        return UnavailableError(f"The checkpoint {self._path} {what}. Replace it with the original file.")
