"""MAUVE audio divergence (Huang et al., 2025) on MERT-v1-330M, for each loudspeaker's set of clips.

Range 0 to 5.504, lower is better. At the ceiling the sets share no cluster: the value is marked ``saturated``
and cannot be ranked. It depends on level, unless the model's preprocessor file asks for normalised audio.
Silent clips belong to their set like any other. One seed of the clustering is noisy, so the value is a mean.
"""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.metrics.embedders import Pretrained, Runtime, compare_sets
from benchmarks.metrics.mauve import AUTHORS_SEED, Matrix, area, mauve, principal_components
from immersiveflow.core.arrays import AudioLike
from immersiveflow.core.digest import code_digest
from immersiveflow.core.metric import BySong, Embedding, Quantity, SetValue, Status

SEEDS = range(AUTHORS_SEED, AUTHORS_SEED + 32)
CEILING = -float(np.log(area(np.array([1.0, 0.0]), np.array([0.0, 1.0]))))


def in_order(embeddings: Iterable[Embedding]) -> Matrix:
    """Return the rows sorted by their values, so that the order and names of files change nothing."""
    rows = np.concatenate(list(embeddings), dtype=np.float64)
    return rows[np.lexsort(rows.T[::-1])]


def mad_by_seed(
    reference: Iterable[Embedding], estimate: Iterable[Embedding], seeds: Iterable[int]
) -> Matrix:
    """Return the MAD of two sets of embeddings for each seed of the clustering."""
    ours = in_order(reference)
    points = principal_components(np.concatenate([ours, in_order(estimate)]))
    return np.abs(np.log([mauve(points, len(ours), seed) for seed in seeds]))


def _status(value: float) -> Status:
    return "saturated" if value > CEILING - 1e-9 else "ok"


class Mad:
    """MAD as a `SetMetric`."""

    quantities = (
        Quantity("mad", "MAD-MERT", higher_is_better=False, enough_clips=100),
        Quantity("mad_sd", "MAD, SD of seeds", higher_is_better=None),
        Quantity("mad_single_seed", f"MAD, seed {AUTHORS_SEED}", higher_is_better=None),
    )

    def __init__(self, runtime: Runtime) -> None:
        self.embedder = Pretrained("mert-330m", runtime)

    def caveats(self) -> list[str]:
        """Return what a report must say about how it was computed."""
        return self.embedder.caveats()

    def fingerprint(self) -> str:
        """Return the number of seeds, a digest of the code, and the embedder's fingerprint."""
        code = code_digest(__file__, Path(__file__).with_name("mauve.py"))
        return f"MAD, mean of {len(SEEDS)} seeds, code {code}; {self.embedder.fingerprint()}"

    @staticmethod
    def compare(channel: str, reference: BySong, estimate: BySong) -> list[SetValue]:
        """Return the mean over seeds, its standard deviation, and the authors' single seed."""
        values = mad_by_seed(chain(*reference), chain(*estimate), SEEDS)
        mean, single = float(values.mean()), float(values[0])
        return [
            SetValue("mad", channel, mean, _status(mean)),
            SetValue("mad_sd", channel, float(values.std(ddof=1))),
            SetValue("mad_single_seed", channel, single, _status(single)),
        ]


def mad(
    reference: Iterable[AudioLike],
    estimate: Iterable[AudioLike],
    rate: int | None = None,
    runtime: Runtime | None = None,
) -> Any:
    """Return the MAUVE audio divergence between two sets of clips, for each channel.

    Parameters
    ----------
    reference, estimate
        Two sets of clips, usually of 10 s. A clip is an array or tensor of ``(channels, samples)`` or
        ``(samples,)``, or `Audio`. The value means little with fewer than 100 clips in each.
    rate
        In Hz. Arrays need it.
    runtime
        The folder of weights, the device and the precision. By default weights come from the hub.

    Returns
    -------
    float or array
        One value for each channel; a float for flat mono arrays.

    Examples
    --------
    >>> mad(references, upmixes, rate=48_000).shape  # doctest: +SKIP
    (12,)
    """

    def distance(ours: list[Embedding], theirs: list[Embedding]) -> float:
        return float(mad_by_seed(ours, theirs, SEEDS).mean())

    return compare_sets(Mad(runtime or Runtime()).embedder, distance, reference, estimate, rate)
