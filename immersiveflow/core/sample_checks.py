"""Faults of an export that change its scores: shaped dither, coarse samples and hard clipping.

ViSQOL hears noise in bands that the music leaves empty, so noise-shaped dither can cost a system more than
the gap to the next one. It cannot be removed from under the music. These checks find it in the samples and
not in the header, so they also see through a later save at 24 bits or in float.
"""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import NDArray

from immersiveflow.core import dither
from immersiveflow.core.audio import Samples, peak
from immersiveflow.core.audiofile import AudioFile
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import core_digest
from immersiveflow.core.stft import transform

_READ = 8 * dither.BLOCK
_STEP_16 = dither.STEPS["PCM_16"]

# Noise is judged on short excerpts, spread evenly over the file.
_EXCERPT_S = 0.02
_FEWEST_EXCERPTS, _MOST_EXCERPTS, _EXCERPTS_A_SECOND = 32, 256, 2

# The noise floor is measured in equal bands up to 22 kHz, in dB over that of flat 16-bit dither.
_BANDS, _TOP_HZ = 11, 22_000
_FIRST_MIDDLE_BAND, _FIRST_TOP_BAND = 3, 7  # from 6 kHz and from 14 kHz
_FLAT_DITHER_POWER = _STEP_16**2 / 4
_MIN_RISE_DB = 10  # sloped dither rises by 4 dB, and violet noise by 7
_MIN_STEEP_RISE_DB = 5  # within two bands, for where music hides the rest; bright hiss rises by under 3
_HARMLESS_DB, _CONTENT_DB = 6, 60  # quieter noise changes no score, and louder noise is no dither
_STEADY_DB = 3
_EVEN_DB = 15  # an export puts its dither on every channel that sounds, and nowhere this much less of it

_MAX_STEP = 2.5 * _STEP_16  # 15 bits lower ViSQOL by up to 0.02, and 14 bits by up to 0.11
_FEWEST_VALUES = 5  # pulses and square waves have fewer

_MIN_CLIP_LEVEL = 0.05
_FLAT = 1e-4  # how far below the peak a flat top may lie, as a share of it
_CORNER = 3e-3  # how far the waveform falls within two samples of a flat top; a smooth crest falls less
_MIN_CORNER = 32 * _STEP_16  # more than dither can make


@dataclass(frozen=True)
class SampleChecks:
    """What `check_samples` found in one file.

    Attributes
    ----------
    noise
        Empty if the file's scores can be trusted. Otherwise it names the file, the noise and the fix.
    clipped_samples
        How many samples, over all channels, lie on a flat top where the waveform was cut off.
    zeroed_s
        For how many seconds, summed over the channels, dither alone is read as silence.
    """

    noise: str = ""
    clipped_samples: int = 0
    zeroed_s: float = 0.0


@dataclass(frozen=True)
class _Scan:
    """A file's measurements. ``steps`` and ``shaped_db`` have one value for each channel."""

    steps: list[float]
    shaped_db: list[float]
    clipped_samples: int
    zeroed_s: float


def check_samples(file: AudioFile, cache: Cache, gain_db: float = 0.0) -> SampleChecks:
    """Read a file once through, and report the faults of its export.

    Parameters
    ----------
    file
        A reference or a render.
    cache
        It remembers the result for as long as the file is untouched.
    gain_db
        How much louder a render is than its reference. ViSQOL matches their levels, so the noise of a
        quiet render counts for more.

    Examples
    --------
    >>> import soundfile
    >>> from immersiveflow.core.audiofile import open_audio
    >>> too_loud = 2 * np.sin(2 * np.pi * np.arange(48_000) / 48)
    >>> soundfile.write("loud.wav", too_loud.clip(-1, 1), 48_000, "FLOAT")
    >>> check_samples(open_audio("loud.wav"), Cache.default())
    SampleChecks(noise='', clipped_samples=34000, zeroed_s=0.0)
    """
    question = ("sample checks", file.stored, core_digest())
    scan = _Scan(**cache.about_file(file.stamp, question, lambda: asdict(_scan(file))))
    return SampleChecks(_noise(file, scan, gain_db), scan.clipped_samples, scan.zeroed_s)


def _noise(file: AudioFile, scan: _Scan, gain_db: float) -> str:
    """Describe the noise that would change a file's scores; empty if there is none."""
    fix = "Export it again from the original, in 32-bit float or 24 bits."
    if (step := max(scan.steps)) > _MAX_STEP * 10 ** (gain_db / 20):
        quiet = f" and is {-gain_db:.0f} dB quieter than its reference" if step <= _MAX_STEP else ""
        return (
            f"{file.path} has the resolution of {1 - np.log2(step):.0f}-bit audio{quiet}, so ViSQOL would "
            f"score the noise of its coarse samples with the music. {fix}"
        )
    if max(scan.shaped_db) > _HARMLESS_DB + gain_db:
        return (
            f"{file.path} holds noise-shaped dither (see channel "
            f"{file.layout.names[np.argmax(scan.shaped_db)]} above 15 kHz), which ViSQOL would score with "
            f"the music. Saving that file at more bits does not remove it. {fix}"
        )
    return ""


