"""Random short remixes of stems: as much varied training material as is wanted, from a few songs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import fft

from benchmarks.mixer.room import room
from benchmarks.mixer.scene import scene
from benchmarks.mixer.stems import Role, role_of
from immersiveflow.core.audio import RATE, Audio, Samples, Source, energy, load
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import MONO, STEREO, SURROUND_714
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import Route

Stems = Mapping[str, Source]

_MAX_STEMS = 8
_SOUNDING_DBFS = -60
_TRIES = 50
_ROOMS = 32  # in each style; a room takes as long to make as the rest of a remix, so rooms are used again
_CENTRED: tuple[Role, ...] = ("vocal", "bass", "drums", "accompaniment")


@cache
def _room(number: int, style: str) -> tuple[Route, ...]:
    """Return a room. Some are drier than the mixer's and some have no reverb, since stereo may have none."""
    wet = {0: 0.0, 1: 0.0, 2: 0.0, 3: 0.2, 4: 0.4}.get(number, 1.0)
    dry = SURROUND_714.names
    return tuple(
        route if route.source in dry else replace(route, taps=np.float32(wet * np.asarray(route.taps)))
        for route in room(number, style)
        if wet or route.source in dry
    )


def _length_s(stems: Stems) -> float:
    return max(stem.frames / stem.rate for stem in stems.values())


def _excerpts(stems: Stems, frames: int, rng: np.random.Generator) -> list[tuple[Role, Samples]]:
    """Return some of the stems that sound at one moment of a song, cut to about ``frames`` samples."""
    length = fft.next_fast_len(round(frames * 2 ** rng.uniform(-0.4, 0.4)), real=True)
    start = round(rng.uniform(0, max(_length_s(stems) * RATE - length, 0)))
    sounding: dict[tuple[Role, int], Samples] = {}
    left = 1 if rng.random() < 0.1 else rng.integers(2, _MAX_STEMS + 1)
    backed = rng.random() < 0.2
    for name in map(str, rng.permutation(sorted(stems))):
        samples, role = resampled(stems[name]).read(start, start + length)[[0, -1]], role_of(name)
        if energy(samples) < samples.size * 10 ** (_SOUNDING_DBFS / 10):
            continue
        # Stems of a kind are often delivered as one, and drums and bass sometimes as a backing track.
        role = "accompaniment" if backed and role in ("drums", "bass") else role
        key = (role, int(role == "instrument" and rng.random() < 0.4))
        sounding[key] = samples + sounding[key] if key in sounding else samples
        if not (left := left - 1):
            break
    total = sum(map(energy, sounding.values()))
    return [(role, part * np.float32(0.03 * (frames / total) ** 0.5)) for (role, _), part in sounding.items()]


def _varied(samples: Samples, role: Role, frames: int, rng: np.random.Generator) -> Audio:
    """Play a stem at the speed that makes it ``frames`` long, with another gain, tone, width and balance."""
    width = 0 if rng.random() < 0.12 else 2 ** rng.uniform(-1.5, 0.7) * rng.choice([-1, 1])
    lean = 0 if rng.random() < (0.8 if role in _CENTRED else 0.4) else rng.normal(0, 0.15)
    image = np.array([[1 + width, 1 - width], [1 - width, 1 + width]]) * [[0.5 + lean / 2], [0.5 - lean / 2]]
    spectrum = fft.rfft(image.astype(np.float32) @ samples)[:, : frames // 2 + 1]
    hz = np.arange(spectrum.shape[1], dtype=np.float32) * RATE / frames
    gains = 10 ** ((rng.normal(0, 4) + rng.normal(0, 3, 7)) / 20)
    tone = np.interp(hz, [40, 120, 350, 1000, 2800, 8000, 20_000], gains).astype(np.float32)
    if rng.random() < 0.2:  # as a lossy encoder or a low sample rate leaves it
        tone *= np.clip((rng.uniform(7000, 17_000) - hz) / 500, 0, 1)
    if width == lean == 0:
        return Audio(fft.irfft(spectrum[:1] * (tone * 2**0.5), frames), RATE, MONO)
    return Audio(fft.irfft(spectrum * tone, frames), RATE, STEREO)


def remix(songs: Sequence[Stems], seconds: float, seed: int, style: str = "spread") -> Audio:
    """Return a random 7.1.4 mix of stems from one of the songs, or from two of them at once.

    Parameters
    ----------
    songs
        Each song's mono or stereo stems by name. A song is drawn in proportion to its length.
    seconds
        The length of the mix.
    seed
        Decides every choice.
    style
        One of `benchmarks.mixer.styles.STYLES`.

    Examples
    --------
    >>> voice = Audio(np.random.default_rng(0).normal(0, 0.1, (2, RATE)), RATE, STEREO)
    >>> remix([{"vocals": voice}], 0.5, seed=0, style="discrete").samples.shape
    (12, 24000)
    """
    rng, frames = np.random.default_rng(seed), round(seconds * RATE)
    lengths = np.array([_length_s(song) for song in songs])
    for _ in range(_TRIES):
        chosen = rng.choice(len(songs), size=1 + (rng.random() < 0.3), p=lengths / lengths.sum())
        if parts := [part for song in chosen for part in _excerpts(songs[song], frames, rng)]:
            stems: dict[str, Source] = {
                f"{role} {number}": _varied(samples, role, frames, rng)
                for number, (role, samples) in enumerate(parts)
            }
            number = int(rng.integers(_ROOMS if len(stems) > 1 else 6))  # a solo is dry half of the time
            return load(scene(stems, seed, _room(number, style), style=style))
    raise InputError(f"The stems are silent, or under {_SOUNDING_DBFS} dBFS, at {_TRIES} random moments.")
