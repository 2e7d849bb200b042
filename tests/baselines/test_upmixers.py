import numpy as np
import pytest

from baselines.spectral import kraft_zoelzer
from baselines.upmixers import DESCRIPTIONS, OpenUpmixer
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.layout import STEREO, SURROUND_714
from tests.signals import level_db, noise

A, B = np.random.default_rng(0).normal(0, 0.05, (2, 2 * RATE))
STEERED = ["avendano-jot", "kraft-zoelzer"]


def upmixed(name, left, right):
    return load(OpenUpmixer(name).upmix(Audio([left, right], RATE, STEREO)))


def share(audio, *names):
    return sum(np.square(audio[name]).sum() for name in names) / np.square(audio.samples).sum()


@pytest.mark.parametrize("rate", [8000, 44_100, 96_000])
@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_any_span_equals_that_part_of_the_whole(name, rate):
    stereo = noise(1.5, layout=STEREO, rate=rate)
    output = OpenUpmixer(name).upmix(stereo)
    assert (output.layout, output.rate, output.frames) == (SURROUND_714, rate, stereo.frames)
    assert np.allclose(
        output.read(rate + 1, rate + 3000), load(output).samples[:, rate + 1 : rate + 3000], atol=1e-6
    )


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_silence_stays_silent(name):
    assert not upmixed(name, 0 * A, 0 * A).samples.any()


@pytest.mark.parametrize("right", [A, B, 0 * A])
@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_power_is_kept_within_2_db(name, right):
    change_db = level_db(upmixed(name, A, right).samples) - level_db([A, right]) + 10 * np.log10(6)
    assert abs(change_db) < 2


def test_stereo_is_the_input_alone():
    assert np.array_equal(upmixed("stereo", A, B).samples, np.float32([A, B, *[0 * A] * 10]))


def test_passive_sends_the_sum_to_the_centre_and_the_difference_around():
    assert np.allclose(upmixed("passive", A, B)["C"], (A + B) / 2, atol=1e-6)
    assert not upmixed("passive", A, A).samples[4:].any()
    assert share(upmixed("passive", A, -A), *SURROUND_714.names[4:]) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("name", STEERED)
def test_sources_stay_where_they_were_and_ambience_spreads(name):
    assert share(upmixed(name, A, A), "C") > 0.98
    assert share(upmixed(name, A, 0 * A), "L") > 0.98
    assert share(upmixed(name, 0 * A, A), "R") > 0.98
    assert share(upmixed(name, A, B), *SURROUND_714.names[4:]) > 0.25


@pytest.mark.parametrize("name", ["passive", *STEERED])
def test_the_lfe_is_band_limited(name):
    power = np.abs(np.fft.rfft(upmixed(name, A, B)["LFE"] * np.hanning(len(A)))) ** 2
    assert power[2 * 125 :].sum() < 1e-5 * power.sum()


def test_kraft_zoelzer_recovers_a_panned_source_with_no_ambience():
    source = np.complex64([[1 + 2j, -3j]])
    left, right, centre, *ambience = kraft_zoelzer(0.8 * source, 0.6 * source)
    assert np.allclose([*ambience, right], 0, atol=1e-6)
    assert np.allclose(np.abs(left) ** 2 + np.abs(centre) ** 2, np.abs(source) ** 2)
