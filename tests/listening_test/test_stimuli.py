from dataclasses import replace

import numpy as np
import pytest

from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.layout import STEREO
from listening_test.stimuli import Song, anchor, choose_excerpt
from tests.signals import changed, noise


@pytest.mark.parametrize(("name", "scale"), [("anchor35", 1), ("anchor70", 2)])
def test_the_anchors_meet_the_standards_mask_and_have_no_delay(name, scale):
    impulse = np.zeros((2, RATE))
    impulse[:, RATE // 2] = 1
    taps = load(anchor(Audio(impulse, RATE, STEREO), name)).samples[1]
    spectrum = np.fft.rfft(np.roll(taps, RATE // 2))
    level_db = 20 * np.log10(np.abs(spectrum) + 1e-12)
    assert np.abs(level_db[: 3500 * scale + 1]).max() < 0.1
    assert level_db[4000 * scale :].max() < -25
    assert level_db[4500 * scale :].max() < -50
    assert np.abs(spectrum.imag).max() < 1e-5


def song_with(levels):
    """Five seconds at each level."""
    audio = noise(5 * len(levels), layout=STEREO, level=1)
    return Song("song", changed(audio, audio.samples * np.repeat(levels, 5 * RATE)), {})


def test_the_excerpt_is_seeded_and_avoids_silence():
    song = song_with([0, 0, 0.1, 0.1, 0.1, 0, 1e-3, 1e-3, 0.1, 0.1])
    chosen = [choose_excerpt(song, seed) for seed in range(12)]
    assert set(chosen) == {(10 * RATE, 20 * RATE), (40 * RATE, 50 * RATE)}
    assert chosen == [choose_excerpt(song, seed) for seed in range(12)]


def test_a_long_excerpt_runs_on_through_scored_clips_but_not_over_a_gap():
    clips = [(10 * RATE * n, 10 * RATE * (n + 1)) for n in (0, 2, 3, 4)]
    song = replace(song_with([0.1] * 10), clips=clips)
    assert {choose_excerpt(song, seed, 30) for seed in range(4)} == {(20 * RATE, 50 * RATE)}


def test_a_quiet_song_gives_its_loudest_clip_and_a_silent_or_tiny_one_nothing():
    assert choose_excerpt(song_with([3e-3, 3e-3, 6e-3, 6e-3]), 0) == (10 * RATE, 20 * RATE)
    assert choose_excerpt(song_with([1e-5, 1e-5]), 0) is None
    assert choose_excerpt(Song("tiny", noise(1), {}), 0) is None
