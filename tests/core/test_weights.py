"""Finding weights, against a stand-in for the hub on loopback."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from immersiveflow.core.errors import UnavailableError
from immersiveflow.core.weights import Checkpoint, DownloadNeededError, WeightStore

MODEL = Checkpoint("lab/model", "model.bin", "CC0", {"config.json": {"deepnorm": False}})
FILES = {"model.bin": bytes(2_000_000), "config.json": b"{}"}
BUSY = []  # statuses to answer with first


@pytest.fixture
def point_at(monkeypatch, tmp_path):
    def point(port):
        endpoint = f"http://127.0.0.1:{port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)

    return point


@pytest.fixture
def events(point_at):
    seen = []

    class Hub(BaseHTTPRequestHandler):
        def answer(self):
            name = self.path.rpartition("/")[2]
            body = FILES.get(name, b"")
            seen.append(f"{self.command} {name}")
            self.send_response(BUSY.pop() if BUSY else 200 if body else 403)
            self.send_header("Content-Length", len(body))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_at(server.server_port)
        yield seen
        server.shutdown()
        BUSY.clear()


def test_size_and_licence_come_before_the_download_and_later_uses_need_no_hub(events):
    path, from_hub = WeightStore(notice=events.append).find(MODEL)
    [said] = [event for event in events if event.startswith("Downloading")]
    assert "2 MB" in said
    assert "CC0" in said
    assert events.index(said) < events.index("GET model.bin")
    assert (path.read_bytes(), from_hub) == (FILES["model.bin"], True)
    events.clear()
    assert WeightStore().find(MODEL) == (path, True)
    assert events == []


def test_a_listing_downloads_nothing(events):
    with pytest.raises(DownloadNeededError, match="2 MB"):
        WeightStore(download=False).find(MODEL)
    assert "GET model.bin" not in events


def test_a_refusal_names_the_fix_and_spares_other_models(events):
    store = WeightStore()
    with pytest.raises(UnavailableError, match=r"HTTP 403.*--weights"):
        store.find(Checkpoint("lab/gated", "gated.bin", ""))
    assert store.find(MODEL)[1]


def test_a_hub_that_never_answers_is_waited_for_once(point_at, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        point_at(mute.getsockname()[1])
        store = WeightStore()
        with pytest.raises(UnavailableError, match="cannot be reached"):
            store.find(MODEL)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1e9)  # a second wait would never end
        with pytest.raises(UnavailableError, match="cannot be reached"):
            store.find(Checkpoint("lab/other", "other.bin", ""))


def test_a_busy_hub_is_asked_again_but_not_for_ever(events, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    BUSY.extend([429, 429, 429])
    assert WeightStore().find(MODEL)[0].read_bytes() == FILES["model.bin"]
    BUSY.extend([429] * 100)
    with pytest.raises(UnavailableError, match=r"stays busy \(HTTP 429"):
        WeightStore().find(Checkpoint("lab/other", "other.bin", ""))


def test_offline_each_model_is_given_its_own_address(events, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    store = WeightStore()
    for checkpoint in (MODEL, Checkpoint("lab/other", "other.bin", "")):
        with pytest.raises(UnavailableError, match="HF_HUB_OFFLINE") as raised:
            store.find(checkpoint)
    assert "lab/model" not in str(raised.value)
    assert events == []


def test_any_failure_of_a_download_makes_only_that_model_unavailable(events, monkeypatch):
    def fail(*_):
        raise RuntimeError("Data processing error: CAS service error")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    with pytest.raises(UnavailableError, match=r"download failed \(Data processing error"):
        WeightStore().find(MODEL)


@pytest.mark.parametrize("place", ["", "model", "lab/model"])
def test_a_folder_comes_first_and_its_settings_are_checked(events, tmp_path, place):
    folder = tmp_path / "mine" / place
    folder.mkdir(parents=True)
    (folder / "model.bin").touch()
    assert WeightStore(tmp_path / "mine").find(MODEL) == (folder / "model.bin", False)
    (folder / "config.json").write_text('{"deepnorm": true}')
    with pytest.raises(UnavailableError, match="sets deepnorm to True"):
        WeightStore(tmp_path / "mine").find(MODEL)
    assert events == []
