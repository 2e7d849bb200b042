"""A test's listeners and ratings, in one SQLite file. Ratings are only ever added.

A listener is known by a code. Each time that someone enters it in a browser is a session of that listener.
"""

import json
import os
import secrets
import sqlite3
import threading
from collections.abc import Container, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from immersiveflow.core.errors import BenchError, InputError
from listening_test.ratings import MAX_LISTENERS, Ratings, Trial, code_key, printable

STORE_FILE = "ratings.sqlite"
_CODE_LETTERS, _CODE_LENGTH = "BCDFGHJKMNPQRSTVWXZ", 5  # no words, and nothing that looks like a digit
_MOST_ROWS = {"listeners": 1, "posts": 1, "sessions": 50}  # for each listener that a test can take
_NOW = "TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP"
_VERSION_1 = (
    "CREATE TABLE test (id TEXT NOT NULL)",
    # Only listeners of the built-in player have a seat, which decides their order of trials.
    f"""CREATE TABLE listeners (id TEXT PRIMARY KEY, seat INTEGER UNIQUE, answers TEXT NOT NULL,
        trained INTEGER NOT NULL DEFAULT 0, joined {_NOW})""",
    f"""CREATE TABLE trials (listener TEXT NOT NULL REFERENCES listeners, song TEXT NOT NULL,
        scores TEXT NOT NULL, time_ms TEXT NOT NULL, saved {_NOW}, PRIMARY KEY (listener, song))""",
    f"CREATE TABLE posts (body BLOB PRIMARY KEY, problem TEXT, received {_NOW})",
    "PRAGMA user_version = 1",
)
_VERSION_2 = (
    "CREATE TABLE sessions (id TEXT PRIMARY KEY, listener TEXT NOT NULL REFERENCES listeners)",
    "INSERT INTO sessions SELECT id, id FROM listeners WHERE seat IS NOT NULL",
    "PRAGMA user_version = 2",
)
_PROGRESS = """SELECT id, seat, trained, (SELECT count(*) FROM trials WHERE listener = id), answers,
    coalesce((SELECT max(saved) FROM trials WHERE listener = id), joined) FROM listeners"""


class StoreError(InputError):
    """The store cannot be read or written just now."""


class ConflictError(BenchError):
    """Other scores are already saved for a trial, and they stand."""


@dataclass(frozen=True)
class Progress:
    """How far one listener is.

    Attributes
    ----------
    listener
        The listener's name in the results, which does not give their code away.
    seat
        Their place in the order of arrival at the built-in player, from zero; None if they used webMUSHRA.
    trained, trials
        Whether they have done the training, and how many trials they have saved.
    last_saved
        When they saved their latest trial or, if there is none, when they arrived.
    """

    listener: str
    seat: int | None
    trained: bool
    trials: int
    answers: Mapping[str, str]
    last_saved: datetime

    @property
    def code(self) -> str:
        """The code that they typed or were given; failing that, their name in the results."""
        return printable(self.answers.get("listener") or self.listener)

    @property
    def pages_done(self) -> int:
        """The saved trials, with the training as one more."""
        return self.trained + self.trials


