import sqlite3
from contextlib import closing

import pytest

from immersiveflow.core.errors import InputError
from listening_test.ratings import Ratings, Trial
from listening_test.store import STORE_FILE, ConflictError, Store, StoreError

ODD = "x'); DROP TABLE trials; --"


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path, "test")
    store.prepare()
    return store


def ratings(*scores):
    return Ratings("test", tuple(Trial(ODD, song, {ODD: score}) for song, score in scores), {ODD: {ODD: ODD}})


def test_a_repeat_counts_once_and_a_conflict_changes_nothing(store):
    store.add(ratings(("a", 10)))
    store.add(ratings(("a", 10)))
    with pytest.raises(ConflictError):
        store.add(ratings(("b", 20), ("a", 11)))
    assert store.ratings() == ratings(("a", 10))


def test_joining_twice_keeps_the_seat(store):
    for listener in ("a", "b", "a"):
        store.join(listener, "")
    assert [store.progress(listener).seat for listener in "ab"] == [0, 1]


def test_a_code_cannot_carry_control_characters_to_the_experimenters_terminal(store):
    store.join("a", "\x1b[2Jred\nline\u202e")
    assert store.progress("a").code == "[2Jred line"


def test_a_full_test_refuses_only_new_listeners(store, monkeypatch):
    monkeypatch.setattr("listening_test.store.MAX_LISTENERS", 1)
    store.join(ODD, ODD)
    with pytest.raises(InputError, match="full"):
        store.join("b", "b")
    store.join("again", ODD)
    store.add(ratings(("a", 10)))
    assert store.progress(ODD).pages_done == 1


def test_a_foreign_later_or_damaged_store_is_refused_and_left_alone(store, tmp_path):
    with pytest.raises(InputError, match="another test"):
        Store(tmp_path, "other").prepare()
    with closing(sqlite3.connect(tmp_path / STORE_FILE)) as db:
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(InputError, match="later release"):
        store.ratings()
    (tmp_path / STORE_FILE).write_text("something else " * 100)
    with pytest.raises(StoreError, match="not a database"):
        store.prepare()
    assert (tmp_path / STORE_FILE).read_text() == "something else " * 100
