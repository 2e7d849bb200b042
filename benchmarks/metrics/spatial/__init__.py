"""How the sound field differs from the reference's, which metrics that hear one loudspeaker cannot tell.

``placement`` runs from -1 to 1 and ``downmix_snr_db`` from 0 to 120 dB, and higher is better. The other
values are errors, and are 0 at best. All ignore the overall gain, and none needs weights.

A speaker that the reference leaves silent is scored like any other, since sound sent there is an error. Only
a wholly silent reference is marked ``silent_reference``. A silent output is scored as it is, and marked
``silent_output``. Where the reference does not move, ``placement`` is ``undefined`` for every system.
docs/metrics.md has each formula.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

import listening_test
from benchmarks.metrics import fold_down, tiles
from benchmarks.metrics.inputs import as_pair, checked, checked_estimate
from benchmarks.metrics.spatial import errors
from benchmarks.metrics.spatial.movement import Movement, compare_movement
from benchmarks.metrics.spatial.scene import Scene
from immersiveflow.core.arrays import AudioLike
from immersiveflow.core.audio import RATE, Audio, Source, blocks
from immersiveflow.core.digest import SHORT, code_digest, digest, file_digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO, Layout
from immersiveflow.core.metric import Quantity, Value, silence_status

_SCENE = ("all",)
_RENDERER = ("binaural.py", "ears.py", "equalise.py", "sofa.py", "vbap.py")

LFE_LEAK = Quantity("lfe_leak_percent", "LFE leak, %", False, _SCENE, lowest=0, highest=100, limit=20.0)


@cache
def renderer_digest(*more: str) -> str:
    """Return a digest of the binaural renderer's code and KEMAR file, and of more modules of its package."""
    package = Path(listening_test.__file__).parent
    code = code_digest(*(package / name for name in (*_RENDERER, *more)))
    return digest(code, *map(file_digest, sorted(package.glob("data/*.sofa"))))[:SHORT]


@dataclass(frozen=True)
class Spatial:
    """The spatial values as a `ClipMetric`. It analyses ``threads`` signals at once."""

    threads: int = 1
    quantities = (
        Quantity("energy_error_db", "Energy error, dB", False, lowest=0),
        Quantity("placement", "Placement", True, _SCENE, lowest=-1, highest=1),
        Quantity("balance_error", "Balance error", False, _SCENE, lowest=0, highest=1),
        Quantity("coherence_error", "Coherence error", False, _SCENE, lowest=0, highest=2),
        Quantity("direction_error_deg", "Direction error, deg", False, _SCENE, lowest=0, highest=180),
        Quantity("stability_error_deg", "Stability error, deg", False, _SCENE, lowest=0, highest=180),
        Quantity("ild_error_db", "ILD error, dB", False, _SCENE, lowest=0),
        Quantity("iacc_error", "IACC error", False, _SCENE, lowest=0, highest=1),
        fold_down.DOWNMIX_SNR,
        LFE_LEAK,
    )

    def fingerprint(self) -> str:
        """Return a digest of its code, and of the binaural renderer and its head."""
        code = code_digest(Path(__file__).parent, tiles.__file__, fold_down.__file__)
        return f"equalised KEMAR head {renderer_digest()}, code {code}"

    def score(self, reference: Source, estimates: Sequence[Source]) -> list[list[Value]]:
        """Return, for each estimate, the energy error of each speaker and then the values of the scene.

        Files and other lazy sources are read about 10 s at a time. An estimate's tail is not scored.
        """
        _require_surround(reference.layout)
        estimates = [checked_estimate(reference, estimate) for estimate in estimates]
        reference = checked(reference, "The reference")
        gains = fold_down.downmix_gains(reference.layout)
        stereo = Audio(np.concatenate([gains @ block for block in blocks(reference)], axis=1), RATE, STEREO)
        analyse = partial(Scene.of, frames=reference.frames, stereo=stereo)
        with ThreadPoolExecutor(self.threads) as pool:
            scenes = (pool.map if self.threads > 1 else map)(analyse, [reference, *estimates])
            ours = next(scenes)
            return [_values(ours, theirs) for theirs in scenes]


