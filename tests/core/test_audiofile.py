import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from immersiveflow.core import audiofile
from immersiveflow.core.audio import Audio
from immersiveflow.core.audiofile import open_audio, open_stereo, read_audio, write_audio
from immersiveflow.core.errors import AmbiguousOrderError, InputError
from immersiveflow.core.header import finish_wav
from immersiveflow.core.layout import LAYOUTS, MONO, STEREO, SURROUND_51, SURROUND_71, SURROUND_714, layout_of
from tests.signals import changed, noise, tone, write_unlabelled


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


def write_columns(audio, stored, mask=0, functions=""):
    """A WAV with its channels in the order given, and perhaps a mask and Nuendo's names for its tracks."""
    columns = np.stack([audio[name] for name in stored.split()], axis=1)
    soundfile.write("a.wav", columns, audio.rate, "FLOAT", format="WAVEX")
    finish_wav(Path("a.wav"), mask)
    ixml = "".join(f"<FUNCTION>{name}-GENERIC</FUNCTION>" for name in functions.split()).encode()
    with Path("a.wav").open("ab") as file:
        file.write(b"iXML" + struct.pack("<I", len(ixml)) + ixml)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_reads_back_as_it_was_written(layout):
    audio = noise(0.1, layout=layout)
    write_audio("a.wav", audio)
    read = read_audio("a.wav")
    assert read.layout == layout
    assert np.array_equal(read.samples, audio.samples)


def test_a_layout_that_would_read_back_as_another_is_not_written():
    with pytest.raises(InputError, match="no WAV channel mask says L R Ltf Rtf"):
        write_audio("a.wav", noise(0.1, layout=layout_of(["L", "R", "Ltf", "Rtf"])))


@pytest.mark.parametrize(
    ("mask", "functions", "stored"),
    [
        (0x563F, "", "L R C LFE Lrs Rrs Lss Rss Ltm Rtm"),  # Pro Tools
        (0x63F, "", "L R C LFE Lrs Rrs Lss Rss Ltm Rtm"),
        (0x503F, "", "L R C LFE Lss Rss Ltm Rtm"),
        (0x3F, "L R C LFE Ls Rs Tsl Tsr", "L R C LFE Lss Rss Ltm Rtm"),
    ],
)
def test_one_top_pair_is_the_top_middles(mask, functions, stored):
    audio = noise(0.1, layout=layout_of(stored.split()))
    write_columns(audio, stored, mask, functions)
    read = read_audio("a.wav")
    assert read.layout == audio.layout
    assert np.array_equal(read.samples, audio.samples)


@pytest.mark.parametrize(
    ("layout", "mask", "functions"),
    [("7.1", 0x3F, ""), ("7.1", 0xFF, ""), ("7.1.2", 0x63F, "L R C LFE Ls Rs Sl Sr L R")],
)
def test_an_appended_stereo_mix_or_a_cinema_layout_is_not_taken_for_ours(layout, mask, functions):
    write_columns(noise(0.1, layout=LAYOUTS[layout]), str(LAYOUTS[layout]), mask, functions)
    with pytest.raises(InputError, match="no layout that we read"):
        open_audio("a.wav")


@pytest.mark.parametrize(
    ("order", "stored"),
    [
        ("film", "L C R Lss Rss LFE"),
        ("rears-first", "L R C LFE Lss Rss"),
        ("rears-first", "L R C LFE Lrs Rrs Lss Rss"),
        ("5.1.2-sides-first", "L R C LFE Lss Rss Ltm Rtm"),
        ("5.1.4-film", "L C R Lss Rss LFE Ltf Rtf Ltb Rtb"),
        ("7.1.2-rears-first", "L R C LFE Lrs Rrs Lss Rss Ltm Rtm"),
        ("sides-first", "L R C LFE Lss Rss Lrs Rrs Ltf Rtf Ltb Rtb"),
        ("rears-first", "L R C LFE Lrs Rrs Lss Rss Ltf Rtf Ltb Rtb"),
        ("film", "L C R Lss Rss Lrs Rrs LFE Ltf Rtf Ltb Rtb"),
        ("sides-first", "L R C LFE Lss Rss Lrs Rrs Lw Rw Ltf Rtf Ltm Rtm Ltb Rtb"),
        ("film", "L C R Lw Rw Lss Rss Lrs Rrs LFE Ltf Rtf Ltm Rtm Ltb Rtb"),
    ],
)
def test_an_unlabelled_file_needs_its_order(order, stored):
    audio = noise(0.1, layout=layout_of(stored.split()))
    write_columns(audio, stored)
    with pytest.raises(AmbiguousOrderError, match=f"--order {order} +{stored}"):
        open_audio("a.wav")
    read = read_audio("a.wav", order)
    assert read.layout == audio.layout
    assert np.array_equal(read.samples, audio.samples)


def test_ten_unlabelled_channels_need_an_order_that_names_their_layout():
    soundfile.write("a.wav", np.zeros((99, 10)), 48_000)
    with pytest.raises(AmbiguousOrderError, match=r"(?s)film does not describe.*5\.1\.4-film.*7\.1\.2-film"):
        open_audio("a.wav", "film")


