"""Step 1: find, open and read the songs that the settings ask for."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from benchmarks.demo import demo_references
from benchmarks.execution import Workers, attempt
from benchmarks.settings import DATA, Settings
from immersiveflow.core.audiofile import AudioFile
from immersiveflow.core.dataset import Dataset, open_reference, read_song, split_songs
from immersiveflow.core.errors import BenchError, InputError
from immersiveflow.core.layout import STEREO, Layout, find_layout
from immersiveflow.core.results import Problem
from immersiveflow.core.songfiles import audio_files, name_of, only_file

#: Each song's file by its name, or what is wrong with it.
Opened = dict[str, AudioFile | BenchError]

_STEREO_RUNS_LAYOUT = "7.1.4"


def find_references(data: Path | None, workers: Workers) -> dict[str, list[Path]]:
    """Return the files of every song in a folder, or in the demo, by the song's name."""
    if data is None:
        groups = [[path] for path in demo_references(workers)]
    elif not data.is_dir():
        raise InputError(f"{data} is not a folder. --data takes a folder of songs, <song>.wav.")
    else:
        groups = list(audio_files(data).values())
    if not groups:
        raise InputError(
            f"{data} holds no audio files. Expected stereo or surround songs, <song>.wav; "
            f"to make references from folders of stems, use `bench mix`."
        )
    return {name_of(group[0]): group for group in groups}


def open_found(paths: Mapping[str, list[Path]], settings: Settings) -> Opened:
    """Read the headers of the songs in the chosen split. They must share one layout."""
    names = split_songs(paths, settings.split, settings.seed)
    if not names:
        raise InputError(f"The {settings.split} split of {len(paths)} song is empty.")
    order, override = settings.order_for(DATA)

    def open_song(name: str) -> AudioFile:
        return open_reference(only_file(paths[name]), order, override=override)

    files = {name: attempt(open_song, name) for name in names}
    _require_a_song(files)
    examples = {file.layout.name: file.path for file in files.values() if isinstance(file, AudioFile)}
    if len(examples) > 1:
        found = ", and ".join(f"{path} is {layout}" for layout, path in examples.items())
        raise InputError(f"A run has one layout, but {found}. Keep a folder for each layout.")
    return files


def open_references(settings: Settings, workers: Workers) -> Opened:
    """Find the songs of the chosen split, and read their headers."""
    return open_found(find_references(settings.data, workers), settings)


def layouts_of(files: Opened, asked: str | None) -> tuple[Layout, bool]:
    """Return the layout in which outputs are scored, and whether the songs are references in it."""
    layout = next(file.layout for file in files.values() if isinstance(file, AudioFile))
    if layout == STEREO:
        return find_layout(asked or _STEREO_RUNS_LAYOUT), False
    if asked not in (None, layout.name):
        raise InputError(
            f"The layout is set to {asked}, but the references are {layout.name}, and a run has theirs. "
            f"Only a run on stereo songs takes --layout."
        )
    return layout, True


def _require_a_song(outcomes: Mapping[str, object]) -> None:
    first, *others = outcomes.values()
    if all(isinstance(outcome, BenchError) for outcome in outcomes.values()):
        rest = f" None of the other {len(others)} songs can be used either." if others else ""
        raise InputError(f"{first}{rest}")


def read_references(files: Opened, workers: Workers) -> tuple[Dataset, list[Problem]]:
    """Return the songs that can be used, and the problems of the others. At least one must be usable."""
    jobs = {name: partial(read_song, file) for name, file in files.items() if isinstance(file, AudioFile)}
    read = workers.run("Reading references", jobs)
    outcomes = files | read
    _require_a_song(outcomes)
    problems = [
        Problem("failed", str(e), song=name) for name, e in outcomes.items() if isinstance(e, BenchError)
    ]
    return Dataset(tuple(song for song in read.values() if not isinstance(song, BenchError))), problems
