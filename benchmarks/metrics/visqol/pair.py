"""ViSQOL of one mono pair at 48 kHz, following Google's C++ (conformance version 333) to the sample."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchmarks.metrics.visqol.filterbank import BANDS, FRAME, HOP, frame_count, spectrogram_db
from benchmarks.metrics.visqol.lag import LagFinder
from benchmarks.metrics.visqol.model import predict_mos
from benchmarks.metrics.visqol.nsim import Cells, Levels, columns, floored, similarity
from benchmarks.metrics.visqol.search import PATCH, match, patch_starts
from immersiveflow.core.audio import MAX_SAMPLE, RATE, Samples, energy, peak
from immersiveflow.core.errors import InputError

MIN_SAMPLES = FRAME + (PATCH + PATCH // 2 - 1) * HOP
_HOP_S = HOP / RATE
_BATCH = 16  # patches whose lags are found together


class _Span(NamedTuple):
    """``length`` samples of a signal from ``start``, of which those before ``first`` are zeros."""

    start: int
    length: int
    first: int

    def delayed(self, lag: int) -> "_Span":
        return _Span(self.start - lag, self.length + lag, self.first)

    def cut(self, begin: int, end: int) -> "_Span":
        return _Span(self.start + begin, end - begin, self.first)

    def of(self, signal: Samples) -> Samples:
        real = signal[max(self.start, self.first) : self.start + self.length]
        return real if len(real) == self.length else np.pad(real, (self.length - len(real), 0))


class _Signal:
    """Samples with their spectrogram, which also serves any span that starts on the frame grid."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.frames = frame_count(len(samples))
        self.levels = spectrogram_db(samples, 0, self.frames)

    def patch(self, frame: int) -> _Span:
        """Return a patch's span. Google's trip through seconds starts some patches a sample early."""
        start_s = frame * _HOP_S
        start, end = int(start_s * RATE), (start_s + _HOP_S * PATCH) * RATE
        missing = max(int(end - len(self.samples)), 0)
        return _Span(start, min(len(self.samples) - 1, int(end)) - start, start).delayed(missing)

    def span_levels(self, span: _Span) -> Levels:
        frame, off_grid = divmod(span.start, HOP)
        if off_grid or span.start < span.first:
            return spectrogram_db(self.samples, span.start, frame_count(span.length), span.first)
        return self.levels[frame : frame + frame_count(span.length)]


def _checked(signal: ArrayLike, role: str) -> Samples:
    samples = np.require(signal, np.float32, ["C", "W"])
    if samples.ndim != 1:
        raise InputError(f"ViSQOL takes one channel at a time; the {role} has shape {samples.shape}.")
    if not peak(samples) <= MAX_SAMPLE:
        raise InputError(f"The {role} holds NaN or huge samples; expected finite ones, with full scale at 1.")
    return samples


def _require_length(samples: Samples, at_least: int, role: str) -> None:
    if len(samples) < at_least:
        raise InputError(f"The {role} lasts {len(samples) / RATE:g} s; ViSQOL needs {at_least / RATE:.2f} s.")


def _rms(samples: Samples) -> float:
    return math.sqrt(energy(samples) / len(samples))


def _overlap(reference: _Span, degraded: _Span, lag: int) -> tuple[_Span, _Span]:
    """Return the parts of two patches that face each other once the degraded one is delayed by ``lag``."""
    degraded = degraded.delayed(lag)
    if reference.length >= degraded.length:
        return reference.cut(0, degraded.length), degraded
    begin = max(int(lag / RATE * RATE), 0)  # through seconds again: one less than the lag, at times
    return reference.cut(begin, reference.length), degraded.cut(begin, reference.length)


def _bands(ours: Cells, theirs: Cells) -> NDArray[np.float64]:
    """Return the similarity in each band of two patches of one width."""
    other = columns(theirs, 1, 1)
    return np.asarray(similarity(columns(ours, 1, 1), other, other, other, 0, 1)[0], np.float64)


class Reference:
    """A reference signal, analysed once for any number of degraded signals."""

    def __init__(self, signal: ArrayLike) -> None:
        samples = _checked(signal, "reference")
        _require_length(samples, MIN_SAMPLES, "reference")
        self._signal = _Signal(samples)
        self._rms = _rms(samples)
        self._starts = patch_starts(self._signal.frames)
        self._patches = [self._signal.patch(start) for start in self._starts]
        self._clip_lag = LagFinder([samples])
        self._patch_lags = [
            LagFinder([patch.of(samples) for patch in self._patches[first : first + _BATCH]])
            for first in range(0, len(self._patches), _BATCH)
        ]

    def score(self, signal: ArrayLike) -> float:
        """Return the MOS-LQO of a degraded signal, whose length and level may differ from the reference's."""
        degraded = self._aligned(_checked(signal, "estimate"))
        starts = [start for start in self._starts if start - PATCH // 2 <= degraded.frames]
        ours, theirs = floored(self._signal.levels, degraded.levels, padding=PATCH)
        found = match(ours, starts, theirs, degraded.frames)
        patches = {index: degraded.patch(frame) for index, frame in found.items()}
        lags = self._lags({index: span.of(degraded.samples) for index, span in patches.items()})
        bands = np.zeros((len(starts), BANDS))
        for index, frame in found.items():
            coarse = _bands(ours[starts[index] :][:PATCH], theirs[frame:][:PATCH])
            our_span, their_span = _overlap(self._patches[index], patches[index], lags[index])
            fine = _bands(*floored(self._signal.span_levels(our_span), degraded.span_levels(their_span)))
            bands[index] = coarse if fine.sum() < coarse.sum() else fine
        return predict_mos(bands.mean(axis=0))

    def _lags(self, patches: dict[int, Samples]) -> dict[int, int]:
        lags: dict[int, int] = {}
        for batch, finder in enumerate(self._patch_lags):
            some = {index % _BATCH: samples for index, samples in patches.items() if index // _BATCH == batch}
            lags |= {batch * _BATCH + row: lag for row, lag in finder.lags(some).items()}
        return lags

    def _aligned(self, samples: Samples) -> _Signal:
        """Return the degraded signal at the reference's time and level."""
        _require_length(samples, FRAME + 1, "estimate")
        samples = _Span(0, len(samples), 0).delayed(self._clip_lag.lags({0: samples})[0]).of(samples)
        _require_length(samples, FRAME + 1, "estimate, once aligned,")
        rms = _rms(samples)
        # The gain is a float64: from a decayed reverb tail up to the reference it can exceed float32's range.
        gain = np.float64(self._rms / rms if rms else 0)
        return _Signal(np.multiply(samples, gain, out=np.empty_like(samples)))


def visqol(reference: ArrayLike, estimate: ArrayLike) -> float:
    """Return the MOS-LQO of one mono pair at 48 kHz. As in Google's tool, the lengths may differ."""
    return Reference(reference).score(estimate)
