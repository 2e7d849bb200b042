"""Did my change help? Two runs, compared song by song."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.execution import Listener
from benchmarks.output_folder import require_writable, turn_in, write_files
from benchmarks.run.signature import PROTOCOL
from benchmarks.runfolder import load_results
from immersiveflow.core import tables
from immersiveflow.core.errors import InputError
from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import FILE_NAME, MEAN, Comparison, Results, Score, Summary, frame_of
from immersiveflow.core.statistics import ALPHA, ENOUGH_SONGS, MIN_SONGS
from immersiveflow.core.summary import over_speakers, paired_tests, summarise

_CAPTION = (
    "Run A less run B, with 95% intervals over songs. Values of each speaker are averaged, less the LFE."
)


@dataclass(frozen=True, repr=False, eq=False)
class RunComparison:
    """How two runs differ. Every difference is the system ``a`` of the first run less ``b`` of the second.

    Attributes
    ----------
    notes
        What was compared, and what was left out and why.
    """

    comparisons: tuple[Comparison, ...]
    quantities: tuple[Quantity, ...]
    notes: tuple[str, ...]
    _songs: pd.DataFrame

    def to_frame(self, table: str = "comparisons") -> pd.DataFrame:
        """Return the ``comparisons``, with intervals and tests, or the differences of the ``songs``."""
        if table not in ("comparisons", "songs"):
            raise InputError(f"There is no table {table!r}. Choose from comparisons, songs.")
        return self._songs.copy() if table == "songs" else frame_of(self.comparisons, table)

    def _headline(self) -> pd.DataFrame:
        quantities = {quantity.name: quantity for quantity in self.quantities}
        rows = {
            (test.a if test.a == test.b else f"{test.a} against {test.b}", quantities[test.metric].label): {
                "Difference": f"{test.difference:+z.3f}",
                "Interval": "" if test.p is None else f"{test.ci_low:+z.3f} to {test.ci_high:+z.3f}",
                "p": "" if test.p_holm is None else f"{test.p_holm:.2g}",
                "Verdict": _verdict(test, quantities[test.metric]),
            }
            for test in self.comparisons
            if test.channel in (MEAN, "all")
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["System", "Value"])

    def to_markdown(self) -> str:
        """Return the differences of the whole scene and over the speakers, with the notes."""
        return tables.markdown(tables.Table([self._headline()], _CAPTION, notes=self.notes))

    def __repr__(self) -> str:
        return "\n".join([_CAPTION, "", self._headline().to_string(), "", *self.notes])

    def _repr_html_(self) -> str:
        notes = (f"<p>{html.escape(note)}</p>" for note in (_CAPTION, *self.notes))
        return "".join([self._headline().to_html(), *notes])


def _verdict(test: Comparison, quantity: Quantity) -> str:
    if test.p_holm is None:
        return "not tested"
    if test.p_holm >= ALPHA:
        return "no clear difference"
    if not quantity.ranks:
        return "higher in A" if test.difference > 0 else "higher in B"
    return "A is better" if (test.difference > 0) == quantity.higher_is_better else "B is better"


def _require_same_protocol(a: Results, b: Results) -> None:
    if a.has_references != b.has_references:
        raise InputError("The runs cannot be compared: one is on references, and the other on stereo songs.")
    if a.layout != b.layout:
        raise InputError(f"The runs cannot be compared: A is scored in {a.layout}, and B in {b.layout}.")
    for line in PROTOCOL:
        if (ours := a.signature.get(line)) != (theirs := b.signature.get(line)):
            raise InputError(
                f"The runs cannot be compared: the {line} of A is {ours!r}, and of B {theirs!r}."
            )


def _shared_songs(a: Results, b: Results) -> dict[str, str]:
    """Return the name in B of each song of A that has the same samples in both, whatever it is called."""
    in_b = {song.digest: song.name for song in reversed(b.songs)}
    shared = {song.name: in_b.pop(song.digest) for song in a.songs if song.digest in in_b}
    if not shared:
        same_names = {song.name for song in a.songs} & {song.name for song in b.songs}
        hint = " Songs of the same name hold other audio, as after another `bench mix`." if same_names else ""
        raise InputError(f"The runs cannot be compared: they have no song in common.{hint}")
    return shared


def _pairs(a: Results, b: Results) -> list[tuple[str, str]]:
    """Pair systems of the same name, and then each that only A has with each that only B has."""
    ours, theirs = a.ranked_with_output, b.ranked_with_output
    only_a, only_b = [s for s in ours if s not in theirs], [s for s in theirs if s not in ours]
    if not (pairs := [*((s, s) for s in ours if s in theirs), *product(only_a, only_b)]):
        raise InputError(f"The runs cannot be compared: no system gave any output in {'B' if ours else 'A'}.")
    return pairs


def _recipe(run: Results, quantity: str) -> str | None:
    """Return the fingerprint of the metric that gave a quantity; None if it did not run."""
    metric = next((q.metric for q in run.quantities if q.name == quantity), None)
    if metric == "":  # format 1 did not say
        metric = next((m for m in run.settings["metrics"] if quantity.startswith(m)), "spatial")
    return run.signature.get(f"metric {metric}")


def _obstacle(quantity: Quantity, a: Results, b: Results, same_songs: bool) -> str:
    ours, theirs = _recipe(a, quantity.name), _recipe(b, quantity.name)
    if ours is None or theirs is None:
        return "only one run measured it"
    if ours != theirs:
        return f"the runs computed it differently, as {ours!r} and as {theirs!r}. Repeat the older run"
    if not same_songs and any(s.clip is None for s in a.scores if s.metric == quantity.name):
        return "it is one value for a whole set, and the runs' sets of songs differ"
    return ""


def _side(run: Results, system: str, side: str, names: Mapping[str, str]) -> Iterator[Score]:
    """Yield a system's scores of the songs in ``names``, under their new names and as the system ``side``."""
    for score in run.scores:
        if score.system == system and score.song in names and score.clip is not None:
            yield replace(score, system=side, song=names[score.song])


