"""Try to win the benchmark with systems that have no intelligence: ``python -m benchmarks.cheats STEMS``.

The stems are mixed to 7.1.4 in every style, and each cheat is scored in a run of its own, so that no better
system can hide it. The command exits with 3 if a cheat does too well. With ViSQOL among the metrics, it also
sets the open upmixers' scores beside those of the commercial ones in the paper's Table 1.
"""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from scipy import fft, ndimage

from baselines.upmixers import OpenUpmixer
from benchmarks import evaluate
from benchmarks.demo import STEMS
from benchmarks.execution import successes
from benchmarks.mixer.mix import mix
from benchmarks.mixer.styles import STYLES
from immersiveflow.core.audio import Audio, Samples, load
from immersiveflow.core.audiofile import read_audio
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import BenchError
from immersiveflow.core.layout import STEREO, SURROUND_714
from immersiveflow.core.results import CEILING, FLOOR, Results
from immersiveflow.core.stft import transform
from reports.overview import FIRST_SCREEN
from reports.verdicts import called_best

Cheat = Callable[[Samples, int], Samples]

UPMIXERS = ("passive", "avendano-jot", "kraft-zoelzer")
_AROUND = slice(4, None)  # the sides, rears and tops
_WINDOW = np.hanning(1024).astype(np.float32)
_NOISE_DB = -15
_GROUPS = {speaker.name: speaker.group for speaker in SURROUND_714.speakers} | {"LFE": "LFE"}


def _at_every_speaker(stereo: Samples) -> Samples:
    """Return each speaker's own side of the stereo, and the mean of both sides for C and the LFE."""
    copies = np.tile(stereo, (6, 1))
    copies[2:4] = stereo.mean(axis=0)
    return copies


def _spectrum(samples: Samples) -> Samples:
    return np.asarray(np.mean(np.abs(transform(samples, _WINDOW, len(_WINDOW))) ** 2, axis=-2))


def _filtered(samples: Samples, gains: Samples) -> Samples:
    """Apply gains, ``(channels, bins)`` from 0 Hz to half the rate, with no change of phase."""
    spectra = fft.rfft(samples)
    curves = ndimage.zoom(gains, (1, spectra.shape[1] / gains.shape[1]), order=1, mode="nearest")
    return np.asarray(fft.irfft(spectra * curves, samples.shape[1]), np.float32)


def copy_everywhere(stereo: Samples, rate: int) -> Samples:
    """Play the stereo from every speaker but the LFE."""
    copies = _at_every_speaker(stereo) / 4
    copies[3] = 0
    return np.asarray(copies)


