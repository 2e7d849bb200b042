"""ImmersiveFlow in a run: its names and checkpoints, its static baseline, and its codecs' controls."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal, TypeVar

from benchmarks.registry.controls import Control
from benchmarks.registry.entrants import Entrant, Unavailable, Upmixer
from benchmarks.settings import Settings
from immersiveflow.checkpoint import Trained, open_checkpoint
from immersiveflow.codecs import Codec, round_trip
from immersiveflow.core.audio import Source
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Song
from immersiveflow.core.downmix import folded
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.weights import WeightStore
from immersiveflow.upmixer import BUNDLED, FlowUpmixer, StaticMask

T = TypeVar("T")

PLAIN, BUNDLED_NAME = "immersiveflow", "immersiveflow-mask"
DESCRIPTIONS = {
    PLAIN: f"your checkpoint; without one, {BUNDLED_NAME}",
    "immersiveflow-vae": "the paper's model, from your checkpoint",
    "immersiveflow-mel": "the paper's mel variant, from your checkpoint",
    BUNDLED_NAME: "our small bundled model, on the mask codec; not the paper's",
}
FALLBACK = (
    f"No checkpoint is set for {PLAIN}, so the bundled model runs, as {BUNDLED_NAME}. It is not the paper's "
    f"model, whose weights are not public. To run your own, use {PLAIN}=PATH."
)
_HOME_ADVANTAGE = (
    "The bundled model and static-mask learned the taste of the stem mixer, not a professional's. "
    "On references from `bench mix` and on the demo they have a home advantage."
)


def is_bundled(entrant: Entrant) -> bool:
    """Tell whether a system rests on the bundled checkpoint, wherever that file has been copied."""
    return entrant.trained is not None and entrant.trained.card == open_checkpoint(BUNDLED).card


@dataclass(frozen=True)
class Model(Upmixer):
    """A trained ImmersiveFlow."""

    system: FlowUpmixer
    place = "threads"
    has_styles = True

    @property
    def trained(self) -> Trained:
        """Its checkpoint."""
        return self.system.trained

    def caveats(self) -> list[str]:
        """Return its codec's, and those of the bundled model."""
        ours = [f"{BUNDLED_NAME} is the bench's own small model, not the paper's.", _HOME_ADVANTAGE]
        return [*self.system.codec.caveats(), *(ours if is_bundled(self) else [])]


@dataclass(frozen=True)
class MeanMask(Upmixer):
    """The bundled model's mean latent, for every song."""

    system: StaticMask

    @property
    def trained(self) -> Trained:
        """The checkpoint that holds the mean."""
        return self.system.trained

    def caveats(self) -> list[str]:
        """Return that it learned the stem mixer's taste."""
        return [_HOME_ADVANTAGE]


@dataclass(frozen=True)
class RoundTrip(Control):
    """The reference through a codec and back."""

    codec: Codec
    has_network: bool
    about: str
    storage = "stored"

    @property
    def place(self) -> Literal["threads", "workers"]:
        """On threads if the codec is a network."""
        return "threads" if self.has_network else "workers"

    def fingerprint(self) -> str:
        """Return the codec's."""
        return f"control: the reference, encoded and decoded, {self.codec.fingerprint()}"

    def caveats(self) -> list[str]:
        """Return the codec's."""
        return self.codec.caveats()

    def output(self, song: Song, stereo: Source) -> Source:
        """Return the round trip. Codecs know only 7.1.4, so another layout is folded to that first."""
        return round_trip(self.codec, folded(song.reference, SURROUND_714), stereo)


def device_for(name: str, asked: str, weights: WeightStore) -> str:
    """Return the device on which a model runs, and announce a GPU that was chosen unasked."""
    if asked != "auto" or version("torch").endswith("+cpu"):  # which spares a cached run torch's import
        return "cpu" if asked == "auto" else asked
    from immersiveflow.devices import find_device

    if (device := find_device(asked).type) != "cpu":
        weights.notice(f"Running {name} on {device}. --device cpu keeps it off the GPU.")
    return device


def model(name: str, path: Path | None, settings: Settings, weights: WeightStore) -> Entrant:
    """Return the checkpoint at a path as the system ``name``, or without a path, the one of that name."""
    about = f"the checkpoint {path}" if path else DESCRIPTIONS[name]
    if path is None and name not in (PLAIN, BUNDLED_NAME):
        return Unavailable(
            f"It has no checkpoint, and the paper's are not public. Train one with `bench train --codec "
            f"{name.partition('-')[2]}`, and give it as {name}=PATH.",
            about,
        )
    trained = open_checkpoint(path or BUNDLED)
    own_name = f"{PLAIN}-{trained.card.codec}"
    if name.casefold() in DESCRIPTIONS.keys() - {PLAIN, own_name}:
        raise InputError(
            f"{trained.path} was trained with --codec {trained.card.codec}. Run it as {own_name}."
        )
    device = device_for(name, settings.device, weights)
    upmixer = FlowUpmixer(
        trained, weights, device, settings.precision, settings.seed, settings.sampler, style=settings.style
    )
    return Model(upmixer, about)


def on_one_core(job: Callable[[Cache], T], cache: Cache) -> T:
    """Run a job that uses torch on one core. A lookup does without importing torch."""
    if cache.lookup_only:
        return job(cache)
    from immersiveflow.devices import one_core

    with one_core():
        return job(cache)
