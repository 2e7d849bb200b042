import subprocess

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, lfilter, sosfilt

from immersiveflow.core.audio import RATE
from immersiveflow.core.audiofile import open_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.layout import SURROUND_51
from immersiveflow.core.sample_checks import SampleChecks, check_samples
from tests.signals import changed, noise, tone, write_mono_set

STEP = 2.0**-15
WHITE = np.random.default_rng(1).standard_normal((6, RATE))


def filtered(samples, order, hz, kind):
    return sosfilt(butter(order, hz, kind, fs=RATE, output="sos"), samples)


@pytest.fixture(scope="module")
def music():
    """Noise in bursts that falls with frequency, as music does, in every channel."""
    audio = noise(1, layout=SURROUND_51, level=0.5)
    return changed(audio, filtered(audio.samples, 3, 2000, "low"))


def checked(samples, subtype="FLOAT", gain_db=0):
    soundfile.write("a.wav", samples.T, RATE, subtype)
    return check_samples(open_audio("a.wav", "sides-first"), Cache.default(), gain_db)


def dithered(samples, step=STEP):
    return np.round(samples / step + np.random.default_rng(0).triangular(-1, 0, 1, samples.shape)) * step


@pytest.mark.parametrize(
    ("bits", "effects", "is_shaped"),
    [
        (16, "dither", False),
        (16, "dither -S", False),
        (24, "dither -s -p 24", False),
        (16, "dither -s", True),
        (16, "dither -f gesemann", True),
        (16, "rate 44100 dither -f lipshitz", True),
        (16, "rate 44100 dither -f low-shibata", True),
    ],
)
def test_shaped_dither_is_found_however_the_file_is_saved_later(music, program, bits, effects, is_shaped):
    write_audio("in.wav", music)
    for arguments in (
        f"in.wav -b {bits} -e signed out.wav {effects}",
        "out.wav -b 24 24.wav",
        "out.wav -e float -b 32 float.wav gain -2 rate 96000",
    ):
        subprocess.run([program("sox"), "-R", "-V1", *arguments.split()], check=True)
    for name in ("out.wav", "24.wav", "float.wav"):
        found = check_samples(open_audio(name, "rears-first"), Cache.default())
        assert (f"{name} holds noise-shaped dither" in found.noise) == bool(found.noise) == is_shaped
        assert found.clipped_samples == 0


def test_one_file_of_a_mono_set_is_enough(music):
    samples = music.samples.copy()
    samples[4] = samples[4] / 10 + lfilter([1, -4, 6, -4, 1], 1, WHITE[0]) * STEP / 2
    write_mono_set("song.", changed(music, samples))
    assert (
        "song holds noise-shaped dither (see channel Lss"
        in check_samples(open_audio("song"), Cache.default()).noise
    )


@pytest.mark.parametrize(
    "added",
    [
        1e-3 * WHITE,
        1e-4 * WHITE,
        5e-4 * np.diff(WHITE, prepend=0),
        1e-3 * filtered(WHITE, 2, 6000, "high"),
        1e-3 * tone(19_000, 1),
        filtered(noise(1, 2, SURROUND_51).samples, 4, 15_000, "high"),
    ],
    ids=["hiss", "faint hiss", "violet hiss", "bright hiss", "pilot tone", "cymbals"],
)
@pytest.mark.parametrize("subtype", ["FLOAT", "PCM_16"])
def test_hiss_and_bright_sound_pass(music, added, subtype):
    assert checked(music.samples + added, subtype) == SampleChecks()


def test_rising_noise_that_came_with_the_music_passes(music):
    samples = music.samples / 10 + lfilter([1, -4, 6, -4, 1], 1, WHITE) * STEP / 2
    assert "noise-shaped dither" in checked(samples).noise
    samples[3] = filtered(samples[3], 4, 120, "low")  # dither would have reached the LFE too
    assert checked(samples) == SampleChecks()


def test_coarse_samples_are_found_at_any_gain(music):
    assert "resolution of 8-bit audio" in checked(music.samples, "PCM_U8").noise
    assert "resolution of 8-bit audio" in checked(0.77 * dithered(music.samples, 2**-7), "PCM_24").noise
    assert "resolution of 14-bit audio" in checked(dithered(music.samples, 4 * STEP), "PCM_16").noise


def test_16_bits_are_too_few_for_a_render_that_is_much_too_quiet(music):
    quiet = dithered(music.samples / 10)
    assert not checked(quiet, "PCM_16", gain_db=-6).noise
    assert "16-bit audio and is 20 dB quieter than its" in checked(quiet, "PCM_16", gain_db=-20).noise
    assert not checked(music.samples / 10, "PCM_24", gain_db=-20).noise


@pytest.mark.parametrize(("gain", "subtype"), [(1, "PCM_16"), (1, "FLOAT"), (0.5, "PCM_24")])
def test_clipped_samples_are_counted(gain, subtype):
    too_loud = np.outer([1.5, 0, 0, 2, 0, 0.9], tone(101, 1))
    found = checked(gain * too_loud.clip(-1, 1), subtype)
    assert found.clipped_samples == pytest.approx((np.abs(too_loud) >= 1).sum(), rel=0.001)


@pytest.mark.parametrize(("level", "subtype"), [(2, "FLOAT"), (1, "PCM_16"), (0.06, "PCM_16")])
def test_the_smooth_crests_of_a_low_tone_are_not_clipping(level, subtype):
    assert checked(np.tile(level * tone(25, 1), (6, 1)), subtype).clipped_samples == 0


def test_the_time_that_is_read_as_silence_is_given(music):
    samples = music.samples * np.array([[1], [1], [1], [0], [1], [0]])
    assert checked(dithered(samples), "PCM_16") == SampleChecks(zeroed_s=2.0)
    assert checked(samples, "PCM_16") == checked(samples[:, :10]) == checked(0 * samples) == SampleChecks()
