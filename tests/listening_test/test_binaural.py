import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import fftconvolve

from benchmarks.speed import binaural as speed
from immersiveflow.core.audiofile import open_audio, read_audio, write_audio
from immersiveflow.core.errors import AmbiguousOrderError, InputError
from listening_test.binaural import binaural, binaural_file
from listening_test.ears import Head, ear_filters
from tests.signals import noise, write_unlabelled

SONG = noise(3)
FILTERS = ear_filters()
PAD = 200_000
DIRECT = np.pad(
    fftconvolve(SONG.samples[:, None].astype(float), FILTERS.taps, axes=2).sum(axis=0), ((0, 0), (PAD, PAD))
)


@given(st.integers(-20_000, 150_000), st.integers(0, 150_000))
def test_any_span_equals_direct_convolution(start, length):
    first = PAD + FILTERS.lead + start
    np.testing.assert_allclose(
        binaural(SONG).read(start, start + length), DIRECT[:, first:][:, :length], atol=1e-6
    )


def test_raw_rendering_agrees_with_ffmpegs_sofalizer(tmp_path, program):
    program("ffmpeg")
    write_audio("in.wav", noise(2, rate=speed.RATE))
    binaural_file("in.wav", "ours.wav", speed.ON_GRID)
    speed.sofalizer(tmp_path / "in.wav", tmp_path / "ffmpeg.wav")
    assert speed.difference_db(tmp_path / "ffmpeg.wav", tmp_path / "ours.wav") < -100


def test_the_file_records_how_it_was_rendered_and_only_such_a_file_is_replaced():
    write_audio("in.wav", SONG)
    gain_db, peak, _ = binaural_file("in.wav", "out.wav")
    assert "diffuse-field equalised" in open_audio("out.wav").comment
    assert (gain_db, peak) == (0, np.abs(read_audio("out.wav").samples).max())
    assert binaural_file("in.wav", "out.wav", gain_db=40).peak == pytest.approx(100 * peak)
    binaural_file("in.wav", "out.wav", Head(equalise=False, angles={"Lrs": (150, 0)}))
    assert ", raw, " in open_audio("out.wav").comment
    assert "Lrs=150,0" in open_audio("out.wav").comment
    with pytest.raises(InputError, match=r"not written by this command.*--force"):
        binaural_file("out.wav", "in.wav")
    with pytest.raises(InputError, match="is the input"):
        binaural_file("in.wav", "in.wav", force=True)
    np.testing.assert_array_equal(read_audio("in.wav").samples, SONG.samples)
    binaural_file("out.wav", "in.wav", force=True)
    assert open_audio("in.wav").layout.name == "stereo"


def test_a_loud_file_is_lowered_unless_it_is_raw():
    loud = noise(1, level=0.5)
    write_audio("in.wav", loud)
    gain_db, peak, _ = binaural_file("in.wav", "out.wav")
    assert -2 < 20 * np.log10(peak) <= -1
    assert f"gain {gain_db} dB" in open_audio("out.wav").comment
    expected = 10 ** (gain_db / 20) * binaural(loud).read(0, loud.frames)
    np.testing.assert_allclose(read_audio("out.wav").samples, expected, atol=1e-6)
    assert binaural_file("in.wav", "out.wav", Head(equalise=False)).gain_db == 0


def test_an_unlabelled_file_needs_its_order(tmp_path):
    write_unlabelled(tmp_path / "in.wav", SONG, "film")
    with pytest.raises(AmbiguousOrderError):
        binaural_file("in.wav", "out.wav")
    binaural_file("in.wav", "out.wav", order="film")
    np.testing.assert_array_equal(read_audio("out.wav").samples, binaural(SONG).read(0, SONG.frames))
