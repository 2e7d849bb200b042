import json
import shutil
import subprocess
import uuid
from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml
from scipy.signal import butter, lfilter
from typer.testing import CliRunner

from benchmarks.cli import app
from benchmarks.mixer.mix import mix, open_stems
from benchmarks.mixer.stems import find_songs, role_of
from immersiveflow.core.audio import load
from immersiveflow.core.audiofile import read_audio
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO
from tests.signals import noise, reverberant

RATE = 16_000
VOCALS, DRUMS, BASS, GUITAR, EXTRA = (noise(3, seed, STEREO, RATE).samples for seed in range(5))
BAND = {"vocals": VOCALS, "drums": DRUMS, "bass": BASS, "guitar": GUITAR}
WHOLE = sum(BAND.values())


def write(folder, files):
    for name, samples in files.items():
        path = Path(folder, name if Path(name).suffix in (".flac", ".ogg") else f"{name}.wav")
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples.T, RATE)
    return Path(folder)


def brightened(samples):
    return samples + lfilter(*butter(2, 2000, "high", fs=RATE), samples)


def mastered(samples, drive=8):
    return 0.9 * np.tanh(drive * brightened(samples))


def late(samples, seconds):
    return np.pad(samples, ((0, 0), (round(seconds * RATE), 0)))[:, : samples.shape[1]]


def wet(samples):
    return brightened(samples) + 0.4 * np.array([reverberant(row) for row in samples])


def roles(song):
    return sorted(map(role_of, open_stems(song)))


def test_mixdowns_change_nothing_and_the_command_names_them():
    write("plain/Song", BAND)
    extras = {"Song (Full Mix)": WHOLE, "Song Master": mastered(WHOLE), "Song_instrumental": WHOLE - VOCALS}
    write("stems/Song", BAND | extras | {"mixture": WHOLE})
    done = CliRunner().invoke(app, ["mix", "stems", "--out", "out", "--workers", "1"])
    assert done.exit_code == 0
    assert all(f"Skipped {name}.wav: " in done.stdout for name in (*extras, "mixture"))
    expected = read_audio(mix("plain", "expected")["Song"].path)
    assert np.array_equal(read_audio("out/Song.wav").samples, expected.samples)


@pytest.mark.parametrize(
    "extras",
    [
        {"a": 0.3 * WHOLE},
        {"a": late(WHOLE, 0.04)},
        {"a": DRUMS + BASS, "b": WHOLE + VOCALS},
        {"Final Master": late(mastered(WHOLE, 25), 0.05)},
        {"Track 7.flac": 2 * BASS},
        {f"again/{name}.flac": 0.5 * samples for name, samples in BAND.items()},
    ],
    ids=["mixdown", "late", "submixes", "loud master", "copy", "second set"],
)
def test_repeats_are_skipped_by_their_sound(extras):
    assert set(open_stems(write("song", BAND | extras))) == set(BAND)


@pytest.mark.parametrize(
    ("extras", "reason"),
    [
        ({"a": mastered(WHOLE, 25)}, r"a: \d\d% of its sound is in"),
        ({"master": EXTRA}, "master is named as a mixdown"),
        ({"instrumental": DRUMS + BASS + EXTRA}, "instrumental is named as a submix"),
        ({f"b/{n}": wet(samples) for n, samples in enumerate(BAND.values())}, "there twice"),
        ({f"{name} 2": wet(samples) for name, samples in BAND.items()}, "there twice"),
        ({"vocals_wet": wet(VOCALS)}, "vocals and vocals_wet"),
    ],
)
def test_what_is_unclear_stops_the_command(extras, reason):
    write("stems/fine", BAND)
    write("stems/song", BAND | extras)
    with pytest.raises(InputError, match=reason):
        mix("stems", "out", workers=1)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "files",
    [
        BAND | {"drums 2": late(brightened(DRUMS), 0.002) + 0.1 * BASS + 0.1 * EXTRA},
        BAND | {"guitar 2": late(GUITAR, 0.02), "snare": 0.9 * DRUMS + 0.3 * EXTRA},
        BAND | {"overheads": late(DRUMS + 0.5 * GUITAR, 0.004), "reverb": wet(VOCALS) - brightened(VOCALS)},
        BAND | {"empty": 0 * BASS, "unused": 0 * BASS, "Keys Mix": EXTRA},
        {name: samples + 0.2 * WHOLE for name, samples in BAND.items()},
        {"vocals": VOCALS, "instrumental": WHOLE - VOCALS},
        {"Master Plan - 1": VOCALS, "Master Plan - 2": DRUMS},
        {"bass.L": BASS[0], "bass.R": BASS[0], "vocals.L": VOCALS[0], "vocals.R": VOCALS[0]},
    ],
    ids=["two microphones", "doubles", "room", "silence", "bleed", "karaoke", "title", "split stereo"],
)
def test_true_stems_pass(files):
    assert set(open_stems(write("song", files))) == set(files)


