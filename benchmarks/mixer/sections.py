"""Finding a song's sections from its arrangement, so that a mix changes where the music does."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from immersiveflow.core.audio import Source, blocks, energy

#: No section is shorter than this, in seconds.
SHORTEST_S = 6
_MIN_CHANGE_DB = 3.0
_RANGE_DB = 30.0


@dataclass(frozen=True)
class Section:
    """A part of a song. It is ``full``, as a chorus is, if it is louder than the song's median section."""

    start_s: int
    full: bool


def find_sections(stems: Iterable[Source]) -> list[Section]:
    """Split a song at the seconds around which its stems' levels change most.

    Parameters
    ----------
    stems
        The song's stems, at 48 kHz. They are read once, unless the song is too short to have two sections.
    """
    stems = list(stems)
    seconds = max(stem.frames // stem.rate for stem in stems)
    if seconds < 2 * SHORTEST_S:
        return [Section(0, False)]
    power = np.array([_power_by_second(stem, seconds) for stem in stems])
    # A stem that is far below the rest counts as absent, however its level moves.
    floor = power.sum(axis=0).mean() * 10 ** (-_RANGE_DB / 10) + 1e-20
    level_db = 10 * np.log10(power + floor)
    change_db = {
        at: np.linalg.norm(
            (level_db[:, at : at + SHORTEST_S] - level_db[:, at - SHORTEST_S : at]).mean(axis=1)
        )
        for at in range(SHORTEST_S, seconds - SHORTEST_S + 1)
    }
    starts = [0]
    for at in sorted(change_db, key=lambda at: -change_db[at]):
        if change_db[at] > _MIN_CHANGE_DB and all(abs(at - start) >= SHORTEST_S for start in starts):
            starts.append(at)
    starts.sort()
    loudness = [part.mean() for part in np.split(power.sum(axis=0), starts[1:])]
    median = np.median(loudness)
    return [Section(start, bool(loud > median)) for start, loud in zip(starts, loudness, strict=True)]


def _power_by_second(stem: Source, seconds: int) -> list[float]:
    found = [
        energy(block[:, at : at + stem.rate])
        for block in blocks(stem)
        for at in range(0, block.shape[1], stem.rate)
    ]
    return (found + [0.0] * seconds)[:seconds]
