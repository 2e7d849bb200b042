"""The best fixed matrix from stereo to a layout, by least squares: an upmixer with no intelligence."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from immersiveflow.core.audio import Audio, Source, blocks
from immersiveflow.core.downmix import downmix
from immersiveflow.core.layout import STEREO, Layout
from immersiveflow.core.routing import Route, Routed

Matrix = NDArray[np.float64]


def moments(reference: Source) -> Matrix:
    """Return how a song's stereo correlates with itself and with each speaker, as ``(2 + speakers, 2)``.

    They are divided by the stereo's energy, so that every song has the same say in a fit.
    """
    total = np.zeros((2 + len(reference.layout), 2))
    for block in blocks(reference):
        stereo = downmix(Audio(block, reference.rate, reference.layout)).read(0, block.shape[1])
        total += np.einsum("cn,sn->cs", np.concatenate([stereo, block]), stereo, dtype=np.float64)
    return total / (np.trace(total[:2]) or 1)


def fitted(songs: Iterable[Matrix]) -> Matrix:
    """Return the gains, ``(speakers, 2)``, with the least squared error on songs given by their `moments`.

    Examples
    --------
    >>> from immersiveflow.core.arrays import as_audio
    >>> fronts = np.pad(np.random.default_rng(0).standard_normal((2, 1000)), ((0, 4), (0, 0)))
    >>> np.allclose(fitted([moments(as_audio(fronts, 48_000))]), np.eye(6, 2))
    True
    """
    total = np.sum(list(songs), axis=0)
    return np.asarray(total[2:] @ np.linalg.pinv(total[:2], rcond=1e-6))  # mono songs make it singular


def through(gains: Matrix, stereo: Source, layout: Layout) -> Source:
    """Return stereo sent to a layout's speakers by ``(speakers, 2)`` gains."""
    routes = (
        Route(STEREO.names[side], layout.names[row], float(gain))
        for (row, side), gain in np.ndenumerate(gains)
    )
    return Routed(stereo, layout, tuple(routes))
