"""ImmersiveFlow bench: a benchmark for upmixing stereo to 7.1.4 and other layouts.

- `evaluate` scores systems on a folder of songs, and `load_results` reads a finished run.
- `compare` tells whether one run is better than another.
- `score` and `upmix` take one piece of audio: a path, an array or a tensor.

Each is imported when it is first used, so that importing this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchmarks.comparison import compare
    from benchmarks.evaluation import evaluate
    from benchmarks.runfolder import load_results
    from benchmarks.single import score, upmix

__all__ = ["compare", "evaluate", "load_results", "score", "upmix"]

_HOMES = {
    "compare": "comparison",
    "evaluate": "evaluation",
    "load_results": "runfolder",
    "score": "single",
    "upmix": "single",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
