"""Everything a run found, as plain tables. Reports read nothing else."""

import base64
import html
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from immersiveflow.core.digest import SHORT, digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.metric import Quantity, Status

if TYPE_CHECKING:
    import pandas as pd

FILE_NAME = "results.json"
FORMAT = 2
AUDIO_FOLDER = "audio"
#: The floor and the ceiling between which systems are shown, and the control that does nothing.
FLOOR, CEILING, IDLE = "control-matrix", "control-remix", "control-stereo"
#: The channel of a mean over the loudspeakers.
MEAN = "mean"
#: The key of the reference among systems' media. No system has this name.
REFERENCE = ""
#: What an LFE holds above this frequency counts as its highs.
LFE_BAND_HZ = 500
#: The limits past which a render is flagged; see `RenderRecord`.
MAX_LFE_HIGHS_DB, MIN_LIKENESS = -6.0, 0.25
#: The columns of each long table, as a frame and as a CSV file.
COLUMNS = {
    "summary": ("system", "metric", "channel", "value", "ci_low", "ci_high", "n", "status"),
    "overall": ("system", "metric", "channel", "value", "ci_low", "ci_high", "n", "status"),
    "scores": ("system", "metric", "channel", "song", "clip", "value", "status"),
    "comparisons": ("metric", "channel", "a", "b", "difference", "ci_low", "ci_high", "p", "p_holm"),
    "stems": ("system", "role", "group", "share"),
}
_NUMBERS = dict.fromkeys(("value", "ci_low", "ci_high", "difference", "p", "p_holm", "share"), "float64")


def frame_of(rows: Iterable[object], table: str) -> "pd.DataFrame":
    """Return records as a frame with the `COLUMNS` of a table. A missing number is NaN."""
    import pandas as pd

    columns = COLUMNS[table]
    frame = pd.DataFrame(list(map(attrgetter(*columns), rows)), columns=list(columns))
    return frame.astype(
        {name: kind for name, kind in (_NUMBERS | {"clip": "Int64"}).items() if name in frame}
    )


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
    without
        The value with each song left out, from which intervals and tests are made.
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
    without: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison:
    """A paired test of two systems on one channel, as ``a`` less ``b``. None where songs are too few."""

    metric: str
    channel: str
    a: str
    b: str
    difference: float
    ci_low: float | None
    ci_high: float | None
    p: float | None
    p_holm: float | None


@dataclass(frozen=True)
class Audition:
    """A clip that is among the worst of some systems, by ``metric``, for headphones.

    Attributes
    ----------
    means
        Each of those systems' value on its worst speaker, or for the whole scene.
    speakers
        The name of that speaker, by system.
    mp3s
        In base64, by system or `REFERENCE`. They are kept beside the results, under `file_name`, and are
        missing here if those files are.
    """

    song: str
    start_s: float
    metric: str
    means: dict[str, float]
    mp3s: dict[str, str] = field(default_factory=dict)
    speakers: dict[str, str] = field(default_factory=dict)

    def file_name(self, system: str) -> str:
        """Return where the MP3 of a system, or of `REFERENCE`, is kept, relative to the run folder."""
        return f"{AUDIO_FOLDER}/{digest(self.song, self.start_s, system)[:SHORT]}.mp3"


@dataclass(frozen=True)
class Spectrograms:
    """One clip's log-mel spectrograms: a PNG in base64, of twelve panels, by system or `REFERENCE`."""

    song: str
    start_s: float
    stop_s: float
    images: dict[str, str]

    @property
    def systems(self) -> list[str]:
        """Those that have an image."""
        return [name for name in self.images if name != REFERENCE]


@dataclass(frozen=True)
class StemShare:
    """The share of one kind of stem that a system, or the ``reference``, has in a group of speakers."""

    system: str
    role: str
    group: str
    share: float


@dataclass(frozen=True)
class Rating:
    """Listeners' mean rating, after screening, of one system on one clip."""

    system: str
    song: str
    clip: int
    mean: float
    listeners: int


@dataclass(frozen=True)
class SongRecord:
    """A song of the run. It is ``compared`` if every system that ran has an output for it.

    Attributes
    ----------
    style
        That of the stem mixer; empty if the song came from elsewhere.
    clipped_samples, zeroed_s, noisy
        As in `RenderRecord`.
    """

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
    style: str = ""
    clipped_samples: int = 0
    zeroed_s: float = 0.0
    noisy: bool = False


