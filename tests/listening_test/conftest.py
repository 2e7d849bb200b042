import shutil

import pytest

from listening_test.create import create_test
from listening_test.plan import read_plan
from tests.listening_test.material import song


@pytest.fixture(scope="session")
def _created(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listening") / "test"
    create_test([song(name, seed) for seed, name in enumerate(("Zoë's tune", "=1+1", "training"))], folder)
    return folder


@pytest.fixture
def folder(_created, tmp_path):
    """A test of three 2 s songs and two systems, with no ratings yet."""
    return shutil.copytree(_created, tmp_path / "test #1?")


@pytest.fixture
def plan(folder):
    return read_plan(folder)
