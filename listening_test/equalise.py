"""Diffuse-field equalisation of a head's responses, which removes the colour that all directions share."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from listening_test.sofa import Floats, Hrirs, unit_vectors

#: Below the first frequency a head is taken as transparent; from the second up the measurement stands.
BASS_HZ = (100.0, 250.0)
_TREBLE_HZ = 16_000.0  # the correction is held above it, where measuring loudspeakers give out
_DELAY_BAND_HZ = (200.0, 800.0)
_MAX_BOOST_DB = 30.0
_PROBES = 2000


def _diffuse_power(hrirs: Hrirs, frequencies: Floats) -> Floats:
    """Power averaged evenly over the sphere and both ears, and smoothed over a third of an octave."""
    index = np.arange(_PROBES) + 0.5
    spiral = unit_vectors(index * 180 * (3 - np.sqrt(5)), np.degrees(np.arcsin(1 - 2 * index / _PROBES)))
    nearest, counts = np.unique(KDTree(hrirs.directions).query(spiral)[1], return_counts=True)
    size = max(hrirs.responses.shape[2], 2048)
    power = np.average(np.abs(np.fft.rfft(hrirs.responses[nearest], size)) ** 2, 0, counts).mean(axis=0)
    centres = np.clip(frequencies, BASS_HZ[0], min(_TREBLE_HZ, 0.4 * hrirs.rate))
    band = np.outer(centres, 2 ** np.linspace(-1 / 6, 1 / 6, 33))
    return np.asarray(np.interp(band, np.fft.rfftfreq(size, 1 / hrirs.rate), power).mean(axis=1))


def _corrected(taps: Floats, rate: int, hrirs: Hrirs, size: int) -> NDArray[np.complex128]:
    """Return the responses' spectra, of ``size`` samples, divided by their set's diffuse field.

    The correction is one minimum-phase filter for every ear and direction, so that the differences between
    them are kept.
    """
    power = _diffuse_power(hrirs, np.asarray(np.fft.rfftfreq(size, 1 / rate), dtype=float))
    cepstrum = np.fft.irfft(-0.5 * np.log(np.maximum(power, power.max() / 10 ** (_MAX_BOOST_DB / 10))))
    cepstrum[1 : size // 2] *= 2
    cepstrum[size // 2 + 1 :] = 0
    return np.asarray(np.fft.rfft(taps, size) * np.exp(np.fft.rfft(cepstrum)))


def equalised_room(taps: Floats, rate: int, hrirs: Hrirs) -> Floats:
    """Return room responses, ``(..., taps)``, divided by their set's mean spectrum. Their bass is kept."""
    length = taps.shape[-1]
    return np.fft.irfft(_corrected(taps, rate, hrirs, 1 << (2 * length).bit_length()))[..., :length]


def equalised(taps: Floats, rate: int, hrirs: Hrirs) -> tuple[Floats, int]:
    """Divide free-field responses, ``(..., taps)`` with silence at both ends, by their set's diffuse field.

    The bass, which small measuring loudspeakers lack, becomes a plain delay.

    Returns
    -------
    The new responses, and the tap at which their bass arrives on average.
    """
    length = taps.shape[-1]
    frequencies = np.asarray(np.fft.rfftfreq(4 * length, 1 / rate), dtype=float)
    spectra = _corrected(taps, rate, hrirs, 4 * length)
    low = np.fft.irfft(spectra * ((frequencies > _DELAY_BAND_HZ[0]) & (frequencies < _DELAY_BAND_HZ[1])))
    polarity = 1 if low.max(axis=-1).sum() >= -low.min(axis=-1).sum() else -1
    arrivals = (polarity * low).argmax(axis=-1)
    bass = np.exp(-2j * np.pi * frequencies / rate * arrivals[..., None])
    share = np.sin(np.interp(frequencies, BASS_HZ, (0, np.pi / 2))) ** 2
    joined = np.fft.irfft(bass * (polarity * spectra / bass) ** share)  # in dB and phase, so nothing cancels
    return joined[..., :length], round(arrivals.mean())
