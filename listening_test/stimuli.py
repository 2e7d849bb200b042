"""From one song's versions to stimuli: the excerpt, the anchors and the loudness."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from immersiveflow.core.audio import RATE, Audio, Source, load
from immersiveflow.core.digest import seed_for
from immersiveflow.core.filters import lowpass
from immersiveflow.core.layout import Layout
from immersiveflow.core.loudness import loudness_lufs, true_peak_dbtp
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import Route, Routed, placed
from listening_test.binaural import binaural
from listening_test.ears import Head
from listening_test.plan import MIN_EXCERPT_S, Design, Level
from listening_test.ratings import LOW_ANCHOR, MID_ANCHOR

Span = tuple[int, int]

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
    reference
        In a preference test, the stereo.
    clips
        Spans in samples at 48 kHz. An excerpt begins where one of them does, and may run on into those that
        follow without a gap. By default the song is cut into pieces of an excerpt's length.
    """

    name: str
    reference: Source
    outputs: Mapping[str, Source]
    clips: Sequence[Span] | None = None

    @property
    def layout(self) -> Layout:
        """The layout of the version with the most speakers, on which all of them are played."""
        return max((source.layout for source in (self.reference, *self.outputs.values())), key=len)


def _level_dbfs(reference: Source, span: Span) -> float:
    """Return the level, summed over the speakers, that three quarters of a span's half-seconds reach."""
    samples, step = reference.read(*span), RATE // 2
    pieces = samples[:, : samples.shape[1] // step * step].reshape(len(samples), -1, step)
    return 10 * math.log10(max(np.quantile(pieces.var(axis=2).sum(axis=0), 0.25), 1e-20))


def choose_excerpt(song: Song, seed: int, seconds: float = 10) -> Span | None:
    """Return a seeded choice among a song's active spans; else its loudest, or None if all are silent."""
    reference = resampled(song.reference)
    length = min(round(seconds * RATE), reference.frames)
    clips = song.clips or [(at, at + length) for at in range(0, reference.frames - length + 1, length)]
    ends: dict[int, int] = {}
    for start, stop in sorted(clips, reverse=True):
        ends[start] = ends.get(stop, stop)
    spans = [(start, min(end, start + length, reference.frames)) for start, end in ends.items()]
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
    """Return every channel of a reference through an anchor's low-pass filter, with no delay."""
    taps = lowpass(*_ANCHOR_EDGES_HZ[name], reference.rate, _ANCHOR_STOP_DB)
    routes = (Route(channel, channel, taps, -(len(taps) // 2)) for channel in reference.layout.names)
    return Routed(reference, reference.layout, tuple(routes))


def as_played(source: Source, layout: Layout, design: Design, head: Head) -> Source:
    """Return one version of a song at 48 kHz, for two ears or for the speakers of ``layout``."""
    source = resampled(source)
    return placed(source, layout) if design.playback == "speakers" else binaural(source, head)


def render(song: Song, span: Span, design: Design, head: Head) -> Iterator[tuple[str, Audio]]:
    """Yield the name and the audio of every condition of one excerpt, before its loudness is matched."""
    start, stop = span
    reference = load(as_played(song.reference, song.layout, design, head), start - _CONTEXT, stop + _CONTEXT)
    filtered = {design.comparison: reference, **{name: anchor(reference, name) for name in design.anchors}}
    for name, source in filtered.items():
        yield name, load(source, _CONTEXT, _CONTEXT + stop - start)
    for name, output in song.outputs.items():
        yield name, load(as_played(output, song.layout, design, head), start, stop)


def matched(audio: Audio) -> tuple[Audio, Level]:
    """Bring a stimulus to `TARGET_LUFS`, measured over all its channels by BS.1770, with one gain.

    One that is below the loudness meter's gate is left as it is.
    """
    loudness = loudness_lufs(audio)
    if not math.isfinite(loudness):
        return audio, Level(loudness_lufs=None, gain_db=0.0)
    gain_db = TARGET_LUFS - loudness
    scaled = Audio(audio.samples * np.float32(10 ** (gain_db / 20)), audio.rate, audio.layout)
    return scaled, Level(loudness_lufs=round(loudness, 3), gain_db=round(gain_db, 3))


def headroom_db(audio: Audio) -> float:
    """Return the gain, zero or less, that keeps a stimulus under `CEILING_DBTP` even between its samples."""
    return min(0.0, CEILING_DBTP - true_peak_dbtp(audio))
