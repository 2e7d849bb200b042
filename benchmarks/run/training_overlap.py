"""Keeping the songs that a model was trained on out of its runs."""

from collections.abc import Mapping
from functools import partial

from benchmarks.execution import Workers, successes
from immersiveflow.checkpoint import Trained
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Dataset, Song
from immersiveflow.core.digest import code_digest, core_digest, digest
from immersiveflow.core.errors import InputError
from immersiveflow.upmixer import BUNDLED, FlowUpmixer, StaticMask


def _was_trained_on(trained: Trained, song: Song, cache: Cache) -> bool:
    def sounds_like_one() -> bool:
        from immersiveflow.soundprint import SAME, agreement, soundprint

        heard = soundprint(song.digest, song.stereo, cache)
        return any(agreement(heard, known) >= SAME for known in trained.arrays("prints").values())

    code = core_digest(), code_digest(BUNDLED.parent.parent)
    key = digest(code, trained.card.songs, song.digest)
    return song.digest in trained.card.songs or cache.keep("training-songs", key, sounds_like_one)


def unseen(dataset: Dataset, systems: Mapping[str, object], workers: Workers) -> tuple[Dataset, list[str]]:
    """The songs that none of the systems was trained on, and a sentence for each system that cost some."""
    models = {name: s.trained for name, s in systems.items() if isinstance(s, FlowUpmixer | StaticMask)}
    jobs = {
        (name, song.name): partial(_was_trained_on, trained, song)
        for name, trained in models.items()
        for song in dataset.songs
    }
    known = successes(workers.run("Finding training songs", jobs, threads=True))
    seen = [pair for pair in known if known[pair]]
    by_songs: dict[str, list[str]] = {}
    for name in models:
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
