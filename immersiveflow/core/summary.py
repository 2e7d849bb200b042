"""From the scores of clips to the cells of Table 1."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from immersiveflow.core.metric import Status
from immersiveflow.core.results import Score, Summary


def summarise(scores: Sequence[Score]) -> tuple[Summary, ...]:
    """Means over clips, in the order in which cells first appear.

    Systems are only ever compared on the same clips: one that any system lacks is left out for all.
    A system with no value at all for a quantity is a hole in the table, and takes nothing from the others.
    """
    present = {(score.metric, score.system) for score in scores if score.value is not None}
    lacking = {
        (s.metric, s.song, s.clip) for s in scores if s.value is None and (s.metric, s.system) in present
    }
    cells: dict[tuple[str, str, str], list[Score]] = defaultdict(list)
    for score in scores:
        cell = cells[score.system, score.metric, score.channel]
        if (score.metric, score.song, score.clip) not in lacking:
            cell.append(score)
    return tuple(_cell(*key, cell) for key, cell in cells.items())


def _cell(system: str, metric: str, channel: str, scores: Sequence[Score]) -> Summary:
    statuses = [score.status for score in scores]
    counted = [score for score in scores if score.status != "silent_reference"]
    values = [score.value for score in counted if score.value is not None]
    kinds = {score.status for score in counted or scores}
    status: Status = kinds.pop() if len(kinds) == 1 else "ok" if values else "failed"
    return Summary(
        *(system, metric, channel, fmean(values) if values else None, None, None, len(values), status),
        silent_references=statuses.count("silent_reference"),
        silent_outputs=statuses.count("silent_output"),
    )
