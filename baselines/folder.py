"""A folder of renders: how plug-ins such as Halo Upmix and WavDSP UpMix take part."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from immersiveflow.core.audiofile import AudioFile, open_audio
from immersiveflow.core.errors import RenderError
from immersiveflow.core.layout import Order
from immersiveflow.core.songfiles import audio_files, only_file, song_key

#: Commercial upmixers. Only a user's own renders ever run under these names.
COMMERCIAL = {"halo": "NUGEN Audio Halo Upmix", "wavdsp": "WavDSP UpMix"}
# A DAW's suffix starts a new word. It does not continue a number ("7" in "7.1.4") or count a sequel (" 2").
_SUFFIX = re.compile(r"(?!\.\d| [1-9]\d?(?!\.?\d))[-._ (\[]")


def _extends(name: str, song: str) -> bool:
    return name.startswith(song) and bool(_SUFFIX.match(name, len(song)))


@dataclass(frozen=True)
class RenderFolder:
    """A folder holding ``<song>.wav``, or sets of mono files.

    Attributes
    ----------
    order, override
        Those of `open_audio`.
    songs
        See `among`.
    """

    path: Path
    order: Order | None = None
    override: bool = False
    songs: frozenset[str] = frozenset()

    def among(self, songs: Iterable[str]) -> "RenderFolder":
        """Return a folder that also matches names with a DAW's suffix, which takes every song's name."""
        return replace(self, songs=frozenset(map(song_key, songs)))

    @cached_property
    def files(self) -> dict[str, list[Path]]:
        """Its audio files and sets; none if the folder is missing."""
        return audio_files(self.path) if self.path.is_dir() else {}

    @cached_property
    def _suffixed(self) -> dict[str, list[Path]]:
        """The files that no song is named after, each under the longest song's name that it extends."""
        found: dict[str, list[Path]] = defaultdict(list)
        for name in sorted(self.files.keys() - self.songs):
            if owners := [song for song in self.songs if _extends(name, song)]:
                found[max(owners, key=len)] += self.files[name]
        return dict(found)

    def open(self, song: str) -> AudioFile:
        """Open the render of one song."""
        key = song_key(song)
        exact, suffixed = self.files.get(key, []), self._suffixed.get(key, [])
        # "a_01.wav" beside "a_01_01.wav" may well be the render of "a", if that song has none.
        contested = any(_extends(key, other) for other in self.songs.difference(self.files, self._suffixed))
        paths = exact if exact and not contested else exact + suffixed
        if not paths:
            raise RenderError(
                f"There is no {self.path / song}.wav. Render the input from `bench export` to it."
            )
        if len(paths) > len(exact) and len(paths) > 1:
            raise RenderError(f"{' and '.join(map(str, paths))} could each be its render. Keep one of them.")
        return open_audio(only_file(paths), self.order, override=self.override)
