"""From a finished run to a listening test, and from its ratings back to the run's report."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import BaseModel, ValidationError

from benchmarks.execution import Listener
from benchmarks.run.replay import open_run
from benchmarks.runfolder import report, save_ratings
from immersiveflow.core.dataset import CLIP_S
from immersiveflow.core.digest import shuffled
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import write_text
from immersiveflow.core.results import Rating, Results
from listening_test.analysis import Analysis
from listening_test.create import create_test
from listening_test.ears import Head
from listening_test.plan import Design, Plan
from listening_test.stimuli import Song

_ORIGIN_FILE = "origin.json"


class _Origin(BaseModel):
    """The run that a test was made from."""

    format: Literal[1] = 1
    run: Path
    signature: str


def create(
    run: Path | str,
    out: Path | str,
    systems: Sequence[str] | None = None,
    design: Design | None = None,
    head: Head | None = None,
    listener: Listener | None = None,
) -> Plan:
    """Write a listening test on a seeded choice of the clips that a run scored.

    Parameters
    ----------
    systems
        Those to be rated; by default all that gave output.
    """
    replay, design, listener = open_run(run), design or Design(), listener or Listener()
    names = replay.systems if systems is None else systems
    if unknown := [name for name in names if name not in (*replay.systems, *replay.results.controls)]:
        raise InputError(f"The run has no output of {unknown[0]!r}; it has {', '.join(replay.systems)}.")
    songs = (
        Song(
            song,
            replay.reference(song),
            {system: replay.output(system, song) for system in names},
            [(clip.start, clip.stop) for clip in replay.clips(song)],
        )
        for song in shuffled(replay.songs, design.seed, "songs")
    )
    plan = create_test(songs, out, design, head, partial(listener.progress, "Stimuli", left_s=None))
    origin = _Origin(run=Path(run).absolute(), signature=replay.results.signature_id)
    write_text(Path(out, _ORIGIN_FILE), origin.model_dump_json(indent=1))
    for note in plan.notes:
        listener.notice(note)
    return plan


def add_to_run(test: Path | str, analysis: Analysis) -> Path | None:
    """Put a test's screened ratings in its run's report, and return that run's folder.

    None if no rating passed screening, or if the run has gone or holds other results by now.
    """
    try:
        origin = _Origin.model_validate_json(Path(test, _ORIGIN_FILE).read_bytes())
        results = Results.load(origin.run)
    except (FileNotFoundError, ValidationError, InputError):
        return None
    if analysis.plan is None or results.signature_id != origin.signature:
        return None
    clips = {item.song: int(item.start_s // CLIP_S) for item in analysis.plan.items}
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    for trial, system in product(analysis.screened.trials, results.systems):
        if system in trial.scores and trial.song in clips:
            scores[system, trial.song].append(trial.scores[system])
    save_ratings(
        origin.run, [Rating(*key, clips[key[1]], fmean(given), len(given)) for key, given in scores.items()]
    )
    report(origin.run)
    return origin.run if scores else None
