"""One piece of audio at a time, from a file or from memory: scoring a pair, and upmixing."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks import pair_scoring
from benchmarks.execution import Listener, Workers, attempt
from benchmarks.registry.metrics import LIGHT_METRICS, chosen_metrics, runtime_of
from benchmarks.registry.models import BUNDLED_NAME
from benchmarks.registry.systems import named_system
from benchmarks.run.render_checks import checked_samples
from benchmarks.settings import Settings, changed, comma_items
from immersiveflow.core.arrays import AudioLike, as_audio
from immersiveflow.core.audio import Audio, Source, load
from immersiveflow.core.audiocache import audio_digest
from immersiveflow.core.audiofile import (
    AudioFile,
    open_audio,
    open_stereo,
    require_replaceable,
    require_wav_name,
    write_audio,
)
from immersiveflow.core.digest import SHORT, digest
from immersiveflow.core.downmix import folded
from immersiveflow.core.errors import BenchError, InputError
from immersiveflow.core.layout import STEREO, Layout, Order, find_layout
from immersiveflow.core.metric import Value
from immersiveflow.core.resample import resampled

MAX_SCORE_S = 600
_UPMIX_TAG = "ImmersiveFlow bench: upmix"


def _is_path(audio: object) -> bool:
    return isinstance(audio, str | os.PathLike)


def _opened(
    audio: AudioLike, rate: int | None, layout: Layout | None, order: Order | None, what: str
) -> Source:
    source = open_audio(audio, order) if _is_path(audio) else as_audio(audio, rate, layout, what)
    if source.frames > MAX_SCORE_S * source.rate:
        raise InputError(
            f"{what} lasts {source.frames / source.rate:.0f} s; the limit here is {MAX_SCORE_S} s. "
            f"`bench run` scores longer songs, in clips."
        )
    return source


def score(
    reference: Path | str | AudioLike,
    estimate: Path | str | AudioLike,
    metrics: Sequence[str] | str = (),
    order: Order | None = None,
    settings: Settings | None = None,
    listener: Listener | None = None,
    *,
    rate: int | None = None,
    layout: str | Layout | None = None,
    **flags: Any,
) -> list[Value]:
    """Score one estimate against its reference, or describe one upmix of a stereo song.

    Both are taken whole, at 48 kHz, and no level is changed. A delay is removed, and reported as
    ``delay_ms``, only from the upmix of a stereo song.

    Parameters
    ----------
    reference, estimate
        Paths, `Audio`, or float arrays or tensors of shape ``(channels, samples)``, with the channels in the
        order of our tables.
    metrics
        Names, as a list or separated by commas. By default they are those that need no weights.
    order
        The channel order of files that have no labels.
    settings, flags
        Settings such as ``weights``, ``device`` and ``allow_dither``, as an object or as keywords.
    listener
        Hears why a metric could not run. By default that is logged.
    rate
        The sample rate of arrays and tensors, in Hz.
    layout
        Their layout, where the number of rows does not tell it, as for 5.1.2, 5.1.4 and 7.1.2.

    Returns
    -------
    list of Value
        Records of ``metric``, ``channel``, ``value`` and ``status``, ready for `pandas.DataFrame`.

    Examples
    --------
    >>> import numpy as np
    >>> reference = 0.1 * np.random.default_rng(0).standard_normal((12, 48_000))
    >>> values = score(reference, reference / 2, rate=48_000, metrics="visqol")
    >>> values[0].metric, values[0].channel, round(values[0].value, 2)
    ('visqol', 'L', 4.73)
    """
    listener, settings = listener or Listener(), changed(settings, **flags)
    rows = None if layout is None else find_layout(layout)
    ours = _opened(reference, rate, rows, order, "The reference")
    theirs = _opened(estimate, rate, rows, order, "The estimate")
    is_upmix = ours.layout == STEREO and len(theirs.layout) > 2
    if not is_upmix and ours.layout != theirs.layout and min(len(ours.layout), len(theirs.layout)) <= 2:
        raise InputError(
            f"The reference has the channels {ours.layout}, but the estimate has {theirs.layout}. "
            f"Channels are compared by name, and never mixed down."
        )
    default = LIGHT_METRICS if len(theirs.layout) > 2 else ("visqol",)
    scorers = chosen_metrics(
        comma_items(metrics), default, not is_upmix, runtime_of(settings, listener.notice)
    )
    at_48k = resampled(ours)
    with Workers(settings.workers, listener, processes=False) as workers:
        if is_upmix:
            output, delay = pair_scoring.aligned(at_48k, theirs)
            return [*pair_scoring.apply(scorers, at_48k, output, workers), delay]
        if len(ours.layout) <= 2:
            return pair_scoring.apply(scorers, at_48k, resampled(theirs), workers)
        files = [file for file in (ours, theirs) if isinstance(file, AudioFile)]
        checked_samples(
            {("", str(file.path)): (file, files[0]) for file in files}, settings.allow_dither, workers
        )
        return pair_scoring.apply(scorers, at_48k, pair_scoring.fitted(at_48k, theirs, listener), workers)


def upmix(
    source: Path | str | AudioLike,
    out: Path | str | None = None,
    system: str = BUNDLED_NAME,
    settings: Settings | None = None,
    listener: Listener | None = None,
    *,
    rate: int | None = None,
    force: bool = False,
    **flags: Any,
) -> Any:
    """Upmix one piece of stereo, at its own rate and length.

    Parameters
    ----------
    source
        A path, `Audio`, or a float array or tensor of shape ``(2, samples)``.
    out
        A WAV file to write, in float and with its channels labelled. Memory then does not grow with length.
    system
        A name from `bench list`, or ``name=CHECKPOINT``. The default is the bundled model.
    settings, flags
        Settings such as ``layout`` (7.1.4 by default), ``style``, ``seed``, ``device`` and ``commands``, as
        an object or as keywords.
    rate
        The sample rate of an array or a tensor, in Hz.
    force
        Replace ``out`` whatever it holds. Otherwise only the output of this same call is replaced.

    Returns
    -------
    array, tensor, Audio or str
        With ``out``, the name of the system that ran. Otherwise the upmix, ``(channels, samples)``: an array
        for an array, a tensor on the same device for a tensor, and `Audio` for `Audio` or a path.

    Examples
    --------
    >>> import numpy as np
    >>> upmix(np.zeros((2, 44_100)), rate=44_100, system="passive", layout="5.1").shape
    (6, 44100)
    """
    if out is not None and not _is_path(out):
        raise InputError(f"out is {out!r}; expected a file's name. Give a rate by name, as in rate=48_000.")
    settings = changed(settings, **flags)
    layout = find_layout(settings.layout or "7.1.4")
    name, entrant = named_system(
        system, settings, runtime_of(settings, (listener or Listener()).notice).weights
    )
    if settings.style and not entrant.has_styles:
        raise InputError(f"{name} has no styles; only a trained ImmersiveFlow does. Leave out --style.")
    if entrant.is_control or entrant.storage == "file":
        kind = "a control, made from references" if entrant.is_control else "a folder of renders"
        raise InputError(f"{name} is {kind}, not an upmixer that can be run here.")
    stereo = open_stereo(source) if _is_path(source) else as_audio(source, rate, what="The input")
    if stereo.layout != STEREO:
        raise InputError(f"The input is not stereo: it has {len(stereo.layout)} channel(s).")
    fingerprint = entrant.fingerprint()  # says why it cannot run, if so
    if out is not None:
        tag = f"{_UPMIX_TAG} {digest(fingerprint, audio_digest(stereo))[:SHORT]}"
        _require_free(Path(out), source, None if force else tag, layout)
    with threadpool_limits(1, "blas"):  # NumPy's idle threads spin, and would starve torch's
        output = folded(entrant.upmix(stereo), layout)
        if out is not None:
            write_audio(out, output, tag)
            return name
        audio = load(output)
    if hasattr(source, "new_tensor"):
        tensor: Any = source
        return tensor.float().new_tensor(audio.samples)
    return audio if _is_path(source) or isinstance(source, Audio) else audio.samples


def _require_free(out: Path, source: object, tag: str | None, layout: Layout) -> None:
    """Refuse to write over the input, or, given a tag, over a file that does not carry that tag."""
    require_wav_name(out)
    if out.exists() and isinstance(source, str | os.PathLike) and out.samefile(source):
        raise InputError(f"{out} is the input file. Choose another name for the output.")
    if tag and isinstance(attempt(lambda _: require_replaceable(out, tag, layout), None), BenchError):
        raise InputError(f"{out} exists. Choose another name, or give --force to replace it.")
