"""Who takes part in a run: which systems and metrics can run here, and the controls that every run gets."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from benchmarks.execution import Workers, attempt
from benchmarks.registry.controls import FixedMatrix, Idle, Remix
from benchmarks.registry.entrants import Entrant
from benchmarks.registry.metrics import Scorer
from benchmarks.registry.models import BUNDLED_NAME, PLAIN
from benchmarks.song_stems import SongStems
from immersiveflow.core.dataset import Song
from immersiveflow.core.errors import BenchError, InputError, UnavailableError
from immersiveflow.core.results import CEILING, FLOOR, IDLE, Problem
from immersiveflow.core.statistics import MIN_SONGS


@dataclass
class Findings:
    """A run's problems and caveats, each told to the user as soon as it is known."""

    tell: Callable[[str], None]
    problems: list[Problem] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)

    def add(self, *found: Problem) -> None:
        """Keep and tell what was not measured."""
        for problem in found:
            self.problems.append(problem)
            self.tell(str(problem))

    def note(self, *caveats: str) -> None:
        """Keep and tell what was left out on purpose."""
        for caveat in caveats:
            self.caveats.append(caveat)
            self.tell(caveat)

    def able(self, ask: Callable[[], object], system: str = "", metric: str = "") -> bool:
        """Tell whether a question to a system or a metric succeeds, and keep its error if not."""
        error = attempt(lambda _: ask(), None)
        if isinstance(error, BenchError):
            self.add(Problem("not_run", str(error), system, metric))
        return not isinstance(error, BenchError)


def able_systems(entrants: Mapping[str, Entrant], findings: Findings) -> dict[str, Entrant]:
    """Return the systems that can run here."""
    return {name: entrant for name, entrant in entrants.items() if findings.able(entrant.fingerprint, name)}


def able_metrics(scorers: Sequence[Scorer], findings: Findings) -> dict[str, str]:
    """Return the fingerprints of the metrics that can run here, whose weights may be downloaded now."""
    return {s.name: s.fingerprint() for s in scorers if findings.able(s.fingerprint, metric=s.name)}


def baseline_among(names: Collection[str], asked: str | None) -> str | None:
    """Return the name under which the baseline runs, which must be one of the run's systems."""
    name = BUNDLED_NAME if asked == PLAIN and asked not in names else asked
    if name is not None and name not in names:
        raise InputError(f"The baseline {asked!r} is not among the systems. Choose from {', '.join(names)}.")
    return name


def yardsticks(
    listed: Collection[str], songs: Sequence[Song], stems: Mapping[str, SongStems], seed: int
) -> dict[str, Entrant]:
    """Return the controls that a run with references gets unasked: doing nothing, a floor and a ceiling."""
    found: dict[str, Entrant] = {}
    if len(songs) >= MIN_SONGS:
        found |= {FLOOR: FixedMatrix()} if "stereo" in listed else {IDLE: Idle(), FLOOR: FixedMatrix()}
    if len(stems) == len(songs):
        found[CEILING] = Remix(seed, stems)
    return {name: entrant for name, entrant in found.items() if name not in listed}


def fitted(
    entrants: Mapping[str, Entrant],
    songs: Sequence[Song],
    stems: Mapping[str, SongStems],
    findings: Findings,
    workers: Workers,
) -> dict[str, Entrant]:
    """Return the systems that can run on these songs, each fitted to them if it needs that."""
    ready = {}
    for name, entrant in entrants.items():
        try:
            ready[name] = entrant.fitted_to(songs, stems, workers)
        except UnavailableError as error:
            findings.add(Problem("not_run", str(error), name))
    return ready
