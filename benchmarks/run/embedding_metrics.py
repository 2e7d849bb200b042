"""Step 7: the metrics that embed. Signals are indexed, the new ones are embedded, and cells are computed."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, groupby
from typing import Any

from benchmarks.execution import Workers, successes
from benchmarks.registry.metrics import Scorer
from benchmarks.run.clip_metrics import Measured
from benchmarks.run.embeddings import (
    Excerpt,
    Places,
    Signal,
    embed_missing,
    embeddings,
    index,
    missing_audio_s,
)
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip
from immersiveflow.core.digest import digest
from immersiveflow.core.errors import BenchError
from immersiveflow.core.layout import Layout
from immersiveflow.core.metric import BySong, Embedding, SetValue, Value, silence_status
from immersiveflow.core.results import Summary

#: Each clip's signals by channel.
Indexed = dict[Clip, dict[str, Signal]]
Compare = Callable[[str, BySong, BySong], list[SetValue]]

_NO_REFERENCE = Signal("", silent=False)
_LONG_MINUTES = 2


@dataclass
class Embedded:
    """What was measured.

    Attributes
    ----------
    by_clip
        The values of metrics that score each signal alone.
    of_sets
        The values of metrics that compare sets. They are raw, whatever their status.
    failures
        By system and metric.
    """

    by_clip: dict[Clip, Measured] = field(default_factory=lambda: defaultdict(dict))
    of_sets: list[Summary] = field(default_factory=list)
    failures: Measured = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Cell:
    """One system's channel under one metric. Only a metric of sets embeds the reference."""

    system: str
    channel: str
    clips: list[Clip]
    reference: list[Signal]
    output: list[Signal]
    of_sets: bool

    @cached_property
    def digests(self) -> list[list[list[str]]]:
        """The signals to embed: the reference's and the output's, song by song."""
        songs = [list(group) for _, group in groupby(range(len(self.clips)), lambda n: self.clips[n].song)]
        sides = (self.reference if self.of_sets else None, self.output)
        return [[[side[n].digest for n in song] for song in songs] if side else [] for side in sides]

    def summary(self, value: SetValue) -> Summary:
        """Return a value of the two sets as a cell of Table 1."""
        no_reference, no_output = (all(s.silent for s in side) for side in (self.reference, self.output))
        saturated = value.status == "saturated" and not no_reference
        songs = dict.fromkeys(clip.song for clip in self.clips)
        return Summary(
            self.system,
            value.metric,
            self.channel,
            value.value,
            ci_low=None,
            ci_high=None,
            n=len(self.clips),
            status=value.status if saturated else silence_status(no_reference, no_output),
            silent_outputs=sum(signal.silent for signal in self.output),
            without=dict(zip(songs, value.without, strict=False)),
        )

    def clip_values(self, name: str, values: list[SetValue]) -> Iterator[tuple[Clip, Value]]:
        """Yield each clip with its value of the quantity ``name``."""
        for clip, value, ours, theirs in zip(self.clips, values, self.reference, self.output, strict=True):
            yield clip, Value(name, self.channel, value.value, silence_status(ours.silent, theirs.silent))


def _cells(references: Indexed, outputs: Mapping[str, Indexed], layout: Layout, of_sets: bool) -> list[_Cell]:
    """Return a cell for each system and channel. Sets hold only the clips that every system has."""
    shared = set(references).intersection(*outputs.values())
    cells = []
    for system, output in outputs.items():
        clips = [clip for clip in output if clip in shared or not of_sets]
        for channel in layout.names if clips else ():
            ours = [references[clip][channel] if references else _NO_REFERENCE for clip in clips]
            cells.append(_Cell(system, channel, clips, ours, [output[c][channel] for c in clips], of_sets))
    return cells


def _each(value: Callable[[Embedding], float], channel: str, _: BySong, outputs: BySong) -> list[SetValue]:
    return [SetValue("", channel, value(embedding)) for embedding in chain(*outputs)]


def _compare(compare: Compare, embedder: str, key: str, cell: _Cell, cache: Cache) -> list[SetValue]:
    def compute() -> list[Any]:
        reference, output = ([embeddings(cache, embedder, song) for song in side] for side in cell.digests)
        values = compare(cell.channel, reference, output)
        if not all(value.value is not None and math.isfinite(value.value) for value in values):
            raise BenchError(f"It gave no finite value for channel {cell.channel}.")
        return [
            (v.metric, v.channel, float(v.value or 0), v.status, list(map(float, v.without))) for v in values
        ]

    return [SetValue(*row) for row in cache.keep("cells", key, compute)]


