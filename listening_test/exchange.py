"""Ratings in other programs' files: webMUSHRA's CSV, read and written, and pymushra's exports."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from immersiveflow.core.digest import digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.tables import csv_text
from listening_test.ratings import MAX_SCORE, Ratings, Trial

MAX_FILE_BYTES = 100_000_000
_TEST, _UUID = "session_test_id", "session_uuid"
_TAIL = _TRIAL, _STIMULUS, _SCORE, _TIME, _COMMENT = (
    "trial_id",
    "rating_stimulus",
    "rating_score",
    "rating_time",
    "rating_comment",
)
_PYMUSHRA = {
    "wm_testid": _TEST,
    "questionaire_uuid": _UUID,
    "wm_id": _TRIAL,
    "responses_stimulus": _STIMULUS,
    "responses_score": _SCORE,
    "responses_time": _TIME,
    "responses_comment": _COMMENT,
}
_NUMBER = re.compile(r"[0-9][0-9.,'\s]*(E\+?[0-9]+)?", re.IGNORECASE)
_FORMULA_GUARD = re.compile(r"^'(?= *[-=+@\t\r])")  # what `csv_text` adds

#: A rating's place in its file, and its fields under webMUSHRA's column names.
Record = tuple[str, dict[str, str]]


class _Rating(NamedTuple):
    place: str
    trial: str
    stimulus: str
    score: float
    time_ms: str


@lru_cache(maxsize=4096)
def _column(name: str) -> str:
    name = name.strip().casefold().replace(" ", "_")
    return _PYMUSHRA.get(name, name)


def _fields(header: Sequence[str], cells: list[str]) -> dict[str, str]:
    """Return a row's cells under their columns' names.

    webMUSHRA writes its header once, so rows have another width after the questionnaire is changed. Such
    a row is read from its right end, which is the score and the time, since the comment is always empty.
    """
    standard = tuple(header[-len(_TAIL) :]) == _TAIL
    kept = len(_TAIL) - 1 + (_UUID in header)
    shifted = len(cells) > kept and len(cells) != len(header) - 1
    if standard and shifted and all(_NUMBER.fullmatch(cell) for cell in cells[-2:]):
        front = header[: -kept - 1]
        names = [*front, *(f"answer_{n}" for n in range(len(front), len(cells)))]
        header = [*names[: len(cells) - kept], *header[-kept - 1 :]]
    return dict(zip(header, [*cells, *[""] * len(header)], strict=False))


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not empty, less the empty cells with which spreadsheets pad them."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [_FORMULA_GUARD.sub("", cell.strip()) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield reader.line_num, cells


def _header(cells: list[str]) -> list[str] | None:
    names = [_column(cell) for cell in cells]
    return names if _SCORE in names and _STIMULUS in names else None


def _csv_records(text: str) -> Iterator[Record]:
    start = text[:10_000]
    delimiter = next((d for d in ",;\t" if any(_header(cells) for _, cells in _rows(start, d))), None)
    if delimiter is None:
        raise ValueError(f"it has no header with {_STIMULUS} and {_SCORE}, or with pymushra's names for them")
    header = None
    for line, cells in _rows(text, delimiter):
        if names := _header(cells):  # again wherever files were joined
            header = names
        elif header:
            yield f"line {line}", _fields(header, cells)


def _flattened(database: Any) -> Iterator[dict[str, Any]]:
    """Yield pymushra's database as the rows of its export."""
    for table in database.values():
        for trial in table.values():
            shared = {f"wm_{key}": trial[key] for key in ("id", "type", "testId")}
            shared |= {f"questionaire_{key}": value for key, value in trial["questionaire"].items()}
            for response in trial["responses"]:
                yield shared | {f"responses_{key}": value for key, value in response.items()}


def _json_records(text: str) -> list[Record]:
    content = json.loads(text)
    try:
        return [
            (f"record {number}", {_column(k): "" if v is None else str(v).strip() for k, v in row.items()})
            for number, row in enumerate(content if isinstance(content, list) else _flattened(content), 1)
        ]
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("it is JSON, but neither pymushra's export nor its database") from error


def _rating(place: str, fields: Mapping[str, str]) -> _Rating:
    for column in (_TRIAL, _STIMULUS, _SCORE, *([_UUID] if _UUID in fields else [])):
        if not fields.get(column):
            raise ValueError(f"{place} has no {column}")
    with suppress(ValueError):
        if 0 <= (score := float(fields[_SCORE].replace(",", "."))) <= MAX_SCORE:
            return _Rating(place, fields[_TRIAL], fields[_STIMULUS], score, fields.get(_TIME, ""))
    raise ValueError(f"{place} has the score {fields[_SCORE]!r}; expected a number from 0 to {MAX_SCORE}")


