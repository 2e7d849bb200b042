"""Step 5: what is checked in songs and renders, apart from any metric.

Dither and clipping are looked for in whole files. A render's gain, peak, silent channels, LFE band and
likeness to its song are measured and cached clip by clip, along with the metrics.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from benchmarks import likeness
from benchmarks.execution import Workers, successes
from benchmarks.run.clip_metrics import ClipAudio
from immersiveflow.core.audio import RATE, SILENCE_DBFS, Audio, Samples, energy, is_silent, load, peak
from immersiveflow.core.audiofile import AudioFile
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Song
from immersiveflow.core.digest import code_digest, core_digest
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import Layout
from immersiveflow.core.metric import Value
from immersiveflow.core.results import LFE_BAND_HZ
from immersiveflow.core.sample_checks import SampleChecks, check_samples

#: The name under which `Levels` is measured, which no metric has.
LEVELS = "the check of levels"
_HIGHS = LFE_BAND_HZ * likeness.FRAME // RATE
_SILENCE = 10 ** (SILENCE_DBFS / 10)


def _level_db(file: AudioFile, cache: Cache) -> float:
    """Return the level of a file's middle half minute, over all channels."""

    def measure() -> float:
        start = max(file.frames // 2 - 15 * file.rate, 0)
        stop = min(start + 30 * file.rate, file.frames)
        return 10 * math.log10(energy(file.read(start, stop)) / (stop - start) + _SILENCE)

    return cache.about_file(file.stamp, ("level", core_digest()), measure)


def _checked(file: AudioFile, reference: AudioFile, cache: Cache) -> SampleChecks:
    return check_samples(file, cache, _level_db(file, cache) - _level_db(reference, cache))


def checked_samples(
    files: Mapping[tuple[str, str], tuple[AudioFile, AudioFile]], allow_dither: bool, workers: Workers
) -> dict[tuple[str, str], SampleChecks]:
    """Look for dither and clipping, and stop on noise that would move the scores, unless that is allowed.

    ``files`` holds, by system and song, each file with its reference, against whose level noise is judged.
    """
    jobs = {key: partial(_checked, *pair) for key, pair in files.items()}
    checks = successes(workers.run("Checking samples", jobs))
    if not allow_dither and (noisy := [key for key, found in checks.items() if found.noise]):
        first, path = checks[noisy[0]].noise, files[noisy[0]][0].path
        if path.is_relative_to(workers.cache.root):
            first = first.replace(str(path), "The output of {} for {}".format(*noisy[0]))
        others = f" The same holds for {len(noisy) - 1} more file(s)." if noisy[1:] else ""
        raise InputError(f"{first}{others} To score such files as they are, give --allow-dither.")
    return checks


def _highs(name: str, power: Samples) -> Iterator[Value]:
    spectrum = power.mean(axis=0)
    yield Value("power", name, float(spectrum[2:].sum()))  # less any DC offset
    yield Value("highs", name, float(spectrum[_HIGHS:].sum()))


class Levels:
    """The raw material of `song_levels`, as a `Measure`."""

    def key(self, song: Song) -> str:
        """Return a digest of the code."""
        return f"levels {code_digest(__file__, likeness.__file__)}"

    def values(self, clip: ClipAudio, outputs: Sequence[Audio]) -> list[list[Value]]:
        """Return sums for each output, which add up over a song's clips."""
        stereo = clip.stereo.samples
        power = likeness.power_of(stereo)
        ours = likeness.movement_db(power)
        of_input = [Value("input", "all", energy(stereo)), *_highs("input", power)]

        def values(output: Audio) -> Iterator[Value]:
            rendered = output.before_folding or output
            fold_down = load(downmix(rendered)).samples
            yield Value("fold-down", "all", energy(fold_down))
            yield Value("peak", "all", peak(rendered.samples))
            yield from (Value("sounding", n, 1.0) for n in output.layout.names if not is_silent(output[n]))
            yield from _highs("LFE", likeness.power_of(output["LFE"][None]))
            if output.before_folding:
                yield Value("folded from", rendered.layout.name, 1.0)
            if ours.std() > likeness.STEADY_DB and not all(map(is_silent, stereo)):
                theirs = likeness.movement_db(likeness.power_of(fold_down))
                yield Value("movement", "input", energy(ours))
                yield Value("movement", "fold-down", energy(theirs))
                yield Value("movement", "both", float((ours * theirs).sum()))

        return [[*of_input, *values(output)] for output in outputs]


class SongLevels(NamedTuple):
    """The fields of the same names in `RenderRecord`."""

    gain_db: float | None
    peak_dbfs: float | None
    silent_channels: tuple[str, ...]
    lfe_highs_db: float | None
    likeness: float | None
    folded_from: str


def song_levels(values: Iterable[Value], layout: Layout) -> SongLevels:
    """Combine what `Levels` found in a song's clips."""
    found: dict[tuple[str, str], list[float]] = defaultdict(list)
    for value in values:
        found[value.metric, value.channel].append(value.value or 0.0)
    stereo, folded = sum(found["input", "all"]), sum(found["fold-down", "all"])
    highest = max(found["peak", "all"], default=0.0)
    lfe, given = (sum(found["highs", of]) / (sum(found["power", of]) or math.inf) for of in ("LFE", "input"))
    heard = min(max(found["highs", of], default=0.0) for of in ("LFE", "input")) > _SILENCE
    ours, theirs, both = (sum(found["movement", of]) for of in ("input", "fold-down", "both"))
    return SongLevels(
        gain_db=10 * math.log10(folded / stereo) if stereo and folded else None,
        peak_dbfs=20 * math.log10(highest) if highest else None,
        silent_channels=tuple(name for name in layout.names if not found["sounding", name]),
        lfe_highs_db=10 * math.log10(lfe / given) if heard else None,
        likeness=both / math.sqrt(ours * theirs) if ours and theirs else None,
        folded_from=next((name for what, name in found if what == "folded from"), ""),
    )
