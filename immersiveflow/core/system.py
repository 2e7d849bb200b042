"""What an upmixer must offer to be benchmarked."""

from typing import Protocol

from immersiveflow.core.audio import Source


class System(Protocol):
    """Stereo in, surround out. A system never sees the reference, and is copied to worker processes."""

    @property
    def on_demand(self) -> bool:
        """Whether `upmix` returns at once, with a source that computes any span alone and has no latency.

        Otherwise each song is upmixed once, stored in the cache and checked for a delay.
        """

    def fingerprint(self) -> str:
        """Return one line that changes whenever the output could. It goes into cache keys and the signature.

        Raises
        ------
        UnavailableError
            If the system cannot run here.
        """

    def upmix(self, stereo: Source) -> Source:
        """Upmix one song to any layout. A run folds the output to its own layout if need be."""
