"""A trained model as one safetensors file: weights, settings, statistics, and what it was trained on.

The metadata key ``immersiveflow`` holds a `Card` as JSON. The arrays are named ``weights.<name>``,
``statistics.<name>`` and ``prints.<song digest>``. Reading needs no torch. Format 2 added styles and the
U-Net, and a file in format 1 is read as a transformer without styles.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from immersiveflow.codecs import CodecName
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import file_digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import Stamp, replacing
from immersiveflow.latents import Statistics
from immersiveflow.recipe import Recipe

Arrays = Mapping[str, NDArray[Any]]

FORMAT = 2
MODEL_FILE = "model.safetensors"
_KEY = "immersiveflow"


class Card(BaseModel):
    """The metadata of a checkpoint.

    Attributes
    ----------
    space
        The `Codec.space` of its latents.
    data
        A digest of the training and held-out songs, and of the number of remixes.
    songs
        The digests of the training songs. Their names are not stored.
    styles
        The mixing styles that the model can be asked for. The first, ``varied``, leaves the style open.
    curve
        The step, the training loss and the held-out loss, at each save.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1, 2] = 2
    codec: CodecName
    space: str
    recipe: Recipe
    seed: int
    data: str
    songs: tuple[str, ...]
    styles: tuple[str, ...] = ()
    curve: tuple[tuple[int, float, float], ...] = ()

    @property
    def step(self) -> int:
        """How many steps it has been trained for."""
        return self.curve[-1][0] if self.curve else 0


@dataclass(frozen=True)
class Trained:
    """A checkpoint file, whose arrays are read when they are asked for."""

    path: Path
    card: Card
    stamp: Stamp

    def _require_unchanged(self) -> None:
        if Stamp.of(self.path) != self.stamp:
            raise InputError(f"{self.path} changed while in use. If it is being trained, use a copy of it.")

    def sha256(self) -> str:
        """Return the file's SHA-256."""

        def read() -> str:
            hashed = file_digest(self.path)
            self._require_unchanged()
            return hashed

        return Cache.default().about_file(self.stamp, "sha256", read)

    def arrays(self, group: str) -> dict[str, NDArray[Any]]:
        """Return the arrays named ``<group>.<name>``, by name."""
        with safe_open(self.path, "np") as file:
            self._require_unchanged()
            names = [name for name in file.keys() if name.startswith(f"{group}.")]  # noqa: SIM118 - no dict
            return {name.removeprefix(f"{group}."): file.get_tensor(name) for name in names}

    @property
    def statistics(self) -> Statistics:
        """The statistics of its training set."""
        return Statistics(**self.arrays("statistics"))


def is_checkpoint(path: Path) -> bool:
    """Return whether a path is meant as a checkpoint, and not as a folder of renders."""
    return path.is_file() or path.suffix == ".safetensors" or (path / MODEL_FILE).is_file()


def open_checkpoint(path: Path) -> Trained:
    """Open a checkpoint, or the one in a folder that `bench train` wrote."""
    path = path / MODEL_FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"There is no checkpoint {path}. `bench train --out DIR` writes DIR/{MODEL_FILE}.")
    stamp = Stamp.of(path)
    try:
        with safe_open(path, "np") as file:
            stored = json.loads(file.metadata()[_KEY])
        if stored["format"] > FORMAT:
            raise InputError(f"{path} is in format {stored['format']}, from a later release. Upgrade.")
        return Trained(path, Card.model_validate(stored), stamp)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a checkpoint from `bench train`.") from error


def write_checkpoint(path: Path, card: Card, **groups: Arrays) -> None:
    """Write a checkpoint, so that a failure leaves the earlier file as it was."""
    arrays = {
        f"{group}.{name}": np.asarray(array, order="C")
        for group, named in groups.items()
        for name, array in named.items()
    }
    with replacing(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode  # safetensors would leave it readable by its owner alone
        try:
            save_file(arrays, partial, {_KEY: card.model_dump_json()})
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}. The last checkpoint is kept.") from error
        partial.chmod(mode)
