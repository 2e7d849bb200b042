"""Everything a run found, as plain tables. Reports read nothing else."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from immersiveflow.core.digest import SHORT, digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.metric import Quantity, Status

FILE_NAME = "results.json"
FORMAT = 1


@dataclass(frozen=True, slots=True)
class Score:
    """One quantity for one channel of one clip, counted from 0. A set's has the song ``all`` and no clip."""

    system: str
    metric: str
    channel: str
    song: str
    clip: int | None
    value: float | None
    status: Status


@dataclass(frozen=True)
class Summary:
    """One cell of Table 1.

    Attributes
    ----------
    n
        The clips behind the value.
    silent_references
        Clips left out because the reference's channel is silent.
    silent_outputs
        How many of the ``n`` clips the system left silent.
    """

    system: str
    metric: str
    channel: str
    value: float | None
    ci_low: float | None
    ci_high: float | None
    n: int
    status: Status
    silent_references: int = 0
    silent_outputs: int = 0


@dataclass(frozen=True)
class SongRecord:
    """A reference song. It is ``compared`` if every system that ran has an output for it."""

    name: str
    digest: str
    rate: int
    order: str
    duration_s: float
    clips: int
    scored_s: float
    gain_db: float
    mixed_from_stems: bool
    compared: bool


@dataclass(frozen=True)
class RenderRecord:
    """What was found in one system's output for one song.

    Attributes
    ----------
    path
        Its file; None if it is computed on demand.
    delay_samples
        The delay that was removed, at 48 kHz; None if no clear one was found, and so none removed.
    missing_s
        How much of the scored span it does not cover, and was scored as silence.
    gain_db
        Its fold-down's level over the stereo input's. It is not corrected. None if either is silent.
    """

    system: str
    song: str
    digest: str
    path: str | None
    order: str
    rate: int
    duration_s: float
    delay_samples: int | None
    missing_s: float
    gain_db: float | None
    peak_dbfs: float | None
    silent_channels: tuple[str, ...]


@dataclass(frozen=True)
class Problem:
    """Something that was not measured, with its cause and fix. An empty name means all of that kind."""

    status: Status
    message: str
    system: str = ""
    metric: str = ""
    song: str = ""

    @property
    def headline(self) -> str:
        """What is missing, without the cause."""
        what = ", ".join(name for name in (self.system, self.metric, self.song) if name)
        return f"{what} {'was not run' if self.status == 'not_run' else 'failed'}"

    def __str__(self) -> str:
        return f"{self.headline}: {self.message}"


@dataclass(frozen=True)
class Results:
    """A finished run. ``signature`` lists everything that decides its numbers."""

    signature: dict[str, str]
    settings: dict[str, Any]
    systems: tuple[str, ...]
    quantities: tuple[Quantity, ...]
    songs: tuple[SongRecord, ...]
    renders: tuple[RenderRecord, ...]
    problems: tuple[Problem, ...]
    summary: tuple[Summary, ...]
    scores: tuple[Score, ...]
    caveats: tuple[str, ...] = ()

    @property
    def signature_id(self) -> str:
        """A short digest of the signature, printed on every table."""
        return digest(self.signature)[:SHORT]

    @property
    def complete(self) -> bool:
        """Whether everything asked for was measured."""
        return not self.problems

    def to_json(self) -> str:
        """The content of ``results.json``."""
        return json.dumps({"format": FORMAT, **_ADAPTER.dump_python(self, mode="json")}, indent=1) + "\n"

    @staticmethod
    def load(folder: Path | str) -> "Results":
        """Read the results of a run folder."""
        path = Path(folder) / FILE_NAME
        if not path.is_file():
            raise InputError(f"{folder} is not a run folder: it has no {FILE_NAME}. `bench run` makes one.")
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {stored['format']}, newer than {FORMAT}. Upgrade the bench."
                )
            return _ADAPTER.validate_python(stored)
        except (ValidationError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged or is not from a run. Run again, with another --out."
            ) from error


_ADAPTER = TypeAdapter(Results)
