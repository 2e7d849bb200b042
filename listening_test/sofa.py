"""A head's impulse responses, in the free field or in a room, read from SOFA (AES69) files."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from immersiveflow.core.audiofile import MAX_RATE, MIN_RATE
from immersiveflow.core.errors import InputError

Floats = NDArray[np.float64]

#: Gardner and Martin's measurements; their terms are in the NOTICE beside the file.
KEMAR = Path(__file__).parent / "data" / "MIT_KEMAR_normal_pinna.sofa"
MAX_DIRECTIONS = 50_000
MAX_RESPONSE_S = 4
MAX_VALUES = 100_000_000
_ROOM_CONVENTIONS = ("MultiSpeakerBRIR", "SingleRoomDRIR", "SingleRoomSRIR", "SingleRoomMIMOSRIR")
#: Whatever its convention, a set is a room's if this share of its energy comes so long after its peak.
_LATE_SHARE, _LATE_S = 0.003, 0.015


@dataclass(frozen=True, eq=False)
class Hrirs:
    """One head's measurements.

    Attributes
    ----------
    directions
        Distinct unit vectors, ``(directions, 3)``: x to the front, y to the left, z up.
    responses
        ``(directions, 2, taps)``, left ear first.
    delays
        ``(directions, 2)``: samples by which each response is to be delayed.
    rate
        In Hz.
    in_room
        Whether they are the responses of loudspeakers in a room, which cannot be interpolated.
    """

    directions: Floats
    responses: Floats
    delays: Floats
    rate: int
    in_room: bool


def unit_vectors(azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Floats:
    """Return directions as ``(..., 3)`` vectors, from angles in degrees as BS.2051 and SOFA give them.

    Examples
    --------
    >>> unit_vectors(90, 0).round(9).tolist()  # to the left
    [0.0, 1.0, 0.0]
    """
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    flat = np.cos(elevation)
    return np.stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)], axis=-1)


def _cartesian(file: h5py.File, name: str, default: tuple[int, int, int] = (0, 0, 0)) -> Floats:
    """Return a variable's vectors as ``(vectors, 3)``; an emitter's is that of the first measurement."""
    if name not in file:
        return np.array([default], dtype=float)
    values: Floats = np.asarray(file[name], dtype=float)
    values = values[..., 0] if values.ndim == 3 else values.reshape(-1, 3)
    typed = file.get("ListenerView", file[name]) if name == "ListenerUp" else file[name]
    if "spherical" in str(typed.attrs.get("Type")).lower():
        return unit_vectors(values[:, 0], values[:, 1]) * values[:, 2:]
    return values


def _in_front_of_head(file: h5py.File, count: int) -> tuple[NDArray[np.intp], Floats]:
    """Return the measurements of an HRTF convention, and their positions as ``(measurements, 1, 3)``."""
    if file["SourcePosition"].shape != (count, 3):
        raise ValueError("it does not have two ears for each source position")
    if not np.allclose(_cartesian(file, "ListenerView")[:, 1:], 0, atol=1e-6):
        raise ValueError("its listener does not face along the x axis")
    return np.arange(count), _cartesian(file, "SourcePosition")[:, None]


def _around_head(file: h5py.File, count: int, emitters: int) -> tuple[NDArray[np.intp], Floats]:
    """Return the measurements of a room convention that are used, and where the head has their emitters.

    They are those of the first seat, with the head turned least. If there is only one loudspeaker, each turn
    of the head stands for a direction instead. The positions are ``(measurements, emitters, 3)``.
    """
    seats, sources, views, ups = (
        np.broadcast_to(vectors, (count, 3))
        for vectors in (
            _cartesian(file, "ListenerPosition"),
            _cartesian(file, "SourcePosition"),
            _cartesian(file, "ListenerView", (1, 0, 0)),
            _cartesian(file, "ListenerUp", (0, 0, 1)),
        )
    )
    lefts = np.cross(ups, views)
    axes = np.stack([views, lefts, np.cross(views, lefts)], axis=1)
    if not np.all((lengths := np.linalg.norm(axes, axis=2, keepdims=True)) > 0):
        raise ValueError("its listener's view has no direction")
    axes = axes / lengths
    used = np.flatnonzero(np.isclose(seats, seats[0]).all(axis=1))
    if emitters > 1 or not np.allclose(sources, sources[0]):
        straight = axes[used[axes[used, 0, 0].argmax()]]
        used = used[np.isclose(axes[used], straight).all(axis=(1, 2))]
    offsets = np.broadcast_to(_cartesian(file, "EmitterPosition")[:emitters], (emitters, 3))
    return used, np.einsum("mac,mec->mea", axes[used], (sources - seats)[used, None] + offsets)


def _is_reverberant(responses: Floats, rate: float) -> bool:
    energy = np.einsum("den,den->n", responses, responses)
    return bool(energy[energy.argmax() + round(_LATE_S * rate) :].sum() > _LATE_SHARE * energy.sum())


def _read(file: h5py.File) -> Hrirs:
    if missing := [name for name in ("Data.IR", "Data.SamplingRate", "SourcePosition") if name not in file]:
        raise ValueError(f"it has no {missing[0]}")
    data, rate = file["Data.IR"], float(np.ravel(file["Data.SamplingRate"])[0])
    if data.ndim not in (3, 4) or data.shape[1] != 2 or not data.size:
        raise ValueError(f"its responses have the shape {data.shape}, not two ears for each measurement")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise ValueError(f"its rate is {rate:g} Hz")
    # Since SOFA 2.0 the emitters come after the taps; in the data type FIRE they come before.
    taps_axis = 3 if data.ndim == 4 and "FIRE" in str(file.attrs.get("DataType")) else 2
    count, taps = len(data), data.shape[taps_axis]
    emitters = data.size // (count * 2 * taps)
    in_room = any(name in str(file.attrs.get("SOFAConventions")) for name in _ROOM_CONVENTIONS)
    placed = in_room or data.ndim == 4
    used, positions = _around_head(file, count, emitters) if placed else _in_front_of_head(file, count)
    positions = positions.reshape(-1, 3)
    total = len(positions)
    if total > MAX_DIRECTIONS or taps > MAX_RESPONSE_S * rate or total * 2 * taps > MAX_VALUES:
        raise ValueError(
            f"it has {total} directions of {taps / rate:.3g} s, and the limits are {MAX_DIRECTIONS} "
            f"directions, {MAX_RESPONSE_S} s and {MAX_VALUES} values in all"
        )
    stored = np.moveaxis(np.asarray(data[used] if placed else data, dtype=float), taps_axis, -1)
    responses = stored.reshape(len(used), 2, emitters, taps).swapaxes(1, 2).reshape(total, 2, taps)
    delays = np.atleast_3d(np.asarray(file.get("Data.Delay", 0), dtype=float))
    delays = np.broadcast_to(delays, (count, 2, emitters))[used].swapaxes(1, 2).reshape(total, 2)
    distances = np.linalg.norm(positions, axis=1)
    if not (np.isfinite(responses).all() and responses.any(axis=2).all() and np.all(distances > 0)):
        raise ValueError("a response is silent or not finite, or a position has no direction")
    if not np.all((delays >= 0) & (delays <= MAX_RESPONSE_S * rate)):
        raise ValueError(f"its delays are not within 0 and {MAX_RESPONSE_S} s")
    directions = positions / distances[:, None]
    # Of a direction measured at several distances, keep the farthest.
    order = np.argsort(-distances, kind="stable")
    kept = order[np.unique(directions[order].round(6), axis=0, return_index=True)[1]]
    in_room = in_room or _is_reverberant(responses, rate)
    return Hrirs(directions[kept], responses[kept], delays[kept], round(rate), in_room)


def read_sofa(path: Path = KEMAR) -> Hrirs:
    """Read head-related or binaural room impulse responses.

    Parameters
    ----------
    path
        A SOFA file with two receivers, of the convention SimpleFreeFieldHRIR, MultiSpeakerBRIR,
        SingleRoomDRIR, SingleRoomSRIR or SingleRoomMIMOSRIR. Positions may be spherical or Cartesian.

    Examples
    --------
    >>> read_sofa().responses.shape
    (710, 2, 512)
    """
    if not path.is_file():
        raise InputError(f"There is no SOFA file at {path}.")
    try:
        with h5py.File(path, "r") as file:
            return _read(file)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be used: {error}. Expected a SOFA file with the responses of two ears, such as "
            f"one of the convention SimpleFreeFieldHRIR or MultiSpeakerBRIR."
        ) from error
