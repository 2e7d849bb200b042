import pytest

from immersiveflow.core.errors import InputError
from listening_test.plan import PLAN_FILE, Design, read_plan


def test_a_later_or_missing_plan_is_refused(folder):
    path = folder / PLAN_FILE
    path.write_bytes(path.read_bytes().replace(b'"version": 2', b'"version": 3'))
    with pytest.raises(InputError, match="later release"):
        read_plan(folder)
    with pytest.raises(InputError, match="not a listening test"):
        read_plan(folder / "webmushra")


@pytest.mark.parametrize(
    "values",
    [
        {"songs": 0},
        {"seconds": 31},
        {"playback": "radio"},
        {"songs": 51},
        {"trials_per_listener": 0},
        {"sogns": 3},
    ],
)
def test_a_wrong_setting_is_named(values):
    with pytest.raises(InputError, match=next(iter(values))):
        Design.checked(**values)
