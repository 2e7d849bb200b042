"""The audio behind a finished run, checked to be what was scored. No external command is ever started."""

import weakref
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from baselines.command import Command
from baselines.folder import RenderFolder
from benchmarks.execution import Workers
from benchmarks.registry.models import has_network, on_one_core
from benchmarks.registry.systems import find_system
from benchmarks.run.references import open_references
from benchmarks.run.render import check_file, render
from benchmarks.settings import Settings, load_settings, split_system
from immersiveflow.core.audio import Source
from immersiveflow.core.audiofile import AudioFile, open_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip, Song, read_song
from immersiveflow.core.errors import BenchError, InputError
from immersiveflow.core.results import Results
from immersiveflow.core.weights import WeightStore


@dataclass(frozen=True)
class Replay:
    """A finished run. Every source is 7.1.4 at 48 kHz, aligned, and read lazily."""

    results: Results
    settings: Settings
    _files: dict[str, AudioFile | BenchError]

    @property
    def systems(self) -> list[str]:
        """The systems, but not the controls, that gave any output."""
        return [
            system for system in self.results.ranked if any(r.system == system for r in self.results.renders)
        ]

    @property
    def songs(self) -> list[str]:
        """The songs for which all of those did."""
        return [song.name for song in self.results.songs if song.compared]

    def clips(self, song: str) -> tuple[Clip, ...]:
        """The clips of a song that were scored."""
        return self._song(song).clips

    def reference(self, song: str) -> Source:
        """A song's reference."""
        return self._song(song).reference

    def output(self, system: str, song: str) -> Source:
        """A system's output for a song."""
        record = next((r for r in self.results.renders if (r.system, r.song) == (system, song)), None)
        if record is None:
            raise InputError(f"The run has no output of {system} for {song}.")
        reference, cache, take = self._song(song), Cache.default(), None
        if record.path is not None:
            order, override = self.settings.order_for(system)
            with suppress(BenchError):
                file = open_audio(
                    record.path, order, override=override and system not in self.settings.commands
                )
                take = check_file(reference, file, cache)
        if take is None:  # it is computed on demand, or has left the cache
            entry = next((e for e in self.settings.systems if split_system(e)[0] == system), system)
            upmixer = find_system(entry, self.settings, WeightStore(self.settings.weights))
            if not isinstance(upmixer, RenderFolder | Command):
                job = partial(render, reference, upmixer, upmixer.fingerprint())
                with threadpool_limits(1, "blas"):  # as in a run, or the last bits would differ
                    take = on_one_core(job, cache) if has_network(upmixer) else job(cache)
        if take is None or (take.digest, take.delay_samples) != (record.digest, record.delay_samples):
            raise _changed(f"The output of {system} for {song}")
        return take.source(reference)

    def _song(self, name: str) -> Song:
        file = self._files.get(name)
        song = read_song(file, Cache.default()) if isinstance(file, AudioFile) else None
        if song is None or (name, song.digest) not in {(s.name, s.digest) for s in self.results.songs}:
            raise _changed(f"The reference {name}")
        return song


def _changed(what: str) -> InputError:
    return InputError(f"{what} has changed or gone since the run. Repeat `bench run`, then try again.")


def open_run(folder: Path | str) -> Replay:
    """Open a run folder, whose references and renders must still be where they were."""
    results = Results.load(folder)
    settings = load_settings(**results.settings)
    with ExitStack() as held:
        held.enter_context(Cache.default().in_use())
        with Workers() as workers:
            files = open_references(settings.model_copy(update={"split": "all"}), workers)
        replay = Replay(results, settings, files)
        weakref.finalize(replay, held.pop_all().close)  # its audio stays in the cache for as long as it lives
        return replay
