import numpy as np
import pytest

from immersiveflow.core.audio import Audio, load
from immersiveflow.core.audiofile import read_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.layout import STEREO
from immersiveflow.soundprint import same_song, soundprint
from tests.signals import changed, noise, reverberant


def heard(audio):
    return soundprint(str(hash(audio.samples.tobytes())), audio, Cache.default())


def test_a_song_is_known_cut_quiet_and_in_a_room_and_others_are_not():
    song = noise(8, layout=STEREO)
    cut = load(song, 100_000 + 960, 250_000)
    wet = changed(cut, 0.01 * (cut.samples + 0.4 * np.stack([reverberant(row) for row in cut.samples])))
    assert same_song(heard(song), heard(wet))
    assert not any(same_song(heard(song), heard(noise(1, seed, STEREO))) for seed in range(1, 6))


def test_shared_silence_or_a_short_shared_sound_makes_no_match():
    opening, gap = noise(1, 9, STEREO).samples, np.zeros((2, 300_000))
    one, two = (Audio(np.hstack([opening, gap, noise(7, n, STEREO).samples]), 48_000, STEREO) for n in (1, 2))
    assert not same_song(heard(one), heard(two))
    assert not same_song(heard(one), heard(changed(one, 0 * one.samples)))


def test_excerpts_that_overlap_by_a_fifth_are_one_song():
    song = np.random.default_rng(0).integers(256, size=(2700, 4), dtype=np.uint8)
    assert same_song(song[:1500], song[1200:])
    assert not same_song(song[:1200], song[1200:])


@pytest.mark.parametrize(("song", "other"), [("francium", "sodium"), ("sodium", "francium")])
def test_a_song_less_its_vocals_is_known_and_another_by_the_same_singer_is_not(shared, song, other):
    def mixed(name, without="nothing"):
        stems = [read_audio(p) for p in (shared / "audio/songs" / name).iterdir() if without not in p.name]
        return heard(changed(stems[0], sum(stem.samples for stem in stems)))

    instrumental = mixed(song, without="vocals")
    assert same_song(instrumental, mixed(song))
    assert not same_song(instrumental, mixed(other))
