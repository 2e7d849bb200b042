"""The render step: each system's output for each song, checked and aligned."""

from dataclasses import dataclass, replace
from pathlib import Path

from baselines.controls import Control
from immersiveflow.core.audio import RATE, Audio, Source, load, require_finite
from immersiveflow.core.audiocache import keep_audio, samples_digest
from immersiveflow.core.audiofile import AudioFile, open_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip, Song
from immersiveflow.core.digest import code_digest, core_digest, digest
from immersiveflow.core.errors import BenchError, RenderError
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import placed
from immersiveflow.core.songfiles import name_of
from immersiveflow.core.system import System

#: A render may lack this much of the scored span, as when its latency pushed the end out of the bounce.
MAX_MISSING_S = 1.0


@dataclass(frozen=True)
class Take:
    """One system's output for one song: a file, or what computes it on demand.

    Attributes
    ----------
    delay
        In samples at 48 kHz; None if no clear one was found. A fraction is whole at the file's own rate.
    matched
        The name of its file, if that is not exactly the song's.
    """

    origin: AudioFile | System | Control
    digest: str
    order: str = "by name"
    delay: float | None = 0
    missing_s: float = 0.0
    matched: str = ""

    @property
    def delay_samples(self) -> int | None:
        """The delay to the nearest sample."""
        return None if self.delay is None else round(self.delay)

    def key(self, song: Song, clip: Clip, *what: object) -> str:
        """A cache key for something measured on one clip of this output."""
        code = (core_digest(), code_digest(__file__))
        return digest(code, song.digest, clip.start, clip.stop, self.digest, self.delay, what)

    def excerpt(self, song: Song, clip: Clip, stereo: Source | None = None) -> Audio:
        """One clip of the output; see `source`."""
        output = load(self.source(song, stereo), clip.start, clip.stop)
        require_finite(output.samples, output.layout, RATE, clip.start, "Its output")
        return output

    def source(self, song: Song, stereo: Source | None = None) -> Source:
        """The output at 48 kHz in 7.1.4, in time with the song. ``stereo`` is a quicker way to its input."""
        if isinstance(self.origin, Control):
            return self.origin.of(song.reference)
        output = (
            self.origin if isinstance(self.origin, AudioFile) else self.origin.upmix(stereo or song.stereo)
        )
        delay = self.delay or 0
        if delay % 1:
            return resampled(placed(output, SURROUND_714, delay=-round(delay * output.rate / RATE)))
        return placed(resampled(output), SURROUND_714, delay=-round(delay))


def check_file(song: Song, file: AudioFile, cache: Cache) -> Take:
    """Check a render's channels, samples and length, and find its delay."""
    if len(file.layout) <= 2:
        raise RenderError(f"{file.path} has only the channels {file.layout}. Render it to 7.1.4.")
    samples, render = samples_digest(file, cache), resampled(file)

    def find_delay() -> list[float | None]:
        from immersiveflow.core.alignment import estimate_delay

        return [estimate_delay(song.stereo, file)]

    [delay] = cache.keep("delays", digest(core_digest(), song.digest, samples), find_delay)
    needed, shift = song.clips[-1].stop, round(delay or 0)
    missing_s = (max(-shift, 0) + max(needed + shift - render.frames, 0)) / RATE
    if missing_s > MAX_MISSING_S:
        timing = f" and is {abs(shift) / RATE:.3f} s {'late' if shift > 0 else 'early'}" if shift else ""
        raise RenderError(
            f"{file.path} lasts {render.frames / RATE:.3f} s{timing}, so it lacks {missing_s:.3f} s of the "
            f"{needed / RATE:g} s that are scored. Render the whole song."
        )
    matched = "" if name_of(file.path) == song.name else file.path.name
    return Take(file, samples, file.order, delay, missing_s, matched)


def render(song: Song, system: System | Control, fingerprint: str, cache: Cache) -> Take:
    """A system's output for a song; made now, unless it is computed on demand or already in the cache."""
    if system.on_demand:
        return Take(system, digest(fingerprint, song.digest))

    def write(path: Path) -> None:
        write_audio(
            path, system.of(song.reference) if isinstance(system, Control) else system.upmix(song.stereo)
        )
        try:
            check_file(song, open_audio(path), cache)
        except BenchError as error:
            raise RenderError(str(error).replace(str(path), "Its output")) from None

    kept = keep_audio(cache, digest(core_digest(), fingerprint, song.digest), "output", write)
    return replace(check_file(song, kept, cache), matched="")
