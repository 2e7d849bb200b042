"""Gathering one test's ratings from its folder and from result files."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from immersiveflow.core.errors import InputError
from immersiveflow.core.markup import isolated
from listening_test.exchange import read_results
from listening_test.plan import Plan, read_plan
from listening_test.ratings import Ratings, Trial, code_key
from listening_test.store import Store
from listening_test.webmushra import unblinded

_TRAINING = re.compile(r"training[\W_]*[0-9]*", re.IGNORECASE)
_KEY = re.compile(r"c[0-9a-f]{12}")


def _merged(parts: Sequence[Ratings]) -> Ratings:
    if len({part.test_id.casefold() for part in parts}) > 1:
        raise InputError(f"These are different tests: {', '.join(repr(part.test_id) for part in parts)}.")
    trials: dict[tuple[str, str], Trial] = {}
    for trial in (trial for part in parts for trial in part.trials):
        if trials.setdefault((trial.listener, trial.song), trial) != trial:
            raise InputError(f"The listener {trial.listener} has two different ratings of {trial.song!r}.")
    answers = {listener: given for part in parts for listener, given in part.answers.items()}
    return Ratings(parts[0].test_id, tuple(trials.values()), answers, sum((p.notes for p in parts), ()))


def _require_known(option: str, names: Collection[str], known: Collection[str]) -> None:
    if unknown := sorted(set(names) - set(known)):
        raise InputError(f"{option} names {unknown[0]!r}, but there are only {', '.join(sorted(known))}.")


def _excluded(ratings: Ratings, codes: Collection[str]) -> set[str]:
    """Return the listeners who have these codes, or these names in the results."""
    listeners, found = {*ratings.answers, *(trial.listener for trial in ratings.trials)}, set()
    for code in codes:
        named = {each for each in listeners if code == each or code_key(code) == code_key(ratings.code(each))}
        if not named:
            raise InputError(
                f"--exclude names {code!r}, but no listener has that code. See bench listen status, or the "
                f"columns listener and session_uuid of a result file."
            )
        found |= named
    return found


def collect(
    sources: Sequence[Path],
    skip: Collection[str] = (),
    rename: Mapping[str, str] | None = None,
    exclude: Collection[str] = (),
) -> tuple[Ratings, Plan | None]:
    """Return the ratings in a test's folder and in result files, and the plan if a folder is among them.

    A trial that is in several sources counts once. Without a plan, trials called ``training``, with or
    without a number, are left out.

    Parameters
    ----------
    sources
        At most one test's folder, and any result files of the same test.
    skip
        Further trials to leave out, by song.
    rename
        New names for conditions.
    exclude
        Listeners to leave out, by their code or their ``session_uuid``.
    """
    folders = [source for source in sources if source.is_dir()]
    if len(folders) > 1 or not sources:
        raise InputError("Give one test's folder, result files, or both.")
    plan = read_plan(folders[0]) if folders else None
    parts = [read_results(source) for source in sources if source not in folders]
    if plan:
        parts = [Store(folders[0], plan.id).ratings(), *(unblinded(part, plan) for part in parts)]
    ratings = _merged(parts)
    if not ratings.trials:
        raise InputError(" ".join([f"There are no ratings in {sources[0]} yet.", *ratings.notes]))
    songs = {trial.song for trial in ratings.trials}
    conditions = {name for trial in ratings.trials for name in trial.scores}
    if any(map(_KEY.fullmatch, conditions)):
        raise InputError(
            "The conditions are blinded. Give the test's folder too: bench listen analyze DIR CSV --out OUT."
        )

    rename = rename or {}
    _require_known("--skip", skip, songs)
    _require_known("--rename", rename, conditions)
    if len({rename.get(name, name) for name in conditions}) < len(conditions):
        raise InputError("--rename gives two conditions the same name.")
    skipped = {*skip, *([] if plan else filter(_TRAINING.fullmatch, songs))}
    excluded = _excluded(ratings, exclude)
    trials: list[Trial] = []
    left_out: list[Trial] = []
    for trial in ratings.trials:
        renamed = replace(trial, scores={rename.get(name, name): s for name, s in trial.scores.items()})
        (left_out if trial.song in skipped or trial.listener in excluded else trials).append(renamed)
    if not trials:
        raise InputError("Every trial is training, or was left out by --skip or --exclude.")
    notes = list(ratings.notes)
    if skipped:
        notes.append(f"Left out as training or on request: {', '.join(map(isolated, sorted(skipped)))}.")
    if excluded:
        notes.append(f"Listeners whom the experimenter left out: {len(excluded)}.")
    answers = {listener: given for listener, given in ratings.answers.items() if listener not in excluded}
    return Ratings(ratings.test_id, tuple(trials), answers, tuple(notes), tuple(left_out)), plan