def _require_surround(layout: Layout) -> None:
    if len(layout) <= 2:
        raise InputError(f"spatial needs more than two channels; the reference has {layout}.")


def _values(reference: Scene, output: Scene) -> list[Value]:
    no_reference, no_output = bool(reference.silent.all()), bool(output.silent.all())
    missing = output.silent & ~reference.silent
    values = [
        Value("energy_error_db", name, error, silence_status(no_reference, mute))
        for (name, error), mute in zip(
            errors.energy_error_db(reference, output).items(), missing, strict=True
        )
    ]
    of_scene = {
        **compare_movement(reference.groups, output.groups)._asdict(),
        "coherence_error": errors.coherence_error(reference, output),
        "direction_error_deg": errors.direction_error_deg(reference, output),
        "stability_error_deg": errors.stability_error_deg(reference, output),
        "ild_error_db": errors.ild_error_db(reference, output),
        "iacc_error": errors.iacc_error(reference, output),
        "downmix_snr_db": output.fold_down.snr_db,
        "lfe_leak_percent": errors.lfe_leak_percent(reference, output),
    }
    status = silence_status(no_reference, no_output)
    return values + [
        Value(name, "all", value, "undefined" if value is None else status)
        for name, value in of_scene.items()
    ]


def spatial(
    reference: AudioLike, estimate: AudioLike, rate: int | None = None, layout: Layout | None = None
) -> list[Value]:
    """Return every spatial value of one pair.

    Parameters
    ----------
    reference, estimate
        Arrays or tensors of ``(channels, samples)``, or `Audio`, of one length and more than two channels.
    rate
        In Hz. Arrays need it.
    layout
        The speaker behind each row of the arrays. By default the number of rows decides.

    Examples
    --------
    >>> mix = np.random.default_rng(0).normal(0, 0.1, (6, 48_000))
    >>> spatial(mix, mix / 2, rate=48_000)[-2]
    Value(metric='downmix_snr_db', channel='all', value=120.0, status='ok')
    """
    ours, theirs = as_pair(reference, estimate, rate, layout)
    return Spatial().score(ours, [theirs])[0]


def placement(
    reference: AudioLike, estimate: AudioLike, rate: int | None = None, layout: Layout | None = None
) -> float | None:
    """Return whether the estimate sends the same moments and bands to the same groups of speakers.

    Parameters
    ----------
    reference, estimate, rate, layout
        As for `spatial`.

    Returns
    -------
    float or None
        1 if it moves as the reference does, 0 if it does not move or moves at random, and -1 at worst.
        None if the reference does not move.

    Examples
    --------
    >>> mix = np.random.default_rng(0).normal(0, 0.1, (6, 48_000))
    >>> mix[4:, :24_000] = 0  # the surrounds enter halfway
    >>> placement(mix, mix, rate=48_000)
    1.0
    """
    return _movement(reference, estimate, rate, layout).placement


def balance_error(
    reference: AudioLike, estimate: AudioLike, rate: int | None = None, layout: Layout | None = None
) -> float | None:
    """Return how far the estimate's average balance between the groups of speakers is from the reference's.

    Parameters
    ----------
    reference, estimate, rate, layout
        As for `spatial`.

    Returns
    -------
    float or None
        0 for the same balance in every band, and 1 if no group is shared. None for a reference of zeros.

    Examples
    --------
    >>> mix = np.random.default_rng(0).normal(0, 0.1, (6, 48_000))
    >>> balance_error(mix, 0 * mix, rate=48_000)
    1.0
    """
    return _movement(reference, estimate, rate, layout).balance_error


def _movement(reference: AudioLike, estimate: AudioLike, rate: int | None, layout: Layout | None) -> Movement:
    ours, theirs = as_pair(reference, estimate, rate, layout)
    _require_surround(ours.layout)
    powers = (tiles.by_group(tiles.tile_power_of(each, ours.frames), ours.layout) for each in (ours, theirs))
    return compare_movement(*powers)
