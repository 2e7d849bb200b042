"""`bench train`: split, extract, then train or resume, on one process or on each of many."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator, InitProcessGroupKwargs

from benchmarks.execution import Listener, Workers, successes
from benchmarks.registry.metrics import runtime_of
from benchmarks.registry.models import on_one_core
from benchmarks.settings import Settings, recipe_for
from benchmarks.training import mixes as material
from immersiveflow.checkpoint import MODEL_FILE, Card, Trained, open_checkpoint
from immersiveflow.codecs import Codec, CodecName, open_codec
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import digest
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import replacing, write_text
from immersiveflow.devices import find_device, training_precision
from immersiveflow.latents import Latents, Statistics, extract
from immersiveflow.recipe import Preset
from immersiveflow.soundprint import soundprint
from immersiveflow.train import STATE_FILE, Trainer
from reports.curves import curve_csv, curve_png

_WAIT = timedelta(hours=24)  # for another process's share of the extraction


def _state_to_resume(out: Path, card: Card) -> Trained | None:
    """The training that ``out`` holds, which must be this one. Its length and sampler may differ."""
    if not (out / STATE_FILE).exists():
        if (out / MODEL_FILE).exists():
            raise InputError(
                f"{out} holds a model, and no {STATE_FILE} to resume it from. Choose another --out."
            )
        return None

    def identity(of: Card) -> dict[str, object]:
        recipe = of.recipe.model_dump(exclude={"steps", "save_every", "sampler"})
        return {"codec": of.codec, "latent space": of.space, "seed": of.seed, **recipe}

    state = open_checkpoint(out / STATE_FILE)
    theirs, ours = identity(state.card), identity(card)
    changes = [f"{key} {theirs[key]}, not {ours[key]}" for key in ours if ours[key] != theirs[key]]
    if changes or state.card.data != card.data:
        raise InputError(
            f"{out} holds a training with {'; '.join(changes) or 'other songs or remixes'}. "
            f"Repeat its command to resume it, or choose another --out."
        )
    return state


def _extracted(
    mixes: Sequence[material.Mix], codec: Codec, threads: bool, accelerator: Accelerator, workers: Workers
) -> list[Latents]:
    """Each process extracts its share, and then finds the others' in the cache."""
    work: list[Callable[[Cache], Latents]] = [partial(extract, codec, mix.digest, mix.make) for mix in mixes]
    jobs = [(number, partial(on_one_core, job) if threads else job) for number, job in enumerate(work)]
    step = partial(workers.run, "Extracting latents", threads=threads)
    if accelerator.num_processes > 1:
        successes(step(dict(jobs[accelerator.process_index :: accelerator.num_processes])))
        accelerator.wait_for_everyone()
    return list(successes(step(dict(jobs))).values())


def _write_curves(out: Path, card: Card) -> None:
    write_text(out / "curves.csv", curve_csv(card.curve))
    with replacing(out / "curves.png") as partial_file:
        partial_file.write_bytes(curve_png(card.curve))


def train(
    data: Path | str,
    codec: CodecName,
    out: Path | str,
    *,
    preset: Preset | None = None,
    remixes: int | None = None,
    settings: Settings | None = None,
    listener: Listener | None = None,
) -> Card:
    """Train ImmersiveFlow into the folder ``out``, or resume the training that is there.

    Parameters
    ----------
    data
        A folder of 7.1.4 songs; with ``remixes``, a folder of folders of stems to make that many mixes of.
    preset
        By default ``small`` for the mask codec, and ``paper`` for the others.
    settings
        Its ``train`` changes the preset. Its seed, order, weights and workers apply, and so do its device
        and precision where they were given; otherwise a GPU and bfloat16 are used where there are any.
    """
    data, out, settings = Path(data).absolute(), Path(out), settings or Settings()
    recipe = recipe_for(preset or ("small" if codec == "mask" else "paper"), settings.train)
    on_cpu = settings.device == "cpu" and (
        "device" in settings.model_fields_set or not torch.cuda.is_available()
    )
    wanted = find_device(settings.device)
    handlers = [InitProcessGroupKwargs(timeout=_WAIT)]
    accelerator = Accelerator(False, mixed_precision="no", cpu=on_cpu, kwargs_handlers=handlers)
    device = wanted if on_cpu or (wanted.index and accelerator.num_processes == 1) else accelerator.device
    if device.index is not None and not on_cpu:
        torch.cuda.set_device(device)
    if recipe.batch % accelerator.num_processes:
        raise InputError(
            f"A batch of {recipe.batch} cannot be shared by {accelerator.num_processes} processes."
        )
    listener = (accelerator.is_main_process and listener) or Listener()
    precision = settings.precision if "precision" in settings.model_fields_set else training_precision(device)
    if precision == "float16":
        raise InputError("Training runs in bfloat16 or float32, not float16.")
    space = open_codec(codec, runtime_of(settings, listener.notice).weights, str(device))

    with Workers(settings.workers, listener) as workers:
        fit, held_out = (
            material.from_songs(data, settings, workers)
            if remixes is None
            else material.from_stems(data, remixes, recipe.window_s, settings.seed, workers)
        )
        songs = [sorted(song for song, _ in part.songs.values()) for part in (fit, held_out)]
        card = Card(
            codec=codec,
            space=space.space(),
            recipe=recipe,
            seed=settings.seed,
            data=digest(songs, remixes),
            songs=tuple(songs[0]),
        )
        state = _state_to_resume(out, card)
        out.mkdir(parents=True, exist_ok=True)
        listener.notice(
            f"Training on {len(fit.songs)} song(s), in {precision} on {device.type}, "
            f"with {accelerator.num_processes} process(es). Held out: {', '.join(held_out.songs)}."
        )
        jobs = {song: partial(soundprint, song, stereo) for song, stereo in fit.songs.values()}
        prints = successes(workers.run("Taking sound prints", jobs))
        latents = _extracted([*fit.mixes, *held_out.mixes], space, codec != "mask", accelerator, workers)

    learned, unseen = latents[: len(fit.mixes)], latents[len(fit.mixes) :]
    statistics = state.statistics if state else Statistics.of(learned)
    frames = recipe.window_frames(space.frame_rate)
    trainer = Trainer(card, statistics, frames, accelerator, device, precision, compiled=not on_cpu)
    if state:
        trainer.resume(state)
        listener.notice(f"Resuming from step {trainer.step}.")
    began, first = time.monotonic(), trainer.step
    if total := max(recipe.steps - first, 0):
        listener.progress("Training", 0, total, None)
    for saved in trainer.run(learned, unseen, prints, out):
        if done := trainer.step - first:
            listener.progress("Training", done, total, (time.monotonic() - began) / done * (total - done))
        if saved and accelerator.is_main_process:
            _write_curves(out, trainer.card)
            listener.notice("Step {}: loss {:.4f}, held out {:.4f}.".format(*trainer.card.curve[-1]))
    listener.notice(f"Finished at step {trainer.step}. Run it as the system immersiveflow-{codec}={out}")
    accelerator.end_training()
    return trainer.card
