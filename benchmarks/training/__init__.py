"""`bench train`: split the songs, extract their latents, and train or resume, in one process or many."""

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
from benchmarks.training.folder import require_same_training, saved_state, write_curves
from benchmarks.training.mixes import REMIX_STYLES, Mix, from_songs, from_stems
from immersiveflow.checkpoint import Card
from immersiveflow.codecs import Codec, CodecName, open_codec
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import digest
from immersiveflow.core.errors import InputError
from immersiveflow.devices import find_device, training_precision
from immersiveflow.latents import Latents, Statistics, extract
from immersiveflow.recipe import Preset
from immersiveflow.soundprint import soundprint
from immersiveflow.train import Trainer

_WAIT = timedelta(hours=24)  # for another process's share of the extraction


def _extracted(
    mixes: Sequence[Mix], codec: Codec, threads: bool, accelerator: Accelerator, workers: Workers
) -> list[Latents]:
    """Return the mixes' latents. Each process extracts its share, and finds the rest in the cache."""
    work: list[Callable[[Cache], Latents]] = [
        partial(extract, codec, mix.digest, mix.make, mix.style) for mix in mixes
    ]
    jobs = [(number, partial(on_one_core, job) if threads else job) for number, job in enumerate(work)]
    step = partial(workers.run, "Extracting latents", threads=threads)
    if accelerator.num_processes > 1:
        successes(step(dict(jobs[accelerator.process_index :: accelerator.num_processes])))
        accelerator.wait_for_everyone()
    return list(successes(step(dict(jobs))).values())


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
    codec
        ``vae``, ``mel`` or ``mask``.
    out
        The folder for the checkpoint, the state and the curves. No file of anyone else's in it is replaced.
    preset
        By default ``bundled`` for the mask codec, and ``paper`` for the others.
    remixes
        The number of random mixes to make of the stems, in all styles. The model then has styles.
    settings
        Its ``train`` changes the preset. Its seed, order, weights and workers apply, and so do its device
        and precision where they were given; otherwise a GPU and bfloat16 are used where there are any.
    listener
        Is told of progress.

    Returns
    -------
    Card
        The checkpoint's metadata, with its loss curve.
    """
    data, out, settings = Path(data).absolute(), Path(out), settings or Settings()
    state = saved_state(out)
    first_version = state is not None and state.card.space == "mask 1"  # it resumes as it began
    usual: Preset = "paper" if codec != "mask" else "small" if first_version else "bundled"
    recipe = recipe_for(preset or usual, settings.train)
    if recipe.network == "unet" and codec != "mask":
        raise InputError(f"The network unet needs the mask codec, not {codec}. Choose another --preset.")
    wanted = find_device(settings.device)
    on_cpu = wanted.type == "cpu"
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
    weights = runtime_of(settings, listener.notice).weights
    space = open_codec(codec, weights, str(device), state.card.space if state else None)

    with Workers(settings.workers, listener) as workers:
        fit, held_out = (
            from_songs(data, settings, workers)
            if remixes is None
            else from_stems(data, remixes, recipe.window_s, settings.seed, workers)
        )
        songs = [sorted(song for song, _ in part.songs.values()) for part in (fit, held_out)]
        card = Card(
            codec=codec,
            space=space.space(),
            recipe=recipe,
            seed=settings.seed,
            data=digest(songs, remixes),
            songs=tuple(songs[0]),
            styles=state.card.styles if state else REMIX_STYLES if remixes else (),
        )
        if state:
            require_same_training(state, card)
        out.mkdir(parents=True, exist_ok=True)
        listener.notice(
            f"Training on {len(fit.songs)} song(s), in {precision} on {device.type}, "
            f"with {accelerator.num_processes} process(es). Held out: {', '.join(held_out.songs)}."
        )
        jobs = {song: partial(soundprint, song, stereo) for song, stereo in fit.songs.values()}
        prints = successes(workers.run("Taking sound prints", jobs))
        latents = _extracted([*fit.mixes, *held_out.mixes], space, codec != "mask", accelerator, workers)

    learned, unseen = latents[: len(fit.mixes)], latents[len(fit.mixes) :]
    statistics = (
        state.statistics if state else Statistics.of(learned, len(card.styles), one_scale=codec == "mask")
    )
    frames = recipe.window_frames(space.frame_rate)
    trainer = Trainer(card, statistics, frames, accelerator, device, precision, not on_cpu, listener.notice)
    if state:
        trainer.resume(state)
        listener.notice(f"Resuming from step {trainer.step}.")
    left_alone: set[str] = set()
    began, first = time.monotonic(), trainer.step
    if total := max(recipe.steps - first, 0):
        listener.progress("Training", 0, total, None)
    for saved in trainer.run(learned, unseen, prints, out):
        if done := trainer.step - first:
            listener.progress("Training", done, total, (time.monotonic() - began) / done * (total - done))
        if saved and accelerator.is_main_process:
            for name in set(write_curves(out, trainer.card.curve)) - left_alone:
                left_alone.add(name)
                listener.notice(
                    f"{out / name} has been changed, so it is left as it is. Move it for a new one."
                )
            listener.notice("Step {}: loss {:.4f}, held out {:.4f}.".format(*trainer.card.curve[-1]))
    listener.notice(f"Finished at step {trainer.step}. Run it as the system immersiveflow-{codec}={out}")
    accelerator.end_training()
    return trainer.card
