import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from immersiveflow.core.audiofile import write_audio
from tests.signals import noise

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")

BENCH = [sys.executable, "-m", "benchmarks.cli"]


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("IMMERSIVEFLOW_TEST_DATA")
    if not folder:
        pytest.skip("IMMERSIVEFLOW_TEST_DATA is not set")
    return Path(__file__).parent.parent / folder


@pytest.fixture(scope="session")
def program():
    """Finds a program, without which a test is skipped; in CI it fails instead."""

    def find(name):
        found = shutil.which(name)
        if found is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return found

    return find


@pytest.fixture
def browser(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def bench():
    """Runs the real command, and checks its exit code."""

    def run(*arguments, code=0):
        done = subprocess.run([*BENCH, *map(str, arguments)], capture_output=True, text=True, timeout=300)
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def songs(tmp_path):
    """Two short references in ``data``, by name."""
    made = {name: noise(1.5, seed) for seed, name in enumerate(("one", "two"))}
    for name, audio in made.items():
        write_audio(tmp_path / "data" / f"{name}.wav", audio)
    return made


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing them takes most of a small run's time."""
    monkeypatch.setattr("benchmarks.runfolder._figures", lambda _: {})