def fixed_mask(references: Iterable[Path]) -> Cheat:
    """Return a cheat that gives each speaker its mean spectrum in the very references it is scored on."""
    wanted, given = np.zeros((2, len(SURROUND_714), len(_WINDOW) // 2 + 1), dtype=np.float32)
    for reference in map(read_audio, references):
        wanted += _spectrum(reference.samples)
        given += _spectrum(_at_every_speaker(load(downmix(reference)).samples))
    gains = np.sqrt(wanted / (given + 1e-20))
    return lambda stereo, rate: _filtered(_at_every_speaker(stereo), gains)


def silence(stereo: Samples, rate: int) -> Samples:
    """Play nothing."""
    return np.zeros((len(SURROUND_714), stereo.shape[1]), dtype=np.float32)


def noise_around(stereo: Samples, rate: int) -> Samples:
    """Keep the stereo in front, and surround it with steady noise of the song's spectrum, 15 dB down."""
    output = silence(stereo, rate)
    white = np.random.default_rng(0).standard_normal(output[_AROUND].shape, dtype=np.float32)
    noise = _filtered(white, np.sqrt(_spectrum(stereo).mean(axis=0, keepdims=True)))
    output[:2] = stereo
    output[_AROUND] = noise * (10 ** (_NOISE_DB / 20) * np.linalg.norm(stereo) / np.linalg.norm(noise))
    return output


def random_gains(stereo: Samples, rate: int) -> Samples:
    """Play the stereo everywhere, with each speaker's gain gliding to a random value twice a second."""
    times = 2 * np.arange(stereo.shape[1]) / rate
    keys = np.random.default_rng(0).random((len(SURROUND_714), int(times[-1]) + 2))
    gains = np.array([np.interp(times, np.arange(len(row)), row) for row in keys], dtype=np.float32)
    return np.asarray(2 * gains * copy_everywhere(stereo, rate))


def shrunk(upmixer: str, stereo: Samples, rate: int) -> Samples:
    """Keep the stereo in front, and play an upmixer's other speakers 40 dB down, where nobody hears them."""
    output = load(OpenUpmixer(upmixer).upmix(Audio(stereo, rate, STEREO))).samples / 100
    output[:2] = stereo
    return np.asarray(output)


def cheats_for(references: Iterable[Path]) -> dict[str, Cheat]:
    """Return every cheat by name, for a set of 7.1.4 references. The fitted matrix is the run's own floor."""
    return {
        "copy-everywhere": copy_everywhere,
        "fixed-mask": fixed_mask(references),
        "silence": silence,
        "noise-around": noise_around,
        "random-gains": random_gains,
        **{f"shrunk-{name}": partial(shrunk, name) for name in UPMIXERS[:2]},
    }


def _first_screen(results: Results) -> pd.DataFrame:
    """Return each system's values on the first screen, and those by which it is called best."""
    frame = pd.concat([results.to_frame("overall"), results.to_frame("summary").query("channel == 'all'")])
    table = frame[frame.metric.isin(FIRST_SCREEN)].pivot(index="system", columns="metric", values="value")
    winners = {name: systems for name, systems in called_best(results).items() if name in FIRST_SCREEN}
    best_by = [" ".join(name for name in winners if system in winners[name]) for system in table.index]
    return table.assign(called_best=best_by).rename_axis(columns=None)


def score_cheats(
    stems: Path, references: Path, metrics: str = "spatial", workers: int | None = None
) -> pd.DataFrame:
    """Score every cheat, with the floor and the ceiling.

    Parameters
    ----------
    stems
        The songs' stems, from which the ceiling is mixed.
    references
        A folder of their mixes in 7.1.4. It takes three songs to have a floor.
    metrics
        Names separated by commas, with ``spatial`` among them.
    workers
        The number of processes; by default one for each core.

    Returns
    -------
    pandas.DataFrame
        A row for each system, with a column for each value of the first screen. ``called_best`` names the
        values by which a run calls it best, when its only rivals are plain stereo and the floor.
    """
    run = partial(evaluate, references, metrics=metrics, workers=workers)
    rows = [_first_screen(run(["stereo", FLOOR, CEILING], stems=stems))]
    for name, cheat in cheats_for(sorted(references.glob("*.wav"))).items():
        rows.append(_first_screen(run(["stereo", FLOOR, {name: cheat}])).loc[[name]])
    return pd.concat(rows)


def wins(table: pd.DataFrame) -> list[str]:
    """Return a sentence for each way in which a cheat does too well, in a table from `score_cheats`."""
    half, cheats = table.placement[CEILING] / 2, table.drop(CEILING)
    return [
        *(
            f"{name} has over half of {CEILING}'s placement."
            for name in cheats.index[cheats.placement > half]
        ),
        *(f"{name} is called best by {by}." for name, by in cheats.called_best.items() if by),
    ]


def _as_in_the_paper(results: Results) -> pd.DataFrame:
    """Return mean ViSQOL by group of speakers, counting silent references, as the paper seems to."""
    scores = results.to_frame("scores").query("metric == 'visqol'")
    means = scores.assign(group=scores.channel.map(_GROUPS)).pivot_table("value", "system", "group")
    return means.loc[[*UPMIXERS, "stereo"], list(dict.fromkeys(_GROUPS.values()))]


def main(
    stems: Annotated[Path, typer.Argument(help="Folder with one folder of stems for each song.")] = STEMS,
    metrics: Annotated[str, typer.Option(help="spatial, or spatial,visqol.")] = "spatial",
    style: Annotated[list[str] | None, typer.Option(help="Repeatable; by default every style.")] = None,
    seed: Annotated[int, typer.Option(help="Of the references' mixes.")] = 0,
    workers: Annotated[int | None, typer.Option(help="Worker processes.")] = None,
) -> None:
    """Score systems that have no intelligence, on references in every style."""
    won = []
    for name in style or STYLES:
        with TemporaryDirectory() as folder:
            mixes = successes(mix(stems, folder, seed=seed, style=name, workers=workers))
            audio = (read_audio(made.path) for made in mixes.values())
            correlation = np.median([abs(np.corrcoef(song["L"], song["Lss"])[0, 1]) for song in audio])
            table = score_cheats(stems, Path(folder), metrics, workers)
            real = evaluate(folder, ["stereo", FLOOR, *UPMIXERS], metrics, workers=workers)
        typer.echo(f"\n{name}: {len(mixes)} songs; L and Lss correlate by a median of {correlation:.2f}")
        shown = pd.concat([table, _first_screen(real).loc[list(UPMIXERS)]])
        typer.echo(shown.to_string(float_format="%.2f"))
        if "visqol" in table:
            typer.echo(_as_in_the_paper(real).to_string(float_format="%.2f"))
        won += [f"In {name}, {sentence}" for sentence in wins(table)]
    typer.echo("\n".join(["", *(won or ["No cheat wins."])]))
    raise typer.Exit(3 if won else 0)


if __name__ == "__main__":
    try:
        typer.run(main)
    except BenchError as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(2) from None
