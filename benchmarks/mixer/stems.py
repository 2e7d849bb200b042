"""Finding songs and stems on disk, and telling instruments from file names."""

import re
from pathlib import Path
from typing import Literal

from benchmarks.mixer.stem_sets import described_stems, is_stem_file
from immersiveflow.core.errors import InputError
from immersiveflow.core.songfiles import is_audio, song_name

Role = Literal["vocal", "backing vocals", "drums", "bass", "effects", "instrument", "accompaniment"]

MAX_STEMS = 256
# Folders that hold songs, in MUSDB18, DSD100, Slakh, MedleyDB and MoisesDB.
_SETS = re.compile(r"train|test|valid(ation)?|dev|sources|audio|v[12]|moisesdb.*", re.IGNORECASE)
# Folders that repeat the songs of the folder beside them, in DSD100 and Slakh.
_REPEATS = {"Mixtures": "Sources", "omitted": "train"}
_MIXDOWNS = {"mix", "mixture", "linear_mixture", "mixdown"}
_VOICE = r"(lead)?(vocals?|vox|voices?|singer|rapper)"
# The first pattern to match whole words of a stem's name decides.
_ROLES: tuple[tuple[Role, str], ...] = (
    ("accompaniment", rf"no {_VOICE}|instrumental|accompaniment"),
    (
        "backing vocals",
        rf"(back(ing|ground|up)?|bg|harmony) ?{_VOICE}|b ?g?vs?|bvox|choir|vocalists|harmon(y|ies)",
    ),
    ("vocal", _VOICE),
    ("instrument", r"(chromatic|pitched) percussion"),
    ("drums", r"drums?|kick|snare|perc(ussion)?|(hi)?hats?|cymbals?|toms?|overheads?"),
    ("bass", r"bass|sub"),
    ("effects", r"s?fx|effects?|ambien(ce|t)|atmos(phere)?|pads?|reverb"),
    ("accompaniment", r"backing|song|other(?! (keys|plucked|strings|wind|sounds))"),
)


def words_of(name: str) -> list[str]:
    """Split a name into its words, in lower case and without digits.

    Examples
    --------
    >>> words_of("03_LeadVox2")
    ['lead', 'vox']
    """
    return [word.lower() for word in re.findall(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+", name)]


def role_of(stem: str) -> Role:
    """Return the kind of instrument that a stem's name suggests.

    Examples
    --------
    >>> role_of("Bass Drum"), role_of("BGVs"), role_of("sitar")
    ('drums', 'backing vocals', 'instrument')
    """
    words = " ".join(words_of(stem))
    return next((role for role, pattern in _ROLES if re.search(rf"\b({pattern})\b", words)), "instrument")


def _subfolders(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__"))
    )


def audio_in(song: Path) -> list[Path]:
    """Return the audio files in a song's folder and one level below it."""
    paths = (path for folder in (song, *_subfolders(song)) for path in folder.iterdir())
    return sorted(path for path in paths if is_audio(path) and not is_stem_file(path))


def _named_stems(song: Path) -> dict[str, Path]:
    stems: dict[str, Path] = {}
    for path in audio_in(song):
        if path.stem.lower() not in _MIXDOWNS:
            name = song_name(path.relative_to(song).with_suffix("").as_posix())
            if stems.setdefault(name, path) != path:
                raise InputError(f"{stems[name]} and {path} are the same stem twice. Keep one of them.")
    if "other" in stems:
        stems.pop("accompaniment", None)  # in MUSDB18, the sum of drums, bass and other
    return stems


def find_stems(song: Path) -> dict[str, Path]:
    """Return the files in a song's folder that may be stems, without listening to them.

    A stem's name is its path within the folder, less the ending; or in a research set, its number and its
    instrument. The names that research sets give their mixdowns are left out.
    """
    stems = described_stems(song) or _named_stems(song)
    if len(stems) > MAX_STEMS:
        raise InputError(f"{song} holds {len(stems)} stems; the limit for one song is {MAX_STEMS}.")
    return dict(sorted(stems.items()))


def _songs_in(folder: Path, depth: int = 2) -> list[Path]:
    """Return the songs in a folder, and in the sets that it holds down to ``depth`` levels."""
    songs = sorted(filter(is_stem_file, folder.iterdir()))
    for inner in _subfolders(folder):
        if inner.name in _REPEATS and (folder / _REPEATS[inner.name]).is_dir():
            continue
        within = _songs_in(inner, depth - 1) if depth and _SETS.fullmatch(inner.name) else []
        songs += within or ([inner] if find_stems(inner) else sorted(filter(is_stem_file, inner.iterdir())))
    return songs


def find_songs(root: Path) -> dict[str, Path]:
    """Return each song's folder of stems, or its ``.stem.mp4`` file, under the song's name.

    Parameters
    ----------
    root
        A folder of songs, a research set, or one song.

    Examples
    --------
    >>> from benchmarks.demo import STEMS
    >>> list(find_songs(STEMS))
    ['escape_from_chaosland', 'feelings', 'metal_madness', 'war_of_freedom']
    """
    if is_stem_file(root):
        paths = [root]
    elif not root.is_dir():
        raise InputError(
            f"{root} is not a folder. Give a folder that holds one folder of stems for each song."
        )
    elif described_stems(root) or not (paths := _songs_in(root)):
        paths = [root.resolve()] if find_stems(root) else []
    songs: dict[str, tuple[str, Path]] = {}
    for path in paths:
        name = song_name(path.name[: -len(".stem.mp4")] if is_stem_file(path) else path.name)
        if (twin := songs.setdefault(name.casefold(), (name, path))[1]) != path:
            raise InputError(f"{twin} and {path} have the same song name. Rename one of them.")
    if not songs:
        raise InputError(
            f"{root} holds no stems. Expected audio files such as {root / 'song' / 'vocals.wav'}."
        )
    return dict(songs.values())
