"""One file at a time: scoring a pair, and upmixing."""

from pathlib import Path

from threadpoolctl import threadpool_limits

from baselines.controls import Control
from baselines.folder import RenderFolder
from benchmarks.execution import Listener
from benchmarks.pair import score
from benchmarks.registry.metrics import runtime_of
from benchmarks.registry.systems import named_system
from benchmarks.settings import Settings
from immersiveflow.core.audiofile import open_stereo, require_wav_name, write_audio
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.routing import placed

__all__ = ["score", "upmix"]

DEFAULT_SYSTEM = "kraft-zoelzer"


def upmix(
    source: Path | str,
    out: Path | str,
    system: str = DEFAULT_SYSTEM,
    settings: Settings | None = None,
    listener: Listener | None = None,
) -> str:
    """Upmix a stereo file to a labelled 7.1.4 float WAV, and return the name of the system that did it.

    ``settings`` supplies external commands, checkpoints, the seed and the device.
    """
    settings = settings or Settings()
    weights = runtime_of(settings, (listener or Listener()).notice).weights
    system, upmixer = named_system(system, settings, weights)
    if isinstance(upmixer, RenderFolder | Control):
        kind = "a control, made from a reference" if isinstance(upmixer, Control) else "a folder of renders"
        raise InputError(f"{system} is {kind}, not an upmixer that can be run here.")
    require_wav_name(Path(out))
    stereo = open_stereo(source)
    if Path(out).exists() and Path(out).samefile(source):
        raise InputError(f"{out} is the input file. Choose another name for the output.")
    upmixer.fingerprint()  # says why it cannot run, if so
    with threadpool_limits(1, "blas"):  # NumPy's idle threads spin, and would starve torch's
        write_audio(out, placed(upmixer.upmix(stereo), SURROUND_714))
    return system
