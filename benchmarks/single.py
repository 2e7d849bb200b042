"""One file at a time: scoring a pair, and upmixing."""

from collections.abc import Sequence
from pathlib import Path

from baselines.controls import Control
from baselines.folder import RenderFolder
from benchmarks.embedded import score_pair
from benchmarks.registry import LIGHT_METRICS, as_it_runs, find_metrics, find_system, runtime_of
from benchmarks.settings import Settings, split_system
from benchmarks.signals import Excerpt
from benchmarks.workers import Listener, Workers
from immersiveflow.core.audio import Audio, load
from immersiveflow.core.audiocache import audio_digest
from immersiveflow.core.audiofile import open_audio, open_stereo, require_wav_name, write_audio
from immersiveflow.core.errors import InputError, UnavailableError
from immersiveflow.core.layout import SURROUND_714, Order
from immersiveflow.core.metric import ClipMetric, SetMetric, Value
from immersiveflow.core.resample import resampled
from immersiveflow.core.results import Problem
from immersiveflow.core.routing import placed

DEFAULT_SYSTEM = "kraft-zoelzer"
MAX_SCORE_S = 600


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
        if isinstance(metric, ClipMetric):
            values += metric.score(audio, [output])[0]
        else:
            with Workers(listener=listener, processes=False) as workers:
                values += score_pair(_excerpt(audio), _excerpt(output), metric, workers)
    return values


def upmix(
    source: Path | str,
    out: Path | str,
    system: str = DEFAULT_SYSTEM,
    settings: Settings | None = None,
    listener: Listener | None = None,
) -> str:
    """Upmix a stereo file to a labelled 7.1.4 float WAV, and return the name of the system that did it.

    ``settings`` supplies external commands, checkpoints, the seed and the device.
    """
    settings = settings or Settings()
    weights = runtime_of(settings, (listener or Listener()).notice).weights
    system = as_it_runs(system, settings, weights.notice)
    upmixer = find_system(system, settings, weights)
    if isinstance(upmixer, RenderFolder | Control):
        kind = "a control, made from a reference" if isinstance(upmixer, Control) else "a folder of renders"
        raise InputError(f"{system} is {kind}, not an upmixer that can be run here.")
    require_wav_name(Path(out))
    stereo = open_stereo(source)
    if Path(out).exists() and Path(out).samefile(source):
        raise InputError(f"{out} is the input file. Choose another name for the output.")
    upmixer.fingerprint()  # says why it cannot run, if so
    write_audio(out, placed(upmixer.upmix(stereo), SURROUND_714))
    return split_system(system)[0]