def write_caf(audio, stored, tag, labels=()):
    """A float CAF file with a Core Audio channel layout."""
    layout = struct.pack(">HHII", tag, len(stored) if tag else 0, 0, len(labels))
    chunks = {
        b"desc": struct.pack(">d4s5I", audio.rate, b"lpcm", 1, 4 * len(stored), 1, len(stored), 32),
        b"chan": layout + b"".join(struct.pack(">I16x", label) for label in labels),
        b"data": bytes(4) + np.stack([audio[name] for name in stored], axis=1).astype(">f4").tobytes(),
    }
    body = b"".join(name + struct.pack(">Q", len(data)) + data for name, data in chunks.items())
    Path("a.caf").write_bytes(b"caff\0\1\0\0" + body)


@pytest.mark.parametrize(
    ("stored", "tag", "labels"),
    [
        ("L R C LFE Lss Rss Lrs Rrs Ltf Rtf Ltb Rtb", 192, ()),
        ("L R Lrs Rrs Lss Rss C LFE Ltf Rtf Ltb Rtb", 202, ()),
        ("L R C LFE Lss Rss Ltf Rtf Ltb Rtb", 195, ()),
        ("L C R Lss Rss LFE", 123, ()),
        ("L R C LFE Lss Rss Lrs Rrs Lw Rw Ltf Rtf Ltm Rtm Ltb Rtb", 193, ()),
        ("L R C LFE Lss Rss Ltm Rtm", 194, ()),
        ("L R C LFE Lss Rss Lrs Rrs Ltm Rtm", 196, ()),
        ("L R C LFE Lrs Rrs Lss Rss Ltf Rtf Ltb Rtb", 210, ()),
        ("L C R Lss Rss LFE", 213, ()),
        ("L C R Lss Rss Lrs Rrs LFE", 215, ()),
        ("L R Lss Rss C LFE", 217, ()),
        ("L R Lrs Rrs Lss Rss C LFE", 219, ()),
        ("L R C LFE Lss Rss Ltm Rtm", 0, (1, 2, 3, 4, 5, 6, 49, 51)),
        ("L R C LFE Lss Rss Lrs Rrs Ltf Rtf Ltb Rtb", 0, (1, 2, 3, 4, 5, 6, 33, 34, 13, 15, 52, 54)),
        ("L C R Lrs Rrs Lss Rss LFE", 0, (1, 3, 2, 5, 6, 10, 11, 4)),
    ],
)
def test_a_core_audio_layout_names_the_channels(stored, tag, labels):
    audio = noise(0.1, layout=layout_of(stored.split()))
    write_caf(audio, stored.split(), tag, labels)
    read = read_audio("a.caf")
    assert read.layout == audio.layout
    assert np.array_equal(read.samples, audio.samples)


@pytest.mark.parametrize(
    ("tag", "labels", "cause"),
    [
        (128, (), "order is unknown"),
        (0, range(1 << 16, (1 << 16) + 8), "order is unknown"),
        (126, (), "layout-126, which is no layout"),
        (0, (1, 2, 3, 4, 5, 6, 57, 58), "label-57.*no layout"),
        (0, (1, 1, 3, 4, 5, 6, 33, 34), "L L C.*no layout"),
    ],
)
def test_a_core_audio_layout_that_is_unsure_or_foreign_is_not_used(tag, labels, cause):
    write_caf(noise(0.1), SURROUND_71.names, tag, labels)
    with pytest.raises(InputError, match=cause):
        open_audio("a.caf")


@pytest.mark.parametrize("name", ["b.caf", "b.aiff", "b.w64"])
@pytest.mark.parametrize("layout", [SURROUND_51, SURROUND_714])
def test_labels_survive_ffmpeg(program, name, layout):
    audio = noise(0.1, layout=layout)
    write_audio("a.wav", audio)
    subprocess.run([program("ffmpeg"), "-v", "error", "-i", "a.wav", name], check=True)
    assert np.allclose(read_audio(name).samples, audio.samples, atol=2**-15)


@pytest.mark.parametrize(("subtype", "step"), [("PCM_16", 2**-15), ("PCM_24", 2**-23)])
def test_dither_alone_is_silence_in_any_span_and_quiet_content_is_kept(tmp_path, subtype, step):
    rng, audio = np.random.default_rng(0), noise(1, level=0)
    audio["C"][:] = 2 * step * tone(1000, 1)
    audio["LFE"][:] = 2 * step * tone(50, 1)
    stored = np.round(audio.samples / step + rng.triangular(-1, 0, 1, audio.samples.shape)) * step
    write_unlabelled(tmp_path / "a.wav", changed(audio, stored), subtype=subtype)
    stored[[0, 1, *range(4, 12)]] = 0
    file = open_audio("a.wav", "sides-first")
    assert np.array_equal(file.read(0, 48_000), stored)
    assert np.array_equal(file.read(8190, 8195), stored[:, 8190:8195])


def test_stereo_is_opened_without_asking_for_an_order(tmp_path):
    write_unlabelled(tmp_path / "wide.wav", noise(0.1))
    write_audio("mono.wav", noise(0.1, layout=MONO))
    assert open_stereo("mono.wav", or_mono=True).layout == MONO
    for name, channels in (("wide.wav", 12), ("mono.wav", 1)):
        with pytest.raises(InputError, match=f"{name} is not stereo: it has {channels} ch"):
            open_stereo(name)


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
