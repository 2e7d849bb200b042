"""The one interface through which a run meets whatever has a row in its tables, and its plainer kinds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from baselines.command import Command
from baselines.folder import COMMERCIAL, RenderFolder
from benchmarks.execution import Workers, attempt
from benchmarks.song_stems import SongStems
from immersiveflow.checkpoint import Trained
from immersiveflow.core.arrays import as_audio
from immersiveflow.core.audio import Source, load
from immersiveflow.core.dataset import Song
from immersiveflow.core.errors import RenderError, UnavailableError
from immersiveflow.core.system import System

#: ``function(stereo, rate)`` takes float32 ``(2, samples)``, and returns an array, a tensor or `Audio`.
UpmixFunction = Callable[[Any, int], Any]


class Entrant:
    """A system, a folder of renders or a control, as a run sees it. Each kind overrides what differs.

    Attributes
    ----------
    about
        One line for `bench list`.
    is_control
        Whether it needs references and gives the numbers a scale, instead of being ranked.
    is_external
        Whether another program wrote its audio, whose samples are then checked for dither and clipping.
    has_styles
        Whether the setting ``style`` applies to it.
    """

    about = ""
    is_control = False
    is_external = False
    has_styles = False

    @property
    def storage(self) -> Literal["on demand", "stored", "fresh", "file"]:
        """What becomes of its `output`.

        One ``on demand`` computes any span alone and is never stored. A ``stored`` one is made once for each
        fingerprint and song. A ``fresh`` one has causes that cannot be seen, so every run makes it again.
        A ``file`` is the user's, and stays where it is.
        """
        return "on demand"

    @property
    def place(self) -> Literal["workers", "threads", "caller"]:
        """Where it runs: on worker processes, on threads that share its network, or on the caller's."""
        return "workers"

    @property
    def trained(self) -> Trained | None:
        """The checkpoint whose training songs a run must leave out."""
        return None

    def fingerprint(self) -> str:
        """Return one line that changes whenever its output could, or raise `UnavailableError`."""
        raise NotImplementedError

    def caveats(self) -> list[str]:
        """Return what a report must say about it."""
        return []

    def among(self, songs: Collection[str], every_song: Collection[str]) -> "Entrant":
        """Return it ready for the named songs, before any is read. ``every_song`` ignores the split."""
        return self

    def fitted_to(self, songs: Sequence[Song], stems: Mapping[str, SongStems], workers: Workers) -> "Entrant":
        """Return it ready for the songs that will be scored, or raise `UnavailableError`."""
        return self

    def upmix(self, stereo: Source) -> Source:
        """Return its output for any stereo. Controls and folders have only an `output` for their songs."""
        raise NotImplementedError

    def output(self, song: Song, stereo: Source) -> Source:
        """Return its output for a song of a run, whose input is ``stereo``."""
        return self.upmix(stereo)


@dataclass(frozen=True)
class Upmixer(Entrant):
    """Any object that is a `System`."""

    system: System
    about: str = ""

    @property
    def storage(self) -> Literal["on demand", "stored"]:
        """As the system says."""
        return "on demand" if self.system.on_demand else "stored"

    def fingerprint(self) -> str:
        """Return the system's."""
        return self.system.fingerprint()

    def upmix(self, stereo: Source) -> Source:
        """Return the system's output."""
        return self.system.upmix(stereo)


@dataclass(frozen=True)
class Program(Entrant):
    """An external command. Its outputs are reused only if the user has said what they depend on."""

    command: Command
    about: str = ""
    is_external = True

    @property
    def storage(self) -> Literal["stored", "fresh"]:
        """Stored only with ``depends``."""
        return "fresh" if self.command.depends is None else "stored"

    def fingerprint(self) -> str:
        """Return the command's."""
        return self.command.fingerprint()

    def upmix(self, stereo: Source) -> Source:
        """Run the command."""
        return self.command.upmix(stereo)


@dataclass(frozen=True)
class Function(Entrant):
    """A caller's own function. It is never copied, so it may be a lambda or hold a model on a GPU."""

    function: UpmixFunction
    storage = "fresh"
    place = "caller"

    def fingerprint(self) -> str:
        """Return a fixed line. The signature knows a function by the samples of its outputs."""
        return "a Python function"

    def upmix(self, stereo: Source) -> Source:
        """Call the function on the whole song."""
        output = self.function(load(stereo).samples, stereo.rate)
        return as_audio(output, None if hasattr(output, "rate") else stereo.rate, what="Its output")


@dataclass(frozen=True)
class Renders(Entrant):
    """A folder of files that the user rendered."""

    name: str
    folder: RenderFolder
    is_external = True
    storage = "file"

    @property
    def about(self) -> str:  # type: ignore[override]
        """Where they come from."""
        product = COMMERCIAL.get(self.name)
        return f"your renders from {product}" if product else f"renders in {self.folder.path}"

    def fingerprint(self) -> str:
        """Return a fixed line. The signature knows renders by their samples."""
        if not self.folder.files:
            raise UnavailableError(
                f"There are no renders in {self.folder.path}. Write the stereo inputs with `bench export`, "
                f"render each through {COMMERCIAL.get(self.name, self.name)}, and save them there as "
                f"<song>.wav."
            )
        return "renders"

    def among(self, songs: Collection[str], every_song: Collection[str]) -> "Renders":
        """Match files to songs, and ask at once if any file's channel order is unknown."""
        folder = self.folder.among(every_song)
        for song in songs:
            attempt(folder.open, song)
        return replace(self, folder=folder)

    def output(self, song: Song, stereo: Source) -> Source:
        """Open the song's file."""
        file = self.folder.open(song.name)
        if len(file.layout) <= 2:
            raise RenderError(f"{file.path} has only the channels {file.layout}. Render it to surround.")
        return file


@dataclass(frozen=True)
class Unavailable(Entrant):
    """A system that is known by name, and cannot run here."""

    reason: str
    about: str = ""

    def fingerprint(self) -> str:
        """Raise `UnavailableError` with the reason."""
        raise UnavailableError(self.reason)
