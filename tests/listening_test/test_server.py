import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit

import pytest

from immersiveflow.core.errors import InputError
from listening_test.plan import CONFIGS
from listening_test.report import analyze
from listening_test.schedule import pages
from listening_test.store import Store
from tests.listening_test.browsing import send
from tests.listening_test.material import read_csv, served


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
        for page in range(3):
            heard = [known[send(f"{me}/pages/{page}/audio/{slider}")] for slider in range(1, 6) if page]
            scores = [rng.randint(0, 100) for _ in range(5)]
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
    assert len(saved) == 30 * 2 * 5
    assert sorted(saved) == sorted(entered)


def test_the_experimenter_sees_who_came_how_far_they_got_and_who_was_screened_out(folder, plan, bench):
    printed = []
    with served(folder, printed=printed) as address:
        for number, (code, pages_done) in enumerate([("Ann", 4), ("Bob", 2), ("left early", 0), ("ann", 0)]):
            me = f"{address}api/listeners/{number:032}"
            send(me, {"test": plan.id, "listener": code})
            for page, (_, conditions) in enumerate(pages(plan, number)[:pages_done]):
                scores = [
                    100 if (name, code) == ("reference", "Ann") else 10 + page + len(name)
                    for name in conditions
                ]
                send(f"{me}/pages/{page}", {"scores": scores, "time_ms": 1})
    assert [line.split(maxsplit=1)[1] for line in printed[1:]] == [
        *("Ann arrived.", "Ann finished.", "Bob arrived.", "left early arrived."),
        "Ann is back, with 3 of 3 trials.",
    ]
    assert [
        re.split(r"\s\s+", line)[:3] for line in bench("listen", "status", folder).stdout.splitlines()
    ] == [
        ["Ann", "3 of 3 trials", "finished"],
        ["Bob", "1 of 3 trials", "under way"],
        ["left early", "0 of 3 trials", "arrived, not trained yet"],
        ["Listeners: 3, of whom 1 finished."],
    ]
    done = bench("listen", "analyze", folder, "--out", "analysis")
    assert "Screened out: Bob (hidden reference below 90 in 1 of 1 trials)." in done.stdout
    assert "origin.json is missing" in done.stderr
    analysis = analyze(folder, "analysis", exclude=["BOB", "left early"])
    assert (analysis.collected.listeners, len(read_csv(Path("analysis", "ratings.csv")))) == (1, 15)
    assert not re.search("Ann|Bob|left early", Path("analysis", "report.html").read_text(encoding="utf-8"))
    with pytest.raises(InputError, match="no listener has that code"):
        analyze(folder, "analysis", exclude=["Bobby"])


def test_it_listens_on_loopback_under_its_own_name_and_says_when_the_port_is_taken(folder, bench):
    with served(folder) as address:
        assert urlsplit(address).hostname == "127.0.0.1"
        assert b"<title>" in send(address)
        with pytest.raises(HTTPError, match="400") as refused:
            send(address, Host="elsewhere.example")
        refused.value.close()
        taken = bench("listen", "serve", folder, "--port", urlsplit(address).port, code=2)
        assert "Choose another --port" in taken.stderr
