"""Integrated loudness and true peak by ITU-R BS.1770-4, for any layout."""

import math

import numpy as np
import scipy  # which loads its parts on first use
from numpy.lib.stride_tricks import sliding_window_view

from immersiveflow.core.audio import RATE, Samples, Source, blocks, peak
from immersiveflow.core.layout import Speaker
from immersiveflow.core.resample import resampled

# The standard's K-weighting at 48 kHz: a shelf for the head, then a high-pass.
_K_WEIGHTING = np.array(
    [
        [1.53512485958697, -2.69169618940638, 1.19839281085285, 1.0, -1.69065929318241, 0.73248077421585],
        [1.0, -2.0, 1.0, 1.0, -1.99004745483398, 0.99007225036621],
    ]
)
_OFFSET_DB = -0.691
_ABSOLUTE_GATE_LUFS = -70.0
_RELATIVE_GATE = 0.1  # -10 LU
_STEP = RATE // 10  # gating blocks are four steps long
_OVERSAMPLING = 4
_REACH = 16  # how many samples on either side the interpolation filter takes in
_PIECE = 32  # samples that are interpolated, or passed over, together


def _weight(speaker: Speaker) -> float:
    if speaker.name == "LFE":
        return 0.0
    return 1.41 if abs(speaker.elevation_deg) < 30 and 60 <= abs(speaker.azimuth_deg) <= 120 else 1.0


def loudness_lufs(source: Source) -> float:
    """Return the gated loudness of audio in any layout, in LUFS.

    The LFE is left out. Speakers at ear level from 60 to 120 degrees (sides and wides) count 1.5 dB more.
    The result is minus infinity for silence, and for less than 400 ms of audio.

    Examples
    --------
    >>> from immersiveflow.core.audio import Audio
    >>> from immersiveflow.core.layout import MONO
    >>> sine = np.sin(2 * np.pi * 997 * np.arange(48_000) / 48_000)
    >>> round(loudness_lufs(Audio(sine[None], 48_000, MONO)), 1)
    -3.0
    """
    weights = np.array([_weight(speaker) for speaker in source.layout.speakers])
    state = np.zeros((len(_K_WEIGHTING), len(weights), 2))
    steps: list[float] = []
    for block in blocks(resampled(source)):
        weighted, state = scipy.signal.sosfilt(_K_WEIGHTING, block, zi=state)
        count = weighted.shape[1] // _STEP
        whole = weighted[:, : count * _STEP].reshape(len(weights), count, _STEP)
        steps.extend(weights @ np.einsum("csn,csn->cs", whole, whole) / _STEP)
    if len(steps) < 4:
        return -math.inf
    power = np.convolve(steps, np.full(4, 0.25), mode="valid")
    power = power[power > 10 ** ((_ABSOLUTE_GATE_LUFS - _OFFSET_DB) / 10)]
    if not power.size:
        return -math.inf
    return _OFFSET_DB + 10 * math.log10(power[power > _RELATIVE_GATE * power.mean()].mean())


def _interpolator() -> Samples:
    """Return the matrix that takes a piece and its margins to the values between the piece's samples."""
    instants = np.arange(_PIECE)[:, None] + np.arange(1, _OVERSAMPLING) / _OVERSAMPLING
    distance = np.arange(-_REACH, _PIECE + _REACH)[:, None] - instants.ravel()
    window = np.cos(np.pi / 2 * np.clip(distance / _REACH, -1, 1)) ** 2
    return np.asarray(np.sinc(distance) * window, dtype=np.float32)


def true_peak_dbtp(source: Source) -> float:
    """Return the highest true peak of any channel, the LFE included, in dBTP; minus infinity for silence.

    The true peak is that of the waveform between the samples, found by oversampling four times.

    Examples
    --------
    The samples of this full-scale sine all miss its crests by 3 dB.

    >>> from immersiveflow.core.audio import Audio
    >>> from immersiveflow.core.layout import MONO
    >>> sine = np.sin(np.pi / 2 * np.arange(4800) + np.pi / 4) * np.hanning(4800)
    >>> abs(true_peak_dbtp(Audio(sine[None], 48_000, MONO))) < 0.01
    True
    """
    interpolator = _interpolator()
    most_gain = np.abs(interpolator).sum(axis=0).max()
    highest = 0.0
    for start in range(-_PIECE, source.frames + _PIECE, 2 * RATE):
        block = source.read(start - _REACH, start + 2 * RATE + _REACH)
        highest = max(highest, peak(block))
        for channel in block:
            # Only a piece that has a loud sample in or beside it can exceed the peak so far.
            loud = (np.abs(channel) > highest / most_gain).reshape(-1, _PIECE).any(axis=1)
            pieces = sliding_window_view(channel, len(interpolator))[::_PIECE]
            highest = max(highest, peak(pieces[loud[:-1] | loud[1:]] @ interpolator))
    return 20 * math.log10(highest) if highest else -math.inf
