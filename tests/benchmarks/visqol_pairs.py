"""Generated pairs that reach ViSQOL's corners, each with its score by Google's C++ (speequal 3.3.3.post1)."""

import numpy as np

from immersiveflow.core.audio import RATE
from immersiveflow.core.layout import MONO
from tests.signals import noise, reverberant, tone


def music(seconds, seed=0):
    rng = np.random.default_rng(seed)
    notes = [
        tone(hz, 0.25) * np.linspace(0.1, 0, RATE // 4) for hz in rng.uniform(80, 3000, int(seconds * 4) + 1)
    ]
    hiss = noise(seconds, seed, MONO)["C"]
    return hiss + np.concatenate(notes)[: len(hiss)]


def wet(seconds):
    return music(seconds), reverberant(music(seconds))


def shifted(samples):
    reference, estimate = wet(3)
    return reference, np.roll(estimate, samples)


def moved_beyond_the_search_window():
    reference, estimate = wet(42)
    return reference, np.concatenate(
        [estimate[-2 * RATE :], estimate[2 * RATE : -2 * RATE], estimate[: 2 * RATE]]
    )


def with_a_cut():
    reference, estimate = wet(5)
    return reference, np.delete(estimate, slice(2 * RATE, 3 * RATE + 77))


def click_far_away():
    reference, estimate = (0.01 * signal for signal in wet(3))
    reference[10_000:10_400] += tone(1000, 400 / RATE)
    estimate[70_000:70_400] += tone(1000, 400 / RATE)
    return reference, estimate


PAIRS = {
    "shortest": (lambda: wet(0.96), 3.984846111),
    "a power of two long": (lambda: wet(65_536 / RATE), 3.990087649),
    "an odd length": (lambda: wet(100_001 / RATE), 3.814707531),
    "ten seconds": (lambda: wet(10), 3.989099377),
    "late by more than a quarter": (lambda: shifted(50_001), 3.402174587),
    "early by more than a quarter": (lambda: shifted(-50_001), 3.163130823),
    "late by more than half": (lambda: (music(3), np.pad(music(3), (80_000, 0))), 4.707862667),
    "a click far away": (click_far_away, 3.813759749),
    "a second cut out": (with_a_cut, 3.498868903),
    "a much shorter estimate": (lambda: (music(4), reverberant(music(4))[:20_000]), 1.000000000),
    "a negative offset": (lambda: tuple(signal - 0.05 for signal in wet(2)), 3.897022276),
    "very quiet": (lambda: tuple(signal * 0.003 for signal in wet(2)), 4.722972183),
    "above full scale": (lambda: tuple(signal * 40 for signal in wet(2)), 3.926288196),
    "moved beyond the search window": (moved_beyond_the_search_window, 3.819567718),
}
