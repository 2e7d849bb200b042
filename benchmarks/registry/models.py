"""ImmersiveFlow in a run: its names and checkpoints, and its codecs' controls."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from baselines.controls import Control
from benchmarks.settings import Settings
from immersiveflow.checkpoint import open_checkpoint
from immersiveflow.codecs import Codec, round_trip
from immersiveflow.core.audio import Source
from immersiveflow.core.cache import Cache
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import InputError, UnavailableError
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


@dataclass(frozen=True)
class Untrained:
    """A variant for which there is no checkpoint: a `System` that cannot run."""

    name: str
    on_demand = False

    def fingerprint(self) -> str:
        """Says how to get a checkpoint."""
        raise UnavailableError(
            f"It has no checkpoint, and the paper's are not public. Train one with `bench train --codec "
            f"{self.name.partition('-')[2]}`, and give it as {self.name}=PATH."
        )

    def upmix(self, stereo: Source) -> Source:
        """Never reached, as `fingerprint` comes first."""
        raise UnavailableError(self.fingerprint())


@dataclass(frozen=True)
class RoundTrip(Control):
    """The reference through a codec and back."""

    codec: Codec
    on_demand = False

    def fingerprint(self) -> str:
        """The codec's."""
        return f"control: the reference, encoded and decoded, {self.codec.fingerprint()}"

    def of(self, reference: Source) -> Source:
        """Its output, from a 7.1.4 reference."""
        return round_trip(self.codec, reference, downmix(reference))


def model(name: str, path: Path | None, settings: Settings, weights: WeightStore) -> FlowUpmixer | Untrained:
    """The checkpoint at a path as the system ``name``; with no path, the one that the name stands for."""
    if path is None and name not in (PLAIN, BUNDLED_NAME):
        return Untrained(name)
    trained = open_checkpoint(path or BUNDLED)
    own_name = f"{PLAIN}-{trained.card.codec}"
    if name.casefold() in DESCRIPTIONS.keys() - {PLAIN, own_name}:
        raise InputError(
            f"{trained.path} was trained with --codec {trained.card.codec}. Run it as {own_name}."
        )
    return FlowUpmixer(trained, weights, settings.device, settings.precision, settings.seed, settings.sampler)


def has_network(system: object) -> bool:
    """Whether a system holds a network, which threads can share and processes would each have to load."""
    return isinstance(system, FlowUpmixer) or (
        isinstance(system, RoundTrip) and system.name != "control-mask"
    )


def on_one_core(job: Callable[[Cache], T], cache: Cache) -> T:
    """Run a job that uses torch on one core. A lookup does without importing torch."""
    if cache.lookup_only:
        return job(cache)
    from immersiveflow.devices import one_core

    with one_core():
        return job(cache)


def is_bundled(system: object) -> bool:
    """Whether a system is the bundled model, wherever its file has been copied."""
    return isinstance(system, FlowUpmixer) and system.trained.card == open_checkpoint(BUNDLED).card


def caveats(systems: Mapping[str, object]) -> list[str]:
    """What a report must say about these systems, which can all run."""
    texts = [t for s in systems.values() if isinstance(s, FlowUpmixer | RoundTrip) for t in s.codec.caveats()]
    if any(map(is_bundled, systems.values())):
        texts.append(f"{BUNDLED_NAME} is the bench's own small model, not the paper's.")
    if any(is_bundled(system) or isinstance(system, StaticMask) for system in systems.values()):
        texts.append(_HOME_ADVANTAGE)
    return list(dict.fromkeys(texts))