@dataclass(frozen=True)
class _Plan:
    """One metric's cells with their keys, the signals of those that are not finished, and where those are."""

    scorer: Scorer
    keys: dict[_Cell, str]
    due: dict[_Cell, set[str]]
    wanted: Places

    @classmethod
    def of(cls, scorer: Scorer, cells: list[_Cell], places: Places, cache: Cache) -> "_Plan":
        fingerprint = scorer.fingerprint()
        keys = {cell: digest(fingerprint, cell.channel, cell.digests) for cell in cells}
        due = {c: set().union(*chain(*c.digests)) for c in cells if cache.get("cells", keys[c]) is None}
        needed: set[str] = set().union(*due.values())
        return cls(scorer, keys, due, {signal: place for signal, place in places.items() if signal in needed})

    def measure(self, workers: Workers) -> dict[_Cell, list[SetValue] | BenchError]:
        name, metric = self.scorer.name, self.scorer.metric
        errors = embed_missing(name, metric.embedder, self.wanted, workers)
        failed = {cell: errors[min(bad)] for cell, of in self.due.items() if (bad := of & errors.keys())}
        compare = metric.compare if self.scorer.of_sets else partial(_each, metric.value)
        job = partial(_compare, compare, metric.embedder.fingerprint())
        jobs = {cell: partial(job, key, cell) for cell, key in self.keys.items() if cell not in failed}
        return workers.run(f"Comparing for {name}", jobs) | failed


def _announce(plans: Sequence[_Plan], workers: Workers, before_work: Callable[[], None]) -> None:
    """If any network has work, call ``before_work``, and then say about how long all of it will take."""
    audio_s = [(p.scorer, missing_audio_s(p.scorer.metric.embedder, p.wanted, workers.cache)) for p in plans]
    if not (due := [(scorer, seconds) for scorer, seconds in audio_s if seconds]):
        return
    before_work()
    cpu_s = sum(seconds * getattr(scorer.metric.embedder, "cpu_cost", 0) for scorer, seconds in due)
    if (minutes := cpu_s / workers.at_once() / 60) >= _LONG_MINUTES:
        time = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:.0f} hours"
        workers.listener.notice(
            f"The networks of {', '.join(scorer.name for scorer, _ in due)} need very roughly {time} on "
            f"{workers.at_once()} CPU core(s). You can interrupt: finished work is kept."
        )


def measure_embedded(
    references: Mapping[Clip, Excerpt],
    outputs: Mapping[str, Mapping[Clip, Excerpt]],
    layout: Layout,
    scorers: Sequence[Scorer],
    workers: Workers,
    before_work: Callable[[], None] = lambda: None,
) -> Embedded:
    """Score each system's clips with those of the metrics that embed. A stereo run has no references.

    ``before_work`` is called first, if any network has work to do.
    """
    result, scorers = Embedded(), [scorer for scorer in scorers if scorer.embeds]
    if not scorers or not outputs:
        return result
    indexed = index([*references.values(), *(e for of in outputs.values() for e in of.values())], workers)
    signals = {excerpt: found for excerpt, found in indexed.items() if not isinstance(found, BenchError)}
    places = {
        signal.digest: (of, channel) for of, found in signals.items() for channel, signal in found.items()
    }
    heard = successes({clip: indexed[excerpt] for clip, excerpt in references.items()})
    readable: dict[str, Indexed] = defaultdict(dict)
    for system, clips in outputs.items():
        for clip, excerpt in clips.items():
            if isinstance(found := indexed[excerpt], BenchError):
                result.by_clip[clip] |= {(system, scorer.name): found for scorer in scorers}
            else:
                readable[system][clip] = found

    plans = [_Plan.of(s, _cells(heard, readable, layout, s.of_sets), places, workers.cache) for s in scorers]
    _announce(plans, workers, before_work)
    rows: dict[tuple[Clip, str, str], list[Value]] = defaultdict(list)
    for scorer, plan in zip(scorers, plans, strict=True):
        for cell, values in plan.measure(workers).items():
            if isinstance(values, BenchError):
                result.failures.setdefault((cell.system, scorer.name), values)
            elif scorer.of_sets:
                result.of_sets += map(cell.summary, values)
            else:
                for clip, value in cell.clip_values(scorer.metric.quantities[0].name, values):
                    rows[clip, cell.system, scorer.name].append(value)
    for (clip, system, name), row in rows.items():
        result.by_clip[clip][system, name] = row
    return result


def score_pair(
    reference: Excerpt | None, output: Excerpt, layout: Layout, scorer: Scorer, workers: Workers
) -> list[Value]:
    """Return the values of a metric that embeds, with one clip on each side."""
    clip = Clip("", 0, 0, 0)
    found = measure_embedded(
        {clip: reference} if reference else {}, {"": {clip: output}}, layout, [scorer], workers
    )
    successes(found.failures)
    of_sets = [Value(cell.metric, cell.channel, cell.value, cell.status) for cell in found.of_sets]
    return of_sets or successes(found.by_clip[clip])["", scorer.name]
