"""The script that runs in the EBU ADM Renderer's environment. It imports nothing of ours.

Its arguments are the master, the file for raw interleaved float32 samples, the BS.2051 system, and the ID of
a programme (or an empty string). It prints lines that begin with ``second`` or ``notice``.

It calls the renderer as a library. The command ``ear-render`` would need a repaired copy of the master, which
may be many gigabytes, and it clips its output at full scale.
"""

# mypy: disable-error-code="import-not-found"

import sys
import warnings
from pathlib import Path
from xml.etree import ElementTree

_MOST_WARNINGS = 10
# Words of the warnings that say nothing about the render. An LFE is taken for one by its label alone.
_HARMLESS = ("deprecated", "LFE indication from frequency element")


def repair(axml: bytes) -> "tuple[bytes, list[str]]":
    """Put right the metadata of a Dolby Atmos master, and return it with a description of each repair.

    The renderer refuses a stream format that refers to both a pack and a channel. It also does not know
    Dolby's label for the LFE, whose sound it would send to the left speaker at full level.
    """
    root, repairs = ElementTree.fromstring(axml.rstrip(b"\0")), set()
    for stream in root.iterfind(".//{*}audioStreamFormat"):
        if stream.find("{*}audioChannelFormatIDRef") is not None:
            for pack in stream.findall("{*}audioPackFormatIDRef"):
                stream.remove(pack)
                repairs.add("removed the stream formats' references to packs")
    for label in root.iterfind(".//{*}speakerLabel"):
        if (label.text or "").strip() == "RC_LFE":
            label.text = "LFE1"
            repairs.add("gave the LFE its standard label")
    return ElementTree.tostring(root, encoding="utf-8") if repairs else axml, sorted(repairs)


def render(master: str, raw: str, system: str, programme: str) -> None:
    """Render a master to a file of raw samples."""
    from ear.cmdline.render_file import OfflineRenderDriver
    from ear.fileio.adm import timing_fixes
    from ear.fileio.bw64 import Bw64Reader
    from ear.fileio.utils import Bw64AdmReader

    class RepairingReader(Bw64Reader):  # type: ignore[misc]
        axml: "bytes | None" = None  # hides the property, so that it can be assigned

    driver = OfflineRenderDriver(
        target_layout=system,
        speakers_file=None,
        output_gain_db=0,
        fail_on_overload=False,
        enable_block_duration_fix=True,
        programme_id=programme or None,
    )
    with Path(master).open("rb") as file, Path(raw).open("wb") as out:
        reader = RepairingReader(file)
        stored = Bw64Reader.axml.fget(reader)
        reader.axml, repairs = repair(stored) if stored else (None, [])
        adm_file = Bw64AdmReader(reader)
        adm_file.adm.validate()
        with warnings.catch_warnings(record=True) as mistimed:
            warnings.simplefilter("always")
            timing_fixes.check_blockFormat_timings(adm_file.adm, fix=True)
        if mistimed:
            repairs.append(f"made {len(mistimed)} correction(s) to the timing of blocks")
        if repairs:
            _say(f"notice Repaired the metadata for this render: {'; '.join(repairs)}.")
        frames, second = 0, -1
        for block in driver.render_input_file(adm_file, driver.load_output_layout()[0]):
            if frames < len(reader) and frames // reader.sampleRate > second:
                second = frames // reader.sampleRate
                _say(f"second {second}")
            out.write(block.astype("float32").tobytes())
            frames += len(block)


def _say(line: str) -> None:
    sys.stdout.write(" ".join(line.split()) + "\n")
    sys.stdout.flush()


def main() -> None:
    """Render, and print the renderer's warnings, or the reason why it failed."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            render(*sys.argv[1:])
        except Exception as error:  # noqa: BLE001 (the renderer raises many kinds, even Exception itself)
            _say(f"{type(error).__name__}: {error}")
            sys.exit(1)
    messages = [str(warning.message) for warning in caught if "ear" in Path(warning.filename).parts]
    messages = [message for message in messages if not any(words in message for words in _HARMLESS)]
    for message in list(dict.fromkeys(messages))[:_MOST_WARNINGS]:
        _say(f"notice The renderer warns: {message}")


if __name__ == "__main__":
    main()
