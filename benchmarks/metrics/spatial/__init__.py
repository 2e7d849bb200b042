"""How the sound field differs from the reference's: what metrics that hear one loudspeaker cannot tell.

No weights, and no waveform match with the reference, are needed. The errors are 0 at best, and
``downmix_snr_db`` is 120 at best. A silent channel is a value like any other; only a wholly silent
reference is marked ``silent_reference``. docs/metrics.md has each formula.
"""

from collections.abc import Sequence
from pathlib import Path

import listening_test
from immersiveflow.core.audio import Audio, is_silent
from immersiveflow.core.digest import code_digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.metric import Quantity, Value, silence_status

MAX_SNR_DB = 120.0
_SCENE = ("all",)
_RENDERER = ("binaural.py", "ears.py", "equalise.py", "sofa.py", "vbap.py")


def renderer_digest(*more: str) -> str:
    """A digest of the binaural renderer's code, and of more modules of its package."""
    return code_digest(*map(Path(listening_test.__file__).with_name, (*_RENDERER, *more)))


class Spatial:
    """The spatial values as a `ClipMetric`."""

    quantities = (
        Quantity("energy_error_db", "Energy error, dB", False, lowest=0),
        Quantity("coherence_error", "Coherence error", False, _SCENE, lowest=0, highest=2),
        Quantity("direction_error_deg", "Direction error, deg", False, _SCENE, lowest=0, highest=180),
        Quantity("stability_error_deg", "Stability error, deg", False, _SCENE, lowest=0, highest=180),
        Quantity("ild_error_db", "ILD error, dB", False, _SCENE, lowest=0),
        Quantity("iacc_error", "IACC error", False, _SCENE, lowest=0, highest=1),
        Quantity("downmix_snr_db", "Downmix SNR, dB", True, _SCENE, highest=MAX_SNR_DB),
        Quantity("lfe_leak_percent", "LFE leak, %", False, _SCENE, lowest=0, highest=100),
    )

    def fingerprint(self) -> str:
        """A digest of its code and of the binaural renderer's."""
        return f"equalised KEMAR head {renderer_digest()}, code {code_digest(Path(__file__).parent)}"

    def score(self, reference: Audio, estimates: Sequence[Audio]) -> list[list[Value]]:
        """The energy error of each channel, then the values of the whole scene."""
        from benchmarks.metrics.spatial import errors
        from benchmarks.metrics.spatial.scene import Scene

        if len(reference.layout) <= 2:
            raise InputError(f"spatial needs more than two channels; the reference has {reference.layout}.")
        ours, no_reference, rows = Scene.of(reference), all(map(is_silent, reference.samples)), []
        for estimate in estimates:
            theirs, silent = Scene.of(estimate, reference.frames), list(map(is_silent, estimate.samples))
            energy = errors.energy_error_db(ours, theirs)
            row = [
                Value(
                    "energy_error_db",
                    name,
                    energy[name],
                    silence_status(no_reference, mute and not is_silent(own)),
                )
                for name, own, mute in zip(reference.layout.names, reference.samples, silent, strict=True)
            ]
            status = silence_status(no_reference, all(silent))
            row += (
                Value(q.name, "all", errors.OF_SCENE[q.name](ours, theirs), status)
                for q in self.quantities[1:]
            )
            rows.append(row)
        return rows
