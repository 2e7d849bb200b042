"""Finding the files that hold each song: one interleaved file, or a set of mono files.

The files of a set end in a speaker's name (``song.L.wav``) or a channel's number (``song_0.wav``). A set is
referred to by one path: its folder, or the part of the path that its files share (``song``).
"""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from immersiveflow.core.decoding import decoder
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import ALL_SPEAKERS, LAYOUTS, speaker_names

#: Files with these endings count as audio; one that cannot be decoded is reported, not passed over.
SUFFIXES = frozenset(
    (
        *(".wav", ".wave", ".bwf", ".rf64", ".bw64", ".w64", ".caf", ".aif", ".aiff", ".aifc"),
        *(".flac", ".ogg", ".opus", ".mp3", ".wv", ".m4a"),
    )
)
_SEPARATORS = "._ -"
_FEWEST_CHANNELS = min(map(len, LAYOUTS.values()))


def is_audio(path: Path) -> bool:
    """Whether a path is named as an audio file. Hidden files, such as macOS's ``._`` twins, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()


def song_name(text: str) -> str:
    """Return a file's or folder's name in the Unicode form that results use (NFC)."""
    return unicodedata.normalize("NFC", text)


def song_key(name: str) -> str:
    """Return a key that is equal for names that differ only in letter case or Unicode form.

    Examples
    --------
    >>> song_key("Café") == song_key(unicodedata.normalize("NFD", "CAFÉ"))
    True
    """
    return song_name(unicodedata.normalize("NFD", name).casefold())


def name_of(path: Path) -> str:
    """The name of the song in a file or a set."""
    return song_name(path.stem if is_audio(path) else path.name)


def _split(path: Path) -> tuple[str, str]:
    """A file's name before its last word, and that word."""
    word = re.split(f"[{_SEPARATORS}]", path.stem)[-1]
    return path.stem.removesuffix(word).rstrip(_SEPARATORS), word


def _is_speaker(path: Path) -> bool:
    return speaker_names([_split(path)[1]])[0] in ALL_SPEAKERS.names


def _number(path: Path) -> int | None:
    """Return the number that ends a file's name, as in ``song_07`` or ``song.ch7``."""
    match = re.fullmatch(r"(?i)(?:ch|chan|channel)?([0-9]+)", _split(path)[1])
    return int(match[1]) if match else None


def _is_mono(path: Path) -> bool:
    with suppress(InputError), decoder(path) as file:
        return bool(file.channels == 1)
    return False


def _set_among(files: list[Path]) -> list[Path]:
    """Return the set among files whose names differ in the last word alone; empty if there is none.

    Only mono files make a set, so interleaved songs named ``Plan C.wav`` or ``take_1.wav`` stay songs.
    """
    if any(_is_speaker(path) and _is_mono(path) for path in files):
        return sorted(path for path in files if _is_speaker(path) or _is_mono(path))
    numbered = sorted(path for path in files if _number(path) is not None)
    mono = list(filter(_is_mono, numbered)) if len(numbered) >= _FEWEST_CHANNELS else []
    return mono if len(mono) >= _FEWEST_CHANNELS else []


def _sets(folder: Path, song: str | None = None) -> list[list[Path]]:
    """Return the sets that lie directly in a folder, or only those of one song."""
    groups: dict[str, list[Path]] = defaultdict(list)
    for path in folder.glob("*"):
        key = song_key(_split(path)[0])
        if (song is None or key == song_key(song)) and is_audio(path):
            groups[key].append(path)
    return [files for _, group in sorted(groups.items()) if (files := _set_among(group))]


def audio_files(folder: Path) -> dict[str, list[Path]]:
    """Return a folder's interleaved files and sets, listed under the `song_key` of their names."""
    sets = _sets(folder)
    paths = set(filter(is_audio, folder.iterdir())).difference(*sets)
    paths |= {folder / _split(files[0])[0] for files in sets}
    # A folder of stems may hold a split stereo pair, which is no song.
    paths |= {path for path in folder.glob("[!.]*/") if any(len(files) > 2 for files in _sets(path))}
    found: dict[str, list[Path]] = {}
    for path in sorted(paths):
        found.setdefault(song_key(name_of(path)), []).append(path)
    return found


def only_file(paths: list[Path]) -> Path:
    """Return the one file or set that holds a song, or raise `InputError` if there are several."""
    if len(paths) > 1:
        raise InputError(f"{' and '.join(map(str, paths))} have the same song name. Keep one of them.")
    return paths[0]


def mono_set(path: Path) -> tuple[list[Path], tuple[str, ...]]:
    """Find the set of mono files that a path refers to.

    Returns
    -------
    files
        In the order of our tables if they are named by speaker, and else in that of their numbers. It is
        empty if the path is a file, or if there is no such set.
    speakers
        The speaker behind each file; empty if the files are numbered.

    Raises
    ------
    InputError
        If a file is missing, doubled or named for no speaker.
    """
    sets = [] if path.is_file() else [*_sets(path.parent, name_of(path)), *_sets(path)]
    if not sets:
        return [], ()
    if len(sets) > 1:
        raise InputError(
            f"{sets[0][0]} and {sets[1][0]} are in two sets of mono files for one song. Keep one set."
        )
    return _by_speaker(path, sets[0]) if any(map(_is_speaker, sets[0])) else (_by_number(path, sets[0]), ())


def _by_number(path: Path, files: list[Path]) -> list[Path]:
    numbers, ordered = zip(*sorted((_number(file) or 0, file) for file in files), strict=True)
    if numbers not in (tuple(range(len(files))), tuple(range(1, len(files) + 1))):
        raise InputError(
            f"The mono files of {path} are numbered {' '.join(map(str, numbers))}; expected one for each "
            f"channel, counted from 0 or 1. Export every speaker, even a silent one."
        )
    return list(ordered)


def _by_speaker(path: Path, files: list[Path]) -> tuple[list[Path], tuple[str, ...]]:
    named: dict[str, Path] = {}
    for name, file in zip(speaker_names([_split(file)[1] for file in files]), files, strict=True):
        if name not in ALL_SPEAKERS.names:
            raise InputError(f"{file} is named for {name!r}, which is no speaker. Move or rename it.")
        if named.setdefault(name, file) != file:
            raise InputError(f"{named[name]} and {file} are both named for {name}. Keep one of them.")
    layout = min((layout for layout in LAYOUTS.values() if named.keys() <= set(layout.names)), key=len)
    if missing := [name for name in layout.names if name not in named]:
        hint = " If there are only two tops, name them Ltm and Rtm." if missing == ["Ltb", "Rtb"] else ""
        raise InputError(
            f"The mono files of {path} lack {' '.join(missing)}. Export every speaker of {layout.name}, "
            f"even a silent one.{hint}"
        )
    return [named[name] for name in layout.names], layout.names
