"""Sending the probe signal through named systems, and writing their data sheets to a folder."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from benchmarks.execution import Listener, Workers
from benchmarks.output_folder import require_writable, turn_in, write_files
from benchmarks.private_paths import path_cutter
from benchmarks.probes.sheet import measure
from benchmarks.probes.signal import VERSION, probe_signal
from benchmarks.registry.systems import OwnSystems
from benchmarks.run.one_song import Output, outputs_for
from benchmarks.settings import Settings
from immersiveflow.core import __version__
from immersiveflow.core.audio import RATE
from immersiveflow.core.audiofile import open_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import SHORT, code_digest, core_digest, digest, library_versions
from immersiveflow.core.errors import BenchError, InputError
from reports.datasheet_contents import FILE_NAMES, PAGE, TITLE, DataSheets, Sheet

#: What the signal's render is called in a system's folder.
NAME = "probe"
_SONG_TOO_SHORT = re.compile(r", so it lacks .* Render the whole song\.")
_SONG_ADVICE = re.compile(r"(; or write|\. Write|\. Render) [\w ]+ `bench export`.*")
_PROBE_ADVICE = (
    f". Write the signal with `bench probe --export {NAME}.wav`, render it to surround, and save the render "
    f"in that folder as {NAME}.wav."
)


def _reworded(message: str) -> str:
    """Return a message about a song's render with the advice that suits the probe signal."""
    whole = f". Render all {probe_signal().audio.frames / RATE:.0f} s of the probe signal."
    return _SONG_ADVICE.sub(_PROBE_ADVICE, _SONG_TOO_SHORT.sub(whole, message))


def _require_ours(folder: Path) -> None:
    """Refuse a folder that has files with a data sheet's names, unless it holds an earlier data sheet."""
    require_writable(folder)
    page = folder / PAGE
    ours = page.is_file() and f"<title>{TITLE}".encode() in page.read_bytes()
    for path in (folder / name for name in FILE_NAMES):
        if path.exists() and not (ours and path.is_file()):
            raise InputError(f"{path} exists and is not from `bench probe`. Choose another --out.")


def _measured(output: Output, cache: Cache) -> Sheet:
    cache.require_work()
    return measure(output.source, output.delay)


def _signature(outputs: Mapping[str, Output], sheets: Mapping[str, Sheet]) -> dict[str, str]:
    return {
        "bench": f"immersiveflow {__version__}, core {core_digest()}",
        "libraries": library_versions(),
        "probes": f"signal version {VERSION}, code {code_digest(Path(__file__).parent)}",
        **{
            f"system {name}": f"{outputs[name].fingerprint}, values {digest(sheet.values)[:SHORT]}"
            for name, sheet in sheets.items()
        },
    }


def _write(found: DataSheets, folder: Path, listener: Listener) -> None:
    from reports.datasheet import documents

    files = {name: text.encode() for name, text in documents(found).items()}
    with turn_in(folder):
        if earlier := write_files(folder, files):
            listener.notice(f"{folder} held another data sheet; it is now in {earlier}.")


def data_sheets(
    settings: Settings, own: OwnSystems, out: Path | None = None, listener: Listener | None = None
) -> DataSheets:
    """Measure the systems that the settings name and the caller's own; see `benchmarks.probes.probe`."""
    if out is not None:
        _require_ours(out)
    # Starting processes would take longer than one minute of audio does.
    with Workers(settings.workers, listener, processes=False) as workers, workers.cache.scratch() as scratch:
        write_audio(stereo := scratch / f"{NAME}.wav", probe_signal().audio)
        try:
            outputs, failed = outputs_for(open_audio(stereo), NAME, settings, workers, own)
        except InputError as error:
            raise type(error)(_reworded(str(error))) from None
        jobs = {name: partial(_measured, output) for name, output in outputs.items()}
        done = workers.run("Measuring", jobs, here=True)
    sheets = {name: sheet for name, sheet in done.items() if isinstance(sheet, Sheet)}
    problems = {problem.system: _reworded(problem.message) for problem in failed}
    problems |= {name: str(error) for name, error in done.items() if isinstance(error, BenchError)}
    for name, problem in problems.items():
        workers.listener.notice(f"{name} was not measured: {problem}")
    cut = path_cutter(settings.stored())
    found = DataSheets(
        sheets,
        {name: cut(problem) for name, problem in problems.items()},
        _signature(outputs, sheets),
        tuple(dict.fromkeys(cut(caveat) for name in sheets for caveat in outputs[name].caveats)),
    )
    if out is not None and sheets:
        _write(found, out, workers.listener)
    return found
