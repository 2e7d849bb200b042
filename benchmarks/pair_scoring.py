"""The work behind `benchmarks.score`: bringing two whole signals into line, and applying metrics to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks.execution import Listener, Workers, attempt
from benchmarks.metrics.spatial import Spatial
from benchmarks.metrics.visqol import Visqol
from benchmarks.registry.metrics import Scorer
from benchmarks.run.clip_metrics import checked_values
from benchmarks.run.embedding_metrics import score_pair
from benchmarks.run.embeddings import Excerpt
from benchmarks.run.render import MAX_MISSING_S, missing_seconds
from immersiveflow.core.audio import RATE, Samples, Source, load
from immersiveflow.core.audiocache import audio_digest
from immersiveflow.core.downmix import downmix, folded
from immersiveflow.core.errors import BenchError, InputError
from immersiveflow.core.layout import Layout
from immersiveflow.core.metric import Status, Value
from immersiveflow.core.resample import resampled
from immersiveflow.core.results import Problem

_THREADED_FRAMES = 240 * RATE  # over all of ViSQOL's threads past the second, since memory grows with length


@dataclass(frozen=True)
class _Span:
    """A part of a source at 48 kHz, which may reach past its ends. ``before_folding`` is as in `Audio`."""

    source: Source
    start: int
    frames: int
    before_folding: Source | None = None
    rate = RATE

    @property
    def layout(self) -> Layout:
        return self.source.layout

    def read(self, start: int, stop: int) -> Samples:
        return self.source.read(self.start + start, self.start + stop)


def fitted(reference: Source, estimate: Source, listener: Listener) -> Source:
    """Return an estimate at 48 kHz in a surround reference's layout, and at least as long as that."""
    estimate, layout = resampled(estimate), reference.layout
    missing_s = (reference.frames - estimate.frames) / RATE
    if missing_s > MAX_MISSING_S:
        raise InputError(
            f"The estimate lasts {estimate.frames / RATE:.2f} s, but the reference lasts "
            f"{reference.frames / RATE:.2f} s. Cut both to the part that they share."
        )
    if abs(missing_s) > 0.1:
        listener.notice(f"The estimate is {abs(missing_s):.2f} s too {'short' if missing_s > 0 else 'long'}.")
    frames, fits = max(reference.frames, estimate.frames), set(estimate.layout.names) <= set(layout.names)
    if not fits:
        listener.notice(f"The estimate is {estimate.layout.name}, and is folded to {layout.name} by BS.2127.")
    return _Span(folded(estimate, layout), 0, frames, None if fits else estimate)


def aligned(stereo: Source, render: Source) -> tuple[Source, Value]:
    """Return an upmix at 48 kHz in time with its stereo, and the delay that was removed."""
    from immersiveflow.core.alignment import estimate_delay

    delay, render = estimate_delay(stereo, render), resampled(render)
    shift = round(delay or 0)
    if (missing_s := missing_seconds(stereo.frames, render.frames, shift)) > MAX_MISSING_S:
        raise InputError(f"The render lacks {missing_s:.2f} s of the stereo. Render the whole song.")
    output = _Span(render, shift, stereo.frames)
    if delay is None:
        return output, Value("delay_ms", "all", None, "undefined")
    return output, Value("delay_ms", "all", 1000 * delay / RATE)


def _excerpt(source: Source) -> Excerpt:
    audio = load(source)
    return Excerpt(audio_digest(audio), lambda: audio, audio.frames)


def _values(scorer: Scorer, reference: Source, estimate: Source, workers: Workers) -> list[Value]:
    layout = estimate.layout
    if scorer.embeds:
        if scorer.of_sets:
            workers.listener.notice(f"{scorer.name} compares sets of clips, and means little on one pair.")
        ours = _excerpt(reference) if reference.layout == layout else None
        return score_pair(ours, _excerpt(estimate), layout, scorer, workers)
    given = reference if scorer.needs_reference else downmix(reference)
    threads = min(workers.size, max(_THREADED_FRAMES // reference.frames, 2))
    # These read their audio a span at a time. A plug-in expects all of it in memory.
    lazy = {"visqol": Visqol(threads, any_length=True), "spatial": Spatial(threads), "profile": scorer.metric}
    if scorer.name in lazy:
        [row] = lazy[scorer.name].score(given, [estimate])
    else:
        [row] = scorer.metric.score(load(given), [load(estimate, 0, given.frames)])
    return checked_values(row, scorer.quantities(layout))


def apply(scorers: Sequence[Scorer], reference: Source, estimate: Source, workers: Workers) -> list[Value]:
    """Return the metrics' values, which are empty where one cannot run or fails. Wrong input is raised."""
    values: list[Value] = []
    for scorer in scorers:
        status: Status = "not_run"
        found: object = attempt(Scorer.fingerprint, scorer)
        if not isinstance(found, BenchError):
            status, found = "failed", attempt(partial(_values, scorer, reference, estimate), workers)
        if isinstance(found, InputError):
            raise found
        if isinstance(found, list):
            values += found
            continue
        workers.listener.notice(str(Problem(status, str(found), metric=scorer.name)))
        cells = [(q.name, channel) for q in scorer.quantities(estimate.layout) for channel in q.channels]
        values += (Value(*cell, None, status) for cell in cells or [(scorer.name, "all")])
    return values
