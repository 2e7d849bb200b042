"""Rendering loudspeaker feeds for headphones."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, rfft

from immersiveflow.core.audio import Samples, Source, peak
from immersiveflow.core.audiofile import AudioFile, open_audio, require_replaceable, write_audio
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO, Order
from immersiveflow.core.routing import placed
from listening_test.ears import Head, ear_filters

MAX_GAIN_DB = 60
_HEADROOM_DB = 1
_TAG = "bench binaural: "
_BLOCKS_PER_READ = 16
_LONG_HOP = 1 << 18  # about this many samples a block are enough, however long a room rings


class _Binaural:
    """Overlap-save convolution that transforms each feed once, and adds the feeds as spectra."""

    layout = STEREO

    def __init__(self, source: Source, head: Head | None) -> None:
        filters = ear_filters(source.layout, source.rate, head)
        self.rate, self.frames = source.rate, source.frames
        self.peak = 0.0  # of all that was read so far
        self._source, self._lead = source, filters.lead
        self._overlap = filters.taps.shape[2] - 1
        self._size = 1 << min(12 * self._overlap, self._overlap + _LONG_HOP).bit_length()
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
    """Return the two ear signals of loudspeaker feeds, at the source's rate and length.

    Each span is computed when it is read. Nothing is normalised or clipped.

    Parameters
    ----------
    source
        Audio in any layout.
    head
        By default the equalised KEMAR head.

    Examples
    --------
    >>> from immersiveflow.core.audio import Audio
    >>> from immersiveflow.core.layout import find_layout
    >>> binaural(Audio(np.zeros((6, 480)), 48_000, find_layout("5.1"))).read(0, 480).shape
    (2, 480)
    """
    return _Binaural(source, head)


class Written(NamedTuple):
    """The gain that a file got, its peak after that, where 1 is full scale, and how it was rendered."""

    gain_db: float
    peak: float
    rendering: str


def _require_free(target: Path, source: AudioFile, force: bool) -> None:
    if target.exists() and any(target.samefile(file.path) for file in source.parts or [source]):
        raise InputError(f"{target} is the input. Choose another name for the output.")
    if not force:
        try:
            require_replaceable(target, _TAG, STEREO)
        except InputError as error:
            raise InputError(f"{error} To replace it, add --force.") from None


def binaural_file(
    source: Path | str,
    target: Path | str,
    head: Head | None = None,
    order: Order | None = None,
    gain_db: float | None = None,
    force: bool = False,
) -> Written:
    """Render a file to a float WAV, whose comment records the head, the mode, the angles and the gain.

    Parameters
    ----------
    source, target
        A file in any layout, and the stereo file to write.
    head
        By default the equalised KEMAR head.
    order
        The channel order, should the source have no channel mask.
    gain_db
        A fixed gain, which keeps the levels of several files comparable. By default there is none, except
        that an equalised rendering which would clip in a player is lowered by whole decibels.
    force
        Replace the target even if this function did not write it. The source is never replaced.
    """
    if gain_db is not None and not abs(gain_db) <= MAX_GAIN_DB:
        raise InputError(f"The gain is {gain_db:g} dB; expected up to {MAX_GAIN_DB} dB either way.")
    head = head or Head()
    feeds = open_audio(source, order)
    _require_free(Path(target), feeds, force)
    rendered, rendering = _Binaural(feeds, head), head.description(feeds.layout)

    def write(ears: Source, gain_db: float) -> Written:
        gain = 10 ** (gain_db / 20)
        write_audio(target, placed(ears, STEREO, gain), f"{_TAG}{rendering}, gain {gain_db:g} dB")
        return Written(gain_db, gain * rendered.peak, rendering)

    written = write(rendered, gain_db or 0.0)
    if written.peak > 1 and head.equalise and gain_db is None:
        return write(open_audio(target), -math.ceil(20 * math.log10(written.peak) + _HEADROOM_DB))
    return written
