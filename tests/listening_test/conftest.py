import os
import shutil
import threading

import pytest
from playwright.sync_api import sync_playwright
from werkzeug.serving import make_server

from listening_test.app import create_app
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


@pytest.fixture(scope="package")
def browser(program):
    """Chromium; or with IMMERSIVEFLOW_TEST_BROWSER=firefox-esr, that program through WebDriver BiDi."""
    with sync_playwright() as playwright:
        if firefox := os.environ.get("IMMERSIVEFLOW_TEST_BROWSER"):
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program(firefox))
        else:
            yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])


@pytest.fixture
def computer(browser):
    """One computer's browser, whose tabs share their storage. No script may fail in it."""
    small = {"width": 800, "height": 640}  # drawing is most of a test's cost
    context, errors = browser.new_context(bypass_csp=True, viewport=small), []
    context.set_default_timeout(15_000)
    context.on("weberror", lambda error: errors.append(error.error))
    yield context
    context.close()
    assert not errors


@pytest.fixture
def page(computer):
    return computer.new_page()


@pytest.fixture
def serving():
    """Serves a test's folder from a thread, which is quicker than the command, and returns its address."""
    servers = []

    def serve(folder):
        servers.append(make_server("127.0.0.1", 0, create_app(folder), threaded=True))
        threading.Thread(target=servers[-1].serve_forever, args=(0.05,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].port}/"

    yield serve
    for server in servers:
        server.shutdown()
