"""The synthetic sounds from which the probe signal is built.

Each is float64 at 48 kHz: ``(samples,)`` if it is mono and ``(2, samples)`` if it is stereo. Levels are
arbitrary, and `benchmarks.probes.signal` sets them.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from immersiveflow.core.audio import RATE

Wave = NDArray[np.float64]

#: Nothing is made above this frequency, so that a render at 32 or 44.1 kHz loses nothing.
TOP_HZ = 14_500
#: The first three formants of each vowel, in Hz.
_VOWELS = {
    "a": (730, 1150, 2600),
    "e": (500, 1850, 2550),
    "i": (300, 2250, 3000),
    "o": (500, 850, 2500),
    "u": (330, 800, 2350),
}
_FORMANT_WIDTHS_HZ = (90, 110, 160, 250)
_FOURTH_FORMANT_HZ = 3500
_CONTROL_STEP = 240  # samples between updates of a voice's pitch and formants


def samples(seconds: float) -> int:
    """Return a duration in samples."""
    return round(seconds * RATE)


def _times(seconds: float) -> Wave:
    return np.arange(samples(seconds)) / RATE


def faded(wave: Wave, fade_s: float = 0.02) -> Wave:
    """Return a sound with a raised-cosine fade at each end."""
    ramp = np.sin(np.linspace(0, np.pi / 2, samples(fade_s))) ** 2
    gains: Wave = np.concatenate([ramp, np.ones(wave.shape[-1] - 2 * len(ramp)), ramp[::-1]])
    return wave * gains


def panned(wave: Wave, angle_deg: float) -> Wave:
    """Return a mono sound between loudspeakers at ±30°, by the tangent law and at constant power.

    Examples
    --------
    >>> panned(np.ones(1), 30).round(6).tolist()
    [[1.0], [0.0]]
    """
    balance = np.tan(np.radians(angle_deg)) / np.tan(np.radians(30))
    gains = np.array([1 + balance, 1 - balance])
    return np.outer(gains / np.hypot(*gains), wave)


def _sine(cycles: Wave) -> Wave:
    return np.sin((2 * np.pi * (cycles - np.floor(cycles))).astype(np.float32)).astype(np.float64)


def _glide(targets: Sequence[float], count: int) -> Wave:
    """Return ``count`` values that rest on each target in turn and slide between them."""
    knots = (np.arange(len(targets))[:, None] + [0.15, 0.85]).ravel() / len(targets)
    return np.asarray(np.interp(np.linspace(0, 1, count), knots, np.repeat(targets, 2)))


def voice(pitches_hz: Sequence[float], vowels: str, seconds: float, vibrato: float = 0.015) -> Wave:
    """Return sung vowels: harmonics with vibrato, shaped by four moving formants."""
    times = _times(seconds)
    control = times[::_CONTROL_STEP]
    pitch = _glide(pitches_hz, len(control)) * (1 + vibrato * np.sin(2 * np.pi * 5.5 * control))
    tracks = [_glide(track, len(control)) for track in zip(*map(_VOWELS.__getitem__, vowels), strict=True)]
    tracks.append(np.full(len(control), _FOURTH_FORMANT_HZ, float))
    cycles = np.cumsum(np.interp(times, control, pitch)) / RATE
    wave = np.zeros(len(times))
    for number in range(1, int(6000 / max(pitches_hz))):
        hz = number * pitch
        response = np.ones(len(control), complex) / number
        for centre, width in zip(tracks, _FORMANT_WIDTHS_HZ, strict=True):
            response *= centre**2 / (centre**2 - hz**2 + 1j * hz * width)
        wave += np.interp(times, control, np.abs(response)) * _sine(number * cycles + number**2 / 17)
    return faded(wave / wave.std(), 0.04)


def noise_of(magnitudes: Wave, rng: np.random.Generator) -> Wave:
    """Return one period of the noise that has this magnitude spectrum, with random phases."""
    return np.fft.irfft(magnitudes * np.exp(2j * np.pi * rng.random(magnitudes.shape)))


def pink(length: int, low_hz: float = 20) -> Wave:
    """Return the magnitude spectrum of pink noise of an even length, from ``low_hz`` to `TOP_HZ`."""
    hz = np.arange(length // 2 + 1) * RATE / length
    return np.where((hz >= low_hz) & (hz <= TOP_HZ), np.maximum(hz, 1) ** -0.5, 0)


def phrase(pitches_hz: Sequence[float], vowels: str, seconds: float, rng: np.random.Generator) -> Wave:
    """Return a sung phrase with breath in it, which starts on a sibilant."""
    sung = voice(pitches_hz, vowels, seconds - 0.08)
    breath = noise_of(pink(len(sung), 1500), rng)
    sibilant = noise_of(pink(samples(0.08), 4500), rng)
    return np.concatenate(
        [0.3 * faded(sibilant / sibilant.std()), sung + 0.03 * faded(breath / breath.std())]
    )


def plucks(pitches_hz: Sequence[float], seconds: float) -> Wave:
    """Return the notes of a plucked string, evenly spaced, each ringing on under the next."""
    wave = np.zeros(samples(seconds))
    for index, pitch in enumerate(pitches_hz):
        ringing = wave[index * len(wave) // len(pitches_hz) :]
        times = np.arange(len(ringing)) / RATE
        for number in range(1, 21):
            hz = number * pitch * (1 + 5e-5 * number**2)  # a stiff string's partials are sharp
            envelope = np.exp(-times * (3 + hz / 500)) * np.minimum(times / 0.002, 1)
            ringing += np.sin(0.57 * number) / number * envelope * _sine(hz * times + number**2 / 7)
    return faded(wave, 0.005)


def strings(pitches_hz: Sequence[float], length: int, rng: np.random.Generator) -> Wave:
    """Return one period of a held string chord with some hiss, unrelated in the two channels."""
    hz = np.fft.rfftfreq(length, 1 / RATE)
    spectrum = np.full(len(hz), 0.2)
    for partial in np.outer(pitches_hz, np.arange(1, 25)).ravel():
        spectrum += np.exp(-np.minimum(((hz - partial) / (0.008 * partial)) ** 2, 50))
    return noise_of(np.tile(spectrum * pink(length, 80) / np.hypot(1, hz / 3000), (2, 1)), rng)


def _room(seconds: float, rng: np.random.Generator) -> Wave:
    """Return two unrelated impulse responses, which fall by 60 dB over their length."""
    times = _times(seconds)
    return noise_of(np.tile(pink(len(times), 100) ** 0.5, (2, 1)), rng) * 1e-3 ** (times / seconds)


def reverb(dry: Wave, seconds: float, rng: np.random.Generator) -> Wave:
    """Return a hall's reverb without the dry sound. Its channels have equal power and no correlation."""
    size = 2 * samples(seconds)
    wet = np.fft.irfft(np.fft.rfft(dry, size) * np.fft.rfft(_room(1.6, rng), size))
    left, right = faded(wet[:, : size // 2], 0.1)
    right -= left * (left * right).sum() / (left**2).sum()
    return np.stack([left / np.sqrt((left**2).sum()), right / np.sqrt((right**2).sum())])


def click(angle_deg: float, rng: np.random.Generator) -> Wave:
    """Return a click of 1 ms, and then a small room's answer, which has a tenth of its energy.

    Without the room, an FFT upmixer would give every bin the same gain, and so would smear nothing.
    """
    times = _times(0.001)
    direct = np.hanning(len(times)) * sum(np.sin(2 * np.pi * hz * times) for hz in (900, 3100, 5700, 8900))
    room = faded(_room(0.15, rng), 0.001)
    room *= np.sqrt(0.1 * (direct**2).sum() / (room**2).sum())
    return np.concatenate([panned(direct, angle_deg), room], axis=1)
