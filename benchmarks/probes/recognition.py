"""Telling whether an output is of the probe signal, and how late it is if it keeps no waveform.

Both read the levels of the fold-down in bands, so phase, gain and equalisation do not count.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from benchmarks.probes import signal
from immersiveflow.core.alignment import MAX_DELAY
from immersiveflow.core.audio import RATE, Samples, Source, load
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import RenderError
from immersiveflow.core.stft import transform

_FRAME = 1024
_WINDOW = np.hanning(_FRAME).astype(np.float32)
_EDGES = np.unique(np.round(np.geomspace(140, 9000, 19) * _FRAME / RATE).astype(int))  # thirds of an octave
_STRETCHES = 6  # in a pass
_MIN_LIKENESS = 0.35
_FIX = "Write the signal with `bench probe --export`, and render all of it, unedited."


def _powers(stereo: Samples, hop: int) -> NDArray[np.float64]:
    """Return the power in each frame and bin, summed over the channels."""
    return np.asarray((np.abs(transform(stereo, _WINDOW, hop)) ** 2).sum(axis=0), np.float64)


def _levels(stereo: Samples, hop: int, depth_db: float) -> NDArray[np.float64]:
    """Return each band's level over time, less its mean, and no lower than ``depth_db`` under its power."""
    bands = np.add.reduceat(_powers(stereo, hop), _EDGES, axis=1)[:, :-1]
    levels = np.log(bands + bands.mean(axis=0) * 10 ** (-depth_db / 10) + 1e-20)
    return np.asarray(levels - levels.mean(axis=0))


def envelope_delay(output: Source) -> int:
    """Return by how many samples an output at 48 kHz is late, from the onsets in its bands."""
    hop, stereo = 128, signal.probe_signal().audio
    folded = load(downmix(output), 0, stereo.frames + MAX_DELAY)
    sent, heard = (np.diff(_levels(each.samples, hop, 20), axis=0).clip(0) for each in (stereo, folded))
    reach = MAX_DELAY // hop
    size = fft.next_fast_len(len(heard) + reach, real=True)
    cross = (fft.rfft(heard, size, axis=0) * fft.rfft(sent, size, axis=0).conj()).sum(axis=1)
    match = np.roll(fft.irfft(cross, size), reach)[: 2 * reach + 1]
    return (int(match.argmax()) - reach) * hop


def _note_errors(folded: Source, mark: int) -> list[int]:
    """Return by how many samples each note of a mark starts late."""
    hop, margin, pitches = 256, signal.NOTE, signal.mark_pitches_hz()
    powers = _powers(folded.read(mark - margin, mark + len(pitches) * signal.NOTE + margin), hop)
    errors = []
    for index, hz in enumerate(pitches):
        centre = hz * _FRAME // RATE
        band = powers[:, centre - centre // 8 : centre + centre // 8 + 1].sum(axis=1)
        rise = band - np.minimum.accumulate(band)  # the tail of an earlier sound only falls
        onset = int(np.argmax(rise >= 0.2 * rise.max())) * hop + _FRAME // 2
        errors.append(onset - margin - index * signal.NOTE)
    return errors


def _likeness(folded: Source, start: int, stop: int) -> float:
    """Return the correlation of the input's and the output's band levels over a stretch."""
    stereo = signal.probe_signal().audio
    sent, heard = (_levels(each.read(start, stop), _FRAME, 20) for each in (stereo, folded))
    return float((sent * heard).sum() / (np.sqrt((sent**2).sum() * (heard**2).sum()) + 1))


def require_probe(output: Source) -> None:
    """Refuse an output, at 48 kHz and without its delay, that is not of this version of the whole signal.

    Raises
    ------
    RenderError
        If some stretch is unlike the signal, or a mark is not in its place.
    """
    probe, folded = signal.probe_signal(), downmix(output)
    edges = np.linspace(probe.marks[0], probe.marks[-1], 2 * _STRETCHES + 1).astype(int).tolist()
    stretches = list(pairwise(edges))
    unlike = [stretch for stretch in stretches if _likeness(folded, *stretch) < _MIN_LIKENESS]
    if len(unlike) == len(stretches):
        raise RenderError(f"Its output is not a render of the probe signal. {_FIX}")
    if unlike:
        start_s, stop_s = (edge / RATE for edge in unlike[0])
        raise RenderError(f"Its output is not the probe signal from {start_s:.0f} to {stop_s:.0f} s. {_FIX}")
    errors = np.array([_note_errors(folded, mark) for mark in probe.marks])
    # One note of a mark may be lost, as in a notch. Another version's mark moves at least two.
    misplaced = (np.abs(errors - np.median(errors)) > signal.NOTE // 2).sum(axis=1) > 1
    if misplaced.any():
        raise RenderError(
            f"Its output lacks the tune at {probe.marks[misplaced.argmax()] / RATE:.0f} s that marks version "
            f"{signal.VERSION} of the probe signal, so it is of another version, or was cut. {_FIX}"
        )
