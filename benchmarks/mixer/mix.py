"""Folders of stems to finished reference files."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.execution import Listener, Workers
from benchmarks.mixer.stems import Role, find_songs, find_stems, role_of
from benchmarks.mixer.styles import VARIED, drawn_style
from immersiveflow.core.audio import blocks, peak
from immersiveflow.core.audiofile import AudioFile, open_audio, open_stereo, require_replaceable, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import CEILING_DBFS, MIXED_TAG
from immersiveflow.core.digest import SHORT, code_digest, core_digest, digest, seed_for
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import BenchError, InputError
from immersiveflow.core.layout import LAYOUTS, Layout, find_layout
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import placed

_TARGET_LUFS = -18.0
_MARGIN_DB = 0.1  # under the ceiling, so that a run never turns a mix down


@dataclass(frozen=True)
class Mix:
    """A finished reference, with the instrument that each stem was taken for, and the style used."""

    path: Path
    loudness_lufs: float
    roles: dict[str, Role]
    style: str


def mixer_digest() -> str:
    """A digest of the code that decides a mix."""
    return digest(code_digest(Path(__file__).parent), core_digest())[:SHORT]


def open_stems(folder: Path) -> dict[str, AudioFile]:
    """A song's stems, each checked to be mono or stereo."""
    return {name: open_stereo(path, or_mono=True) for name, path in find_stems(folder).items()}


def _surround(layout: str | Layout) -> Layout:
    found = find_layout(layout)
    if found.name not in LAYOUTS:
        raise InputError(f"Stems cannot be mixed to {found.name}; choose from {', '.join(LAYOUTS)}.")
    return found


def mix_song(
    stems: Mapping[str, AudioFile],
    out: Path,
    seed: int,
    cache: Cache,
    *,
    style: str = VARIED,
    layout: str | Layout = "7.1.4",
) -> Mix:
    """Mix one song, at -18 LUFS or as near as its peaks and those of its fold-down allow.

    Parameters
    ----------
    stems
        As `open_stems` returns them.
    out
        The WAV file to write. Its name, less the ending, is the song's.
    seed
        With the song's name, it decides every choice, and the style if that is ``varied``.
    cache
        Holds the mix until its level is known.
    style, layout
        As for `mix`.
    """
    cache.require_work()
    from benchmarks.mixer.scene import scene
    from immersiveflow.core.loudness import loudness_lufs

    song_seed, layout = seed_for(seed, out.stem), _surround(layout)
    style = drawn_style(style, song_seed)
    sources = {name: resampled(stem) for name, stem in stems.items()}
    with cache.scratch() as scratch:
        write_audio(scratch / "raw.wav", scene(sources, song_seed, style=style, layout=layout))
        raw = open_audio(scratch / "raw.wav")
        loudness = loudness_lufs(raw)
        if loudness == -math.inf:
            raise InputError(f"The stems of {out.stem} are silent, or shorter than 0.4 s.")
        highest = max(peak(block) for source in (raw, downmix(raw)) for block in blocks(source))
        gain_db = min(_TARGET_LUFS - loudness, CEILING_DBFS - _MARGIN_DB - 20 * math.log10(highest))
        comment = f"{MIXED_TAG}, seed {seed}, style {style}"
        write_audio(out, placed(raw, layout, 10 ** (gain_db / 20)), comment)
    return Mix(out, loudness + gain_db, {name: role_of(name) for name in stems}, style)


def mix(
    stems: Path | str,
    out: Path | str,
    *,
    seed: int = 0,
    style: str = VARIED,
    layout: str | Layout = "7.1.4",
    workers: int | None = None,
    listener: Listener | None = None,
) -> dict[str, Mix | BenchError]:
    """Mix every song under ``stems`` to ``out/<song>.wav``.

    Parameters
    ----------
    stems
        A folder that holds one folder of stems for each song.
    out
        The folder to write to. Only files that this function wrote are replaced.
    seed
        With each song's name, it decides every choice.
    style
        ``spread``, ``discrete`` or ``ambient``; or ``varied``, which draws one of them for each song.
    layout
        A name in `immersiveflow.core.layout.LAYOUTS`.
    workers
        The number of processes; by default one for each core.
    listener
        Is told of progress.

    Returns
    -------
    dict
        Each song's `Mix`, or the error that stopped that song.

    Examples
    --------
    >>> from benchmarks.demo import STEMS
    >>> mix(STEMS / "feelings", "refs", style="discrete", layout="5.1", workers=1)["feelings"].roles
    {'backing': 'accompaniment', 'guitar': 'instrument'}
    """
    drawn_style(style, seed)  # an unknown style is refused before any work
    layout = _surround(layout)
    songs = {name: open_stems(folder) for name, folder in find_songs(Path(stems)).items()}
    targets = {name: Path(out).absolute() / f"{name}.wav" for name in songs}
    if Path(out).resolve().is_relative_to(Path(stems).resolve()):
        raise InputError(
            f"{out} is inside {stems}, where its mixes would be taken for stems. Choose another --out."
        )
    for target in targets.values():
        require_replaceable(target, MIXED_TAG, layout)
    job = partial(mix_song, style=style, layout=layout)
    with Workers(workers, listener) as pool:
        return pool.run("Mixing", {name: partial(job, songs[name], targets[name], seed) for name in songs})
