"""Table 2 for reading, and the analysis as CSV tables."""

from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from immersiveflow.core.agreement import Correlation
from immersiveflow.core.markup import isolated
from immersiveflow.core.statistics import ALPHA
from immersiveflow.core.tables import Number, Table, csv_text
from listening_test.analysis import Analysis, Pair, Sample
from listening_test.statistics import Estimate

MISSING = "n/a"
AGREEMENT_FILE = "agreement.csv"
_SPREAD = ["ci_low", "ci_high", "n"]


def number_text(value: float | None, digits: int = 2) -> str:
    """Return a score, a difference or a correlation as tables show it."""
    return MISSING if value is None else f"{value:z.{digits}f}"


def interval_text(estimate: Estimate | Correlation, digits: int = 1) -> str:
    """Return a 95% interval as tables show it."""
    return MISSING if estimate.low is None else f"[{estimate.low:z.{digits}f}, {estimate.high:z.{digits}f}]"


def p_text(p: float | None) -> str:
    """Return a p-value to three figures.

    Examples
    --------
    >>> p_text(0.02), p_text(1.07e-33), p_text(None)
    ('0.0200', '1.07e-33', 'n/a')
    """
    return MISSING if p is None else f"{p:.2e}" if p < 0.001 else f"{p:#.3g}"


def _triangle(systems: Sequence[str], pairs: Iterable[Pair], cell: Callable[[Pair], object]) -> pd.DataFrame:
    """Return a row for each system, with a cell under each system that is ranked below it."""
    cells = {(pair.a, pair.b): cell(pair) for pair in pairs}
    rows = [[cells.get((a, b)) for b in systems[1:]] for a in systems]
    return pd.DataFrame(rows, pd.Index(systems, name="Method"), list(systems[1:]), dtype=object)


def _counts(whole: Sample, kept: Sample) -> str:
    trials = f"{len(kept.trials)} of {len(whole.trials)} trials"
    return f"{trials}, {kept.listeners} of {whole.listeners} listeners"


def _paper_table(analysis: Analysis) -> Table:
    frame = _triangle(analysis.systems, analysis.pairs, lambda pair: Number(p_text(pair.p_paper)))
    means = [Number(number_text(analysis.paper.conditions[name].estimate.mean)) for name in frame.index]
    return Table(
        [_with_scores(frame, {"Score": means})],
        f"Mean scores and p-values of pooled, unpaired t-tests, without trials in which the 3.5 kHz anchor "
        f"beat the reference ({_counts(analysis.collected, analysis.paper)}). These tests treat all ratings "
        f"as independent, and do not decide significance.",
        "As in the paper",
    )


def _screened_table(analysis: Analysis) -> Table:
    frame = _triangle(
        analysis.ranking, analysis.screened_pairs, lambda p: Number(p_text(p.p_holm), p.significant)
    )
    estimates = [analysis.screened.conditions[name].estimate for name in frame.index]
    scores = {
        "Score": [Number(number_text(estimate.mean)) for estimate in estimates],
        "95% interval": [Number(interval_text(estimate)) for estimate in estimates],
    }
    what = (
        "preference, where 50 is as good as the stereo, after"
        if analysis.preference
        else "scores after BS.1534-3"
    )
    return Table(
        [_with_scores(frame, scores)],
        f"Mean {what} post-screening and without click-through trials "
        f"({_counts(analysis.collected, analysis.screened)}), from the highest down, and Holm-corrected "
        f"p-values of a test with listeners and songs as crossed random factors. "
        f"Bold is significant at {ALPHA:g}.",
        "Screened, with listeners and songs as crossed factors",
    )


def _with_scores(triangle: pd.DataFrame, scores: dict[str, list[Number]]) -> pd.DataFrame:
    frame = pd.DataFrame(scores, triangle.index).join(triangle.rename(columns=lambda b: f"vs. {isolated(b)}"))
    return frame.rename(index=isolated)


def table2(analysis: Analysis) -> list[Table]:
    """Return the paper's table and the screened one, each in its own order. A preference test has one."""
    return [*([] if analysis.preference else [_paper_table(analysis)]), _screened_table(analysis)]


