"""The command that trains ImmersiveFlow."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from benchmarks.cli import options


def train(
    data: Annotated[Path, Option(metavar="DIR", help="Folder of 7.1.4 songs; of stems, with --remixes.")],
    codec: Annotated[Literal["vae", "mel", "mask"], Option(help="The latent space; mask needs no weights.")],
    out: Annotated[Path, Option(metavar="DIR", help="Folder for the checkpoint and the curves.")],
    preset: Annotated[
        Literal["paper", "small", "bundled"] | None,
        Option(help="[default: bundled for mask, otherwise paper]"),
    ] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Steps in all [default: the preset's].")] = None,
    batch: Annotated[int | None, Option(metavar="N", help="Crops a step [default: 16].")] = None,
    remixes: Annotated[
        int | None, Option(metavar="N", help="Train on this many random mixes of the stems in --data.")
    ] = None,
    order: options.Orders = None,
    seed: options.Seed = None,
    workers: options.WorkerCount = None,
    weights: options.Weights = None,
    device: Annotated[
        str | None, Option(metavar="cpu|cuda[:N]", help="[default: a GPU, if there is one]")
    ] = None,
    precision: Annotated[
        str | None, Option(metavar="NAME", help="float32 or bfloat16 [default: bfloat16 where it is native].")
    ] = None,
    config: options.Config = None,
) -> None:
    """Train ImmersiveFlow. The same command resumes a training that was stopped."""
    from benchmarks import training
    from benchmarks.cli.progress import display

    changes = {name: value for name, value in {"steps": steps, "batch": batch}.items() if value is not None}
    machine = {"workers": workers, "weights": weights, "device": device, "precision": precision}
    settings = options.settings_from(config, train=changes, order=order or None, seed=seed, **machine)
    with display() as listener:
        training.train(data, codec, out, preset=preset, remixes=remixes, settings=settings, listener=listener)
