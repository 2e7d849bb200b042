"""Where each instrument went, arranged for drawing."""

from typing import TYPE_CHECKING

from immersiveflow.core.layout import GROUPS
from immersiveflow.core.results import CEILING, Results

if TYPE_CHECKING:
    import pandas as pd


def stem_shares(results: Results) -> dict[str, "pd.DataFrame"]:
    """Return, for each kind of stem, its shares by system (rows) and group of speakers (columns).

    The reference comes first, then the ceiling, then the systems in the run's order.
    """
    order = list(dict.fromkeys(["reference", CEILING, *results.systems]))
    frames = {}
    for role, shares in results.to_frame("stems").groupby("role", sort=False) if results.stems else ():
        table = shares.pivot(index="system", columns="group", values="share").fillna(0)
        rows, columns = [name for name in order if name in table.index], [g for g in GROUPS if g in table]
        frames[str(role).replace("_", " ").replace("-", " ").capitalize()] = table.loc[rows, columns]
    return frames
