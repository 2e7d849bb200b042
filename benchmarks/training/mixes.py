"""What `bench train` learns from: 7.1.4 songs or remixes of stems, split by song and turned into latents."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.execution import Workers, successes
from benchmarks.mixer.mix import mixer_digest, open_stems
from benchmarks.mixer.remix import remix
from benchmarks.mixer.stems import find_songs
from benchmarks.mixer.styles import STYLES, VARIED
from benchmarks.run.references import open_references, read_references
from benchmarks.settings import Settings
from immersiveflow.core.audio import Source
from immersiveflow.core.audiocache import samples_digest
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import split_songs
from immersiveflow.core.digest import digest, seed_for
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO, SURROUND_714
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import Mixed, Route, Routed

#: The styles of a model that is trained on remixes.
REMIX_STYLES = (VARIED, *STYLES)
MAX_REMIXES = 100_000
_REMIX_WINDOWS = 1.5  # a remix is longer than a crop, so that crops differ


@dataclass(frozen=True)
class Mix:
    """A 7.1.4 mix that is made only when it is needed.

    Attributes
    ----------
    digest
        A digest of what decides its samples.
    style
        The place of its style in `REMIX_STYLES`, or 0 if that is unknown.
    """

    digest: str
    make: Callable[[], Source]
    style: int = 0


@dataclass(frozen=True)
class Part:
    """One side of the split: the digest and the stereo of each song by name, and the mixes made of them."""

    songs: dict[str, tuple[str, Source]]
    mixes: list[Mix]


def _split(names: list[str], seed: int, data: Path) -> tuple[list[str], list[str]]:
    if len(names) < 2:
        raise InputError(f"{data} holds one song; training needs two or more, because one is held out.")
    return split_songs(names, "train", seed), split_songs(names, "test", seed)


def from_songs(data: Path, settings: Settings, workers: Workers) -> list[Part]:
    """Return the training and the held-out part of a folder of 7.1.4 songs."""
    everything = settings.model_copy(update={"data": data, "split": "all"})
    dataset, problems = read_references(open_references(everything, workers), workers)
    if problems:
        raise InputError("\n".join(["Mend or remove these songs first:", *(p.message for p in problems)]))
    if (layout := dataset.songs[0].file.layout) != SURROUND_714:
        raise InputError(
            f"The songs in {data} are {layout.name}, and a model learns only from 7.1.4. "
            f"To train on stems, give their folder with --remixes N."
        )
    songs = {song.name: song for song in dataset.songs}
    return [
        Part(
            {name: (songs[name].digest, songs[name].stereo) for name in names},
            [Mix(songs[name].digest, partial(getattr, songs[name], "reference")) for name in names],
        )
        for names in _split(list(songs), settings.seed, data)
    ]


def _in_stereo(stem: Source) -> Source:
    ends = stem.layout.names[0], stem.layout.names[-1]
    return Routed(resampled(stem), STEREO, tuple(map(Route, ends, STEREO.names)))


def from_stems(data: Path, count: int, window_s: float, seed: int, workers: Workers) -> list[Part]:
    """Return ``count`` remixes of the training songs, and a twentieth as many of the held-out songs."""
    if not 1 <= count <= MAX_REMIXES:
        raise InputError(f"remixes is {count}; it must be from 1 to {MAX_REMIXES}.")
    songs = {name: open_stems(folder) for name, folder in find_songs(data).items()}
    splits, seconds = _split(list(songs), seed, data), _REMIX_WINDOWS * window_s
    jobs: dict[tuple[str, str], Callable[[Cache], str]] = {
        (song, stem): partial(samples_digest, file) for song in songs for stem, file in songs[song].items()
    }
    read = successes(workers.run("Reading stems", jobs))
    digests = {song: digest({stem: read[song, stem] for stem in songs[song]}) for song in songs}

    def part(names: list[str], count: int) -> Part:
        stems, source = [songs[name] for name in names], digest([digests[name] for name in names])
        mixes = []
        for number in range(count):
            choices = seconds, seed_for(seed, "remix", str(number)), STYLES[number % len(STYLES)]
            identity, style = digest(mixer_digest(), source, choices), REMIX_STYLES.index(choices[-1])
            mixes.append(Mix(identity, partial(remix, stems, *choices), style))
        return Part(
            {name: (digests[name], Mixed(tuple(map(_in_stereo, songs[name].values())))) for name in names},
            mixes,
        )

    return [part(splits[0], count), part(splits[1], -(-count // 20))]
