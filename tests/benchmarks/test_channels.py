import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

from benchmarks.channels import check_channels, write_identification
from immersiveflow.core.audio import load
from immersiveflow.core.audiofile import read_audio, write_audio
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import ORDERS
from immersiveflow.core.resample import resampled
from tests.signals import changed, noise, write_unlabelled


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    """The identification file at a low rate, which is quick to check."""
    [path] = write_identification(tmp_path_factory.mktemp("channels") / "id.wav")
    return load(resampled(read_audio(path), 8000))


@pytest.mark.parametrize("order", ["sides-first", "rears-first", "film"])
def test_the_order_is_read_back_whatever_the_gain_and_delay(tones, tmp_path, order):
    late = changed(tones, -0.01 * tones.read(-12_345, tones.frames + 30_000))
    write_unlabelled(tmp_path / "out.wav", late, order, "PCM_16")
    result = check_channels("out.wav")
    assert (result.order, result.faults) == (order, ())
    assert result.found == tuple((name,) for name in ORDERS[order])
    assert f"--order {order}" in result.advice


@pytest.mark.parametrize(("layout", "order"), [("9.1.6", "rears-first"), ("5.1.2", "5.1.2-sides-first")])
def test_other_layouts_with_labels_and_as_numbered_mono_files(layout, order):
    [path] = write_identification("id.wav", layout=layout)
    audio = load(resampled(read_audio(path), 8000))
    write_audio("labelled.wav", audio)
    assert check_channels("labelled.wav", layout=layout).advice.startswith("The labels are right")
    for number, column in enumerate(soundfile.read("labelled.wav")[0].T):
        soundfile.write(f"out_{number}.wav", column, audio.rate)
    result = check_channels("out", layout=layout)
    assert (result.order, result.faults) == (order, ())


def test_true_and_false_labels(tones):
    write_audio("true.wav", tones)
    write_audio("false.wav", changed(tones, tones.samples[[0, 1, 2, 3, 6, 7, 4, 5, 8, 9, 10, 11]]))
    assert check_channels("true.wav").advice.startswith("The labels are right")
    assert check_channels("false.wav").advice.startswith(
        "The labels are false. Give --order NAME=sides-first"
    )


@pytest.mark.parametrize(
    ("matrix", "fault"),
    [
        (np.eye(12)[:8], "Missing, or more than 30 dB down: Ltf Rtf Ltb Rtb"),
        (np.eye(12) + np.diag([0.1] + [0] * 3, 8), "Channel 1 mixes L Ltf"),
        (np.eye(12)[[0, 0, *range(2, 12)]], "L is in channels 1, 2"),
        (np.diag([1, 1, 1, 3.162] + [1] * 8), "LFE +10.0 dB"),
        (np.eye(12)[::-1], "No --order reads this"),
        (np.eye(16, 12), "No --order reads this"),
    ],
)
def test_what_no_order_puts_right_is_named(tones, matrix, fault):
    soundfile.write("out.wav", (matrix @ tones.samples).T, tones.rate)
    assert fault in " ".join(check_channels("out.wav").faults)


def test_mono_files():
    assert len(write_identification("set/id.wav", mono=True)) == 12
    assert check_channels("set").advice.startswith("The labels are right")
    for old, new in (("Lss", "x"), ("Lrs", "Lss"), ("x", "Lrs")):
        Path(f"set/id.{old}.wav").rename(f"set/id.{new}.wav")
    result = check_channels("set/id")
    assert (result.found[4], result.order) == (("Lrs",), None)
    assert "names are false" in result.faults[0]


def test_other_audio_is_neither_checked_nor_replaced(tones):
    write_audio("music.wav", noise(1))
    soundfile.write("sharp.wav", tones.samples.T, round(tones.rate * 48 / 44.1))
    for name in ("music.wav", "sharp.wav"):
        with pytest.raises(InputError, match="does not hold the identification"):
            check_channels(name)
    with pytest.raises(InputError, match="not written by this command"):
        write_identification("music.wav")


def test_the_commands_around_a_real_chain(bench, program):
    bench("channels", "write", "id.wav")
    ffmpeg = [program("ffmpeg"), "-v", "error", "-i", "id.wav"]
    subprocess.run([*ffmpeg, "-ar", "44100", "out.aiff", "-ac", "6", "folded.wav"], check=True)
    assert "The labels are right" in bench("channels", "check", "out.aiff").stdout
    assert "Lss + Lrs" in bench("channels", "check", "folded.wav", code=3).stdout.replace(
        "Lrs + Lss", "Lss + Lrs"
    )
