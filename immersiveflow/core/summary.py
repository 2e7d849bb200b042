"""From the scores of clips to the cells of Table 1, their intervals, and comparisons between systems."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

from immersiveflow.core.metric import Quantity, Status
from immersiveflow.core.results import MEAN, Comparison, Results, Score, Summary
from immersiveflow.core.statistics import Jackknife, holm


def summarise(scores: Sequence[Score]) -> tuple[Summary, ...]:
    """Means over clips, in the order in which cells first appear, as yet without intervals.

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
    by_song: dict[str, list[float]] = defaultdict(list)
    for score in counted:
        if score.value is not None:
            by_song[score.song].append(score.value)
    kinds = {score.status for score in counted or scores}
    status: Status = kinds.pop() if len(kinds) == 1 else "ok" if by_song else "failed"
    mean = Jackknife.of_mean(by_song) if by_song else None
    return Summary(
        *(
            system,
            metric,
            channel,
            mean.value if mean else None,
            None,
            None,
            sum(map(len, by_song.values())),
            status,
        ),
        silent_references=statuses.count("silent_reference"),
        silent_outputs=statuses.count("silent_output"),
        without=dict(mean.without) if mean else {},
    )


def _jackknife(cell: Summary) -> Jackknife:
    assert cell.value is not None
    return Jackknife(cell.value, cell.without)


def _with_interval(cell: Summary, quantity: Quantity) -> Summary:
    """A cell with its 95% interval, cut to the quantity's range; unchanged if it cannot have one."""
    interval = None if cell.value is None else _jackknife(cell).interval()
    if interval is None:
        return cell
    low = interval[0] if quantity.lowest is None else max(interval[0], quantity.lowest)
    high = interval[1] if quantity.highest is None else min(interval[1], quantity.highest)
    return replace(cell, ci_low=low, ci_high=high)


def _over_speakers(summary: Sequence[Summary], quantity: Quantity) -> Iterator[Summary]:
    """Each system's mean of one quantity over its loudspeakers, less the LFE, which no system is given."""
    rows: dict[str, list[Summary]] = defaultdict(list)
    for cell in summary:
        if cell.metric == quantity.name and cell.value is not None and cell.channel not in ("LFE", "all"):
            rows[cell.system].append(cell)
    for system, cells in rows.items():
        mean = Jackknife.of_sum([(1 / len(cells), _jackknife(cell)) for cell in cells])
        status = cells[0].status if len({cell.status for cell in cells}) == 1 else "ok"
        whole = Summary(
            system, quantity.name, MEAN, mean.value, None, None, max(cell.n for cell in cells), status
        )
        yield _with_interval(replace(whole, without=dict(mean.without)), quantity)


def _compare(cells: Sequence[Summary], quantity: Quantity, systems: Sequence[str]) -> Iterator[Comparison]:
    """Paired tests of one quantity, Holm-corrected over every pair of systems on every channel given."""
    columns: dict[str, list[Summary]] = defaultdict(list)
    for cell in cells:
        if cell.metric == quantity.name and cell.system in systems and cell.value is not None:
            columns[cell.channel].append(cell)
    pairs = [pair for column in columns.values() for pair in combinations(column, 2)]
    differences = [Jackknife.of_sum([(1, _jackknife(a)), (-1, _jackknife(b))]) for a, b in pairs]
    inferences = [difference.infer() or (None, None, None) for difference in differences]
    corrected = holm([p for _, _, p in inferences])
    for (a, b), difference, (low, high, p), p_holm in zip(
        pairs, differences, inferences, corrected, strict=True
    ):
        yield Comparison(quantity.name, a.channel, a.system, b.system, difference.value, low, high, p, p_holm)


def conclude(results: Results) -> Results:
    """Results with intervals, means over the speakers, and comparisons, all from their summary."""
    quantities = {quantity.name: quantity for quantity in results.quantities}
    ranked = [quantity for quantity in results.quantities if quantity.higher_is_better is not None]
    overall = tuple(cell for quantity in ranked for cell in _over_speakers(results.summary, quantity))
    families = product(ranked, (results.summary, overall))
    return replace(
        results,
        summary=tuple(_with_interval(cell, quantities[cell.metric]) for cell in results.summary),
        overall=overall,
        comparisons=tuple(
            test for quantity, cells in families for test in _compare(cells, quantity, results.ranked)
        ),
    )
