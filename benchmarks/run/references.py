"""Finding and reading the reference songs that the settings ask for."""

from functools import partial
from pathlib import Path

from benchmarks.demo import demo_references
from benchmarks.execution import Workers, attempt
from benchmarks.settings import DATA, Settings
from immersiveflow.core.audiofile import AudioFile
from immersiveflow.core.dataset import Dataset, open_reference, read_song, split_songs
from immersiveflow.core.errors import BenchError, InputError
from immersiveflow.core.results import Problem
from immersiveflow.core.songfiles import audio_files, name_of, only_file


def find_references(settings: Settings, workers: Workers) -> dict[str, list[Path]]:
    """The files of every song by its name, whatever the split."""
    if settings.data is None:
        groups = [[path] for path in demo_references(workers)]
    elif not settings.data.is_dir():
        raise InputError(
            f"{settings.data} is not a folder. --data takes a folder of 7.1.4 songs, <song>.wav."
        )
    else:
        groups = list(audio_files(settings.data).values())
    if not groups:
        raise InputError(
            f"{settings.data} holds no audio files. Expected 7.1.4 songs, <song>.wav; "
            f"to make them from folders of stems, use `bench mix`."
        )
    return {name_of(group[0]): group for group in groups}


def open_references(settings: Settings, workers: Workers) -> dict[str, AudioFile | BenchError]:
    """The files of the chosen split by song, or what is wrong with each. Only headers are read."""
    return open_found(find_references(settings, workers), settings)


def open_found(paths: dict[str, list[Path]], settings: Settings) -> dict[str, AudioFile | BenchError]:
    """`open_references`, for a caller that already has the result of `find_references`."""
    names = split_songs(paths, settings.split, settings.seed)
    if not names:
        raise InputError(f"The {settings.split} split of {len(paths)} song is empty.")
    order, override = settings.order_for(DATA)

    def open_song(name: str) -> AudioFile:
        return open_reference(only_file(paths[name]), order, override=override)

    return {name: attempt(open_song, name) for name in names}


def read_references(
    files: dict[str, AudioFile | BenchError], workers: Workers
) -> tuple[Dataset, list[Problem]]:
    """The songs that can be used, and the others' problems. Without a usable song it is an error."""
    jobs = {name: partial(read_song, file) for name, file in files.items() if isinstance(file, AudioFile)}
    read = workers.run("Reading references", jobs)
    outcomes = files | read
    problems = [
        Problem("failed", str(e), song=name) for name, e in outcomes.items() if isinstance(e, BenchError)
    ]
    if len(problems) == len(outcomes):
        others = f" None of the other {len(problems) - 1} songs can be used either." if problems[1:] else ""
        raise InputError(problems[0].message + others)
    return Dataset(tuple(song for song in read.values() if not isinstance(song, BenchError))), problems
