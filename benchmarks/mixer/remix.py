"""Random short remixes of stems: as much varied training material as is wanted, from a few songs."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np
from scipy import fft

from benchmarks.mixer.scene import room, scene
from benchmarks.mixer.stems import Role, role_of
from immersiveflow.core.audio import RATE, Audio, Samples, Source, energy, load
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO
from immersiveflow.core.resample import resampled

Stems = Mapping[str, Source]

_MAX_STEMS = 8
_SOUNDING_DBFS = -60
_TRIES = 50
_ROOMS = 32  # a room takes as long to make as the rest of a remix, so rooms are used again
_room = cache(room)


def _excerpts(stems: Stems, frames: int, rng: np.random.Generator) -> Iterator[tuple[Role, Samples]]:
    """Some of the stems that sound at one moment of a song, sped up or slowed down together."""
    speed = rng.integers(80, 126) / 100
    start_s = rng.uniform(0, max(max(s.frames / s.rate for s in stems.values()) - speed * frames / RATE, 0))
    sounding: dict[tuple[Role, int], Audio] = {}
    left, backed = rng.integers(2, _MAX_STEMS + 1), rng.random() < 0.15
    for name in map(str, rng.permutation(sorted(stems))):
        stem, role = stems[name], role_of(name)
        start = round(start_s * stem.rate)
        samples = stem.read(start, start + round(speed * frames / RATE * stem.rate))
        if energy(samples) < samples.size * 10 ** (_SOUNDING_DBFS / 10):
            continue
        # Stems of a kind are often delivered as one, and drums and bass sometimes as a backing track.
        role = "accompaniment" if backed and role in ("drums", "bass") else role
        key = (role, int(rng.random() < 0.3))
        piece = load(resampled(Audio(samples[[0, -1]], round(speed * stem.rate), STEREO)), 0, frames)
        sounding[key] = (
            Audio(piece.samples + sounding[key].samples, RATE, STEREO) if key in sounding else piece
        )
        if not (left := left - 1):
            break
    total = sum(energy(piece.samples) for piece in sounding.values())
    return (
        (role, piece.samples * np.float32(0.03 * (frames / total) ** 0.5))
        for (role, _), piece in sounding.items()
    )


def _coloured(samples: Samples, rng: np.random.Generator) -> Audio:
    """A stem with another gain, tone, width and balance, and perhaps mirrored."""
    frames = samples.shape[1]
    octaves = np.log2(fft.rfftfreq(frames, 1 / RATE) / 40 + 1)
    gain_db = rng.normal(0, 4) + np.interp(octaves, np.linspace(0, octaves[-1], 7), rng.normal(0, 3, 7))
    width, lean = 2 ** rng.uniform(-2, 0.7) * rng.choice([-1, 1]), rng.normal(0, 0.12)
    image = np.array([[1 + width, 1 - width], [1 - width, 1 + width]]) * [[0.5 + lean / 2], [0.5 - lean / 2]]
    spectrum = fft.rfft(image.astype(np.float32) @ samples) * (10 ** (gain_db / 20)).astype(np.float32)
    return Audio(fft.irfft(spectrum, frames), RATE, STEREO)


def remix(songs: Sequence[Stems], seconds: float, seed: int) -> Audio:
    """A 7.1.4 mix of stems from one of the songs, or from two of them at once."""
    rng, frames = np.random.default_rng(seed), round(seconds * RATE)
    for _ in range(_TRIES):
        chosen = rng.integers(len(songs), size=1 + (rng.random() < 0.3))
        if parts := [part for song in chosen for part in _excerpts(songs[song], frames, rng)]:
            stems: dict[str, Source] = {
                f"{role} {number}": _coloured(samples, rng) for number, (role, samples) in enumerate(parts)
            }
            return load(scene(stems, seed, _room(seed % _ROOMS)))
    raise InputError(f"The stems are silent, or under {_SOUNDING_DBFS} dBFS, at {_TRIES} random moments.")
