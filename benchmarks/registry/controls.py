"""The controls of a run: its floor, its ceiling, doing nothing, and the reference with known faults."""

import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from baselines import controls, matrix
from benchmarks.execution import Workers, successes
from benchmarks.mixer.mix import mix_song, mixer_digest
from benchmarks.mixer.styles import VARIED
from benchmarks.registry.entrants import Entrant
from benchmarks.song_stems import SongStems
from immersiveflow.core.audio import Source
from immersiveflow.core.audiofile import open_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Song
from immersiveflow.core.digest import SHORT, code_digest, core_digest, digest, seed_for
from immersiveflow.core.errors import UnavailableError
from immersiveflow.core.routing import placed


class Control(Entrant):
    """What all controls share."""

    is_control = True

    def fitted_to(self, songs: Sequence[Song], stems: Mapping[str, SongStems], workers: Workers) -> Entrant:
        """Refuse stereo songs."""
        if len(songs[0].file.layout) <= 2:
            raise UnavailableError("A control is made from surround references, and the songs are stereo.")
        return self


@dataclass(frozen=True)
class Faulty(Control):
    """The reference itself, or with one of the faults in `baselines.controls`."""

    name: str
    about: str

    def fingerprint(self) -> str:
        """Return what it is, and a digest of its code."""
        return f"control: {self.about}, code {code_digest(controls.__file__)}"

    def output(self, song: Song, stereo: Source) -> Source:
        """Return the song's reference with the fault."""
        return controls.controlled(self.name, song.reference)


class Idle(Control):
    """Doing nothing, for runs that do not list the system ``stereo``."""

    about = "the input in L and R: what doing nothing scores"

    def fingerprint(self) -> str:
        """Return what it is."""
        return "control: the input in L and R"

    def output(self, song: Song, stereo: Source) -> Source:
        """Return the stereo."""
        return placed(stereo, song.file.layout)


def _moments(song: Song, cache: Cache) -> matrix.Matrix:
    key = digest(core_digest(), code_digest(matrix.__file__), song.digest)
    return np.array(cache.keep("moments", key, lambda: matrix.moments(song.file).tolist()))


@dataclass(frozen=True)
class FixedMatrix(Control):
    """The floor. ``gains`` holds, by each song's digest, the matrix fitted on the other songs."""

    gains: Mapping[str, matrix.Matrix] | None = None
    about = "the floor: the best fixed matrix, fitted on the run's other songs"

    def fitted_to(self, songs: Sequence[Song], stems: Mapping[str, SongStems], workers: Workers) -> Entrant:
        """Fit one matrix for each song, without that song."""
        super().fitted_to(songs, stems, workers)
        if len(songs) < 2:
            raise UnavailableError("It is fitted on the run's other songs, and there are none.")
        jobs = {song.digest: partial(_moments, song) for song in sorted(songs, key=lambda song: song.digest)}
        found = successes(workers.run("Fitting the matrix", jobs))
        return FixedMatrix({song: matrix.fitted(found[s] for s in found if s != song) for song in found})

    def fingerprint(self) -> str:
        """Return a digest of the songs and of the code."""
        songs = digest(sorted(self.gains or ()))[:SHORT]
        return f"control: least squares on the other songs of {songs}, code {code_digest(matrix.__file__)}"

    def output(self, song: Song, stereo: Source) -> Source:
        """Return the stereo through the song's matrix."""
        assert self.gains is not None
        return matrix.through(self.gains[song.digest], stereo, song.file.layout)


@dataclass(frozen=True)
class Remix(Control):
    """The ceiling: the stem mixer as a second engineer, in each reference's style if it has one."""

    seed: int
    stems: Mapping[str, SongStems] | None
    about = "the ceiling: another mix of the same stems, from --stems"
    storage = "stored"

    def fitted_to(self, songs: Sequence[Song], stems: Mapping[str, SongStems], workers: Workers) -> Entrant:
        """Take every song's stems."""
        super().fitted_to(songs, stems, workers)
        if len(stems) < len(songs):
            raise UnavailableError("It needs the stems of every song.")
        return replace(self, stems=stems)

    def fingerprint(self) -> str:
        """Return a digest of the stems and of the mixer, and the seed."""
        if self.stems is None:
            raise UnavailableError("It is made from the songs' stems. Give their folder as --stems.")
        stems = digest({name: of_song.identity for name, of_song in self.stems.items()})[:SHORT]
        return f"control: another mix of the stems {stems}, seed {self.seed}, mixer {mixer_digest()}"

    def output(self, song: Song, stereo: Source) -> Source:
        """Mix the song again, as loud as its reference. The file goes along with the returned source."""
        from immersiveflow.core.loudness import loudness_lufs

        assert self.stems is not None
        cache, stems = Cache.default(), self.stems[song.name]
        with ExitStack() as stack:
            path, seed = stack.enter_context(cache.scratch()) / "mix.wav", seed_for(self.seed, song.name)
            mix = mix_song(
                stems.files, path, seed, cache, style=song.style or VARIED, layout=song.file.layout
            )
            gain = 10 ** ((loudness_lufs(song.reference) - mix.loudness_lufs) / 20)
            output = placed(open_audio(path), song.file.layout, gain, stems.delay)
            weakref.finalize(output, stack.pop_all().close)
            return output
