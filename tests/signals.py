"""Generated audio for tests."""

from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve

from immersiveflow.core.audio import RATE, Audio
from immersiveflow.core.layout import ORDERS, SURROUND_714


def noise(seconds, seed=0, layout=SURROUND_714, rate=RATE, level=0.03):
    """Independent noise in each channel, in bursts of changing level, so that ViSQOL finds structure."""
    rng = np.random.default_rng(seed)
    frames, step = round(seconds * rate), rate // 10
    bursts = np.repeat(rng.uniform(0.05, 1, (len(layout), frames // step + 1)) ** 2, step, axis=1)
    return Audio(level * bursts[:, :frames] * rng.standard_normal((len(layout), frames)), rate, layout)


def tone(hz, seconds, rate=RATE):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)


def only(channel, samples, layout=SURROUND_714, rate=RATE):
    """Audio with one sounding channel."""
    rows = np.zeros((len(layout), len(samples)))
    rows[layout.index(channel)] = samples
    return Audio(rows, rate, layout)


def changed(audio, samples):
    return Audio(samples, audio.rate, audio.layout)


def reverberant(samples, seed=0, length=4000):
    tail = np.random.default_rng(seed).standard_normal(length) * np.exp(-5 * np.arange(length) / length)
    return fftconvolve(samples, tail / np.linalg.norm(tail))[: len(samples)]


def write_unlabelled(path, audio, order="sides-first", subtype="FLOAT"):
    """A WAV with no channel mask, as most libraries write it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [audio[name] for name in ORDERS[order] if name in audio.layout.names]
    soundfile.write(path, np.stack(rows, axis=1), audio.rate, subtype, format="WAV")


def write_mono_set(prefix, audio, suffixes=None):
    """One file a speaker, named ``<prefix><suffix>.wav``; the suffixes are in the layout's order."""
    Path(f"{prefix}x").parent.mkdir(parents=True, exist_ok=True)
    for suffix, row in zip((suffixes or str(audio.layout)).split(), audio.samples, strict=True):
        soundfile.write(f"{prefix}{suffix}.wav", row, audio.rate, "FLOAT")


def level_db(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=np.float64)) + 1e-30)
