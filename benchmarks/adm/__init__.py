"""Rendering an ADM master, such as a Dolby Atmos one, to loudspeaker feeds with the EBU ADM Renderer."""

import math
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.adm.environment import renderer_python
from benchmarks.execution import Listener
from immersiveflow.core.audio import Audio
from immersiveflow.core.audiofile import (
    AudioFile,
    open_audio,
    require_replaceable,
    require_usable,
    require_wav_name,
    write_audio,
)
from immersiveflow.core.decoding import decoder
from immersiveflow.core.errors import InputError
from immersiveflow.core.header import read_header
from immersiveflow.core.layout import Layout, find_layout

#: The layouts that the renderer has, with their names in ITU-R BS.2051. Its channel order is ours.
SYSTEMS = {"5.1": "0+5+0", "7.1": "0+7+0", "5.1.4": "4+5+0", "7.1.4": "4+7+0"}
_TAG = "ImmersiveFlow bench: rendered from an ADM master by the EBU ADM Renderer"
_STEP = "Seconds rendered"
_SCRIPT = Path(__file__).with_name("ear_script.py")


def render_adm(
    master: Path | str,
    out: Path | str,
    *,
    layout: Layout | str = "7.1.4",
    programme: str | None = None,
    ear: Path | str | None = None,
    listener: Listener | None = None,
) -> AudioFile:
    """Render an ADM master to a labelled float WAV, at the master's rate and length.

    Parameters
    ----------
    master
        A WAV, RF64 or BW64 file with ADM metadata. It is only read: the repairs that a master from
        Pro Tools needs are made in memory.
    out
        The WAV file to write. A file that this function did not write is never replaced.
    layout
        One of `SYSTEMS`.
    programme
        Which audioProgramme to render, by its ID, such as "APR_1002". By default it is the lowest.
    ear
        A Python environment that has the package ``ear``, or its interpreter. By default one is made in
        the cache folder on first use, with pip.
    listener
        Hears of that installation, of the repairs, of the renderer's warnings, and of the progress.

    Returns
    -------
    AudioFile
        The file written.

    Raises
    ------
    InputError
        If the master is not ADM, or the renderer refuses it.
    UnavailableError
        If the renderer cannot be installed or started.

    Examples
    --------
    >>> render_adm("master.wav", "refs/song.wav", layout="5.1.4").layout.name  # doctest: +SKIP
    '5.1.4'
    """
    master, out, layout, listener = Path(master), Path(out), find_layout(layout), listener or Listener()
    if layout.name not in SYSTEMS:
        raise InputError(f"The EBU ADM Renderer has no {layout.name}; choose from {', '.join(SYSTEMS)}.")
    rate, frames = _inspect(master)
    require_wav_name(out)
    require_replaceable(out, _TAG)
    python = renderer_python(ear, listener.notice)
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=out.parent, ignore_cleanup_errors=True) as folder:
        raw = Path(folder) / "samples"
        command = [python, "-I", "-Xutf8", _SCRIPT, master, raw, SYSTEMS[layout.name], programme or ""]
        _run(list(map(str, command)), master, math.ceil(frames / rate), listener)
        samples = np.memmap(raw, dtype=np.float32, mode="r", shape=(frames, len(layout)))
        write_audio(out, Audio(samples.T, rate, layout), _TAG)
        del samples  # Windows cannot remove a file that is mapped
    return open_audio(out)


def _inspect(master: Path) -> tuple[int, int]:
    """Return a master's rate and length, or say why it cannot be rendered."""
    with decoder(master) as file:
        rate, frames, header = file.samplerate, file.frames, read_header(master, file.channels)
    require_usable(master, header, rate, frames)
    if not header.is_adm:
        raise InputError(
            f"{master} is no ADM master: it has no chna chunk. Export the master as an ADM BWF. "
            f"A file of speaker feeds is a reference as it is."
        )
    return rate, frames


def _run(command: list[str], master: Path, seconds: int, listener: Listener) -> None:
    """Run the script, and pass on what it prints."""
    last_line = ""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    ) as script:
        for line in map(str.strip, script.stdout or ()):
            kind, _, text = line.partition(" ")
            if kind == "second":
                listener.progress(_STEP, int(text), seconds, None)
            elif kind == "notice":
                listener.notice(text)
            elif line:
                last_line = line
    if script.returncode:
        cause = last_line or f"it ended with the code {script.returncode}"
        raise InputError(
            f"The EBU ADM Renderer cannot render {master}: {cause.rstrip('.')}. "
            f"If that cannot be put right, re-render the master to speaker feeds in your DAW."
        )
    listener.progress(_STEP, seconds, seconds, None)
