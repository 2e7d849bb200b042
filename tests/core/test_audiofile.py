import gzip
import subprocess

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from immersiveflow.core import audiofile
from immersiveflow.core.audio import Audio
from immersiveflow.core.audiofile import open_audio, read_audio, write_audio
from immersiveflow.core.errors import AmbiguousOrderError, InputError
from immersiveflow.core.layout import ORDERS, STEREO, SURROUND_51, SURROUND_71, SURROUND_714
from tests.signals import changed, noise, write_unlabelled

TONES_HZ = [300, 400, 500, 60, 600, 700, 800, 900, 1000, 1100, 1200, 1300]


def tones(file):
    return [int(np.abs(np.fft.rfft(row, file.rate)).argmax()) for row in file.read(0, file.frames)]


def unpacked(path, folder):
    if path.suffix != ".gz":
        return path
    (folder / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    return folder / path.stem


def test_writes_mask_order_with_the_mask_and_keeps_overs(tmp_path):
    audio = noise(0.1, level=3)
    write_audio("a.wav", audio)
    data = (tmp_path / "a.wav").read_bytes()
    assert data[data.index(b"fmt ") + 28 :][:4] == (0x2D63F).to_bytes(4, "little")
    stored = soundfile.read("a.wav", dtype="float32")[0].T
    assert np.array_equal(stored, audio.samples[[0, 1, 2, 3, 6, 7, 4, 5, 8, 9, 10, 11]])
    assert np.array_equal(read_audio("a.wav").samples, audio.samples)


@pytest.mark.parametrize(("limit", "magic"), [(1 << 30, b"RIFF"), (0, b"RF64")])
def test_ffprobe_reads_our_labels(tmp_path, monkeypatch, program, limit, magic):
    monkeypatch.setattr(audiofile, "_MAX_WAV_BYTES", limit)
    write_audio("a.wav", noise(0.1))
    said = subprocess.run([program("ffprobe"), "a.wav"], capture_output=True, text=True).stderr
    assert "FL+FR+FC+LFE+BL+BR+SL+SR+TFL+TFR+TBL+TBR" in said or "7.1.4" in said
    assert (tmp_path / "a.wav").read_bytes()[:4] == magic
    assert np.array_equal(read_audio("a.wav").samples, noise(0.1).samples)


def test_written_files_carry_no_time_stamp(tmp_path):
    write_audio("a.wav", noise(0.1))
    data = (tmp_path / "a.wav").read_bytes()
    assert data[data.index(b"PEAK") + 12 :][:4] == bytes(4)


@pytest.mark.parametrize("layout", [SURROUND_51, SURROUND_71, SURROUND_714])
@pytest.mark.parametrize("order", ORDERS)
def test_an_unlabelled_file_needs_its_order(tmp_path, order, layout):
    audio = noise(0.1, layout=layout)
    write_unlabelled(tmp_path / "a.wav", audio, order)
    with pytest.raises(AmbiguousOrderError, match="--order sides-first"):
        open_audio("a.wav")
    assert np.array_equal(read_audio("a.wav", order).samples, audio.samples)


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("edited_bw64.wav", "film"),
        ("ffmpeg_masked.caf", "film"),
        ("ffmpeg_masked.w64", "film"),
        ("ffmpeg_masked.wav", "film"),
        ("ffmpeg_masked_piped.wav", "film"),
        ("ffmpeg_masked_rf64_float.wav", "film"),
        ("soundfile_nomask_sidesfirst.wav", "sides-first"),
        ("soundfile_wavex_mask0_sidesfirst.wav", "sides-first"),
        ("sox_mask0_rearsfirst.wav", "rears-first"),
    ],
)
def test_files_from_real_tools_and_labels_beat_a_plain_order(shared, name, order):
    assert tones(open_audio(shared / "audio/tool_written" / name, order)) == TONES_HZ


def test_a_false_mask_can_be_overridden(shared):
    path = shared / "audio/tool_written/ffmpeg_WRONG_mask_sidesfirst.wav"
    file = open_audio(path, "sides-first", override=True)
    assert tones(file) == TONES_HZ
    assert "against its labels" in file.order


