import argparse
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch

from immersiveflow.core.errors import UnavailableError
from immersiveflow.tensors import Tensors


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_training_state_is_passed_over_and_nothing_in_it_runs(protocol):
    state = torch.nn.Linear(2, 3).half().state_dict(prefix="module.", keep_vars=True)
    extras = [
        np.float64(1),
        np.ones(3),
        argparse.Namespace(a={1}),
        defaultdict(list, a=[1]),
        torch.float16,
        Touch(),
    ]
    torch.save({"state_dict": state, "extras": extras}, "a.pt", pickle_protocol=protocol)
    tensors = Tensors(Path("a.pt"), "state_dict")
    assert torch.equal(tensors.take("weight", 3, 2), state["module.weight"].float())
    assert not Path("ran").exists()
    with pytest.raises(UnavailableError, match="holds bias"):
        tensors.finish("^head")


def torchscript(path):
    torch.save({}, path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("a/constants.pkl", b"")


@pytest.mark.parametrize(
    "write",
    [
        torchscript,
        lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"),
        lambda path: (torch.save({"a": torch.ones(999)}, path), path.write_bytes(path.read_bytes()[:2000])),
        lambda path: torch.save([1], path),
    ],
)
@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
def test_anything_else_is_refused(tmp_path, name, write):
    write(tmp_path / name)
    with pytest.raises(UnavailableError, match="cannot be read"):
        Tensors(tmp_path / name)
