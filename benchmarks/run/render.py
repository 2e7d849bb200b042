"""Step 4: get each system's output for each song, check that it is whole, and find its delay."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.execution import Workers
from benchmarks.execution.resident import Resident
from benchmarks.registry.entrants import Entrant
from benchmarks.registry.models import on_one_core
from immersiveflow.core.audio import RATE, Audio, Source, load, require_finite
from immersiveflow.core.audiocache import keep_audio, samples_digest
from immersiveflow.core.audiofile import AudioFile, open_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip, Song
from immersiveflow.core.digest import code_digest, core_digest, digest
from immersiveflow.core.downmix import folded
from immersiveflow.core.errors import BenchError, RenderError
from immersiveflow.core.layout import Layout
from immersiveflow.core.resample import resampled
from immersiveflow.core.results import Problem
from immersiveflow.core.routing import placed
from immersiveflow.core.songfiles import name_of

#: A render may lack this much of the scored span, as when its latency pushed the end out of the bounce.
MAX_MISSING_S = 1.0


@dataclass(frozen=True)
class Take:
    """One system's output for one song: a ``file``, or else the ``entrant`` that computes it on demand.

    Attributes
    ----------
    layout
        The run's, in which the output is scored.
    delay
        In samples at 48 kHz; None if no clear one was found. A fraction is whole at the file's own rate.
    matched
        The name of its file, if that is not exactly the song's.
    """

    song: Song
    layout: Layout
    digest: str
    file: AudioFile | None = None
    entrant: Entrant | None = None
    delay: float | None = 0
    missing_s: float = 0.0
    matched: str = ""

    @property
    def delay_samples(self) -> int | None:
        """The delay to the nearest sample."""
        return None if self.delay is None else round(self.delay)

    def key(self, clip: Clip, *what: object) -> str:
        """Return a cache key for something measured on one clip of this output."""
        code, span = (core_digest(), code_digest(__file__)), (self.song.digest, clip.start, clip.stop)
        return digest(code, span, self.layout.names, self.digest, self.delay, what)

    def aligned(self, stereo: Source | None = None) -> Source:
        """Return the output in its own layout, at 48 kHz and in time with the song.

        ``stereo`` is a quicker way to the song's own.
        """
        output = self.entrant.output(self.song, stereo or self.song.stereo) if self.entrant else self.file
        assert output is not None
        delay = self.delay or 0
        if delay % 1:
            return resampled(placed(output, output.layout, delay=-round(delay * output.rate / RATE)))
        return placed(resampled(output), output.layout, delay=-round(delay))

    def source(self) -> Source:
        """Return the output as it is scored: `aligned`, and in the run's layout."""
        return folded(self.aligned(), self.layout)

    def excerpt(self, clip: Clip, stereo: Source | None = None) -> Audio:
        """Read one clip of `source`."""
        own = load(self.aligned(stereo), clip.start, clip.stop)
        require_finite(own.samples, own.layout, RATE, clip.start, "Its output")
        if own.layout == self.layout:
            return own
        fits = set(own.layout.names) <= set(self.layout.names)
        return replace(load(folded(own, self.layout)), before_folding=None if fits else own)


#: The takes of a run, by system and song.
Takes = dict[tuple[str, str], Take]


def missing_seconds(needed: int, frames: int, shift: int) -> float:
    """Return how much of ``needed`` samples is lacking from a render of ``frames`` that is ``shift`` late.

    Examples
    --------
    >>> missing_seconds(96_000, 96_000, 24_000), missing_seconds(96_000, 120_000, 24_000)
    (0.5, 0.0)
    """
    return (max(-shift, 0) + max(needed + shift - frames, 0)) / RATE


def take_of(song: Song, layout: Layout, file: AudioFile, cache: Cache) -> Take:
    """Check a file's samples and length, and find its delay."""
    samples, render = samples_digest(file, cache), resampled(file)

    def find_delay() -> list[float | None]:
        from immersiveflow.core.alignment import estimate_delay

        return [estimate_delay(song.stereo, file)]

    [delay] = cache.keep("delays", digest(core_digest(), song.digest, samples), find_delay)
    needed, shift = song.clips[-1].stop, round(delay or 0)
    missing_s = missing_seconds(needed, render.frames, shift)
    if missing_s > MAX_MISSING_S:
        timing = f" and is {abs(shift) / RATE:.3f} s {'late' if shift > 0 else 'early'}" if shift else ""
        raise RenderError(
            f"{file.path} lasts {render.frames / RATE:.3f} s{timing}, so it lacks {missing_s:.3f} s of the "
            f"{needed / RATE:g} s that are scored. Render the whole song."
        )
    return Take(song, layout, samples, file, None, delay, missing_s)


def render(song: Song, layout: Layout, entrant: Entrant, fingerprint: str, cache: Cache) -> Take:
    """Return a system's output for a song, which is made now unless its `Entrant.storage` spares that."""
    if entrant.storage == "on demand":
        return Take(song, layout, digest(fingerprint, song.digest), entrant=entrant)
    if entrant.storage == "file":
        file = entrant.output(song, song.stereo)
        assert isinstance(file, AudioFile)
        matched = "" if name_of(file.path) == song.name else file.path.name
        return replace(take_of(song, layout, file, cache), matched=matched)

    def write(path: Path) -> None:
        output = entrant.output(song, song.stereo)
        if len(output.layout) <= 2:
            raise RenderError(f"Its output has only the channels {output.layout}; expected surround.")
        write_audio(path, output)
        try:
            take_of(song, layout, open_audio(path), cache)  # so that a failure is never stored
        except BenchError as error:
            raise RenderError(str(error).replace(str(path), "Its output")) from None

    key = digest(core_digest(), fingerprint, song.digest) if entrant.storage == "stored" else None
    return take_of(song, layout, keep_audio(cache, key, "output", write), cache)


def _render_with(
    model: Resident[Entrant], layout: Layout, fingerprint: str, song: Song, cache: Cache
) -> Take:
    return render(song, layout, model.get(), fingerprint, cache)


def render_all(
    songs: Sequence[Song],
    layout: Layout,
    entrants: Mapping[str, Entrant],
    fingerprints: Mapping[str, str],
    workers: Workers,
) -> tuple[Takes, list[Problem]]:
    """Return the output of each system that has a fingerprint for each song, and the failures."""
    pairs = list(product(fingerprints, songs))

    def jobs(place: str) -> dict[tuple[str, str], Callable[[Cache], Take]]:
        return {
            (name, song.name): partial(render, song, layout, entrants[name], fingerprints[name])
            for name, song in pairs
            if entrants[name].place == place
        }

    done = workers.run("Calling your functions", jobs("caller"), here=True)
    done |= workers.run("Rendering and checking", jobs("workers"))
    for name in (name for name in fingerprints if entrants[name].place == "threads"):
        threads = not workers.can_send(name, entrants[name], fingerprints[name])
        model = Resident.of(entrants[name])
        with closing(model):
            job = partial(_render_with, model, layout, fingerprints[name])
            of_model = {(name, song.name): partial(on_one_core, partial(job, song)) for song in songs}
            done |= workers.run(f"Running {name}", of_model, threads=threads)
    takes, problems = {}, []
    for name, song in pairs:
        if isinstance(take := done[name, song.name], BenchError):
            problems.append(Problem("failed", str(take), name, song=song.name))
        else:
            takes[name, song.name] = take
    return takes, problems