@pytest.mark.parametrize(
    ("name", "channels"),
    [
        ("daw_headers/nuendo12_7.1.4.wav", str(SURROUND_714)),
        ("daw_headers/nuendo12_7.1.wav.gz", "L R C LFE Lss Rss Lrs Rrs"),
        ("daw_headers/nuendo12_5.1.wav.gz", "L R C LFE Lss Rss"),
        ("daw_headers/nuendo12_5.1.4.wav.gz", "L R C LFE Lss Rss Ltf Rtf Ltb Rtb"),
        ("channel_id/spoken_5.1.flac", "L R C LFE Lss Rss"),
        ("channel_id/spoken_7.1.flac", "L R C LFE Lss Rss Lrs Rrs"),
    ],
)
def test_parts_of_the_layout_are_named(shared, tmp_path, name, channels):
    assert str(open_audio(unpacked(shared / "audio" / name, tmp_path)).layout) == channels


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("daw_headers/nuendo12_Auro3d_11.1.wav.gz", "top-centre.*not 7.1.4"),
        ("daw_headers/nuendo12_7.1.2.wav.gz", "10 channels"),
        ("daw_headers/nuendo12_9.1.6.wav.gz", "16 channels"),
        ("adm/protools_atmos_master.wav.gz", "ADM master"),
        ("adm/ebu_test_bwf.wav", "ADM master"),
        ("tool_written/wavpack_masked.wv", "Save it as WAV"),
    ],
)
def test_other_things_are_refused_with_the_cause(shared, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        open_audio(unpacked(shared / "audio" / name, tmp_path), "sides-first")


@pytest.mark.parametrize("container", ["WAV", "RF64", "W64", "AIFF", "CAF"])
def test_a_truncated_file_is_refused(tmp_path, container):
    soundfile.write("a", noise(0.5).samples.T, 48_000, "PCM_24", format=container)
    assert open_audio("a", "film").frames == 24_000
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-5000])
    with pytest.raises(InputError, match=r"truncated|cannot be decoded"):
        open_audio("a", "film")


@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (-np.inf, "-inf"), (1e20, "1e.20")])
def test_a_bad_sample_is_located(tmp_path, bad, word):
    audio = noise(1)
    audio["Lrs"][24_000] = bad
    write_unlabelled(tmp_path / "a.wav", audio, "film")
    with pytest.raises(InputError, match=f"a.wav holds .*{word} in channel Lrs at 0.500 s"):
        read_audio("a.wav", "film")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_audio("a.wav", noise(0.1))
    with pytest.raises(InputError, match="NaN"):
        write_audio("a.wav", changed(noise(0.1), noise(0.1).samples * np.nan))
    assert [path.name for path in tmp_path.iterdir()] == ["a.wav"]
    assert np.array_equal(read_audio("a.wav").samples, noise(0.1).samples)


def test_a_file_replaced_after_opening_is_not_read():
    write_audio("a.wav", noise(0.1))
    file = open_audio("a.wav")
    write_audio("a.wav", noise(0.1, seed=1))
    with pytest.raises(InputError, match="changed while"):
        file.read(0, 10)


@pytest.mark.parametrize(("rate", "frames", "cause"), [(4000, 10, "4000 Hz"), (48_000, 0, "lasts 0 s")])
def test_limits(rate, frames, cause):
    write_audio("a.wav", Audio(np.zeros((2, frames)), rate, STEREO))
    with pytest.raises(InputError, match=cause):
        open_audio("a.wav")


@pytest.mark.parametrize("name", ["a.wav", "a.ogg"])
def test_any_span_equals_that_part_of_the_whole(name):
    soundfile.write(name, noise(1, layout=STEREO).samples.T, 48_000)
    whole, file = (
        np.pad(soundfile.read(name, dtype="float32")[0].T, ((0, 0), (9000, 20_000))),
        open_audio(name),
    )

    @given(st.integers(-9000, 55_000), st.integers(0, 9000))
    def check(start, length):
        assert np.array_equal(file.read(start, start + length), whole[:, start + 9000 :][:, :length])

    check()
