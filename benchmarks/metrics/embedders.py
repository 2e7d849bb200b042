"""The pretrained embedders: which checkpoint each needs, and loading it only when there is work for it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from immersiveflow.core.audio import Samples
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import SHORT, code_digest, digest, file_digest
from immersiveflow.core.files import Stamp
from immersiveflow.core.metric import Embedding
from immersiveflow.core.weights import Checkpoint, WeightStore

Precision = Literal["float32", "bfloat16", "float16"]

_LAION = "lukewys/laion_clap"
_MERT_SETTINGS: dict[str, dict[str, object]] = {
    "config.json": {
        "feature_extractor_cqt": False,
        "deepnorm": False,
        "do_stable_layer_norm": True,
        "feat_extract_norm": "group",
        "num_attention_heads": 16,
    },
    "preprocessor_config.json": {"do_normalize": True, "sampling_rate": 24_000},
}
CHECKPOINTS = {
    "msclap-2023": Checkpoint("microsoft/msclap", "CLAP_weights_2023.pth", "MS-PL or MIT; see that page"),
    "clap-laion-audio": Checkpoint(_LAION, "630k-audioset-best.pt", "CC0; see that page"),
    "clap-laion-music": Checkpoint(_LAION, "music_audioset_epoch_15_esc_90.14.pt", "CC0; see that page"),
    "w2v2-base": Checkpoint("facebook/wav2vec2-base-960h", "model.safetensors", "Apache-2.0"),
    "mert-330m": Checkpoint(
        "m-a-p/MERT-v1-330M", "pytorch_model.bin", "CC BY-NC 4.0, non-commercial use only", _MERT_SETTINGS
    ),
}


@dataclass(frozen=True)
class Runtime:
    """Where embedders get their weights, and how they compute."""

    weights: WeightStore = field(default_factory=WeightStore)
    device: str = "cpu"
    precision: Precision = "float32"


@dataclass(frozen=True, eq=False)
class Pretrained:
    """One of `CHECKPOINTS`, as an `Embedder`. ``stored_as`` is how its tool keeps results."""

    name: str
    runtime: Runtime
    stored_as: str = "float32"

    @property
    def batch(self) -> int:
        """Signals to embed at once: batches help only a GPU."""
        return 1 if self.runtime.device == "cpu" else 12

    @cached_property
    def _found(self) -> tuple[Path, bool]:
        return self.runtime.weights.find(CHECKPOINTS[self.name])

    def caveats(self) -> list[str]:
        """Return what a report must say about it."""
        said = []
        if not self._found[1]:
            said.append(f"The weights of {self.name} came from a local folder, unchecked against the hub's.")
        if self.runtime.precision != "float32":
            said.append(f"Embeddings were computed in {self.runtime.precision}, which moves the values.")
        return said

    def fingerprint(self) -> str:
        """The weights' hash, the precision and the code. The first call on a file checks it, strictly."""
        path, code = self._found[0], code_digest(Path(__file__).with_name("networks"))

        def check() -> str:
            from benchmarks.metrics.networks import loading
            from immersiveflow.devices import find_device

            loading.load(self.name, path, find_device("meta"), "float32")
            return file_digest(path)

        weights = Cache.default().about_file(Stamp.of(path), ("weights", self.name, code), check)
        return (
            f"{self.name}, weights sha256 {weights}, {self.runtime.precision} on "
            f"{self.runtime.device.partition(':')[0]}, torch {version('torch')}, "
            f"network code {digest(code, self.stored_as, version('soxr'))[:SHORT]}"
        )

    @contextmanager
    def loaded(self) -> Iterator[Callable[[Sequence[Samples]], Sequence[Embedding]]]:
        """A function that embeds mono signals at 48 kHz, from any number of threads."""
        from benchmarks.metrics.networks import loading
        from benchmarks.metrics.networks.network import embed
        from immersiveflow.devices import find_device

        device = find_device(self.runtime.device)
        if advice := loading.advice(device, self.runtime.precision):
            self.runtime.weights.notice(advice)
        with loading.repeatable():
            network = loading.load(self.name, self._found[0], device, self.runtime.precision)
            yield lambda signals: list(embed(network, signals, device).astype(self.stored_as))
