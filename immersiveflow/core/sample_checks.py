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
_MIN_RISE_DB = 10  # sloped dither rises by 4 dB, and SoX's mildest noise shaping by more than 20
_SHAPED_DB = (3, 60)  # quieter noise changes no score, and louder noise is content
_STEADY_DB = 3

_MAX_STEP = 1.5 * _STEP_16
_FEWEST_VALUES = 5  # pulses and square waves have fewer

_MIN_CLIP_LEVEL = 0.05
_FLAT = 1e-4  # how far below the peak a flat top may lie, as a share of it
_CORNER = 3e-3  # how far the waveform falls within two samples of a flat top; a smooth crest falls less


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


def check_samples(file: AudioFile, cache: Cache) -> SampleChecks:
    """Read a file once through, and report the faults of its export.

    Parameters
    ----------
    file
        A reference or a render.
    cache
        It remembers the result for as long as the file is untouched.

    Examples
    --------
    >>> import soundfile
    >>> from immersiveflow.core.audiofile import open_audio
    >>> too_loud = 2 * np.sin(2 * np.pi * np.arange(48_000) / 48)
    >>> soundfile.write("loud.wav", too_loud.clip(-1, 1), 48_000, "FLOAT")
    >>> check_samples(open_audio("loud.wav"), Cache.default())
    SampleChecks(noise='', clipped_samples=34000, zeroed_s=0.0)
    """
    question = ("sample checks", str(file.path), file.stored, core_digest())
    return SampleChecks(**cache.about_file(file.stamp, question, lambda: asdict(_scan(file))))


def _scan(file: AudioFile) -> SampleChecks:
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
    noise = _noise(file, np.stack(excerpts, axis=1)) if excerpts else ""
    return SampleChecks(noise, clipped, zeroed / file.rate)


def _noise(file: AudioFile, excerpts: Samples) -> str:
    """Describe the first channel's noise that would change scores, from ``(channels, excerpts, samples)``."""
    fix = "Export it again from the original, in 32-bit float or 24 bits."
    for name, channel in zip(file.layout.names, excerpts, strict=True):
        if (step := _step(channel)) > _MAX_STEP:
            return (
                f"{file.path} has the resolution of {1 - np.log2(step):.0f}-bit audio in channel {name}, "
                f"and ViSQOL would score the noise of its coarse samples with the music. {fix}"
            )
        if _is_shaped(_band_levels_db(channel[channel.any(axis=1)], file.rate)):
            return (
                f"{file.path} holds noise-shaped dither, found in channel {name}. ViSQOL would "
                f"score it with the music, and saving that file at more bits does not remove it. {fix}"
            )
    return ""


def _step(channel: Samples) -> float:
    """Return the step of the grid that the samples lie on, at any gain; 0 if there is no such grid."""
    gaps = np.diff(np.unique(channel[:, ::4]))
    if len(gaps) + 1 < _FEWEST_VALUES:
        return 0.0
    steps = gaps / np.float64(gaps.min())
    return (
        float(gaps.min()) if np.median(np.abs(steps - steps.round())) < 0.01 and np.median(steps) < 9 else 0.0
    )


def _band_levels_db(excerpts: Samples, rate: int) -> NDArray[np.float64]:
    """Return ``(excerpts, bands)`` levels. Each is a median over its band, so tones count for little."""
    length = excerpts.shape[1]
    window = np.hanning(length) / np.linalg.norm(np.hanning(length))
    width = int(min(_TOP_HZ / rate, 0.5) * length) // _BANDS
    power = np.abs(transform(excerpts, window.astype(np.float32), length)[:, 0, : width * _BANDS]) ** 2
    mean = np.median(power.reshape(-1, _BANDS, width), axis=2) / np.log(2)  # as it would be for noise
    return np.asarray(10 * np.log10(mean / _FLAT_DITHER_POWER + 1e-12), dtype=np.float64)


def _is_shaped(levels_db: NDArray[np.float64]) -> bool:
    """Whether the noise floor is steady and climbs steeply at the top, as neither hiss nor music does."""
    if not len(levels_db):
        return False
    lowest, floor = np.quantile(levels_db, [0.05, 0.3], axis=0)
    return any(
        _SHAPED_DB[0] < floor[band] < _SHAPED_DB[1]
        and floor[band] - lowest[band] < _STEADY_DB
        and floor[band] - floor[_FIRST_MIDDLE_BAND:band].min() > _MIN_RISE_DB
        for band in range(_FIRST_TOP_BAND, _BANDS)
    )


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
    return int(lengths[(lengths >= 3) & (climbs > _CORNER * level)].sum())
