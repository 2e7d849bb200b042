"""Telling which of a song's files repeat the others: mixdowns, submixes, copies and second sets.

A file is skipped only where its sound leaves no doubt, or where its sound and its name agree.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import reduce
from itertools import combinations
from operator import and_
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from benchmarks.mixer.likeness import Likeness, aligned, excerpts, sameness
from benchmarks.mixer.stems import role_of, words_of
from immersiveflow.core.audio import Samples
from immersiveflow.core.audiocache import samples_digest
from immersiveflow.core.audiofile import AudioFile
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import code_digest, core_digest, digest
from immersiveflow.core.errors import InputError

#: What was found about files, under their names.
Reasons = dict[str, str]

_MIXDOWN = {"mix", "mixes", "mixdown", "mixture", "master", "mastered", "premaster", "fullmix"}
_BESIDE_MIXDOWN = {"full", "final", "rough", "stereo", "main", "song", "ref", "reference", "version", "v"}
_SUBMIX = {"instrumental", "accompaniment", "karaoke", "acapella", "submix", "bus", "buss", "group", "no"}
_MICROPHONE = {"mic", "mics", "microphone", "overhead", "overheads", "oh", "ohs", "room"}
_VERSION = {"dry", "wet", "raw", "processed", "unprocessed", "copy", "old", "new", "mastered"}
_SIDES = ({"l", "r"}, {"left", "right"})

# By what its name suggests: the share of a file that the others must explain for it to be skipped,
# and the share from which it is in doubt.
_LIMITS = {
    "mixdown": (0.5, 0.0),
    "submix": (0.9, 0.4),
    "stem": (0.97, 0.7),
    "microphone": (math.inf, math.inf),
}
_PART = 0.02
_MOSTLY = 0.8
_EXACT = 0.998
_COPY = 0.999
_COPY_OF_SAME_NAME = 0.95
_TWIN = 0.5


def _kinds(song: str, names: list[str]) -> list[str]:
    """Return what each name suggests, apart from the song's title."""
    words = [Counter(words_of(name)) for name in names]
    title = Counter(words_of(song)) | reduce(and_, words)
    kinds = []
    for own in (set(counts - title) for counts in words):
        if own & _MIXDOWN and own <= _MIXDOWN | _BESIDE_MIXDOWN:
            kinds.append("mixdown")
        elif own & (_MIXDOWN | _SUBMIX):
            kinds.append("submix")
        else:
            kinds.append("microphone" if own & _MICROPHONE else "stem")
    return kinds


def _difference(first: str, second: str) -> frozenset[str]:
    """Return the words and numbers that only one of two names has."""
    one, other = (set(re.findall(r"[^\W\d_]+|\d+", name.lower())) for name in (first, second))
    return frozenset(one ^ other)


def _same_name(first: str, second: str) -> bool:
    return PurePosixPath(first).name == PurePosixPath(second).name


def _copies(names: list[str], stereo: Samples) -> Reasons:
    """Return the files that are an earlier one again, at any gain or in another format."""
    same, found = sameness(stereo), Reasons()
    for (row, first), (column, second) in combinations(enumerate(names), 2):
        limit = _COPY_OF_SAME_NAME if _same_name(first, second) else _COPY
        if same[row, column] > limit and first not in found and _difference(first, second) not in _SIDES:
            found.setdefault(second, f"it is a copy of {first}")
    return found


def _sums(names: list[str], kinds: Mapping[str, str], likeness: Likeness) -> tuple[Reasons, Reasons]:
    """Return the files that are sums of others, and those that may be."""
    alone = likeness.by_each()
    # A part is as well explained by its sum as the sum is by its parts. But the sum resembles more of the
    # files, so it comes after its parts in this order, and only earlier files may explain it.
    resemblance = (alone + alone.T).sum(axis=1)
    order = sorted(range(len(names)), key=lambda row: (kinds[names[row]] == "mixdown", resemblance[row]))
    plain = np.array([kinds[name] == "stem" for name in names])
    sums, doubts, kept = Reasons(), Reasons(), list[int]()
    for row, share in zip(order, likeness.by_earlier(order), strict=True):
        name, kind = names[row], kinds[names[row]]
        parts = sorted(
            (part for part in kept if alone[row, part] > _PART), key=lambda part: -alone[row, part]
        )
        listed = ", ".join(names[part] for part in parts[:4]) + (" and others" if parts[4:] else "")
        reason = f"{share:.0%} of its sound is in {listed or 'the other files'}"
        skip_from, doubt_from = _LIMITS[kind]
        if kind == "stem":
            # A second microphone is mostly one other file, and what leaks into a microphone is quiet.
            most = alone[row, kept].max(initial=0)
            if share - most < _PART or (most > _MOSTLY and share < _EXACT):
                skip_from = doubt_from = math.inf
            elif likeness.power[row] < likeness.power[plain & (alone[row] > _PART)].max(initial=0) / 2:
                doubt_from = math.inf
        if share >= skip_from:
            sums[name] = reason
            continue
        if share >= doubt_from:
            doubts[name] = (
                f"{name}: {reason}" if kind == "stem" else f"{name} is named as a {kind}, but {reason}"
            )
        kept.append(row)
    return sums, doubts


