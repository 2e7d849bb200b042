"""ViSQOL v3 in audio mode (Chinen et al., 2020), for each loudspeaker alone.

Range 1 to 4.732, higher is better. It ignores a channel's gain, delay and polarity. A silent reference
scores the ceiling against anything, and is marked ``silent_reference``. A silent output is scored as it
is, and marked ``silent_output``.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from immersiveflow.core.audio import Audio, is_silent
from immersiveflow.core.digest import code_digest
from immersiveflow.core.metric import Quantity, Value, silence_status


@dataclass(frozen=True)
class Visqol:
    """ViSQOL as a `ClipMetric`. ``threads`` channels are scored at once, which changes no value."""

    threads: int = 1
    quantities = (Quantity("visqol", "ViSQOL", higher_is_better=True, lowest=1, highest=5),)

    def fingerprint(self) -> str:
        """The variant, and a digest of its code and model."""
        return f"ViSQOL v3, audio mode, code and model {code_digest(Path(__file__).parent)}"

    def score(self, reference: Audio, estimates: Sequence[Audio]) -> list[list[Value]]:
        """One value for each channel of each estimate."""
        from benchmarks.metrics.visqol.pair import Reference

        def channel(name: str) -> list[Value]:
            prepared, nothing_to_match = Reference(reference[name]), is_silent(reference[name])
            return [
                Value("visqol", name, prepared.score(one), silence_status(nothing_to_match, is_silent(one)))
                for one in (estimate[name] for estimate in estimates)
            ]

        with ThreadPoolExecutor(self.threads) as pool:
            columns = (pool.map if self.threads > 1 else map)(channel, reference.layout.names)
            return [list(row) for row in zip(*columns, strict=True)]
