"""A render's gain, peak, silent channels, LFE band and likeness to its song.

They are measured and cached clip by clip, as a metric is.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from immersiveflow.core.audio import RATE, SILENCE_DBFS, Audio, Samples, energy, is_silent, load, peak
from immersiveflow.core.digest import code_digest
from immersiveflow.core.downmix import downmix
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.metric import Quantity, Value
from immersiveflow.core.results import LFE_BAND_HZ

_FRAME = 4096
_WINDOW = (np.hanning(_FRAME) / np.linalg.norm(np.hanning(_FRAME)) * (2 / _FRAME) ** 0.5).astype(np.float32)
_EDGES = np.round(np.geomspace(100, 8000, 39) * _FRAME / RATE).astype(int)  # sixths of an octave
_HIGHS = LFE_BAND_HZ * _FRAME // RATE
_FLOOR = 1e-5  # 50 dB below the loudest tile
_STEADY_DB = 2.0  # a spectrogram that moves less than this, as a test tone's does, identifies nothing
_SILENCE = 10 ** (SILENCE_DBFS / 10)


def _power(samples: Samples) -> Samples:
    """The power in each frame and bin, summed over the channels."""
    from scipy.fft import rfft  # slow to import, and a run that is cached needs none

    frames = np.lib.stride_tricks.sliding_window_view(samples, _FRAME, axis=-1)[:, :: _FRAME // 2]
    return np.asarray((np.abs(rfft(frames * _WINDOW)) ** 2).sum(axis=0))


def _movement_db(power: Samples) -> Samples:
    """A spectrogram less each band's mean, so that gain, equalisation and phase do not count."""
    bands = np.add.reduceat(power, _EDGES, axis=1)[:, :-1]
    levels = 10 * np.log10(bands + _FLOOR * bands.max() + 1e-30)
    return np.asarray(levels - levels.mean(axis=0))


def _highs(name: str, power: Samples) -> Iterator[Value]:
    spectrum = power.mean(axis=0)
    yield Value("power", name, float(spectrum[2:].sum()))  # less any DC offset
    yield Value("highs", name, float(spectrum[_HIGHS:].sum()))


class Levels:
    """The measurement, as a `ClipMetric` that puts nothing in Table 1."""

    quantities: tuple[Quantity, ...] = ()

    def fingerprint(self) -> str:
        """A digest of this file."""
        return f"levels {code_digest(__file__)}"

    def score(self, reference: Audio, estimates: Sequence[Audio]) -> list[list[Value]]:
        """The raw material of `song_levels`."""
        stereo = load(downmix(reference)).samples
        power = _power(stereo)
        ours = _movement_db(power)
        of_input = [Value("input", "all", energy(stereo)), *_highs("input", power)]

        def values(estimate: Audio) -> Iterator[Value]:
            folded = load(downmix(estimate)).samples
            yield Value("fold-down", "all", energy(folded))
            yield Value("peak", "all", peak(estimate.samples))
            yield from (
                Value("sounding", n, 1.0) for n in estimate.layout.names if not is_silent(estimate[n])
            )
            yield from _highs("LFE", _power(estimate["LFE"][None]))
            if ours.std() > _STEADY_DB and not all(map(is_silent, stereo)):
                theirs = _movement_db(_power(folded))
                yield Value("movement", "input", energy(ours))
                yield Value("movement", "fold-down", energy(theirs))
                yield Value("movement", "both", float((ours * theirs).sum()))

        return [[*of_input, *values(estimate)] for estimate in estimates]


class SongLevels(NamedTuple):
    """The fields of the same names in `RenderRecord`."""

    gain_db: float | None
    peak_dbfs: float | None
    silent_channels: tuple[str, ...]
    lfe_highs_db: float | None
    likeness: float | None


def song_levels(values: Iterable[Value]) -> SongLevels:
    """Combine the values of a song's clips."""
    found: dict[tuple[str, str], list[float]] = defaultdict(list)
    for value in values:
        found[value.metric, value.channel].append(value.value or 0.0)
    stereo, folded = sum(found["input", "all"]), sum(found["fold-down", "all"])
    highest = max(found["peak", "all"], default=0.0)
    lfe, given = (sum(found["highs", of]) / (sum(found["power", of]) or math.inf) for of in ("LFE", "input"))
    heard = min(max(found["highs", of], default=0.0) for of in ("LFE", "input")) > _SILENCE
    ours, theirs, both = (sum(found["movement", of]) for of in ("input", "fold-down", "both"))
    return SongLevels(
        10 * math.log10(folded / stereo) if stereo and folded else None,
        20 * math.log10(highest) if highest else None,
        tuple(name for name in SURROUND_714.names if not found["sounding", name]),
        10 * math.log10(lfe / given) if heard else None,
        both / math.sqrt(ours * theirs) if ours and theirs else None,
    )
