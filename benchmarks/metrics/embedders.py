"""The pretrained embedders: which checkpoint each needs, and loading it only when there is work for it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from benchmarks.metrics.inputs import by_channel, checked
from immersiveflow.core.arrays import AudioLike, as_audio
from immersiveflow.core.audio import Audio, Samples, load
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import SHORT, code_digest, digest, file_digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import Stamp
from immersiveflow.core.metric import Embedding
from immersiveflow.core.weights import Checkpoint, WeightStore, read_settings

Precision = Literal["float32", "bfloat16", "float16"]

_LAION = "lukewys/laion_clap"
_PREPROCESSOR = "preprocessor_config.json"
_MIN_S = 0.1
_MERT_SETTINGS: dict[str, dict[str, object]] = {
    "config.json": {
        "feature_extractor_cqt": False,
        "deepnorm": False,
        "do_stable_layer_norm": True,
        "feat_extract_norm": "group",
        "num_attention_heads": 16,
    },
    _PREPROCESSOR: {"sampling_rate": 24_000},
}
# What stands in for a missing preprocessor file: the hub's for wav2vec2, and public copies of MERT's.
_USUAL_PREPROCESSORS: dict[str, dict[str, Any]] = {
    "w2v2-base": {"sampling_rate": 16_000, "do_normalize": True},
    "mert-330m": {"sampling_rate": 24_000, "do_normalize": False},
}
#: CPU seconds for a second of one channel in float32 with AVX-512, from docs/measurements.md.
_CPU_COSTS = {
    "msclap-2023": 0.02,
    "clap-laion-audio": 0.08,
    "clap-laion-music": 0.18,
    "w2v2-base": 0.16,
    "mert-330m": 0.35,
}
CHECKPOINTS = {
    "msclap-2023": Checkpoint("microsoft/msclap", "CLAP_weights_2023.pth", "MS-PL or MIT; see that page"),
    "clap-laion-audio": Checkpoint(_LAION, "630k-audioset-best.pt", "CC0; see that page"),
    "clap-laion-music": Checkpoint(_LAION, "music_audioset_epoch_15_esc_90.14.pt", "CC0; see that page"),
    "w2v2-base": Checkpoint(
        "facebook/wav2vec2-base-960h", "model.safetensors", "Apache-2.0", {_PREPROCESSOR: {}}
    ),
    "mert-330m": Checkpoint(
        "m-a-p/MERT-v1-330M", "pytorch_model.bin", "CC BY-NC 4.0, non-commercial use only", _MERT_SETTINGS
    ),
}


@dataclass(frozen=True)
class Runtime:
    """Where embedders get their weights, and how they compute.

    Attributes
    ----------
    weights
        ``WeightStore(folder)`` looks in a folder of yours before the Hugging Face cache and hub.
    device
        ``auto``, ``cpu``, ``cuda`` or ``cuda:N``.
    precision
        Half precision is faster on suitable hardware, and moves the values a little.
    """

    weights: WeightStore = field(default_factory=WeightStore)
    device: str = "auto"
    precision: Precision = "float32"


@dataclass(frozen=True, eq=False)
class Pretrained:
    """One of `CHECKPOINTS`, as an `Embedder`. ``stored_as`` is the type in which its tool keeps results."""

    name: str
    runtime: Runtime
    stored_as: str = "float32"

    @property
    def _device_type(self) -> str:
        if self.runtime.device != "auto":
            return self.runtime.device.partition(":")[0]
        from immersiveflow.devices import find_device

        return find_device("auto").type

    @property
    def batch(self) -> int:
        """How many signals to embed at once. Batches help only a GPU."""
        return 1 if self._device_type == "cpu" else 12

    @property
    def cpu_cost(self) -> float:
        """Very roughly, the CPU seconds that a second of one channel takes. It is 0 on a GPU."""
        from immersiveflow.devices import find_device, has_avx512, is_native

        precision = self.runtime.precision
        halved = precision != "float32" and is_native(precision, find_device("cpu"))
        speed = 2 if halved else 1 if has_avx512() else 0.5
        return _CPU_COSTS[self.name] / speed if self._device_type == "cpu" else 0

    @cached_property
    def _found(self) -> tuple[Path, bool]:
        return self.runtime.weights.find(CHECKPOINTS[self.name])

    @cached_property
    def _own_preprocessor(self) -> dict[str, Any] | None:
        """The file beside the weights, unless its rate shows that it is another model's."""
        path, usual = self._found[0].with_name(_PREPROCESSOR), _USUAL_PREPROCESSORS.get(self.name)
        if usual is None or not path.is_file():
            return None
        # Where the file is silent on normalising, transformers does it.
        settings = usual | {"do_normalize": True} | read_settings(path, CHECKPOINTS[self.name])
        return settings if settings["sampling_rate"] == usual["sampling_rate"] else None

    @property
    def preprocessor(self) -> dict[str, Any]:
        """How transformers is to prepare the audio: as the model's own file says. The CLAPs have none."""
        return self._own_preprocessor or _USUAL_PREPROCESSORS.get(self.name, {})

    def caveats(self) -> list[str]:
        """Return what a report must say about it."""
        said = []
        if not self._found[1]:
            said.append(f"The weights of {self.name} came from a local folder, unchecked against the hub's.")
        if self.name == "mert-330m" and not self._own_preprocessor:
            said.append(
                f"MERT's {_PREPROCESSOR} was not beside its weights, so audio was not normalised, "
                f"which is what public copies of that file ask for."
            )
        if self.runtime.precision != "float32":
            said.append(f"Embeddings were computed in {self.runtime.precision}, which moves the values.")
        return said

    def fingerprint(self) -> str:
        """Return the weights' hash, the settings and the code. The first call checks the file strictly."""
        path, code = self._found[0], code_digest(Path(__file__).with_name("networks"))

        def check() -> str:
            from benchmarks.metrics.networks import loading
            from immersiveflow.devices import find_device

            loading.load(self.name, path, find_device("meta"), "float32", self.preprocessor)
            return file_digest(path)

        weights = Cache.default().about_file(Stamp.of(path), ("weights", self.name, code), check)
        how = f"{self.runtime.precision} on {self._device_type}, torch {version('torch')}"
        if self.preprocessor:
            how += (
                f", transformers {version('transformers')}, do_normalize {self.preprocessor['do_normalize']}"
            )
        code = digest(code, self.stored_as, version("soxr"))[:SHORT]
        return f"{self.name}, weights sha256 {weights}, {how}, network code {code}"

    @contextmanager
    def loaded(self) -> Iterator[Callable[[Sequence[Samples]], Sequence[Embedding]]]:
        """Yield a function that embeds mono signals of one length at 48 kHz, from any number of threads."""
        from benchmarks.metrics.networks import loading
        from benchmarks.metrics.networks.network import embed
        from immersiveflow.devices import find_device, is_native

        device, precision = find_device(self.runtime.device), self.runtime.precision
        slow = "" if is_native(precision, device) else ", which it emulates: float32 would be much faster"
        self.runtime.weights.notice(f"Running {self.name} on {device} in {precision}{slow}.")
        network = loading.load(self.name, self._found[0], device, precision, self.preprocessor)
        yield lambda signals: list(embed(network, signals, device).astype(self.stored_as))


