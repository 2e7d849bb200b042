"""The measure step for metrics that embed: index the signals, embed the new ones, and compare."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass, field
from functools import cached_property, partial
from itertools import chain, groupby
from typing import Any

from benchmarks.execution import Workers, successes
from benchmarks.run.clip_metrics import Measured
from benchmarks.run.embeddings import Excerpt, Signal, embed_missing, embeddings, index
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip
from immersiveflow.core.digest import digest
from immersiveflow.core.errors import BenchError
from immersiveflow.core.metric import (
    BySong,
    Embedding,
    Metric,
    SetMetric,
    SetValue,
    SignalMetric,
    Value,
    silence_status,
)
from immersiveflow.core.results import Summary

#: Each clip's signals by channel.
Indexed = dict[Clip, dict[str, Signal]]
Compare = Callable[[str, BySong, BySong], list[SetValue]]


@dataclass
class Embedded:
    """What was measured. Metrics go by their fingerprints.

    Attributes
    ----------
    by_clip
        The values of signal metrics.
    pooled
        The values of set metrics, raw whatever their status.
    failures
        By system and metric.
    """

    by_clip: dict[Clip, Measured] = field(default_factory=lambda: defaultdict(dict))
    pooled: list[Summary] = field(default_factory=list)
    failures: dict[tuple[str, str], BenchError] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Cell:
    """One system's channel under one metric. A signal metric does not embed the reference."""

    system: str
    channel: str
    clips: list[Clip]
    reference: list[Signal]
    output: list[Signal]
    pooled: bool

    @property
    def songs(self) -> list[str]:
        return list(dict.fromkeys(clip.song for clip in self.clips))

    @cached_property
    def digests(self) -> list[list[list[str]]]:
        """The signals to embed: the reference's and the output's, song by song."""
        songs = [list(group) for _, group in groupby(range(len(self.clips)), lambda n: self.clips[n].song)]
        sides = (self.reference if self.pooled else None, self.output)
        return [[[side[n].digest for n in song] for song in songs] if side else [] for side in sides]


def _each(value: Callable[[Embedding], float], channel: str, _: BySong, outputs: BySong) -> list[SetValue]:
    return [SetValue("", channel, value(embedding)) for embedding in chain(*outputs)]


def _compare(compare: Compare, embedder: str, key: str, cell: _Cell, cache: Cache) -> list[SetValue]:
    def compute() -> list[Any]:
        reference, output = ([embeddings(cache, embedder, song) for song in side] for side in cell.digests)
        return list(map(astuple, compare(cell.channel, reference, output)))

    return [SetValue(*row) for row in cache.keep("cells", key, compute)]


def _measure(
    metric: SignalMetric | SetMetric,
    cells: list[_Cell],
    places: Mapping[str, tuple[Excerpt, str]],
    workers: Workers,
) -> dict[_Cell, list[SetValue] | BenchError]:
    name, fingerprint, embedder = (
        metric.quantities[0].name,
        metric.fingerprint(),
        metric.embedder.fingerprint(),
    )
    keys = {cell: digest(fingerprint, cell.channel, cell.digests) for cell in cells}
    due = {
        cell: set().union(*chain(*cell.digests))
        for cell in cells
        if workers.cache.get("cells", keys[cell]) is None
    }
    needed: set[str] = set().union(*due.values())
    wanted = {signal: place for signal, place in places.items() if signal in needed}
    errors = embed_missing(metric.embedder, wanted, f"Embedding for {name}", workers)
    failed = {cell: errors[min(bad)] for cell, signals in due.items() if (bad := signals & errors.keys())}
    compare = metric.compare if isinstance(metric, SetMetric) else partial(_each, metric.value)
    jobs = {
        cell: partial(_compare, compare, embedder, keys[cell], cell) for cell in cells if cell not in failed
    }
    return workers.run(f"Comparing for {name}", jobs) | failed


