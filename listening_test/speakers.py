"""The check of a loudspeaker rig before a test: each speaker's name, and a noise that only it plays."""

import io
from collections.abc import Sequence

import numpy as np
import soundfile

from immersiveflow.core.audio import RATE
from immersiveflow.core.layout import layout_of

_LEVEL_DBFS = -26  # RMS, which is about as loud as the stimuli
_BAND_HZ, _LFE_BAND_HZ = (200, 8000), (30, 100)
_WORDS = {
    "C": "Centre",
    "LFE": "Subwoofer",
    "L": "Left",
    "R": "Right",
    "ss": "side",
    "rs": "rear",
    "w": "wide",
    "tf": "top front",
    "tm": "top middle",
    "tb": "top back",
}


def described(channels: Sequence[str]) -> list[dict[str, str]]:
    """Return each channel's ``name``, its ``label`` in words, and the ``place`` where its speaker stands.

    Examples
    --------
    >>> described(["L", "Rtb"])[1]
    {'name': 'Rtb', 'label': 'Right top back', 'place': '135°, 30° up'}
    """
    speakers = {speaker.name: speaker for speaker in layout_of(channels).speakers}
    rows = []
    for name in channels:
        label = _WORDS.get(name) or f"{_WORDS[name[0]]} {_WORDS[name[1:]]}"
        height = f", {speakers[name].elevation_deg:g}° up" if speakers[name].elevation_deg > 0 else ""
        place = "" if name == "LFE" else f"{abs(speakers[name].azimuth_deg):g}°{height}"
        rows.append({"name": name, "label": label, "place": place})
    return rows


def check_wav(channels: Sequence[str], row: int) -> bytes:
    """Return a WAV file with a second of pink noise in one of the channels, and silence in the others.

    It has the form of the stimuli, so that it takes the same path through the browser as they do.
    """
    low, high = _LFE_BAND_HZ if channels[row] == "LFE" else _BAND_HZ
    hertz = np.arange(low, high)
    spectrum = np.zeros(RATE // 2 + 1, dtype=complex)
    spectrum[hertz] = np.exp(2j * np.pi * np.random.default_rng(0).random(len(hertz))) / np.sqrt(hertz)
    noise = np.fft.irfft(spectrum)
    samples = np.zeros((RATE, len(channels)))
    samples[:, row] = noise / noise.std() * 10 ** (_LEVEL_DBFS / 20)
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, "PCM_24", format="WAV")
    return file.getvalue()
