"""Time training and sampling against plain float32 loops on the same network, in one run.

python -m benchmarks.speed.flow [--device cuda] [--preset paper] [--checkpoint PATH]

Training is timed on random latents of the VAE's shape. Sampling uses the checkpoint, by default the bundled
one; its error means something only for a trained model.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import typer
from accelerate import Accelerator

from immersiveflow import flow
from immersiveflow.checkpoint import Card, open_checkpoint
from immersiveflow.devices import find_device, training_precision
from immersiveflow.latents import Latents, Statistics
from immersiveflow.recipe import PRESETS, Recipe, Sampler
from immersiveflow.sampling import Model, network_for
from immersiveflow.train import Trainer
from immersiveflow.upmixer import BUNDLED, FlowUpmixer


def _milliseconds(work: Callable[[], object], device: torch.device) -> float:
    """Return the time of one call in the best of three rounds, after a round that compiles."""
    rounds, calls = [], 20 if device.type == "cuda" else 3
    for _ in range(4):
        began = time.perf_counter()
        for _ in range(calls):
            work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        rounds.append(1000 * (time.perf_counter() - began) / calls)
    return min(rounds[1:])


def _training(recipe: Recipe, device: torch.device) -> str:
    rng, frames = np.random.default_rng(0), recipe.window_frames(25)
    stereo, target = (rng.random(shape).astype(np.float16) for shape in ((4500, 128), (2, 4500, 768)))
    songs = [Latents(stereo, target)]
    statistics, on_gpu = Statistics.of(songs), device.type == "cuda"
    network = network_for(recipe, statistics).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), recipe.rate)
    z_1, condition = (torch.randn(recipe.batch, frames, width, device=device) for width in (768, 128))

    def plain_step() -> None:
        optimiser.zero_grad()
        t = torch.rand(recipe.batch, device=device)
        flow.loss(network, torch.randn_like(z_1), z_1, t, condition).backward()
        optimiser.step()

    card = Card(codec="vae", space="", recipe=recipe, seed=0, data="", songs=())
    precision = training_precision(device)
    trainer = Trainer(card, statistics, frames, Accelerator(False, cpu=not on_gpu), device, precision, on_gpu)
    plain, ours = _milliseconds(plain_step, device), _milliseconds(lambda: trainer.advance(songs), device)
    return f"Training step: plain {plain:.1f} ms, ours in {precision} {ours:.1f} ms ({plain / ours:.1f}x)"


def _sampling(checkpoint: Path, device: torch.device) -> str:
    trained = open_checkpoint(checkpoint)
    frame_rate = FlowUpmixer(trained).codec.frame_rate
    exact = Model.load(trained, frame_rate, str(device), "float32")
    rng = np.random.default_rng(0)
    noise, condition = (
        rng.standard_normal((exact.window, part.shape[1]), np.float32)
        for part in (exact.statistics.target, exact.statistics.condition)
    )
    varied = np.arange(len(exact.statistics.styles)) == 0
    condition = np.hstack([condition, np.tile(varied, (exact.window, 1))])
    z_0, given = (torch.from_numpy(each).to(device)[None] for each in (noise, condition))

    @torch.no_grad()
    def plain(tolerance: float = 1e-4) -> torch.Tensor:
        return flow.solve(lambda t, z: exact.field(z, t.reshape(1), given), z_0, Sampler(tolerance=tolerance))

    truth = plain(1e-6)[0].cpu().numpy()

    def error(sample: object) -> float:
        return float(np.linalg.norm(sample - truth) / np.linalg.norm(truth))

    allowed, plain_ms = error(plain()[0].cpu().numpy()), _milliseconds(plain, device)
    lines = [f"Sampling: plain dopri5 {plain_ms:.0f} ms, error {allowed:.2%}"]
    for precision in dict.fromkeys((training_precision(device), "float32")):
        model = Model.load(trained, frame_rate, str(device), precision)
        for steps in (4, 6, 8, 12, 16, 24, 32):
            sampler = Sampler(solver="midpoint", steps=steps)
            ours = partial(model.sample, noise, condition, noise, np.zeros_like(noise), sampler)
            if (found := error(ours())) <= allowed:
                break
        ms = _milliseconds(ours, device)
        verdict = f"{plain_ms / ms:.1f}x" if found <= allowed else "not matched"
        lines.append(f"  midpoint, {steps} steps, {precision}: {ms:.0f} ms, error {found:.2%} ({verdict})")
    return "\n".join(lines)


def main() -> None:
    """Print both comparisons."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--preset", default="paper", choices=("paper", "small"))
    parser.add_argument("--checkpoint", type=Path, default=BUNDLED)
    arguments = parser.parse_args()
    device = find_device(arguments.device)
    typer.echo(_training(PRESETS[arguments.preset], device))
    typer.echo(_sampling(arguments.checkpoint, device))


if __name__ == "__main__":
    main()