@dataclass(frozen=True)
class RenderRecord:
    """What was found in one system's output for one song.

    Attributes
    ----------
    path
        The name of its file; None if it is computed on demand.
    delay_samples
        The delay that was removed, at 48 kHz; None if no clear one was found, and so none removed.
    missing_s
        How much of the scored span it does not cover, and was scored as silence.
    gain_db
        Its fold-down's level over the stereo input's. It is not corrected. None if either is silent.
    matched
        The name of its file, if that is not exactly the song's.
    lfe_highs_db
        The share of highs in its LFE over their share in the input: 0 for a copy. None if either has none.
    likeness
        How its fold-down's spectrogram correlates with the input's. None if that is silent or steady.
    folded_from
        Its own layout, if it had speakers that the run's layout lacks and was folded to that.
    clipped_samples
        How many of its samples are hard-clipped.
    zeroed_s
        The seconds, summed over its channels, that held dither alone and were read as silence.
    noisy
        Whether it holds shaped dither or coarse samples, and was scored only because that was allowed.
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
    matched: str = ""
    lfe_highs_db: float | None = None
    likeness: float | None = None
    sixteen_bit: bool = False
    folded_from: str = ""
    clipped_samples: int = 0
    zeroed_s: float = 0.0
    noisy: bool = False

    @property
    def full_band_lfe(self) -> bool:
        """Whether its LFE has about as much treble as the song."""
        return self.lfe_highs_db is not None and self.lfe_highs_db > MAX_LFE_HIGHS_DB

    @property
    def unlike_its_song(self) -> bool:
        """Whether its fold-down does not follow the stereo input."""
        return self.likeness is not None and self.likeness < MIN_LIKENESS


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


@dataclass(frozen=True, repr=False)
class Results:
    """A finished run.

    Attributes
    ----------
    signature
        Everything that decides its numbers.
    overall
        Each system's means over the loudspeakers, under the channel `MEAN`.
    ratings
        Those of its listening test. They come later, and are kept in a file of their own.
    layout, channels
        The name of the layout that was scored, and its speakers.
    has_references
        False for a run on stereo songs, which describes systems and does not rank them.
    baseline
        The system against which each other one was tested; None if every pair was.
    """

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
    controls: tuple[str, ...] = ()
    overall: tuple[Summary, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    auditions: tuple[Audition, ...] = ()
    spectrograms: Spectrograms | None = None
    ratings: tuple[Rating, ...] = ()
    layout: str = "7.1.4"
    channels: tuple[str, ...] = SURROUND_714.names
    has_references: bool = True
    baseline: str | None = None
    stems: tuple[StemShare, ...] = ()

    @property
    def ranked(self) -> list[str]:
        """The systems that are not controls."""
        return [system for system in self.systems if system not in self.controls]

    @property
    def signature_id(self) -> str:
        """A short digest of the signature, printed on every table."""
        return digest(self.signature)[:SHORT]

    @property
    def complete(self) -> bool:
        """Whether everything asked for was measured."""
        return not self.problems

    @property
    def ranked_with_output(self) -> list[str]:
        """Those of `ranked` that gave an output for at least one song."""
        return [system for system in self.ranked if any(render.system == system for render in self.renders)]

    def to_frame(self, table: str = "summary") -> "pd.DataFrame":
        """Return one of the long tables as a pandas frame, with the columns of its CSV file.

        Parameters
        ----------
        table
            ``summary`` has the cells of Table 1, ``overall`` their means over the speakers, and ``scores``
            every clip's values. ``comparisons`` has the paired tests, and ``stems`` where instruments went.

        Examples
        --------
        >>> cell = Summary("mine", "visqol", "L", 4.2, None, None, 1, "ok")
        >>> results = Results({}, {}, ("mine",), (), (), (), (), summary=(cell,), scores=())
        >>> results.to_frame("summary").pivot(index="system", columns="channel", values="value").L.item()
        4.2
        """
        if table not in COLUMNS:
            raise InputError(f"There is no table {table!r}. Choose from {', '.join(COLUMNS)}.")
        return frame_of(getattr(self, table), table)

    def _headline(self) -> "pd.DataFrame":
        """Return each quantity of the whole scene, or over the speakers, with a column for each system."""
        cells = frame_of([*self.overall, *(c for c in self.summary if c.channel == "all")], "summary")
        table = cells.pivot(index="metric", columns="system", values="value")
        names = [quantity.name for quantity in self.quantities if quantity.name in table.index]
        return table.reindex(index=names, columns=list(self.systems))

    def __repr__(self) -> str:
        table = self._headline().to_string(float_format="{:.3f}".format)
        return "\n".join([table, *map(str, self.problems), *self.caveats])

    def _repr_html_(self) -> str:
        notes = (f"<p>{html.escape(str(note))}</p>" for note in (*self.problems, *self.caveats))
        return "".join([self._headline().to_html(float_format="{:.3f}".format, na_rep=""), *notes])

    def to_json(self) -> str:
        """Return the content of ``results.json``, which holds no audio."""
        left_out: Any = {"ratings": True, "auditions": {"__all__": {"mp3s"}}}
        stored = _ADAPTER.dump_python(self, mode="json", exclude=left_out)
        return json.dumps({"format": FORMAT, **stored}, indent=1) + "\n"

    @staticmethod
    def load(folder: Path | str) -> "Results":
        """Read the results of a run folder, in any format so far, with the audio that lies beside them."""
        path = Path(folder) / FILE_NAME
        if not path.is_file():
            raise InputError(f"{folder} is not a run folder: it has no {FILE_NAME}. `bench run` makes one.")
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {stored['format']}, newer than {FORMAT}. Upgrade the bench."
                )
            results = _ADAPTER.validate_python(stored)
        except (ValidationError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged or is not from a run. Run again, with another --out."
            ) from error
        for audition in results.auditions:  # format 1 held the audio itself
            for system in (REFERENCE, *audition.means):
                if (file := Path(folder, audition.file_name(system))).is_file():
                    audition.mp3s.setdefault(system, base64.b64encode(file.read_bytes()).decode())
        return results


_ADAPTER = TypeAdapter(Results)


def clip_means(scores: Iterable[Score], metric: str) -> dict[tuple[str, str, int], float]:
    """Return a quantity by system, song and clip, as its mean over the channels that count, less the LFE."""
    values: dict[tuple[str, str, int], list[float]] = defaultdict(list)
    for s in scores:
        counts = s.metric == metric and s.channel != "LFE" and s.status != "silent_reference"
        if counts and s.clip is not None and s.value is not None:
            values[s.system, s.song, s.clip].append(s.value)
    return {key: fmean(of_clip) for key, of_clip in values.items()}
