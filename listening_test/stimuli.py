"""From one song's 7.1.4 versions to stimuli: the excerpt, the anchors and the loudness."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from immersiveflow.core.audio import RATE, Audio, Source, load, peak
from immersiveflow.core.digest import seed_for
from immersiveflow.core.filters import lowpass
from immersiveflow.core.layout import STEREO
from immersiveflow.core.loudness import loudness_lufs
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import Route, Routed
from listening_test.binaural import binaural
from listening_test.ears import Head
from listening_test.plan import Level
from listening_test.ratings import LOW_ANCHOR, MID_ANCHOR, REFERENCE

Span = tuple[int, int]

EXCERPT_S = 10
MIN_EXCERPT_S, MAX_EXCERPT_S = 2, 12
TARGET_LUFS = -23.0
CEILING_DBTP = -1.0
#: An excerpt is taken if three quarters of it are above the first level, and never if below the second.
ACTIVE_DBFS, NEAR_SILENT_DBFS = -40.0, -65.0
#: Pass-band and stop-band edges. BS.1534-3 gives a mask for the low anchor; the other is an octave up.
_ANCHOR_EDGES_HZ = {LOW_ANCHOR: (3500, 4000), MID_ANCHOR: (7000, 8000)}
_ANCHOR_STOP_DB = 60.0
_CONTEXT = RATE // 100  # around an excerpt, so that the anchors' filters do not ring at its ends


@dataclass(frozen=True)
class Song:
    """One song's reference and each system's output, aligned in time.

    Attributes
    ----------
    clips
        The spans to choose from, in samples at 48 kHz. By default the song is cut every 10 s.
    """

    name: str
    reference: Source
    outputs: Mapping[str, Source]
    clips: Sequence[Span] | None = None


def _level_dbfs(reference: Source, span: Span) -> float:
    """The level, summed over the speakers, that three quarters of a span's half-seconds reach."""
    samples, step = reference.read(*span), RATE // 2
    pieces = samples[:, : samples.shape[1] // step * step].reshape(len(samples), -1, step)
    return 10 * math.log10(max(np.quantile(pieces.var(axis=2).sum(axis=0), 0.25), 1e-20))


def choose_excerpt(song: Song, seed: int) -> Span | None:
    """A seeded choice among a song's active clips; else its loudest, or None if all are near silence."""
    reference = resampled(song.reference)
    length = min(EXCERPT_S * RATE, reference.frames)
    clips = song.clips or [(at, at + length) for at in range(0, reference.frames - length + 1, length)]
    spans = [(start, min(stop, start + MAX_EXCERPT_S * RATE, reference.frames)) for start, stop in clips]
    best, best_level = None, NEAR_SILENT_DBFS
    # Short remainders come last.
    for span in sorted(spans, key=lambda s: (s[0] - s[1], seed_for(seed, song.name, str(s[0])))):
        if span[1] - span[0] < MIN_EXCERPT_S * RATE:
            break
        level = _level_dbfs(reference, span)
        if level >= ACTIVE_DBFS:
            return span
        if level > best_level:
            best, best_level = span, level
    return best


def anchor(reference: Source, name: str) -> Source:
    """A stereo reference through an anchor's low-pass filter, with no delay."""
    taps = lowpass(*_ANCHOR_EDGES_HZ[name], reference.rate, _ANCHOR_STOP_DB)
    return Routed(reference, STEREO, tuple(Route(ear, ear, taps, -(len(taps) // 2)) for ear in STEREO.names))


def render(song: Song, span: Span, anchors: Sequence[str], head: Head) -> dict[str, Audio]:
    """Every condition of one excerpt for headphones, at 48 kHz and as yet unmatched."""
    start, stop = span
    reference = load(binaural(resampled(song.reference), head), start - _CONTEXT, stop + _CONTEXT)
    filtered = {REFERENCE: reference, **{name: anchor(reference, name) for name in anchors}}
    return {
        **{name: load(source, _CONTEXT, _CONTEXT + stop - start) for name, source in filtered.items()},
        **{name: load(binaural(resampled(output), head), *span) for name, output in song.outputs.items()},
    }


def matched(audio: Audio) -> tuple[Audio, Level]:
    """A stimulus at `TARGET_LUFS`. One that is below the loudness meter's gate is left as it is."""
    loudness = loudness_lufs(audio)
    if not math.isfinite(loudness):
        return audio, Level(loudness_lufs=None, gain_db=0.0)
    gain_db = TARGET_LUFS - loudness
    scaled = Audio(audio.samples * np.float32(10 ** (gain_db / 20)), audio.rate, audio.layout)
    return scaled, Level(loudness_lufs=round(loudness, 3), gain_db=round(gain_db, 3))


def headroom_db(audio: Audio) -> float:
    """The gain, zero or less, that keeps a stimulus under `CEILING_DBTP` even between its samples."""
    ceiling = 10 ** (CEILING_DBTP / 20)
    if peak(audio.samples) < ceiling / 2:  # music does not rise 6 dB between samples
        return 0.0
    return min(0.0, 20 * math.log10(ceiling / peak(load(resampled(audio, 4 * audio.rate)).samples)))
