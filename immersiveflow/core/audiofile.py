"""Audio files, read and written by channel name."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import soundfile

from immersiveflow.core import dither
from immersiveflow.core.audio import Audio, Samples, Source, blocks, load, padded_span, require_finite
from immersiveflow.core.decoding import decoder, seek
from immersiveflow.core.digest import digest
from immersiveflow.core.errors import AmbiguousOrderError, InputError
from immersiveflow.core.files import Stamp, replacing
from immersiveflow.core.header import Header, channel_mask, finish_wav, mask_names, read_header
from immersiveflow.core.layout import (
    ALL_SPEAKERS,
    LAYOUTS,
    MONO,
    ORDERS,
    STEREO,
    Layout,
    Order,
    layout_of,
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
    """A file, or a set of mono files, as a `Source` whose rows are in the order of our tables.

    Make one with `open_audio`. It holds no open handle, so it can be sent to another process.

    Attributes
    ----------
    path
        The file; for a set, its folder or the part of the path that its files share.
    rate, frames
        The sample rate in Hz, and the length in samples.
    stored
        The speaker behind each channel as the file stores them.
    order
        How ``stored`` was decided, in words for reports.
    comment
        The file's comment, by which our commands recognise the files that they wrote.
    stamp
        The file's identity when it was opened. Reading fails once that has changed.
    step
        The step between sample values in a 16 or 24-bit file, which may hold dither; otherwise 0.
    parts
        A set's files, in the order of the rows.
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

    @cached_property
    def layout(self) -> Layout:
        """The speaker behind each row that `read` returns."""
        return layout_of(self.stored)

    @property
    def is_lossy(self) -> bool:
        """Whether its name says that it is MP3 or Ogg."""
        return self.path.suffix.lower() in (".mp3", ".ogg", ".opus")

    @property
    def mutes_dither(self) -> bool:
        """Whether `read` gives zeros for dither alone, as it does for 16 and 24-bit surround."""
        return bool(self.step) and len(self.stored) > 2

    def read(self, start: int, stop: int) -> Samples:
        """Return ``(channels, stop - start)`` samples, with zeros outside the file and for dither alone."""
        if not self.mutes_dither:
            return self.decode(start, stop)
        first = start - start % dither.BLOCK
        span = self.decode(first, stop + -stop % dither.BLOCK)
        dither.mute_dither(span, self.rate, self.step)
        return np.ascontiguousarray(span[:, start - first : stop - first])

    def decode(self, start: int, stop: int) -> Samples:
        """Like `read`, but with dither left as it is stored."""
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
    """Decide which speaker is behind each stored channel, and say how that was decided."""
    if channels <= 2:
        return (MONO if channels == 1 else STEREO).names, "plain"
    known = ", ".join(LAYOUTS)
    if labels and not (order and override):
        if len(labels) != channels or len(set(labels) & set(ALL_SPEAKERS.names)) != channels:
            name = "Auro 11.1" if labels == _AURO_111 else "no layout that we read"
            raise InputError(
                f"{path} has {channels} channels, labelled {' '.join(labels)}, which is {name}. Export it as "
                f"one of {known}. If the labels are false, a run's --order NAME=ORDER overrides them."
            )
        return labels, "from its labels"
    if not (choices := orders_of(channels)):
        raise InputError(
            f"{path} has {channels} unlabelled channels, which is no layout's number. "
            f"Export it as one of {known}, with every speaker, even a silent one."
        )
    if order is None or order not in choices:
        width = max(map(len, choices))
        listing = "".join(f"\n  --order {key:<{width}}  {' '.join(names)}" for key, names in choices.items())
        why = f", which the order {order} does not describe" if order else ""
        raise AmbiguousOrderError(
            f"{path} has {channels} channels{why or ' and no channel mask or speaker names'}, so their order "
            f"is unknown. Say which it is (`bench channels` finds out):{listing}"
        )
    contradicted = labels and labels != choices[order]
    return choices[order], f"{order}, as given" + (", against its labels" if contradicted else "")


def _open_set(path: Path, files: list[Path], stored: tuple[str, ...], order: Order | None) -> AudioFile:
    how = "from its files' names"
    if not stored:
        stored, how = _stored_names(path, len(files), (), order, override=False)
    parts = [
        replace(_open_plain(files[stored.index(name)], MONO), stored=(name,))
        for name in layout_of(stored).names
    ]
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
        stored=stored,
        order=how,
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


def require_usable(path: Path, header: Header, rate: int, frames: int) -> None:
    """Raise `InputError` if a file is cut short, or if its rate or its length is past our limits."""
    if not header.whole:
        raise InputError(f"{path} is truncated: its size differs from its header's. Copy or export it again.")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"{path} has a rate of {rate} Hz; the limits are {MIN_RATE} and {MAX_RATE} Hz.")
    if not 0 < frames <= MAX_DURATION_S * rate:
        raise InputError(f"{path} lasts {frames / rate:g} s; expected more than 0, up to {MAX_DURATION_S} s.")


