"""From a finished run to a listening test, and from ratings back to the run's values.

A rating belongs to the audio that was rated. It stays with a run that is repeated or gains a system, and
is left out, with a note, where a song or a system's output has changed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ValidationError

from benchmarks import runfolder
from benchmarks.execution import Listener
from immersiveflow.core.agreement import agreements
from immersiveflow.core.dataset import CLIP_S
from immersiveflow.core.digest import shuffled
from immersiveflow.core.errors import BenchError, InputError
from immersiveflow.core.files import write_text
from immersiveflow.core.markup import isolated
from immersiveflow.core.results import Rating, Results
from listening_test.analysis import Analysis, analyse
from listening_test.collect import collect
from listening_test.create import create_test
from listening_test.ears import Head
from listening_test.plan import Design, Item, Plan
from listening_test.ratings import HIDDEN_STEREO
from listening_test.recognise import was_heard
from listening_test.report import source_paths, write_analysis
from listening_test.stimuli import Song

if TYPE_CHECKING:
    from benchmarks.run.replay import Replay

_ORIGIN_FILE = "origin.json"
_NAMES_SHOWN = 8


class _Origin(BaseModel):
    """The run that a test was made from. Format 1 has no ``audio``, which is `runfolder.audio_digests`."""

    format: Literal[1, 2] = 2
    run: Path
    signature: str
    audio: dict[str, dict[str, str]] = {}


def _open_run(run: Path | str) -> "Replay":
    from benchmarks.run.replay import open_run  # it imports every system, which most analyses do not need

    return open_run(run)


def create(
    run: Path | str,
    out: Path | str,
    systems: Sequence[str] | None = None,
    design: Design | None = None,
    head: Head | None = None,
    listener: Listener | None = None,
) -> Plan:
    """Write a listening test on a seeded choice of the clips that a run scored.

    A run with references gives a MUSHRA test, and one on stereo songs a preference test.

    Parameters
    ----------
    run
        The folder of a finished run, whose songs and renders are still where they were.
    out
        A new or empty folder for the test.
    systems
        Those to be rated; by default all that gave output, less the controls.
    design
        The settings; by default ten excerpts of 10 s on headphones.
    head
        How loudspeakers are rendered for headphones; by default with the equalised KEMAR head.
    listener
        Is told of the progress, and of the notes in the plan.

    Returns
    -------
    Plan
        The test's settings and its key, as stored in ``plan.json``.
    """
    replay, design, listener = _open_run(run), design or Design(), listener or Listener()
    results, names = replay.results, replay.systems if systems is None else systems
    if unknown := [name for name in names if name not in (*replay.systems, *results.controls)]:
        raise InputError(f"The run has no output of {unknown[0]!r}; it has {', '.join(replay.systems)}.")
    if design.preference and results.has_references:
        raise InputError("A preference test needs a run on stereo songs; this run has references.")
    design = design.model_copy(update={"preference": not results.has_references})
    songs = (
        Song(
            song,
            replay.reference(song),
            {system: replay.output(system, song) for system in names},
            [(clip.start, clip.stop) for clip in replay.clips(song)],
        )
        for song in shuffled(replay.songs, design.seed, "songs")
    )
    plan = create_test(songs, out, design, head, partial(listener.progress, "Stimuli", left_s=None))
    digests = runfolder.audio_digests(results)
    audio = {item.song: {name: digests[item.song][name] for name in names} for item in plan.items}
    origin = _Origin(run=Path(run).absolute(), signature=results.signature_id, audio=audio)
    write_text(Path(out, _ORIGIN_FILE), origin.model_dump_json(indent=1))
    for note in plan.notes:
        listener.notice(note)
    return plan


@dataclass(frozen=True)
class _Join:
    """A run, and the ratings that are to be joined to it. ``test`` is None for result files alone."""

    run: Path
    results: Results
    analysis: Analysis
    test: Path | None
    origin: _Origin | None

    @cached_property
    def _digests(self) -> dict[str, dict[str, str]]:
        return runfolder.audio_digests(self.results)

    @cached_property
    def _replay(self) -> "Replay":
        return _open_run(self.run)

    def _item(self, song: str) -> Item | None:
        items = self.analysis.plan.items if self.analysis.plan else ()
        return next((item for item in items if item.song == song), None)

    def obstacle(self, system: str, song: str) -> str | None:
        """Return why the ratings of a stimulus are not those of the run's audio, if they are not."""
        if song not in self._digests:
            return f"the run has no song {isolated(song)}"
        if system not in self._digests[song]:
            return f"the run has no output of {isolated(system)}"
        plan, item, origin = self.analysis.plan, self._item(song), self.origin
        if self.test is None or plan is None or item is None:
            return None
        if system not in plan.keys:
            return f"the test has no system {isolated(system)}"
        if origin and origin.audio.get(song, {}).get(system) == self._digests[song][system]:
            return None
        if origin and not origin.audio and origin.signature == self.results.signature_id:
            return None
        # The digest of a built-in system's output changes with its code, also where the audio does not.
        try:
            if not was_heard(self.test, plan, item, plan.design.comparison, self._replay.reference(song)):
                return f"the song {isolated(song)} is not the one that was rated"
            if not was_heard(self.test, plan, item, system, self._replay.output(system, song)):
                return f"the output of {isolated(system)} is not the one that was rated"
        except BenchError:
            return (
                "the run has changed, and its audio cannot be compared with the stimuli, because files of "
                "either have changed or gone, or the test used a SOFA file of your own"
            )
        return None

    def clips(self, song: str) -> range:
        """Return the clips that listeners heard: those of the excerpt, or without a plan all of them."""
        if item := self._item(song):
            return range(int(item.start_s // CLIP_S), -int(-(item.start_s + item.duration_s) // CLIP_S))
        return range(next(each.clips for each in self.results.songs if each.name == song))

    def ratings(self) -> tuple[list[Rating], list[str]]:
        """Return the mean ratings after screening that can be joined, and a note for each cause why not."""
        systems = [name for name in self.analysis.systems if name != HIDDEN_STEREO]
        means = self.analysis.screened.scores[systems].groupby("song").agg(["mean", "count"])
        ratings, refused = [], defaultdict[str, list[tuple[str, str]]](list)
        for system in systems:
            for song, mean, count in means[system].dropna().itertuples():
                if reason := self.obstacle(system, song):
                    refused[reason].append((system, song))
                else:
                    ratings += [Rating(system, song, clip, mean, count) for clip in self.clips(song)]
        notes = []
        for reason, stimuli in refused.items():
            of_systems, of_songs = map(_listed, zip(*stimuli, strict=True))
            notes.append(f"Not joined, since {reason}: {of_systems} on {of_songs}.")
        return ratings, notes


def _listed(names: Iterable[str]) -> str:
    names = list(map(isolated, dict.fromkeys(names)))
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _find_run(analysis: Analysis, test: Path | None, run: Path | None) -> _Join | str:
    """Return the run that was named or else the test's own, or say why the test's own cannot be had."""
    origin = None
    if test and (test / _ORIGIN_FILE).exists():
        with suppress(ValidationError):
            origin = _Origin.model_validate_json((test / _ORIGIN_FILE).read_bytes())
    if run:
        return _Join(run, Results.load(run), analysis, test, origin)
    if origin is None:
        return f"the test's {_ORIGIN_FILE} is missing, damaged or from a later release"
    try:
        return _Join(origin.run, Results.load(origin.run), analysis, test, origin)
    except InputError:
        return f"the run's folder, {isolated(origin.run.name)}, has moved or cannot be read"


def _save(join: _Join, ratings: Sequence[Rating]) -> None:
    if ratings or not join.analysis.screened.trials:  # what screening has since rejected must not stay
        runfolder.save_ratings(join.run, ratings)
        runfolder.report(join.run)


def add_to_run(test: Path | str, analysis: Analysis) -> Path | None:
    """Put a test's screened ratings in the report of the run that it was made from.

    `analyze` does this as well, and also says which ratings could not be joined and why.

    Parameters
    ----------
    test
        The test's folder.
    analysis
        The analysis of its ratings.

    Returns
    -------
    Path or None
        The run's folder; None if the run has gone, or no rating passed screening and is of its audio.
    """
    join = _find_run(analysis, Path(test), None)
    if isinstance(join, str):
        return None
    ratings, _ = join.ratings()
    _save(join, ratings)
    return join.run if ratings else None


def _with_agreement(join: _Join, ratings: Sequence[Rating], refused: Sequence[str]) -> Analysis:
    analysis, stimuli = join.analysis, len({(rating.system, rating.song) for rating in ratings})
    how = (
        "They are of the very audio that it scored."
        if join.test
        else "They were matched by the names of song and system alone, and stand for the whole song."
    )
    joined = f"The ratings of {stimuli} stimuli were joined to the run {join.results.signature_id}. {how}"
    found = tuple(agreements(join.results, ratings))
    if not found:
        nothing = "No agreement with the run is shown, since it has no value for any rating that was joined."
        return replace(analysis, notes=(*analysis.notes, nothing, *refused))
    return replace(analysis, agreements=found, agreement_notes=(joined, *refused))


def analyze(
    sources: Path | str | Sequence[Path | str],
    out: Path | str,
    skip: Collection[str] = (),
    rename: Mapping[str, str] | None = None,
    exclude: Collection[str] = (),
    run: Path | str | None = None,
    listener: Listener | None = None,
) -> Analysis:
    """Analyse ratings, find how each value of a run agrees with them, and write the analysis folder.

    The ratings of a test that was made here also go into the run's own report.

    Parameters
    ----------
    sources
        A test's folder, result files of webMUSHRA or pymushra, or both.
    out
        The folder for the page and the tables.
    skip, rename, exclude
        Songs to leave out, new names for conditions, and the codes of listeners to leave out.
    run
        A run's folder; by default the one that the test was made from. Result files without a test's folder
        are joined to it by the names of their songs and systems.
    listener
        Is told when the run's report has been written again.

    Returns
    -------
    Analysis
        With the correlations in ``agreements``.

    Raises
    ------
    InputError
        If ``run`` is given and none of the ratings can be joined to it.
    """
    paths = source_paths(sources, out)
    analysis, test = analyse(*collect(paths, skip, rename, exclude)), next(filter(Path.is_dir, paths), None)
    if test is None and run is None:
        return write_analysis(analysis, out)
    join = _find_run(analysis, test, None if run is None else Path(run))
    if isinstance(join, str):
        note = f"No agreement with a run is shown, since {join}. Name the run with --run."
        return write_analysis(replace(analysis, notes=(*analysis.notes, note)), out)
    ratings, refused = join.ratings()
    if run is not None and refused and not ratings:
        raise InputError(
            f"None of the ratings can be joined to {run}, which has the systems "
            f"{_listed(join.results.systems)} and the songs {_listed(s.name for s in join.results.songs)}. "
            f"{' '.join(refused[:3])} Names must match exactly; --rename OLD=NEW changes a system's."
        )
    analysis = write_analysis(_with_agreement(join, ratings, refused), out)
    if test:
        _save(join, ratings)
    if test and ratings and listener:
        listener.notice(f"The agreement with these ratings is now in {join.run / 'report.html'} too.")
    return analysis
