"""The first steps of a run, for one stereo file: every system's output, without any score."""

from dataclasses import dataclass, replace

from benchmarks.execution import Workers
from benchmarks.registry.metrics import runtime_of
from benchmarks.registry.systems import OwnSystems, find_systems
from benchmarks.run import lineup
from benchmarks.run.render import render_all
from benchmarks.settings import Settings
from immersiveflow.core.audio import Source
from immersiveflow.core.audiofile import AudioFile
from immersiveflow.core.dataset import read_song
from immersiveflow.core.errors import InputError
from immersiveflow.core.results import Problem


@dataclass(frozen=True)
class Output:
    """One system's output.

    Attributes
    ----------
    source
        It is read lazily, at 48 kHz, in its own layout and in time with the input.
    delay
        What was removed, in samples at 48 kHz; None if no clear delay was found.
    """

    source: Source
    delay: float | None
    fingerprint: str
    caveats: list[str]


def outputs_for(
    stereo: AudioFile, name: str, settings: Settings, workers: Workers, extra: OwnSystems | None = None
) -> tuple[dict[str, Output], list[Problem]]:
    """Return the output of each system that has one, and the problems of the others.

    ``name`` is what the file is called in folders of renders, and ``extra`` holds the caller's own systems.
    The outputs can be read for as long as ``workers`` is open. The listener hears of no problem.
    """
    listed = find_systems(settings, extra or {}, runtime_of(settings, workers.listener.notice).weights)
    for control in (system for system, entrant in listed.items() if entrant.is_control):
        raise InputError(f"{control} is a control, made from references. Name upmixers instead.")
    findings = lineup.Findings(lambda _: None)
    entrants = {
        n: entrant.among([name], [name]) for n, entrant in lineup.able_systems(listed, findings).items()
    }
    prints = {system: entrant.fingerprint() for system, entrant in entrants.items()}
    song = replace(read_song(stereo, workers.cache), name=name)
    takes, failed = render_all([song], stereo.layout, entrants, prints, workers)
    outputs = {
        system: Output(take.aligned(), take.delay, prints[system], entrants[system].caveats())
        for (system, _), take in takes.items()
    }
    return outputs, [*findings.problems, *failed]