def open_stereo(path: Path | str, *, or_mono: bool = False) -> AudioFile:
    """Open a file that must be stereo, or with ``or_mono`` mono too. Any other raises `InputError`."""
    return _open_plain(Path(path), *([MONO] if or_mono else []), STEREO)


def open_audio(path: Path | str, order: Order | None = None, *, override: bool = False) -> AudioFile:
    """Check a file's header and work out its channels; no samples are read.

    Parameters
    ----------
    path
        A file. For a set of mono files it is their folder, or their path less the speaker or number.
    order
        The channel order of a surround file that has no labels, or of numbered mono files.
    override
        Apply ``order`` to a labelled file as well, because its labels are false.

    Raises
    ------
    AmbiguousOrderError
        If neither the labels nor ``order`` say which channel is which.
    InputError
        If the file cannot be decoded, is cut short, is past a limit of rate or length, or is an ADM master.

    Examples
    --------
    >>> soundfile.write("unlabelled.wav", np.zeros((48_000, 6)), 48_000)
    >>> file = open_audio("unlabelled.wav", order="film")
    >>> file.layout.name, file.frames, file.read(0, 100).shape
    ('5.1', 48000, (6, 100))
    """
    path = Path(path).absolute()
    if order is not None and order not in ORDERS:
        raise InputError(f"Unknown order {order!r}; choose from {', '.join(ORDERS)}.")
    files, speakers = mono_set(path)
    if files:
        return _open_set(path, files, speakers, order)
    with decoder(path) as file:
        stamp = Stamp.of(path)
        rate, frames, channels, comment = file.samplerate, file.frames, file.channels, file.comment
        header, step = read_header(path, channels), dither.STEPS.get(file.subtype, 0.0)
    if header.is_adm and channels > 2:
        raise InputError(
            f"{path} is an ADM master, whose tracks are not speaker feeds. Re-render it in your DAW, "
            f"or with `bench adm MASTER OUT.wav`."
        )
    require_usable(path, header, rate, frames)
    stored, how = _stored_names(path, channels, header.names, order, override)
    return AudioFile(path, rate, frames, stored, how, comment, stamp, step)


def read_audio(path: Path | str, order: Order | None = None) -> Audio:
    """Read a whole file into memory, as float32 ``(channels, samples)``. `open_audio` has the arguments."""
    return load(open_audio(path, order))


def require_wav_name(path: Path) -> None:
    """Refuse a path that `write_audio` would, so that a caller can do so before the work."""
    if path.suffix.lower() != ".wav" or path.is_dir():
        raise InputError(f"Cannot write {path}: expected a file name that ends in .wav.")


def write_audio(path: Path | str, source: Source, comment: str = "") -> None:
    """Write a 32-bit float WAV that reads back with the same layout and samples. Nothing is clipped.

    Parameters
    ----------
    path
        A name that ends in ``.wav``. A file that is there is replaced, but only once the new one is whole.
    source
        The audio. It is read block by block, and past 4 GiB it is written as RF64.
    comment
        Text to store in the header; see `require_replaceable`.

    Examples
    --------
    >>> write_audio("quiet.wav", Audio(np.zeros((16, 4800)), 48_000, LAYOUTS["9.1.6"]))
    >>> read_audio("quiet.wav").layout.name
    '9.1.6'
    """
    path, layout = Path(path), source.layout
    require_wav_name(path)
    mask = channel_mask(layout.names)
    stored = mask_names(mask, len(layout))
    if sorted(stored) != sorted(layout.names):
        raise InputError(
            f"Cannot write {path}: no WAV channel mask says {layout}. "
            f"Use `folded` to put it in one of {', '.join(LAYOUTS)}."
        )
    rows = [layout.index(name) for name in stored]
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
        finish_wav(partial, mask)


def require_replaceable(path: Path, tag: str, layout: Layout | None = None) -> None:
    """Raise `InputError` if a file is there and the calling command did not write it.

    Parameters
    ----------
    path
        The file that is about to be written.
    tag
        How the comments that the command gives to `write_audio` begin.
    layout
        What the command writes. Editors keep a file's comment, so a plug-in's render of our stereo has the
        tag too, but another layout. Leave it out if the command writes any surround layout.
    """
    if not path.exists():
        return
    try:
        file = open_audio(path)
    except InputError:
        file = None
    expected = [layout] if layout else LAYOUTS.values()
    if file is None or not file.comment.startswith(tag) or file.layout not in expected:
        raise InputError(
            f"{path} exists and was not written by this command. Move it, or choose another name."
        )
