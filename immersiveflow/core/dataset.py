"""Reference songs, their clips, and the split into training and test songs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from immersiveflow.core.audio import RATE, Audio, Samples, Source, peak
from immersiveflow.core.audiocache import audio_digest
from immersiveflow.core.audiofile import AudioFile, open_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import core_digest, digest, shuffled
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, STEREO, Layout, Order
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import placed
from immersiveflow.core.songfiles import name_of

Split = Literal["all", "train", "test"]

CLIP_S = 10
MIN_SONG_S = 1
#: A reference whose stereo would peak above this is turned down, stereo and reference alike.
CEILING_DBFS = -1.0
#: How the comment in a file made by the stem mixer begins.
MIXED_TAG = "ImmersiveFlow bench: mixed from stems"


@dataclass(frozen=True)
class Clip:
    """A span of a song, in samples at 48 kHz."""

    song: str
    number: int
    start: int
    stop: int


@dataclass(frozen=True)
class Song:
    """A song of a run: a surround reference, or plain stereo.

    Attributes
    ----------
    digest
        That of its samples.
    gain
        What keeps the stereo of a surround reference in range.
    """

    name: str
    file: AudioFile
    digest: str
    gain: float

    @property
    def reference(self) -> Source:
        """What systems are scored against, at 48 kHz. For a stereo song that is the song itself."""
        return placed(resampled(self.file), self.file.layout, self.gain)

    @property
    def stereo(self) -> Source:
        """What systems are given."""
        return downmix(self.reference)

    @property
    def clips(self) -> tuple[Clip, ...]:
        """Every whole 10 s. A shorter end is left out, and a shorter song is one clip."""
        frames = self.reference.frames
        length = min(CLIP_S * RATE, frames)
        return tuple(Clip(self.name, n, n * length, (n + 1) * length) for n in range(frames // length))

    @property
    def mixed_from_stems(self) -> bool:
        """Whether the stem mixer made it."""
        return self.file.comment.startswith(MIXED_TAG)

    @property
    def style(self) -> str:
        """The style in which the stem mixer made it; empty for any other song."""
        named = re.search(r", style (\w+)", self.file.comment)
        return "" if not self.mixed_from_stems else named[1] if named else "spread"


@dataclass(frozen=True)
class Dataset:
    """Songs in the order of their names."""

    songs: tuple[Song, ...]

    @property
    def digest(self) -> str:
        """A digest of the songs' samples, whatever their names."""
        return digest(sorted(song.digest for song in self.songs))

    @property
    def layout(self) -> Layout:
        """The layout that all songs share."""
        return self.songs[0].file.layout


def open_reference(path: Path, order: Order | None = None, *, override: bool = False) -> AudioFile:
    """Open a file that must be a whole song, in stereo or in one of the `LAYOUTS`."""
    file = open_audio(path, order, override=override)
    if file.layout not in (STEREO, *LAYOUTS.values()):
        raise InputError(
            f"{path} has the channels {file.layout}; a song is in stereo, or in {', '.join(LAYOUTS)}."
        )
    if file.frames < MIN_SONG_S * file.rate:
        raise InputError(f"{path} lasts {file.frames / file.rate:g} s; a song needs {MIN_SONG_S} s or more.")
    return file


def read_song(file: AudioFile, cache: Cache) -> Song:
    """Read a song once through for its digest and its gain, unless the cache remembers the file."""

    def scan() -> tuple[str, float]:
        peaks = [10 ** (CEILING_DBFS / 20)]

        def note_peak(block: Samples) -> None:
            peaks.append(peak(downmix(Audio(block, file.rate, file.layout)).read(0, block.shape[1])))

        return audio_digest(file, note_peak), peaks[0] / max(peaks)

    samples_digest, gain = cache.about_file(file.stamp, ("song", file.stored, core_digest()), scan)
    return Song(name_of(file.path), file, samples_digest, 1.0 if file.layout == STEREO else gain)


def split_songs(names: Iterable[str], split: Split, seed: int) -> list[str]:
    """Return the names in a split, sorted. The test split is a seeded tenth of the songs, and at least one.

    Examples
    --------
    >>> split_songs("abcdefghij", "test", seed=0)
    ['h']
    """
    deck = shuffled(names, seed, "split")
    held_out = max((len(deck) + 5) // 10, 1)
    return sorted({"all": deck, "train": deck[held_out:], "test": deck[:held_out]}[split])
