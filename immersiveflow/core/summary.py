"""From the scores of clips to the cells of Table 1, their intervals, and comparisons between systems."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

from immersiveflow.core.metric import Quantity, Status
from immersiveflow.core.results import MEAN, Comparison, Results, Score, Summary
from immersiveflow.core.statistics import Jackknife, holm

_LEFT_OUT = ("silent_reference", "undefined")


def summarise(scores: Sequence[Score]) -> tuple[Summary, ...]:
    """Return the means over clips, in the order in which their cells first appear, without intervals.

    Systems are only ever compared on the same clips, so a clip on which any system failed is left out for
    all. A system with no value at all for a quantity is a hole in the table, and costs the others nothing.

    Examples
    --------
    >>> [cell] = summarise([Score("mine", "visqol", "L", "song", n, 3.0 + n, "ok") for n in (0, 1)])
    >>> cell.value, cell.n
    (3.5, 2)
    """
    present = {(score.metric, score.system) for score in scores if score.value is not None}
    lacking = {
        (score.metric, score.song, score.clip)
        for score in scores
        if score.value is None and score.status not in _LEFT_OUT and (score.metric, score.system) in present
    }
    cells: dict[tuple[str, str, str], list[Score]] = defaultdict(list)
    for score in scores:
        cell = cells[score.system, score.metric, score.channel]
        if (score.metric, score.song, score.clip) not in lacking:
            cell.append(score)
    # A system that lost all its clips to the failures of others has not failed itself.
    holes: dict[tuple[str, str], Status] = {
        (score.metric, score.system): score.status
        for score in scores
        if score.status in ("failed", "not_run")
    }
    return tuple(
        _cell(system, metric, channel, cell)
        if cell
        else Summary(system, metric, channel, None, None, None, 0, holes.get((metric, system), "left_out"))
        for (system, metric, channel), cell in cells.items()
    )


def _cell(system: str, metric: str, channel: str, scores: Sequence[Score]) -> Summary:
    statuses = [score.status for score in scores]
    counted = [score for score in scores if score.status not in _LEFT_OUT]
    by_song: dict[str, list[float]] = defaultdict(list)
    for score in counted:
        if score.value is not None:
            by_song[score.song].append(score.value)
    kinds = {score.status for score in counted} or set(statuses[:1])
    status: Status = kinds.pop() if len(kinds) == 1 else "ok" if by_song else "failed"
    mean = Jackknife.of_mean(by_song) if by_song else None
    return Summary(
        system,
        metric,
        channel,
        value=mean.value if mean else None,
        ci_low=None,
        ci_high=None,
        n=sum(map(len, by_song.values())),
        status=status,
        silent_references=statuses.count("silent_reference"),
        silent_outputs=statuses.count("silent_output"),
        without=dict(mean.without) if mean else {},
    )


def _jackknife(cell: Summary) -> Jackknife:
    assert cell.value is not None
    return Jackknife(cell.value, cell.without)


def _with_interval(cell: Summary, quantity: Quantity) -> Summary:
    """Add a cell's 95% interval, cut to the quantity's range, if it can have one."""
    interval = None if cell.value is None else _jackknife(cell).interval()
    if interval is None:
        return cell
    low = interval[0] if quantity.lowest is None else max(interval[0], quantity.lowest)
    high = (
        interval[1] if quantity.highest is None else min(interval[1], max(quantity.highest, cell.value or 0))
    )
    return replace(cell, ci_low=low, ci_high=high)


def over_speakers(summary: Iterable[Summary], quantity: Quantity) -> Iterator[Summary]:
    """Yield each system's mean of a quantity over its speakers, less the LFE, which no system is given."""
    rows: dict[str, list[Summary]] = defaultdict(list)
    for cell in summary:
        if cell.metric == quantity.name and cell.value is not None and cell.channel not in ("LFE", "all"):
            rows[cell.system].append(cell)
    for system, cells in rows.items():
        mean = Jackknife.of_sum([(1 / len(cells), _jackknife(cell)) for cell in cells])
        status = cells[0].status if len({cell.status for cell in cells}) == 1 else "ok"
        clips = max(cell.n for cell in cells)
        whole = Summary(system, quantity.name, MEAN, mean.value, None, None, clips, status)
        yield _with_interval(replace(whole, without=dict(mean.without)), quantity)


def paired_tests(
    cells: Iterable[Summary], metric: str, pairs: Sequence[tuple[str, str]]
) -> Iterator[Comparison]:
    """Test pairs of systems on every channel of one quantity, with Holm's correction over all of these.

    Parameters
    ----------
    cells
        Means over the same clips. Those of other quantities, and those without a value, are passed over.
    pairs
        The names of two systems each. A difference is the first one's value less the second one's.
    """
    found = {
        (c.system, c.channel): _jackknife(c) for c in cells if c.metric == metric and c.value is not None
    }
    differences = {
        (channel, a, b): Jackknife.of_sum([(1, found[a, channel]), (-1, found[b, channel])])
        for channel, (a, b) in product(dict.fromkeys(channel for _, channel in found), pairs)
        if (a, channel) in found and (b, channel) in found
    }
    inferences = {key: difference.infer() or (None, None, None) for key, difference in differences.items()}
    corrected = holm([p for _, _, p in inferences.values()])
    for (key, (low, high, p)), p_holm in zip(inferences.items(), corrected, strict=True):
        yield Comparison(metric, *key, differences[key].value, low, high, p, p_holm)


def conclude(results: Results) -> Results:
    """Add intervals, means over the speakers and paired tests to results, all from their summary."""
    quantities = {quantity.name: quantity for quantity in results.quantities}
    directed = [quantity for quantity in results.quantities if quantity.higher_is_better is not None]
    overall = tuple(cell for quantity in directed for cell in over_speakers(results.summary, quantity))
    pairs = (
        list(combinations(results.ranked, 2))
        if results.baseline is None
        else [(system, results.baseline) for system in results.ranked if system != results.baseline]
    )
    families = product((quantity for quantity in directed if quantity.ranks), (results.summary, overall))
    return replace(
        results,
        summary=tuple(_with_interval(cell, quantities[cell.metric]) for cell in results.summary),
        overall=overall,
        comparisons=tuple(test for q, cells in families for test in paired_tests(cells, q.name, pairs)),
    )
