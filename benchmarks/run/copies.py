"""Step 2: count each song once, since copies would pass for independent evidence in every test.

A copy may have another gain, rate, format or start. Songs whose loudness rises and falls together are
candidates, and a candidate is a copy only if both its waveform and every speaker's spectrogram match.
Another mix of the same stems fails the second test.
"""

from functools import partial

import numpy as np

from benchmarks import likeness
from benchmarks.execution import Workers, successes
from immersiveflow.core.audio import RATE, Samples, blocks, energy
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Dataset, Song
from immersiveflow.core.digest import code_digest, core_digest, digest
from immersiveflow.core.routing import placed

_STEP = RATE // 20
_CANDIDATE = 0.5  # the correlation of two songs' changes in loudness
_SAME_WAVEFORM = 0.9  # the correlation of their stereo
# The mean difference between their spectrograms, on the speaker where it is largest. Lossy copies of three
# songs measured up to 0.35, and other mixes of them at least 3.4, or 0.7 once folded to stereo.
_SAME_LEVELS_DB = 0.55
_COMPARED_FRAMES = 30 * RATE


def _key(*songs: Song) -> str:
    return digest(core_digest(), code_digest(__file__, likeness.__file__), [song.digest for song in songs])


def _loudness_changes(song: Song, cache: Cache) -> list[float]:
    """Return how a song's level changes, twenty times a second, scaled to a sum of squares of one."""

    def compute() -> list[float]:
        powers = (np.square(block).sum(axis=0) for block in blocks(song.stereo))
        steps = np.concatenate([np.add.reduceat(power, range(0, len(power), _STEP)) for power in powers])
        smooth = np.convolve(steps, [1, 2, 1], "valid")  # so that where the steps fall matters little
        changes = np.diff(np.log(smooth + 1e-3 * smooth.mean() + 1e-30))
        limit = 2 * np.median(np.abs(changes))  # or the start of the music would outweigh all the rest
        changes = changes.clip(-limit, limit) if limit else changes
        return list((changes / (np.linalg.norm(changes) or 1)).round(6).tolist())

    return cache.keep("loudness-changes", _key(song), compute)


def _level_difference_db(one: Samples, other: Samples) -> float:
    """Return how far two spectrograms are apart on their worst speaker, over the tiles that matter there."""
    ours, theirs = (
        np.stack([likeness.bands_of(likeness.power_of(row[None])) for row in x]) for x in (one, other)
    )
    theirs *= ours.sum() / theirs.sum()
    floor = 1e-5 * ours.max()
    weights = np.sqrt(ours + theirs + floor)
    apart = np.abs(10 * np.log10((ours + floor) / (theirs + floor)))
    return float(np.average(apart, axis=(1, 2), weights=weights).max())


def _is_copy(song: Song, other: Song, lag: int) -> bool:
    """Tell whether ``other``, which is about ``lag`` samples late, is the same recording as ``song``."""
    from immersiveflow.core.alignment import estimate_delay

    lag += round(estimate_delay(song.stereo, placed(other.stereo, other.stereo.layout, delay=-lag)) or 0)
    first, last = max(0, -lag), min(song.stereo.frames, other.stereo.frames - lag)
    start = max((first + last - _COMPARED_FRAMES) // 2, first)
    stop = min(start + _COMPARED_FRAMES, last)
    if stop - start < likeness.FRAME:
        return False
    ours, theirs = song.stereo.read(start, stop), other.stereo.read(start + lag, stop + lag)
    if abs((ours * theirs).sum(dtype=float)) <= _SAME_WAVEFORM * (energy(ours) * energy(theirs)) ** 0.5:
        return False
    mains = list(map(song.file.layout.index, song.file.layout.mains))
    ours, theirs = song.reference.read(start, stop), other.reference.read(start + lag, stop + lag)
    return _level_difference_db(ours[mains], theirs[mains]) < _SAME_LEVELS_DB


def _originals(songs: list[Song], changes: list[list[float]]) -> list[int]:
    """Return, for each song, the index of the first one of which it is a copy, or else its own."""
    size = 1 << (2 * max(map(len, changes))).bit_length()
    spectra = np.stack([np.fft.rfft(np.float32(of_song), size) for of_song in changes])  # type: ignore[arg-type]
    originals: list[int] = []
    for index, song in enumerate(songs):
        kept = sorted(set(originals))
        matches = np.fft.irfft(spectra[index] * spectra[kept].conj(), size)
        lags = (matches.argmax(axis=1) + size // 2) % size - size // 2
        copied = (
            earlier
            for earlier, match, lag in zip(kept, matches.max(axis=1), lags.tolist(), strict=True)
            if songs[earlier].digest == song.digest
            or (match > _CANDIDATE and _is_copy(songs[earlier], song, lag * _STEP))
        )
        originals.append(next(copied, index))
    return originals


def _preference(song: Song) -> tuple[object, ...]:
    """Sort the longest and least damaged of some copies first, and then the one with the plainest name."""
    return (
        -len(song.clips),
        song.file.is_lossy,
        song.file.step,
        len(song.name),
        song.name,
    )


def without_copies(dataset: Dataset, workers: Workers) -> tuple[Dataset, list[str]]:
    """Return the songs with each recording once, and a sentence on each song that had copies."""
    if len(dataset.songs) < 2:
        return dataset, []
    songs = sorted(dataset.songs, key=_preference)

    def find() -> list[int]:
        jobs = {song.name: partial(_loudness_changes, song) for song in songs}
        return _originals(songs, list(successes(workers.run("Looking for copies", jobs)).values()))

    copies: dict[str, list[str]] = {}
    for song, original in zip(songs, workers.cache.keep("copies", _key(*songs), find), strict=True):
        copies.setdefault(songs[original].name, []).append(song.name)
    notes = [
        f"{original} counts once. Left out as copies of it: {', '.join(sorted(others))}."
        for original, *others in sorted(copies.values())
        if others
    ]
    return Dataset(tuple(song for song in dataset.songs if song.name in copies)), notes
