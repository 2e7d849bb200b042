"""The settings of a model, of its training and of its sampler, and their presets."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Preset = Literal["paper", "small", "bundled"]


class Sampler(BaseModel):
    """How the flow is solved.

    Attributes
    ----------
    steps
        For ``euler`` and ``midpoint``, which evaluate the network once and twice a step.
    tolerance
        For ``dopri5``, both relative and absolute.
    temperature
        The scale of the starting noise. Less gives more typical and less varied mixes.
    strength
        The scale of the result's distance from the style's mean latent. More moves sounds further.
    style
        The style to mix in, for a checkpoint that has styles. None is the first of them, ``varied``.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    solver: Literal["dopri5", "midpoint", "euler"] = "dopri5"
    steps: int = Field(default=16, ge=1, le=1000)
    tolerance: float = Field(default=1e-4, ge=1e-6, le=0.1)
    temperature: float = Field(default=1.0, ge=0, le=2)
    strength: float = Field(default=1.0, ge=0, le=2)
    style: str | None = None

    def __str__(self) -> str:
        effort = f"tolerance {self.tolerance:g}" if self.solver == "dopri5" else f"{self.steps} step(s)"
        return f"{self.solver}, {effort}, temperature {self.temperature:g}, strength {self.strength:g}"


class Recipe(BaseModel):
    """A model and how to train it. The defaults are the paper's, where it gives one.

    Attributes
    ----------
    network
        ``transformer`` is the paper's. ``unet``, for the mask codec alone, shares its weights across bands.
    blocks, heads, width
        The size of the transformer, or of the one inside the U-Net.
    window_s
        The length of a training crop, and of what is sampled at once.
    batch
        Crops a step, over all processes.
    optimiser
        With ``muon``, Muon updates the hidden weight matrices and AdamW the rest.
    time_power
        Times are uniform numbers to this power. Above 1, more of the training goes to the start of the
        path, where the model has only the stereo to go by.
    save_every
        Steps between checkpoints, each with a point on the curves.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    network: Literal["transformer", "unet"] = "transformer"
    blocks: int = Field(default=12, ge=1, le=64)
    heads: int = Field(default=16, ge=1, le=64)
    width: int = Field(default=1024, ge=2, le=4096)
    window_s: float = Field(default=10, ge=0.2, le=60)
    batch: int = Field(default=16, ge=1, le=4096)
    optimiser: Literal["adamw", "muon"] = "adamw"
    rate: float = Field(default=1e-4, gt=0, le=1)
    steps: int = Field(default=200_000, ge=1, le=100_000_000)
    warmup: int = Field(default=1000, ge=0)
    weight_decay: float = Field(default=0.01, ge=0, le=1)
    ema: float = Field(default=0.999, ge=0, lt=1)
    time_power: float = Field(default=1, gt=0, le=16)
    save_every: int = Field(default=2000, ge=1)
    sampler: Sampler = Sampler()

    def window_frames(self, frame_rate: float) -> int:
        """Return the length of the window in a codec's frames."""
        return round(self.window_s * frame_rate)

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"width {self.width} is not a multiple of twice the {self.heads} heads")
        return self


PRESETS: dict[Preset, Recipe] = {
    "paper": Recipe(),
    "small": Recipe(
        blocks=3,
        heads=5,
        width=160,
        window_s=4,
        rate=1e-3,
        steps=6000,
        warmup=200,
        weight_decay=0.1,
        time_power=4,
        save_every=250,
        sampler=Sampler(solver="euler", steps=2, temperature=0.3, strength=0.6),
    ),
    "bundled": Recipe(
        network="unet",
        blocks=2,
        heads=4,
        width=192,
        window_s=3.84,
        optimiser="muon",
        rate=2e-3,
        steps=5500,
        warmup=50,
        weight_decay=0.1,
        ema=0.998,
        time_power=4,
        save_every=250,
        sampler=Sampler(solver="euler", steps=1, strength=1.15),
    ),
}
