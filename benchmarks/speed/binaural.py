"""Binaural rendering beside ffmpeg's sofalizer: ``python -m benchmarks.speed.binaural``.

Both turn the same 7.1.4 float WAV into a stereo one, with raw KEMAR responses at measured positions.
Start-up is what each takes for 0.1 s of audio, and is subtracted.
"""

import resource
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import typer

from immersiveflow.core.audio import Audio
from immersiveflow.core.audiofile import read_audio, write_audio
from immersiveflow.core.layout import ORDERS, SURROUND_714
from listening_test.binaural import binaural_file
from listening_test.ears import LFE_GAIN_DB, Head

#: sofalizer takes the nearest measurement and resamples its input, so only this case is comparable.
RATE = 44_100
ON_GRID = Head(
    equalise=False, angles={"Ltf": (45, 40), "Rtf": (-45, 40), "Ltb": (135, 40), "Rtb": (-135, 40)}
)
#: ffmpeg 5.1 misplaces top speakers under their own names, so the file's channels get these.
_LABELS = ["FL", "FR", "FC", "LFE", "BL", "BR", "FLC", "FRC", "BC", "SL", "SR", "TC"]
#: Its threads and its default packets of 4 kB cost ffmpeg about half of its CPU time.
_TUNING = ("-filter_threads", "1", "-max_size", "262144")
_FRAME_SIZES = (1024, 2048, 4096, 8192)


def sofalizer(source: Path, target: Path, frame_size: int = 1024, tuned: bool = False) -> None:
    """Render a 7.1.4 WAV with ffmpeg as `ON_GRID` does."""
    labels = dict(zip(ORDERS["rears-first"], _LABELS, strict=True))
    places = "|".join(f"{labels[s.name]} {s.azimuth_deg % 360} {s.elevation_deg}" for s in ON_GRID.speakers())
    graph = (
        f"channelmap={'|'.join(map(str, range(12)))}:{'+'.join(_LABELS)},"
        f"sofalizer=sofa={ON_GRID.sofa.name}:normalize=0:gain=36:lfegain={LFE_GAIN_DB}:"
        f"framesize={frame_size}:speakers={places}"
    )
    options = ["ffmpeg", "-v", "error", "-y", *(_TUNING if tuned else ())]
    command = [*options, "-i", str(source), "-af", graph, "-c:a", "pcm_f32le", str(target)]
    subprocess.run(command, check=True, cwd=ON_GRID.sofa.parent, stdin=subprocess.DEVNULL)


def difference_db(reference: Path, estimate: Path) -> float:
    """The power of the difference between two files, against the power of the first."""
    first, second = (read_audio(path).samples.astype(float) for path in (reference, estimate))
    return float(10 * np.log10(np.sum((first - second) ** 2) / np.sum(first**2)))


def _cpu_s() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _timed(render: Callable[[Path, Path], object], source: Path, target: Path) -> float:
    target.unlink(missing_ok=True)
    before = _cpu_s()
    render(source, target)
    return _cpu_s() - before


def main(seconds: float = 60.0, repeats: int = 5) -> None:
    """Print the median CPU time of each renderer, and how far its output is from ours."""
    renderers: dict[str, Callable[[Path, Path], object]] = {
        "bench binaural": partial(binaural_file, head=ON_GRID),
        "sofalizer, its defaults": sofalizer,
        **{
            f"tuned, framesize {size}": partial(sofalizer, frame_size=size, tuned=True)
            for size in _FRAME_SIZES
        },
    }
    with tempfile.TemporaryDirectory() as folder:
        short, long = Path(folder, "short.wav"), Path(folder, "long.wav")
        for path, duration_s in ((short, 0.1), (long, seconds)):
            noise = np.random.default_rng(0).standard_normal((12, round(duration_s * RATE)), np.float32)
            write_audio(path, Audio(0.02 * noise, RATE, SURROUND_714))
        outputs = {name: Path(folder, f"{index}.wav") for index, name in enumerate(renderers)}
        binaural_file(short, outputs["bench binaural"], ON_GRID)  # builds the filters, which are then kept
        times: dict[str, list[float]] = {name: [] for name in renderers}
        for _ in range(repeats):
            for name, render in renderers.items():
                start_up = _timed(render, short, outputs[name])
                times[name].append(_timed(render, long, outputs[name]) - start_up)
        ours, *peers = renderers
        typer.echo(f"{ours:<28}{statistics.median(times[ours]):6.3f} s CPU")
        for name in peers:
            ratio = statistics.median(times[name]) / statistics.median(times[ours])
            typer.echo(
                f"{name:<28}{statistics.median(times[name]):6.3f} s CPU, {ratio:.2f} times ours, "
                f"difference {difference_db(outputs[name], outputs[ours]):.0f} dB"
            )


if __name__ == "__main__":
    typer.run(main)
