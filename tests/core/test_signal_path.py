"""Routing, resampling, the downmix and loudness."""

import re
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from immersiveflow.core.audio import RATE, Audio, is_silent, load
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, MONO, STEREO, SURROUND_51, SURROUND_714
from immersiveflow.core.loudness import loudness_lufs, true_peak_dbtp
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import Route, Routed
from tests.signals import noise, only, tone


def test_samples_must_fit_the_layout():
    with pytest.raises(InputError, match=r"\(100, 2\).*\(2, frames\)"):
        Audio(np.zeros((100, 2)), RATE, STEREO)


def test_dither_and_offsets_are_silence_but_quiet_music_is_not():
    assert is_silent(np.random.default_rng(0).triangular(-1, 0, 1, RATE).round() / 32768)
    assert is_silent(np.full(RATE, 0.01))
    assert not is_silent(0.001 * tone(440, 1))


@given(st.integers(-300, 300), st.integers(1, 60), st.integers(0, 4000))
def test_a_route_is_a_delayed_convolution(delay, taps, start):
    audio, kernel = noise(0.1, layout=MONO, level=1), np.cos(np.arange(taps))
    expected = np.pad(np.convolve(audio["C"], kernel), 1000)[1000 + start - delay :][:500]
    routed = Routed(audio, STEREO, (Route("C", "R", kernel, delay),)).read(start, start + 500)
    assert np.allclose(routed, [np.zeros(500), expected], atol=1e-4)


@pytest.mark.parametrize("rate", [8000, 44_100, 88_200, 96_000, 192_000])
def test_resampled_spans_keep_time_and_level(rate):
    source = resampled(only("C", tone(997, 1, rate), MONO, rate))
    assert source.frames == RATE
    pieces = np.concatenate([source.read(a, b)[0] for a, b in ((4000, 10_001), (10_001, 44_000))])
    assert np.abs(pieces - tone(997, 1)[4000:44_000]).max() < 1e-4


def test_downmix_matrix():
    h = 0.5**0.5
    left = [1, 0, h, 0, h, 0, h, 0, 1, 0, h, 0]
    right = [0, 1, h, 0, 0, h, 0, h, 0, 1, 0, h]
    assert np.allclose(load(downmix(Audio(np.eye(12), RATE, SURROUND_714))).samples, [left, right])


def test_downmix_is_not_clipped():
    assert np.allclose(load(downmix(Audio(np.ones((12, 4)), RATE, SURROUND_714))).samples, 4.8284, atol=1e-4)


@pytest.mark.parametrize("channel", SURROUND_714.names)
@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_loudness_of_a_full_scale_tone(channel, rate):
    expected = {"LFE": -np.inf, "Lss": -1.52, "Rss": -1.52}.get(channel, -3.01)
    assert loudness_lufs(only(channel, tone(997, 2, rate), rate=rate)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("layout", "channel", "expected"),
    [("9.1.6", "Lw", -1.52), ("9.1.6", "Rtm", -3.01), ("5.1", "Lss", -1.52)],
)
def test_loudness_weights_of_other_layouts(layout, channel, expected):
    assert loudness_lufs(only(channel, tone(997, 1), LAYOUTS[layout])) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("period", "degrees", "level"), [(4, 0, 0.5), (4, 45, 0.5), (6, 60, 0.5), (8, 67.5, 0.5), (4, 45, 1.41)]
)
def test_true_peak_follows_ebu_tech_3341_cases_15_to_19(period, degrees, level):
    sine = level * np.sin(2 * np.pi * np.arange(4800) / period + np.radians(degrees)) * np.hanning(4800)
    for silence in (0, 2 * RATE - 2432):  # so that the crest lies where two reads meet
        audio = only("R", np.pad(sine, (silence, 0)), STEREO)
        assert true_peak_dbtp(audio) == pytest.approx(20 * np.log10(level), abs=0.02)


def test_true_peak_of_noise_equals_that_of_a_resampler():
    audio = load(resampled(noise(1, layout=SURROUND_51, rate=32_000)))
    expected = 20 * np.log10(np.abs(load(resampled(audio, 4 * RATE)).samples).max())
    assert true_peak_dbtp(audio) == pytest.approx(expected, abs=0.02)
    assert true_peak_dbtp(noise(0.1, level=0)) == -np.inf


def test_loudness_gates_follow_ebu_tech_3341_case_4():
    parts = [
        10 ** (db / 20) * tone(1000, s) for db, s in ((-72, 10), (-36, 10), (-23, 60), (-36, 10), (-72, 10))
    ]
    assert loudness_lufs(Audio([np.concatenate(parts)] * 2, RATE, STEREO)) == pytest.approx(-23, abs=0.1)


def test_loudness_agrees_with_ffmpeg(program):
    audio = noise(12, layout=SURROUND_51)
    write_audio("a.wav", audio)
    argv = [program("ffmpeg"), "-nostdin", "-i", "a.wav", "-af", "ebur128", "-f", "null", "-"]
    theirs = re.findall(r"I:\s+(\S+) LUFS", subprocess.run(argv, capture_output=True, text=True).stderr)[-1]
    assert loudness_lufs(audio) == pytest.approx(float(theirs), abs=0.06)
