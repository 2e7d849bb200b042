"""Whether an upmix folds back to the stereo from which it was made.

``downmix_snr_db`` runs from 0 to 120 dB, and higher is better. It ignores the overall gain. A fold-down that
is silent, unrelated to the stereo or inverted scores 0.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from immersiveflow.core.audio import RATE, SILENCE_DBFS, Audio, Samples, energy
from immersiveflow.core.downmix import downmix
from immersiveflow.core.layout import Layout
from immersiveflow.core.metric import Quantity

MAX_SNR_DB = 120.0
DOWNMIX_SNR = Quantity(
    "downmix_snr_db", "Downmix SNR, dB", True, ("all",), lowest=0, highest=MAX_SNR_DB, limit=40.0
)


@cache
def downmix_gains(layout: Layout) -> Samples:
    """Return the fixed downmix of a layout as a matrix, ``(2, speakers)``."""
    return downmix(Audio(np.eye(len(layout), dtype=np.float32), RATE, layout)).read(0, len(layout))


@dataclass
class FoldDown:
    """Running sums over the stereo input and an upmix's fold-down, to which each span is added in turn."""

    stereo_energy: float = 0.0
    folded_energy: float = 0.0
    product: float = 0.0
    samples: int = 0

    def add(self, stereo: Samples, folded: Samples) -> None:
        """Add one span of each, both ``(2, samples)``."""
        self.stereo_energy += energy(stereo)
        self.folded_energy += energy(folded)
        self.product += float(np.einsum("cn,cn->", stereo, folded, dtype=np.float64))
        self.samples += stereo.size

    @property
    def snr_db(self) -> float:
        """The stereo's energy over that of its difference from the fold-down, at the gain that fits best."""
        floor = min(self.samples * 10 ** (SILENCE_DBFS / 10), 1e-4 * self.stereo_energy)
        if self.product <= 0 or self.folded_energy < floor:  # no gain makes silence pass
            return 0.0
        unexplained = 1 - self.product**2 / (self.stereo_energy * self.folded_energy)
        return float(10 * np.log10(1 / max(unexplained, 10 ** (-MAX_SNR_DB / 10))))
