"""Audio files, read and written by channel name."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import soundfile

from immersiveflow.core import dither
from immersiveflow.core.audio import Audio, Samples, Source, blocks, load, padded_span, require_finite
from immersiveflow.core.decoding import decoder, seek
from immersiveflow.core.digest import digest
from immersiveflow.core.errors import AmbiguousOrderError, InputError
from immersiveflow.core.files import Stamp, replacing
from immersiveflow.core.header import finish_wav, read_header
from immersiveflow.core.layout import (
    MASK_BITS,
    MONO,
    ORDERS,
    STEREO,
    SURROUND_714,
    Layout,
    Order,
    channel_mask,
    layout_of,
    mask_names,
    orders_of,
)
from immersiveflow.core.songfiles import mono_set

MIN_RATE, MAX_RATE = 8_000, 384_000
MAX_DURATION_S = 2 * 3600
_AURO_111 = mask_names(0x2F83F)
_PIECE_SAMPLES = 1 << 17  # small enough to be transposed within the processor's cache
_MAX_WAV_BYTES = (1 << 32) - (1 << 20)


@dataclass(frozen=True)
class AudioFile:
    """A file, or a set of mono files, as a `Source`, with its channels in the order of `SURROUND_714`.

    Attributes
    ----------
    stored
        The speaker behind each channel as the file stores them.
    order
        How that was decided, for reports.
    step
        The smallest step of samples that may hold dither; otherwise 0.
    parts
        A set's files, in the order of ``stored``.
    """

    path: Path
    rate: int
    frames: int
    stored: tuple[str, ...]
    order: str
    comment: str
    stamp: Stamp
    step: float = 0.0
    parts: tuple["AudioFile", ...] = ()

    @property
    def layout(self) -> Layout:
        """The speaker behind each row that `read` returns."""
        return layout_of(self.stored)

    def read(self, start: int, stop: int) -> Samples:
        """A span, with zeros outside the file, and wherever a loudspeaker's feed holds only dither."""
        if not self.step or len(self.stored) <= 2:
            return self._decode(start, stop)
        first = start - start % dither.BLOCK
        span = self._decode(first, stop + -stop % dither.BLOCK)
        dither.mute_dither(span, self.rate, self.step)
        return np.ascontiguousarray(span[:, start - first : stop - first])

    def _decode(self, start: int, stop: int) -> Samples:
        if self.parts:
            return np.concatenate([part.read(start, stop) for part in self.parts])
        span, inside, first = padded_span(self, start, stop)
        if not inside.size:
            return span
        rows = [self.layout.index(name) for name in self.stored]
        step = _PIECE_SAMPLES // len(rows)
        with decoder(self.path) as file:
            seek(file, first)
            for at in range(0, inside.shape[1], step):
                target = inside[:, at : at + step]
                piece = file.read(target.shape[1], dtype="float32", always_2d=True)
                if len(piece) < target.shape[1]:
                    raise InputError(f"{self.path} is truncated: it ends early. Copy or export it again.")
                target[rows] = piece.T
            if Stamp.of(self.path) != self.stamp:
                raise InputError(f"{self.path} changed while it was being read. Run the command again.")
        require_finite(inside, self.layout, self.rate, first, self.path)
        return span


def _stored_names(
    path: Path, channels: int, labels: tuple[str, ...], order: Order | None, override: bool
) -> tuple[tuple[str, ...], str]:
    if channels <= 2:
        return (MONO if channels == 1 else STEREO).names, "plain"
    if labels and not (order and override):
        if len(labels) != channels or len(set(labels) & set(SURROUND_714.names)) != channels:
            name = "Auro 11.1" if labels == _AURO_111 else "not 7.1.4 or a part of it"
            raise InputError(
                f"{path} has {channels} channels, labelled {' '.join(labels)}, which is {name}. Export it as "
                f"7.1.4. If the labels are false, a run's --order NAME=ORDER overrides them."
            )
        return labels, "from its labels"
    if not (choices := orders_of(channels)):
        raise InputError(
            f"{path} has {channels} unlabelled channels; an order names 6, 8 or 12. "
            f"Export it with a channel mask, as mono files, or as 7.1.4."
        )
    if order is None:
        listing = "".join(f"\n  --order {key:<12} {' '.join(names)}" for key, names in choices.items())
        raise AmbiguousOrderError(
            f"{path} has {channels} channels and no channel mask, so their order is unknown. "
            f"Say which it is (`bench channels` finds out):{listing}"
        )
    contradicted = labels and labels != choices[order]
    return choices[order], f"{order}, as given" + (", against its labels" if contradicted else "")


