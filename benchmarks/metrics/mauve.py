"""MAUVE (Pillutla et al., 2021) between two sets of vectors, with its authors' default settings.

Both sets are clustered together, and the area under the divergence curve of their two histograms is taken.
The k-means draws its random numbers as faiss does, so that one seed gives the published tool's value.
"""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

#: The seed that the published tool uses unless told otherwise.
AUTHORS_SEED = 25
_VARIANCE_KEPT = 0.9
_RESTARTS, _ITERATIONS = 5, 500
_SCALE = 5
_WEIGHTS = np.linspace(1e-6, 1 - 1e-6, 25)[:, None]


def principal_components(vectors: Matrix) -> Matrix:
    """Vectors at unit length, on the fewest principal axes that keep 90% of their variance."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    centred = vectors / np.where(lengths, lengths, 1)
    centred -= centred.mean(axis=0)
    _, values, axes = np.linalg.svd(centred, full_matrices=False)
    axes = axes[: 1 + np.argmax(np.cumsum(values**2) >= _VARIANCE_KEPT * np.sum(values**2))]
    axes *= np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1))
    # Projected once each, equal vectors stay exactly equal.
    distinct, which = np.unique(centred, axis=0, return_inverse=True)
    return np.asarray((distinct @ axes.T)[which])


def _mersenne(seed: int) -> np.random.RandomState:
    return np.random.RandomState(seed % 2**32)


def _refill_empty(centres: Matrix, sizes: Matrix, points: int) -> None:
    """Give each empty cluster half of another, chosen at random by size."""
    random, nudge = _mersenne(1234), np.resize([1, -1], centres.shape[1]) / 1024
    for empty in np.flatnonzero(sizes == 0):
        donor = 0
        while random.randint(2**32, dtype=np.uint32) / 2**32 >= (sizes[donor] - 1) / (points - len(sizes)):
            donor = (donor + 1) % len(sizes)
        centres[empty], centres[donor] = centres[donor] * (1 + nudge), centres[donor] * (1 - nudge)
        sizes[empty] = sizes[donor] = sizes[donor] / 2


def _lloyd(points: Matrix, count: int, seed: int) -> tuple[float, NDArray[np.intp]]:
    """One k-means from seeded points: its squared error up to a constant, and each point's cluster."""
    order = np.arange(len(points))
    for index, draw in enumerate(_mersenne(seed).randint(2**32, size=count, dtype=np.uint32)):
        other = index + int(draw) % (len(points) - index)
        order[[index, other]] = order[[other, index]]
    centres, error = points[order[:count]], np.inf
    for _ in range(_ITERATIONS):
        distances = np.square(centres).sum(axis=1) - 2 * points @ centres.T
        labels, previous, error = distances.argmin(axis=1), error, distances.min(axis=1).sum()
        if error == previous or len(points) == count:
            break
        members = (labels == np.arange(count)[:, None]).astype(np.float64)
        sizes = members.sum(axis=1)
        centres = members @ points / np.maximum(sizes, 1)[:, None]
        if not sizes.all():
            _refill_empty(centres, sizes, len(points))
    return float(error), labels


def area(p: Matrix, q: Matrix) -> float:
    """MAUVE of two histograms: 1 when they are equal, and 0.00407 when they share no bin."""
    mixtures = _WEIGHTS * p + (1 - _WEIGHTS) * q

    def closeness(histogram: Matrix) -> Matrix:
        used = histogram > 0
        return np.asarray(
            np.exp(-_SCALE * (histogram[used] * np.log(histogram[used] / mixtures[:, used])).sum(axis=1))
        )

    # In the order of the weights. Sorting by coordinate, as the published tool does, breaks on ties.
    return min(float(np.trapezoid([1, *closeness(q), 0], [0, *closeness(p), 1])), 1.0)


def mauve(points: Matrix, references: int, seed: int) -> float:
    """MAUVE of `principal_components` whose first ``references`` rows are the reference set."""
    count = max(2, round(min(references, len(points) - references) / 10))
    if not np.ptp(points, axis=0).any():
        return 1.0
    runs = (_lloyd(points, count, seed + 3 + 15_486_557 * restart) for restart in range(_RESTARTS))
    _, labels = min(runs, key=lambda run: run[0])
    q, p = (np.bincount(part, minlength=count) / len(part) for part in np.split(labels, [references]))
    return area(p, q)
