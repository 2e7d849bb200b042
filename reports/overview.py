"""The first screen before any format: three questions, and each system's answer between floor and ceiling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from immersiveflow.core.markup import isolated
from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import CEILING, FLOOR, IDLE, Results, frame_of
from immersiveflow.core.summary import conclude, summarise
from reports.notes import counted
from reports.table1 import Cell, Judge, past_limit, title
from reports.verdicts import STEREO, listed, short_label, verdicts

#: The values by which the first screen may name a winner. Balance error is shown but names none, because
#: a fixed setting that ignores the music can match any average balance.
FIRST_SCREEN = ("placement", "visqol", "pam")
#: What the systems that give the scale stand for.
ROLES = {CEILING: "ceiling", FLOOR: "floor", IDLE: "no upmix", STEREO: "no upmix"}
_PLACE = {"Does it place sounds as the engineer did?": ("placement", "balance_error")}
_SPREAD = {"How much does it send around the listener?": ("surround_share", "height_share")}
_CLEAN_AND_FOLDS = {
    "Does it sound clean?": ("visqol", "pam"),
    "Does it fold back to the stereo?": ("downmix_snr_db", "fold_down_colouration_db", "lfe_leak_percent"),
}
_MEANINGS = {
    "placement": "Placement is 1 if the same sounds leave the front at the same moments as in the reference, "
    "and 0 if there is no likeness. No listener has checked it.",
    "visqol": "ViSQOL is each speaker's likeness to the reference's, from 1 to 4.73, whatever its level.",
    "pam": "PAM is a model's guess at each speaker's quality, from 0 to 1.",
    "downmix_snr_db": "Downmix SNR compares the fold-down's waveform with the input's, up to 120 dB. "
    "A fail means that the two differ, which need not be audible.",
    "surround_share": "The surround share is the power outside L, C, R and the LFE. More is not better.",
}


@dataclass(frozen=True)
class Answer:
    """One question, the quantities that answer it, and what they say. The first quantity is drawn."""

    question: str
    quantities: list[Quantity]
    sentences: list[str]

    @property
    def meaning(self) -> str:
        """How to read the first quantity, if that is known."""
        return _MEANINGS.get(self.quantities[0].name, "")


def limit_text(quantity: Quantity) -> str:
    """Return what a check asks for.

    Examples
    --------
    >>> limit_text(Quantity("snr", "SNR, dB", True, limit=40))
    'at least 40 dB'
    """
    unit = quantity.label.removeprefix(short_label(quantity)).removeprefix(",").replace(" %", "%")
    return f"{'at most' if quantity.higher_is_better is False else 'at least'} {quantity.limit:g}{unit}"


class Overview:
    """What a run says about each system, with one value for each quantity.

    That value is of the whole scene, or the mean over the speakers less the LFE.
    """

    def __init__(self, results: Results) -> None:
        self.results, self.judge = results, Judge(results)
        self.verdicts = verdicts(self.judge)
        self.upmixers = [name for name in self.judge.systems if name in results.ranked and name != STEREO]
        #: The measured quantities that have one value for a system.
        self.quantities = [
            q for q in self.judge.measured.values() if q.of_scene or q.higher_is_better is not None
        ]

    @cached_property
    def answers(self) -> list[Answer]:
        """The questions that were measured. Failing all three, the run's first values stand in."""
        measured = {quantity.name: quantity for quantity in self.quantities}
        questions = (_PLACE if self.results.has_references else _SPREAD) | _CLEAN_AND_FOLDS
        found = (
            (question, [measured[name] for name in names if name in measured])
            for question, names in questions.items()
        )
        answers = [Answer(question, some, self._sentences(some)) for question, some in found if some]
        return answers or self.other_answers(self.quantities[:3])

    @property
    def shown(self) -> list[Quantity]:
        """The quantities of the first screen."""
        return [quantity for answer in self.answers for quantity in answer.quantities]

    @property
    def rest(self) -> list[Quantity]:
        """The quantities on which the first screen concludes nothing."""
        return [q for q in self.quantities if q not in self.shown or q.name == "balance_error"]

    def other_answers(self, quantities: Sequence[Quantity]) -> list[Answer]:
        """Return an answer for each of some quantities, under its label."""
        return [Answer(title(q), [q], [text] if (text := self.sentence(q)) else []) for q in quantities]

    def _sentences(self, quantities: Sequence[Quantity]) -> list[str]:
        speaking = (quantity for quantity in quantities if quantity.name != "balance_error")
        return list(filter(None, map(self.sentence, speaking)))

    def sentence(self, quantity: Quantity) -> str:
        """Return a quantity's verdict, or who fails its check; nothing for a description."""
        if quantity.limit is None:
            return self.verdicts[quantity.name].sentence if quantity.name in self.verdicts else ""
        tried = [name for name in self.upmixers if self.outcome(quantity, name)]
        failures = {name: self._failures(quantity, name) for name in tried}
        check = f"{short_label(quantity)} must be {limit_text(quantity)}"
        if not any(failures.values()):
            return f"{check}: {'every upmixer' if tried[1:] else listed(tried)} passes." if tried else ""
        always = [name for name, songs in failures.items() if songs and all(songs)]
        parts = [f"{listed(always)} fail{'s' * (not always[1:])}"] if always else []
        parts += [
            f"{isolated(name)} fails in {sum(songs)} of {counted(len(songs), 'song')}"
            for name, songs in failures.items()
            if any(songs) and not all(songs)
        ]
        return f"{check}: {'; '.join(parts)}."

    def _failures(self, quantity: Quantity, system: str) -> list[bool]:
        """Return for each song whether it fails a check; an empty list if none does."""
        songs = self.by_song(quantity)
        values = songs[system].dropna() if system in songs else [self.cell(quantity, system).summary.value]
        failures = [past_limit(quantity, value) for value in values]
        return failures if any(failures) else []

    def outcome(self, quantity: Quantity, system: str) -> str:
        """Return "pass" or "fail" for a check. Every song must pass, since a mean can hide one that fails."""
        measured = self.cell(quantity, system).summary.value is not None
        if quantity.limit is None or system in self.results.controls or not measured:
            return ""
        return "fail" if self._failures(quantity, system) else "pass"

    def cell(self, quantity: Quantity, system: str, marked: bool = True) -> Cell:
        """Return a system's value, marked with the quantity's verdict unless that is not wanted."""
        cell, verdict = (
            replace(self.judge.cell(quantity, system), fails=False),
            self.verdicts.get(quantity.name),
        )
        if verdict is None or not marked:
            return cell
        return replace(
            cell, best=system in verdict.best, clear=verdict.clear, above_floor=system in verdict.above_floor
        )

    def first_cell(self, quantity: Quantity, system: str) -> Cell:
        """Return a system's value as the first screen shows it."""
        return self.cell(quantity, system, marked=quantity not in self.rest)

    @cached_property
    def systems(self) -> list[str]:
        """The rows of the first screen: the ceiling, the upmixers by the first value, and the floors."""
        ranking = self.judge.ranking(self.shown[0]) if self.shown else []
        upmixers = [cell.system for _, cell in ranking if cell.system in self.upmixers] + self.upmixers
        rows = [name for name in (CEILING, *upmixers, FLOOR, STEREO, IDLE) if name in self.judge.systems]
        others = [name for name in self.judge.systems if not self.upmixers]
        return list(dict.fromkeys(rows + others))

    @property
    def headline(self) -> str:
        """The run in one line."""
        if not self.shown:
            return "No values to compare"
        if not self.results.has_references:
            return f"Described, not ranked{self._checks_in_brief()}"
        speaking = (q.name for q in self.shown if q not in self.rest and q.name in self.verdicts)
        return next((self.verdicts[name].headline for name in speaking), "Nothing to rank")

    def _checks_in_brief(self) -> str:
        checks = [quantity for quantity in self.quantities if quantity.limit is not None]
        failed = [(q, name) for q in checks for name in self.upmixers if self.outcome(q, name) == "fail"]
        if not failed:
            return ": no upmixer fails a check" if checks and self.upmixers else ""
        labels, names = list({short_label(q) for q, _ in failed}), list(dict.fromkeys(n for _, n in failed))
        who = f"{len(names)} of {len(self.upmixers)} upmixers" if names[3:] else listed(names)
        what = "a check" if labels[1:] else f"the check of {labels[0]}"
        return f": {who} fail{'s' * (not names[1:])} {what}"

    @cached_property
    def _song_means(self) -> dict[str, pd.DataFrame]:
        wanted = {quantity.name for quantity in self.quantities}
        scores = frame_of((score for score in self.results.scores if score.metric in wanted), "scores")
        counts = (scores["channel"] != "LFE") & (scores["status"] != "silent_reference")
        clips = scores[counts].dropna().groupby(["metric", "song", "system", "clip"])["value"].mean()
        songs = clips.groupby(["metric", "song", "system"]).mean()
        return {str(name): means.droplevel("metric").unstack() for name, means in songs.groupby("metric")}

    def by_song(self, quantity: Quantity) -> pd.DataFrame:
        """Return a quantity's mean for each song (rows) and system; empty for one of whole sets."""
        return self._song_means.get(quantity.name, pd.DataFrame())

    def by_style(self) -> Iterator[tuple[Quantity, dict[str, dict[str, Cell]]]]:
        """Yield each question's first value by style of reference and by system, if there are two styles."""
        style_of = {song.name: song.style or "other" for song in self.results.songs if song.compared}
        styles = pd.Series(style_of, dtype=object).value_counts().sort_index()
        for answer in self.answers if len(styles) > 1 else ():
            quantity, columns = answer.quantities[0], {}
            if quantity.limit is not None or self.by_song(quantity).empty:
                continue
            scores = [score for score in self.results.scores if score.metric == quantity.name]
            for style, songs in styles.items():
                summary = summarise([score for score in scores if style_of.get(score.song) == style])
                part = replace(self.results, quantities=(quantity,), summary=summary, scores=())
                judge = Judge(conclude(replace(part, controls=part.systems)))  # means only, with no tests
                cells = {system: judge.cell(quantity, system) for system in self.systems}
                columns[f"{style}, {counted(songs, 'song')}"] = cells
            yield quantity, columns
