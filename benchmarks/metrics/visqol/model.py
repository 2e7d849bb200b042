"""Google's support vector regression from band similarities to a mean opinion score."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.metrics.visqol.filterbank import BANDS

_UNRELATED = 0.15  # below this mean similarity the model is outside its training data


@cache
def _model() -> tuple[float, float, NDArray[np.float64], NDArray[np.float64]]:
    head, body = Path(__file__).with_name("libsvm_nu_svr_model.txt").read_text("ascii").split("SV\n")
    settings = dict(line.split() for line in head.splitlines())
    rows = [line.split() for line in body.splitlines()]
    vectors = np.zeros((len(rows), BANDS))
    for vector, row in zip(vectors, rows, strict=True):
        for index, value in (pair.split(":") for pair in row[1:]):
            vector[int(index) - 1] = float(value)
    return (
        float(settings["gamma"]),
        -float(settings["rho"]),
        np.array([float(row[0]) for row in rows]),
        vectors,
    )


def predict_mos(band_similarity: NDArray[np.float64]) -> float:
    """Return the score, from 1 to 5, of 32 similarities with the lowest band first."""
    if band_similarity.mean() < _UNRELATED:
        return 1.0
    gamma, bias, weights, vectors = _model()
    kernel = np.exp(-gamma * ((vectors - band_similarity) ** 2).sum(axis=1))
    return float(np.clip(bias + (weights * kernel).sum(), 1, 5))