def _scan(file: AudioFile) -> _Scan:
    length = round(_EXCERPT_S * file.rate)
    count = np.clip(_EXCERPTS_A_SECOND * file.frames // file.rate, _FEWEST_EXCERPTS, _MOST_EXCERPTS)
    spacing = max(file.frames // count, length)
    excerpts, clipped, zeroed = [], 0, 0
    for start in range(0, file.frames, _READ):
        span, inside = file.decode(start, start + _READ), min(_READ, file.frames - start)
        excerpts += [
            span[:, at : at + length].copy() for at in range(-start % spacing, inside - length, spacing)
        ]
        clipped += sum(map(_clipped_samples, span))
        if file.mutes_dither:
            muted_at = dither.mute_dither(span, file.rate, file.step) * dither.BLOCK % _READ
            zeroed += int(np.minimum(inside - muted_at, dither.BLOCK).sum())
    channels = np.stack(excerpts, axis=1) if excerpts else np.zeros((len(file.stored), 0, length), np.float32)
    levels = [_band_levels_db(channel[channel.any(axis=1)], file.rate) for channel in channels]
    exported_together = [] if file.parts else levels
    floors = [np.median(each, axis=0) for each in exported_together if len(each) >= _FEWEST_EXCERPTS // 2]
    loudest = np.min([*(floor + _EVEN_DB for floor in floors), np.full(_BANDS, _CONTENT_DB)], axis=0)
    shaped_db = [_shaped_db(each, loudest) for each in levels]
    return _Scan(list(map(_step, channels)), shaped_db, clipped, zeroed / file.rate)


def _step(excerpts: Samples) -> float:
    """Return the step of the grid on which a channel's samples lie, at any gain; 0 if there is no grid."""
    gaps = np.diff(np.unique(excerpts[:, ::4])).astype(np.float64)
    if len(gaps) + 1 < _FEWEST_VALUES:
        return 0.0
    steps = gaps / gaps.min()
    # Among the many values of fine samples, the least gap is small by chance and divides no others.
    return float(gaps.min()) if np.median(np.abs(steps - steps.round())) < 0.01 else 0.0


def _band_levels_db(excerpts: Samples, rate: int) -> NDArray[np.float64]:
    """Return ``(excerpts, bands)`` levels. Each is a median over its band, so tones count for little."""
    if not len(excerpts):
        return np.zeros((0, _BANDS))
    length = excerpts.shape[1]
    window = np.hanning(length) / np.linalg.norm(np.hanning(length))
    width = int(min(_TOP_HZ / rate, 0.5) * length) // _BANDS
    power = np.abs(transform(excerpts, window.astype(np.float32), length)[:, 0, : width * _BANDS]) ** 2
    mean = np.median(power.reshape(-1, _BANDS, width), axis=2) / np.log(2)  # as it would be for noise
    return np.asarray(10 * np.log10(mean / _FLAT_DITHER_POWER + 1e-12), dtype=np.float64)


def _shaped_db(levels: NDArray[np.float64], loudest: NDArray[np.float64]) -> float:
    """Return the level of a channel's shaped dither at its strongest; minus infinity if there is none.

    It shows as a noise floor that is steady and climbs steeply at the top, as neither hiss nor music does.
    ``loudest`` is the most that dither can be in each band.
    """
    if not len(levels):
        return -np.inf
    lowest, floor = np.quantile(levels, [0.05, 0.3], axis=0)
    shaped = [
        float(floor[band])
        for band in range(_FIRST_TOP_BAND, _BANDS)
        if floor[band] < loudest[band]
        and floor[band] - lowest[band] < _STEADY_DB
        and (
            floor[band] - floor[_FIRST_MIDDLE_BAND:band].min() > _MIN_RISE_DB
            or floor[band] - floor[band - 2 : band].min() > _MIN_STEEP_RISE_DB
        )
    ]
    return max(shaped, default=-np.inf)


def _clipped_samples(channel: Samples) -> int:
    """Count the samples in runs of three or more at the peak, to which the waveform climbs at a corner."""
    level = peak(channel)
    if level < _MIN_CLIP_LEVEL:
        return 0
    at_peak = np.flatnonzero(np.abs(channel) >= level * (1 - _FLAT))
    if len(at_peak) < 3:
        return 0
    is_first = np.ones(len(at_peak), dtype=bool)
    is_first[1:] = (np.diff(at_peak) > 1) | (np.abs(np.diff(channel[at_peak])) > level)
    starts = at_peak[is_first]
    lengths = np.diff(np.flatnonzero(is_first), append=len(at_peak))
    climbs = np.abs(channel[starts] - channel[np.maximum(starts - 2, 0)])
    tops = lengths[(lengths >= 3) & (climbs > max(_CORNER * level, _MIN_CORNER))]
    # Below full scale, one flat top may be chance.
    return int(tops.sum()) if len(tops) > 1 or level > 1 - _FLAT else 0
