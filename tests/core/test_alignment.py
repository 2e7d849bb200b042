import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import istft, stft

from benchmarks.demo import STEMS
from immersiveflow.core.alignment import estimate_delay
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import open_audio
from immersiveflow.core.layout import STEREO, SURROUND_714
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import placed
from tests.signals import changed, noise, tone

MUSIC = load(resampled(open_audio(STEMS / "feelings/backing.ogg")), 0, 4 * RATE)


@given(st.integers(-RATE, RATE), st.sampled_from([1.0, -1.0, 0.01]))
def test_finds_any_delay_gain_and_polarity(delay, gain):
    assert estimate_delay(MUSIC, placed(MUSIC, SURROUND_714, gain, delay)) == delay


def test_finds_a_count_in_longer_than_the_song():
    late = changed(MUSIC, np.pad(MUSIC.samples, ((0, 0), (6 * RATE + 1, RATE))))
    assert estimate_delay(MUSIC, late) == 6 * RATE + 1


@pytest.mark.parametrize("rate", [44_100, 192_000])
def test_a_delay_is_whole_samples_at_the_rate_where_it_arose(rate):
    assert estimate_delay(MUSIC, placed(resampled(MUSIC, rate), STEREO, delay=1002)) == 1002 * RATE / rate
    assert estimate_delay(MUSIC, resampled(placed(MUSIC, STEREO, delay=1002), rate)) == 1002


def test_an_exact_loop_does_not_mislead():
    loop = changed(MUSIC, np.tile(MUSIC.samples[:, : RATE // 2], 16))
    assert estimate_delay(loop, placed(loop, SURROUND_714, delay=300)) == 300


def test_a_long_song_is_judged_by_its_middle():
    song = noise(70, layout=STEREO)
    assert estimate_delay(song, placed(song, SURROUND_714, delay=-78)) == -78


@pytest.mark.parametrize("iterations", [0, 8])
def test_a_vocoder_has_no_clear_delay(iterations):
    magnitude = np.abs(stft(MUSIC.samples, nperseg=2048, noverlap=1536)[2])
    phase = np.random.default_rng(0).uniform(0, 2 * np.pi, magnitude.shape[1:])
    for _ in range(iterations + 1):  # Griffin and Lim's method
        rebuilt = istft(magnitude * np.exp(1j * phase), noverlap=1536)[1][:, : MUSIC.frames]
        phase = np.angle(stft(rebuilt, nperseg=2048, noverlap=1536)[2])
    assert estimate_delay(MUSIC, changed(MUSIC, rebuilt)) is None


def test_silence_other_music_and_a_steady_tone_have_none():
    assert estimate_delay(MUSIC, changed(MUSIC, 0 * MUSIC.samples)) is None
    assert estimate_delay(MUSIC, noise(4)) is None
    steady, shifted = (Audio([tone(440, 3)[at:][: 2 * RATE]] * 2, RATE, STEREO) for at in (0, 30))
    assert estimate_delay(steady, shifted) is None
