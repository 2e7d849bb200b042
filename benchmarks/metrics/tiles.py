"""The time-frequency grid that the spatial values, the profile and the stems' shares have in common.

Frames are Hann windows of 4096 samples at 48 kHz that overlap by half. A *tile* is three frames (0.128 s) by
one of 24 bands that are equally wide in ERB, from 100 Hz to 16 kHz. A *segment* is twelve frames (0.512 s).
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from immersiveflow.core.audio import RATE, Samples, Source
from immersiveflow.core.layout import Layout
from immersiveflow.core.stft import Spectra, transform

Floats = NDArray[np.float64]

SIZE, HOP = 4096, 2048
FRAMES_PER_TILE, FRAMES_PER_SEGMENT = 3, 12
#: A tile is active if its power is at least this part of the loudest tile's, which is 50 dB below it.
ACTIVE = 1e-5

_SEGMENT = FRAMES_PER_SEGMENT * HOP
_SPAN = 20 * _SEGMENT
_WINDOW = np.sin(np.pi * np.arange(SIZE) / SIZE).astype(np.float32) ** 2
_ERB_OFFSET_HZ = 1000 / 4.37  # the ERB scale is the logarithm of the frequency plus this
_EDGES_HZ = np.geomspace(100 + _ERB_OFFSET_HZ, 16_000 + _ERB_OFFSET_HZ, 25) - _ERB_OFFSET_HZ
_EDGE_BINS = np.ceil(_EDGES_HZ * SIZE / RATE).astype(int)


def spans(frames: int) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of spans of about 10 s that cover ``frames`` samples in whole segments."""
    padded = -(-frames // _SEGMENT) * _SEGMENT
    for start in range(0, padded, _SPAN):
        yield start, min(start + _SPAN, padded)


def read_span(source: Source, start: int, stop: int, frames: int) -> Samples:
    """Return the samples that a span's frames need, from `HOP` before its start, silent after ``frames``."""
    samples = source.read(start - HOP, stop)
    samples[:, frames - start + HOP :] = 0
    return samples


def span_spectra(samples: Samples) -> Spectra:
    """Return the spectra of what `read_span` gave, as ``(channels, frames, bins)``."""
    if (sounding := samples.any(axis=1)).all():
        return transform(samples, _WINDOW, HOP)
    some = transform(samples[sounding], _WINDOW, HOP)
    spectra = np.zeros((len(samples), *some.shape[1:]), some.dtype)
    spectra[sounding] = some
    return spectra


def tile_power(spectra: Spectra) -> Floats:
    """Return the power in each tile of a span's spectra, as ``(tiles in time, bands, channels)``."""
    parts = spectra.view(np.float32).reshape(len(spectra), -1, FRAMES_PER_TILE, 2 * spectra.shape[-1])
    parts = parts[..., : 2 * _EDGE_BINS[-1]]
    power = np.add.reduceat(np.einsum("ctfb,ctfb->ctb", parts, parts), 2 * _EDGE_BINS[:-1], axis=-1)
    return np.moveaxis(power, 0, -1).astype(np.float64)


def tile_power_of(source: Source, frames: int) -> Floats:
    """Return `tile_power` for the first ``frames`` samples of audio at 48 kHz."""
    pieces = (read_span(source, start, stop, frames) for start, stop in spans(frames))
    return np.concatenate([tile_power(span_spectra(samples)) for samples in pieces])


def by_group(power: Floats, layout: Layout) -> Floats:
    """Sum ``(..., speakers)`` to ``(..., groups)``, in the order of ``layout.groups``. The LFE is in none."""
    rows = ([layout.index(name) for name in names] for names in layout.groups.values())
    return np.stack([power[..., each].sum(axis=-1) for each in rows], axis=-1)


def ratio(above: Floats, below: Floats) -> Floats:
    """Return a quotient that is zero where there is nothing to divide by."""
    return np.asarray(above / np.where(below > 0, below, np.inf))
