import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import Speaker
from listening_test.sofa import read_sofa, unit_vectors
from listening_test.vbap import Triangulation

DIRECTIONS = read_sofa().directions
GRID = Triangulation(DIRECTIONS)


def test_a_measured_direction_is_used_alone():
    (corner,), (gain,) = GRID.gains(Speaker("Lrs", 135))
    assert gain == 1
    np.testing.assert_allclose(DIRECTIONS[corner], unit_vectors(135, 0), atol=1e-12)


def test_a_nominal_top_lies_between_its_two_neighbours():
    assert sorted(GRID.gains(Speaker("Ltf", 45, 30))[1]) == pytest.approx([0.003, 0.499, 0.499], abs=1e-3)


@settings(max_examples=200)
@given(st.floats(0.1, 179.9), st.floats(-39, 89))
def test_gains_are_positive_sum_to_one_aim_at_the_speaker_and_mirror(azimuth, elevation):
    sides = []
    for side in (1, -1):
        corners, gains = GRID.gains(Speaker("L", side * azimuth, elevation))
        assert gains.min() > 0
        assert gains.sum() == pytest.approx(1)
        aim = gains @ DIRECTIONS[corners]
        np.testing.assert_allclose(
            aim / np.linalg.norm(aim), unit_vectors(side * azimuth, elevation), atol=1e-4
        )
        sides.append(gains @ (DIRECTIONS[corners] * [1, side, 1]) ** 3)
    np.testing.assert_allclose(*sides, atol=1e-7)


def test_a_direction_far_from_any_measurement_is_refused():
    with pytest.raises(InputError, match="do not cover L"):
        GRID.gains(Speaker("L", 30, -80))
