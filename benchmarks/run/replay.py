"""The audio behind a finished run, checked to be what was scored. No external command is ever started."""

import math
import weakref
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.execution import Workers
from benchmarks.private_paths import PrivatePaths
from benchmarks.registry.systems import find_system
from benchmarks.run.clip_metrics import measure_clips, values_of
from benchmarks.run.references import Opened, open_references
from benchmarks.run.render import Take, render_all, take_of
from benchmarks.run.render_checks import LEVELS, Levels, song_levels
from benchmarks.settings import Settings, load_settings, split_system
from benchmarks.song_stems import find_song_stems
from immersiveflow.core.audio import Source
from immersiveflow.core.audiofile import AudioFile, open_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip, Song, read_song
from immersiveflow.core.errors import BenchError, InputError
from immersiveflow.core.layout import find_layout
from immersiveflow.core.results import RenderRecord, Results
from immersiveflow.core.weights import WeightStore

_SAME_LEVEL_DB = 1e-4


@dataclass(frozen=True)
class Replay:
    """A finished run. Every source is at 48 kHz, aligned, and read lazily."""

    results: Results
    settings: Settings
    _files: Opened
    _renders: dict[tuple[str, str], Path]

    @property
    def systems(self) -> list[str]:
        """The systems, but not the controls, that gave any output."""
        return self.results.ranked_with_output

    @property
    def songs(self) -> list[str]:
        """The songs for which all of those did."""
        return [song.name for song in self.results.songs if song.compared]

    def clips(self, song: str) -> tuple[Clip, ...]:
        """Return the clips of a song that were scored."""
        return self._song(song).clips

    def reference(self, song: str) -> Source:
        """Return a song's reference, or in a run on stereo songs, the song itself."""
        return self._song(song).reference

    def output(self, system: str, song: str) -> Source:
        """Return a system's output for a song, in the run's layout."""
        record = next((r for r in self.results.renders if (r.system, r.song) == (system, song)), None)
        if record is None:
            raise InputError(f"The run has no output of {system} for {song}.")
        reference = self._song(song)
        with Workers(1) as workers:
            take = self._from_file(system, reference) or self._made_again(system, reference, workers)
            if take is None or not _is_recorded(take, record, workers):
                raise _changed(f"The output of {system} for {song}")
        return take.source()

    def _from_file(self, system: str, song: Song) -> Take | None:
        order, override = self.settings.order_for(system)
        with suppress(BenchError, KeyError):
            path = self._renders[system, song.name]
            file = open_audio(path, order, override=override and system not in self.settings.commands)
            return take_of(song, find_layout(self.results.layout), file, Cache.default())
        return None

    def _made_again(self, system: str, song: Song, workers: Workers) -> Take | None:
        """Return an output that is computed on demand, or that has left the cache."""
        entry = next((e for e in self.settings.systems if split_system(e)[0] == system), system)
        try:
            entrant = find_system(entry, self.settings, WeightStore(self.settings.weights))
        except InputError:  # it was passed from Python
            return None
        if entrant.is_external:
            return None
        if entrant.is_control:
            folder = self.settings.stems
            stems = find_song_stems(folder, self._every_song, workers)[0] if folder else {}
            entrant = entrant.fitted_to(self._every_song, stems, workers)
        layout, fingerprint = find_layout(self.results.layout), entrant.fingerprint()
        takes, _ = render_all([song], layout, {system: entrant}, {system: fingerprint}, workers)
        return takes.get((system, song.name))

    @cached_property
    def _every_song(self) -> list[Song]:
        return [self._song(song.name) for song in self.results.songs]

    def _song(self, name: str) -> Song:
        file = self._files.get(name)
        song = read_song(file, Cache.default()) if isinstance(file, AudioFile) else None
        if song is None or (name, song.digest) not in {(s.name, s.digest) for s in self.results.songs}:
            raise _changed(f"The reference {name}")
        return song


def _is_recorded(take: Take, record: RenderRecord, workers: Workers) -> bool:
    """Tell whether an output is the one that was scored.

    One that is computed on demand is known by its code, which a later release may have rewritten. It still
    counts if its fold-down's gain and its peak are as they were recorded.
    """
    if take.file or take.digest == record.digest:
        return (take.digest, take.delay_samples) == (record.digest, record.delay_samples)
    measured = measure_clips([take.song], {("", take.song.name): take}, {LEVELS: Levels()}, workers)
    now = song_levels(
        (value for clip in measured.values() for value in values_of(clip, "", LEVELS)), take.layout
    )
    pairs = (now.gain_db, record.gain_db), (now.peak_dbfs, record.peak_dbfs)
    return all(math.isclose(ours or 0, theirs or 0, abs_tol=_SAME_LEVEL_DB) for ours, theirs in pairs)


def _changed(what: str) -> InputError:
    return InputError(f"{what} has changed or gone since the run. Repeat `bench run`, then try again.")


def open_run(folder: Path | str) -> Replay:
    """Open a run folder, whose songs and renders must still be where they were."""
    results = Results.load(folder)
    paths = PrivatePaths.load(Path(folder), results)
    settings = load_settings(**paths.settings)
    with ExitStack() as held:
        held.enter_context(Cache.default().in_use())
        with Workers() as workers:
            files = open_references(settings, workers)
        replay = Replay(results, settings, files, {(system, song): p for system, song, p in paths.renders})
        weakref.finalize(replay, held.pop_all().close)  # its audio stays in the cache for as long as it lives
        return replay