def test_dsd100():
    for half, song in (("Dev", "051 - A"), ("Test", "001 - B")):
        write(f"DSD100/Mixtures/{half}/{song}", {"mixture": WHOLE})
        write(f"DSD100/Sources/{half}/{song}", BAND)
    songs = find_songs(Path("DSD100"))
    assert list(songs) == ["051 - A", "001 - B"]
    assert set(open_stems(songs["001 - B"])) == set(BAND)


def test_medleydb():
    files = {"A_B_STEMS/A_B_STEM_01": BASS, "A_B_STEMS/A_B_STEM_02": VOCALS, "A_B_RAW/A_B_RAW_01_01": EXTRA}
    song = write("MedleyDB/Audio/A_B", files | {"A_B_MIX": WHOLE})
    assert find_songs(Path("MedleyDB")) == {"A_B": song}
    assert list(find_songs(song)) == ["A_B"]
    assert list(open_stems(song)) == ["STEM_01", "STEM_02"]
    listed = {
        f"S0{number}": {"filename": f"A_B_STEM_0{number}.wav", "instrument": instrument}
        for number, instrument in ((1, "electric bass"), (2, "male singer"))
    }
    (song / "A_B_METADATA.yaml").write_text(yaml.safe_dump({"stems": listed}), encoding="utf-8")
    assert roles(song) == ["bass", "vocal"]


def test_moisesdb():
    kinds = {"vocals": "background vocals", "other_keys": "organ, electric organ"}
    ids = {stem: str(uuid.UUID(int=number)) for number, stem in enumerate(kinds)}
    song = write("moises/moisesdb_v0.1/0a-1b", {f"{stem}/{ids[stem]}": BASS for stem in kinds})
    stems = [{"stemName": stem, "tracks": [{"id": ids[stem], "trackType": kinds[stem]}]} for stem in kinds]
    (song / "data.json").write_text(json.dumps({"stems": stems}), encoding="utf-8")
    assert find_songs(Path("moises")) == {"0a-1b": song}
    assert roles(song) == ["backing vocals", "instrument"]


def test_slakh():
    listed = {"S00": {"inst_class": "Drums"}, "S01": {"inst_class": "Chromatic Percussion"}}
    for folder in ("omitted/Track00002", "train/Track00001"):
        song = write(f"slakh/{folder}", {"mix.flac": WHOLE, "stems/S00.flac": DRUMS, "stems/S01.flac": BASS})
        (song / "metadata.yaml").write_text(yaml.safe_dump({"stems": listed}), encoding="utf-8")
    assert find_songs(Path("slakh")) == {"Track00001": song}
    assert roles(song) == ["drums", "instrument"]
    (song / "metadata.yaml").write_text("stems: 3", encoding="utf-8")
    with pytest.raises(InputError, match=r"metadata\.yaml does not list stems"):
        open_stems(song)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_musdb18_stem_files():
    streams = {"mixture": WHOLE, "drums": DRUMS, "bass": BASS, "other": GUITAR, "vocals": VOCALS}
    write("parts", streams)
    Path("musdb/train").mkdir(parents=True)
    for song, count in (("musdb/train/A - B", 5), ("short", 2)):
        inputs = [word for name in streams for word in ("-i", f"parts/{name}.wav")]
        maps = [word for stream in range(count) for word in ("-map", str(stream))]
        subprocess.run(["ffmpeg", "-v", "error", *inputs, *maps, f"{song}.stem.mp4"], check=True)
    stems = open_stems(find_songs(Path("musdb"))["A - B"])
    assert sorted(stems) == ["bass", "drums", "other", "vocals"]
    for name, file in stems.items():
        assert np.corrcoef(load(file, 0, 3 * RATE)["L"], streams[name][0])[0, 1] > 0.9
    with pytest.raises(InputError, match="expected five audio streams"):
        mix("short.stem.mp4", "out")
