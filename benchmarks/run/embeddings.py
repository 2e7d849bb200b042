"""The store of embeddings. A signal is known by its samples, so each distinct one is embedded only once."""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.execution import Workers
from benchmarks.execution.resident import Resident
from benchmarks.run.render import Takes
from immersiveflow.core.audio import RATE, Audio, Samples, is_silent, load
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import Clip, Song
from immersiveflow.core.digest import code_digest, core_digest, digest
from immersiveflow.core.errors import BenchError
from immersiveflow.core.metric import Embedder, Embedding

_SIGNALS_A_JOB = 6  # each job reads its clip, which costs as much as one signal in the quickest network


@dataclass(frozen=True, eq=False)
class Excerpt:
    """One clip of a reference or an output: a key that identifies its samples, and how to read them."""

    key: str
    load: Callable[[], Audio]
    frames: int


#: For each signal's digest, an excerpt and a channel where it is found.
Places = Mapping[str, tuple[Excerpt, str]]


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
            clip.stop - clip.start,
        )
        for song in songs
        for clip in song.clips
    }
    outputs: dict[str, dict[Clip, Excerpt]] = {}
    for (system, _), take in takes.items():
        outputs.setdefault(system, {}).update(
            (clip, Excerpt(take.key(clip), partial(take.excerpt, clip), clip.stop - clip.start))
            for clip in take.song.clips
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


def _embed(
    network: Resident[Callable[[Sequence[Samples]], Sequence[Embedding]]],
    fingerprint: str,
    batch: int,
    excerpt: Excerpt,
    channels: Mapping[str, str],
    cache: Cache,
) -> None:
    """Embed and store some channels of one excerpt, which ``channels`` gives by their digests."""
    cache.require_work()
    audio, signals = excerpt.load(), list(channels)
    samples = [audio[channel] for channel in channels.values()]
    if list(map(_signal_digest, samples)) != signals:
        raise BenchError("Its output differs each time it is read. Such a system cannot be `on_demand`.")
    found = (row for at in range(0, len(samples), batch) for row in network.get()(samples[at : at + batch]))
    for signal, embedding in zip(signals, found, strict=True):
        if not np.isfinite(embedding).all():
            raise BenchError("An embedding is not finite. Check the weights, or use --precision float32.")
        np.save(file := io.BytesIO(), embedding, allow_pickle=False)
        cache.put_bytes("embeddings", digest(fingerprint, signal), file.getvalue())


def _missing(fingerprint: str, wanted: Places, cache: Cache) -> dict[Excerpt, list[str]]:
    missing: dict[Excerpt, list[str]] = {}
    for signal, (excerpt, _) in wanted.items():
        if cache.get_bytes("embeddings", digest(fingerprint, signal)) is None:
            missing.setdefault(excerpt, []).append(signal)
    return missing


def missing_audio_s(embedder: Embedder, wanted: Places, cache: Cache) -> float:
    """Return the summed length of the signals that `embed_missing` would embed."""
    missing = _missing(embedder.fingerprint(), wanted, cache)
    return sum(excerpt.frames * len(signals) for excerpt, signals in missing.items()) / RATE


def _groups(missing: Mapping[Excerpt, list[str]], batch: int, workers: int) -> dict[tuple[str, ...], Excerpt]:
    """Share out the signals as jobs, which shrink towards the end so that no worker is left idle."""
    groups, left = {}, sum(map(len, missing.values()))
    for excerpt, signals in missing.items():
        while signals:
            size = max(batch, min(_SIGNALS_A_JOB, left // (2 * workers - 1)))
            group, signals = tuple(signals[:size]), signals[size:]
            groups[group] = excerpt
            left -= len(group)
    return groups


def embed_missing(name: str, embedder: Embedder, wanted: Places, workers: Workers) -> dict[str, BenchError]:
    """Store the embeddings that the cache lacks for the metric ``name``, and return the errors by signal."""
    fingerprint = embedder.fingerprint()
    if not (missing := _missing(fingerprint, wanted, workers.cache)):
        return {}
    threads = not workers.can_send(name, embedder, fingerprint)
    groups = _groups(missing, embedder.batch, workers.at_once(threads))
    with closing(Resident(embedder.loaded)) as network:
        job = partial(_embed, network, fingerprint, embedder.batch)
        jobs = {group: partial(job, of, {s: wanted[s][1] for s in group}) for group, of in groups.items()}
        done = workers.run(f"Embedding for {name}", jobs, threads=threads)
    return {signal: error for group, error in done.items() if error for signal in group}
