import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from listening_test.plan import CONFIGS
from listening_test.store import Store
from tests.listening_test.material import served


def send(address, body=None, **headers):
    data = None if body is None else json.dumps(body).encode()
    request = Request(address, data, headers, method="PUT" if data else "GET")
    with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
        return response.read()


def test_thirty_simulated_listeners_at_once_lose_and_double_nothing(folder, plan):
    known = {
        (folder / CONFIGS / plan.audio(item, name)).read_bytes(): (item.song, name)
        for item in plan.items
        for name in plan.keys
    }
    together = threading.Barrier(30)

    def listener(number):
        me, rng, entered = f"{address}api/listeners/{number:032}", random.Random(number), []
        together.wait()
        send(me, {"test": plan.id, "listener": str(number)})
        for page in range(4):
            heard = [known[send(f"{me}/pages/{page}/audio/{slider}")] for slider in range(1, 6)]
            scores = [rng.randint(0, 100) for _ in heard]
            for _ in range(2):  # as if the first reply was lost
                send(f"{me}/pages/{page}", {"scores": scores, "time_ms": 1})
            if page:
                entered += [(str(number), *what, score) for what, score in zip(heard, scores, strict=True)]
        return entered

    with served(folder) as address, ThreadPoolExecutor(30) as pool:
        entered = [rating for ratings in pool.map(listener, range(30)) for rating in ratings]
    ratings = Store(folder, plan.id).ratings()
    saved = [
        (ratings.answers[t.listener]["listener"], t.song, *s)
        for t in ratings.trials
        for s in t.scores.items()
    ]
    assert len(saved) == 30 * 3 * 5
    assert sorted(saved) == sorted(entered)


def test_it_listens_on_loopback_under_its_own_name_and_says_when_the_port_is_taken(folder, bench):
    with served(folder) as address:
        assert urlsplit(address).hostname == "127.0.0.1"
        assert b"<title>" in send(address)
        with pytest.raises(HTTPError, match="400") as refused:
            send(address, Host="elsewhere.example")
        refused.value.close()
        taken = bench("listen", "serve", folder, "--port", urlsplit(address).port, code=2)
        assert "Choose another --port" in taken.stderr