def embed_clips(embedder: Pretrained, clips: Sequence[Audio]) -> list[list[Embedding]]:
    """Return the embedding of each channel of each clip. Signals that are equal are embedded once."""
    for clip in clips:
        if clip.frames < _MIN_S * clip.rate:
            raise InputError(f"A clip lasts {clip.frames / clip.rate:g} s; at least {_MIN_S} s is needed.")
    known: dict[bytes, Embedding] = {}
    found = []
    with embedder.loaded() as embed:
        for clip in clips:
            signals = load(checked(clip, "A clip")).samples
            keys = [hashlib.sha256(signal.data).digest() for signal in signals]
            new = [
                (key, signal)
                for key, signal in dict(zip(keys, signals, strict=True)).items()
                if key not in known
            ]
            for at in range(0, len(new), embedder.batch):
                some_keys, batch = zip(*new[at : at + embedder.batch], strict=True)
                known.update(zip(some_keys, embed(batch), strict=True))
            found.append([known[key] for key in keys])
    return found


def compare_sets(
    embedder: Pretrained,
    distance: Callable[[list[Embedding], list[Embedding]], float],
    reference: Iterable[AudioLike],
    estimate: Iterable[AudioLike],
    rate: int | None,
) -> Any:
    """Check two sets of clips, embed them, and return their distance for each channel."""
    ours, theirs = list(reference), list(estimate)
    if min(len(ours), len(theirs)) < 2:
        raise InputError(f"The sets hold {len(ours)} and {len(theirs)} clips; each needs at least two.")
    clips = [
        as_audio(clip, rate, what=f"Clip {number} of the {side}")
        for side, each in (("reference", ours), ("estimate", theirs))
        for number, clip in enumerate(each)
    ]
    if len(kinds := {f"{clip.layout.name} at {clip.rate} Hz" for clip in clips}) > 1:
        raise InputError(f"The clips are {' and '.join(sorted(kinds))}. Give all in one layout and rate.")
    channels = zip(*embed_clips(embedder, clips), strict=True)
    return by_channel([distance(list(c[: len(ours)]), list(c[len(ours) :])) for c in channels], ours[0])
