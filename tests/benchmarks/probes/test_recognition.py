"""Wrong signals are refused, and systems that keep no waveform are not."""

from pathlib import Path

import numpy as np
import pytest
from scipy.signal import istft, oaconvolve, stft

import benchmarks
from benchmarks.probes.recognition import require_probe
from benchmarks.probes.sheet import measure
from benchmarks.probes.signal import VERSION, probe_signal
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import open_audio
from immersiveflow.core.errors import RenderError
from immersiveflow.core.layout import STEREO
from immersiveflow.core.resample import resampled


def song(stereo):
    stem = Path(benchmarks.__file__).parent / "demo/stems/feelings/backing.ogg"
    return load(resampled(open_audio(stem))).samples.take(np.arange(stereo.shape[1]), axis=1, mode="wrap")


def muted(start_s, stop_s):
    return lambda stereo: stereo * ~np.isin(np.arange(stereo.shape[1]) // RATE, range(start_s, stop_s))


def cut(start_s, stop_s):
    return lambda stereo: np.delete(stereo, np.s_[round(start_s * RATE) : round(stop_s * RATE)], axis=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (song, "not a render of the probe signal"),
        (np.zeros_like, "not a render of the probe signal"),
        (lambda _: probe_signal(VERSION - 1).audio.samples, "another version"),
        (muted(57, 60), "lacks the tune at 58 s"),
        (muted(35, 45), "not the probe signal from 35 to 40 s"),
        (muted(40, 41), "falls silent at 40.0 s"),
        (cut(40, 40.2), "or was cut"),
        (cut(40, 40.05), r"ends \d\d ms earlier"),
    ],
)
def test_a_wrong_signal_is_refused(change, message):
    frames = probe_signal().audio.frames
    with pytest.raises(RenderError, match=message):
        require_probe(load(Audio(change(probe_signal().audio.samples), RATE, STEREO), 0, frames))


def test_a_late_vocoder_is_measured_and_its_latency_found():
    magnitudes = np.abs(stft(probe_signal().audio.samples, nperseg=2048)[2])
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(magnitudes.shape, np.float32))
    late = np.pad(istft(magnitudes * phases)[1], ((0, 0), (30_000, 0)))
    sheet = measure(Audio(late, RATE, STEREO), delay=None)
    assert sheet.values["latency_ms"] == pytest.approx(625, abs=5)
    assert not sheet.keeps_waveform
    assert sheet.values["pan_error_deg"] < 0.5
    assert sheet.values["warble_noise_db"] > -1


@pytest.mark.parametrize(("seconds", "decay_db"), [(0.3, 0), (2, 60)])
def test_a_heavy_decorrelator_is_measured(seconds, decay_db):
    stereo, taps = probe_signal().audio.samples, round(seconds * RATE)
    response = np.random.default_rng(0).standard_normal((2, taps)) * np.geomspace(
        1, 10 ** (-decay_db / 20), taps
    )
    wet = oaconvolve(stereo, (response / np.linalg.norm(response)).astype(np.float32), axes=1)
    assert 0 <= measure(Audio(wet, RATE, STEREO), delay=None).values["latency_ms"] < 80


def test_a_gate_on_the_quiet_pass_is_a_change_with_level():
    gated = muted(2, 29)(probe_signal().audio.samples)
    assert measure(Audio(gated, RATE, STEREO)).values["level_change_db"] >= 40
