"""Audio files, read and written by channel name."""

import io
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from immersiveflow.core.audio import Audio, Samples, Source, blocks, load, padded_span, require_finite
from immersiveflow.core.errors import AmbiguousOrderError, InputError
from immersiveflow.core.files import Stamp, replacing
from immersiveflow.core.header import finish_wav, read_header
from immersiveflow.core.layout import (
    MASK_BITS,
    MONO,
    ORDERS,
    STEREO,
    SURROUND_51,
    SURROUND_71,
    SURROUND_714,
    Layout,
    Order,
    channel_mask,
)

MIN_RATE, MAX_RATE = 8_000, 384_000
MAX_DURATION_S = 2 * 3600
#: Files with these endings count as audio; one that cannot be decoded is reported, not passed over.
SUFFIXES = frozenset(
    (
        *(".wav", ".wave", ".bwf", ".rf64", ".bw64", ".w64", ".caf", ".aif", ".aiff", ".aifc"),
        *(".flac", ".ogg", ".opus", ".mp3", ".wv", ".m4a"),
    )
)
_LAYOUTS = {len(layout): layout for layout in (MONO, STEREO, SURROUND_51, SURROUND_71, SURROUND_714)}
_PIECE_SAMPLES = 1 << 17  # small enough to be transposed within the processor's cache
_OGG_PAGE_FRAMES = 1 << 19
_MAX_WAV_BYTES = (1 << 32) - (1 << 20)


class _Bw64AsRf64(io.FileIO):
    """BW64 is RF64 under a signature that libsndfile does not know."""

    def readinto(self, buffer: Any) -> int:
        at_start = self.tell() == 0
        count = super().readinto(buffer)
        if at_start and count >= 4:
            buffer[0:4] = b"RF64"
        return count


@contextmanager
def _decoder(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with ExitStack() as stack:
            with path.open("rb") as file:
                is_bw64 = file.read(4) == b"BW64"
            target = stack.enter_context(_Bw64AsRf64(path)) if is_bw64 else path
            yield stack.enter_context(soundfile.SoundFile(target))
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path} cannot be decoded: {error.error_string} Save it as WAV.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def _seek(file: soundfile.SoundFile, frame: int) -> None:
    """Seek exactly. libsndfile misses by some samples in an Ogg file's last page, so that is decoded."""
    safe = min(frame, max(file.frames - _OGG_PAGE_FRAMES, 0)) if file.format == "OGG" else frame
    file.seek(safe)
    file.read(frame - safe, dtype="float32")


@dataclass(frozen=True)
class AudioFile:
    """A file as a `Source`, with its channels in the order of `SURROUND_714`.

    Attributes
    ----------
    stored
        The speaker behind each channel as the file stores them.
    order
        How that was decided, for reports.
    """

    path: Path
    rate: int
    frames: int
    stored: tuple[str, ...]
    order: str
    comment: str
    stamp: Stamp

    @property
    def layout(self) -> Layout:
        """The speaker behind each row that `read` returns."""
        return SURROUND_714.subset(self.stored)

    def read(self, start: int, stop: int) -> Samples:
        """A span, with zeros outside the file."""
        span, inside, first = padded_span(self, start, stop)
        if not inside.size:
            return span
        rows = [self.layout.index(name) for name in self.stored]
        step = _PIECE_SAMPLES // len(rows)
        with _decoder(self.path) as file:
            _seek(file, first)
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
        return _LAYOUTS[channels].names, "plain"
    if labels and not (order and override):
        if len(labels) != channels or not set(labels) <= set(SURROUND_714.names):
            raise InputError(
                f"{path} has {channels} channels, labelled {' '.join(labels)}, which is not 7.1.4 or a part "
                f"of it. Export it as 7.1.4."
            )
        return labels, "from its labels"
    if channels not in _LAYOUTS:
        raise InputError(f"{path} has {channels} unlabelled channels; expected 1, 2, 6, 8 or 12.")
    choices = {key: tuple(n for n in names if n in _LAYOUTS[channels].names) for key, names in ORDERS.items()}
    if order is None:
        listing = "".join(f"\n  --order {key:<12} {' '.join(names)}" for key, names in choices.items())
        raise AmbiguousOrderError(
            f"{path} has {channels} channels and no channel mask, so their order is unknown. "
            f"Say which it is:{listing}"
        )
    contradicted = labels and labels != choices[order]
    return choices[order], f"{order}, as given" + (", against its labels" if contradicted else "")


def open_audio(path: Path | str, order: Order | None = None, *, override: bool = False) -> AudioFile:
    """Check a file's header and work out its channels; no samples are read.

    Parameters
    ----------
    order
        The channel order, should the file have more than two channels and no labels.
    override
        Apply ``order`` to a labelled file as well, because its labels are false.
    """
    path = Path(path).absolute()
    if order is not None and order not in ORDERS:
        raise InputError(f"Unknown order {order!r}; choose from {', '.join(ORDERS)}.")
    with _decoder(path) as file:
        stamp = Stamp.of(path)
        rate, frames, channels, comment = file.samplerate, file.frames, file.channels, file.comment
        header = read_header(path, channels)
    if header.is_adm and channels > 2:
        raise InputError(f"{path} is an ADM master, whose tracks are not speaker feeds. Render it to 7.1.4.")
    if not header.whole:
        raise InputError(f"{path} is truncated: its size differs from its header's. Copy or export it again.")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise InputError(f"{path} has a rate of {rate} Hz; the limits are {MIN_RATE} and {MAX_RATE} Hz.")
    if not 0 < frames <= MAX_DURATION_S * rate:
        raise InputError(f"{path} lasts {frames / rate:g} s; expected more than 0, up to {MAX_DURATION_S} s.")
    stored, how = _stored_names(path, channels, header.names, order, override)
    return AudioFile(path, rate, frames, stored, how, comment, stamp)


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


def is_audio(path: Path) -> bool:
    """Whether a path is named as an audio file. Hidden files, such as macOS's ``._`` twins, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()


def song_name(text: str) -> str:
    """A file's or folder's name in the one Unicode form that results use."""
    return unicodedata.normalize("NFC", text)


def audio_files(folder: Path) -> dict[str, list[Path]]:
    """A folder's audio files, under their song's name in lower case."""
    found: dict[str, list[Path]] = {}
    for path in sorted(filter(is_audio, folder.iterdir())):
        found.setdefault(song_name(path.stem).casefold(), []).append(path)
    return found
