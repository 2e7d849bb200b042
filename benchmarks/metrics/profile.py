"""What an upmix is like, told from the upmix and its stereo input alone, with no surround reference.

Three values are checks with limits: ``downmix_snr_db``, ``fold_down_colouration_db`` and
``lfe_leak_percent``. The rest describe a system, and no direction is better. A value that has no meaning for
an output, such as the loudness of silence, is ``undefined``. A silent input is marked ``silent_reference``,
and a silent output or speaker ``silent_output``. docs/metrics.md has each formula and range.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.metrics import tiles
from benchmarks.metrics.fold_down import DOWNMIX_SNR
from benchmarks.metrics.inputs import as_pair, checked, checked_estimate
from benchmarks.metrics.spatial import LFE_LEAK, Spatial, errors
from benchmarks.metrics.spatial.scene import EDGES_HZ, IACC_HZ, Scene, cross_power
from benchmarks.metrics.tiles import ACTIVE, Floats, ratio
from immersiveflow.core.arrays import AudioLike
from immersiveflow.core.audio import Source, is_silent, load
from immersiveflow.core.digest import code_digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO, Layout
from immersiveflow.core.loudness import loudness_lufs, true_peak_dbtp
from immersiveflow.core.metric import Quantity, Value, silence_status

_SCENE = ("all",)
#: The level that a silent speaker or band is given.
FLOOR_DB = -80.0
_RANGES_HZ = {
    "level_db": (20, 24_000),
    "bass_level_db": (20, 250),
    "mid_level_db": (250, 4000),
    "treble_level_db": (4000, 24_000),
}


class Profile:
    """The values that need no reference, as a `ClipMetric` that is given the stereo input."""

    needs_reference = False
    quantities = (
        Quantity("level_db", "Level, dB", None, (), lowest=FLOOR_DB),
        Quantity("bass_level_db", "Level below 250 Hz, dB", None, (), lowest=FLOOR_DB),
        Quantity("mid_level_db", "Level from 250 Hz to 4 kHz, dB", None, (), lowest=FLOOR_DB),
        Quantity("treble_level_db", "Level above 4 kHz, dB", None, (), lowest=FLOOR_DB),
        DOWNMIX_SNR,
        Quantity("fold_down_colouration_db", "Fold-down colouration, dB", False, _SCENE, lowest=0, limit=1.0),
        LFE_LEAK,
        Quantity("gain_db", "Fold-down gain, dB", None, _SCENE),
        Quantity("loudness_lufs", "Loudness, LUFS", None, _SCENE),
        Quantity("true_peak_dbtp", "True peak per clip, dBTP", None, _SCENE),
        Quantity("lfe_level_db", "LFE level, dB", None, _SCENE),
        Quantity("surround_share", "Surround share", None, _SCENE, lowest=0, highest=1),
        Quantity("height_share", "Height share", None, _SCENE, lowest=0, highest=1),
        Quantity("surround_correlation", "Front/surround correlation", None, _SCENE, lowest=0, highest=1),
        Quantity("iacc", "IACC", None, _SCENE, lowest=0, highest=1),
        Quantity("image_wander_deg", "Image wander, deg", None, _SCENE, lowest=0, highest=180),
    )

    def fingerprint(self) -> str:
        """Return a digest of its code, and of the analysis that it shares with ``spatial``."""
        return f"profile code {code_digest(Path(__file__))}; {Spatial().fingerprint()}"

    def score(self, stereo: Source, estimates: Sequence[Source]) -> list[list[Value]]:
        """Return, for each upmix of ``stereo``, its speakers' levels and then the values of the scene."""
        if stereo.layout != STEREO:
            raise InputError(f"profile needs the stereo input; it was given the channels {stereo.layout}.")
        estimates = [checked_estimate(stereo, estimate, same_layout=False) for estimate in estimates]
        stereo = load(checked(stereo, "The stereo input"))
        spectra = (
            tiles.span_spectra(tiles.read_span(stereo, start, stop, stereo.frames))
            for start, stop in tiles.spans(stereo.frames)
        )
        stereo_bands = np.sum([np.einsum("sbcc->b", cross_power(each)) for each in spectra], axis=0)
        no_input = all(map(is_silent, stereo.samples))
        return [_values(stereo, stereo_bands, no_input, estimate) for estimate in estimates]


def profile(
    stereo: AudioLike, estimate: AudioLike, rate: int | None = None, layout: Layout | None = None
) -> list[Value]:
    """Return every value of one upmix that needs no reference.

    Parameters
    ----------
    stereo
        The input: an array or tensor of ``(2, samples)``, or `Audio`.
    estimate
        Its upmix, ``(channels, samples)``, of the same length and with no delay.
    rate
        In Hz. Arrays need it.
    layout
        The speaker behind each row of the upmix. By default the number of rows decides.

    Examples
    --------
    >>> stereo = np.random.default_rng(0).normal(0, 0.1, (2, 48_000))
    >>> upmix = np.concatenate([stereo, 0 * stereo, stereo])  # 5.1, with a copy in the surrounds
    >>> values = {value.metric: value.value for value in profile(stereo, upmix, rate=48_000)}
    >>> round(values["surround_share"], 3), round(values["gain_db"], 1)
    (0.5, 4.6)
    """
    ours, theirs = as_pair(stereo, estimate, rate, layout, same_layout=False)
    return Profile().score(ours, [theirs])[0]


