"""The checks that every metric makes of its audio, so that a direct call is as safe as a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from immersiveflow.core.arrays import AudioLike, as_audio
from immersiveflow.core.audio import Audio, Source, require_finite
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import Layout
from immersiveflow.core.resample import resampled

#: Lengths that differ by less than this count as equal, since codecs and resamplers pad or drop a little.
LENGTH_TOLERANCE_S = 0.1


def checked(source: Source, what: str) -> Source:
    """Return audio at 48 kHz, after refusing it if it is empty or holds samples that are not finite.

    A file checks its own samples as it is read, so only audio that is in memory is searched here.
    """
    if not source.frames:
        raise InputError(f"{what} has no samples.")
    if isinstance(source, Audio):
        require_finite(source.samples, source.layout, source.rate, 0, what)
    return resampled(source)


def checked_estimate(
    reference: Source, estimate: Source, same_layout: bool = True, may_end_early: bool = False
) -> Source:
    """Return an estimate at 48 kHz, after refusing it if it cannot be compared with the reference.

    It must have the reference's rate. By default it must also have its layout, and must not end early.
    """
    if estimate.rate != reference.rate:
        raise InputError(
            f"The estimate has a rate of {estimate.rate} Hz, but the reference has {reference.rate} Hz. "
            f"Resample one of them, or use benchmarks.score, which resamples both."
        )
    if same_layout and estimate.layout != reference.layout:
        raise InputError(
            f"The estimate has the channels {estimate.layout}, but the reference has {reference.layout}. "
            f"Give both in one layout."
        )
    if not may_end_early and reference.frames - estimate.frames > LENGTH_TOLERANCE_S * reference.rate:
        raise _unequal_lengths(reference, estimate)
    return checked(estimate, "The estimate")


def as_pair(
    reference: AudioLike,
    estimate: AudioLike,
    rate: int | None,
    layout: Layout | None,
    same_layout: bool = True,
) -> tuple[Source, Source]:
    """Return the two arguments of a plain function at 48 kHz, checked and of one length."""
    ours = as_audio(reference, rate, layout, "The reference")
    theirs = as_audio(estimate, rate, layout, "The estimate")
    ready = checked_estimate(ours, theirs, same_layout)
    if theirs.frames - ours.frames > LENGTH_TOLERANCE_S * ours.rate:
        raise _unequal_lengths(ours, theirs)
    return checked(ours, "The reference"), ready


def by_channel(values: Sequence[Any], audio: AudioLike) -> Any:
    """Return one value for each channel of ``audio`` as an array, or a float if ``audio`` is flat."""
    return values[0] if getattr(audio, "ndim", 2) == 1 else np.array(values)


def _unequal_lengths(reference: Source, estimate: Source) -> InputError:
    return InputError(
        f"The estimate lasts {estimate.frames / estimate.rate:.2f} s, but the reference lasts "
        f"{reference.frames / reference.rate:.2f} s. Cut both to the part that they share."
    )
