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
from immersiveflow.core.errors import InputError, UnavailableError
from immersiveflow.core.weights import WeightStore
from immersiveflow.recipe import Sampler

if TYPE_CHECKING:
    from immersiveflow.sampling import Model

BUNDLED = Path(__file__).with_name("bundled") / "model.safetensors"
_LOADING = threading.Lock()
# The modules that decide each system's output, apart from the codec's and the core.
_STATIC_MODULES = ("upmixer", "checkpoint", "latents")
_FLOW_MODULES = (*_STATIC_MODULES, "recipe", "sampling", "flow", "dit", "unet", "devices")


def _code(modules: tuple[str, ...]) -> str:
    return f"code {code_digest(*(Path(__file__).with_name(f'{name}.py') for name in modules))}"


def _identity(trained: Trained) -> str:
    kind = "the bundled checkpoint" if trained.path == BUNDLED else "checkpoint"
    return f"{kind} sha256 {trained.sha256()[:SHORT]} at step {trained.card.step}"


def _song_seed(seed: int, stereo: Source) -> int:
    """Make a seed from a song's length and loudest second, which its name, gain and format leave alone."""
    levels = [energy(stereo.read(at, at + stereo.rate)) for at in range(0, stereo.frames, stereo.rate)]
    return seed_for(seed, str(len(levels)), str(np.argmax(levels)))


@dataclass(eq=False)
class FlowUpmixer:
    """A checkpoint as a `System`, which upmixes stereo to 7.1.4.

    Parameters
    ----------
    trained
        From `open_checkpoint`; by default the bundled model.
    weights
        Where the codec's weights come from.
    device, precision
        Where the network runs, and in what: ``float32``, ``bfloat16`` or ``float16``.
    seed
        Decides the starting noise, together with the song.
    changes
        Fields of `Sampler` to use in place of the checkpoint's.
    style
        One of the checkpoint's `Card.styles`, or None for its default.

    Raises
    ------
    InputError
        If the checkpoint does not have the style.

    Examples
    --------
    >>> from immersiveflow.core.arrays import as_audio
    >>> stereo = as_audio(np.random.default_rng(0).normal(0, 0.1, (2, 48_000)), 48_000)
    >>> FlowUpmixer().upmix(stereo).read(0, 48_000).shape
    (12, 48000)
    """

    trained: Trained = field(default_factory=lambda: open_checkpoint(BUNDLED))
    weights: WeightStore = field(default_factory=WeightStore)
    device: str = "cpu"
    precision: str = "float32"
    seed: int = 0
    changes: Mapping[str, object] = field(default_factory=dict)
    style: str | None = None
    on_demand = False

    def __post_init__(self) -> None:
        styles, style = self.trained.card.styles, self.style
        if style is None:
            style = self.sampler.style
        if style is not None and not styles:
            raise InputError(
                f"The checkpoint {self.trained.path} has no styles, so it cannot mix as {style!r}. Leave out "
                f"the style, or train with `bench train --remixes N`."
            )
        if style is not None and style not in styles:
            raise InputError(f"The model has no style {style!r}. Choose from {', '.join(styles)}.")
        self.style = style or next(iter(styles), None)

    @cached_property
    def codec(self) -> Codec:
        """The codec that it was trained for."""
        return open_codec(self.trained.card.codec, self.weights, self.device, self.trained.card.space)

    @cached_property
    def sampler(self) -> Sampler:
        """The checkpoint's sampler, with the changes."""
        return Sampler.model_validate({**dict(self.trained.card.recipe.sampler), **self.changes})

    def fingerprint(self) -> str:
        """Identify all that decides the output: the checkpoint, codec, sampler, style, device and code."""
        codec, card = self.codec.fingerprint(), self.trained.card
        if self.codec.space() != card.space:
            raise UnavailableError(
                f"{self.trained.path} was trained on the latents of {card.space}, and the codec here is "
                f"{self.codec.space()}. Give the weights that it was trained with as --weights."
            )
        style = f"style {self.style}, " if self.style else ""
        return (
            f"ImmersiveFlow, {_identity(self.trained)}, {codec}, {style}{self.sampler}, seed {self.seed}, "
            f"{self.precision} on {self.device.partition(':')[0]}, torch {version('torch')}, "
            f"{_code(_FLOW_MODULES)}"
        )

    @cached_property
    def _model(self) -> "Model":
        from immersiveflow.sampling import Model

        return Model.load(self.trained, self.codec.frame_rate, self.device, self.precision)

    def upmix(self, stereo: Source) -> Source:
        """Return 7.1.4 at the input's rate and length. It is computed as it is read, so read it in order."""
        with _LOADING:
            from immersiveflow.sampling import Sampled

            model = self._model
        condition, length = partial(self.codec.condition, stereo), self.codec.length(stereo)
        style = self.trained.card.styles.index(self.style) if self.style else 0
        latent = Sampled(model, condition, length, self.sampler, _song_seed(self.seed, stereo), style)
        return self.codec.decode(latent, stereo)


class StaticMask:
    """A baseline that ignores the music: it decodes the mean latent of the bundled model's training set."""

    on_demand = True

    @property
    def trained(self) -> Trained:
        """The checkpoint whose statistics it uses."""
        return open_checkpoint(BUNDLED)

    @property
    def _codec(self) -> Codec:
        return open_codec("mask", space=self.trained.card.space)

    def fingerprint(self) -> str:
        """Identify all that decides the output: the checkpoint, the codec and the code."""
        codec = self._codec.fingerprint()
        return f"the mean latent of {_identity(self.trained)}, {codec}, {_code(_STATIC_MODULES)}"

    def upmix(self, stereo: Source) -> Source:
        """Return 7.1.4 at the input's rate and length."""
        mean = self.trained.statistics.target[0]
        return self._codec.decode(lambda first, last: np.tile(mean, (last - first, 1)), stereo)
