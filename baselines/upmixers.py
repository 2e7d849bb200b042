"""The open upmixers, as systems."""

from dataclasses import dataclass
from pathlib import Path

from immersiveflow.core.audio import Source
from immersiveflow.core.digest import code_digest

DESCRIPTIONS = {
    "stereo": "the input in L and R, and nothing else",
    "passive": "a sum and difference matrix",
    "avendano-jot": "ambience by coherence (Avendano and Jot, 2004)",
    "kraft-zoelzer": "direct and ambient sound by mid-side decomposition (Kraft and Zölzer, 2015)",
}


@dataclass(frozen=True)
class OpenUpmixer:
    """One of `DESCRIPTIONS`."""

    name: str
    on_demand = True

    def fingerprint(self) -> str:
        """Return its name and a digest of the upmixers' code."""
        sources = (Path(__file__).with_name(name) for name in ("routings.py", "spectral.py"))
        return f"built-in {self.name}, code {code_digest(*sources)}"

    def upmix(self, stereo: Source) -> Source:
        """Return 7.1.4 at the input's rate and length."""
        from baselines.routings import upmix  # imports SciPy, which a run from the cache does without

        return upmix(self.name, stereo)
