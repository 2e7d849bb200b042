"""Every shared file outside the songs is read with each channel on its speaker, or refused with its cause."""

import gzip
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

from immersiveflow.core.audio import load
from immersiveflow.core.audiofile import open_audio
from immersiveflow.core.errors import AmbiguousOrderError, InputError
from immersiveflow.core.layout import LAYOUTS


def pitches_hz(audio):
    return [int(np.abs(np.fft.rfft(row, audio.rate)).argmax()) for row in audio.samples]


def turns(audio):
    onsets = {n: (np.abs(audio[n]) > 0.3 * np.abs(audio[n]).max()).argmax() for n in audio.layout.names}
    return " ".join(sorted(onsets, key=onsets.get))


def sounding(audio):
    return " ".join(name for name in audio.layout.names if audio[name].any())


def columns(audio):
    """For a silent file: the speaker behind each stored channel."""
    assert audio.layout.name in LAYOUTS
    return " ".join(open_audio("file.wav").stored)


def stored_rows(audio):
    """For a file whose true order is not known: where each stored channel went."""
    stored = soundfile.read("file.wav", dtype="float32")[0].T
    return [next(n for n, row in enumerate(stored) if np.array_equal(row, ours)) for ours in audio.samples]


TONES = pitches_hz, [300, 400, 500, 60, 600, 700, 800, 900, 1000, 1100, 1200, 1300]
#: The order that it needs, what to look at, and what that must be.
READ = {
    "adm/ebu_test_bwf_rendered_4+7+0.wav": ("sides-first", sounding, "L R C LFE Ltf Rtf"),
    "channel_id/iamf_demo_7.1.4.wv": (None, turns, "L R C Lss Rss Lrs Rrs Ltf Rtf Ltb Rtb LFE"),
    "channel_id/spoken_5.1.flac": (None, turns, "L R C LFE Lss Rss"),
    "channel_id/spoken_7.1.flac": (None, turns, "L R C LFE Lrs Rrs Lss Rss"),
    "daw_headers/nuendo12_5.1.4.wav.gz": (None, columns, "L R C LFE Lss Rss Ltf Rtf Ltb Rtb"),
    "daw_headers/nuendo12_5.1.wav.gz": (None, columns, "L R C LFE Lss Rss"),
    "daw_headers/nuendo12_7.1.2.wav.gz": (None, columns, "L R C LFE Lrs Rrs Lss Rss Ltm Rtm"),
    "daw_headers/nuendo12_7.1.4.wav": (None, columns, "L R C LFE Lrs Rrs Lss Rss Ltf Rtf Ltb Rtb"),
    "daw_headers/nuendo12_7.1.wav.gz": (None, columns, "L R C LFE Lrs Rrs Lss Rss"),
    "daw_headers/nuendo12_9.1.6.wav.gz": (
        None,
        columns,
        "L R C LFE Lrs Rrs Lw Rw Lss Rss Ltf Rtf Ltb Rtb Ltm Rtm",
    ),
    "music_714/iamf_guitar_0.5s_mask0.wav": ("sides-first", stored_rows, list(range(12))),
    "tool_written/edited_bw64.wav": (None, *TONES),
    "tool_written/ffmpeg_WRONG_mask_sidesfirst.wav": ("sides-first", *TONES),
    "tool_written/ffmpeg_masked.caf": (None, *TONES),
    "tool_written/ffmpeg_masked.w64": (None, *TONES),
    "tool_written/ffmpeg_masked.wav": (None, *TONES),
    "tool_written/ffmpeg_masked_piped.wav": (None, *TONES),
    "tool_written/ffmpeg_masked_rf64_float.wav": (None, *TONES),
    "tool_written/soundfile_nomask_sidesfirst.wav": ("sides-first", *TONES),
    "tool_written/soundfile_wavex_mask0_sidesfirst.wav": ("sides-first", *TONES),
    "tool_written/sox_mask0_rearsfirst.wav": ("rears-first", *TONES),
    "tool_written/wavpack_masked.wv": (None, *TONES),
}
REFUSED = {
    "adm/ebu_test_bwf.wav": "ADM master.*bench adm",
    "adm/protools_atmos_master.wav.gz": "ADM master.*bench adm",
    "adm/protools_bed_pulses_repaired.wav.gz": "ADM master.*bench adm",
    "daw_headers/nuendo12_Auro3d_11.1.wav.gz": "Auro 11.1.*Export it as",
}


def test_no_file_is_left_out(shared):
    found = {path.relative_to(shared / "audio") for path in (shared / "audio").glob("*/*")}
    assert {path.as_posix() for path in found if path.parts[0] not in ("songs", "licences")} == {
        *READ,
        *REFUSED,
    }


@pytest.mark.parametrize("name", [*READ, *REFUSED])
def test_a_real_file_is_read_correctly_or_refused_with_its_cause(shared, program, name):
    source, path = shared / "audio" / name, Path("file.wav")
    if source.suffix == ".wv":
        with pytest.raises(InputError, match=f"{source.name} cannot be decoded.*Save it as WAV"):
            open_audio(source)
        subprocess.run([program("ffmpeg"), "-v", "error", "-i", source, path], check=True)
    else:
        path.write_bytes(
            gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
        )
    if name in REFUSED:
        with pytest.raises(InputError, match=f"file.wav.*{REFUSED[name]}"):
            open_audio(path, "sides-first")
        return
    order, look, expected = READ[name]
    false_mask = "WRONG" in name
    if order and not false_mask:
        with pytest.raises(AmbiguousOrderError, match="no channel mask"):
            open_audio(path)
    file = open_audio(path, order or "film", override=false_mask)  # labels beat a plain order
    assert look(load(file)) == expected
    assert ("against its labels" in file.order) == false_mask
