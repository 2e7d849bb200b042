"""Reading and writing the parts of a file's header that libsndfile leaves out, such as channel labels."""

import os
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from immersiveflow.core.layout import speaker_names

# The speaker behind each bit of a WAV channel mask, lowest first. Files store channels in this order.
_MASK_BITS = (
    *("L", "R", "C", "LFE", "Lrs", "Rrs", "left-of-centre", "right-of-centre", "back-centre", "Lss", "Rss"),
    *("top-centre", "Ltf", "top-front-centre", "Rtf", "Ltb", "top-back-centre", "Rtb"),
)
# A mask has no bits for the wides or the top middles, so DAWs borrow others. Nuendo gives the top middles
# none, and stores them last: these are its masks for 7.1.2 and 9.1.6.
_WIDES = {"left-of-centre": "Lw", "right-of-centre": "Rw"}
_ONLY_TOPS = {"Ltf": "Ltm", "Rtf": "Rtm"}
_ONLY_SURROUNDS = {"Lrs": "Lss", "Rrs": "Rss"}
_MASKS_BEFORE_TOP_MIDDLES = (0x63F, 0x2D6FF)
_MASK_OFFSET = 20  # within an extensible `fmt ` chunk
_EXTENSIBLE = b"\xfe\xff"
_SIZE_ELSEWHERE = 0xFFFFFFFF  # in `ds64`, or unknown because the file was written to a pipe
_FLAC_MASKS = {6: 0x3F, 8: 0x63F}
# Core Audio's numbers for labels and layouts, from Apple's CoreAudioBaseTypes.h.
_APPLE_LABELS = dict(enumerate(_MASK_BITS, 1)) | {5: "Ls", 6: "Rs", 33: "Lrs", 34: "Rrs"}
_APPLE_LABELS |= {35: "Lw", 36: "Rw", 49: "Ltm", 51: "Rtm", 52: "Ltb", 54: "Rtb", 55: "Lss", 56: "Rss"}
_APPLE_LABELS |= {60: "Ltb", 61: "Rtb"}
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
    193: "L R C LFE Ls Rs Rls Rrs Lw Rw Vhl Vhr Ltm Rtm Ltr Rtr",
    194: "L R C LFE Ls Rs Ltm Rtm",
    195: "L R C LFE Ls Rs Vhl Vhr Ltr Rtr",
    196: "L R C LFE Ls Rs Rls Rrs Ltm Rtm",
    201: "L R Ls Rs Rls Rrs C LFE",
    202: "L R Rls Rrs Ls Rs C LFE Vhl Vhr Ltr Rtr",
    203: "L R Rls Rrs Ls Rs C LFE Vhl Vhr Ltm Rtm Ltr Rtr",
    205: "L R C LFE Ls Rs Vhl Vhr",
    207: "L R C LFE Ls Rs Vhl Vhr Ltr Rtr",
    210: "L R C LFE Rls Rrs Lss Rss Vhl Vhr Ltr Rtr",
    213: "L C R Rls Rrs LFE",
    215: "L C R Ls Rs Rls Rrs LFE",
    217: "L R Rls Rrs C LFE",
    219: "L R Rls Rrs Ls Rs C LFE",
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
    is_adm
        Whether it is an ADM master, whose tracks are beds and objects and not speaker feeds.
    whole
        Whether the file holds the amount of audio that its header declares.
    """

    names: tuple[str, ...] = ()
    is_adm: bool = False
    whole: bool = True


def _in_context(labels: Sequence[str]) -> tuple[str, ...]:
    """Settle the labels whose meaning depends on which others the file has.

    One surround pair is the sides, whether it is labelled back or side. One top pair is the top middles.
    Beside both sides and rears, as in 9.1.6, the pair next to the centre stands for the wides.
    """
    present = set(labels)
    renamed: dict[str, str] = {}
    if present.isdisjoint(("Lss", "Rss")):
        renamed |= _ONLY_SURROUNDS
    elif "Lrs" in present:
        renamed |= _WIDES
    if present.isdisjoint(("Ltm", "Rtm", "Ltb", "Rtb")):
        renamed |= _ONLY_TOPS
    return tuple(renamed.get(label, label) for label in labels)


def mask_names(mask: int, channels: int = 0, track_labels: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the speakers of a WAV channel mask, in the order in which the file stores them.

    Parameters
    ----------
    mask
        The mask; 0 names no speaker.
    channels
        How many channels the file has, which may be more than the mask has bits.
    track_labels
        What the file's iXML chunk calls its channels. It names only those that the mask leaves out.

    Examples
    --------
    >>> " ".join(mask_names(0x563F))
    'L R C LFE Lrs Rrs Lss Rss Ltm Rtm'
    """
    labels = [name for bit, name in enumerate(_MASK_BITS) if mask >> bit & 1]
    if labels and len(track_labels) == channels:
        labels += speaker_names(track_labels)[len(labels) :]
    elif mask in _MASKS_BEFORE_TOP_MIDDLES and channels == len(labels) + 2:
        labels += ["Ltm", "Rtm"]
    return _in_context(labels)


def channel_mask(names: Sequence[str]) -> int:
    """Return the WAV channel mask for some speakers, with the bits that DAWs borrow for those that have none.

    Examples
    --------
    >>> hex(channel_mask("L R C LFE Lss Rss Lrs Rrs Ltf Rtf Ltb Rtb".split()))
    '0x2d63f'
    """
    labels = {*names, *(label for label, name in (_WIDES | _ONLY_TOPS).items() if name in names)}
    return sum(1 << bit for bit, label in enumerate(_MASK_BITS) if label in labels)


def _chunks(file: BinaryIO, container: _Container) -> Iterator[tuple[bytes, int]]:
    """Yield each chunk's id and size, with the file positioned at its body."""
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
        return _in_context(speaker_names(_APPLE_LAYOUTS.get(tag, f"Core-Audio-layout-{tag}").split()))
    labels = [int.from_bytes(body[at : at + 4], "big") for at in range(12, len(body), 20)]
    if not any(label in _APPLE_LABELS for label in labels):
        return ()
    return _in_context(speaker_names([_APPLE_LABELS.get(n, f"Core-Audio-label-{n}") for n in labels]))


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
        mask, is_adm, whole = 0, False, True
        track_labels: list[str] = []
        for chunk, size in _chunks(file, _CONTAINERS[magic]):
            if chunk == b"fmt " and size >= _MASK_OFFSET + 4:
                body = file.read(_MASK_OFFSET + 4)
                if body.startswith(_EXTENSIBLE):
                    mask = int.from_bytes(body[_MASK_OFFSET:], "little")
            elif chunk == b"iXML":
                text = file.read(min(size, 1 << 20)).decode("latin-1")
                track_labels = re.findall(r"<FUNCTION>(\w+)", text)  # such as Tsl-GENERIC
            elif chunk in (b"chan", b"CHAN"):
                names = _apple_names(file.read(min(size, 4096)))
            elif chunk == b"chna":
                is_adm = True
            elif chunk in (b"data", b"SSND"):
                # A 32-bit size wraps round in a file that was written past 4 GiB.
                whole = 0 <= path.stat().st_size - file.tell() - size < 1 << 32
        return Header(names or mask_names(mask, channels, track_labels), is_adm, whole)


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
