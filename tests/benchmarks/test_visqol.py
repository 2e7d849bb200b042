import csv
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate, freqz_sos, sosfilt

from benchmarks.metrics import visqol as metric
from benchmarks.metrics.visqol import Visqol
from benchmarks.metrics.visqol.filterbank import spectrogram_db
from benchmarks.metrics.visqol.lag import LagFinder, _envelope
from benchmarks.metrics.visqol.pair import Reference, visqol
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO
from immersiveflow.core.routing import placed
from tests.benchmarks.visqol_pairs import PAIRS, music, wet
from tests.signals import changed, noise

CEILING = 4.732101253


@pytest.mark.parametrize(("folder", "count"), [("visqol", 13), ("visqol/synthetic", 10)])
def test_conformance_pairs(shared, folder, count):
    def mono(name):
        return soundfile.read(shared / folder / name, always_2d=True)[0].mean(axis=1)

    rows = list(csv.DictReader((shared / folder / "expected.csv").read_text().splitlines()))
    assert len(rows) == count
    scores = [visqol(mono(row["reference"]), mono(row["degraded"])) for row in rows]
    assert scores == pytest.approx([float(row["moslqo"]) for row in rows], abs=1e-5)


@pytest.mark.parametrize("name", PAIRS)
def test_corners_equal_googles_scores(name):
    make, expected = PAIRS[name]
    assert visqol(*make()) == pytest.approx(expected, abs=1e-5)


def test_the_filterbank_equals_slaneys_biquads():
    signal, knee = music(0.08).astype(np.float32), 9.26449 * 24.7
    expected = []
    for k in range(32, 0, -1):
        hz = (24_000 + knee) * ((50 + knee) / (24_000 + knee)) ** (k / 32) - knee
        p, w = np.exp(-2 * np.pi * 1.019 * (hz / 9.26449 + 24.7) / 48_000), 2 * np.pi * hz / 48_000
        slopes = [sign * (2**0.5 + one) for sign in (1, -1) for one in (1, -1)]
        sections = [[1, -p * (np.cos(w) + s * np.sin(w)), 0, 1, -2 * p * np.cos(w), p * p] for s in slopes]
        output = sosfilt(sections, signal * np.hanning(3840)) / abs(freqz_sos(sections, [w])[1][0])
        expected.append(5 * np.log10(np.mean(output**2)))
    assert spectrogram_db(signal, 0, 1)[0] == pytest.approx(expected, abs=1e-4)


def test_scores_do_not_depend_on_the_number_of_lanes(tmp_path, monkeypatch):
    np.save("pair.npy", wet(1.5))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    code = (
        "import numba, numpy; from llvmlite import binding; features = binding.get_host_cpu_features;"
        "binding.get_host_cpu_features = lambda: {'avx512f': not features().get('avx512f')};"
        "import benchmarks.metrics.visqol.lanes; binding.get_host_cpu_features = features;"
        "from benchmarks.metrics.visqol.pair import visqol; print(visqol(*numpy.load('pair.npy')))"
    )
    done = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert float(done.stdout) == visqol(*wet(1.5))


@given(st.integers(0, 10**6), st.integers(2000, 9000), st.sampled_from([0, -0.3, 0.3]), st.integers(1, 2))
def test_the_short_correlation_finds_the_best_of_all_lags(seed, length, offset, rows):
    rng = np.random.default_rng(seed)
    reference, signal = (np.float32(rng.standard_normal(n) ** 5 / 30 + offset) for n in (6000, length))
    envelopes = [np.empty_like(reference), np.empty_like(signal)]
    _envelope(reference, envelopes[0])
    _envelope(signal, envelopes[1])
    best = int(correlate(*map(np.float64, envelopes)).argmax()) - length + 1
    assert LagFinder([reference] * rows).lags({0: signal}) == {0: best if abs(best) <= 3000 else 0}


@pytest.mark.parametrize("change", [np.copy, np.negative, lambda x: 1e-9 * x, lambda x: np.pad(x, (2048, 0))])
def test_gain_polarity_and_delay_are_ignored(change):
    assert visqol(music(2), change(music(2))) == pytest.approx(CEILING, abs=1e-5)


def test_a_shared_reference_gives_what_a_fresh_one_does():
    reference, estimate = wet(2)
    estimates = [estimate, music(3, seed=1), 0 * estimate, estimate[:60_000], estimate]
    assert list(map(Reference(reference).score, estimates)) == [visqol(reference, each) for each in estimates]


@pytest.mark.parametrize(
    ("reference", "estimate", "cause"),
    [
        (music(0.9), music(2), "reference lasts 0.9 s.*0.96 s"),
        (music(1), music(0.05), "estimate lasts 0.05 s"),
        (music(1), music(1) * np.nan, "NaN"),
        (np.zeros((2, 48_000)), music(1), "one channel"),
    ],
)
def test_bad_input(reference, estimate, cause):
    with pytest.raises(InputError, match=cause):
        visqol(reference, estimate)


def test_silence_is_marked_and_keeps_its_raw_score():
    reference = noise(1)
    estimate = changed(reference, reference.samples.copy())
    reference["L"][:] = estimate["R"][:] = reference["C"][:] = estimate["C"][:] = 0
    values = Visqol().score(reference, [estimate])[0][:4]
    assert [v.status for v in values] == ["silent_reference", "silent_output", "silent_reference", "ok"]
    assert [v.value for v in values] == pytest.approx([CEILING, 1, CEILING, CEILING])


def test_intervals_end_at_the_score_of_a_perfect_copy():
    assert Visqol.quantities[0].highest == pytest.approx(visqol(music(1), music(1)), abs=1e-6)


def test_a_long_lazy_source_gives_what_its_arrays_give(monkeypatch):
    monkeypatch.setattr(metric, "_FRAMES_IN_MEMORY", 0)
    pair = noise(11, layout=STEREO), noise(11, seed=1, layout=STEREO)
    pair[1].samples[:] += pair[0].samples
    reference, estimate = (placed(audio, STEREO, gain=-1) for audio in pair)
    [values] = Visqol(threads=2).score(reference, [estimate])
    assert [value.value for value in values] == pytest.approx(metric.visqol(*pair), abs=1e-6)
