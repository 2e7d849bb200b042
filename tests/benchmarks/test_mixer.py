from pathlib import Path

import numpy as np
import pytest

from benchmarks.demo import STEMS
from benchmarks.mixer.mix import mix
from benchmarks.mixer.scene import scene
from benchmarks.mixer.stems import find_songs, find_stems, role_of
from immersiveflow.core.audio import load, peak
from immersiveflow.core.audiofile import read_audio, write_audio
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import MONO, STEREO, SURROUND_714
from immersiveflow.core.loudness import loudness_lufs
from tests.signals import changed, level_db, noise


def stems(song="stems/song", names=("vocals", "drums", "bass", "other"), **kind):
    for seed, name in enumerate(names):
        write_audio(f"{song}/{name}.wav", noise(2, seed, **{"layout": STEREO, **kind}))


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("vocals", "vocal"),
        ("03_LeadVox2", "vocal"),
        ("backing_vocals", "backing vocals"),
        ("BGVs", "backing vocals"),
        ("no_vocals", "accompaniment"),
        ("backing", "accompaniment"),
        ("Bass Drum", "drums"),
        ("SynthBass", "bass"),
        ("bass/0a1b", "bass"),
        ("bassoon", "instrument"),
    ],
)
def test_roles(name, role):
    assert role_of(name) == role


def test_stems_keep_the_case_that_separates_their_words():
    stems(names=["SynthBass"])
    assert mix("stems", "out")["song"].roles == {"SynthBass": "bass"}


def test_finds_musdb_songs_and_skips_mixdowns():
    stems("musdb/train/A - B", ["mixture", "accompaniment", "vocals", "other", "._vocals"])
    stems("musdb/test/C", ["drums"])
    songs = find_songs(Path("musdb"))
    assert sorted(songs) == ["A - B", "C"]
    assert list(find_stems(songs["A - B"])) == ["other", "vocals"]
    assert list(find_songs(Path("musdb/test/C"))) == ["C"]


def test_a_mix_is_labelled_seeded_and_in_range():
    stems(rate=44_100)
    first, again, other = (
        mix("stems", out, seed=seed, style="spread")["song"] for out, seed in (("a", 0), ("b", 0), ("c", 1))
    )
    assert first.path.read_bytes() == again.path.read_bytes()
    audio = read_audio(first.path)
    assert not np.allclose(audio.samples, read_audio(other.path).samples, atol=1e-3)
    assert (audio.layout, audio.rate, audio.frames) == (SURROUND_714, 48_000, 96_000)
    assert loudness_lufs(audio) == pytest.approx(first.loudness_lufs, abs=0.01)
    assert first.loudness_lufs <= -18
    assert peak(load(downmix(audio)).samples) < 10 ** (-1 / 20)
    assert min(map(level_db, audio.samples)) > -70


def test_a_song_does_not_depend_on_its_neighbours():
    stems()
    alone = mix("stems", "a")["song"].path.read_bytes()
    stems("stems/another")
    assert mix("stems", "b", workers=2)["song"].path.read_bytes() == alone


def test_the_vocal_is_in_the_centre_and_its_reverb_is_decorrelated():
    audio = load(scene({"vocals": noise(3, layout=MONO)}, 0))
    assert np.square(audio["C"]).sum() > 0.7 * np.square(audio.samples).sum()
    assert not audio["LFE"].any()
    assert np.abs(np.corrcoef(audio.samples[4:]) - np.eye(8)).max() < 0.1


def test_the_lfe_is_band_limited():
    lfe = load(scene({"bass": noise(2, layout=STEREO)}, 0))["LFE"]
    power = np.abs(np.fft.rfft(lfe * np.hanning(len(lfe)))) ** 2
    assert power[2 * 125 :].sum() < 1e-5 * power.sum()


def test_only_its_own_files_are_replaced():
    stems()
    assert mix("stems", "out") == mix("stems", "out")
    write_audio("out/song.wav", noise(1))
    with pytest.raises(InputError, match="not written by this command"):
        mix("stems", "out")
    assert np.array_equal(read_audio("out/song.wav").samples, noise(1).samples)


def test_a_silent_song_fails_alone():
    stems()
    write_audio("stems/empty/vocals.wav", changed(noise(1, layout=MONO), np.zeros((1, 48_000))))
    mixes = mix("stems", "out", workers=1)
    assert "silent" in str(mixes["empty"])
    assert [path.name for path in Path("out").iterdir()] == ["song.wav"]


def test_bad_input_writes_nothing():
    stems(layout=SURROUND_714)
    with pytest.raises(InputError, match="mono or stereo"):
        mix("stems", "out")
    with pytest.raises(InputError, match="not a folder"):
        mix("nowhere", "out")
    assert not Path("out").exists()


def test_the_demo_ships_four_songs_with_their_notice_in_under_4_mb():
    assert len(find_songs(STEMS)) == 4
    assert "Permission is hereby granted" in (STEMS / "LICENSE.txt").read_text()
    assert sum(path.stat().st_size for path in STEMS.rglob("*.ogg")) < 4e6
