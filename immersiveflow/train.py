"""The trainer. Each step's randomness comes from the seed and the step's number alone.

So a resumed training equals an unbroken one, and the number of processes changes only the rounding.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from immersiveflow import flow
from immersiveflow.checkpoint import MODEL_FILE, Arrays, Card, Trained, write_checkpoint
from immersiveflow.core.digest import seed_for
from immersiveflow.core.errors import BenchError
from immersiveflow.devices import computing_in
from immersiveflow.latents import Latents, Statistics, crops
from immersiveflow.recipe import Recipe
from immersiveflow.sampling import network_for

#: The checkpoint to resume from: the model's, with the live weights and the optimiser's state as well.
STATE_FILE = "state.safetensors"
_HELD_OUT_CROPS = 256
_STYLE_HIDDEN = 0.3  # the share of crops whose style is withheld, from which the model learns `varied`


def _arrays(tensors: dict[str, Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def _tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _moments(optimiser: torch.optim.Optimizer) -> Arrays:
    state = optimiser.state_dict()["state"]
    return _arrays({f"{number}.{kind}": value for number, of in state.items() for kind, value in of.items()})


def _optimisers(network: nn.Module, recipe: Recipe) -> dict[str, torch.optim.Optimizer]:
    """Return the optimisers, by the name of the group of arrays that holds their state."""
    by_muon: list[Tensor] = []
    by_adamw: list[Tensor] = []
    for weight in network.parameters():
        hidden = recipe.optimiser == "muon" and weight.ndim == 2 and min(weight.shape) >= 32
        (by_muon if hidden else by_adamw).append(weight)
    optimisers: dict[str, torch.optim.Optimizer] = {
        "optimiser": torch.optim.AdamW(by_adamw, weight_decay=recipe.weight_decay, fused=True)
    }
    if by_muon:
        optimisers["muon"] = torch.optim.Muon(
            by_muon, weight_decay=recipe.weight_decay, adjust_lr_fn="match_rms_adamw"
        )
    return optimisers


class Trainer:
    """A model in training, with its moving average, on every process of an `Accelerator`.

    Parameters
    ----------
    frames
        The length of a crop.
    compiled
        Use ``torch.compile``, with CUDA graphs where there is one GPU.
    notice
        Is given a sentence if compiling fails, in which case training goes on without it.
    """

    def __init__(
        self,
        card: Card,
        statistics: Statistics,
        frames: int,
        accelerator: Accelerator,
        device: torch.device,
        precision: str = "float32",
        compiled: bool = False,
        notice: Callable[[str], object] = lambda _: None,
    ) -> None:
        self.card, self.step, self._statistics, self._frames = card, card.step, statistics, frames
        self._accelerator, self._device, self._precision = accelerator, device, precision
        self._scales = {name: torch.from_numpy(a).to(device) for name, a in asdict(statistics).items()}
        with torch.random.fork_rng([]):
            torch.manual_seed(seed_for(card.seed, "weights"))
            self._live = network_for(card.recipe, statistics).to(device)
        self._average = copy.deepcopy(self._live).requires_grad_(False)
        self._optimisers = _optimisers(self._live, card.recipe)
        self._shared = accelerator.prepare(self._compiled(notice) if compiled else self._live)

    def _compiled(self, notice: Callable[[str], object]) -> object:
        """Return the compiled network if it gets through a trial step, and otherwise the plain one."""
        statistics, processes = self._statistics, self._accelerator.num_processes
        shapes = (self._frames, statistics.condition.shape[1]), (1, self._frames, statistics.target.shape[1])
        blank = Latents(np.zeros(shapes[0], np.float16), np.zeros(shapes[1], np.float16))
        try:
            network = torch.compile(self._live, mode="reduce-overhead" if processes == 1 else None)
            self._loss(network, [blank], slice(0, None, processes), "trial").backward()
        except Exception as error:  # noqa: BLE001 - a missing compiler, Triton or header each raise their own
            reason = str(error).strip().partition("\n")[0]
            notice(f"Training goes on without torch.compile, which failed: {reason}")
            return self._live
        return network

    def _loss(self, field: flow.Field, mixes: Sequence[Latents], mine: slice, *purpose: str) -> Tensor:
        """Draw the batch that the seed and ``purpose`` decide, and return the loss on its part ``mine``."""
        recipe, seed = self.card.recipe, seed_for(self.card.seed, *purpose)
        drawn = crops(mixes, recipe.batch, self._frames, seed)[mine]
        condition, target = (
            torch.from_numpy(np.stack(part)).to(self._device, non_blocking=True).float()
            for part in ([crop.condition for crop in drawn], [crop.target for crop in drawn])
        )
        generator = torch.Generator(self._device).manual_seed(seed)
        t = torch.rand(recipe.batch, generator=generator, device=self._device)[mine] ** recipe.time_power
        noise = torch.randn(recipe.batch, *target.shape[1:], generator=generator, device=self._device)[mine]
        # A fresh draw, if the codec gives a deviation.
        z_1 = target[:, 0] + (target[:, 1:] * noise[:, 1:]).sum(dim=1)
        z_1, condition = (
            (value - self._scales[name][0]) / self._scales[name][1]
            for name, value in (("target", z_1), ("condition", condition))
        )
        if styles := len(self._statistics.styles):
            told = torch.rand(recipe.batch, generator=generator, device=self._device)[mine] > _STYLE_HIDDEN
            style = torch.tensor([crop.style for crop in drawn], device=self._device) * told
            one_hot = nn.functional.one_hot(style, styles)[:, None].expand(-1, self._frames, -1)
            condition = torch.cat([condition, one_hot.float()], -1)
        with computing_in(self._precision, self._device):
            return flow.loss(field, noise[:, 0], z_1, t, condition)

    def advance(self, mixes: Sequence[Latents]) -> Tensor:
        """Take one step, and return this process's loss without waiting for the device."""
        recipe, accelerator = self.card.recipe, self._accelerator
        self._live.zero_grad()
        torch.compiler.cudagraph_mark_step_begin()
        mine = slice(accelerator.process_index, None, accelerator.num_processes)
        loss = self._loss(self._shared, mixes, mine, "step", str(self.step))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._live.parameters(), 1.0)
        for optimiser in self._optimisers.values():
            optimiser.param_groups[0]["lr"] = recipe.rate * min((self.step + 1) / (recipe.warmup + 1), 1)
            optimiser.step()
        self.step += 1
        # Early on the average is short, so that it forgets the random weights.
        update = get_ema_multi_avg_fn(min(recipe.ema, self.step / (self.step + 9)))
        update(list(self._average.parameters()), list(self._live.parameters()), self.step)
        return loss.detach()

    def held_out_loss(self, mixes: Sequence[Latents]) -> float:
        """Return the average model's loss, on the same crops, times and noise at every call."""
        batches = range(math.ceil(_HELD_OUT_CROPS / self.card.recipe.batch))
        with torch.no_grad():
            losses = [self._loss(self._average, mixes, slice(None), "held out", str(n)) for n in batches]
        return float(torch.stack(losses).mean())

    def resume(self, state: Trained) -> None:
        """Go on from a `STATE_FILE`."""
        self._average.load_state_dict(_tensors(state.arrays("weights")))
        self._live.load_state_dict(_tensors(state.arrays("live")))
        for group, optimiser in self._optimisers.items():
            moments: dict[int, dict[str, Tensor]] = {}
            for name, tensor in _tensors(state.arrays(group)).items():
                number, kind = name.split(".")
                moments.setdefault(int(number), {})[kind] = tensor
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        self.card, self.step = self.card.model_copy(update={"curve": state.card.curve}), state.card.step

    def _save(self, out: Path, prints: Arrays, with_state: bool = True) -> None:
        if not self._accelerator.is_main_process:
            return
        model = {
            "weights": _arrays(self._average.state_dict()),
            "statistics": asdict(self._statistics),
            "prints": prints,
        }
        if with_state:
            moments = {group: _moments(optimiser) for group, optimiser in self._optimisers.items()}
            live = _arrays(self._live.state_dict())
            write_checkpoint(out / STATE_FILE, self.card, **model, live=live, **moments)
        write_checkpoint(out / MODEL_FILE, self.card, **model)

    def run(
        self, mixes: Sequence[Latents], held_out: Sequence[Latents], prints: Arrays, out: Path
    ) -> Iterator[bool]:
        """Train up to the recipe's steps. After each, yield whether a checkpoint was written."""
        recipe, total = self.card.recipe, torch.zeros((), device=self._device)
        if self.step:  # a kill may have come between the state and the model
            self._save(out, prints, with_state=False)
            yield True
        while self.step < recipe.steps:
            try:
                total += self.advance(mixes)
            except torch.OutOfMemoryError as error:
                raise BenchError(f"{self._device} ran out of memory. Free it, or lower --batch.") from error
            if due := self.step % recipe.save_every == 0 or self.step == recipe.steps:
                loss = float(self._accelerator.reduce(total, "mean")) / (self.step - self.card.step)
                point = (self.step, loss, self.held_out_loss(held_out))
                if not all(map(math.isfinite, point)):
                    raise BenchError(
                        f"The loss is no longer finite at step {self.step}; the last checkpoint is kept. "
                        f"Train again with a lower rate."
                    )
                self.card = self.card.model_copy(update={"curve": (*self.card.curve, point)})
                self._save(out, prints)
                total.zero_()
            yield due
