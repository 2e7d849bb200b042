"""ViSQOL v3 in audio mode (Chinen et al., 2020), for each loudspeaker alone.

Range 1 to 4.732, higher is better. It ignores a channel's gain, delay and polarity. A silent reference
scores the ceiling against anything, and is marked ``silent_reference``. A silent output is scored as it
is, and marked ``silent_output``.
"""

from collections.abc import Sequence
from pathlib import Path

from immersiveflow.core.audio import Audio, is_silent
from immersiveflow.core.digest import code_digest
from immersiveflow.core.metric import Quantity, Value, silence_status


class Visqol:
    """ViSQOL as a `ClipMetric`."""

    quantities = (Quantity("visqol", "ViSQOL", higher_is_better=True, lowest=1, highest=5),)

    def fingerprint(self) -> str:
        """The variant, and a digest of its code and model."""
        return f"ViSQOL v3, audio mode, code and model {code_digest(Path(__file__).parent)}"

    def score(self, reference: Audio, estimates: Sequence[Audio]) -> list[list[Value]]:
        """One value for each channel of each estimate."""
        from benchmarks.metrics.visqol.pair import Reference

        values: list[list[Value]] = [[] for _ in estimates]
        for name in reference.layout.names:
            prepared, nothing_to_match = Reference(reference[name]), is_silent(reference[name])
            for row, estimate in zip(values, estimates, strict=True):
                status = silence_status(nothing_to_match, is_silent(estimate[name]))
                row.append(Value("visqol", name, prepared.score(estimate[name]), status))
        return values
