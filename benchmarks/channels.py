"""Finding out what an export chain does to channels, by passing a file of test tones through it.

Each speaker has a tone of its own, so the check needs neither the timing nor the level of what comes back.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from immersiveflow.core.audio import RATE, Audio
from immersiveflow.core.audiofile import require_replaceable, write_audio
from immersiveflow.core.decoding import decoder
from immersiveflow.core.errors import InputError
from immersiveflow.core.header import read_header
from immersiveflow.core.layout import ALL_SPEAKERS, MONO, Layout, Order, find_layout, orders_of
from immersiveflow.core.songfiles import mono_set

_TAG = "ImmersiveFlow bench: channel identification"
# Steps of a chromatic scale, or between them, so that no tone is another's harmonic.
# The LFE's tone passes a low-pass filter.
_SCALE = "Lw Rw Ltm Rtm L R C Lss Rss Lrs Rrs Ltf Rtf Ltb Rtb"
_SEMITONES = dict(zip(_SCALE.split(), (-3.5, -2.5, -1.5, 11.5, *range(11)), strict=True))
_NAMES = ALL_SPEAKERS.names
_TONES_HZ = np.array([60 if name == "LFE" else round(620 * 2 ** (_SEMITONES[name] / 12)) for name in _NAMES])
_PEAK = 0.1
_BIN_HZ, _WIDTH_HZ = 4, 10
_PRESENT = 1e-3  # 30 dB below the loudest tone
_MAX_GAIN_DB = 1.0


@dataclass(frozen=True)
class ChannelCheck:
    """What came out of an export chain.

    Attributes
    ----------
    found
        For each channel as stored, the speakers whose tones it holds, loudest first.
    labels
        What the mask or the mono files' names say; empty if nothing does.
    order
        The order to give, if the labels do not say it.
    faults
        The faults that no order puts right, as sentences.
    """

    found: tuple[tuple[str, ...], ...]
    labels: tuple[str, ...]
    order: Order | None
    faults: tuple[str, ...]

    @property
    def advice(self) -> str:
        """What to do, in a sentence for each finding."""
        if self.order is None:
            return "\n".join(self.faults) or "The labels are right. These files need no --order."
        how = (
            f"The labels are false. Give --order NAME={self.order}, where NAME is the system, or data."
            if self.labels
            else f"It has no labels. Give --order {self.order}, or --order NAME={self.order} for one system."
        )
        return "\n".join((how, *self.faults))


def write_identification(
    out: Path | str, *, mono: bool = False, layout: Layout | str = "7.1.4"
) -> list[Path]:
    """Write audio in which the speakers sound in turn, for a second each.

    Parameters
    ----------
    out
        The WAV file to write. A file that this function did not write is never replaced.
    mono
        Write one file a speaker, named ``<out>.<speaker>.wav``, in place of one labelled file.
    layout
        The layout of your renders.

    Returns
    -------
    list of Path
        The files written.
    """
    out, layout = Path(out), find_layout(layout)
    samples = np.zeros((len(layout), len(layout), RATE), dtype=np.float32)
    fade = np.minimum(4 * np.hanning(RATE), 1)
    for row, name in enumerate(layout.names):
        hz = _TONES_HZ[_NAMES.index(name)]
        samples[row, row] = _PEAK * fade * np.sin(2 * np.pi * hz * np.arange(RATE) / RATE)
    audio = Audio(samples.reshape(len(layout), -1), RATE, layout)
    files = {out: audio}
    if mono:
        files = {
            out.parent / f"{out.stem}.{n}{out.suffix}": Audio(audio[n][None], RATE, MONO)
            for n in layout.names
        }
    for path, content in files.items():
        require_replaceable(path, _TAG, None if len(content.layout) > 2 else content.layout)
    for path, content in files.items():
        write_audio(path, content, _TAG)
    return list(files)


def _energies(path: Path) -> NDArray[np.float64]:
    """Each stored channel's energy in each tone, and last its energy in all."""
    with decoder(path) as file:
        size = file.samplerate // _BIN_HZ
        hz, window = np.fft.rfftfreq(size, 1 / file.samplerate), np.hanning(size)
        spectra = np.zeros((file.channels, len(hz)))
        for block in file.blocks(size, size * 3 // 4, fill_value=0, always_2d=True):
            spectra += np.abs(np.fft.rfft(block.T * window)) ** 2
    return spectra @ np.column_stack([np.abs(hz[:, None] - _TONES_HZ) <= _WIDTH_HZ, hz > _WIDTH_HZ])


def _faults(found: tuple[tuple[str, ...], ...], tones: NDArray[np.float64], layout: Layout) -> Iterator[str]:
    places = {name: [str(n) for n, held in enumerate(found, 1) if name in held] for name in _NAMES}
    if missing := [name for name in layout.names if not places[name]]:
        yield (
            f"Missing, or more than 30 dB down: {' '.join(missing)}. Make every track and bus {layout.name}, "
            "or give the --layout in which the tones were written."
        )
    for number, held in enumerate(found, 1):
        if len(held) > 1:
            yield f"Channel {number} mixes {' '.join(held)}. Turn off any panner, downmix or bass management."
    for name, numbers in places.items():
        if len(numbers) > 1:
            yield f"{name} is in channels {', '.join(numbers)}. Route it to one."
    levels_db = {name: 10 * np.log10(tones[:, n].sum()) for n, name in enumerate(_NAMES) if places[name]}
    usual_db = np.median(list(levels_db.values()))
    if odd := [
        f"{n} {db - usual_db:+.1f} dB" for n, db in levels_db.items() if abs(db - usual_db) > _MAX_GAIN_DB
    ]:
        yield f"The gains differ: {', '.join(odd)}. Set every channel to the same gain."


def check_channels(path: Path | str, *, layout: Layout | str = "7.1.4") -> ChannelCheck:
    """Read the channel order back from the identification tones, as an export chain wrote them.

    Parameters
    ----------
    path
        The exported file. For mono files it is their folder, or their path less the speaker or number.
    layout
        The layout that was given to `write_identification`. Its speakers must all come back.

    Examples
    --------
    >>> [path] = write_identification("id.wav", layout="5.1")
    >>> check_channels(path, layout="5.1").advice
    'The labels are right. These files need no --order.'
    """
    path = Path(path).absolute()
    files, speakers = mono_set(path)
    energies = np.concatenate([_energies(file) for file in files or [path]])
    tones = energies[:, :-1]
    if not tones.sum() > 0.8 * energies[:, -1].sum():
        raise InputError(
            f"{path} does not hold the identification tones at their pitch. "
            f"Write them with `bench channels write`, and export that file with every effect off."
        )
    found = tuple(
        tuple(_NAMES[n] for n in np.argsort(-row) if row[n] > _PRESENT * tones.max()) for row in tones
    )
    labels = speakers if files else read_header(path, len(found)).names

    def fits(names: tuple[str, ...]) -> bool:
        return len(names) == len(found) and all(
            not held or n in held for n, held in zip(names, found, strict=True)
        )

    faults = list(_faults(found, tones, find_layout(layout)))
    if fits(labels):
        return ChannelCheck(found, labels, None, tuple(faults))
    orders = [] if speakers else [order for order, names in orders_of(len(found)).items() if fits(names)]
    if not orders:
        faults.append(
            "The files' names are false. Rename each for the speaker that it holds."
            if speakers
            else "No --order reads this. Route the channels in one of the orders, or export mono files."
        )
    return ChannelCheck(found, labels, orders[0] if orders else None, tuple(faults))