def _split_runs(ratings: Sequence[_Rating]) -> list[list[_Rating]]:
    """Tell apart listeners with no uuid and the same answers: the next begins where a stimulus recurs."""
    runs: list[dict[tuple[str, str], _Rating]] = [{}]
    for rating in ratings:
        if (rating.trial, rating.stimulus) in runs[-1]:
            runs.append({})
        runs[-1][rating.trial, rating.stimulus] = rating
    if any(run.keys() != runs[0].keys() for run in runs):
        raise ValueError(
            f"the listeners from {ratings[0].place} on cannot be told apart, because they have no {_UUID} "
            f"and gave the same answers. Put the rows back in their first order, or add that column"
        )
    return [list(run.values()) for run in runs]


def _trials(
    listener: str, ratings: Iterable[_Rating], first_seen: dict[str, tuple[str, Trial]]
) -> list[Trial]:
    """Return one listener's trials. Each must have the same conditions as the first one seen of its song."""
    scores: dict[str, dict[str, float]] = {}
    firsts: dict[str, _Rating] = {}
    for rating in ratings:
        firsts.setdefault(rating.trial, rating)
        if scores.setdefault(rating.trial, {}).setdefault(rating.stimulus, rating.score) != rating.score:
            raise ValueError(f"{rating.place} has a second, different score for {rating.stimulus!r}")
    trials = [Trial(listener, song, scores[song], first.time_ms) for song, first in firsts.items()]
    for trial, first in zip(trials, firsts.values(), strict=True):
        place, other = first_seen.setdefault(trial.song, (first.place, trial))
        if odd := sorted(trial.scores.keys() ^ other.scores.keys()):
            raise ValueError(
                f"of the trials {trial.song!r} at {place} and at {first.place}, only one has {odd[0]!r}. "
                f"A row is missing or misspelt, or a listener's answers differ from row to row"
            )
    return trials


def _ratings(records: Iterable[Record]) -> Ratings:
    tests: dict[str, str] = {}
    groups: dict[object, tuple[str, dict[str, str], list[_Rating]]] = {}
    for place, fields in records:
        if fields.get("wm_type", "mushra") != "mushra" and not fields.get(_SCORE):  # another kind of page
            continue
        rating, uuid = _rating(place, fields), fields.get(_UUID, "")
        tests.setdefault(fields.get(_TEST, "").casefold(), fields.get(_TEST, ""))
        answers = {
            name.removeprefix("questionaire_"): value
            for name, value in fields.items()
            if name and name not in (_TEST, _UUID, *_TAIL) and not name.startswith("wm_")
        }
        groups.setdefault(uuid or tuple(answers.items()), (uuid, answers, []))[2].append(rating)
    if len(tests) > 1:
        raise ValueError(f"it mixes the tests {', '.join(map(repr, tests.values()))}. Give each its own file")
    listeners = {}
    first_seen: dict[str, tuple[str, Trial]] = {}
    for uuid, answers, ratings in groups.values():
        for run in [ratings] if uuid else _split_runs(ratings):
            # Without a uuid, a run is named by its content, so that one sent twice counts once.
            listener = uuid or digest(answers, sorted(rating[1:] for rating in run))[:16]
            listeners[listener] = answers, _trials(listener, run, first_seen)
    return Ratings(
        next(iter(tests.values()), ""),
        tuple(trial for _, trials in listeners.values() for trial in trials),
        {listener: answers for listener, (answers, _) in listeners.items()},
    )


def read_results(path: Path) -> Ratings:
    """Read webMUSHRA's CSV, with or without ``session_uuid``, or pymushra's CSV, JSON or database."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES // 10**6} MB")
        text = unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))  # as a run's names are
        return _ratings(_json_records(text) if text.lstrip().startswith(("[", "{")) else _csv_records(text))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (ValueError, csv.Error, RecursionError) as error:
        raise InputError(f"{path} cannot be analysed: {error}.") from error


def results_text(ratings: Ratings) -> str:
    """Return ratings as the CSV that webMUSHRA writes."""
    questions = list(dict.fromkeys(name for answers in ratings.answers.values() for name in answers))
    rows = (
        (
            ratings.test_id,
            *(ratings.answers.get(trial.listener, {}).get(name) for name in questions),
            *(trial.listener, trial.song, condition, score, trial.time_ms, None),
        )
        for trial in ratings.trials
        for condition, score in trial.scores.items()
    )
    return csv_text(pd.DataFrame(rows, columns=[_TEST, *questions, _UUID, *_TAIL]))
