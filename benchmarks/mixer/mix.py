"""Folders of stems to finished 7.1.4 reference files."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.execution import Listener, Workers
from benchmarks.mixer.stems import Role, find_songs, find_stems, role_of
from immersiveflow.core.audio import blocks, peak
from immersiveflow.core.audiofile import AudioFile, open_audio, open_stereo, require_replaceable, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import CEILING_DBFS, MIXED_TAG
from immersiveflow.core.digest import SHORT, code_digest, core_digest, digest, seed_for
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import BenchError, InputError
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import placed

_TARGET_LUFS = -18.0
_MARGIN_DB = 0.1  # under the ceiling, so that a run never turns a mix down


@dataclass(frozen=True)
class Mix:
    """A finished reference, with the instrument that each stem was taken for."""

    path: Path
    loudness_lufs: float
    roles: dict[str, Role]


def mixer_digest() -> str:
    """A digest of the code that decides a mix."""
    return digest(code_digest(Path(__file__).parent), core_digest())[:SHORT]


def open_stems(folder: Path) -> dict[str, AudioFile]:
    """A song's stems, each checked to be mono or stereo."""
    return {name: open_stereo(path, or_mono=True) for name, path in find_stems(folder).items()}


def mix_song(stems: Mapping[str, AudioFile], out: Path, seed: int, cache: Cache) -> Mix:
    """Mix one song, at -18 LUFS or as near as its peaks and those of its fold-down allow."""
    cache.require_work()
    from benchmarks.mixer.scene import scene
    from immersiveflow.core.loudness import loudness_lufs

    sources = {name: resampled(stem) for name, stem in stems.items()}
    with cache.scratch() as scratch:
        write_audio(scratch / "raw.wav", scene(sources, seed_for(seed, out.stem)))
        raw = open_audio(scratch / "raw.wav")
        loudness = loudness_lufs(raw)
        if loudness == -math.inf:
            raise InputError(f"The stems of {out.stem} are silent, or shorter than 0.4 s.")
        highest = max(peak(block) for source in (raw, downmix(raw)) for block in blocks(source))
        gain_db = min(_TARGET_LUFS - loudness, CEILING_DBFS - _MARGIN_DB - 20 * math.log10(highest))
        write_audio(out, placed(raw, SURROUND_714, 10 ** (gain_db / 20)), f"{MIXED_TAG}, seed {seed}")
    return Mix(out, loudness + gain_db, {name: role_of(name) for name in stems})


def mix(
    stems: Path | str,
    out: Path | str,
    *,
    seed: int = 0,
    workers: int | None = None,
    listener: Listener | None = None,
) -> dict[str, Mix | BenchError]:
    """Mix every song under ``stems`` to ``out/<song>.wav``; a song that fails gives its error instead."""
    songs = {name: open_stems(folder) for name, folder in find_songs(Path(stems)).items()}
    targets = {name: Path(out).absolute() / f"{name}.wav" for name in songs}
    if Path(out).resolve().is_relative_to(Path(stems).resolve()):
        raise InputError(
            f"{out} is inside {stems}, where its mixes would be taken for stems. Choose another --out."
        )
    for target in targets.values():
        require_replaceable(target, MIXED_TAG, SURROUND_714)
    with Workers(workers, listener) as pool:
        return pool.run(
            "Mixing", {name: partial(mix_song, songs[name], targets[name], seed) for name in songs}
        )
