"""From a finished run to a listening test. `listening_test.server` and `listening_test.report` go on."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.replay import open_run
from benchmarks.workers import Listener
from immersiveflow.core.errors import InputError
from listening_test.create import create_test
from listening_test.ears import Head
from listening_test.plan import Design, Plan
from listening_test.schedule import shuffled
from listening_test.stimuli import Song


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
    if unknown := [name for name in names if name not in replay.systems]:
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
    for note in plan.notes:
        listener.notice(note)
    return plan
