"""What the tests and the examples in docstrings share."""

import pytest


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Give every test and example its own working folder and cache."""
    monkeypatch.setenv("IMMERSIVEFLOW_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
