"""The stereo inputs, written out to be rendered through a plug-in."""

from functools import partial
from pathlib import Path

from benchmarks.execution import Listener, Workers, successes
from benchmarks.run.references import open_references, read_references
from benchmarks.settings import Settings
from immersiveflow.core.audiofile import require_replaceable, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Song
from immersiveflow.core.layout import STEREO
from immersiveflow.core.results import Problem

_TAG = "ImmersiveFlow bench: stereo input"


def _write(song: Song, path: Path, cache: Cache) -> Path:
    cache.require_work()
    write_audio(path, song.stereo, _TAG)
    return path


def export(
    settings: Settings, out: Path | str, listener: Listener | None = None
) -> tuple[list[Path], list[Problem]]:
    """Write ``out/<song>.wav``, float at 48 kHz; return the files, and the songs that could not be used."""
    with Workers(settings.workers, listener) as workers:
        references = open_references(settings, workers)
        targets = {name: Path(out).absolute() / f"{name}.wav" for name in references}
        for target in targets.values():
            require_replaceable(target, _TAG, STEREO)
        dataset, problems = read_references(references, workers)
        jobs = {song.name: partial(_write, song, targets[song.name]) for song in dataset.songs}
        return list(successes(workers.run("Writing", jobs)).values()), problems
