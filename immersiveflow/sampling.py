"""Sampling a whole song's latent, window by window, in bounded memory.

Where a window overlaps the one before, it starts from the same noise, and its velocity is blended with the
one that leads to the earlier result. So the join has no seam, and none of a cross-fade's dip in variety.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from immersiveflow import flow
from immersiveflow.checkpoint import Trained
from immersiveflow.codecs.interface import Latent, Reader
from immersiveflow.core.errors import InputError
from immersiveflow.devices import computing_in, turn_on
from immersiveflow.dit import DiT
from immersiveflow.latents import Statistics
from immersiveflow.recipe import Recipe, Sampler
from immersiveflow.unet import UNet

_KEPT_FRAMES = 256  # before the last range asked for, since decoders read a little back


def network_for(recipe: Recipe, statistics: Statistics) -> nn.Module:
    """Return an untrained network. Its condition is the stereo's features, and then the style as one-hot."""
    features, given, styles = (
        statistics.target.shape[1],
        statistics.condition.shape[1],
        len(statistics.styles),
    )
    if recipe.network == "unet":
        return UNet(features, given, styles, recipe.width, recipe.blocks, recipe.heads)
    return DiT(features, given + styles, recipe.width, recipe.blocks, recipe.heads)


def _graphed(field: flow.Field, *example: Tensor) -> flow.Field:
    """Record the field as a CUDA graph for one shape of input, since one window cannot keep a GPU busy."""
    inputs, graph, stream = [each.clone() for each in example], torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            field(*inputs)
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        output = field(*inputs)

    def replay(*given: Tensor) -> Tensor:
        for place, value in zip(inputs, given, strict=True):
            place.copy_(value)
        graph.replay()
        return output.clone()

    return replay


class Model:
    """A network that is ready to sample, from any number of threads. ``window`` is in frames."""

    def __init__(
        self,
        network: nn.Module,
        statistics: Statistics,
        window: int,
        device: str = "cpu",
        precision: str = "float32",
    ) -> None:
        self.statistics, self.window = statistics, window
        self._device, self._precision = torch.device(device), precision
        self._network = network.to(self._device).requires_grad_(False)
        self._graph: flow.Field | None = None

    @classmethod
    def load(cls, trained: Trained, frame_rate: float, device: str, precision: str) -> "Model":
        """Load a checkpoint, and refuse it if any array is missing, spare or of the wrong shape."""
        try:
            recipe, statistics = trained.card.recipe, trained.statistics
            with torch.device("meta"):
                network = network_for(recipe, statistics)
            weights = {name: torch.from_numpy(array) for name, array in trained.arrays("weights").items()}
            network.load_state_dict(weights, assign=True)
        except (RuntimeError, TypeError) as error:
            raise InputError(f"{trained.path} is damaged: its arrays do not fit its settings.") from error
        return cls(network, statistics, recipe.window_frames(frame_rate), device, precision)

    def field(self, z_t: Tensor, t: Tensor, condition: Tensor) -> Tensor:
        """Evaluate the network in the model's precision."""
        with computing_in(self._precision, self._device):
            velocity: Tensor = self._network(z_t, t, condition)
        return velocity

    def sample(
        self, noise: Latent, condition: Latent, earlier: Latent, hold: Latent, sampler: Sampler
    ) -> Latent:
        """Sample one window. All arrays are standardised, and have one row a frame.

        Parameters
        ----------
        earlier
            The previous window's result, where the two overlap.
        hold
            ``(frames, 1)``: 1 where a frame must stay as in ``earlier``, and 0 where it is free.
        """
        with torch.no_grad():
            z_0, given, goal, weight = (
                torch.from_numpy(each).to(self._device)[None] for each in (noise, condition, earlier, hold)
            )

            def velocity(field: flow.Field, t: Tensor, z_t: Tensor) -> Tensor:
                return torch.lerp(field(z_t, t.reshape(1), given), goal - z_0, weight)

            field: flow.Field = self.field
            if self._device.type != "cuda":
                return flow.solve(partial(velocity, field), z_0, sampler)[0].numpy()
            with turn_on(self._device), torch.cuda.device(self._device):
                if len(noise) == self.window:
                    field = self._graph = self._graph or _graphed(field, z_0, z_0.new_zeros(1), given)
                return flow.solve(partial(velocity, field), z_0, sampler)[0].cpu().numpy()


class Sampled:
    """One song's latent as a `Reader`. It is quick when read in order; going far back starts again.

    Parameters
    ----------
    length
        The number of frames in the song.
    style
        The place of the style in `Card.styles`. A model without styles ignores it.
    """

    def __init__(
        self, model: Model, condition: Reader, length: int, sampler: Sampler, seed: int, style: int = 0
    ) -> None:
        self._model, self._condition, self._length = model, condition, length
        self._sampler, self._seed = sampler, seed
        self._window = min(model.window, length)
        self._overlap = self._window // 4
        styles = model.statistics.styles
        self._style = np.tile(np.arange(len(styles)) == style, (self._window, 1))
        self._style_mean = styles[style] if len(styles) else model.statistics.target[0]
        self._restart()

    def _restart(self) -> None:
        self._rng = np.random.default_rng(self._seed)
        self._end = 0  # both arrays hold the frames just before this one
        self._noise = self._latent = np.empty((0, self._model.statistics.target.shape[1]), np.float32)

    def _advance(self) -> None:
        window, overlap = self._window, self._overlap
        end = min(max(self._end - overlap, 0) + window, self._length)
        new, old = end - self._end, window - (end - self._end)
        fresh = self._rng.standard_normal((new, self._noise.shape[1]), np.float32) * self._sampler.temperature
        self._noise = np.concatenate([self._noise[len(self._noise) - old :], fresh])
        latent = np.concatenate([self._latent, fresh])
        hold = np.clip((old - np.arange(window)[:, None]) / (overlap + 1), 0, 1).astype(np.float32)
        mean, deviation = self._model.statistics.condition
        condition = np.hstack([(self._condition(end - window, end) - mean) / deviation, self._style])
        sample = self._model.sample(self._noise, condition, latent[-window:], hold, self._sampler)
        settled = max(old - overlap, 0)
        latent[len(latent) - window + settled :] = sample[settled:]
        self._latent, self._end = latent, end

    def __call__(self, first: int, last: int) -> Latent:
        """Return the frames from ``first`` up to ``last``."""
        if first < self._end - len(self._latent):
            self._restart()
        while self._end < min(last + self._overlap, self._length):  # the next window revises the overlap
            self._latent = self._latent[-max(self._end - first + _KEPT_FRAMES, self._window) :]
            self._advance()
        mean, deviation = self._model.statistics.target
        start = self._end - len(self._latent)
        latent = self._latent[first - start : last - start] * deviation + mean
        return np.asarray(self._style_mean + self._sampler.strength * (latent - self._style_mean))
