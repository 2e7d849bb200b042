import numpy as np

from immersiveflow.core.audio import Audio, load
from immersiveflow.core.cache import Cache
from immersiveflow.core.layout import STEREO
from immersiveflow.soundprint import SAME, agreement, soundprint
from tests.signals import changed, noise, reverberant


def heard(audio):
    return soundprint(str(hash(audio.samples.tobytes())), audio, Cache.default())


def test_a_song_is_known_cut_quiet_and_in_a_room_and_others_are_not():
    song = noise(8, layout=STEREO)
    cut = load(song, 100_000 + 960, 250_000)
    wet = changed(cut, 0.01 * (cut.samples + 0.4 * np.stack([reverberant(row) for row in cut.samples])))
    assert agreement(heard(song), heard(song)) > 0.999
    assert agreement(heard(song), heard(wet)) > SAME + 0.1
    assert max(agreement(heard(song), heard(noise(1, seed, STEREO))) for seed in range(1, 6)) < SAME - 0.1


def test_shared_silence_or_a_short_shared_sound_makes_no_match():
    opening, gap = noise(1, 9, STEREO).samples, np.zeros((2, 300_000))
    one, two = (Audio(np.hstack([opening, gap, noise(4, n, STEREO).samples]), 48_000, STEREO) for n in (1, 2))
    assert agreement(heard(one), heard(two)) < SAME - 0.1
    assert agreement(heard(one), heard(changed(one, 0 * one.samples))) == 0
