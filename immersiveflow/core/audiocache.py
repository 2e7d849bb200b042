"""Audio and the cache: digests of a file's samples, and audio that is costly to make."""

import hashlib
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from immersiveflow.core.audio import Samples, Source, blocks
from immersiveflow.core.audiofile import AudioFile, open_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import core_digest
from immersiveflow.core.errors import InputError


def audio_digest(source: Source, visit: Callable[[Samples], None] = lambda _: None) -> str:
    """A digest of decoded samples, equal for equal audio in any container or channel order."""
    hashed = hashlib.sha256(f"{source.rate} {source.layout}".encode())
    for block in blocks(source):
        hashed.update(block.data)
        visit(block)
    return hashed.hexdigest()


def samples_digest(file: AudioFile, cache: Cache) -> str:
    """A file's `audio_digest`, remembered while the file is untouched."""
    return cache.about_file(file.stamp, ("digest", file.stored, core_digest()), lambda: audio_digest(file))


def keep_audio(cache: Cache, key: str, name: str, write: Callable[[Path], object]) -> AudioFile:
    """The cached file ``<name>.wav`` for a key; ``write`` makes it if it is missing or damaged.

    Each attempt has a folder of its own, so no run replaces a file that another is reading.
    """
    if entry := cache.get("audio-index", key):
        with suppress(InputError):
            file = open_audio(cache.path("audio", entry["folder"]) / f"{name}.wav")
            if samples_digest(file, cache) == entry["digest"]:
                return file
    cache.require_work()
    folder = cache.path("audio", secrets.token_hex(16))
    try:
        write(folder / f"{name}.wav")
        file = open_audio(folder / f"{name}.wav")
        cache.put("audio-index", key, {"folder": folder.name, "digest": samples_digest(file, cache)})
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return file
