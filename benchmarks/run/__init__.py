"""A run, from settings to a folder of results.

`measure` below calls the steps in order, and each has a module here: references, copies, training_overlap,
render, render_checks, clip_metrics, embedding_metrics, result_tables, report_media and signature.
`benchmarks.runfolder` then writes the folder.
"""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from benchmarks.execution import Listener, Workers
from benchmarks.private_paths import PrivatePaths, without_paths
from benchmarks.registry.metrics import DEFAULT_METRICS, chosen_metrics, find_metrics, runtime_of
from benchmarks.registry.systems import OwnSystems, find_systems
from benchmarks.run import lineup, references, result_tables
from benchmarks.run.clip_metrics import Measure, MetricMeasure, measure_clips
from benchmarks.run.copies import without_copies
from benchmarks.run.embedding_metrics import Embedded, measure_embedded
from benchmarks.run.embeddings import excerpts
from benchmarks.run.instruments import INSTRUMENTS, Instruments, reference_shares, shares_of
from benchmarks.run.render import render_all
from benchmarks.run.render_checks import LEVELS, Levels, checked_samples
from benchmarks.run.report_media import with_media
from benchmarks.run.signature import signature
from benchmarks.run.training_overlap import without_training_songs
from benchmarks.runfolder import RUNS, require_usable, write_run
from benchmarks.settings import Settings, changed
from benchmarks.song_stems import find_song_stems
from immersiveflow.core.digest import SHORT, digest
from immersiveflow.core.results import REFERENCE, Results


@dataclass(frozen=True)
class Run:
    """A finished run and the folder that holds it."""

    results: Results
    folder: Path


