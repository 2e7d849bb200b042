"""Loudspeakers, layouts, and the orders in which files store them.

Angles follow ITU-R BS.2051: degrees, azimuth positive to the left, elevation positive upwards.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from immersiveflow.core.errors import InputError


@dataclass(frozen=True)
class Speaker:
    """One loudspeaker."""

    name: str
    azimuth_deg: float
    elevation_deg: float = 0.0


@dataclass(frozen=True)
class Layout:
    """Ordered, named loudspeakers."""

    speakers: tuple[Speaker, ...]

    def __len__(self) -> int:
        return len(self.speakers)

    def __str__(self) -> str:
        return " ".join(self.names)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The speakers' names, in order."""
        return tuple(speaker.name for speaker in self.speakers)

    def index(self, name: str) -> int:
        """The row that holds the named speaker."""
        if name not in self.names:
            raise InputError(f"There is no channel {name!r} in the layout {self}.")
        return self.names.index(name)

    def subset(self, names: Iterable[str]) -> "Layout":
        """The named speakers, in this layout's order."""
        return Layout(tuple(self.speakers[row] for row in sorted(map(self.index, names))))


#: BS.2051 system J (4+7+0), in the order of the paper's tables.
SURROUND_714 = Layout(
    (
        Speaker("L", 30),
        Speaker("R", -30),
        Speaker("C", 0),
        Speaker("LFE", 45, -30),
        Speaker("Lss", 90),
        Speaker("Rss", -90),
        Speaker("Lrs", 135),
        Speaker("Rrs", -135),
        Speaker("Ltf", 45, 30),
        Speaker("Rtf", -45, 30),
        Speaker("Ltb", 135, 30),
        Speaker("Rtb", -135, 30),
    )
)
SURROUND_71 = SURROUND_714.subset(SURROUND_714.names[:8])
SURROUND_51 = SURROUND_714.subset(SURROUND_714.names[:6])
SURROUND_514 = SURROUND_714.subset((*SURROUND_51.names, *SURROUND_714.names[8:]))
STEREO = SURROUND_714.subset(["L", "R"])
MONO = SURROUND_714.subset(["C"])

Order = Literal["sides-first", "rears-first", "film"]

ORDERS: dict[Order, tuple[str, ...]] = {
    "sides-first": SURROUND_714.names,
    "rears-first": ("L", "R", "C", "LFE", "Lrs", "Rrs", "Lss", "Rss", "Ltf", "Rtf", "Ltb", "Rtb"),
    "film": ("L", "C", "R", "Lss", "Rss", "Lrs", "Rrs", "LFE", "Ltf", "Rtf", "Ltb", "Rtb"),
}

#: The speaker behind each bit of a WAV channel mask, lowest first. Files store channels in this order.
MASK_BITS = (
    *("L", "R", "C", "LFE", "Lrs", "Rrs", "left-of-centre", "right-of-centre", "back-centre", "Lss", "Rss"),
    *("top-centre", "Ltf", "top-front-centre", "Rtf", "Ltb", "top-back-centre", "Rtb"),
)

# What Pro Tools, Logic, Nuendo, Core Audio and FFmpeg call each speaker, besides our name for it.
_OTHER_NAMES = {
    **{"L": "FL", "R": "FR", "C": "FC", "LFE": "Lf"},
    **{"Lss": "Sl Lm Lsd", "Rss": "Sr Rm Rsd", "Lrs": "Lsr Rls BL", "Rrs": "Rsr BR"},
    **{"Ltf": "TFL Vhl", "Rtf": "TFR Vhr", "Ltb": "Ltr TBL Trl", "Rtb": "Rtr TBR Trr"},
}
_SPEAKERS = {word.lower(): name for name, words in _OTHER_NAMES.items() for word in (name, *words.split())}


def orders_of(channels: int) -> dict[Order, tuple[str, ...]]:
    """What each order means for an unlabelled 5.1, 7.1 or 7.1.4 file; ten channels could be 7.1.2."""
    kept = SURROUND_714.names[:channels]
    orders = {order: tuple(name for name in names if name in kept) for order, names in ORDERS.items()}
    return orders if channels in (6, 8, 12) else {}


def speaker_names(labels: Sequence[str]) -> tuple[str, ...]:
    """Our names for the labels of one song's channels, in any letter case. Unknown ones are kept.

    Ls and Rs are the sides, unless other labels name the sides; then they are the rears.
    """
    has_sides = any(_SPEAKERS.get(label.lower()) in ("Lss", "Rss") for label in labels)
    known = _SPEAKERS | ({"ls": "Lrs", "rs": "Rrs"} if has_sides else {"ls": "Lss", "rs": "Rss"})
    return tuple(known.get(label.lower(), label) for label in labels)


def channel_mask(layout: Layout) -> int:
    """The WAV channel mask of a layout: 0x2D63F for 7.1.4."""
    return sum(1 << MASK_BITS.index(name) for name in layout.names)


def mask_names(mask: int) -> tuple[str, ...]:
    """The speakers of a WAV channel mask, in the order the file stores them.

    Tools label the one surround pair of 5.1 as back (0x3F) or as side (0x60F); both become the sides.
    """
    names = tuple(name for bit, name in enumerate(MASK_BITS) if mask >> bit & 1)
    if "Lss" in names or "Rss" in names:
        return names
    return tuple({"Lrs": "Lss", "Rrs": "Rss"}.get(name, name) for name in names)