def _second_set(
    names: list[str], kinds: Mapping[str, str], alone: NDArray[np.float64]
) -> list[tuple[str, str]]:
    """Return pairs of files that seem to be one track twice.

    Two microphones on one source are as alike as that, so a pair counts only if its names say so, or if
    it is one of a pattern.
    """
    twins = [
        (first, second)
        for (row, first), (column, second) in combinations(enumerate(names), 2)
        if min(alone[row, column], alone[column, row]) > _TWIN
        and "microphone" not in (kinds[first], kinds[second])
        and _difference(first, second) not in _SIDES
    ]
    across = defaultdict(list)
    for pair in twins:
        across[frozenset(PurePosixPath(name).parent for name in pair)].append(pair)
    named = [pair for pair in twins if _same_name(*pair) or _difference(*pair) & _VERSION]
    in_folders = [
        pair for folders, pairs in across.items() if min(len(folders), len(pairs)) > 1 for pair in pairs
    ]
    everything = 2 * len(twins) == len(names) == len({name for pair in twins for name in pair})
    patterned = len(twins) > 2 or len(twins) > len({_difference(*pair) for pair in twins})
    return twins if everything and patterned else named or in_folders


def _judge(song: str, files: Mapping[str, AudioFile]) -> tuple[Reasons, list[str]]:
    """Return the files to skip, each with the reason, and the doubts that remain."""
    kinds = dict(zip(files, _kinds(song, list(files)), strict=True))
    # Of two copies the first is kept, so the likelier original goes first.
    names = sorted(
        files,
        key=lambda n: (
            kinds[n] in ("mixdown", "submix"),
            files[n].is_lossy,
            role_of(n) == "instrument",
            len(n),
            n,
        ),
    )
    stereo = excerpts([files[name] for name in names])
    mono = dict(zip(names, stereo.mean(axis=1), strict=True))
    skipped, doubts = _copies(names, stereo), Reasons()
    # Aligning finds a master that starts late, but it would hide a plain sum that holds two microphones.
    for prepare in (np.asarray, aligned):
        names = [name for name in names if name not in skipped]
        likeness = Likeness.of(prepare(np.array([mono[name] for name in names])))
        sums, unsure = _sums(names, kinds, likeness)
        skipped, doubts = skipped | sums, doubts | unsure
    rows = [row for row, name in enumerate(names) if name not in skipped]
    pairs = _second_set([names[row] for row in rows], kinds, likeness.by_each()[np.ix_(rows, rows)])
    problems = [
        f"{doubt}. If it repeats other files, move it out of the folder; if it is a track of its own, "
        f"name it for its instrument, with the word mic if it picks up the others."
        for name, doubt in doubts.items()
        if name not in skipped
    ]
    if pairs:
        problems.append(
            f"Some tracks seem to be there twice: {'; '.join(' and '.join(pair) for pair in pairs[:4])}. "
            f"Keep one set; or if they are different microphones, put the word mic in their names."
        )
    return skipped, problems


def find_repeats(song: Path, files: Mapping[str, AudioFile], cache: Cache) -> Reasons:
    """Return the names of the files that only repeat the others' sound, each with the reason.

    Parameters
    ----------
    song
        The song's folder. The words of its name count as the title wherever a file's name has them.
    files
        The files that may be stems, by name.
    cache
        Remembers the answer for these sounds and names.

    Raises
    ------
    InputError
        If it is unclear whether a file is a stem.
    """
    if len(files) < 2:
        return {}
    sounds = {name: (file.path.suffix, samples_digest(file, cache)) for name, file in files.items()}
    key = digest("repeats", song.name, sounds, code_digest(Path(__file__).parent), core_digest())
    skipped, problems = cache.keep("files", key, lambda: _judge(song.name, files))
    if problems:
        raise InputError("\n  ".join([f"It is unclear which files in {song} are stems.", *problems]))
    return skipped
