"""Telling whether an output is of the probe signal, and how late it is if it keeps no waveform.

Both read levels in bands, so phase, gain and equalisation do not count.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from benchmarks.probes import signal
from immersiveflow.core.alignment import MAX_DELAY
from immersiveflow.core.audio import RATE, Audio, Samples, Source, energy, load
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import RenderError
from immersiveflow.core.stft import transform

_FRAME = 1024
_WINDOW = np.hanning(_FRAME).astype(np.float32)
_EDGES = np.unique(np.round(np.geomspace(140, 9000, 19) * _FRAME / RATE).astype(int))  # thirds of an octave
_STRETCHES = 6
_MIN_LIKENESS = 0.2  # songs reach 0.13, and reverb of 4 s with no dry sound still has 0.4
_MAX_SLIP = RATE // 25  # between the marks
_MAX_SMEAR = RATE * 60 // 1000
_DROPOUT = RATE // 10
# Only a system that loses one channel, or their difference, silences these.
_MAY_VANISH = ("pan 30", "pan -30", "out of phase")
_FIX = "Write the signal with `bench probe --export`, and render all of it, unedited."


def _powers(samples: Samples, hop: int) -> NDArray[np.float64]:
    """Return the power in each frame and bin, summed over the channels."""
    return np.asarray((np.abs(transform(samples, _WINDOW, hop)) ** 2).sum(axis=0), np.float64)


def _bands(stereo: Samples, hop: int) -> NDArray[np.float64]:
    """Return the power in each frame and band, over that band's mean."""
    bands = np.add.reduceat(_powers(stereo, hop), _EDGES, axis=1)[:, :-1]
    return np.asarray(bands / (bands.mean(axis=0) + 1e-20))


def _match(sent: NDArray[np.float64], heard: NDArray[np.float64], reach: int) -> NDArray[np.float64]:
    """Return the cross-correlation of two ``(frames, bands)``, from ``-reach`` to ``reach`` frames."""
    size = fft.next_fast_len(len(heard) + reach, real=True)
    cross = (fft.rfft(heard, size, axis=0) * fft.rfft(sent, size, axis=0).conj()).sum(axis=1)
    return np.roll(fft.irfft(cross, size), reach)[: 2 * reach + 1]


def envelope_delay(output: Source) -> int:
    """Return by how many samples an output at 48 kHz is late, from the envelopes of its bands.

    The onsets give the delay of a system with a long tail. A vocoder smears them to earlier times, so the
    onsets and endings together may then add up to 60 ms.
    """
    hop, stereo = 128, signal.probe_signal().audio
    folded = load(downmix(output), 0, stereo.frames + MAX_DELAY)
    sent, heard = (_bands(each.samples, hop) for each in (stereo, folded))
    reach, step = MAX_DELAY // hop, _FRAME // hop
    rises = [np.diff(np.log(each + 0.01), axis=0).clip(0) for each in (sent, heard)]
    moves = [np.sqrt(each[step:]) - np.sqrt(each[:-step]) for each in (sent, heard)]
    first = int(_match(rises[0], rises[1], reach).argmax())
    later = int(_match(moves[0], moves[1], reach)[first : first + _MAX_SMEAR // hop].argmax())
    return (first + later - reach) * hop


def _note_errors(output: Source, mark: int) -> list[int]:
    """Return by how many samples each note of a mark starts late."""
    hop, margin, pitches = 256, signal.NOTE, signal.mark_pitches_hz()
    powers = _powers(output.read(mark - margin, mark + len(pitches) * signal.NOTE + margin), hop)
    errors = []
    for index, hz in enumerate(pitches):
        centre = hz * _FRAME // RATE
        band = powers[:, centre - centre // 8 : centre + centre // 8 + 1].sum(axis=1)
        rise = band - np.minimum.accumulate(band)  # the tail of an earlier sound only falls
        onset = int(np.argmax(rise >= 0.05 * rise.max())) * hop + _FRAME // 2
        errors.append(onset - margin - index * signal.NOTE)
    return errors


def _likeness(folded: Source, start: int, stop: int) -> float:
    """Return the correlation of the input's and the output's band levels over a stretch."""
    stereo = signal.probe_signal().audio
    levels = (np.log(_bands(each.read(start, stop), _FRAME) + 0.01) for each in (stereo, folded))
    sent, heard = (each - each.mean(axis=0) for each in levels)
    return float((sent * heard).sum() / (np.sqrt((sent**2).sum() * (heard**2).sum()) + 1))


def _require_sounds(folded: Source) -> None:
    """Check the loud pass. The quiet one may fall under a system's gate, which the probes then show."""
    probe = signal.probe_signal()
    edges = np.linspace(probe.loud, probe.marks[-1], _STRETCHES + 1).astype(int).tolist()
    unlike = [stretch for stretch in pairwise(edges) if _likeness(folded, *stretch) < _MIN_LIKENESS]
    if len(unlike) > _STRETCHES // 2:
        raise RenderError(f"Its output is not a render of the probe signal. {_FIX}")
    if unlike:
        start_s, stop_s = (edge / RATE for edge in unlike[0])
        raise RenderError(f"Its output is not the probe signal from {start_s:.0f} to {stop_s:.0f} s. {_FIX}")


def _require_marks(output: Source) -> None:
    marks = signal.probe_signal().marks
    errors = np.array([_note_errors(output, mark) for mark in marks])
    # One note of a mark may be lost, as in a notch. Another version's mark moves at least two.
    misplaced = (np.abs(errors - np.median(errors)) > signal.NOTE // 2).sum(axis=1) > 1
    if misplaced.any():
        raise RenderError(
            f"Its output lacks the tune at {marks[misplaced.argmax()] / RATE:.0f} s that marks version "
            f"{signal.VERSION} of the probe signal, so it is of another version, or was cut. {_FIX}"
        )
    slip = np.median(errors[-1] - errors[0])
    if abs(slip) > _MAX_SLIP:
        raise RenderError(
            f"Its output ends {1000 * abs(slip) / RATE:.0f} ms {'later' if slip > 0 else 'earlier'} than its "
            f"start implies, so it was cut or played at another speed. {_FIX}"
        )


def _require_no_dropout(output: Audio) -> None:
    """Find any tenth of a second of the loud pass that is 50 dB under the system's usual gain."""
    probe = signal.probe_signal()
    starts = [
        probe.loud + at
        for part, (start, stop) in probe.parts.items()
        if part not in _MAY_VANISH
        for at in range(start, stop - _DROPOUT, _DROPOUT)
    ]
    sent, heard = (
        np.array([energy(each.samples[:, at : at + _DROPOUT]) for at in starts])
        for each in (probe.audio, output)
    )
    silent = (heard < 1e-5 * np.median(heard / sent) * sent) & (sent > 0.1 * np.median(sent))
    if silent.any():
        raise RenderError(
            f"Its output falls silent at {starts[silent.argmax()] / RATE:.1f} s, where the signal sounds. "
            f"Render it again; a plug-in's trial version may mute its output now and then."
        )


def require_probe(output: Audio) -> None:
    """Refuse an output, at 48 kHz and without its delay, that is not of this version of the whole signal.

    Raises
    ------
    RenderError
        If a stretch is unlike the signal or silent, or a mark is not in its place.
    """
    _require_sounds(downmix(output))
    _require_marks(output)
    _require_no_dropout(output)
