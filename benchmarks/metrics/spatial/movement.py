"""Placement and balance error: how sound is shared between the groups of speakers, tile by tile.

Both start from the square root of each group's share of a tile's power. Its mean over time, band by band,
is the *balance*. What is left when the balance is taken away is the *movement*.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.metrics.tiles import ACTIVE, Floats, ratio

#: A reference moves if the RMS length of its movement is at least this. Rounding and dither stay under it.
MIN_MOVEMENT = 0.01
#: An output's tile is silent this far below the level at which the output plays the reference: 40 dB.
_SILENT = 1e-4
#: Credit for following the level fades out as the level explains this much more of an output's movement.
_TOO_MUCH_LEVEL = (0.15, 0.4)


class Movement(NamedTuple):
    """The two values. Each is None where the reference gives nothing to compare with."""

    placement: float | None
    balance_error: float | None


def compare_movement(reference: Floats, output: Floats) -> Movement:
    """Compare two signals from the power of each group, both ``(tiles in time, bands, groups)``.

    A tile that the output leaves silent has no place. It counts as no movement, so that gating cannot earn
    placement, and as the largest error of balance.
    """
    wanted, given = reference.sum(axis=-1), output.sum(axis=-1)
    active = wanted > ACTIVE * wanted.max()
    if not active.any():
        return Movement(None, None)
    sounding = active & (given > _SILENT * wanted * given.sum() / wanted.sum())
    our_balance, ours = _balance_and_movement(reference, active)
    their_balance, theirs = _balance_and_movement(output, sounding)

    distance = np.linalg.norm(their_balance - our_balance, axis=-1) / np.sqrt(2)
    heard = ratio(sounding.sum(axis=0), active.sum(axis=0))
    balance_error = float((heard * distance + (1 - heard))[active.any(axis=0)].mean())

    if (ours**2).sum() < MIN_MOVEMENT**2 * active.sum():
        return Movement(None, balance_error)
    agreement = (ours * theirs).sum() - _unearned(ours, theirs, _level_curves(wanted, active))
    return Movement(float(2 * agreement / ((ours**2).sum() + (theirs**2).sum())), balance_error)


def _level_curves(power: Floats, active: NDArray[np.bool_]) -> Floats:
    """Return each band's log level over time, with a mean of 0 and a length of 1 over the active tiles."""
    level = np.log(power, out=np.zeros_like(power), where=active)
    level = (level - ratio(level.sum(axis=0), active.sum(axis=0))) * active
    return ratio(level, np.linalg.norm(level, axis=0))


def _unearned(ours: Floats, theirs: Floats, level_curves: Floats) -> float:
    """Return the agreement that an output owes to moving with the level and with little else.

    Steady noise around the listener takes a larger share whenever the music is quiet, just as reverb does.
    The level then explains nearly all of the output's movement, and only about a third of a real mix's.
    """
    our_slopes, their_slopes = (np.einsum("tbg,tb->bg", each, level_curves) for each in (ours, theirs))
    excess = ratio((their_slopes**2).sum(), (theirs**2).sum()) - (our_slopes**2).sum() / (ours**2).sum()
    return float(np.interp(excess, _TOO_MUCH_LEVEL, (0, 1)) * max((our_slopes * their_slopes).sum(), 0))


def _balance_and_movement(power: Floats, kept: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    amplitudes = np.sqrt(ratio(power, power.sum(axis=-1, keepdims=True))) * kept[..., None]
    balance = ratio(amplitudes.sum(axis=0), kept.sum(axis=0)[:, None])
    return balance, (amplitudes - balance) * kept[..., None]
