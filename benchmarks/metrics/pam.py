"""PAM (Deshmukh et al., 2024) on MS-CLAP 2023, for each loudspeaker alone.

Range 0 to 1, higher is better. It does not hear the reference, and it depends on level. Silence gets one
fixed score, marked ``silent_output``; a clip whose reference is silent is marked ``silent_reference``.
"""

from benchmarks.metrics.embedders import Pretrained, Runtime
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
        """The code and the embedder."""
        return f"PAM, mean of 7 s chunks, code {code_digest(__file__)}; {self.embedder.fingerprint()}"

    @staticmethod
    def value(embedding: Embedding) -> float:
        """The mean over a signal's chunks."""
        return float(embedding.mean(dtype=float))
