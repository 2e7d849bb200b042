"""What the spatial values need to know of one signal, in segments of half a second by about an octave."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from benchmarks.metrics import tiles
from benchmarks.metrics.fold_down import FoldDown, downmix_gains
from benchmarks.metrics.tiles import FRAMES_PER_SEGMENT, HOP, SIZE, Floats
from immersiveflow.core.audio import RATE, SILENCE_DBFS, Source
from immersiveflow.core.layout import Layout
from immersiveflow.core.stft import Spectra

EDGES_HZ = np.array([20, 120, 250, 500, 1000, 2000, 4000, 8000, 16_000, 24_000])
_BINS = [slice(low, high) for low, high in pairwise(-(-EDGES_HZ * SIZE // RATE))]
_MAX_LAG = RATE // 1000
#: The range over which the interaural cross-correlation is averaged.
IACC_HZ = (250, 4000)


@cache
def _lag_phases() -> NDArray[np.complex64]:
    turns = np.outer(np.arange(SIZE // 2 + 1), np.arange(-_MAX_LAG, _MAX_LAG + 1)) / SIZE
    return np.asarray(np.exp(2j * np.pi * turns), np.complex64)


def _in_segments(spectra: Spectra) -> Spectra:
    return spectra.reshape(len(spectra), -1, FRAMES_PER_SEGMENT, spectra.shape[-1])


def cross_power(spectra: Spectra) -> Floats:
    """Return the real cross-power of each pair of channels, ``(segments, bands, channels, channels)``."""
    parts = _in_segments(spectra).view(np.float32).transpose(1, 2, 0, 3)  # real and imaginary parts in turn
    bands = (parts[..., 2 * bins.start : 2 * bins.stop] for bins in _BINS)
    return np.stack([(band @ band.mT).sum(axis=1, dtype=np.float64) for band in bands], axis=1)


def _best_correlation(ears: Spectra) -> Floats:
    """Return the largest magnitude of the ears' cross-correlation within 1 ms, ``(segments, bands)``."""
    left, right = _in_segments(ears)
    cross = (left * right.conj()).sum(axis=1)
    return np.stack(
        [np.abs((cross[:, bins] @ _lag_phases()[bins]).real).max(axis=1) for bins in _BINS], axis=1
    )


@cache
def _ear_responses(layout: Layout) -> Spectra:
    """Return ``(speakers, ears, bins)``, up to the top of `IACC_HZ`."""
    from listening_test.ears import ear_filters

    responses = np.fft.rfft(ear_filters(layout, RATE).taps, SIZE)
    return responses[..., : -(-IACC_HZ[1] * SIZE // RATE)].astype(np.complex64)


def _ears_from_spectra(spectra: Spectra, layout: Layout) -> Spectra:
    """Filter frames that are already transformed, which is close since the head's responses are short."""
    responses = _ear_responses(layout)
    top = responses.shape[-1]
    ears = np.zeros((2, *spectra.shape[1:]), np.complex64)
    for feed, response in zip(spectra, responses, strict=True):
        ears[..., :top] += feed[:, :top] * response[:, None]
    return ears


@dataclass(frozen=True, eq=False)
class Scene:
    """The analysis of one signal.

    Attributes
    ----------
    cross
        ``(segments, bands, speakers, speakers)``: the real part of the cross-power.
    ears
        ``(segments, bands, 2)``: the power at the left and right ears.
    interaural
        ``(segments, bands)``: the unnormalised peak of the ears' cross-correlation.
    groups
        ``(tiles in time, ERB bands, groups)``: the power of each group of speakers, on the finer grid.
    variance
        ``(speakers,)``: each speaker's mean power, less any DC offset.
    fold_down
        How its fold-down compares with the stereo that was given, if any was.
    folded_power
        ``(bands,)``: the power of its fold-down.
    """

    layout: Layout
    cross: Floats
    ears: Floats
    interaural: Floats
    groups: Floats
    variance: Floats
    fold_down: FoldDown
    folded_power: Floats

    @classmethod
    def of(
        cls, source: Source, frames: int, stereo: Source | None = None, iacc_only: bool = False
    ) -> "Scene":
        """Analyse audio at 48 kHz, cut or padded to ``frames``. Only about 10 s are in memory at a time.

        With ``iacc_only`` the ears are found only in the range of `IACC_HZ`, at a tenth of the cost.
        """
        from listening_test.binaural import binaural  # slow to import, and listing metrics does without

        layout, ears = source.layout, None if iacc_only else binaural(source)
        parts, variance, fold_down = [], np.zeros(len(layout)), FoldDown()
        for start, stop in tiles.spans(frames):
            feeds = tiles.read_span(source, start, stop, frames)
            spectra = tiles.span_spectra(feeds)
            if ears is None:
                at_ears = _ears_from_spectra(spectra, layout)
            else:
                at_ears = tiles.span_spectra(tiles.read_span(ears, start, stop, frames))
            ear_power = cross_power(at_ears).diagonal(axis1=2, axis2=3)
            groups = tiles.by_group(tiles.tile_power(spectra), layout)
            parts.append((cross_power(spectra), ear_power, _best_correlation(at_ears), groups))

            length = min(stop, frames) - start
            variance += np.array([row[HOP : HOP + length].var() for row in feeds]) * (length / frames)
            if stereo is not None:
                folded = downmix_gains(layout) @ feeds[:, HOP : HOP + length]
                fold_down.add(stereo.read(start, start + length), folded)
        cross, ear_power, interaural, groups = map(np.concatenate, zip(*parts, strict=True))
        gains = downmix_gains(layout)
        folded_power = np.einsum("oc,bcd,od->b", gains, cross.sum(axis=0), gains)
        if rendered := getattr(
            source, "before_folding", None
        ):  # folding to another layout alters the downmix
            own = cls.of(rendered, frames, stereo, iacc_only=True)
            fold_down, folded_power = own.fold_down, own.folded_power
        return cls(layout, cross, ear_power, interaural, groups, variance, fold_down, folded_power)

    @property
    def power(self) -> Floats:
        """``(segments, bands, speakers)``."""
        return self.cross.diagonal(axis1=2, axis2=3)

    @property
    def mains(self) -> NDArray[np.bool_]:
        """Which speakers are not the LFE."""
        return np.isin(self.layout.names, self.layout.mains)

    @property
    def silent(self) -> NDArray[np.bool_]:
        """Which speakers are silent throughout."""
        return self.variance < 10 ** (SILENCE_DBFS / 10)
