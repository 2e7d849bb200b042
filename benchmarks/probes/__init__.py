"""An upmixer's data sheet, from a generated signal whose truth is known.

`export_signal` writes the signal for a plug-in, and `probe` measures systems. The signal is built in `signal`
from `sounds`. `sheet.measure` checks one output with `recognition`, and applies `measures` to it.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.probes.signal import VERSION, probe_signal
from immersiveflow.core.audiofile import require_replaceable, require_wav_name, write_audio
from immersiveflow.core.layout import STEREO

if TYPE_CHECKING:
    from benchmarks.execution import Listener
    from reports.datasheet_contents import DataSheets

_TAG = "ImmersiveFlow bench: probe signal"


def export_signal(path: Path | str) -> Path:
    """Write the probe signal as a stereo float WAV at 48 kHz, and return its path.

    A file that is already there is replaced only if this function wrote it.

    Examples
    --------
    >>> export_signal("probe.wav").is_file()
    True
    """
    path = Path(path)
    require_wav_name(path)
    require_replaceable(path, _TAG, STEREO)
    write_audio(path, probe_signal().audio, f"{_TAG}, version {VERSION}")
    return path


def probe(
    systems: Mapping[str, Any] | Sequence[Any] | str,
    out: Path | str | None = None,
    *,
    config: Path | str | None = None,
    listener: "Listener | None" = None,
    **settings: Any,
) -> "DataSheets":
    """Measure the data sheets of some upmixers, as `bench probe` does.

    A system that cannot run, or whose render is missing or wrong, is logged and listed in the result's
    ``problems``. The others are measured.

    Parameters
    ----------
    systems
        Functions by name, names from `bench list`, or a list that holds both, as for `benchmarks.evaluate`.
        ``function(stereo, rate)`` gets a float32 array of shape ``(2, samples)`` at 48 kHz, and returns an
        array or a tensor of shape ``(channels, samples)``, or `Audio`.
    out
        A folder for the tables and the page. Without one, nothing but the cache is written.
    config
        A ``bench.toml`` to read. The other arguments win over it.
    listener
        Hears of progress and problems as they happen.
    settings
        Any other flag of `bench probe`, such as ``renders`` or ``order``.

    Examples
    --------
    >>> import numpy as np
    >>> found = probe({"copies": lambda stereo, rate: np.tile(stereo, (3, 1))})
    >>> found.sheets["copies"].values["dry_leak_db"]  # two of the five loudspeakers of 5.1
    -3.979
    """
    from benchmarks.evaluation import named_and_own
    from benchmarks.probes.systems import data_sheets
    from benchmarks.settings import load_settings

    named, own = named_and_own(systems)
    chosen = load_settings(config, systems=named, **settings)
    return data_sheets(chosen, own, None if out is None else Path(out), listener)
