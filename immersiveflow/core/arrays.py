"""Turning a caller's NumPy arrays and torch tensors into `Audio`, or saying why that cannot be done."""

from numbers import Real
from typing import Any

import numpy as np

from immersiveflow.core.audio import Audio, require_finite
from immersiveflow.core.audiofile import MAX_RATE, MIN_RATE
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, USUAL_LAYOUTS, Layout

#: `Audio`, a NumPy array or a torch tensor.
AudioLike = Any


def as_audio(
    value: AudioLike, rate: int | None = None, layout: Layout | None = None, what: str = "The audio"
) -> Audio:
    """Check audio that is in memory, and return it as `Audio`.

    Parameters
    ----------
    value
        `Audio`, or an array or tensor of floats, ``(channels, samples)``, with full scale at 1. Mono may
        be flat. A tensor may be on a GPU, and may be attached to a graph.
    rate
        In Hz. Arrays need it; `Audio` has its own, which this must not contradict.
    layout
        The speaker behind each row of an array. By default the number of rows decides.
    what
        How messages refer to it.

    Examples
    --------
    >>> print(as_audio(np.zeros((6, 48_000)), 48_000).layout)
    L R C LFE Lss Rss
    """
    if not isinstance(value, Audio):
        samples = _samples(value, what)
        audio = Audio(samples, _rate(rate, what), _layout(samples.shape, layout, what))
    elif rate in (None, value.rate):
        audio = value
    else:
        raise InputError(f"{what} has a rate of {value.rate} Hz, but rate={rate} was given.")
    require_finite(audio.samples, audio.layout, audio.rate, 0, what)
    return audio


def _samples(value: Any, what: str) -> Any:
    if hasattr(value, "detach"):  # a tensor, recognised without importing torch
        value = value.detach().cpu()
        value = (value.float() if value.is_floating_point() else value).numpy()
    if not isinstance(value, np.ndarray):
        raise InputError(f"{what} is of type {type(value).__name__}; expected Audio, an array or a tensor.")
    if value.dtype.kind != "f":
        raise InputError(
            f"{what} holds {value.dtype} samples; expected floats with full scale at 1. "
            f"Divide integer samples by their full scale, which is 32768 for 16 bits."
        )
    if value.ndim not in (1, 2) or not value.size:
        hint = " Give one item of a batch at a time." if value.ndim == 3 else ""
        raise InputError(f"{what} has the shape {value.shape}; expected (channels, samples).{hint}")
    return np.ascontiguousarray(np.atleast_2d(value), dtype=np.float32)


def _rate(rate: object, what: str) -> int:
    if rate is None:
        raise InputError(f"{what} is an array, which has no sample rate. Give one, as in rate=48_000.")
    if not isinstance(rate, Real) or not MIN_RATE <= float(rate) <= MAX_RATE or float(rate) % 1:
        raise InputError(f"The rate is {rate!r}; expected a whole number from {MIN_RATE} to {MAX_RATE} Hz.")
    return int(float(rate))


def _layout(shape: tuple[int, ...], layout: Layout | None, what: str) -> Layout:
    rows, columns = shape
    if layout is not None and len(layout) == rows:
        return layout
    if rows > columns:
        raise InputError(f"{what} has the shape {shape}; expected (channels, samples). Transpose it.")
    if rows not in USUAL_LAYOUTS:
        if fitting := [name for name, known in LAYOUTS.items() if len(known) == rows]:
            raise InputError(f"{what} has {rows} channels: {' or '.join(fitting)}. Say which, with layout=.")
        raise InputError(f"{what} has {rows} channels; expected mono, stereo or one of {', '.join(LAYOUTS)}.")
    return USUAL_LAYOUTS[rows]
