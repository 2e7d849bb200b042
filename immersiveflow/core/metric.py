"""What a metric must offer, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from immersiveflow.core.audio import Audio
from immersiveflow.core.layout import SURROUND_714

Status = Literal["ok", "silent_reference", "silent_output", "saturated", "not_run", "failed"]


@dataclass(frozen=True)
class Quantity:
    """One kind of number that a metric reports: a block of rows in Table 1."""

    name: str
    label: str
    higher_is_better: bool
    channels: tuple[str, ...] = SURROUND_714.names


@dataclass(frozen=True)
class Value:
    """One quantity for one channel. The value is the raw one whatever the status."""

    metric: str
    channel: str
    value: float | None
    status: Status = "ok"


class ClipMetric(Protocol):
    """A metric that scores one clip at a time. It is copied to worker processes."""

    @property
    def quantities(self) -> Sequence[Quantity]:
        """What it reports."""

    def fingerprint(self) -> str:
        """One line that changes whenever a value could. It goes into cache keys and the signature.

        Raises
        ------
        UnavailableError
            If the metric cannot run here.
        """

    def score(self, reference: Audio, estimates: Sequence[Audio]) -> list[list[Value]]:
        """The values of each estimate. All are at 48 kHz, in the reference's layout."""