def _values(stereo: Source, stereo_bands: Floats, no_input: bool, estimate: Source) -> list[Value]:
    scene = Scene.of(estimate, stereo.frames, stereo, iacc_only=True)
    values = [
        Value(name, speaker, float(level), silence_status(no_input, silent))
        for name, range_hz in _RANGES_HZ.items()
        for speaker, level, silent in zip(
            scene.layout.names, _levels_db(scene, range_hz), scene.silent, strict=True
        )
    ]
    sums = scene.fold_down
    of_scene: dict[str, float | None] = {
        "downmix_snr_db": sums.snr_db,
        "lfe_leak_percent": errors.lfe_above_120_hz_percent(scene),
        "loudness_lufs": loudness_lufs(estimate),
        "true_peak_dbtp": true_peak_dbtp(estimate),
    }
    if sums.stereo_energy and sums.folded_energy:
        of_scene["gain_db"] = 10 * math.log10(sums.folded_energy / sums.stereo_energy)
        of_scene["fold_down_colouration_db"] = _colouration_db(scene, stereo_bands)
    if not scene.silent[scene.mains].all():
        of_scene |= _distribution(scene)
    status = silence_status(no_input, bool(scene.silent.all()))
    for name in (quantity.name for quantity in Profile.quantities if quantity.of_scene):
        value = of_scene.get(name)
        defined = value is not None and math.isfinite(value)
        values.append(Value(name, "all", value, status) if defined else Value(name, "all", None, "undefined"))
    return values


def _decibels(power_ratio: Floats) -> Floats:
    return 10 * np.log10(np.maximum(power_ratio, 10 ** (FLOOR_DB / 10)))


def _levels_db(scene: Scene, range_hz: tuple[int, int]) -> Floats:
    """Return each speaker's power in a range of frequencies, over that of all the main speakers."""
    inside = (EDGES_HZ[:-1] >= range_hz[0]) & (EDGES_HZ[1:] <= range_hz[1])
    power = scene.power[:, inside].sum(axis=(0, 1))
    return _decibels(ratio(power, power[scene.mains].sum()))


def _colouration_db(scene: Scene, stereo_bands: Floats) -> float | None:
    """Return the standard deviation of the fold-down's gain over the bands up to 16 kHz."""
    folded = scene.folded_power
    kept = (stereo_bands > ACTIVE * stereo_bands.max()) & (EDGES_HZ[1:] <= 16_000)
    if not kept.any():
        return None
    return float(_decibels(ratio(folded, folded.sum())[kept] * stereo_bands.sum() / stereo_bands[kept]).std())


def _distribution(scene: Scene) -> dict[str, float | None]:
    """Return the values that say where an output's sound is. Its main speakers must not all be silent."""
    names, groups = scene.layout.names, scene.layout.groups
    front = np.isin(names, (*groups.get("centre", ()), *groups.get("front", ())))
    around, above = scene.mains & ~front, np.isin(names, groups.get("top", ()))
    power = scene.power.sum(axis=(0, 1))
    shares = ratio(power, power[scene.mains].sum())
    kept, lfe = errors.active(scene), ~scene.mains & ~scene.silent
    steps = kept[1:] & kept[:-1]
    return {
        "lfe_level_db": float(_decibels(shares[lfe].sum())) if lfe.any() else None,
        "surround_share": float(shares[around].sum()),
        "height_share": float(shares[above].sum()),
        "surround_correlation": _surround_correlation(scene, front & ~scene.silent, around & ~scene.silent),
        "iacc": errors.weighted_mean(errors.iacc(scene), errors.active(scene, IACC_HZ)),
        "image_wander_deg": errors.weighted_mean(errors.steps_deg(scene), steps) if steps.any() else None,
    }


def _surround_correlation(scene: Scene, front: NDArray[np.bool_], around: NDArray[np.bool_]) -> float | None:
    """Return each surround speaker's largest correlation with a front one, averaged by power and by band."""
    if not front.any() or not around.any():
        return None
    cross = scene.cross.sum(axis=0)
    power = cross.diagonal(axis1=1, axis2=2)
    correlation = np.abs(ratio(cross, np.sqrt(power[:, :, None] * power[:, None, :])))
    closest = correlation[:, around][:, :, front].max(axis=-1)
    weights = ratio(power[:, around], power[:, scene.mains].sum(axis=1, keepdims=True))
    return min(errors.weighted_mean(closest, weights * errors.active(scene).max(axis=0)[:, None]), 1.0)
