"""Rendering loudspeaker feeds for headphones."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, rfft

from immersiveflow.core.audio import Samples, Source, peak
from immersiveflow.core.audiofile import open_audio, require_replaceable, write_audio
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO, Order
from immersiveflow.core.routing import placed
from listening_test.ears import Head, ear_filters

MAX_GAIN_DB = 60
_HEADROOM_DB = 1
_TAG = "bench binaural: "
_BLOCKS_PER_READ = 16


class _Binaural:
    """Overlap-save convolution that transforms each feed once, and adds the feeds as spectra."""

    layout = STEREO

    def __init__(self, source: Source, head: Head | None) -> None:
        filters = ear_filters(source.layout, source.rate, head)
        self.rate, self.frames = source.rate, source.frames
        self.peak = 0.0  # of all that was read so far
        self._source, self._lead = source, filters.lead
        self._overlap = filters.taps.shape[2] - 1
        self._size = 1 << (12 * self._overlap).bit_length()
        self._spectra = rfft(filters.taps, self._size)

    def read(self, start: int, stop: int) -> Samples:
        hop = self._size - self._overlap
        ears = np.empty((2, -((start - stop) // hop), hop), dtype=np.float32)
        for first in range(0, ears.shape[1], _BLOCKS_PER_READ):
            count = min(_BLOCKS_PER_READ, ears.shape[1] - first)
            at = start + first * hop + self._lead
            feeds = self._source.read(at - self._overlap, at + count * hop)
            windows = np.lib.stride_tricks.sliding_window_view(feeds, self._size, axis=1)[:, ::hop]
            total = np.zeros((2, count, self._size // 2 + 1), dtype=np.complex64)
            for feed, spectra in zip(windows, self._spectra, strict=True):
                total += rfft(feed) * spectra[:, None]
            ears[:, first : first + count] = irfft(total, overwrite_x=True)[..., self._overlap :]
        span = ears.reshape(2, -1)[:, : stop - start]
        self.peak = max(self.peak, peak(span))
        return span


def binaural(source: Source, head: Head | None = None) -> Source:
    """The two ear signals of 7.1.4, or of any part of it, at the source's rate and length.

    Each span is computed when it is read. Nothing is normalised or clipped.
    """
    return _Binaural(source, head)


class Written(NamedTuple):
    """The gain that a file got, and its peak after that, where 1 is full scale."""

    gain_db: float
    peak: float


def binaural_file(
    source: Path | str,
    target: Path | str,
    head: Head | None = None,
    order: Order | None = None,
    gain_db: float | None = None,
) -> Written:
    """Render a file to a float WAV, whose comment records the head, the mode, the angles and the gain.

    Parameters
    ----------
    order
        The channel order, should the source have no channel mask.
    gain_db
        A fixed gain, which keeps the levels of several files comparable. By default there is none, except
        that an equalised rendering which would clip in a player is lowered by whole decibels.
    """
    if gain_db is not None and not abs(gain_db) <= MAX_GAIN_DB:
        raise InputError(f"The gain is {gain_db:g} dB; expected up to {MAX_GAIN_DB} dB either way.")
    head = head or Head()
    rendered = _Binaural(open_audio(source, order), head)
    require_replaceable(Path(target), _TAG, STEREO)

    def write(ears: Source, gain_db: float) -> Written:
        gain = 10 ** (gain_db / 20)
        write_audio(target, placed(ears, STEREO, gain), f"{_TAG}{head.description()}, gain {gain_db:g} dB")
        return Written(gain_db, gain * rendered.peak)

    written = write(rendered, gain_db or 0.0)
    if written.peak > 1 and head.equalise and gain_db is None:
        return write(open_audio(target), -math.ceil(20 * math.log10(written.peak) + _HEADROOM_DB))
    return written
