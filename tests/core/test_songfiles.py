from pathlib import Path

import numpy as np
import pytest
import soundfile

from immersiveflow.core.audiofile import open_audio, read_audio, write_audio
from immersiveflow.core.errors import AmbiguousOrderError, InputError
from immersiveflow.core.layout import (
    LAYOUTS,
    ORDERS,
    STEREO,
    SURROUND_51,
    SURROUND_71,
    SURROUND_514,
    SURROUND_714,
)
from immersiveflow.core.songfiles import audio_files
from tests.signals import noise, write_mono_set


@pytest.mark.parametrize(
    ("prefix", "layout", "suffixes"),
    [
        ("Mr. B.", SURROUND_714, "L R C LFE Lss Rss Lsr Rsr Ltf Rtf Ltr Rtr"),
        ("Mr. B_", SURROUND_714, "l r c lfe ls rs lrs rrs ltf rtf ltb rtb"),
        ("Mr. B ", SURROUND_714, "L R C LFE SL SR LS RS TFL TFR TRL TRR"),
        ("Mr. B - ", SURROUND_714, "L R C LFE Ls Rs Rls Rrs Vhl Vhr Ltr Rtr"),
        ("Mr. B/", SURROUND_71, "L R C LFE Lm Rm Ls Rs"),
        ("Mr. B/Bounce-01.", SURROUND_514, "L R C LFE Ls Rs Ltf Rtf Ltr Rtr"),
        ("Mr. B/Mr. B.", SURROUND_51, "L R C LFE Ls Rs"),
        ("Mr. B.", LAYOUTS["5.1.2"], "L R C LFE Ls Rs Ltm Rtm"),
        ("Mr. B.", LAYOUTS["7.1.2"], "L R C LFE Lss Rss Lsr Rsr Lts Rts"),
        ("Mr. B_", LAYOUTS["9.1.6"], "L R C LFE Sl Sr Ls Rs Lc Rc Tl Tr Tsl Tsr Trl Trr"),
    ],
)
def test_mono_files_are_one_song(prefix, layout, suffixes):
    audio = noise(0.05, layout=layout)
    write_mono_set(prefix, audio, suffixes)
    for junk in (".DS_Store", "._Mr. B.L.wav"):
        Path(f"{prefix}x").with_name(junk).write_text("junk")
    assert audio_files(Path()) == {"mr. b": [Path("Mr. B")]}
    read = read_audio("Mr. B")
    assert read.layout == layout
    assert np.array_equal(read.samples, audio.samples)


def test_interleaved_songs_are_not_taken_for_speakers_nor_stems_for_songs():
    for name in ("Plan C", "Plan L", "Plan R", "Song 2"):
        write_audio(f"{name}.wav", noise(0.05))
    write_mono_set("Song.", noise(0.05))
    write_mono_set("stems/piano.", noise(0.05, layout=STEREO))
    assert list(audio_files(Path())) == ["plan c", "plan l", "plan r", "song", "song 2"]
    assert open_audio("Song").layout == SURROUND_714
    assert len(open_audio("Song.L.wav").layout) == 1


@pytest.mark.parametrize(
    ("prefix", "pattern", "first"),
    [("song_", "{}", 0), ("song.", "{}", 1), ("song-", "{:03}", 1), ("song/out_", "ch{:02}", 0)],
)
def test_numbered_mono_files_are_read_by_the_order_given(prefix, pattern, first):
    audio = noise(0.05)
    numbers = [pattern.format(first + ORDERS["film"].index(name)) for name in audio.layout.names]
    write_mono_set(prefix, audio, " ".join(numbers))
    assert audio_files(Path()) == {"song": [Path("song")]}
    with pytest.raises(AmbiguousOrderError, match="--order film"):
        open_audio("song")
    assert np.array_equal(read_audio("song", "film").samples, audio.samples)


@pytest.mark.parametrize(("lost", "cause"), [(5, "numbered 0 1 2 3 4 6 7"), (11, "11 unlabelled channels")])
def test_a_numbered_set_that_lacks_a_file_is_refused(lost, cause):
    write_mono_set("song_", noise(0.05), " ".join(map(str, range(12))))
    Path(f"song_{lost}.wav").unlink()
    with pytest.raises(InputError, match=cause):
        open_audio("song", "film")


@pytest.mark.parametrize("layout", [STEREO, SURROUND_51])
def test_numbered_interleaved_files_stay_songs(layout):
    for number in range(1, 7):
        write_audio(f"take_{number}.wav", noise(0.05, layout=layout))
    assert list(audio_files(Path())) == [f"take_{number}" for number in range(1, 7)]


def mono(name, shape=2400, rate=48_000):
    soundfile.write(name, np.zeros(shape), rate)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: Path("a.Rtb.wav").unlink(), "a lack Rtb. Export every"),
        (lambda: [Path(f"a.{n}.wav").unlink() for n in ("Lss", "Rss")], "lack Lss Rss"),
        (lambda: mono("a.Lsr.wav"), "a.Lrs.wav and .*a.Lsr.wav are both named for Lrs"),
        (lambda: mono("a.Ls.wav"), "both named for Lrs"),
        (lambda: mono("a.Cs.wav"), "a.Cs.wav is named for 'Cs', which is no speaker"),
        (lambda: mono("a.Lw.wav"), "lack Rw Ltm Rtm. Export every speaker of 9.1.6"),
        (lambda: [Path(f"a.{n}.wav").unlink() for n in ("Ltb", "Rtb")], "lack Ltb Rtb"),
        (lambda: mono("a.C.wav", 2399), "but .*a.C.wav has 2399 samples"),
        (lambda: mono("a.C.wav", rate=44_100), "a.C.wav has 2400 samples at 44100 Hz"),
        (lambda: mono("a.C.wav", (2400, 2)), "a.C.wav is not mono"),
        (lambda: mono("a.C.wav", 2400) or Path("a.C.wav").write_text("x"), "a.C.wav cannot be decoded"),
        (lambda: soundfile.write("a.C.wav", np.full(2400, np.nan), 48_000, "FLOAT"), "a.C.wav holds NaN"),
        (lambda: write_mono_set("a/", noise(0.05)), "two sets"),
    ],
)
def test_a_bad_set_is_refused_with_the_file_and_the_cause(spoil, cause):
    write_mono_set("a.", noise(0.05))
    spoil()
    with pytest.raises(InputError, match=cause):
        read_audio("a")