def measure(
    settings: Settings, own: OwnSystems, workers: Workers, *, media: bool = True
) -> tuple[Results, PrivatePaths]:
    """Score systems, and return the results and where their audio is. Nothing but the cache is written.

    Without ``media``, the page's audio and spectrograms are not made.
    """
    # Whatever can be refused, or cannot run here, is told before any audio is read.
    settings = changed(settings, device=workers.device(settings.device))
    findings = lineup.Findings(workers.listener.notice)
    runtime = runtime_of(settings, workers.listener.notice)
    find_metrics(settings.metrics, runtime)
    listed = find_systems(settings, own, runtime.weights)
    baseline = lineup.baseline_among(listed, settings.baseline)
    entrants = lineup.able_systems(listed, findings)
    every_song = references.find_references(settings.data, workers)
    files = references.open_found(every_song, settings)
    layout, has_references = references.layouts_of(files, settings.layout)
    entrants = {name: entrant.among(files, every_song) for name, entrant in entrants.items()}
    scorers = chosen_metrics(settings.metrics, DEFAULT_METRICS, has_references, runtime)
    metric_prints = lineup.able_metrics(scorers, findings)
    due = [scorer for scorer in scorers if scorer.name in metric_prints]

    dataset, unusable = references.read_references(files, workers)
    findings.add(*unusable)
    dataset, copies = without_copies(dataset, workers)
    dataset, learned = without_training_songs(dataset, entrants, workers)
    songs, tolerant = dataset.songs, settings.allow_dither or not has_references
    stems, stemless = find_song_stems(settings.stems, songs, workers) if settings.stems else ({}, [])
    findings.note(*copies, *learned, *stemless)
    own_files = {(REFERENCE, song.name): (song.file, song.file) for song in songs if has_references}
    checks = checked_samples(own_files, tolerant, workers)

    added = lineup.yardsticks(listed, songs, stems, settings.seed) if entrants and has_references else {}
    listed |= added
    entrants = lineup.fitted(entrants | added, songs, stems, findings, workers)
    system_prints = {name: entrant.fingerprint() for name, entrant in entrants.items()}
    workers.expect(
        *((entrant, system_prints[name]) for name, entrant in entrants.items() if entrant.place == "workers"),
        *((scorer, metric_prints[scorer.name]) for scorer in due if not scorer.embeds),
    )
    takes, unrendered = render_all(songs, layout, entrants, system_prints, workers)
    findings.add(*unrendered)
    external = {
        key: (t.file, t.song.file) for key, t in takes.items() if t.file and entrants[key[0]].is_external
    }
    checks |= checked_samples(external, tolerant, workers)

    measures: dict[str, Measure] = {LEVELS: Levels(), **({INSTRUMENTS: Instruments(stems)} if stems else {})}
    measures |= {s.name: MetricMeasure(s, metric_prints[s.name]) for s in due if not s.embeds}
    measured = measure_clips(songs, takes, measures, workers)
    of_references = reference_shares(songs, stems, workers) if stems and has_references else {}
    measured = {clip: of_references.get(clip, {}) | found for clip, found in measured.items()}

    choices = {
        "split": f"{settings.split}, seed {settings.seed}",
        "baseline": baseline,
        "stems": digest(sorted(of_song.identity for of_song in stems.values()))[:SHORT] if stems else None,
    }
    caveats = chain(*(entrant.caveats() for entrant in entrants.values()), *(s.caveats() for s in due))
    unscored = Results(
        signature=signature(dataset, layout, takes, system_prints, metric_prints, choices),
        settings=settings.stored() | {"metrics": [scorer.name for scorer in scorers]},
        systems=tuple(listed),
        quantities=(),
        songs=tuple(result_tables.song_records(songs, takes, checks)),
        renders=tuple(result_tables.render_records(takes, measured, checks)),
        problems=tuple(findings.problems),
        summary=(),
        scores=(),
        caveats=tuple(dict.fromkeys((*findings.caveats, *caveats))),
        controls=tuple(name for name, entrant in listed.items() if entrant.is_control),
        layout=layout.name,
        channels=layout.names,
        has_references=has_references,
        baseline=baseline,
        stems=shares_of(measured) if stems else (),
    )

    def show_the_quick_metrics() -> None:
        if quick := [scorer for scorer in due if not scorer.embeds]:
            workers.listener.interim(result_tables.scored(unscored, quick, measured, Embedded()))

    clips, outputs = excerpts(songs, takes)
    heard = clips if has_references else {}
    embedded = measure_embedded(heard, outputs, layout, due, workers, show_the_quick_metrics)
    results = result_tables.scored(unscored, scorers, measured, embedded)
    findings.add(*results.problems[len(unscored.problems) :])
    if media:
        results = with_media(results, clips, outputs, workers)
    places = [(*key, take.file.path) for key, take in takes.items() if take.file]
    return without_paths(results), PrivatePaths(settings=results.settings, renders=places)


def run(settings: Settings, *, systems: OwnSystems | None = None, listener: Listener | None = None) -> Run:
    """Score systems on songs, and write the run folder. `benchmarks.evaluate` is the shorter way to this.

    What cannot run is listed in the results' problems, and the rest runs. Finished work comes from the
    cache, so calling again resumes.

    Parameters
    ----------
    settings
        As `benchmarks.settings.load_settings` returns them.
    systems
        Your own functions or `System` objects by name, scored after those that the settings name.
    listener
        Hears of progress and problems as they happen.

    Raises
    ------
    InputError
        If a setting is wrong, or no song can be used. No results are written.

    Examples
    --------
    >>> from benchmarks.channels import write_identification
    >>> from benchmarks.settings import load_settings
    >>> _ = write_identification("refs/tones.wav")
    >>> finished = run(load_settings(data="refs", systems="stereo", metrics="spatial", workers=1))
    >>> (finished.folder / "report.html").exists()
    True
    """
    listener = listener or Listener()
    require_usable(settings.out or RUNS)
    with Workers(settings.workers, listener, scheduler=settings.scheduler) as workers:
        results, paths = measure(settings, systems or {}, workers)
    folder = settings.out or RUNS.absolute() / results.signature_id
    write_run(results, paths, folder, listener)
    return Run(results, folder)