def _set_cells(run: Results, system: str, side: str, names: Mapping[str, str]) -> Iterator[Summary]:
    of_sets = {score.metric for score in run.scores if score.clip is None}
    for cell in run.summary:
        if cell.system == system and cell.metric in of_sets and cell.status != "saturated":
            without = {names.get(song, song): value for song, value in cell.without.items()}
            yield replace(cell, system=side, without=without)


def _by_song(scores: list[Score]) -> pd.DataFrame:
    """Return each song's mean in A and in B, over the clips that both have."""
    frame = frame_of((score for score in scores if score.status != "silent_reference"), "scores")
    clips = frame.set_index(["metric", "channel", "song", "clip", "system"]).value.unstack()
    means = clips.reindex(columns=["A", "B"]).dropna().groupby(["metric", "channel", "song"]).mean()
    return pd.DataFrame(
        {"value_a": means.A, "value_b": means.B, "difference": means.A - means.B}
    ).reset_index()


def _compared(a: Results, b: Results) -> RunComparison:
    _require_same_protocol(a, b)
    shared, pairs = _shared_songs(a, b), _pairs(a, b)
    names = {"A": {name: name for name in shared}, "B": {theirs: ours for ours, theirs in shared.items()}}
    sets = [{song.digest for song in run.songs if song.compared} for run in (a, b)]
    every = {quantity.name: quantity for quantity in (*a.quantities, *b.quantities)}
    obstacles = {name: _obstacle(quantity, a, b, sets[0] == sets[1]) for name, quantity in every.items()}
    quantities = tuple(every[name] for name, obstacle in obstacles.items() if not obstacle)
    left_out = [
        f"Left out: {', '.join(name for name in every if obstacles[name] == obstacle)}; {obstacle}."
        for obstacle in dict.fromkeys(filter(None, obstacles.values()))
    ]
    tests, songs = [], []
    for ours, theirs in pairs:
        sides = [(a, ours, "A", names["A"]), (b, theirs, "B", names["B"])]
        scores = [score for side in sides for score in _side(*side) if not obstacles[score.metric]]
        cells = [*summarise(scores), *(cell for side in sides for cell in _set_cells(*side))]
        for quantity in quantities:
            means = list(over_speakers(cells, quantity)) if quantity.higher_is_better is not None else []
            for family in (cells, means):
                found = paired_tests(family, quantity.name, [("A", "B")])
                tests += [replace(test, a=ours, b=theirs) for test in found]
        songs.append(_by_song(scores).assign(a=ours, b=theirs))
    if not tests:
        raise InputError(" ".join(["The runs cannot be compared: they have no value in common.", *left_out]))
    by_song = pd.concat(songs)[["metric", "channel", "song", "a", "b", "value_a", "value_b", "difference"]]
    notes = (*_notes(a, b, pairs, by_song.song.nunique() or len(shared)), *left_out)
    return RunComparison(tuple(tests), quantities, notes, by_song.reset_index(drop=True))