def _open_set(path: Path, files: dict[str, Path]) -> AudioFile:
    parts = [replace(_open_plain(file, MONO), stored=(name,)) for name, file in files.items()]
    for part in parts:
        if (part.rate, part.frames) != (parts[0].rate, parts[0].frames):
            sizes = (f"{p.path} has {p.frames} samples at {p.rate} Hz" for p in (parts[0], part))
            raise InputError(f"{', but '.join(sizes)}. Export all of a song's speakers in one go.")
    # The stamp changes with any part's, and is as recent and as unreliable as the worst of them.
    stamps = [part.stamp for part in parts]
    stamp = max(stamps, key=lambda s: (not s.reliable, s.changed_ns))._replace(
        inode=int(digest(stamps)[:15], 16)
    )
    return replace(
        parts[0],
        path=path,
        stored=tuple(files),
        order="from its files' names",
        stamp=stamp,
        step=max(part.step for part in parts),
        parts=tuple(parts),
    )


def _open_plain(path: Path, *layouts: Layout) -> AudioFile:
    with decoder(path) as file:
        if file.channels not in map(len, layouts):
            expected = " or ".join("mono" if layout == MONO else "stereo" for layout in layouts)
            raise InputError(f"{path} is not {expected}: it has {file.channels} channel(s).")
    return open_audio(path)


def open_stereo(path: Path | str, *, or_mono: bool = False) -> AudioFile:
    """Open a file that must be stereo. One with more channels is refused, without a question of order."""
    return _open_plain(Path(path), *([MONO] if or_mono else []), STEREO)


def open_audio(path: Path | str, order: Order | None = None, *, override: bool = False) -> AudioFile:
    """Check a file's header and work out its channels; no samples are read.

    Parameters
    ----------
    path
        A file; or for a set of mono files their folder, or their path less the speaker's suffix.
    order
        The channel order, should the file have more than two channels and no labels.
    override
        Apply ``order`` to a labelled file as well, because its labels are false.
    """
    path = Path(path).absolute()
    if order is not None and order not in ORDERS:
        raise InputError(f"Unknown order {order!r}; choose from {', '.join(ORDERS)}.")
    if files := mono_set(path):
        return _open_set(path, files)
    with decoder(path) as file:
        stamp = Stamp.of(path)
        rate, frames, channels, comment = file.samplerate, file.frames, file.channels, file.comment
        header, step = read_header(path, channels), dither.STEPS.get(file.subtype, 0.0)
    if header.is_adm and channels > 2:
        raise InputError(
            f"{path} is an ADM master, whose tracks are not speaker feeds. Re-render it to 7.1.4 in your "
            f"DAW, or with `ear-render -s 4+7+0` (see docs/renders.md)."
        )
    if not header.whole:
        raise InputError(f"{path} is truncated: its size differs from its header's. Copy or export it again.")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"{path} has a rate of {rate} Hz; the limits are {MIN_RATE} and {MAX_RATE} Hz.")
    if not 0 < frames <= MAX_DURATION_S * rate:
        raise InputError(f"{path} lasts {frames / rate:g} s; expected more than 0, up to {MAX_DURATION_S} s.")
    stored, how = _stored_names(path, channels, header.names, order, override)
    return AudioFile(path, rate, frames, stored, how, comment, stamp, step)


def read_audio(path: Path | str, order: Order | None = None) -> Audio:
    """Read a whole file into memory; see `open_audio`."""
    return load(open_audio(path, order))


def require_wav_name(path: Path) -> None:
    """Refuse a path that `write_audio` would, so that a caller can do so before the work."""
    if path.suffix.lower() != ".wav" or path.is_dir():
        raise InputError(f"Cannot write {path}: expected a file name that ends in .wav.")


def write_audio(path: Path | str, source: Source, comment: str = "") -> None:
    """Write a float WAV (RF64 past 4 GiB) with its channel mask, all or nothing. Nothing is clipped."""
    path, layout = Path(path), source.layout
    require_wav_name(path)
    rows = sorted(range(len(layout)), key=lambda row: MASK_BITS.index(layout.names[row]))
    step = _PIECE_SAMPLES // len(rows)
    small = "WAVEX" if len(layout) > 2 else "WAV"
    container = small if source.frames * len(layout) * 4 < _MAX_WAV_BYTES else "RF64"
    with replacing(path) as partial:
        partial.touch()  # says why a folder cannot be written to, which libsndfile does not
        try:
            with soundfile.SoundFile(
                partial, "w", source.rate, len(layout), "FLOAT", format=container
            ) as file:
                if comment:
                    file.comment = comment
                for block in blocks(source):
                    require_finite(block, layout, source.rate, file.frames, "The output")
                    for at in range(0, block.shape[1], step):
                        file.write(np.stack([block[row, at : at + step] for row in rows], axis=1))
        except soundfile.LibsndfileError as error:
            raise OSError(f"Cannot write {path}: {error.error_string} Is the disk full?") from error
        finish_wav(partial, channel_mask(layout))


def require_replaceable(path: Path, tag: str, layout: Layout) -> None:
    """Refuse to write over a file, unless its comment and layout show that the same command wrote it."""
    if not path.exists():
        return
    try:
        file = open_audio(path)
    except InputError:
        file = None
    if file is None or not file.comment.startswith(tag) or file.layout != layout:
        raise InputError(f"{path} exists and was not written by this command. Choose another --out.")
