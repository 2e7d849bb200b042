"""Step 8: from what the earlier steps found to the long tables of `Results`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

from benchmarks.registry.metrics import Scorer
from benchmarks.run.clip_metrics import Measured, values_of
from benchmarks.run.embedding_metrics import Embedded
from benchmarks.run.render import Take, Takes
from benchmarks.run.render_checks import LEVELS, song_levels
from immersiveflow.core.audio import RATE
from immersiveflow.core.dataset import Clip, Song
from immersiveflow.core.dither import STEPS
from immersiveflow.core.errors import BenchError
from immersiveflow.core.layout import Layout, find_layout
from immersiveflow.core.metric import Status
from immersiveflow.core.results import REFERENCE, Problem, RenderRecord, Results, Score, SongRecord, Summary
from immersiveflow.core.sample_checks import SampleChecks
from immersiveflow.core.summary import conclude, summarise


def _tables(
    systems: Sequence[str],
    scorers: Sequence[Scorer],
    layout: Layout,
    measured: Mapping[Clip, Measured],
    of_sets: Sequence[Summary],
    problems: Sequence[Problem],
) -> tuple[tuple[Score, ...], tuple[Summary, ...]]:
    """Return the scores and their summary, with a row for everything asked for, measured or not."""
    not_run = {(problem.system, problem.metric) for problem in problems if problem.status == "not_run"}
    cells = {(cell.system, cell.metric, cell.channel): cell for cell in of_sets}
    scores: list[Score] = []
    for system, scorer in product(systems, scorers):
        hole: Status = "not_run" if not_run & {(system, ""), ("", scorer.name)} else "failed"
        found = {
            (value.metric, value.channel, clip): (value.value, value.status)
            for clip, of_clip in measured.items()
            for value in values_of(of_clip, system, scorer.name)
        }
        for key in ((system, q.name, channel) for q in scorer.quantities(layout) for channel in q.channels):
            if scorer.of_sets:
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


def _failures(measured: Mapping[Clip, Measured], of_sets: Measured) -> list[Problem]:
    """Return the first failure of each measure on each system's song, or on its whole set."""
    first: dict[tuple[str, str, str], Problem] = {}
    for song, outcomes in (("", of_sets), *((clip.song, of_clip) for clip, of_clip in measured.items())):
        for (system, name), error in outcomes.items():
            if isinstance(error, BenchError) and name != LEVELS:
                first.setdefault((system, name, song), Problem("failed", str(error), system, name, song))
    return list(first.values())


def scored(
    unscored: Results, scorers: Sequence[Scorer], of_clips: Mapping[Clip, Measured], embedded: Embedded
) -> Results:
    """Add some metrics' scores and failures to results, with their means, intervals and tests."""
    layout = find_layout(unscored.layout)
    measured = {clip: found | embedded.by_clip[clip] for clip, found in of_clips.items()}
    problems = (*unscored.problems, *_failures(measured, embedded.failures))
    scores, summary = _tables(unscored.systems, scorers, layout, measured, embedded.of_sets, problems)
    quantities = tuple(quantity for scorer in scorers for quantity in scorer.quantities(layout))
    return conclude(
        replace(unscored, quantities=quantities, problems=problems, scores=scores, summary=summary)
    )


def song_records(
    songs: Sequence[Song], takes: Takes, checks: Mapping[tuple[str, str], SampleChecks]
) -> Iterator[SongRecord]:
    """Yield what is known of each song."""
    systems = {system for system, _ in takes}
    for song in songs:
        checked = checks.get((REFERENCE, song.name), SampleChecks())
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
            style=song.style,
            clipped_samples=checked.clipped_samples,
            zeroed_s=checked.zeroed_s,
            noisy=bool(checked.noise),
        )


def render_records(
    takes: Takes, measured: Mapping[Clip, Measured], checks: Mapping[tuple[str, str], SampleChecks]
) -> Iterator[RenderRecord]:
    """Yield what was found in each output."""
    for (system, song), take in takes.items():
        yield _render_record(system, take, measured, checks.get((system, song), SampleChecks()))


def _render_record(
    system: str, take: Take, measured: Mapping[Clip, Measured], checked: SampleChecks
) -> RenderRecord:
    levels = (value for clip in take.song.clips for value in values_of(measured[clip], system, LEVELS))
    audio = take.file or take.song.reference
    return RenderRecord(
        system=system,
        song=take.song.name,
        digest=take.digest,
        path=take.file.path.name if take.file else None,
        order=take.file.order if take.file else "by name",
        rate=audio.rate,
        duration_s=audio.frames / audio.rate,
        delay_samples=take.delay_samples,
        missing_s=take.missing_s,
        matched=take.matched,
        sixteen_bit=take.file is not None and take.file.step == STEPS["PCM_16"],
        clipped_samples=checked.clipped_samples,
        zeroed_s=checked.zeroed_s,
        noisy=bool(checked.noise),
        **song_levels(levels, take.layout)._asdict(),
    )
