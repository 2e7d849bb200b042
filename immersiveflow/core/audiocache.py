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
from immersiveflow.core.files import move, write_text

_CHECKSUM = "digest"


def audio_digest(source: Source, visit: Callable[[Samples], None] = lambda _: None) -> str:
    """Return a digest of decoded samples, the same in any container or channel order."""
    hashed = hashlib.sha256(f"{source.rate} {source.layout}".encode())
    for block in blocks(source):
        hashed.update(block.data)
        visit(block)
    return hashed.hexdigest()


def samples_digest(file: AudioFile, cache: Cache) -> str:
    """Return a file's `audio_digest`, which is remembered while the file is untouched."""
    cache.touch(file.path.parent)
    return cache.about_file(file.stamp, ("digest", file.stored, core_digest()), lambda: audio_digest(file))


def _intact(path: Path, cache: Cache) -> AudioFile | None:
    """Return the file of an audio entry, unless that is missing or damaged."""
    cache.touch(path.parent)
    if not path.parent.exists():
        return None
    with suppress(InputError, FileNotFoundError):
        file = open_audio(path)
        if samples_digest(file, cache).encode() == path.with_name(_CHECKSUM).read_bytes():
            return file
    cache.reject(path.parent)
    return None


def keep_audio(cache: Cache, key: str | None, name: str, write: Callable[[Path], object]) -> AudioFile:
    """Return the cached file ``<name>.wav`` for a key, which ``write`` makes if it is missing or damaged.

    Without a key the file is always made, and is then kept under the digest of its samples. Of two runs
    that make one file at once, both go on with the first one's, so neither replaces a file in use.
    """

    def place(key: str) -> Path:
        return cache.path("audio", digest(key, name)) / f"{name}.wav"

    if key is not None and (file := _intact(place(key), cache)):
        return file
    cache.require_work()
    with cache.scratch() as folder:
        write(folder / f"{name}.wav")
        samples = samples_digest(open_audio(folder / f"{name}.wav"), cache)
        write_text(folder / _CHECKSUM, samples)
        path = place(key or samples)
        if file := _intact(path, cache):
            return file
        path.parent.parent.mkdir(parents=True, exist_ok=True)
        try:
            move(folder, path.parent)
        except OSError:
            if not (file := _intact(path, cache)):
                raise
    return file or open_audio(path)