def _summary(cell: _Cell, value: SetValue) -> Summary:
    no_reference, no_output = (
        all(signal.silent for signal in side) for side in (cell.reference, cell.output)
    )
    saturated = value.status == "saturated" and not no_reference
    status = value.status if saturated else silence_status(no_reference, no_output)
    return Summary(
        *(cell.system, value.metric, cell.channel, value.value, None, None, len(cell.clips), status),
        silent_outputs=sum(signal.silent for signal in cell.output),
        without=dict(zip(cell.songs, value.without, strict=False)),
    )


def _cells(references: Indexed, outputs: Mapping[str, Indexed], pooled: bool) -> Iterator[_Cell]:
    """A cell for each system and channel. Sets hold only the clips that every system has."""
    shared = set(references).intersection(*outputs.values())
    for system, output in outputs.items():
        clips = [clip for clip in output if clip in shared or not pooled]
        for channel in references[clips[0]] if clips else ():
            ours, theirs = ([side[clip][channel] for clip in clips] for side in (references, output))
            yield _Cell(system, channel, clips, ours, theirs, pooled)


def _clip_values(name: str, cell: _Cell, values: list[SetValue]) -> Iterator[tuple[Clip, Value]]:
    for clip, value, ours, theirs in zip(cell.clips, values, cell.reference, cell.output, strict=True):
        yield clip, Value(name, cell.channel, value.value, silence_status(ours.silent, theirs.silent))


def measure_embedded(
    references: Mapping[Clip, Excerpt],
    outputs: Mapping[str, Mapping[Clip, Excerpt]],
    metrics: Mapping[str, Metric],
    workers: Workers,
) -> Embedded:
    """Score each system's clips with those of the metrics, keyed by fingerprint, that embed.

    Sets hold only the clips that every system has, so they are always of one size.
    """
    result = Embedded()
    embedding = {
        key: metric for key, metric in metrics.items() if isinstance(metric, SignalMetric | SetMetric)
    }
    if not embedding or not outputs:
        return result
    indexed = index(
        [*references.values(), *(e for clips in outputs.values() for e in clips.values())], workers
    )
    signals = {excerpt: found for excerpt, found in indexed.items() if not isinstance(found, BenchError)}
    places = {
        signal.digest: (of, channel) for of, found in signals.items() for channel, signal in found.items()
    }
    heard = {clip: signals[excerpt] for clip, excerpt in references.items() if excerpt in signals}
    readable: dict[str, Indexed] = defaultdict(dict)
    for system, clips in outputs.items():
        for clip, excerpt in clips.items():
            found = indexed[excerpt if clip in heard else references[clip]]
            if isinstance(found, BenchError):
                result.by_clip[clip] |= {(system, key): found for key in embedding}
            else:
                readable[system][clip] = found

    rows: dict[tuple[Clip, str, str], list[Value]] = defaultdict(list)
    for key, metric in embedding.items():
        cells = list(_cells(heard, readable, pooled=isinstance(metric, SetMetric)))
        for cell, values in _measure(metric, cells, places, workers).items():
            if isinstance(values, BenchError):
                result.failures.setdefault((cell.system, key), values)
            elif cell.pooled:
                result.pooled += (_summary(cell, value) for value in values)
            else:
                for clip, value in _clip_values(metric.quantities[0].name, cell, values):
                    rows[clip, cell.system, key].append(value)
    for (clip, system, key), row in rows.items():
        result.by_clip[clip][system, key] = row
    return result


def score_pair(reference: Excerpt, output: Excerpt, metric: Metric, workers: Workers) -> list[Value]:
    """The values of a metric that embeds, with one clip on each side."""
    clip = Clip("", 0, 0, 0)
    found = measure_embedded({clip: reference}, {"": {clip: output}}, {"": metric}, workers)
    for error in found.failures.values():
        raise error
    pooled = [Value(cell.metric, cell.channel, cell.value, cell.status) for cell in found.pooled]
    return pooled or successes(found.by_clip[clip])["", ""]
