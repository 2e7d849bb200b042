"""From what the steps of a run produced to the long tables of `Results`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from benchmarks.run.clip_metrics import Measured
from benchmarks.run.render import Take
from benchmarks.run.render_checks import Levels, song_levels
from immersiveflow.core.audio import RATE
from immersiveflow.core.audiofile import AudioFile
from immersiveflow.core.dataset import Clip, Dataset, Song
from immersiveflow.core.dither import STEPS
from immersiveflow.core.errors import BenchError
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.metric import Metric, SetMetric, Status, Value
from immersiveflow.core.results import Problem, RenderRecord, Score, SongRecord, Summary
from immersiveflow.core.summary import summarise


def _values(measured: Measured, system: str, fingerprint: str) -> list[Value]:
    values = measured.get((system, fingerprint))
    return values if isinstance(values, list) else []


def tables(
    systems: Sequence[str],
    metrics: Mapping[str, Metric],
    fingerprints: Mapping[str, str],
    measured: Mapping[Clip, Measured],
    pooled: Sequence[Summary],
    problems: Sequence[Problem],
) -> tuple[tuple[Score, ...], tuple[Summary, ...]]:
    """The scores and their summary, with a row for everything asked for, measured or not."""
    not_run = {(problem.system, problem.metric) for problem in problems if problem.status == "not_run"}
    cells = {(cell.system, cell.metric, cell.channel): cell for cell in pooled}
    scores: list[Score] = []
    for system, (name, metric) in product(systems, metrics.items()):
        hole: Status = "not_run" if not_run & {(system, ""), ("", name)} else "failed"
        found = {
            (value.metric, value.channel, clip): (value.value, value.status)
            for clip, of_clip in measured.items()
            for value in _values(of_clip, system, fingerprints.get(name, ""))
        }
        for key in (
            (system, q.name, channel)
            for q in metric.quantities
            for channel in q.in_layout(SURROUND_714).channels
        ):
            if isinstance(metric, SetMetric):
                cell = cells.setdefault(key, Summary(*key, None, None, None, 0, hole))
                scores.append(Score(*key, "all", None, cell.value, cell.status))
            else:
                scores += (
                    Score(*key, c.song, c.number, *found.get((*key[1:], c), (None, hole))) for c in measured
                )
    cells |= {
        key: replace(cell, value=None, n=0)
        for key, cell in cells.items()
        if cell.status == "silent_reference"
    }
    return tuple(scores), tuple(cells.get((s.system, s.metric, s.channel), s) for s in summarise(scores))


def measuring_problems(
    fingerprints: Mapping[str, str],
    measured: Mapping[Clip, Measured],
    of_sets: Mapping[tuple[str, str], BenchError],
) -> list[Problem]:
    """The first failure of each metric on each system's song, or on its whole set."""
    first: dict[tuple[str, str, str], Problem] = {}
    for song, outcomes in (("", of_sets), *((clip.song, of_clip) for clip, of_clip in measured.items())):
        for ((system, failed), error), (name, fingerprint) in product(outcomes.items(), fingerprints.items()):
            if isinstance(error, BenchError) and failed == fingerprint:
                first.setdefault((system, name, song), Problem("failed", str(error), system, name, song))
    return list(first.values())


def song_records(dataset: Dataset, takes: Mapping[tuple[str, str], Take]) -> Iterator[SongRecord]:
    """The references, in order."""
    systems = {system for system, _ in takes}
    for song in dataset.songs:
        yield SongRecord(
            name=song.name,
            digest=song.digest,
            rate=song.file.rate,
            order=song.file.order,
            duration_s=song.file.frames / song.file.rate,
            clips=len(song.clips),
            scored_s=song.clips[-1].stop / RATE,
            gain_db=20 * math.log10(song.gain),
            mixed_from_stems=song.mixed_from_stems,
            compared=bool(systems) and all((system, song.name) in takes for system in systems),
        )


def render_record(system: str, song: Song, take: Take, measured: Mapping[Clip, Measured]) -> RenderRecord:
    """What was found in one output."""
    levels = [
        value for clip in song.clips for value in _values(measured[clip], system, Levels().fingerprint())
    ]
    file = take.origin if isinstance(take.origin, AudioFile) else None
    audio = file or song.reference
    return RenderRecord(
        system=system,
        song=song.name,
        digest=take.digest,
        path=str(file.path) if file else None,
        order=take.order,
        rate=audio.rate,
        duration_s=audio.frames / audio.rate,
        delay_samples=take.delay_samples,
        missing_s=take.missing_s,
        matched=take.matched,
        sixteen_bit=file is not None and file.step == STEPS["PCM_16"],
        **song_levels(levels)._asdict(),
    )
