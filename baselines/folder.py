"""A folder of renders, one file a song: how plug-ins such as Halo Upmix and WavDSP UpMix take part."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from immersiveflow.core.audiofile import AudioFile, audio_files, open_audio
from immersiveflow.core.dataset import only_file
from immersiveflow.core.errors import RenderError
from immersiveflow.core.layout import Order

#: Commercial upmixers. Only a user's own renders ever run under these names.
COMMERCIAL = {"halo": "NUGEN Audio Halo Upmix", "wavdsp": "WavDSP UpMix"}


@dataclass(frozen=True)
class RenderFolder:
    """A folder holding ``<song>.wav``. ``order`` and ``override`` are those of `open_audio`."""

    path: Path
    order: Order | None = None
    override: bool = False

    @cached_property
    def files(self) -> dict[str, list[Path]]:
        """Its audio files; none if the folder is missing."""
        return audio_files(self.path) if self.path.is_dir() else {}

    def open(self, song: str) -> AudioFile:
        """The render of one song."""
        if song.casefold() not in self.files:
            raise RenderError(
                f"There is no {self.path / song}.wav. Render the input from `bench export` to it."
            )
        return open_audio(only_file(self.files[song.casefold()]), self.order, override=self.override)
