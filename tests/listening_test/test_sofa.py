import shutil

import h5py
import numpy as np
import pytest

from immersiveflow.core.errors import InputError
from listening_test.ears import Head, ear_filters
from listening_test.sofa import KEMAR, read_sofa, unit_vectors


def edited(tmp_path, **variables):
    path = shutil.copy(KEMAR, tmp_path / "own.sofa")
    with h5py.File(path, "r+") as file:
        for name, change in variables.items():
            name = name.replace("_", ".")
            values, kind = change(file[name][()]), file[name].attrs.get("Type")
            del file[name]
            file[name] = values
            if kind:
                file[name].attrs["Type"] = kind
    return path


def test_kemar_is_read_as_measured():
    hrirs = read_sofa()
    assert (hrirs.responses.shape, hrirs.rate) == ((710, 2, 512), 44_100)
    left, right = (hrirs.responses[(hrirs.directions @ [0, 1, 0]).argmax()] ** 2).sum(axis=1)
    assert left > 10 * right


def test_cartesian_positions_and_stored_delays_give_the_same_filters(tmp_path):
    early = 10
    path = edited(
        tmp_path,
        SourcePosition=lambda p: 1.4 * unit_vectors(p[:, 0], p[:, 1]),
        Data_IR=lambda responses: responses[..., early:],
        Data_Delay=lambda delays: delays + early,
    )
    with h5py.File(path, "r+") as file:
        file["SourcePosition"].attrs["Type"] = "cartesian"
    own, shipped = (ear_filters(head=Head(sofa, equalise=False)).taps for sofa in (path, KEMAR))
    assert np.abs(own - shipped).max() < 0.005 * np.abs(shipped).max()


def test_of_several_distances_the_farthest_is_used(tmp_path):
    path = edited(
        tmp_path,
        SourcePosition=lambda p: np.vstack([p * [1, 1, 0.2], p]),
        Data_IR=lambda responses: np.vstack([3 * responses, responses]),
    )
    np.testing.assert_array_equal(read_sofa(path).responses, read_sofa().responses)


def test_equalising_undoes_a_sets_gain_and_polarity(tmp_path):
    own = ear_filters(head=Head(edited(tmp_path, Data_IR=lambda responses: -7 * responses)))
    np.testing.assert_allclose(own.taps, ear_filters().taps, atol=1e-5)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"Data_IR": lambda responses: responses[:, :1]}, "two ears"),
        ({"Data_IR": lambda responses: responses * np.nan}, "not finite"),
        ({"Data_Delay": lambda delays: delays - 1}, "delays"),
        ({"ListenerView": lambda view: view[:, [1, 0, 2]]}, "does not face"),
        ({"SourcePosition": lambda p: p * [1, 0, 1]}, "one plane"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, variables, cause):
    with pytest.raises(InputError, match=cause):
        ear_filters(head=Head(edited(tmp_path, **variables)))


def test_other_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="no SOFA file"):
        ear_filters(head=Head(tmp_path / "own.sofa"))
    (tmp_path / "own.sofa").write_text("text")
    with pytest.raises(InputError, match="SimpleFreeFieldHRIR"):
        read_sofa(tmp_path / "own.sofa")
