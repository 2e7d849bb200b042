"""The research sets whose files' names do not say what they hold: MUSDB18, MedleyDB, MoisesDB and Slakh."""

import json
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from immersiveflow.core.audiocache import keep_audio
from immersiveflow.core.audiofile import MAX_DURATION_S, AudioFile
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import digest, file_digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.songfiles import is_audio

# MUSDB18's audio streams. The first, number 0, is the mixture.
_STREAMS = {"bass": 2, "drums": 1, "other": 3, "vocals": 4}


def is_stem_file(path: Path) -> bool:
    """Return whether a path is one file that holds a whole song's stems, as MUSDB18's do."""
    named = path.name.lower().endswith((".stem.mp4", ".stem.m4a"))
    return named and not path.name.startswith(".") and path.is_file()


def _decode(path: Path, stream: int, out: Path) -> None:
    if not shutil.which("ffmpeg"):
        raise InputError(f"{path} is read with ffmpeg, which is not on the PATH. Install it.")
    command = [
        *(
            "ffmpeg",
            "-nostdin",
            "-loglevel",
            "error",
            "-xerror",
            "-f",
            "mov",
            "-i",
            f"file:{path.absolute()}",
        ),
        *("-map", f"0:a:{stream}", "-t", str(MAX_DURATION_S + 1), "-c:a", "pcm_f32le", f"file:{out}"),
    ]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0]
        raise InputError(
            f"{path} cannot be decoded; expected five audio streams, as in MUSDB18. ffmpeg says: {reason}"
        )


def decoded_stems(path: Path, cache: Cache) -> dict[str, AudioFile]:
    """Return the four stems of a ``.stem.mp4`` file, which ffmpeg decodes into the cache."""
    key = digest("stem file", file_digest(path))
    return {name: keep_audio(cache, key, name, partial(_decode, path, at)) for name, at in _STREAMS.items()}


def _described(
    path: Path, parse: Callable[[str], Any], labels: Callable[[Any], dict[str, str]]
) -> dict[str, str]:
    """Return the instrument that a description gives each file, under the file's name less its ending."""
    if not path.is_file():
        return {}
    try:
        return labels(parse(path.read_text(encoding="utf-8"))["stems"])
    except (ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError) as error:
        raise InputError(
            f"{path} does not list stems as its data set does ({error!r}). Restore it, or remove it."
        ) from error


def _medleydb(stems: Any) -> dict[str, str]:
    return {Path(stem["filename"]).stem: str(stem["instrument"]) for stem in stems.values()}


def _moisesdb(stems: Any) -> dict[str, str]:
    return {
        track["id"]: f"{stem['stemName']} {track['trackType']}" for stem in stems for track in stem["tracks"]
    }


def _slakh(stems: Any) -> dict[str, str]:
    return {name: str(stem["inst_class"]) for name, stem in stems.items()}


def _audio(song: Path, pattern: str) -> list[Path]:
    return sorted(filter(is_audio, song.glob(pattern)))


def described_stems(song: Path) -> dict[str, Path]:
    """Return the stems of a song from MedleyDB, MoisesDB or Slakh, each named with its instrument.

    The result is empty for a folder that is laid out in any other way.
    """
    if files := _audio(song, "*_STEMS/*_STEM_[0-9][0-9].*"):
        description = song / f"{files[0].parent.name.removesuffix('_STEMS')}_METADATA.yaml"
        labels, short = _described(description, yaml.safe_load, _medleydb), slice(-len("STEM_01"), None)
    elif (song / "metadata.yaml").is_file() and (files := _audio(song, "stems/S[0-9][0-9].*")):
        labels, short = _described(song / "metadata.yaml", yaml.safe_load, _slakh), slice(None)
    elif (song / "data.json").is_file() and (files := _audio(song, "*/*-*-*-*-*")):
        labels, short = _described(song / "data.json", json.loads, _moisesdb), slice(None)
    else:
        return {}
    return {f"{file.stem[short]} {labels.get(file.stem, '')}".strip(): file for file in files}
