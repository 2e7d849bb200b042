"""The built-in music: excerpts of four songs by Sectoid, mixed to 7.1.4 on first use."""

from functools import partial
from pathlib import Path

from benchmarks.execution import Workers, successes
from benchmarks.mixer.mix import mix_song, mixer_digest, open_stems
from benchmarks.mixer.stems import find_songs
from immersiveflow.core.audiocache import keep_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import digest, file_digest

STEMS = Path(__file__).with_name("stems")
SYSTEMS = ("immersiveflow-mask", "stereo", "passive", "avendano-jot", "kraft-zoelzer")


def _reference(name: str, folder: Path, cache: Cache) -> Path:
    stems = open_stems(folder, cache)
    key = digest(mixer_digest(), name, {stem: file_digest(file.path) for stem, file in stems.items()})
    return keep_audio(cache, key, name, lambda path: mix_song(stems, path, 0, cache)).path


def demo_references(workers: Workers) -> list[Path]:
    """Return the demo's 7.1.4 files, which are mixed into the cache if they are not there."""
    jobs = {name: partial(_reference, name, folder) for name, folder in find_songs(STEMS).items()}
    return list(successes(workers.run("Mixing the demo", jobs)).values())