def _notes(a: Results, b: Results, pairs: list[tuple[str, str]], songs: int) -> Iterator[str]:
    yield (
        f"Paired over {songs} song(s), of {len(a.songs)} in A ({a.signature_id}) and {len(b.songs)} in B "
        f"({b.signature_id}). p is Holm-corrected over the speakers of one value, and not across values."
    )
    if songs < MIN_SONGS:
        yield f"Intervals and tests need {MIN_SONGS} songs."
    elif songs < ENOUGH_SONGS:
        yield f"{songs} songs are too few for firm intervals and tests: use {ENOUGH_SONGS} or more."
    for side, run, paired in zip("AB", (a, b), zip(*pairs, strict=True), strict=True):
        if alone := [system for system in run.ranked if system not in paired]:
            yield f"Left out, for want of a counterpart or of any output: {', '.join(alone)} of {side}."
    if a.signature.get("bench") != b.signature.get("bench"):
        yield "The runs come from different releases of the bench or of its libraries."


def compare(
    a: Results | Path | str,
    b: Results | Path | str,
    out: Path | str | None = None,
    *,
    listener: Listener | None = None,
) -> RunComparison:
    """Compare two runs, paired over the songs that both have.

    Songs are matched by their samples. Systems of the same name are compared with each other, and then each
    that only the first run has with each that only the second has.

    Parameters
    ----------
    a, b
        Results, or run folders. Differences are ``a`` less ``b``.
    out
        A folder for ``comparisons.csv``, ``songs.csv`` and ``comparison.md``.
    listener
        Is told if files in ``out`` were moved to make room.

    Raises
    ------
    InputError
        With the reason, if the runs differ in layout or protocol, or share no song or no metric.

    Examples
    --------
    >>> from benchmarks import evaluate
    >>> from benchmarks.channels import write_identification
    >>> _ = write_identification("refs/tones.wav")
    >>> before, after = (evaluate("refs", name, "spatial", workers=1) for name in ("stereo", "passive"))
    >>> compare(after, before).to_frame().loc[0, ["metric", "channel", "a", "b"]].tolist()
    ['energy_error_db', 'L', 'passive', 'stereo']
    """
    if out is not None:
        require_writable(out := Path(out))
        if (out / FILE_NAME).exists():
            raise InputError(
                f"{out} holds a run, which has a comparisons.csv of its own. Choose another --out."
            )
    found = _compared(*(run if isinstance(run, Results) else load_results(run) for run in (a, b)))
    if out is not None:
        texts = {f"{table}.csv": tables.csv_text(found.to_frame(table)) for table in ("comparisons", "songs")}
        files = {
            name: text.encode() for name, text in (texts | {"comparison.md": found.to_markdown()}).items()
        }
        with turn_in(out):
            if earlier := write_files(out, files):
                (listener or Listener()).notice(f"{out} held other files of these names; see {earlier}.")
    return found