def song_table(analysis: Analysis) -> Table:
    """Return each system's mean score on each song."""
    scores = analysis.screened.scores[list(analysis.ranking)].groupby("song")
    means = scores.mean().map(lambda mean: Number(MISSING if pd.isna(mean) else number_text(mean, 1)))
    means.index = pd.Index([f"{isolated(str(song))} ({len(rows)})" for song, rows in scores], name="Song")
    caption = "Mean scores after screening, with the number of listeners in brackets. They are not tested."
    return Table([means.rename(columns=isolated)], caption, "Each song")


def agreement_table(analysis: Analysis) -> Table:
    """Return how each value of the run agrees with the ratings."""
    rows = {
        each.quantity.label + (" (a description)" if each.quantity.higher_is_better is None else ""): [
            Number(number_text(each.within_song.value)),
            Number(interval_text(each.within_song, 2)),
            Number(number_text(each.pooled.value)),
            Number(interval_text(each.pooled, 2)),
            Number(f"{each.n} {each.unit}"),
        ]
        for each in analysis.agreements
    }
    columns = ["Within a song", "95% interval", "Pooled", "Its 95% interval", "Over"]
    return Table(
        [pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("Value")],
        "Spearman's correlations with the mean ratings after screening, signed so that agreement is "
        "positive; a description keeps its sign. Within a song, they show whether a value orders the "
        "systems as listeners did, and pooled, whether it does so across songs too. The intervals need three "
        "songs that do not all give the same figure. They hold for other songs with these systems, not for "
        "other systems.",
        "Agreement with the run's values",
        analysis.agreement_notes,
    )


def _table2_frame(analysis: Analysis, means: pd.DataFrame, screened: pd.DataFrame) -> pd.DataFrame:
    """Return both halves side by side. Each p-value is in the row of whichever its half ranks higher."""
    parts = [
        means.set_index("condition")[["mean"]].rename(columns={"mean": "score"}),
        _triangle(analysis.systems, analysis.pairs, lambda pair: pair.p_paper).add_prefix("p_paper vs. "),
        screened.set_index("condition")[["mean", "ci_low", "ci_high"]].rename(
            columns={"mean": "screened_score"}
        ),
        _triangle(analysis.ranking, analysis.screened_pairs, lambda pair: pair.p_holm).add_prefix(
            "p_holm vs. "
        ),
    ]
    return pd.concat(parts, axis=1).loc[list(analysis.systems)].reset_index(names="method")


def _spread(estimate: Estimate) -> tuple[float | None, ...]:
    return estimate.mean, estimate.low, estimate.high, estimate.n


def csv_files(analysis: Analysis) -> dict[str, str]:
    """Return the text of each CSV table, under its file name."""
    means = pd.DataFrame(
        [(c.name, *_spread(c.estimate)) for c in analysis.conditions(analysis.paper)],
        columns=["condition", "mean", *_SPREAD],
    )
    screened = pd.DataFrame(
        [(c.name, *_spread(c.estimate), *c.quartiles) for c in analysis.conditions(analysis.screened)],
        columns=[*means.columns, "q1", "median", "q3"],
    )
    frames = {
        "table2.csv": _table2_frame(analysis, means, screened),
        "means.csv": means,
        "pairs.csv": pd.DataFrame(
            [(p.a, p.b, p.difference, p.p_paper, p.p_holm) for p in analysis.pairs],
            columns=["a", "b", "difference", "p_paper", "p_holm"],
        ),
        "screened_means.csv": screened,
        "screened_pairs.csv": pd.DataFrame(
            [
                (p.a, p.b, *_spread(p.screened), p.effect_size, p.screened.p, p.p_holm)
                for p in analysis.screened_pairs
            ],
            columns=["a", "b", "difference", *_SPREAD, "effect_size", "p_crossed", "p_holm"],
        ),
        "listeners.csv": pd.DataFrame(
            {
                "listener": verdict.listener,
                "trials": verdict.trials,
                "click_throughs": verdict.click_throughs,
                **{rule.column: share.broken for rule, share in verdict.shares.items()},
                "excluded": "; ".join(verdict.reasons),
                "number": number,
            }
            for number, verdict in enumerate(analysis.verdicts, 1)
        ),
    }
    if analysis.agreements:
        frames[AGREEMENT_FILE] = pd.DataFrame(
            [(a.quantity.name, a.pooled.value, a.within_song.value, a.n) for a in analysis.agreements],
            columns=["metric", "pooled", "within_song", "n"],
        )
    return {name: csv_text(frame) for name, frame in frames.items()}
