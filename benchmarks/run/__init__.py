"""A run: resolve, render, measure, summarise, write."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from baselines.controls import Control
from baselines.folder import RenderFolder
from benchmarks.execution import Listener, Workers, attempt
from benchmarks.registry import models
from benchmarks.registry.metrics import DEFAULT_METRICS, caveats, find_metrics, runtime_of
from benchmarks.registry.systems import Entrant, find_systems, fingerprint
from benchmarks.run import result_tables as records
from benchmarks.run.clip_metrics import measure
from benchmarks.run.embedding_metrics import measure_embedded
from benchmarks.run.embeddings import excerpts
from benchmarks.run.references import find_references, open_found, read_references
from benchmarks.run.render import Take, check_file, render
from benchmarks.run.render_checks import Levels
from benchmarks.run.report_media import exhibits
from benchmarks.run.signature import signature
from benchmarks.run.training_overlap import unseen
from benchmarks.runfolder import RUNS, require_usable, write_run
from benchmarks.settings import Settings
from immersiveflow.core.audiofile import AudioFile
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Dataset
from immersiveflow.core.errors import BenchError, UnavailableError
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.metric import ClipMetric, Metric
from immersiveflow.core.results import Problem, Results
from immersiveflow.core.summary import conclude
from immersiveflow.core.system import System


@dataclass(frozen=True)
class Run:
    """A finished run and the folder that holds it."""

    results: Results
    folder: Path


class _Problems(list[Problem]):
    """A run's problems, each told to the user as soon as it is known."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def add(self, *problems: Problem) -> None:
        for problem in problems:
            if problem not in self:
                self.append(problem)
                self._listener.notice(str(problem))


def _available(kind: str, parts: Mapping[str, Entrant | Metric], problems: _Problems) -> dict[str, str]:
    """The fingerprints of the systems or metrics that can run."""
    fingerprints = {}
    for name, part in parts.items():
        try:
            fingerprints[name] = fingerprint(name, part)
        except UnavailableError as error:
            problems.add(Problem("not_run", str(error), **{kind: name}))
    return fingerprints


def _open_renders(
    systems: Mapping[str, Entrant], songs: Collection[str], every_song: Collection[str]
) -> dict[tuple[str, str], AudioFile | BenchError]:
    folders = {name: s.among(every_song) for name, s in systems.items() if isinstance(s, RenderFolder)}
    return {(name, song): attempt(folder.open, song) for name, folder in folders.items() for song in songs}


def _render(
    dataset: Dataset,
    systems: Mapping[str, Entrant],
    fingerprints: Mapping[str, str],
    files: Mapping[tuple[str, str], AudioFile | BenchError],
    workers: Workers,
    problems: _Problems,
) -> dict[tuple[str, str], Take]:
    plain: dict[tuple[str, str], Callable[[Cache], Take]] = {}
    sampled: dict[tuple[str, str], Callable[[Cache], Take]] = {}
    keys = []
    for name, song in product(fingerprints, dataset.songs):
        keys.append(key := (name, song.name))
        if not isinstance(system := systems[name], RenderFolder):
            job = partial(render, song, system, fingerprints[name])
            if models.has_network(system):
                sampled[key] = partial(models.on_one_core, job)
            else:
                plain[key] = job
        elif isinstance(file := files[key], AudioFile):
            plain[key] = partial(check_file, song, file)
        else:
            problems.add(Problem("failed", str(file), name, song=song.name))
    done = workers.run("Running models", sampled, threads=True) | workers.run("Rendering and checking", plain)
    outcomes = {key: done[key] for key in keys if key in done}
    for (name, song_name), outcome in outcomes.items():
        if isinstance(outcome, BenchError):
            problems.add(Problem("failed", str(outcome), name, song=song_name))
    return {key: take for key, take in outcomes.items() if isinstance(take, Take)}


def run(
    settings: Settings, *, systems: Mapping[str, System] | None = None, listener: Listener | None = None
) -> Run:
    """Score systems against references, and write the run folder.

    What cannot run is listed in the results' problems, and the rest runs. Finished work comes from the
    cache, so calling again resumes.

    Parameters
    ----------
    systems
        Your own systems by name, scored after those that the settings name.
    listener
        Hears of progress and problems as they happen.

    Raises
    ------
    InputError
        If a setting is wrong, or no reference can be used. No results are written.
    """
    listener = listener or Listener()
    runtime = runtime_of(settings, listener.notice)
    metrics = find_metrics(settings.metrics or DEFAULT_METRICS, runtime)
    chosen = find_systems(settings, dict(systems or {}), runtime.weights)
    require_usable(settings.out or RUNS)
    with Workers(settings.workers, listener, scheduler=settings.scheduler) as workers:
        problems = _Problems(listener)
        system_prints = _available("system", chosen, problems)
        able = {name: chosen[name] for name in system_prints}
        every_song = find_references(settings, workers)
        references = open_found(every_song, settings)
        usable = [song for song, file in references.items() if isinstance(file, AudioFile)]
        files = _open_renders(able, usable, every_song)
        metric_prints = _available("metric", metrics, problems)  # may download, so the input is checked first
        dataset, unusable = read_references(references, workers)
        problems.add(*unusable)
        dataset, left_out = unseen(dataset, able, workers)
        for note in left_out:
            listener.notice(note)
        takes = _render(dataset, chosen, system_prints, files, workers, problems)
        due = {key: metrics[name] for name, key in metric_prints.items()}
        by_clip = {key: metric for key, metric in due.items() if isinstance(metric, ClipMetric)}
        measured = measure(dataset, takes, {Levels().fingerprint(): Levels(), **by_clip}, workers)
        clips, outputs = excerpts(dataset, takes)
        embedded = measure_embedded(clips, outputs, due, workers)
        for clip, values in embedded.by_clip.items():
            measured[clip] |= values
        problems.add(*records.measuring_problems(metric_prints, measured, embedded.failures))
        scores, summary = records.tables(
            list(chosen), metrics, metric_prints, measured, embedded.pooled, problems
        )
        quantities = tuple(
            quantity.in_layout(SURROUND_714) for metric in metrics.values() for quantity in metric.quantities
        )
        controls = tuple(name for name, system in chosen.items() if isinstance(system, Control))
        ranked = {name: of_system for name, of_system in outputs.items() if name not in controls}
        auditions, spectrograms = exhibits(clips, ranked, scores, quantities, workers)

    songs = {song.name: song for song in dataset.songs}
    results = Results(
        signature=signature(settings, dataset, system_prints, takes, metric_prints),
        settings=settings.resolved(list(metrics)),
        systems=tuple(chosen),
        quantities=quantities,
        songs=tuple(records.song_records(dataset, takes)),
        renders=tuple(
            records.render_record(name, songs[song], take, measured) for (name, song), take in takes.items()
        ),
        problems=tuple(problems),
        summary=summary,
        scores=scores,
        caveats=(*left_out, *models.caveats(able), *caveats(due.values())),
        controls=controls,
        auditions=auditions,
        spectrograms=spectrograms,
    )
    results = conclude(results)
    folder = settings.out or RUNS.absolute() / results.signature_id
    write_run(results, folder, listener)
    return Run(results, folder)
