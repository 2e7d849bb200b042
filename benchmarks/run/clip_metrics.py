"""Step 6: measure every clip, in one job for each clip and group of systems, so that audio is read once."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property, partial
from typing import Protocol, get_args

from benchmarks.execution import Workers, attempt
from benchmarks.registry.metrics import Scorer
from benchmarks.run.render import Take, Takes
from immersiveflow.core.audio import RATE, Audio, Samples, load
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip, Song
from immersiveflow.core.errors import BenchError
from immersiveflow.core.layout import STEREO
from immersiveflow.core.metric import Quantity, Status, Value

#: By the names of a system and a measure: the values of one clip, or why there are none.
Measured = dict[tuple[str, str], list[Value] | BenchError]

_SYSTEMS_A_JOB = 10  # they share the reference's analysis, and each holds 23 MB
_CONTEXT = RATE


@dataclass(frozen=True)
class ClipAudio:
    """One clip's reference and stereo, each read once.

    It is also a `Source` of the whole song's stereo, which serves what lies around the clip from memory.
    """

    song: Song
    clip: Clip
    rate = RATE
    layout = STEREO

    @cached_property
    def reference(self) -> Audio:
        """The clip of the reference."""
        return load(self.song.reference, self.clip.start, self.clip.stop)

    @cached_property
    def stereo(self) -> Audio:
        """The clip of the stereo input."""
        return load(self, self.clip.start, self.clip.stop)

    @cached_property
    def _around(self) -> Audio:
        return load(self.song.stereo, self.clip.start - _CONTEXT, self.clip.stop + _CONTEXT)

    @property
    def frames(self) -> int:
        """The song's length in samples."""
        return self.song.stereo.frames

    def read(self, start: int, stop: int) -> Samples:
        """Return a span of the song's stereo."""
        first = self.clip.start - _CONTEXT
        if start < first or stop > self.clip.stop + _CONTEXT:
            return self.song.stereo.read(start, stop)
        return self._around.read(start - first, stop - first)


class Measure(Protocol):
    """Anything that is measured and cached clip by clip."""

    def key(self, song: Song) -> object:
        """Return what decides its values, besides the song and the output."""

    def values(self, clip: ClipAudio, outputs: Sequence[Audio]) -> list[list[Value]]:
        """Return the values of each output."""


def checked_values(values: Iterable[Value], quantities: Sequence[Quantity]) -> list[Value]:
    """Return one finite Python float for every channel of every quantity, or say what a metric got wrong."""
    found, checked = {(value.metric, value.channel): value for value in values}, []
    for name, channel in ((q.name, channel) for q in quantities for channel in q.channels):
        if (value := found.get((name, channel))) is None:
            raise BenchError(f"It gave no value of {name} for channel {channel}.")
        if value.status not in get_args(Status):
            raise BenchError(f"{name} has the status {value.status!r}; expected one of {get_args(Status)}.")
        if value.value is not None and math.isfinite(value.value):
            checked.append(replace(value, value=float(value.value)))
        elif value.value is None and value.status in ("undefined", "silent_reference"):
            checked.append(value)
        else:
            raise BenchError(f"{name} gave {value.value} for channel {channel}.")
    return checked


@dataclass(frozen=True)
class MetricMeasure:
    """A metric that scores audio, as a `Measure`."""

    scorer: Scorer
    fingerprint: str

    def key(self, song: Song) -> object:
        """Return the metric's fingerprint, and the quantities that are wanted of it."""
        return self.fingerprint, self.scorer.leaves_out

    def values(self, clip: ClipAudio, outputs: Sequence[Audio]) -> list[list[Value]]:
        """Score each output against the reference, or against the stereo if the metric needs none."""
        rows = self.scorer.metric.score(
            clip.reference if self.scorer.needs_reference else clip.stereo, outputs
        )
        if len(rows) != len(outputs):
            raise BenchError(f"It gave {len(rows)} list(s) of values for {len(outputs)} estimate(s).")
        return [checked_values(row, self.scorer.quantities(outputs[0].layout)) for row in rows]


def _each(measure: Measure, clip: ClipAudio, outputs: list[Audio]) -> Sequence[list[Value] | BenchError]:
    """Measure outputs together; if that fails, one by one, so that a failure stays with its own system."""
    rows = attempt(partial(measure.values, clip), outputs)
    if not isinstance(rows, BenchError):
        return rows
    return [rows] if len(outputs) == 1 else [_each(measure, clip, [output])[0] for output in outputs]


def _measure_clip(
    song: Song, clip: Clip, takes: Mapping[str, Take], measures: Mapping[str, Measure], cache: Cache
) -> Measured:
    keys = {
        (system, name): take.key(clip, measure.key(song))
        for system, take in takes.items()
        for name, measure in measures.items()
    }
    stored = {pair: cache.get("scores", key) for pair, key in keys.items()}
    measured: Measured = {
        pair: [Value(*row) for row in rows] for pair, rows in stored.items() if rows is not None
    }
    if len(measured) == len(keys):
        return measured
    cache.require_work()
    audio = ClipAudio(song, clip)
    needed = dict.fromkeys(system for system, name in keys if (system, name) not in measured)
    outputs = {system: attempt(partial(takes[system].excerpt, clip), audio) for system in needed}
    for name, measure in measures.items():
        due = {system: output for system, output in outputs.items() if (system, name) not in measured}
        measured |= {(system, name): error for system, error in due.items() if isinstance(error, BenchError)}
        ready = {system: output for system, output in due.items() if isinstance(output, Audio)}
        rows = _each(measure, audio, list(ready.values())) if ready else []
        for system, values in zip(ready, rows, strict=True):
            measured[system, name] = values
            if not isinstance(values, BenchError):
                cache.put("scores", keys[system, name], list(map(astuple, values)))
    return measured


def measure_clips(
    songs: Sequence[Song],
    takes: Takes,
    measures: Mapping[str, Measure],
    workers: Workers,
    step: str = "Scoring",
) -> dict[Clip, Measured]:
    """Apply every measure to every clip of every take."""
    jobs: dict[tuple[Clip, tuple[str, ...]], Callable[[Cache], Measured]] = {}
    for song in songs:
        systems = [system for system, name in takes if name == song.name]
        for at in range(0, len(systems), _SYSTEMS_A_JOB):
            group = {system: takes[system, song.name] for system in systems[at : at + _SYSTEMS_A_JOB]}
            for clip in song.clips:
                jobs[clip, tuple(group)] = partial(_measure_clip, song, clip, group, measures)
    measured: dict[Clip, Measured] = {clip: {} for song in songs for clip in song.clips}
    for (clip, names), result in workers.run(step, jobs).items():
        pairs = [(system, measure) for system in names for measure in measures]
        measured[clip] |= dict.fromkeys(pairs, result) if isinstance(result, BenchError) else result
    return measured


def values_of(measured: Measured, system: str, measure: str) -> list[Value]:
    """Return one system's values by one measure; none if it failed or did not run."""
    values = measured.get((system, measure))
    return values if isinstance(values, list) else []
