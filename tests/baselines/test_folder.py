from pathlib import Path

import pytest

from baselines.folder import RenderFolder
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.errors import BenchError
from tests.signals import noise


def folder_of(files, songs):
    for name in files:
        write_audio(f"r/{name}.wav", noise(0.01))
    return RenderFolder(Path("r")).among(songs)


@pytest.mark.parametrize(
    "suffix", ["", "_Halo 7.1.4-01", " (bounce)", "-01", " 7.1.4", " 714", ".dup1", " [2027-01-02]"]
)
def test_each_song_gets_its_own_render_whatever_the_suffix(suffix):
    songs = ["Song", "Song 2", "Song 7", "Song 10", "Song Remix", "Songbird"]
    folder = folder_of([song.upper() + suffix for song in songs], songs)
    assert [folder.open(song).path.stem for song in songs] == [song.upper() + suffix for song in songs]


@pytest.mark.parametrize("other", ["Song Remix", "Song Remix_halo", "Song 2", "Song 10-01", "Songbird"])
def test_a_missing_render_is_not_replaced_by_another_songs(other):
    with pytest.raises(BenchError, match=r"There is no r/Song\.wav"):
        folder_of([other], ["Song", "Song Remix"]).open("Song")


def test_two_matches_are_refused_unless_one_is_exact():
    folder = folder_of(["a-01", "a-02", "b", "b_binaural"], ["a", "b"])
    assert folder.open("b").path.name == "b.wav"
    with pytest.raises(BenchError, match=r"a-01.wav and r/a-02.wav could each be its render"):
        folder.open("a")


def test_an_exact_name_that_may_be_a_shorter_songs_bounce_is_refused():
    with pytest.raises(BenchError, match="could each be"):
        folder_of(["a_01", "a_01_01"], ["a", "a_01"]).open("a_01")
