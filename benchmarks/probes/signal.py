"""The probe signal: one programme of known sounds, played quietly and then at full level.

A short tune, the mark, stands before, between and after the two passes. Its order of notes tells the
signal's version, and its places show that a render is whole.
"""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.probes import sounds
from benchmarks.probes.sounds import Wave, faded, noise_of, panned, pink, samples
from immersiveflow.core.audio import RATE, Audio
from immersiveflow.core.layout import STEREO

#: Raise this with any change to the signal. That changes the mark, so older renders are refused.
VERSION = 1
#: The power of each sound of the loud pass, summed over both channels, and the quiet pass's gain.
LEVEL_DBFS, QUIET_DB = -19.0, -20.0
PAN_ANGLES_DEG = (30, 20, 10, 0, -10, -20, -30)
CLICK_ANGLES_DEG = (0, 15, -30, -8)
#: A steady sound repeats every second. It runs for this long before the second that is measured.
RUN_UP = samples(0.4)
#: The held chord of the pumping probe repeats after this many samples. The voice sings over the repeat.
CHORD_PERIOD = 96 * 1024
#: Where the voice starts and stops within the repeat.
VOICE_SPAN = samples(0.2), samples(1.6)
#: The length of each note of the mark.
NOTE = samples(0.12)

_MARK_PITCHES_HZ = (375, 750, 1500, 3000, 6000)
_EDGE = samples(1.0)  # the silence at each end
_GAP = samples(0.25)
_RUN_OUT = samples(0.1)
# The passes lie a multiple of this apart, so that they meet the frames of an FFT upmixer alike.
_FRAME_GRID = 8192


@dataclass(frozen=True, eq=False)
class ProbeSignal:
    """The signal and its map.

    Attributes
    ----------
    audio
        Stereo at 48 kHz.
    parts
        Each sound's first sample and the sample after its last, counted from the start of a pass.
    quiet, loud
        The first sample of each pass.
    marks
        The first sample of each mark.
    """

    audio: Audio
    parts: dict[str, tuple[int, int]]
    quiet: int
    loud: int
    marks: tuple[int, ...]


def mark_pitches_hz(version: int = VERSION) -> tuple[int, ...]:
    """Return the notes of a version's mark, in their order."""
    orders = list(itertools.permutations(_MARK_PITCHES_HZ))
    return orders[version * 37 % len(orders)]


def _levelled(wave: Wave, gain_db: float = 0.0) -> Wave:
    power = (wave**2).sum() / wave.shape[-1]
    return wave * float(10 ** ((LEVEL_DBFS + gain_db) / 20) / np.sqrt(power))


def _mark(version: int) -> Wave:
    times = np.arange(NOTE) / RATE
    notes = [faded(np.sin(2 * np.pi * hz * times), 0.01) for hz in mark_pitches_hz(version)]
    return _levelled(panned(np.concatenate(notes), 15))


def _steady(period: Wave, repeats: int = 1) -> Wave:
    """Return whole periods of a sound, with a run-up before them and a short run-out."""
    span = np.arange(-RUN_UP, repeats * period.shape[1] + _RUN_OUT)
    return faded(_levelled(period).take(span, axis=1, mode="wrap"))


def _tones(rng: np.random.Generator) -> Wave:
    """Return an organ-like chord. Each note is two ranks, a few Hz apart and at different angles."""
    chord = np.zeros((2, RATE))
    for hz, angle_deg in ((220, 22), (227, -8), (554, -25), (565, 5), (1319, 12), (1336, -18)):
        spectrum = np.zeros(RATE // 2 + 1)
        spectrum[[hz, 2 * hz, 3 * hz]] = 1, 0.5, 0.25
        chord += panned(noise_of(spectrum, rng), angle_deg)
    return chord


def _chord_and_voice(rng: np.random.Generator) -> Wave:
    wave = _steady(sounds.strings((131, 196, 262, 330), CHORD_PERIOD, rng), repeats=2) * 10 ** (-7 / 20)
    start, stop = (RUN_UP + CHORD_PERIOD + edge for edge in VOICE_SPAN)
    sung = sounds.voice([262], "aea", (stop - start) / RATE, vibrato=0.006)
    wave[:, start:stop] += _levelled(panned(sung, 0), -1)
    return wave


def _programme() -> dict[str, Wave]:
    """Return the sounds of one pass. The dry ones come first, where no tail of a wide one can reach them."""
    rng = np.random.default_rng(0)
    low_voice = sounds.phrase((131, 147, 165), "aio", 1.0, rng)
    high_voice = sounds.phrase((392, 330, 294), "eau", 1.0, rng)
    guitar = sounds.plucks((110, 165, 220, 277, 330), 1.2)
    three = (
        sounds.phrase((220, 247), "ae", 0.34, rng),
        sounds.plucks([196], 0.22),
        faded(noise_of(pink(samples(0.14), 100), rng)),
    )
    medley = np.concatenate([_levelled(sound) for sound in three])
    lines = pink(RATE)
    odd = np.arange(len(lines)) % 2
    sparse = pink(RATE, 100) * (rng.random(len(lines)) < 1 / 8)
    clicks = [sounds.click(angle_deg, rng) for angle_deg in CLICK_ANGLES_DEG]
    return {
        "voice": _levelled(panned(np.concatenate([low_voice, high_voice]), 0)),
        "instrument": _levelled(panned(guitar, 0)),
        "centred noise": _steady(panned(noise_of(lines, rng), 0)),
        **{f"pan {angle_deg}": panned(medley, angle_deg) for angle_deg in PAN_ANGLES_DEG},
        **{f"click {n}": 0.5 * click / np.abs(click).max() for n, click in enumerate(clicks)},
        "tones": _steady(_tones(rng)),
        "out of phase": np.stack([medley, -medley]) / np.sqrt(2),
        "sparse noise": _steady(noise_of(np.stack([sparse, sparse]), rng)),
        "wide noise": _steady(noise_of(np.stack([lines * odd, lines * (1 - odd)]), rng)),
        "reverb": _levelled(sounds.reverb(np.concatenate([high_voice, guitar[: RATE // 2]]), 2.0, rng)),
        "pumping": _chord_and_voice(rng),
    }


@cache
def probe_signal(version: int = VERSION) -> ProbeSignal:
    """Return the probe signal, which is the same at every call. Its samples are read-only.

    Parameters
    ----------
    version
        The version that its mark tells.

    Examples
    --------
    >>> stereo = probe_signal().audio
    >>> len(stereo.samples), stereo.rate, stereo.frames < 90 * stereo.rate
    (2, 48000, True)
    """
    programme, mark = _programme(), _mark(version)
    parts, length = {}, 0
    for name, wave in programme.items():
        start = length + _GAP + (_GAP // 2 if name.startswith("click") else 0)
        length = start + wave.shape[1]
        parts[name] = start, length
    head = mark.shape[1] + _GAP
    stride = -(-(head + length + _GAP) // _FRAME_GRID) * _FRAME_GRID
    marks = tuple(_EDGE + n * stride for n in range(3))
    quiet, loud = marks[0] + head, marks[1] + head

    stereo = np.zeros((2, marks[-1] + mark.shape[1] + _EDGE), np.float32)
    for start in marks:
        stereo[:, start : start + mark.shape[1]] = mark
    for name, (start, stop) in parts.items():
        stereo[:, quiet + start : quiet + stop] = programme[name] * 10 ** (QUIET_DB / 20)
        stereo[:, loud + start : loud + stop] = programme[name]
    stereo.flags.writeable = False
    return ProbeSignal(Audio(stereo, RATE, STEREO), parts, quiet, loud, marks)
