from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.metrics import fad
from benchmarks.metrics.embedders import Runtime
from benchmarks.metrics.fad import Gaussian
from benchmarks.metrics.mad import CEILING, Mad, mad_by_seed
from benchmarks.speed.parity import FAD_SETS, MAD_SETS, our_fad
from benchmarks.speed.probes import probe_sets
from immersiveflow.core.errors import InputError

STORED = np.load(Path(__file__).with_name("reference_outputs.npz"))


def distance(reference, estimate):
    return Gaussian.of(reference).distance(Gaussian.of(estimate))


def test_fad_equals_fadtk():
    assert [our_fad(*probe_sets(*each)) for each in FAD_SETS] == pytest.approx(STORED["fad"], rel=1e-6)


def test_fad_in_closed_form():
    [rows] = reference = probe_sets(1, 500, 8, 0)[0].astype(float)
    assert distance(reference, reference + 2) == pytest.approx(4 * 8)
    doubled = 2 * reference - rows.mean(axis=0)
    assert distance(reference, doubled) == pytest.approx(rows.var(axis=0, ddof=1).sum())


@given(st.integers(1, 6), st.integers(2, 5), st.integers(0, 99))
def test_fad_survives_singular_sets_and_is_never_negative(clips, rows, seed):
    reference, estimate = probe_sets(clips, rows, 32, seed).astype(float)
    assert distance(reference, reference) == 0
    assert 0 <= distance(reference, reference[::-1]) < 1e-9
    assert distance(reference, estimate) == pytest.approx(distance(estimate, reference))
    assert distance(0 * reference, 0 * reference + 1) == pytest.approx(32)


def test_fad_of_a_set_that_is_folded_as_it_streams(monkeypatch):
    sets = probe_sets(30, 10, 16, 0)
    whole = distance(*sets)
    monkeypatch.setattr(fad, "_ROWS_HELD", 25)
    assert distance(*sets) == pytest.approx(whole, rel=1e-10)


@pytest.mark.parametrize("songs", [2, 3, 5])
def test_fad_without_each_song(songs):
    reference, estimate = sets = probe_sets(songs, 6, 4, 0)
    [found] = fad.Fad("fad", Runtime()).compare("L", reference[:, None], estimate[:, None])
    expected = [distance(*np.delete(sets, song, axis=1)) for song in range(songs)] if songs > 2 else []
    assert [found.value, *found.without] == pytest.approx([distance(*sets), *expected])


def test_fad_needs_two_rows():
    with pytest.raises(InputError, match="more than 1 s"):
        distance(*probe_sets(1, 1, 4, 0))


def test_single_seed_mad_equals_mauve_text():
    assert [mad_by_seed(*probe_sets(*each), [25])[0] for each in MAD_SETS] == pytest.approx(
        STORED["mad"], abs=1e-6
    )


def test_mad_reports_the_mean_its_spread_and_the_authors_seed():
    sets = probe_sets(*MAD_SETS[-1])
    mean, spread, single = (value.value for value in Mad.compare("L", *sets[:, None]))
    values = mad_by_seed(*sets, range(25, 57))
    assert (mean, spread, single) == pytest.approx(
        (values.mean(), values.std(ddof=1), STORED["mad"][-1]), abs=1e-6
    )
    assert spread > 0.01


def test_mad_ignores_the_order_of_files():
    reference, estimate = probe_sets(60, 1, 32, 0)[:, None]
    assert Mad.compare("L", reference, estimate) == Mad.compare(
        "L", reference[:, ::-1], np.roll(estimate, 7, axis=1)
    )


@given(st.integers(1, 40), st.integers(0, 99))
def test_mad_of_a_set_against_itself_is_zero(clips, seed):
    reference = probe_sets(clips, 1, 16, seed)[0]
    for same in (reference, 0 * reference + 1):
        assert mad_by_seed(same, same, range(3)) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("silent", [False, True])
def test_separate_sets_saturate(silent):
    reference, estimate = probe_sets(60, 1, 16, 0)[:, None]
    mean, spread, single = Mad.compare("L", reference + 30, (not silent) * estimate - 30)
    assert (mean.value, CEILING, spread.value) == pytest.approx((5.503597, 5.503597, 0), abs=1e-6)
    assert mean.status == single.status == "saturated"
