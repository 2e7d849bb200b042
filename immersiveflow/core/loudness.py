"""Integrated loudness by ITU-R BS.1770-4, for any layout up to 7.1.4."""

import math

import numpy as np
from scipy.signal import sosfilt

from immersiveflow.core.audio import RATE, Source, blocks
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


def _weight(speaker: Speaker) -> float:
    if speaker.name == "LFE":
        return 0.0
    return 1.41 if abs(speaker.elevation_deg) < 30 and 60 <= abs(speaker.azimuth_deg) <= 120 else 1.0


def loudness_lufs(source: Source) -> float:
    """Gated loudness in LUFS; minus infinity for silence or for less than 400 ms of audio."""
    weights = np.array([_weight(speaker) for speaker in source.layout.speakers])
    state = np.zeros((len(_K_WEIGHTING), len(weights), 2))
    steps: list[float] = []
    for block in blocks(resampled(source)):
        weighted, state = sosfilt(_K_WEIGHTING, block, zi=state)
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
