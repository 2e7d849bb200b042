"""What libsndfile does not tell about a file: its channel labels, ADM metadata, and whether it is whole."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from immersiveflow.core.layout import MASK_BITS, mask_names, speaker_names

_MASK_OFFSET = 20  # within an extensible `fmt ` chunk
_EXTENSIBLE = b"\xfe\xff"
_SIZE_ELSEWHERE = 0xFFFFFFFF  # in `ds64`, or unknown because the file was written to a pipe
_FLAC_MASKS = {6: 0x3F, 8: 0x63F}
# Core Audio's numbers for labels and layouts, from Apple's CoreAudioBaseTypes.h.
_APPLE_LABELS = dict(enumerate(MASK_BITS, 1)) | {5: "Ls", 6: "Rs", 33: "Lrs", 34: "Rrs"}
_APPLE_LABELS |= {52: "Ltb", 54: "Rtb", 55: "Lss", 56: "Rss"}
_APPLE_DESCRIPTIONS, _APPLE_BITMAP = 0, 1
_APPLE_LAYOUTS = {
    121: "L R C LFE Ls Rs",
    122: "L R Ls Rs C LFE",
    123: "L C R Ls Rs LFE",
    124: "C L R Ls Rs LFE",
    128: "",  # 7.1 with the sides first, but FFmpeg puts it on files that have the rears first
    147: "",  # discrete
    160: "L C R Ls Rs LFE Rls Rrs",
    183: "C L R Ls Rs Rls Rrs LFE",
    187: "L R C LFE Ls Rs",
    189: "L R C LFE Rls Rrs Ls Rs",
    192: "L R C LFE Ls Rs Rls Rrs Vhl Vhr Ltr Rtr",
    195: "L R C LFE Ls Rs Vhl Vhr Ltr Rtr",
    201: "L R Ls Rs Rls Rrs C LFE",
    202: "L R Rls Rrs Ls Rs C LFE Vhl Vhr Ltr Rtr",
    0xFFFF: "",  # unknown
}


@dataclass(frozen=True)
class _Container:
    first_chunk: int
    chunk_header: str
    alignment: int
    size_counts_header: bool = False


_RIFF = _Container(12, "<4sI", 2)
_CONTAINERS = {
    b"RIFF": _RIFF,
    b"RF64": _RIFF,
    b"BW64": _RIFF,
    b"riff": _Container(40, "<4s12xQ", 8, size_counts_header=True),  # Wave64
    b"caff": _Container(8, ">4sQ", 1),
    b"FORM": _Container(12, ">4sI", 2),  # AIFF
}


@dataclass(frozen=True)
class Header:
    """The facts read from a file's header.

    Attributes
    ----------
    names
        The speaker behind each stored channel; empty if the file does not say.
    whole
        Whether the file holds the amount of audio that its header declares.
    """

    names: tuple[str, ...] = ()
    is_adm: bool = False
    whole: bool = True


def _chunks(file: BinaryIO, container: _Container) -> Iterator[tuple[bytes, int]]:
    """Each chunk's id and size, with the file positioned at its body."""
    header = struct.Struct(container.chunk_header)
    end = file.seek(0, os.SEEK_END)
    position, data_size = container.first_chunk, None
    while position + header.size <= end:
        file.seek(position)
        name, size = header.unpack(file.read(header.size))
        position += header.size
        if name == b"ds64":
            data_size = int.from_bytes(file.read(16)[8:], "little")
        elif size == _SIZE_ELSEWHERE or size >> 62:
            size = data_size or end - position
        elif container.size_counts_header:
            size = max(size - header.size, 0)
        if not name.strip(b"\0"):
            return
        file.seek(position)
        yield name, size
        position += size + -size % container.alignment


def _apple_names(body: bytes) -> tuple[str, ...]:
    """The speakers in a Core Audio channel layout, whose first labels and bits are those of WAV."""
    tag, bitmap = struct.unpack_from(">H2xI", body.ljust(8, b"\0"))
    if tag == _APPLE_BITMAP:
        return mask_names(bitmap)
    if tag != _APPLE_DESCRIPTIONS:
        return speaker_names(_APPLE_LAYOUTS.get(tag, f"Core-Audio-layout-{tag}").split())
    labels = [int.from_bytes(body[at : at + 4], "big") for at in range(12, len(body), 20)]
    if not any(label in _APPLE_LABELS for label in labels):
        return ()
    return speaker_names([_APPLE_LABELS.get(label, f"Core-Audio-label-{label}") for label in labels])


def read_header(path: Path, channels: int) -> Header:
    """Read the header of a WAV, RF64, BW64, Wave64, CAF, AIFF or FLAC file; other kinds say nothing."""
    with path.open("rb") as file:
        magic = file.read(4)
        if magic == b"fLaC":
            tag = re.search(rb"(?i)WAVEFORMATEXTENSIBLE_CHANNEL_MASK=0x([0-9a-f]{1,8})", file.read(1 << 16))
            return Header(mask_names(int(tag[1], 16) if tag else _FLAC_MASKS.get(channels, 0)))
        if magic not in _CONTAINERS:
            return Header()
        names: tuple[str, ...] = ()
        is_adm, whole = False, True
        for chunk, size in _chunks(file, _CONTAINERS[magic]):
            if chunk == b"fmt " and size >= _MASK_OFFSET + 4:
                body = file.read(_MASK_OFFSET + 4)
                if body.startswith(_EXTENSIBLE):
                    names = mask_names(int.from_bytes(body[_MASK_OFFSET:], "little"))
            elif chunk in (b"chan", b"CHAN"):
                names = _apple_names(file.read(min(size, 4096)))
            elif chunk == b"chna":
                is_adm = True
            elif chunk in (b"data", b"SSND"):
                # A 32-bit size wraps round in a file that was written past 4 GiB.
                whole = 0 <= path.stat().st_size - file.tell() - size < 1 << 32
        return Header(names, is_adm, whole)


def finish_wav(path: Path, mask: int) -> None:
    """Set a new WAV file's channel mask, and clear its time stamp so that equal audio gives equal bytes."""
    with path.open("r+b") as file:
        for chunk, _ in _chunks(file, _RIFF):
            body = file.tell()
            if chunk == b"fmt " and file.read(2) == _EXTENSIBLE:
                file.seek(body + _MASK_OFFSET)
                file.write(mask.to_bytes(4, "little"))
            elif chunk == b"PEAK":
                file.seek(body + 4)
                file.write(bytes(4))
