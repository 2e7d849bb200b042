import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from immersiveflow.core.audio import RATE, load, peak
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import open_reference, read_song, split_songs
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import MONO
from tests.signals import noise


def song_of(audio):
    write_audio("song.wav", audio)
    return read_song(open_reference("song.wav"), Cache.default())


@pytest.mark.parametrize(("seconds", "spans"), [(25, [(0, 10), (10, 20)]), (10, [(0, 10)]), (3, [(0, 3)])])
def test_clips(seconds, spans):
    assert [(c.start / RATE, c.stop / RATE) for c in song_of(noise(seconds, rate=8000)).clips] == spans


def test_a_hot_song_is_turned_down_with_its_stereo():
    audio = noise(1, level=0.5)
    song = song_of(audio)
    assert peak(load(song.stereo).samples) == pytest.approx(10 ** (-1 / 20), rel=1e-5)
    assert np.allclose(load(song.reference).samples, song.gain * audio.samples)


def test_any_other_song_is_untouched():
    assert np.array_equal(load(song_of(noise(1)).reference).samples, noise(1).samples)


@pytest.mark.parametrize(
    ("audio", "cause"), [(noise(1, layout=MONO), "a song is in stereo, or in 5.1"), (noise(0.5), "0.5 s")]
)
def test_what_cannot_be_a_reference(audio, cause):
    with pytest.raises(InputError, match=cause):
        song_of(audio)


@given(st.integers(1, 150), st.integers(0, 99))
def test_the_split_holds_out_a_tenth_whatever_the_order(count, seed):
    names = [f"song {n}" for n in range(count)]
    test, train = (split_songs(names, split, seed) for split in ("test", "train"))
    assert sorted(test + train) == sorted(names)
    assert abs(len(test) - max(count / 10, 1)) <= 0.5
    assert split_songs(reversed(names), "test", seed) == test


def test_the_split_is_stable_between_releases_and_follows_the_seed():
    names = [f"song {n}" for n in range(20)]
    assert split_songs(names, "test", 0) == ["song 12", "song 3"]
    assert split_songs(names, "test", 1) != split_songs(names, "test", 0)
