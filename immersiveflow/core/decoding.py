"""Decoding with libsndfile, to which this adds BW64, exact seeking, and errors that name the file."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import soundfile

from immersiveflow.core.errors import InputError

_OGG_PAGE_FRAMES = 1 << 19


class _Bw64AsRf64(io.FileIO):
    """BW64 is RF64 under a signature that libsndfile does not know."""

    def readinto(self, buffer: Any) -> int:
        at_start = self.tell() == 0
        count = super().readinto(buffer)
        if at_start and count >= 4:
            buffer[0:4] = b"RF64"
        return count


@contextmanager
def decoder(path: Path) -> Iterator[soundfile.SoundFile]:
    """Open a file for reading, with its channels in their stored order. Any failure raises `InputError`."""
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


def seek(file: soundfile.SoundFile, frame: int) -> None:
    """Move to a frame. libsndfile seeks inexactly in an Ogg file's last page, so that page is decoded."""
    safe = min(frame, max(file.frames - _OGG_PAGE_FRAMES, 0)) if file.format == "OGG" else frame
    file.seek(safe)
    file.read(frame - safe, dtype="float32")
