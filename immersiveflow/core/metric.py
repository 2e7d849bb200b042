"""What a metric must offer, and what it returns."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, runtime_checkable

from numpy.typing import NDArray

from immersiveflow.core.audio import Audio, Samples
from immersiveflow.core.layout import Layout

Status = Literal[
    "ok", "silent_reference", "silent_output", "saturated", "undefined", "left_out", "not_run", "failed"
]
#: What an embedder makes of one mono signal: ``(rows, features)``.
Embedding = NDArray[Any]
#: A set's embeddings, song by song. Each song's can be gone through once.
BySong = Sequence[Iterable[Embedding]]


@dataclass(frozen=True)
class Quantity:
    """One kind of number that a metric reports: a block of rows in Table 1.

    Attributes
    ----------
    higher_is_better
        None for a description, by which systems are not ranked.
    channels
        ``("all",)`` for one value of the whole scene. By default there is a value for each loudspeaker,
        and a run fills in the names of its layout.
    enough_clips
        With fewer clips than this, reports say that the number means little.
    lowest, highest
        Its range, to which intervals are cut.
    limit
        Makes it a check instead of a contest: a system passes on the better side of this value, and
        systems are neither ranked nor tested by it.
    metric
        The name of the metric that reports it, which a run fills in.
    """

    name: str
    label: str
    higher_is_better: bool | None
    channels: tuple[str, ...] = ()
    enough_clips: int = 1
    lowest: float | None = None
    highest: float | None = None
    limit: float | None = None
    metric: str = ""

    def in_layout(self, layout: Layout) -> "Quantity":
        """Return the quantity with the channels that it has in a layout."""
        kept = tuple(name for name in self.channels or layout.names if name in (*layout.names, "all"))
        return replace(self, channels=kept)

    @property
    def ranks(self) -> bool:
        """Whether systems are ranked and tested by it."""
        return self.higher_is_better is not None and self.limit is None

    @property
    def of_scene(self) -> bool:
        """Whether it has one value for the whole scene, under the channel ``all``."""
        return self.channels == ("all",)


@dataclass(frozen=True)
class Value:
    """One quantity for one channel. The value is the raw one whatever the status.

    With the status ``undefined`` there is no value, and the clip is left out of the mean without a failure.
    """

    metric: str
    channel: str
    value: float | None
    status: Status = "ok"


@dataclass(frozen=True)
class SetValue(Value):
    """A value of two sets, and what it becomes without each song in turn, if it is to have an interval."""

    without: Sequence[float] = ()


def silence_status(silent_reference: bool, silent_output: bool) -> Status:
    """The status of a value, given which of its two signals are silent."""
    return "silent_reference" if silent_reference else "silent_output" if silent_output else "ok"


class Metric(Protocol):
    """What every metric has. Each is also a `ClipMetric`, a `SignalMetric` or a `SetMetric`.

    A metric that sets ``needs_reference = False`` runs on stereo songs too. If it is a `ClipMetric`, it is
    always given the stereo input in place of the reference. One may have a method ``caveats``, which yields
    sentences for the report.
    """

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


@runtime_checkable
class ClipMetric(Metric, Protocol):
    """A metric that scores one clip at a time against its reference. It is copied to worker processes."""

    def score(self, reference: Audio, estimates: Sequence[Audio]) -> list[list[Value]]:
        """The values of each estimate. All are at 48 kHz, in the reference's layout."""


class Embedder(Protocol):
    """A costly model. It is loaded once, and sees each distinct signal once."""

    @property
    def batch(self) -> int:
        """How many signals to give it at once."""

    def fingerprint(self) -> str:
        """One line that changes whenever an embedding could."""

    def loaded(self) -> AbstractContextManager[Callable[[Sequence[Samples]], Sequence[Embedding]]]:
        """A function that embeds mono signals of one length at 48 kHz, from any number of threads."""


@runtime_checkable
class SignalMetric(Metric, Protocol):
    """A metric with one quantity, which scores each channel of each clip from its embedding alone."""

    @property
    def embedder(self) -> Embedder:
        """Its model."""

    def value(self, embedding: Embedding) -> float:
        """One signal's score."""


@runtime_checkable
class SetMetric(Metric, Protocol):
    """A metric that compares one channel's embeddings, over all clips, with the reference's."""

    @property
    def embedder(self) -> Embedder:
        """Its model."""

    def compare(self, channel: str, reference: BySong, estimate: BySong) -> list[SetValue]:
        """A value for each quantity."""
