"""Which files hold which song: one interleaved file, or a set of mono files with speaker suffixes.

A set goes by one path: its folder, or what its files' names share (``song`` for ``song.L.wav``).
"""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from immersiveflow.core.decoding import decoder
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import SURROUND_51, SURROUND_71, SURROUND_514, SURROUND_714, speaker_names

#: Files with these endings count as audio; one that cannot be decoded is reported, not passed over.
SUFFIXES = frozenset(
    (
        *(".wav", ".wave", ".bwf", ".rf64", ".bw64", ".w64", ".caf", ".aif", ".aiff", ".aifc"),
        *(".flac", ".ogg", ".opus", ".mp3", ".wv", ".m4a"),
    )
)
_SEPARATORS = "._ -"


def is_audio(path: Path) -> bool:
    """Whether a path is named as an audio file. Hidden files, such as macOS's ``._`` twins, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()


def song_name(text: str) -> str:
    """A file's or folder's name in the one Unicode form that results use."""
    return unicodedata.normalize("NFC", text)


def song_key(name: str) -> str:
    """What a name has in common with itself in any other letter case or Unicode form."""
    return song_name(unicodedata.normalize("NFD", name).casefold())


def name_of(path: Path) -> str:
    """The name of the song in a file or a set."""
    return song_name(path.stem if is_audio(path) else path.name)


def _split(path: Path) -> tuple[str, str]:
    """A file's name before its last word, and that word."""
    word = re.split(f"[{_SEPARATORS}]", path.stem)[-1]
    return path.stem.removesuffix(word).rstrip(_SEPARATORS), word


def _is_speaker(path: Path) -> bool:
    return speaker_names([_split(path)[1]])[0] in SURROUND_714.names


def _is_mono(path: Path) -> bool:
    with suppress(InputError), decoder(path) as file:
        return bool(file.channels == 1)
    return False


def _sets(folder: Path, song: str | None = None) -> list[list[Path]]:
    """The sets directly in a folder, or those of one song. An interleaved ``Plan C.wav`` is in none."""
    groups: dict[str, list[Path]] = defaultdict(list)
    for path in folder.glob("*"):
        key = song_key(_split(path)[0])
        if (song is None or key == song_key(song)) and is_audio(path):
            groups[key].append(path)
    return [
        sorted(path for path in group if _is_speaker(path) or _is_mono(path))
        for _, group in sorted(groups.items())
        if any(_is_speaker(path) and _is_mono(path) for path in group)
    ]


def audio_files(folder: Path) -> dict[str, list[Path]]:
    """A folder's interleaved files and sets, under the `song_key` of their names."""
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
    """The one file or set that holds a song."""
    if len(paths) > 1:
        raise InputError(f"{' and '.join(map(str, paths))} have the same song name. Keep one of them.")
    return paths[0]


def mono_set(path: Path) -> dict[str, Path]:
    """The files of the set at a path, by speaker; empty if it is a file, or if there is no such set."""
    sets = [] if path.is_file() else [*_sets(path.parent, name_of(path)), *_sets(path)]
    if not sets:
        return {}
    if len(sets) > 1:
        raise InputError(
            f"{sets[0][0]} and {sets[1][0]} are in two sets of mono files for one song. Keep one set."
        )
    files: dict[str, Path] = {}
    for name, file in zip(speaker_names([_split(file)[1] for file in sets[0]]), sets[0], strict=True):
        if name not in SURROUND_714.names:
            raise InputError(f"{file} is named for {name!r}, which is no speaker of 7.1.4. Export 7.1.4.")
        if files.setdefault(name, file) != file:
            raise InputError(f"{files[name]} and {file} are both named for {name}. Keep one of them.")
    layouts = (SURROUND_51, SURROUND_71, SURROUND_514, SURROUND_714)
    layout = next(layout for layout in layouts if files.keys() <= set(layout.names))
    if missing := [name for name in layout.names if name not in files]:
        raise InputError(
            f"The mono files of {path} lack {' '.join(missing)}. Export every speaker, even a silent one."
        )
    return {name: files[name] for name in layout.names}
