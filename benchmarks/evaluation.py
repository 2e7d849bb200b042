"""A whole run from one call, with keywords for settings and plain functions for systems."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.execution import Listener, Workers
from benchmarks.run import measure, run
from benchmarks.settings import comma_items, load_settings
from immersiveflow.core.errors import InputError
from immersiveflow.core.results import Results


def named_and_own(systems: Any) -> tuple[list[str], dict[str, Any]]:
    """Split systems into entries as the command line takes them, and the caller's own objects by name."""
    named: list[str] = []
    own: dict[str, Any] = {}
    given = comma_items(systems)
    for item in given if isinstance(given, Sequence) else [given]:
        if isinstance(item, str):
            named.append(item)
            continue
        label = getattr(item, "__name__", type(item).__name__).strip("<>")
        for name, system in item.items() if isinstance(item, Mapping) else [(label, item)]:
            if isinstance(system, str | os.PathLike):
                named.append(name if system == name else f"{name}={system}")
            elif own.setdefault(name, system) is not system:
                raise InputError(
                    f"Two systems are named {name}. Name each, as in systems={{'mine': function}}."
                )
    return named, own


def evaluate(
    data: Path | str | None = None,
    systems: Mapping[str, Any] | Sequence[Any] | str | None = None,
    metrics: Sequence[str] | str | None = None,
    *,
    out: Path | str | None = None,
    config: Path | str | None = None,
    listener: Listener | None = None,
    **settings: Any,
) -> Results:
    """Score systems on a folder of songs, as `bench run` does.

    A function is called afresh for every song, on the calling thread, so its result is never stale. Its
    scores are cached by the samples that it returns. What fails or cannot run is logged and listed in the
    results' ``problems``, and the rest runs.

    Parameters
    ----------
    data
        A folder of surround references, or of stereo songs. By default it is the built-in demo.
    systems
        Functions by name, names from `bench list`, or a list that holds both, such as
        ``["passive", {"mine": function}]``. ``function(stereo, rate)`` gets a float32 array of shape
        ``(2, samples)`` at 48 kHz, and returns an array or a tensor of shape ``(channels, samples)``, or
        `Audio`. In place of a function, give a folder of renders, a checkpoint or a `System`.
    metrics
        Names, as a list or separated by commas. By default they are the paper's four and ``spatial``.
    out
        A folder for the tables and the report. Without one, nothing but the cache is written.
    config
        A ``bench.toml`` to read. The other arguments win over it.
    listener
        Hears of progress and problems as they happen.
    settings
        Any other flag of `bench run`, such as ``stems``, ``baseline``, ``split``, ``seed`` or ``workers``.

    Examples
    --------
    >>> import numpy as np
    >>> from benchmarks.channels import write_identification
    >>> _ = write_identification("refs/tones.wav")
    >>> everywhere = lambda stereo, rate: np.tile(stereo, (6, 1)) / 3
    >>> results = evaluate("refs", {"everywhere": everywhere}, "spatial", workers=1)
    >>> list(results.to_frame("overall").columns)
    ['system', 'metric', 'channel', 'value', 'ci_low', 'ci_high', 'n', 'status']
    """
    named, own = (None, {}) if systems is None else named_and_own(systems)
    chosen = load_settings(config, data=data, systems=named, metrics=metrics, out=out, **settings)
    if chosen.out is not None:
        return run(chosen, systems=own, listener=listener).results
    with Workers(chosen.workers, listener, scheduler=chosen.scheduler) as workers:
        return measure(chosen, own, workers, media=False)[0]
