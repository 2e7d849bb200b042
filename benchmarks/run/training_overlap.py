"""Step 3: keep the songs that a model was trained on out of its runs."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import immersiveflow
from benchmarks.execution import Workers, successes
from benchmarks.registry.entrants import Entrant
from immersiveflow.checkpoint import Trained
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Dataset, Song
from immersiveflow.core.digest import code_digest, core_digest, digest
from immersiveflow.core.errors import InputError

_SOUND_PRINT = Path(immersiveflow.__file__).with_name("soundprint.py")  # importing it would load SciPy


def _was_trained_on(trained: Trained, song: Song, cache: Cache) -> bool:
    def sounds_like_one() -> bool:
        from immersiveflow.soundprint import same_song, soundprint

        heard = soundprint(song.digest, song.stereo, cache)
        return any(same_song(heard, known) for known in trained.arrays("prints").values())

    key = digest(core_digest(), code_digest(__file__, _SOUND_PRINT), trained.card.songs, song.digest)
    return song.digest in trained.card.songs or cache.keep("training-songs", key, sounds_like_one)


def without_training_songs(
    dataset: Dataset, entrants: Mapping[str, Entrant], workers: Workers
) -> tuple[Dataset, list[str]]:
    """Return the songs that no system was trained on, and a sentence for each system that cost some."""
    jobs = {
        (name, song.name): partial(_was_trained_on, entrant.trained, song)
        for name, entrant in entrants.items()
        if entrant.trained
        for song in dataset.songs
    }
    known = successes(workers.run("Finding training songs", jobs, threads=True))
    seen = [pair for pair in known if known[pair]]
    by_songs: dict[str, list[str]] = {}
    for name in entrants:
        if songs := ", ".join(song for system, song in seen if system == name):
            by_songs.setdefault(songs, []).append(name)
    notes = [
        f"Left out for every system, as training songs of {' and '.join(names)}: {songs}."
        for songs, names in by_songs.items()
    ]
    kept = tuple(song for song in dataset.songs if song.name not in {name for _, name in seen})
    if not kept:
        raise InputError(" ".join([*notes, "No song is left. Give other songs as --data."]))
    return Dataset(kept), notes
