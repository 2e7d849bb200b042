"""The measure step: every metric on every clip, with one job for each clip and group of systems."""

import math
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass
from functools import cached_property, partial

from benchmarks.execution import Workers, attempt
from benchmarks.run.render import Take
from immersiveflow.core.audio import RATE, Audio, Samples, Source, load
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip, Dataset, Song
from immersiveflow.core.errors import BenchError
from immersiveflow.core.layout import STEREO
from immersiveflow.core.metric import ClipMetric, Value

#: By system name and metric fingerprint: the values of one clip, or why there are none.
Measured = dict[tuple[str, str], list[Value] | BenchError]

_SYSTEMS_A_JOB = 8  # they share the reference's analysis, and each holds 23 MB
_CONTEXT = RATE


@dataclass(frozen=True)
class _StereoAround:
    """A song's stereo, with the part around one clip read only once for all systems."""

    stereo: Source
    clip: Clip
    rate = RATE
    layout = STEREO

    @property
    def frames(self) -> int:
        return self.stereo.frames

    @cached_property
    def _near(self) -> Audio:
        return load(self.stereo, self.clip.start - _CONTEXT, self.clip.stop + _CONTEXT)

    def read(self, start: int, stop: int) -> Samples:
        first = self.clip.start - _CONTEXT
        if start < first or stop > self.clip.stop + _CONTEXT:
            return self.stereo.read(start, stop)
        return self._near.read(start - first, stop - first)


def _checked(values: list[Value]) -> list[Value] | BenchError:
    for value in values:
        if value.value is None or not math.isfinite(value.value):
            return BenchError(f"{value.metric} gave {value.value} for channel {value.channel}.")
    return values


def _measure_clip(
    song: Song, clip: Clip, takes: Mapping[str, Take], metrics: Mapping[str, ClipMetric], cache: Cache
) -> Measured:
    keys = {
        (system, metric): take.key(song, clip, metric) for system, take in takes.items() for metric in metrics
    }
    stored = {pair: cache.get("scores", key) for pair, key in keys.items()}
    measured: Measured = {
        pair: [Value(*row) for row in rows] for pair, rows in stored.items() if rows is not None
    }
    if len(measured) == len(keys):
        return measured
    cache.require_work()
    reference, stereo = load(song.reference, clip.start, clip.stop), _StereoAround(song.stereo, clip)
    needed = dict.fromkeys(system for system, metric in keys if (system, metric) not in measured)
    outputs = {system: attempt(partial(takes[system].excerpt, song, clip), stereo) for system in needed}
    for fingerprint, metric in metrics.items():
        due = {system: output for system, output in outputs.items() if (system, fingerprint) not in measured}
        measured |= {(system, fingerprint): e for system, e in due.items() if isinstance(e, BenchError)}
        ready = {system: output for system, output in due.items() if isinstance(output, Audio)}
        scored = attempt(partial(metric.score, reference), list(ready.values())) if ready else []
        for index, system in enumerate(ready):
            values = scored if isinstance(scored, BenchError) else _checked(scored[index])
            measured[system, fingerprint] = values
            if not isinstance(values, BenchError):
                cache.put("scores", keys[system, fingerprint], list(map(astuple, values)))
    return measured


def measure(
    dataset: Dataset,
    takes: Mapping[tuple[str, str], Take],
    metrics: Mapping[str, ClipMetric],
    workers: Workers,
) -> dict[Clip, Measured]:
    """Score every take, keyed by system and song, with every metric, keyed by fingerprint."""
    jobs: dict[tuple[Clip, tuple[str, ...]], Callable[[Cache], Measured]] = {}
    for song in dataset.songs:
        systems = [system for system, name in takes if name == song.name]
        for at in range(0, len(systems), _SYSTEMS_A_JOB):
            group = {system: takes[system, song.name] for system in systems[at : at + _SYSTEMS_A_JOB]}
            jobs |= {
                (clip, tuple(group)): partial(_measure_clip, song, clip, group, metrics)
                for clip in song.clips
            }
    measured: dict[Clip, Measured] = {clip: {} for song in dataset.songs for clip in song.clips}
    for (clip, names), result in workers.run("Scoring", jobs).items():
        pairs = [(system, metric) for system in names for metric in metrics]
        measured[clip] |= dict.fromkeys(pairs, result) if isinstance(result, BenchError) else result
    return measured
