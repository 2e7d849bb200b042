"""PAM (Deshmukh et al., 2024) on MS-CLAP 2023, for each loudspeaker alone.

Range 0 to 1, higher is better. It does not hear the reference, and it depends on level. Silence gets one
fixed score, marked ``silent_output``; a clip whose reference is silent is marked ``silent_reference``.
"""

from typing import Any

from benchmarks.metrics.embedders import Pretrained, Runtime, embed_clips
from benchmarks.metrics.inputs import by_channel
from immersiveflow.core.arrays import AudioLike, as_audio
from immersiveflow.core.digest import code_digest
from immersiveflow.core.metric import Embedding, Quantity


class Pam:
    """PAM as a `SignalMetric`."""

    quantities = (Quantity("pam", "PAM", higher_is_better=True, lowest=0, highest=1),)
    needs_reference = False

    def __init__(self, runtime: Runtime) -> None:
        self.embedder = Pretrained("msclap-2023", runtime)

    def caveats(self) -> list[str]:
        """Return what a report must say about how it was computed."""
        return self.embedder.caveats()

    def fingerprint(self) -> str:
        """Return a digest of the code, and the embedder's fingerprint."""
        return f"PAM, mean of 7 s chunks, code {code_digest(__file__)}; {self.embedder.fingerprint()}"

    @staticmethod
    def value(embedding: Embedding) -> float:
        """Return the mean over a signal's chunks."""
        return float(embedding.mean(dtype=float))


def pam(audio: AudioLike, rate: int | None = None, runtime: Runtime | None = None) -> Any:
    """Return the PAM of each channel.

    Parameters
    ----------
    audio
        An array or tensor of ``(channels, samples)`` or ``(samples,)``, or `Audio`.
    rate
        In Hz. Arrays need it.
    runtime
        The folder of weights, the device and the precision. By default weights come from the hub.

    Returns
    -------
    float or array
        One value for each channel; a float for flat mono arrays.

    Examples
    --------
    >>> pam(upmix, rate=48_000).shape  # doctest: +SKIP
    (12,)
    """
    metric = Pam(runtime or Runtime())
    [embeddings] = embed_clips(metric.embedder, [as_audio(audio, rate)])
    return by_channel([metric.value(embedding) for embedding in embeddings], audio)
