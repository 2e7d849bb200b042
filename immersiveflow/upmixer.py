"""ImmersiveFlow and the static mask, as systems. Torch is imported only when there is something to sample."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from immersiveflow.checkpoint import Trained, open_checkpoint
from immersiveflow.codecs import Codec, open_codec
from immersiveflow.core.audio import Source, energy
from immersiveflow.core.digest import SHORT, code_digest, seed_for
from immersiveflow.core.errors import UnavailableError
from immersiveflow.core.weights import WeightStore
from immersiveflow.recipe import Sampler

if TYPE_CHECKING:
    from immersiveflow.sampling import Model

BUNDLED = Path(__file__).with_name("bundled") / "model.safetensors"
_LOADING = threading.Lock()


def _identity(trained: Trained) -> str:
    kind = "the bundled checkpoint" if trained.path == BUNDLED else "checkpoint"
    return f"{kind} sha256 {trained.sha256()[:SHORT]} at step {trained.card.step}"


def _song_seed(seed: int, stereo: Source) -> int:
    """A seed from a song's length and loudest second, which its name, gain and file format leave alone."""
    levels = [energy(stereo.read(at, at + stereo.rate)) for at in range(0, stereo.frames, stereo.rate)]
    return seed_for(seed, str(len(levels)), str(np.argmax(levels)))


@dataclass(eq=False)
class FlowUpmixer:
    """A checkpoint as a `System`; by default the bundled one.

    Attributes
    ----------
    weights
        Where the codec's weights come from.
    changes
        Fields of `Sampler` to use in place of the checkpoint's.
    """

    trained: Trained = field(default_factory=lambda: open_checkpoint(BUNDLED))
    weights: WeightStore = field(default_factory=WeightStore)
    device: str = "cpu"
    precision: str = "float32"
    seed: int = 0
    changes: Mapping[str, object] = field(default_factory=dict)
    on_demand = False

    @cached_property
    def codec(self) -> Codec:
        """The codec that it was trained for."""
        return open_codec(self.trained.card.codec, self.weights, self.device)

    @cached_property
    def sampler(self) -> Sampler:
        """How it is sampled."""
        return Sampler.model_validate({**dict(self.trained.card.recipe.sampler), **self.changes})

    def fingerprint(self) -> str:
        """The checkpoint, the codec, the sampler and the code."""
        codec, card = self.codec.fingerprint(), self.trained.card
        if self.codec.space() != card.space:
            raise UnavailableError(
                f"{self.trained.path} was trained on the latents of {card.space}, and the codec here is "
                f"{self.codec.space()}. Give the weights that it was trained with as --weights."
            )
        return (
            f"ImmersiveFlow, {_identity(self.trained)}, {codec}, {self.sampler}, seed {self.seed}, "
            f"{self.precision} on {self.device.partition(':')[0]}, torch {version('torch')}, "
            f"code {code_digest(Path(__file__).parent)}"
        )

    @cached_property
    def _model(self) -> "Model":
        from immersiveflow.sampling import Model

        return Model.load(self.trained, self.codec.frame_rate, self.device, self.precision)

    def upmix(self, stereo: Source) -> Source:
        """7.1.4 at the input's rate and length, computed as it is read. Read it in order."""
        with _LOADING:
            from immersiveflow.sampling import Sampled

            model = self._model
        condition, length = partial(self.codec.condition, stereo), self.codec.length(stereo)
        latent = Sampled(model, condition, length, self.sampler, _song_seed(self.seed, stereo))
        return self.codec.decode(latent, stereo)


class StaticMask:
    """The mean latent of the bundled model's training set, for every song: what learning has to beat."""

    on_demand = True

    @property
    def trained(self) -> Trained:
        """The checkpoint whose statistics it uses."""
        return open_checkpoint(BUNDLED)

    def fingerprint(self) -> str:
        """The checkpoint and the codec."""
        return f"the mean latent of {_identity(self.trained)}, {open_codec('mask').fingerprint()}"

    def upmix(self, stereo: Source) -> Source:
        """7.1.4 at the input's rate and length."""
        mean = self.trained.statistics.target[0]
        return open_codec("mask").decode(lambda first, last: np.tile(mean, (last - first, 1)), stereo)
