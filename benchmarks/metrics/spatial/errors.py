"""The errors of the sound field, each from the reference's scene and the output's.

Means run over the segments and bands in which the reference is active, with equal weight, so that the bass
does not decide everything. The LFE has no direction and is in no total.
"""

import numpy as np
from numpy.typing import NDArray

from benchmarks.metrics.spatial.scene import EDGES_HZ, IACC_HZ, Scene
from benchmarks.metrics.tiles import ACTIVE, Floats, ratio

_ILD_HZ = (500, 16_000)
_SHARE_FLOOR = 1e-4  # -40 dB
_EAR_FLOOR = 1e-4


def weighted_mean(values: Floats, weights: Floats | NDArray[np.bool_]) -> float:
    """Return a weighted mean, which is zero if every weight is."""
    return float(ratio((values * weights).sum(), weights.sum()))


def _total(scene: Scene) -> Floats:
    return np.asarray(scene.power[..., scene.mains].sum(axis=-1))


def active(scene: Scene, band_hz: tuple[int, int] = (0, 24_000)) -> NDArray[np.bool_]:
    """Return which ``(segments, bands)`` lie in a range and are within 50 dB of the loudest."""
    total = _total(scene)
    return np.asarray(
        (total > ACTIVE * total.max()) & (EDGES_HZ[:-1] >= band_hz[0]) & (EDGES_HZ[1:] <= band_hz[1])
    )


def _shares(scene: Scene) -> Floats:
    return ratio(scene.power, _total(scene)[..., None])


def energy_error_db(reference: Scene, output: Scene) -> dict[str, float]:
    """Return each speaker's mean absolute error in its share of the power."""
    errors = np.abs(10 * np.log10((_shares(output) + _SHARE_FLOOR) / (_shares(reference) + _SHARE_FLOOR)))
    kept = active(reference)
    return {name: weighted_mean(errors[..., row], kept) for row, name in enumerate(reference.layout.names)}


def coherence_error(reference: Scene, output: Scene) -> float:
    """Return the mean absolute error of the signed coherence of each pair of speakers, band by band."""

    def coherence(scene: Scene) -> tuple[Floats, Floats]:
        cross = scene.cross.sum(axis=0)[:, scene.mains][:, :, scene.mains]
        amplitude = np.sqrt(cross.diagonal(axis1=1, axis2=2))
        both = amplitude[:, :, None] * amplitude[:, None, :]
        return ratio(cross, both), np.triu(both, 1)

    (ours, weights), (theirs, _) = coherence(reference), coherence(output)
    weights = ratio(weights, weights.sum(axis=(1, 2), keepdims=True))
    return weighted_mean(np.abs(theirs - ours), weights * active(reference).max(axis=0)[:, None, None])


def _energy_vectors(scene: Scene) -> Floats:
    """Return Gerzon's energy vector of each segment and band."""
    azimuth, elevation = np.radians([(s.azimuth_deg, s.elevation_deg) for s in scene.layout.speakers]).T
    directions = np.stack(
        [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)], axis=1
    )
    return np.asarray(_shares(scene)[..., scene.mains] @ directions[scene.mains])


def _angle_deg(one: Floats, other: Floats) -> Floats:
    """Return the angle between vectors, or 90 degrees, as if by chance, where only one of them exists."""
    angle = np.degrees(np.arctan2(np.linalg.norm(np.cross(one, other), axis=-1), (one * other).sum(axis=-1)))
    return np.where(one.any(axis=-1) == other.any(axis=-1), angle, 90.0)


def direction_error_deg(reference: Scene, output: Scene) -> float:
    """Return the mean angle between the energy vectors, weighted by the length of the reference's."""
    ours = _energy_vectors(reference)
    return weighted_mean(
        _angle_deg(ours, _energy_vectors(output)), active(reference) * np.linalg.norm(ours, axis=-1)
    )


def steps_deg(scene: Scene) -> Floats:
    """Return the angle by which the energy vector turns from each segment to the next, in each band."""
    vectors = _energy_vectors(scene)
    return _angle_deg(vectors[1:], vectors[:-1])


def stability_error_deg(reference: Scene, output: Scene) -> float:
    """Return by how much the energy vector's mean step differs from the reference's, band by band."""
    kept = active(reference)
    steps = kept[1:] & kept[:-1]
    excess = (steps_deg(output) - steps_deg(reference)) * steps
    return float(ratio(np.abs(excess.sum(axis=0)).sum(), steps.sum()))


def ild_error_db(reference: Scene, output: Scene) -> float:
    """Return the mean absolute error of the level difference between the ears."""

    def ild_db(scene: Scene) -> Floats:
        shares = ratio(scene.ears, scene.ears.sum(axis=-1, keepdims=True)) + _EAR_FLOOR
        return np.asarray(10 * np.log10(shares[..., 0] / shares[..., 1]))

    return weighted_mean(np.abs(ild_db(output) - ild_db(reference)), active(reference, _ILD_HZ))


def iacc(scene: Scene) -> Floats:
    """Return the interaural cross-correlation coefficient of each segment and band."""
    return ratio(scene.interaural, np.sqrt(scene.ears.prod(axis=-1)))


def iacc_error(reference: Scene, output: Scene) -> float:
    """Return the mean absolute error of the interaural cross-correlation coefficient."""
    return weighted_mean(np.abs(iacc(output) - iacc(reference)), active(reference, IACC_HZ))


def lfe_above_120_hz_percent(scene: Scene) -> float:
    """Return the share of the LFE's energy that lies above 120 Hz. An absent or unused LFE has none."""
    bands = scene.power[..., ~scene.mains].sum(axis=(0, 2))
    audible = bands.sum() > ACTIVE * _total(scene).sum()  # dither in an unused LFE is no leak
    return 100 * float(ratio(bands[1:].sum(), bands.sum())) if audible else 0.0


def lfe_leak_percent(reference: Scene, output: Scene) -> float:
    """Return by how many points the share of the LFE's energy above 120 Hz exceeds the reference's."""
    return max(lfe_above_120_hz_percent(output) - lfe_above_120_hz_percent(reference), 0.0)