class Store:
    """The ratings of one test. Threads and processes may share it; a call returns once it is on disk."""

    def __init__(self, folder: Path, test_id: str) -> None:
        self._path, self._test_id = folder / STORE_FILE, test_id
        self._turn = threading.Lock()  # SQLite would make threads wait by sleeping

    @contextmanager
    def _transaction(self, *, write: bool = True, create: bool = False) -> Iterator[sqlite3.Connection]:
        # A connection for each call notices a file that was moved away, instead of writing into nothing.
        path = quote(os.fsencode(self._path), safe="")  # SQLite refuses `as_uri` for a share on Windows
        address = f"file:{path}?mode={'rwc' if create else 'rw'}"
        try:
            with self._turn, closing(sqlite3.connect(address, uri=True, isolation_level=None)) as db, db:
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
        except sqlite3.Error as error:
            raise StoreError(f"{self._path} cannot be used: {error}.") from error

    def _checked_version(self, db: sqlite3.Connection) -> int:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version not in (1, 2):
            raise InputError(f"{self._path} is not a store of ratings, or is from a later release.")
        if db.execute("SELECT id FROM test").fetchone() != (self._test_id,):
            raise InputError(f"{self._path} belongs to another test than the plan beside it.")
        return int(version)

    def prepare(self) -> None:
        """Create or upgrade the file, and make sure that it is this test's and can be written."""
        with self._transaction(create=True) as db:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _VERSION_1:
                    db.execute(statement)
                db.execute("INSERT INTO test VALUES (?)", (self._test_id,))
            if self._checked_version(db) == 1:
                for statement in _VERSION_2:
                    db.execute(statement)

    def join(self, session: str, code: str) -> None:
        """Open a session for the listener who has a code. For a session that is open, nothing changes.

        A new code is a new listener, who gets the next seat and the session's name. An empty code is
        replaced by one that nobody has.
        """
        with self._transaction() as db:
            if db.execute("SELECT 1 FROM sessions WHERE id = ?", (session,)).fetchone():
                return
            _require_room(db, "sessions")
            seated = _progress(db, "WHERE seat IS NOT NULL")
            # Version 1 could hold a code twice; it then stands for whoever got furthest.
            known = {code_key(p.code): p.listener for p in sorted(seated, key=lambda p: p.pages_done)}
            listener = known.get(code_key(code), session)
            _add_listener(
                db, listener, {"listener": printable(code).strip() or _new_code(known)}, len(seated)
            )
            db.execute("INSERT INTO sessions VALUES (?, ?)", (session, listener))

    def progress(self, session: str) -> Progress | None:
        """Return how far the listener of a session is, or None if there is no such session."""
        with self._transaction(write=False) as db:
            found = _progress(db, "WHERE id = (SELECT listener FROM sessions WHERE id = ?)", session)
        return found[0] if found else None

    def listeners(self) -> list[Progress]:
        """Return how far each listener is, in the order of their arrival."""
        if not self._path.exists():
            return []
        with self._transaction(write=False) as db:
            self._checked_version(db)
            return _progress(db, "ORDER BY rowid")

    def answer(self, listener: str, answers: Mapping[str, str]) -> None:
        """Add to a listener's answers."""
        with self._transaction() as db:
            update = "UPDATE listeners SET answers = json_patch(answers, ?) WHERE id = ?"
            db.execute(update, (json.dumps(answers), listener))

    def finish_training(self, listener: str) -> None:
        """Record that a listener has trained. The training's scores are not kept."""
        with self._transaction() as db:
            db.execute("UPDATE listeners SET trained = 1 WHERE id = ?", (listener,))

    def add(self, ratings: Ratings) -> None:
        """Save trials, all or none. One that is already saved counts once.

        Raises
        ------
        ConflictError
            If it was saved with other scores.
        """
        with self._transaction() as db:
            for listener, answers in ratings.answers.items():
                _add_listener(db, listener, answers, None)
            for trial in ratings.trials:
                key = (trial.listener, trial.song)
                saved = db.execute(
                    "SELECT scores FROM trials WHERE listener = ? AND song = ?", key
                ).fetchone()
                if saved is None:
                    insert = "INSERT INTO trials (listener, song, scores, time_ms) VALUES (?, ?, ?, ?)"
                    db.execute(insert, (*key, json.dumps(trial.scores), trial.time_ms))
                elif json.loads(saved[0]) != trial.scores:
                    raise ConflictError("This trial was already saved with other ratings, which stand.")

    def keep_post(self, body: bytes, problem: str | None) -> None:
        """Keep a request of webMUSHRA's as it came, with the reason if its ratings were not taken."""
        with self._transaction() as db:
            _require_room(db, "posts")
            db.execute("INSERT OR IGNORE INTO posts (body, problem) VALUES (?, ?)", (body, problem))

    def ratings(self) -> Ratings:
        """Return everything saved so far, which is nothing if the test was never served."""
        if not self._path.exists():
            return Ratings(self._test_id, ())
        with self._transaction(write=False) as db:
            self._checked_version(db)
            listeners = db.execute("SELECT id, answers FROM listeners ORDER BY rowid").fetchall()
            trials = db.execute(
                "SELECT listener, song, scores, time_ms FROM trials ORDER BY rowid"
            ).fetchall()
            (refused,) = db.execute("SELECT count(problem) FROM posts").fetchone()
        note = (
            f"Results from webMUSHRA that were refused and are not counted: {refused}. See the table posts."
        )
        return Ratings(
            self._test_id,
            tuple(Trial(listener, song, json.loads(scores), time) for listener, song, scores, time in trials),
            {listener: json.loads(answers) for listener, answers in listeners},
            (note,) if refused else (),
        )


def _progress(db: sqlite3.Connection, clause: str, *values: str) -> list[Progress]:
    return [
        Progress(
            listener,
            seat,
            bool(trained),
            trials,
            json.loads(answers),
            datetime.fromisoformat(time).replace(tzinfo=UTC),
        )
        for listener, seat, trained, trials, answers, time in db.execute(f"{_PROGRESS} {clause}", values)
    ]


def _new_code(taken: Container[str]) -> str:
    while True:
        code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
        if code_key(code) not in taken:
            return code


def _require_room(db: sqlite3.Connection, table: Literal["listeners", "posts", "sessions"]) -> None:
    if db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] >= _MOST_ROWS[table] * MAX_LISTENERS:
        raise InputError(f"This test is full: it takes {MAX_LISTENERS} listeners.")


def _add_listener(
    db: sqlite3.Connection, listener: str, answers: Mapping[str, str], seat: int | None
) -> None:
    if not db.execute("SELECT 1 FROM listeners WHERE id = ?", (listener,)).fetchone():
        _require_room(db, "listeners")
        insert = "INSERT INTO listeners (id, seat, answers) VALUES (?, ?, ?)"
        db.execute(insert, (listener, seat, json.dumps(answers)))
