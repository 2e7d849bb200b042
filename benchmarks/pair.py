"""Scoring one pair of files."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.execution import Listener, Workers, cores
from benchmarks.metrics.visqol import Visqol
from benchmarks.registry.metrics import LIGHT_METRICS, find_metrics, runtime_of
from benchmarks.run.embedding_metrics import score_pair
from benchmarks.run.embeddings import Excerpt
from benchmarks.settings import Settings
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiocache import audio_digest
from immersiveflow.core.audiofile import open_audio
from immersiveflow.core.errors import InputError, UnavailableError
from immersiveflow.core.layout import Order
from immersiveflow.core.metric import ClipMetric, SetMetric, Value
from immersiveflow.core.resample import resampled
from immersiveflow.core.results import Problem
from immersiveflow.core.routing import placed

MAX_SCORE_S = 600
_THREADED_FRAMES = 240 * RATE  # over all of ViSQOL's threads past the second, since memory grows with length


def _excerpt(audio: Audio) -> Excerpt:
    return Excerpt(audio_digest(audio), lambda: audio)


def score(
    reference: Path | str,
    estimate: Path | str,
    metrics: Sequence[str] = (),
    order: Order | None = None,
    settings: Settings | None = None,
    listener: Listener | None = None,
) -> list[Value]:
    """Score two whole files against each other, channel by channel, at 48 kHz.

    Unlike a run, this cuts no clips, removes no delay and changes no level. ``order`` is for unlabelled
    files, and ``settings`` gives the weights, device and precision. A metric that cannot run here gives
    values with the status ``not_run``, and the listener hears why.
    """
    listener = listener or Listener()
    chosen = find_metrics(metrics or LIGHT_METRICS, runtime_of(settings or Settings(), listener.notice))
    ours, theirs = open_audio(reference, order), open_audio(estimate, order)
    for file in (ours, theirs):
        if file.frames > MAX_SCORE_S * file.rate:
            raise InputError(
                f"{file.path} lasts {file.frames / file.rate:.0f} s; the limit here is {MAX_SCORE_S} s. "
                f"`bench run` scores longer songs, in clips."
            )
    fits = len(theirs.layout) > 2 and set(theirs.stored) <= set(ours.stored)
    if theirs.layout != ours.layout and not fits:
        raise InputError(
            f"{ours.path} has the channels {ours.layout}, but {theirs.path} has {theirs.layout}. "
            f"Channels are compared by name, and never mixed down."
        )
    audio, output = load(resampled(ours)), load(placed(resampled(theirs), ours.layout))
    values: list[Value] = []
    if not metrics and len(audio.layout) <= 2:
        del chosen["spatial"]
    for name, metric in chosen.items():
        try:
            metric.fingerprint()
        except UnavailableError as error:
            listener.notice(str(Problem("not_run", str(error), metric=name)))
            for quantity in metric.quantities:
                values += (Value(quantity.name, channel, None, "not_run") for channel in audio.layout.names)
            continue
        if isinstance(metric, SetMetric):
            listener.notice(f"{name} compares sets of clips, and means little on one pair. Use `bench run`.")
        if isinstance(metric, Visqol):
            metric = Visqol(threads=min(cores(), max(_THREADED_FRAMES // max(audio.frames, 1), 2)))
        if isinstance(metric, ClipMetric):
            values += metric.score(audio, [output])[0]
        else:
            with Workers(listener=listener, processes=False) as workers:
                values += score_pair(_excerpt(audio), _excerpt(output), metric, workers)
    return values
