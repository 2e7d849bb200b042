"""The fixed 7.1.4-to-stereo downmix that makes every system's input.

It extends the AC-3 (ATSC A/52) Lo/Ro downmix to rears and heights, and equals what ITU-R BS.2127
renders from 4+7+0 to 0+2+0. The LFE is dropped. Nothing is limited or clipped.
"""

import math

from immersiveflow.core.audio import Source
from immersiveflow.core.layout import STEREO
from immersiveflow.core.routing import Route, Routed

METHOD = "Lo = L + Ltf + 0.7071 (C + Lss + Lrs + Ltb), Ro mirrored, LFE dropped"
_HALF_POWER = math.sqrt(0.5)
_SIDE_GAINS = {"": 1.0, "ss": _HALF_POWER, "rs": _HALF_POWER, "tf": 1.0, "tb": _HALF_POWER}
ROUTES = (
    *(Route(side + position, side, gain) for side in "LR" for position, gain in _SIDE_GAINS.items()),
    *(Route("C", side, _HALF_POWER) for side in "LR"),
)


def downmix(source: Source) -> Source:
    """The stereo fold-down of 7.1.4, or of any part of that layout."""
    return Routed(source, STEREO, tuple(route for route in ROUTES if route.source in source.layout.names))
