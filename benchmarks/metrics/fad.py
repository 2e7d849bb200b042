"""Fréchet audio distance (Kilgour et al., 2019) as fadtk computes it, for each loudspeaker's set of clips.

From 0 upwards, lower is better. It is biased upwards in small sets, so compare it only at equal size. On
CLAP it depends on level. Silent clips belong to their set like any other.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.metrics.embedders import Pretrained, Runtime, compare_sets
from immersiveflow.core.arrays import AudioLike
from immersiveflow.core.digest import code_digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.metric import BySong, Embedding, Quantity, SetValue
from immersiveflow.core.statistics import MIN_SONGS

Matrix = NDArray[np.float64]

EMBEDDERS = ("clap-laion-audio", "clap-laion-music", "w2v2-base")
_ROWS_HELD = 8192


def _triangle(parts: list[Matrix]) -> Matrix:
    return np.asarray(np.linalg.qr(np.concatenate(parts), mode="r"))


@dataclass(frozen=True)
class Gaussian:
    """A set of rows, held as the QR triangle of those rows behind a column of ones.

    Its first row gives the mean, and the rest is a square root of the scatter matrix. Memory does not grow
    with the set, and a singular covariance needs no special care.
    """

    triangle: Matrix
    rows: int

    @classmethod
    def of(cls, embeddings: Iterable[Embedding]) -> "Gaussian":
        """Pool clips' rows. As in fadtk, each clip's mean is rounded to the precision of its rows."""
        parts: list[Matrix] = []
        rows = 0
        for embedding in embeddings:
            exact = embedding.astype(np.float64)
            parts.append(np.insert(exact - exact.mean(axis=0) + embedding.mean(axis=0), 0, 1, axis=1))
            rows += len(exact)
            if sum(map(len, parts)) > _ROWS_HELD:
                parts = [_triangle(parts)]
        return cls(_triangle(parts), rows)

    def __add__(self, other: "Gaussian") -> "Gaussian":
        return Gaussian(_triangle([self.triangle, other.triangle]), self.rows + other.rows)

    def distance(self, other: "Gaussian") -> float:
        """Return the squared Fréchet distance, with covariances divided by ``rows - 1``."""
        if min(self.rows, other.rows) < 2:
            raise InputError("FAD needs more than 1 s of audio on each side.")
        if np.array_equal(self.triangle, other.triangle):
            return 0.0
        means = [each.triangle[0, 1:] / each.triangle[0, 0] for each in (self, other)]
        ours, theirs = (each.triangle[1:, 1:] / np.sqrt(each.rows - 1) for each in (self, other))
        shared = np.linalg.svd(ours @ theirs.T, compute_uv=False).sum()
        spread = np.square(ours).sum() + np.square(theirs).sum() - 2 * shared
        return float(np.square(means[0] - means[1]).sum() + max(spread, 0))  # rounding alone can pass zero


def frechet_distance(reference: Iterable[Embedding], estimate: Iterable[Embedding]) -> float:
    """Return the FAD of two sets of embeddings, each clip's being ``(rows, features)``.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(20, 10, 4))
    >>> round(frechet_distance(rows, rows + 0.5), 6)
    1.0
    """
    return Gaussian.of(reference).distance(Gaussian.of(estimate))


def _pooled(songs: BySong) -> Iterator[Gaussian]:
    """Yield the whole set and then, given enough songs, the set without each. Each song is read once."""
    parts = list(map(Gaussian.of, songs))
    after = list(accumulate(reversed(parts)))[::-1]
    yield after[0]
    if len(parts) >= MIN_SONGS:
        yield after[1]
        for before, rest in zip_longest(accumulate(parts[:-1]), after[2:]):
            yield before + rest if rest else before


def _compare(name: str, channel: str, reference: BySong, estimate: BySong) -> list[SetValue]:
    value, *without = map(Gaussian.distance, _pooled(reference), _pooled(estimate))
    return [SetValue(name, channel, value, without=without)]


class Fad:
    """FAD as a `SetMetric`, named ``fad`` or ``fad:<embedder>``."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        embedder = name.partition(":")[2] or EMBEDDERS[0]
        label = "FAD-CLAP" if name == "fad" else name
        self.embedder = Pretrained(embedder, runtime, stored_as="float16")
        self.quantities = (Quantity(name, label, higher_is_better=False, enough_clips=100, lowest=0),)
        self.compare = partial(_compare, name)

    def caveats(self) -> list[str]:
        """Return what a report must say about how it was computed."""
        return self.embedder.caveats()

    def fingerprint(self) -> str:
        """Return a digest of the code, and the embedder's fingerprint."""
        name = self.quantities[0].name
        return f"{name} with fadtk's windows, code {code_digest(__file__)}; {self.embedder.fingerprint()}"


def fad(
    reference: Iterable[AudioLike],
    estimate: Iterable[AudioLike],
    rate: int | None = None,
    runtime: Runtime | None = None,
    embedder: str = EMBEDDERS[0],
) -> Any:
    """Return the Fréchet audio distance between two sets of clips, for each channel.

    Parameters
    ----------
    reference, estimate
        Two sets of clips, usually of 10 s. A clip is an array or tensor of ``(channels, samples)`` or
        ``(samples,)``, or `Audio`. The value means little with fewer than 100 clips in each.
    rate
        In Hz. Arrays need it.
    runtime
        The folder of weights, the device and the precision. By default weights come from the hub.
    embedder
        One of `EMBEDDERS`.

    Returns
    -------
    float or array
        One value for each channel; a float for flat mono arrays.

    Examples
    --------
    >>> fad(references, upmixes, rate=48_000, embedder="w2v2-base").shape  # doctest: +SKIP
    (12,)
    """
    if embedder not in EMBEDDERS:
        raise InputError(f"There is no embedder {embedder!r}. Choose from {', '.join(EMBEDDERS)}.")
    metric = Fad(f"fad:{embedder}", runtime or Runtime())
    return compare_sets(metric.embedder, frechet_distance, reference, estimate, rate)
