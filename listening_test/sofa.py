"""Head-related impulse responses, read from SOFA (AES69) files."""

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
MAX_TAPS = 8_192
MAX_VALUES = 100_000_000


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
    """

    directions: Floats
    responses: Floats
    delays: Floats
    rate: int


def unit_vectors(azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Floats:
    """Directions as ``(..., 3)`` vectors, from angles as BS.2051 and SOFA give them."""
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    flat = np.cos(elevation)
    return np.stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)], axis=-1)


def _cartesian(variable: h5py.Dataset) -> Floats:
    values: Floats = np.asarray(variable, dtype=float).reshape(-1, 3)
    if "spherical" in str(variable.attrs.get("Type")).lower():
        return unit_vectors(values[:, 0], values[:, 1]) * values[:, 2:]
    return values


def _read(file: h5py.File) -> Hrirs:
    if missing := [name for name in ("Data.IR", "Data.SamplingRate", "SourcePosition") if name not in file]:
        raise ValueError(f"it has no {missing[0]}")
    shape = file["Data.IR"].shape
    if len(shape) != 3 or shape[1] != 2 or file["SourcePosition"].shape != (shape[0], 3):
        raise ValueError(f"its responses have the shape {shape}, not two ears for each source position")
    if shape[0] > MAX_DIRECTIONS or shape[2] > MAX_TAPS or file["Data.IR"].size > MAX_VALUES:
        raise ValueError(
            f"it has {shape[0]} directions of {shape[2]} taps, and the limits are {MAX_DIRECTIONS} "
            f"directions, {MAX_TAPS} taps and {MAX_VALUES} values in all"
        )
    if "ListenerView" in file and not np.allclose(_cartesian(file["ListenerView"])[:, 1:], 0, atol=1e-6):
        raise ValueError("its listener does not face along the x axis")
    rate = float(np.ravel(file["Data.SamplingRate"])[0])
    if not MIN_RATE <= rate <= MAX_RATE:
        raise ValueError(f"its rate is {rate:g} Hz")
    responses, positions = np.asarray(file["Data.IR"], dtype=float), _cartesian(file["SourcePosition"])
    delays = np.broadcast_to(np.asarray(file.get("Data.Delay", 0), dtype=float), shape[:2])
    distances = np.linalg.norm(positions, axis=1)
    if not (np.isfinite(responses).all() and responses.any(axis=2).all() and np.all(distances > 0)):
        raise ValueError("a response is silent or not finite, or a position has no direction")
    if not np.all((delays >= 0) & (delays <= MAX_TAPS)):
        raise ValueError(f"its delays are not within 0 and {MAX_TAPS} samples")
    directions = positions / distances[:, None]
    # Of a direction measured at several distances, keep the farthest.
    order = np.argsort(-distances, kind="stable")
    kept = order[np.unique(directions[order].round(6), axis=0, return_index=True)[1]]
    return Hrirs(directions[kept], responses[kept], delays[kept], round(rate))


def read_sofa(path: Path = KEMAR) -> Hrirs:
    """Read a SimpleFreeFieldHRIR file, with spherical or Cartesian positions."""
    if not path.is_file():
        raise InputError(f"There is no SOFA file at {path}.")
    try:
        with h5py.File(path, "r") as file:
            return _read(file)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be used: {error}. Expected a SOFA file of the SimpleFreeFieldHRIR convention."
        ) from error
