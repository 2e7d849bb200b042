import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from immersiveflow.codecs import round_trip
from immersiveflow.codecs.mask import Mask
from immersiveflow.core.audio import Audio, load
from immersiveflow.core.downmix import downmix
from immersiveflow.core.layout import STEREO, SURROUND_714
from immersiveflow.core.resample import resampled
from tests.signals import changed, level_db, noise, only, tone

MASK = Mask()


def decoded(latent, stereo):
    return MASK.decode(lambda first, last: latent[first:last], stereo)


@given(
    st.sampled_from([8000, 11_025, 44_100, 44_101, 48_000, 96_000]),
    st.floats(0.0002, 0.3),
    st.floats(0.1, 30),
    st.sampled_from([(1, 0), (0, 1), (0, -1), (0, 0)]),
)
def test_any_latent_folds_back_to_the_input(rate, seconds, spread, right):
    samples = noise(seconds, layout=STEREO, rate=rate).samples
    stereo = Audio(np.stack([samples[0], right[0] * samples[1] + right[1] * samples[0]]), rate, STEREO)
    latent = np.random.default_rng(0).normal(-2, spread, (MASK.length(stereo), 384)).astype(np.float32)
    output = load(decoded(latent, stereo))
    assert (output.rate, output.frames, output.layout) == (rate, stereo.frames, SURROUND_714)
    assert level_db(load(downmix(output)).samples - stereo.samples) < level_db(stereo.samples) - 110


@pytest.mark.parametrize("speaker", [name for name in SURROUND_714.names if name != "LFE"])
def test_a_lone_source_comes_back_in_its_speaker(speaker):
    reference = only(speaker, noise(0.5)["L"])
    output = load(round_trip(MASK, reference, downmix(reference)))
    levels = {name: level_db(output[name]) - level_db(reference[speaker]) for name in SURROUND_714.names}
    assert abs(levels.pop(speaker)) < 0.3
    assert max(levels.values()) < -28


def test_the_round_trip_keeps_the_levels_of_a_panned_mix():
    gains = np.array([1, 0.8, 0.7, 0, 0.5, 0.4, 0.3, 0.24, 0.2, 0.16, 0.1, 0.08])
    reference = Audio(np.outer(gains, noise(0.6)["L"]), 48_000, SURROUND_714)
    output = load(round_trip(MASK, reference, downmix(reference)))
    errors = [
        level_db(output.samples[row]) - level_db(reference.samples[row]) for row in np.flatnonzero(gains)
    ]
    assert np.abs(errors).max() < 0.6
    assert np.corrcoef(output["Lss"], output["Lrs"])[0, 1] < 0.9  # they are not copies of each other


def test_the_lfe_is_low_passed_whatever_the_latent():
    stereo = Audio(np.tile(tone(50, 1) + tone(300, 1), (2, 1)), 48_000, STEREO)
    lfe = load(decoded(np.zeros((MASK.length(stereo), 384), np.float32), stereo))["LFE"]
    spectrum = np.abs(np.fft.rfft(lfe * np.hanning(len(lfe))))
    assert spectrum[300] < 1e-4 * spectrum[50]


def test_spans_equal_the_whole_song():
    song = noise(3)
    stereo, length = downmix(song), MASK.length(song)
    assert np.allclose(MASK.condition(stereo, 30, 41), MASK.condition(stereo, 0, length)[30:41], atol=1e-5)
    output = round_trip(MASK, song, stereo)
    assert np.abs(output.read(50_001, 70_003) - load(output).samples[:, 50_001:70_003]).max() < 1e-6


def test_the_condition_ignores_gain_and_rate_and_survives_silence():
    stereo = load(resampled(noise(2, layout=STEREO, rate=32_000)))

    def bands(audio):
        return MASK.condition(audio, 10, 40).reshape(30, 25, 32)[..., :27]  # up to 11 kHz

    assert np.abs(bands(changed(stereo, 30 * stereo.samples)) - bands(stereo)).max() < 1e-3
    assert np.abs(bands(resampled(stereo, 44_100)) - bands(stereo)).max() < 0.02
    silence = changed(stereo, 0 * stereo.samples)
    assert np.isfinite(bands(silence)).all()
    assert not load(decoded(np.zeros((MASK.length(silence), 384), np.float32), silence)).samples.any()
