"""Gathering one test's ratings from its folder and from result files."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from immersiveflow.core.errors import InputError
from listening_test.exchange import read_results
from listening_test.plan import Plan, read_plan
from listening_test.ratings import Ratings, Trial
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


def collect(
    sources: Sequence[Path], skip: Collection[str] = (), rename: Mapping[str, str] | None = None
) -> tuple[Ratings, Plan | None]:
    """The ratings in a test's folder and in result files, and the plan if a folder is among them.

    A trial that is in several sources counts once. Without a plan, trials called ``training``, with or
    without a number, are left out.

    Parameters
    ----------
    skip
        Further trials to leave out, by song.
    rename
        New names for conditions.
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
    if skipped == songs:
        raise InputError("Every trial is training or was skipped.")
    trials = tuple(
        replace(trial, scores={rename.get(name, name): score for name, score in trial.scores.items()})
        for trial in ratings.trials
        if trial.song not in skipped
    )
    notes = (f"Left out as training or on request: {', '.join(sorted(skipped))}.",) if skipped else ()
    return replace(ratings, trials=trials, notes=ratings.notes + notes), plan
