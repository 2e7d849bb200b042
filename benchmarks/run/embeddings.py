"""The store of embeddings. A signal is known by its samples, so each distinct one is embedded only once."""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from benchmarks.execution import Workers, attempt
from benchmarks.run.render import Takes
from immersiveflow.core.audio import Audio, Samples, is_silent, load
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip, Song
from immersiveflow.core.digest import code_digest, core_digest, digest
from immersiveflow.core.errors import BenchError
from immersiveflow.core.metric import Embedder, Embedding


@dataclass(frozen=True, eq=False)
class Excerpt:
    """One clip of a reference or an output: a key that identifies its samples, and how to read them."""

    key: str
    load: Callable[[], Audio]


class Signal(NamedTuple):
    """One channel of an excerpt."""

    digest: str
    silent: bool


def excerpts(
    songs: Sequence[Song], takes: Takes
) -> tuple[dict[Clip, Excerpt], dict[str, dict[Clip, Excerpt]]]:
    """Return the clips of the songs themselves, and those of each system."""
    references = {
        clip: Excerpt(
            digest(core_digest(), song.digest, clip.start, clip.stop),
            partial(load, song.reference, clip.start, clip.stop),
        )
        for song in songs
        for clip in song.clips
    }
    outputs: dict[str, dict[Clip, Excerpt]] = {}
    for (system, _), take in takes.items():
        outputs.setdefault(system, {}).update(
            (clip, Excerpt(take.key(clip), partial(take.excerpt, clip))) for clip in take.song.clips
        )
    return references, outputs


def _signal_digest(samples: Samples) -> str:
    return hashlib.sha256((samples + np.float32(0)).data).hexdigest()  # adding zero makes -0.0 equal 0.0


def _signals(excerpt: Excerpt, cache: Cache) -> dict[str, Signal]:
    def read() -> dict[str, Signal]:
        audio = excerpt.load()
        return {
            name: Signal(_signal_digest(audio[name]), is_silent(audio[name])) for name in audio.layout.names
        }

    stored = cache.keep("signals", digest(code_digest(__file__), excerpt.key), read)
    return {name: Signal(*signal) for name, signal in stored.items()}


def index(some: Iterable[Excerpt], workers: Workers) -> dict[Excerpt, dict[str, Signal] | BenchError]:
    """Return the digest of each channel of each excerpt, and whether it is silent."""
    return workers.run("Indexing", {excerpt: partial(_signals, excerpt) for excerpt in some})


def embeddings(cache: Cache, embedder: str, signals: Iterable[str]) -> Iterator[Embedding]:
    """Yield stored embeddings, one at a time, by the embedder's fingerprint and the signals' digests."""
    for signal in signals:
        content = cache.get_bytes("embeddings", digest(embedder, signal))
        if content is None:
            raise BenchError(
                "An embedding vanished from the cache during the run. Run the same command again."
            )
        yield np.load(io.BytesIO(content), allow_pickle=False)


def embed_missing(
    embedder: Embedder, wanted: Mapping[str, tuple[Excerpt, str]], step: str, workers: Workers
) -> dict[str, BenchError]:
    """Store the embeddings that the cache lacks, and return the errors by signal.

    ``wanted`` gives, for each signal's digest, an excerpt and a channel where it is found.
    """
    fingerprint = embedder.fingerprint()
    missing: dict[Excerpt, list[str]] = {}
    for signal, (excerpt, _) in wanted.items():
        if workers.cache.get_bytes("embeddings", digest(fingerprint, signal)) is None:
            missing.setdefault(excerpt, []).append(signal)
    if not missing:
        return {}
    audio_of = lru_cache(2)(lambda excerpt: excerpt.load())

    def store(
        embed: Callable[..., Sequence[Embedding]], excerpt: Excerpt, signals: Sequence[str], cache: Cache
    ) -> None:
        cache.require_work()
        samples = [audio_of(excerpt)[wanted[signal][1]].copy() for signal in signals]
        if list(map(_signal_digest, samples)) != list(signals):
            raise BenchError("Its output differs each time it is read. Such a system cannot be `on_demand`.")
        for signal, embedding in zip(signals, embed(samples), strict=True):
            if not np.isfinite(embedding).all():
                raise BenchError("An embedding is not finite. Check the weights, or use --precision float32.")
            np.save(file := io.BytesIO(), embedding, allow_pickle=False)
            cache.put_bytes("embeddings", digest(fingerprint, signal), file.getvalue())

    batches = {
        tuple(signals[at : at + embedder.batch]): excerpt
        for excerpt, signals in missing.items()
        for at in range(0, len(signals), embedder.batch)
    }
    with ExitStack() as stack:
        embed = attempt(lambda embedder: stack.enter_context(embedder.loaded()), embedder)
        if isinstance(embed, BenchError):
            return dict.fromkeys(chain(*batches), embed)
        done = workers.run(
            step, {batch: partial(store, embed, of, batch) for batch, of in batches.items()}, threads=True
        )
    return {signal: error for batch, error in done.items() if error for signal in batch}
