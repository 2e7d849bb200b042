"""One file at a time: scoring a pair, and upmixing."""

from collections.abc import Sequence
from pathlib import Path

from baselines.folder import RenderFolder
from benchmarks.registry import DEFAULT_METRICS, find_metrics, find_system
from benchmarks.settings import Settings
from immersiveflow.core.audio import load
from immersiveflow.core.audiofile import open_audio, require_wav_name, write_audio
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO, SURROUND_714, Order
from immersiveflow.core.metric import Value
from immersiveflow.core.resample import resampled
from immersiveflow.core.routing import placed

DEFAULT_SYSTEM = "kraft-zoelzer"
MAX_SCORE_S = 600


def score(
    reference: Path | str, estimate: Path | str, metrics: Sequence[str] = (), order: Order | None = None
) -> list[Value]:
    """Score two whole files against each other, channel by channel, at 48 kHz.

    Unlike a run, this cuts no clips, removes no delay and changes no level.
    ``order`` is for unlabelled files.
    """
    chosen = find_metrics(metrics or DEFAULT_METRICS)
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
    return [value for metric in chosen.values() for value in metric.score(audio, [output])[0]]


def upmix(
    source: Path | str, out: Path | str, system: str = DEFAULT_SYSTEM, settings: Settings | None = None
) -> None:
    """Upmix a stereo file to a labelled 7.1.4 float WAV. ``settings`` supplies external commands."""
    upmixer = find_system(system, settings or Settings())
    if isinstance(upmixer, RenderFolder):
        raise InputError(f"{system} is a folder of renders, not a program that can be run here.")
    require_wav_name(Path(out))
    stereo = open_audio(source, "sides-first")  # any order will do: more than two channels are refused
    if stereo.layout != STEREO:
        raise InputError(f"{source} is not stereo: it has {len(stereo.layout)} channel(s).")
    if Path(out).exists() and Path(out).samefile(source):
        raise InputError(f"{out} is the input file. Choose another name for the output.")
    upmixer.fingerprint()  # says why it cannot run, if so
    write_audio(out, placed(upmixer.upmix(stereo), SURROUND_714))
