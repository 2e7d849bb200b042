"""The paper's two codecs. Each treats every channel alone, and rebuilds it with a pretrained network."""

import threading
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from immersiveflow.codecs.interface import Decoded, Latent, Reader
from immersiveflow.core.audio import Samples, Source
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import SHORT, code_digest, file_digest
from immersiveflow.core.files import Stamp
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.resample import resampled
from immersiveflow.core.weights import Checkpoint, WeightStore

if TYPE_CHECKING:
    from immersiveflow.codecs.networks import Layer

_LOADING = threading.Lock()


def _code_digest() -> str:
    here = Path(__file__).parent
    return code_digest(__file__, here / "interface.py", here / "networks.py", here.parent / "tensors.py")


class _ByChannel(ABC):
    """A `Codec` whose latent is its channels' latents, side by side.

    Attributes
    ----------
    reach
        How many frames to either side the networks see.
    published
        The SHA-256 of the authors' file.
    """

    network: str
    rate: int
    hop: int
    reach: int
    checkpoint: Checkpoint
    published: str

    def __init__(self, weights: WeightStore, device: str) -> None:
        self._weights, self._device = weights, device
        self._loaded: dict[str, Layer] = {}

    @property
    def frame_rate(self) -> float:
        return self.rate / self.hop

    @cached_property
    def _path(self) -> Path:
        return self._weights.find(self.checkpoint)[0]

    @cached_property
    def _sha256(self) -> str:
        """The SHA-256 of the weights. The first call on a file also checks every name and shape in it."""

        def check() -> str:
            from immersiveflow.codecs.networks import load

            load(self.network, self._path, "meta")
            return file_digest(self._path)

        question = ("weights", self.network, _code_digest())
        return Cache.default().about_file(Stamp.of(self._path), question, check)

    def fingerprint(self) -> str:
        return f"{self.network} sha256 {self._sha256[:SHORT]}, codec code {_code_digest()}"

    def caveats(self) -> list[str]:
        if self._sha256 == self.published:
            return []
        return [f"The weights of the {self.network} are not the file that its authors published."]

    def length(self, audio: Source) -> int:
        return -(-resampled(audio, self.rate).frames // self.hop)

    def _run(self, part: str, channels: Samples) -> Samples:
        """Run a network on one channel at a time, which bounds the memory."""
        with _LOADING:
            from immersiveflow.codecs import networks

            self._loaded = self._loaded or networks.load(self.network, self._path, self._device)
        return np.stack([networks.apply(self._loaded[part], each, self._device) for each in channels])

    def _with_reach(self, audio: Source, first: int, last: int) -> tuple[int, int]:
        return max(first - self.reach, 0), min(last + self.reach, self.length(audio))

    @abstractmethod
    def _encoded(self, audio: Source, first: int, last: int) -> Latent:
        """Return ``(channels, moments, features, frames)``, from audio at the codec's rate."""

    def encode(self, reference: Source, first: int, last: int) -> Latent:
        parts = self._encoded(resampled(reference, self.rate), first, last)
        return parts.transpose(1, 3, 0, 2).reshape(parts.shape[1], last - first, -1)

    def condition(self, stereo: Source, first: int, last: int) -> Latent:
        mean: Latent = self.encode(stereo, first, last)[0]
        return mean

    def _decoded(self, latent: Reader, stereo: Source, start: int, stop: int) -> Samples:
        first, last = self._with_reach(stereo, start // self.hop, -(-stop // self.hop))
        channels = latent(first, last).T.reshape(len(SURROUND_714), -1, last - first)
        return self._run("decoder", channels)[:, 0, start - first * self.hop : stop - first * self.hop]

    def decode(self, latent: Reader, stereo: Source) -> Source:
        from immersiveflow.core.filters import with_lfe_lowpassed

        own = Decoded(self.rate, self.length(stereo) * self.hop, partial(self._decoded, latent, stereo))
        return with_lfe_lowpassed(
            replace(own, rate=stereo.rate, frames=stereo.frames, compute=resampled(own, stereo.rate).read)
        )


class Vae(_ByChannel):
    """The frozen SongGeneration VAE: 64 numbers, 25 times a second. A channel feeds both of its inputs."""

    network, rate, hop, reach = "SongGeneration VAE", 48_000, 1920, 10
    checkpoint = Checkpoint(
        "tencent/SongGeneration",
        "ckpt/vae/autoencoder_music_1320k.ckpt",
        "academic, research and education use only; no commercial or production use",
        mirror="lglg666/SongGeneration-Runtime",
    )
    published = "10ccb6c83613781ad32e998a90597ba7eb9292911a224598da1fd53728eb4cd3"

    def space(self) -> str:
        """Name the weights, since they define the latent space."""
        return f"the VAE with sha256 {self._sha256}"

    def _encoded(self, audio: Source, first: int, last: int) -> Latent:
        low, high = self._with_reach(audio, first, last)
        moments = self._run("encoder", audio.read(low * self.hop, high * self.hop)[:, None])
        return moments.reshape(len(moments), 2, -1, high - low)[..., first - low : last - low]


@cache
def _mel_bank(rate: int, size: int, bands: int) -> Samples:
    """Return Slaney's triangles of equal area, on a scale that is linear to 1 kHz, then logarithmic."""
    per_mel = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(rate / 2 / 1000) / per_mel, bands + 2)
    edges, hz = (
        np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * per_mel)),
        np.fft.rfftfreq(size, 1 / rate),
    )
    triangles = (
        np.interp(hz, three, [0, 2 / (three[2] - three[0]), 0]) for three in sliding_window_view(edges, 3)
    )
    return np.array(list(triangles), np.float32)


class Mel(_ByChannel):
    """128 log-mel bands at 44.1 kHz, decoded by BigVGAN v2. Encoding, and so training, needs no weights."""

    network, rate, hop, reach = "BigVGAN vocoder", 44_100, 512, 24
    checkpoint = Checkpoint("nvidia/bigvgan_v2_44khz_128band_512x", "bigvgan_generator.pt", "MIT")
    published = "d9fe7ec6bd0b44ed9d66973d5012d8181c1570b01e5c72df51973e241dccd357"
    _SIZE, _BANDS = 2048, 128

    def space(self) -> str:
        """Return its version."""
        return "log-mel 1"

    def _encoded(self, audio: Source, first: int, last: int) -> Latent:
        from immersiveflow.core.stft import transform

        margin = (self._SIZE - self.hop) // 2
        samples = audio.read(first * self.hop - margin, last * self.hop + margin)
        window = np.sin(np.pi * np.arange(self._SIZE) / self._SIZE).astype(np.float32) ** 2
        spectra = transform(samples, window, self.hop)
        mel = _mel_bank(self.rate, self._SIZE, self._BANDS) @ np.sqrt(np.abs(spectra) ** 2 + 1e-9).mT
        return np.asarray(np.log(np.maximum(mel, 1e-5)), np.float32)[:, None]
