"""Folders of stems to finished reference files."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from benchmarks.execution import Listener, Workers
from benchmarks.mixer.stem_sets import decoded_stems, described_stems, is_stem_file
from benchmarks.mixer.stems import Role, audio_in, find_songs, find_stems, role_of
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
    """A finished reference.

    Attributes
    ----------
    roles
        The kind of instrument that each stem was taken for.
    style
        The style used, which is never ``varied``.
    skipped
        The song's files that were not mixed, each with the reason.
    """

    path: Path
    loudness_lufs: float
    roles: dict[str, Role]
    style: str
    skipped: dict[str, str] = field(default_factory=dict)


def mixer_digest() -> str:
    """A digest of the code that decides a mix."""
    return digest(code_digest(Path(__file__).parent), core_digest())[:SHORT]


def _read_song(path: Path, cache: Cache) -> tuple[dict[str, AudioFile], dict[str, str]]:
    """Return a song's true stems, and the reason for which each of its other files is skipped."""
    cache.require_work()
    from benchmarks.mixer.mixdowns import find_repeats

    if is_stem_file(path):
        return decoded_stems(path, cache), {"stream 0": "it is the mixture"}
    paths = find_stems(path)
    files = {name: open_stereo(file, or_mono=True) for name, file in paths.items()}
    if described_stems(path):
        repeats, reason = {}, "its data set does not count it among the stems"
    else:
        repeats, reason = find_repeats(path, files, cache), "it is named as a mixdown"
    skipped = {file: reason for file in audio_in(path) if file not in paths.values()}
    skipped |= {paths[name]: why for name, why in repeats.items()}
    return (
        {name: file for name, file in files.items() if name not in repeats},
        {file.relative_to(path).as_posix(): why for file, why in sorted(skipped.items())},
    )


def open_stems(song: Path, cache: Cache | None = None) -> dict[str, AudioFile]:
    """Open a song's stems, less any mixdown, submix or copy of the others.

    Parameters
    ----------
    song
        One of the paths that `benchmarks.mixer.stems.find_songs` returns.
    cache
        Remembers what the files were found to be, and holds the stems of a ``.stem.mp4`` file.
        By default it is the user's.

    Raises
    ------
    InputError
        If a file is neither mono nor stereo, or if it is unclear whether one repeats the others.

    Examples
    --------
    >>> from benchmarks.demo import STEMS
    >>> list(open_stems(STEMS / "feelings"))
    ['backing', 'guitar']
    """
    # This is allowed in a lookup too, as a job needs its stems to know its own key.
    return _read_song(song, replace(cache or Cache.default(), lookup_only=False))[0]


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
        A folder that holds one folder of stems for each song, or a research set.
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

    Raises
    ------
    InputError
        Before anything is written, if a stem cannot be read, or if it is unclear whether a file is a stem.

    Examples
    --------
    >>> from benchmarks.demo import STEMS
    >>> mix(STEMS / "feelings", "refs", style="discrete", layout="5.1", workers=1)["feelings"].roles
    {'backing': 'accompaniment', 'guitar': 'instrument'}
    """
    drawn_style(style, seed)  # an unknown style is refused before any work
    layout = _surround(layout)
    songs = find_songs(Path(stems))
    targets = {name: Path(out).absolute() / f"{name}.wav" for name in songs}
    if Path(out).resolve().is_relative_to(Path(stems).resolve()):
        raise InputError(
            f"{out} is inside {stems}, where its mixes would be taken for stems. Choose another --out."
        )
    for target in targets.values():
        require_replaceable(target, MIXED_TAG)
    job = partial(mix_song, style=style, layout=layout)
    with Workers(workers, listener) as pool:
        found = pool.run("Checking stems", {name: partial(_read_song, path) for name, path in songs.items()})
        read = {name: song for name, song in found.items() if not isinstance(song, BenchError)}
        if len(read) < len(found):
            raise InputError("\n".join(str(found[name]) for name in found if name not in read))
        mixes = pool.run("Mixing", {name: partial(job, read[name][0], targets[name], seed) for name in songs})
    return {
        name: replace(made, skipped=read[name][1]) if isinstance(made, Mix) else made
        for name, made in mixes.items()
    }
