"""From names to metrics, and the one interface through which a run meets every kind of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from benchmarks.execution.resident import LocalNotice
from benchmarks.metrics.embedders import Runtime
from benchmarks.metrics.fad import EMBEDDERS, Fad
from benchmarks.metrics.mad import Mad
from benchmarks.metrics.pam import Pam
from benchmarks.metrics.profile import Profile
from benchmarks.metrics.spatial import Spatial
from benchmarks.metrics.visqol import Visqol
from benchmarks.registry import plug_ins
from benchmarks.settings import Settings
from immersiveflow.core.errors import InputError, UnavailableError
from immersiveflow.core.layout import STEREO, Layout
from immersiveflow.core.metric import Metric, Quantity
from immersiveflow.core.weights import WeightStore

DEFAULT_METRICS = ("visqol", "pam", "fad", "mad", "spatial")
#: Those of them that need no weights.
LIGHT_METRICS = ("visqol", "spatial")
_ON_STEREO = {"spatial": "profile"}
_NEEDS_REFERENCES = "It compares with surround references, and the songs are stereo."


@dataclass(frozen=True)
class Scorer:
    """A metric as a run sees it.

    Attributes
    ----------
    metric
        The `ClipMetric`, `SignalMetric` or `SetMetric` itself; None for a plug-in that cannot be loaded.
    obstacle
        Why it cannot run, where that is known without asking it.
    leaves_out
        The names of its quantities that another metric of the run reports.
    """

    name: str
    about: str
    metric: Any
    obstacle: str = ""
    leaves_out: tuple[str, ...] = ()

    @property
    def needs_reference(self) -> bool:
        """Whether it compares with a reference. Otherwise it needs only the stereo, or nothing."""
        return getattr(self.metric, "needs_reference", True)

    @property
    def embeds(self) -> bool:
        """Whether it scores the embeddings of a costly model, instead of audio."""
        return hasattr(self.metric, "embedder")

    @property
    def of_sets(self) -> bool:
        """Whether it has one value for a whole set of clips, instead of one for each clip."""
        return hasattr(self.metric, "compare")

    def quantities(self, layout: Layout) -> tuple[Quantity, ...]:
        """Return what it reports, with the channels that each quantity has in a layout."""
        offered = getattr(self.metric, "quantities", ())
        kept = (quantity for quantity in offered if quantity.name not in self.leaves_out)
        return tuple(replace(quantity.in_layout(layout), metric=self.name) for quantity in kept)

    def fingerprint(self) -> str:
        """Return one line that changes whenever a value could, or raise `UnavailableError` with the fix."""
        if self.obstacle:
            raise UnavailableError(self.obstacle)
        return str(self.metric.fingerprint())

    def caveats(self) -> list[str]:
        """Return what a report must say about it."""
        return list(getattr(self.metric, "caveats", list)())


def _installed(runtime: Runtime) -> dict[str, tuple[str, Callable[[], Metric]]]:
    """Return a description and a maker for each metric."""
    built_in: dict[str, tuple[str, Callable[[], Metric]]] = {
        "visqol": ("ViSQOL v3, audio mode", Visqol),
        "pam": ("PAM on MS-CLAP 2023", partial(Pam, runtime)),
        "fad": (f"Fréchet audio distance on {EMBEDDERS[0]}", partial(Fad, "fad", runtime)),
        **{
            f"fad:{name}": (f"the same on {name}", partial(Fad, f"fad:{name}", runtime)) for name in EMBEDDERS
        },
        "mad": ("MAUVE audio divergence on MERT-v1-330M", partial(Mad, runtime)),
        "spatial": ("placement and errors of the sound field, across the loudspeakers", Spatial),
        "profile": ("fold-down, levels and envelopment, which need no reference", Profile),
    }
    others = {name: entry for name, entry in plug_ins.installed("metrics").items() if name not in built_in}
    return built_in | {n: (f"plug-in {e.value}", partial(plug_ins.make, e)) for n, e in others.items()}


def runtime_of(settings: Settings, notice: Callable[[str], None], download: bool = True) -> Runtime:
    """Return how the settings say that networks are to run."""
    if settings.weights and not settings.weights.is_dir():
        raise InputError(
            f"{settings.weights} is not a folder. --weights takes the folder that holds the files."
        )
    if settings.device not in ("auto", "cpu") and settings.scheduler is None:
        from immersiveflow.devices import find_device

        find_device(settings.device)
    weights = WeightStore(settings.weights, LocalNotice(notice), download)
    return Runtime(weights, settings.device, settings.precision)


def find_metrics(names: Sequence[str] | None, runtime: Runtime) -> list[Scorer]:
    """Return the named metrics, or with None, all that are installed.

    Examples
    --------
    >>> [(scorer.embeds, scorer.needs_reference) for scorer in find_metrics(["visqol", "pam"], Runtime())]
    [(False, True), (True, False)]
    """
    installed, scorers = _installed(runtime), []
    for name in dict.fromkeys(installed if names is None else names):
        if name not in installed:
            raise InputError(f"There is no metric {name!r}. Choose from {', '.join(installed)}.")
        about, make = installed[name]
        try:
            scorers.append(Scorer(name, about, make()))
        except UnavailableError as error:
            scorers.append(Scorer(name, about, None, str(error)))
    return scorers


def chosen_metrics(
    asked: Sequence[str], default: Sequence[str], has_references: bool, runtime: Runtime
) -> list[Scorer]:
    """Return the metrics that were asked for, or else the default ones that suit the songs.

    On stereo songs ``profile`` takes the place of ``spatial``. Any other metric that needs references is
    dropped from the defaults there, and cannot run if it was asked for.
    """
    if has_references:
        return _each_quantity_once(find_metrics(asked or default, runtime))
    scorers = find_metrics([_ON_STEREO.get(name, name) for name in asked or default], runtime)
    return _each_quantity_once(
        [
            Scorer(s.name, s.about, None, s.obstacle or _NEEDS_REFERENCES) if s.needs_reference else s
            for s in scorers
            if asked or not s.needs_reference
        ]
    )


def _each_quantity_once(scorers: list[Scorer]) -> list[Scorer]:
    """Let ``spatial`` report the checks that it shares with ``profile``, and refuse any other shared name."""
    if any(scorer.name == "spatial" for scorer in scorers):
        shared = tuple(quantity.name for quantity in Spatial.quantities)
        scorers = [replace(s, leaves_out=shared) if s.name == "profile" else s for s in scorers]
    owners: dict[str, str] = {}
    for scorer in scorers:
        for quantity in scorer.quantities(STEREO):
            if (owner := owners.setdefault(quantity.name, scorer.name)) != scorer.name:
                raise InputError(
                    f"{owner} and {scorer.name} both report {quantity.name}. Choose one of them."
                )
    return scorers
