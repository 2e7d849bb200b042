"""The experimenter's view of a test: who has come, and how far each listener is."""

from pathlib import Path

import pandas as pd

from listening_test.plan import read_plan
from listening_test.store import Progress, Store


def _stage(progress: Progress, total: int) -> str:
    if progress.trials >= total:
        return "finished"
    if progress.trials:
        return "under way"
    return "trained, no trial yet" if progress.trained else "arrived, not trained yet"


def status(folder: Path | str) -> pd.DataFrame:
    """Return a row for everyone who has joined a test, in the order of their arrival.

    Parameters
    ----------
    folder
        The test's folder. It may be served meanwhile.

    Returns
    -------
    pandas.DataFrame
        With the columns ``code``, ``trials`` (those saved), ``of``, ``stage``, ``last_saved`` (a time in
        UTC) and ``listener``, which is the name in the results.
    """
    plan = read_plan(Path(folder))
    rows = []
    for each in Store(Path(folder), plan.id).listeners():
        total = len(plan.items) if each.seat is None else plan.trials_per_listener  # webMUSHRA plays all
        rows.append((each.code, each.trials, total, _stage(each, total), each.last_saved, each.listener))
    return pd.DataFrame(rows, columns=["code", "trials", "of", "stage", "last_saved", "listener"])
