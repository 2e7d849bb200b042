"""The spatial values, each from the reference's scene and the output's.

Means run over the tiles in which the reference is active, with equal weight, so that the bass does not decide
everything. The LFE has no direction and is in no total.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from benchmarks.metrics.spatial import MAX_SNR_DB
from benchmarks.metrics.spatial.scene import EDGES_HZ, Floats, Scene
from immersiveflow.core.audio import energy
from immersiveflow.core.layout import SURROUND_714

_LFE = SURROUND_714.index("LFE")
_MAINS = np.arange(len(SURROUND_714)) != _LFE
_AZIMUTH, _ELEVATION = np.radians([(s.azimuth_deg, s.elevation_deg) for s in SURROUND_714.speakers]).T[
    :, _MAINS
]
_DIRECTIONS = np.stack(
    [np.cos(_AZIMUTH) * np.cos(_ELEVATION), np.sin(_AZIMUTH) * np.cos(_ELEVATION), np.sin(_ELEVATION)], axis=1
)
_ACTIVE = 1e-5  # 50 dB below the loudest tile
_SHARE_FLOOR = 1e-4  # -40 dB
_EAR_FLOOR = 1e-4
_ILD_HZ, _IACC_HZ = (500, 16_000), (250, 4000)


def _ratio(above: Floats, below: Floats) -> Floats:
    """A quotient that is zero where there is nothing to divide by."""
    return np.asarray(above / np.where(below > 0, below, np.inf))


def _mean(values: Floats, weights: Floats | NDArray[np.bool_]) -> float:
    return float(_ratio((values * weights).sum(), weights.sum()))


def _total(scene: Scene) -> Floats:
    return np.asarray(scene.power[..., _MAINS].sum(axis=-1))


def _active(reference: Scene, band_hz: tuple[int, int] = (0, 24_000)) -> NDArray[np.bool_]:
    total = _total(reference)
    return np.asarray(
        (total > _ACTIVE * total.max()) & (EDGES_HZ[:-1] >= band_hz[0]) & (EDGES_HZ[1:] <= band_hz[1])
    )


def _shares(scene: Scene) -> Floats:
    return _ratio(scene.power, _total(scene)[..., None])


def energy_error_db(reference: Scene, output: Scene) -> dict[str, float]:
    """Each speaker's mean absolute error in its share of a tile's energy."""
    errors = np.abs(10 * np.log10((_shares(output) + _SHARE_FLOOR) / (_shares(reference) + _SHARE_FLOOR)))
    return {name: _mean(errors[..., row], _active(reference)) for row, name in enumerate(SURROUND_714.names)}


def coherence_error(reference: Scene, output: Scene) -> float:
    """The mean absolute error of the signed coherence of each pair of speakers, band by band."""

    def coherence(scene: Scene) -> tuple[Floats, Floats]:
        cross = scene.cross.sum(axis=0)[:, _MAINS][:, :, _MAINS]
        amplitude = np.sqrt(cross.diagonal(axis1=1, axis2=2))
        both = amplitude[:, :, None] * amplitude[:, None, :]
        return _ratio(cross, both), np.triu(both, 1)

    (ours, weights), (theirs, _) = coherence(reference), coherence(output)
    weights = _ratio(weights, weights.sum(axis=(1, 2), keepdims=True))
    return _mean(np.abs(theirs - ours), weights * _active(reference).max(axis=0)[:, None, None])


def _energy_vectors(scene: Scene) -> Floats:
    """Gerzon's energy vector of each tile."""
    return np.asarray(_shares(scene)[..., _MAINS] @ _DIRECTIONS)


def _angle_deg(one: Floats, other: Floats) -> Floats:
    """The angle between vectors; 90 degrees, as if by chance, where only one of them exists."""
    angle = np.degrees(np.arctan2(np.linalg.norm(np.cross(one, other), axis=-1), (one * other).sum(axis=-1)))
    return np.where(one.any(axis=-1) == other.any(axis=-1), angle, 90.0)


def direction_error_deg(reference: Scene, output: Scene) -> float:
    """The mean angle between the energy vectors, weighted by how definite the reference's direction is."""
    ours = _energy_vectors(reference)
    return _mean(
        _angle_deg(ours, _energy_vectors(output)), _active(reference) * np.linalg.norm(ours, axis=-1)
    )


def stability_error_deg(reference: Scene, output: Scene) -> float:
    """By how much the energy vector's mean step from one tile to the next differs, band by band."""
    active = _active(reference)
    steps = active[1:] & active[:-1]
    ours, theirs = (_angle_deg(v[1:], v[:-1]) for v in map(_energy_vectors, (reference, output)))
    return float(_ratio(np.abs(((theirs - ours) * steps).sum(axis=0)).sum(), steps.sum()))


def ild_error_db(reference: Scene, output: Scene) -> float:
    """The mean absolute error of the level difference between the ears."""

    def ild_db(scene: Scene) -> Floats:
        left, right = np.moveaxis(
            _ratio(scene.ears, scene.ears.sum(axis=-1, keepdims=True)) + _EAR_FLOOR, -1, 0
        )
        return np.asarray(10 * np.log10(left / right))

    return _mean(np.abs(ild_db(output) - ild_db(reference)), _active(reference, _ILD_HZ))


def iacc_error(reference: Scene, output: Scene) -> float:
    """The mean absolute error of the interaural cross-correlation coefficient."""
    ours, theirs = (
        _ratio(scene.interaural, np.sqrt(scene.ears.prod(axis=-1))) for scene in (reference, output)
    )
    return _mean(np.abs(theirs - ours), _active(reference, _IACC_HZ))


def downmix_snr_db(reference: Scene, output: Scene) -> float:
    """The stereo input's energy over that of the fold-down's difference from it. A wrong gain counts."""
    signal, noise = energy(reference.stereo), energy(output.stereo - reference.stereo)
    limit = 10 ** (MAX_SNR_DB / 10)
    return float(10 * np.log10(np.clip(signal / noise, 1 / limit, limit))) if noise else MAX_SNR_DB


def lfe_leak_percent(reference: Scene, output: Scene) -> float:
    """By how many points the share of the LFE's energy above 120 Hz exceeds the reference's."""

    def above(scene: Scene) -> float:
        bands = scene.power[..., _LFE].sum(axis=0)
        audible = bands.sum() > _ACTIVE * _total(scene).sum()  # dither in an unused LFE is no leak
        return float(_ratio(bands[1:].sum(), bands.sum())) if audible else 0.0

    return 100 * max(above(output) - above(reference), 0.0)


OF_SCENE: dict[str, Callable[[Scene, Scene], float]] = {
    value.__name__: value
    for value in (
        *(coherence_error, direction_error_deg, stability_error_deg, ild_error_db),
        *(iacc_error, downmix_snr_db, lfe_leak_percent),
    )
}
