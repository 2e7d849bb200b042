"""Conditional flow matching on the linear path, from noise ``z_0`` at t = 0 to data ``z_1`` at t = 1."""

from collections.abc import Callable

import torch
from torch import Tensor

from immersiveflow.core.errors import RenderError
from immersiveflow.recipe import Sampler

#: ``v(z_t, t, condition)``, with one time for each item of the batch.
Field = Callable[[Tensor, Tensor, Tensor], Tensor]

MAX_EVALUATIONS = 2000


def loss(field: Field, z_0: Tensor, z_1: Tensor, t: Tensor, condition: Tensor) -> Tensor:
    """Return the mean squared error of the velocity: equations 2 to 4 of the paper."""
    z_t = torch.lerp(z_0, z_1, t[:, None, None])
    return (field(z_t, t, condition) - (z_1 - z_0)).square().mean()


def solve(velocity: Callable[[Tensor, Tensor], Tensor], z_0: Tensor, sampler: Sampler) -> Tensor:
    """Follow ``velocity(t, z_t)`` from 0 to 1.

    Dormand-Prince picks its steps by the error of all of ``z_0``, so give it one sample at a time.
    """
    if sampler.solver == "dopri5":
        return _dormand_prince(velocity, z_0, sampler.tolerance)
    z_t, step = z_0, 1 / sampler.steps
    for t in torch.arange(sampler.steps, device=z_0.device) * step:
        slope = velocity(t, z_t)
        if sampler.solver == "midpoint":
            slope = velocity(t + step / 2, z_t + slope * (step / 2))
        z_t = z_t + step * slope
    return z_t


def _dormand_prince(velocity: Callable[[Tensor, Tensor], Tensor], z_0: Tensor, tolerance: float) -> Tensor:
    from torchdiffeq import odeint  # slow to import, and the bundled model does not need it

    evaluations = 0

    def counted(t: Tensor, z_t: Tensor) -> Tensor:
        nonlocal evaluations
        if (evaluations := evaluations + 1) > MAX_EVALUATIONS:
            raise RenderError(
                f"The solver did not finish in {MAX_EVALUATIONS} evaluations. Raise the sampler's "
                f"tolerance, or choose the solver midpoint."
            )
        return velocity(t, z_t)

    times = torch.tensor([0.0, 1.0], device=z_0.device)
    options = {"step_t": times[1:]}  # it would step past 1, where nothing was learned
    path: Tensor = odeint(
        counted, z_0, times, rtol=tolerance, atol=tolerance, method="dopri5", options=options
    )
    return path[-1]
