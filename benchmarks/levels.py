"""A render's gain, peak and silent channels: measured and cached clip by clip, as a metric is."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from immersiveflow.core.audio import Audio, energy, is_silent, load, peak
from immersiveflow.core.digest import code_digest
from immersiveflow.core.downmix import downmix
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.metric import Quantity, Value


class Levels:
    """The measurement, as a `ClipMetric` that puts nothing in Table 1."""

    quantities: tuple[Quantity, ...] = ()

    def fingerprint(self) -> str:
        """A digest of this file."""
        return f"levels {code_digest(__file__)}"

    def score(self, reference: Audio, estimates: Sequence[Audio]) -> list[list[Value]]:
        """The raw material of `song_levels`."""
        stereo = Value("input", "all", energy(load(downmix(reference)).samples))
        return [
            [
                stereo,
                Value("fold-down", "all", energy(load(downmix(estimate)).samples)),
                Value("peak", "all", peak(estimate.samples)),
                *(
                    Value("sounding", name, 1.0)
                    for name in estimate.layout.names
                    if not is_silent(estimate[name])
                ),
            ]
            for estimate in estimates
        ]


class SongLevels(NamedTuple):
    """The fields of the same names in `RenderRecord`."""

    gain_db: float | None
    peak_dbfs: float | None
    silent_channels: tuple[str, ...]


def song_levels(values: Iterable[Value]) -> SongLevels:
    """Combine the values of a song's clips."""
    found: dict[tuple[str, str], list[float]] = defaultdict(list)
    for value in values:
        found[value.metric, value.channel].append(value.value or 0.0)
    stereo, folded = sum(found["input", "all"]), sum(found["fold-down", "all"])
    highest = max(found["peak", "all"], default=0.0)
    return SongLevels(
        10 * math.log10(folded / stereo) if stereo and folded else None,
        20 * math.log10(highest) if highest else None,
        tuple(name for name in SURROUND_714.names if not found["sounding", name]),
    )
