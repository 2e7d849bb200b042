"""Finding songs and stems on disk, and telling instruments from file names."""

import re
from pathlib import Path
from typing import Literal

from immersiveflow.core.errors import InputError
from immersiveflow.core.songfiles import is_audio, song_name

Role = Literal["vocal", "backing vocals", "drums", "bass", "effects", "instrument", "accompaniment"]

MAX_STEMS = 256
_SETS = {"train", "test", "valid", "validation"}
_MIXDOWNS = {"mix", "mixture", "linear_mixture", "mixdown"}
_VOICE = r"(lead)?(vocals?|vox|voices?|singer)"
# The first pattern to match whole words of a stem's name decides.
_ROLES: tuple[tuple[Role, str], ...] = (
    ("accompaniment", rf"no {_VOICE}|instrumental|accompaniment"),
    ("backing vocals", rf"(back(ing|ground|up)?|bg|harmony) ?{_VOICE}|b ?g?vs?|bvox|choir|harmon(y|ies)"),
    ("vocal", _VOICE),
    ("drums", r"drums?|kick|snare|perc(ussion)?|(hi)?hats?|cymbals?|toms?|overheads?"),
    ("bass", r"bass|sub"),
    ("effects", r"s?fx|effects?|ambien(ce|t)|atmos(phere)?|pads?|reverb"),
    ("accompaniment", r"backing|song|other"),
)


def role_of(stem: str) -> Role:
    """The kind of instrument that a stem's name suggests."""
    words = " ".join(re.findall(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+", stem)).lower()
    return next((role for role, pattern in _ROLES if re.search(rf"\b({pattern})\b", words)), "instrument")


def _subfolders(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__"))
    )


def find_stems(song: Path) -> dict[str, Path]:
    """A song's stems, by their path within its folder less the ending. Mixdowns are skipped."""
    stems: dict[str, Path] = {}
    for path in sorted(path for folder in (song, *_subfolders(song)) for path in folder.iterdir()):
        if is_audio(path) and path.stem.lower() not in _MIXDOWNS:
            name = song_name(path.relative_to(song).with_suffix("").as_posix())
            if stems.setdefault(name, path) != path:
                raise InputError(f"{stems[name]} and {path} are the same stem twice. Keep one of them.")
    if "other" in stems:
        stems.pop("accompaniment", None)  # in MUSDB18, the sum of drums, bass and other
    if len(stems) > MAX_STEMS:
        raise InputError(f"{song} holds {len(stems)} stems; the limit for one song is {MAX_STEMS}.")
    return dict(sorted(stems.items()))


def find_songs(root: Path) -> dict[str, Path]:
    """Song folders by name: those in ``root`` or its ``train`` and ``test`` sets, or else ``root``."""
    if not root.is_dir():
        raise InputError(
            f"{root} is not a folder. Give a folder that holds one folder of stems for each song."
        )
    folders = [
        song
        for folder in _subfolders(root)
        for song in ((folder.name.lower() in _SETS and _subfolders(folder)) or [folder])
    ]
    songs: dict[str, Path] = {}
    for folder in list(filter(find_stems, folders)) or list(filter(find_stems, [root.resolve()])):
        if songs.setdefault(song_name(folder.name).casefold(), folder) != folder:
            twin = songs[song_name(folder.name).casefold()]
            raise InputError(f"{twin} and {folder} have the same song name. Rename one of them.")
    if not songs:
        raise InputError(
            f"{root} holds no stems. Expected audio files such as {root / 'song' / 'vocals.wav'}."
        )
    return {song_name(folder.name): folder for folder in songs.values()}
