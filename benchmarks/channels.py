"""A channel-identification file, and what an export chain did to it.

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
from immersiveflow.core.layout import MONO, SURROUND_714, Order, orders_of
from immersiveflow.core.songfiles import mono_set

_NAMES = SURROUND_714.names
_TAG = "ImmersiveFlow bench: channel identification"
# A chromatic scale, so that no tone is another's harmonic; the LFE's passes a low-pass filter.
_TONES_HZ = np.insert(np.round(620 * 2 ** (np.arange(11) / 12)), _NAMES.index("LFE"), 60)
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
        What no order puts right.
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


def write_identification(out: Path | str, *, mono: bool = False) -> list[Path]:
    """Write 12 s in which the speakers sound in turn, as a labelled file or as ``<out>.<speaker>.wav``."""
    out, samples = Path(out), np.zeros((len(_NAMES), len(_NAMES), RATE), dtype=np.float32)
    fade = np.minimum(4 * np.hanning(RATE), 1)
    for row, hz in enumerate(_TONES_HZ):
        samples[row, row] = _PEAK * fade * np.sin(2 * np.pi * hz * np.arange(RATE) / RATE)
    audio = Audio(samples.reshape(len(_NAMES), -1), RATE, SURROUND_714)
    files = {out: audio}
    if mono:
        files = {
            out.parent / f"{out.stem}.{n}{out.suffix}": Audio(audio[n][None], RATE, MONO) for n in _NAMES
        }
    for path, content in files.items():
        require_replaceable(path, _TAG, content.layout)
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


def _faults(found: tuple[tuple[str, ...], ...], tones: NDArray[np.float64]) -> Iterator[str]:
    places = {name: [str(n) for n, held in enumerate(found, 1) if name in held] for name in _NAMES}
    if missing := [name for name in _NAMES if not places[name]]:
        yield f"Missing, or more than 30 dB down: {' '.join(missing)}. Make every track and bus 7.1.4."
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


def check_channels(path: Path | str) -> ChannelCheck:
    """Read the channel order back from the identification file, as an export chain wrote it."""
    path = Path(path).absolute()
    files = mono_set(path)
    energies = np.concatenate([_energies(file) for file in files.values() or [path]])
    tones = energies[:, :-1]
    if not tones.sum() > 0.8 * energies[:, -1].sum():
        raise InputError(
            f"{path} does not hold the identification tones at their pitch. "
            f"Write them with `bench channels write`, and export that file with every effect off."
        )
    found = tuple(
        tuple(_NAMES[n] for n in np.argsort(-row) if row[n] > _PRESENT * tones.max()) for row in tones
    )
    labels = tuple(files) or read_header(path, len(found)).names

    def fits(names: tuple[str, ...]) -> bool:
        return len(names) == len(found) and all(
            not held or n in held for n, held in zip(names, found, strict=True)
        )

    faults = list(_faults(found, tones))
    if fits(labels):
        return ChannelCheck(found, labels, None, tuple(faults))
    orders = [] if files else [order for order, names in orders_of(len(found)).items() if fits(names)]
    if not orders:
        faults.append(
            "The files' names are false. Rename each for the speaker that it holds."
            if files
            else "No --order reads this. Route twelve channels as one of the orders, or export mono files."
        )
    return ChannelCheck(found, labels, orders[0] if orders else None, tuple(faults))
