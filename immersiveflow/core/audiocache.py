"""Audio and the cache: digests of a file's samples, and audio that is costly to make."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from immersiveflow.core.audio import Samples, Source, blocks
from immersiveflow.core.audiofile import AudioFile, open_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import core_digest, digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import write_text

_CHECKSUM = "digest"


def audio_digest(source: Source, visit: Callable[[Samples], None] = lambda _: None) -> str:
    """A digest of decoded samples, equal for equal audio in any container or channel order."""
    hashed = hashlib.sha256(f"{source.rate} {source.layout}".encode())
    for block in blocks(source):
        hashed.update(block.data)
        visit(block)
    return hashed.hexdigest()


def samples_digest(file: AudioFile, cache: Cache) -> str:
    """A file's `audio_digest`, remembered while the file is untouched."""
    cache.touch(file.path.parent)
    return cache.about_file(file.stamp, ("digest", file.stored, core_digest()), lambda: audio_digest(file))


def _intact(path: Path, cache: Cache) -> AudioFile | None:
    """The file of an audio entry, unless that is missing or damaged."""
    cache.touch(path.parent)
    if not path.parent.exists():
        return None
    with suppress(InputError, FileNotFoundError):
        file = open_audio(path)
        if samples_digest(file, cache).encode() == path.with_name(_CHECKSUM).read_bytes():
            return file
    cache.reject(path.parent)
    return None


def keep_audio(cache: Cache, key: str, name: str, write: Callable[[Path], object]) -> AudioFile:
    """The cached file ``<name>.wav`` for a key; ``write`` makes it if it is missing or damaged.

    Of two runs that make it at once, both go on with the first one's, so none replaces a file in use.
    """
    path = cache.path("audio", digest(key, name)) / f"{name}.wav"
    if file := _intact(path, cache):
        return file
    cache.require_work()
    with cache.scratch() as folder:
        write(folder / path.name)
        write_text(folder / _CHECKSUM, samples_digest(open_audio(folder / path.name), cache))
        path.parent.parent.mkdir(parents=True, exist_ok=True)
        try:
            folder.rename(path.parent)
        except OSError:
            if not (file := _intact(path, cache)):
                raise
    return file or open_audio(path)
