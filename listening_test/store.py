"""A test's ratings, in one SQLite file. Ratings are only ever added."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from immersiveflow.core.errors import BenchError, InputError
from listening_test.ratings import MAX_LISTENERS, Ratings, Trial

STORE_FILE = "ratings.sqlite"
_VERSION = 1
_NOW = "TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP"
_SCHEMA = (
    "CREATE TABLE test (id TEXT NOT NULL)",
    # Only listeners of the built-in player have a seat, which decides their order of trials.
    f"""CREATE TABLE listeners (id TEXT PRIMARY KEY, seat INTEGER UNIQUE, answers TEXT NOT NULL,
        trained INTEGER NOT NULL DEFAULT 0, joined {_NOW})""",
    f"""CREATE TABLE trials (listener TEXT NOT NULL REFERENCES listeners, song TEXT NOT NULL,
        scores TEXT NOT NULL, time_ms TEXT NOT NULL, saved {_NOW}, PRIMARY KEY (listener, song))""",
    f"CREATE TABLE posts (body BLOB PRIMARY KEY, problem TEXT, received {_NOW})",
    f"PRAGMA user_version = {_VERSION}",
)


class StoreError(InputError):
    """The store cannot be read or written just now."""


class ConflictError(BenchError):
    """Other scores are already saved for a trial, and they stand."""


@dataclass(frozen=True)
class Progress:
    """How far a listener of the built-in player is. The training counts as a page."""

    seat: int
    pages_done: int
    answers: Mapping[str, str]


class Store:
    """The ratings of one test. Threads and processes may share it; a call returns once it is on disk."""

    def __init__(self, folder: Path, test_id: str) -> None:
        self._path, self._test_id = folder / STORE_FILE, test_id
        self._turn = threading.Lock()  # SQLite would make threads wait by sleeping

    @contextmanager
    def _transaction(self, *, write: bool = True, create: bool = False) -> Iterator[sqlite3.Connection]:
        # A connection for each call notices a file that was moved away, instead of writing into nothing.
        address = f"{self._path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        try:
            with self._turn, closing(sqlite3.connect(address, uri=True, isolation_level=None)) as db, db:
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
        except sqlite3.Error as error:
            raise StoreError(f"{self._path} cannot be used: {error}.") from error

    def _check(self, db: sqlite3.Connection) -> None:
        if db.execute("PRAGMA user_version").fetchone() != (_VERSION,):
            raise InputError(f"{self._path} is not a store of ratings, or is from a later release.")
        if db.execute("SELECT id FROM test").fetchone() != (self._test_id,):
            raise InputError(f"{self._path} belongs to another test than the plan beside it.")

    def prepare(self) -> None:
        """Create the file if there is none, and make sure that it is this test's and can be written."""
        with self._transaction(create=True) as db:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO test VALUES (?)", (self._test_id,))
            self._check(db)

    def join(self, listener: str, answers: Mapping[str, str]) -> None:
        """Give a new listener the next seat. For one who has joined, nothing changes."""
        with self._transaction() as db:
            _add_listener(
                db, listener, answers, db.execute("SELECT count(seat) FROM listeners").fetchone()[0]
            )

    def progress(self, listener: str) -> Progress | None:
        """None for a listener who has not joined."""
        with self._transaction(write=False) as db:
            row = db.execute(
                """SELECT seat, trained + (SELECT count(*) FROM trials WHERE listener = id), answers
                FROM listeners WHERE id = ? AND seat IS NOT NULL""",
                (listener,),
            ).fetchone()
        return Progress(row[0], row[1], json.loads(row[2])) if row else None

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
        """Everything saved so far; nothing if the test was never served."""
        if not self._path.exists():
            return Ratings(self._test_id, ())
        with self._transaction(write=False) as db:
            self._check(db)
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


def _require_room(db: sqlite3.Connection, table: Literal["listeners", "posts"]) -> None:
    if db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] >= MAX_LISTENERS:
        raise InputError(f"This test is full: it takes {MAX_LISTENERS} listeners.")


def _add_listener(
    db: sqlite3.Connection, listener: str, answers: Mapping[str, str], seat: int | None
) -> None:
    if not db.execute("SELECT 1 FROM listeners WHERE id = ?", (listener,)).fetchone():
        _require_room(db, "listeners")
        insert = "INSERT INTO listeners (id, seat, answers) VALUES (?, ?, ?)"
        db.execute(insert, (listener, seat, json.dumps(answers)))
