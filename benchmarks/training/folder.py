"""The folder that `bench train` writes: what can be resumed from it, and what in it must not be replaced."""

import os
from pathlib import Path

from immersiveflow.checkpoint import MODEL_FILE, Card, Trained, open_checkpoint
from immersiveflow.core.errors import InputError
from immersiveflow.core.files import replacing
from immersiveflow.train import STATE_FILE
from reports.curves import Curve, curve_csv, curve_png

_CURVES = {"curves.csv": lambda curve: curve_csv(curve).encode(), "curves.png": curve_png}


def saved_state(out: Path) -> Trained | None:
    """Return the training that ``out`` holds. With none, no file there may have a name that training uses."""
    if os.path.lexists(out / STATE_FILE):
        return open_checkpoint(out / STATE_FILE)
    if taken := [name for name in (MODEL_FILE, *_CURVES) if os.path.lexists(out / name)]:
        raise InputError(
            f"{out} holds {' and '.join(taken)}, which training would replace, and no {STATE_FILE} to resume "
            f"from. Choose another --out."
        )
    return None


def _differences(saved: Card, wanted: Card) -> list[str]:
    """Say how two trainings differ, apart from their length and their sampler."""

    def identity(card: Card) -> dict[str, object]:
        recipe = card.recipe.model_dump(exclude={"steps", "save_every", "sampler"})
        return {"codec": card.codec, "latent space": card.space, "seed": card.seed, **recipe}

    theirs, ours = identity(saved), identity(wanted)
    changes = [f"{key} {theirs[key]}, not {ours[key]}" for key in ours if ours[key] != theirs[key]]
    return changes or (["other songs or remixes"] if saved.data != wanted.data else [])


def require_same_training(state: Trained, card: Card) -> None:
    """Refuse to resume unless the state, and the model beside it, are of the training that is asked for."""
    out = state.path.parent
    if changes := _differences(state.card, card):
        raise InputError(
            f"{out} holds a training with {'; '.join(changes)}. "
            f"Repeat its command to resume it, or choose another --out."
        )
    if os.path.lexists(out / MODEL_FILE):
        model = open_checkpoint(out / MODEL_FILE).card
        if _differences(model, card) or model.curve != state.card.curve[: len(model.curve)]:
            raise InputError(f"{out / MODEL_FILE} is from another training. Move it away to resume this one.")


def write_curves(out: Path, curve: Curve) -> list[str]:
    """Bring the loss curves up to date, and return the names of any files that were left alone.

    A file is replaced only if it is exactly what this training wrote at one of its last three saves.
    """
    left_alone = []
    for name, render in _CURVES.items():
        earlier = (curve[:-back] for back in (1, 2) if back < len(curve))
        content = render(curve)
        found = (out / name).read_bytes() if (out / name).exists() else content
        if found == content or found in map(render, earlier):
            with replacing(out / name) as partial:
                partial.write_bytes(content)
        else:
            left_alone.append(name)
    return left_alone
