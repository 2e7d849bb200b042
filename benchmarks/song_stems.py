"""Matching folders of stems to the songs of a run, by name and then by sound."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.execution import Workers
from benchmarks.likeness import likeness
from benchmarks.mixer.mix import open_stems
from benchmarks.mixer.stems import find_songs
from immersiveflow.core.audio import RATE, Source
from immersiveflow.core.audiocache import samples_digest
from immersiveflow.core.audiofile import AudioFile
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Song
from immersiveflow.core.digest import core_digest, digest
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import BenchError, InputError
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import Mixed
from immersiveflow.core.songfiles import song_key

_COMPARED_FRAMES = 60 * RATE
_ALIKE = 0.5


@dataclass(frozen=True)
class SongStems:
    """One song's stems.

    Attributes
    ----------
    identity
        A digest of their names and samples.
    delay
        By how many samples at 48 kHz the song is later than they are.
    """

    files: dict[str, AudioFile]
    identity: str
    delay: int


def summed(stems: Sequence[AudioFile]) -> Source:
    """Return the sum of mono and stereo stems, as stereo at 48 kHz."""
    return Mixed(tuple(downmix(resampled(stem)) for stem in stems))


def _matched(song: Song, folder: Path, cache: Cache) -> SongStems:
    files = open_stems(folder, cache)
    identity = digest({name: samples_digest(file, cache) for name, file in files.items()})

    def find_delay() -> list[float | None]:
        from immersiveflow.core.alignment import estimate_delay

        stems = summed(list(files.values()))
        if (delay := estimate_delay(stems, song.stereo)) is not None:
            return [delay]
        start = max(song.stereo.frames - _COMPARED_FRAMES, 0) // 2
        span = start, min(start + _COMPARED_FRAMES, song.stereo.frames)
        alike = likeness(song.stereo.read(*span), stems.read(*span))
        return [0 if alike is None or alike > _ALIKE else None]

    [delay] = cache.keep("delays", digest(core_digest(), identity, song.digest), find_delay)
    if delay is None:
        raise InputError(
            f"The sum of {folder} does not sound like that song, or is over 10 s out of time with it."
        )
    return SongStems(files, identity, round(delay))


def find_song_stems(
    root: Path, songs: Sequence[Song], workers: Workers
) -> tuple[dict[str, SongStems], list[str]]:
    """Return the stems of each song that has usable ones, and a sentence on each song that has none.

    Raises
    ------
    InputError
        If no song has any.
    """
    folders = {song_key(name): folder for name, folder in find_songs(root).items()}
    jobs = {s.name: partial(_matched, s, folders[key]) for s in songs if (key := song_key(s.name)) in folders}
    done = workers.run("Matching stems", jobs)
    found = {name: stems for name, stems in done.items() if not isinstance(stems, BenchError)}
    lacking = [
        f"{song.name} has no stems. {done.get(song.name, f'There is no folder of that name in {root}.')}"
        for song in songs
        if song.name not in found
    ]
    if not found:
        raise InputError(f"--stems fits none of the songs. {lacking[0]}")
    return found, lacking
