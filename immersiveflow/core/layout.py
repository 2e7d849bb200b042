"""Loudspeakers, layouts, and the orders in which files store them.

Angles follow ITU-R BS.2051: degrees, azimuth positive to the left, elevation positive upwards.
To add a layout, add its speakers' names to `LAYOUTS`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

from immersiveflow.core.errors import InputError

#: The groups into which loudspeakers fall, from the front to overhead.
GROUPS = ("centre", "front", "side", "rear", "top")


@dataclass(frozen=True)
class Speaker:
    """A loudspeaker's name and its direction from the listener, in degrees."""

    name: str
    azimuth_deg: float
    elevation_deg: float = 0.0

    @property
    def group(self) -> str:
        """Which of `GROUPS` its direction is in. The wides and the surrounds of 5.1 count as sides."""
        if self.elevation_deg > 0:
            return "top"
        angle = abs(self.azimuth_deg)
        return "centre" if angle == 0 else "front" if angle <= 45 else "side" if angle <= 120 else "rear"


@dataclass(frozen=True)
class Layout:
    """Named loudspeakers, in the order of the rows of the audio that they play.

    Examples
    --------
    >>> layout = find_layout("5.1.2")
    >>> layout.name, len(layout), layout.index("LFE")
    ('5.1.2', 8, 3)
    >>> layout.mains
    ('L', 'R', 'C', 'Lss', 'Rss', 'Ltm', 'Rtm')
    >>> layout.groups
    {'centre': ('C',), 'front': ('L', 'R'), 'side': ('Lss', 'Rss'), 'top': ('Ltm', 'Rtm')}
    """

    speakers: tuple[Speaker, ...]

    def __len__(self) -> int:
        return len(self.speakers)

    def __str__(self) -> str:
        return " ".join(self.names)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The speakers' names, in order."""
        return tuple(speaker.name for speaker in self.speakers)

    @property
    def name(self) -> str:
        """The usual name, such as "7.1.4", "stereo" or "mono"; failing that, the speakers' names."""
        return next((name for name, known in _NAMED.items() if known.names == self.names), str(self))

    @property
    def mains(self) -> tuple[str, ...]:
        """The names of all speakers but the LFE."""
        return tuple(name for name in self.names if name != "LFE")

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The names of the speakers in each of `GROUPS` that has any. The LFE is in none."""
        mains = [speaker for speaker in self.speakers if speaker.name != "LFE"]
        members = {group: tuple(s.name for s in mains if s.group == group) for group in GROUPS}
        return {group: names for group, names in members.items() if names}

    def index(self, name: str) -> int:
        """Return the row that holds the named speaker, or raise `InputError` if there is none."""
        if name not in self.names:
            raise InputError(f"There is no channel {name!r} in the layout {self}.")
        return self.names.index(name)

    def subset(self, names: Iterable[str]) -> "Layout":
        """Return a layout of the named speakers, in this layout's order and at its angles."""
        return Layout(tuple(self.speakers[row] for row in sorted(map(self.index, names))))


#: Every speaker that a layout can have, in the order of our tables.
ALL_SPEAKERS = Layout(
    (
        Speaker("L", 30),
        Speaker("R", -30),
        Speaker("C", 0),
        Speaker("LFE", 45, -30),
        Speaker("Lss", 90),
        Speaker("Rss", -90),
        Speaker("Lrs", 135),
        Speaker("Rrs", -135),
        Speaker("Lw", 60),
        Speaker("Rw", -60),
        Speaker("Ltf", 45, 30),
        Speaker("Rtf", -45, 30),
        Speaker("Ltm", 90, 30),
        Speaker("Rtm", -90, 30),
        Speaker("Ltb", 135, 30),
        Speaker("Rtb", -135, 30),
    )
)
_ONLY_SURROUNDS_DEG = {"Lss": 110, "Rss": -110}


def layout_of(names: Iterable[str]) -> Layout:
    """Return the layout that has these speakers, in the order of our tables.

    Where there are no rears, as in 5.1, Lss and Rss are the one surround pair and stand at 110 degrees.

    Examples
    --------
    >>> layout_of(["L", "C", "R", "Lss", "Rss", "LFE"]).name
    '5.1'
    """
    layout = ALL_SPEAKERS.subset(names)
    moved = {} if {"Lrs", "Rrs"} & set(layout.names) else _ONLY_SURROUNDS_DEG
    return Layout(tuple(replace(s, azimuth_deg=moved.get(s.name, s.azimuth_deg)) for s in layout.speakers))


#: The surround layouts, by name. 7.1.4 is BS.2051's system J (4+7+0), in the order of the paper's tables.
LAYOUTS = {
    name: layout_of(speakers.split())
    for name, speakers in {
        "5.1": "L R C LFE Lss Rss",
        "7.1": "L R C LFE Lss Rss Lrs Rrs",
        "5.1.2": "L R C LFE Lss Rss Ltm Rtm",
        "5.1.4": "L R C LFE Lss Rss Ltf Rtf Ltb Rtb",
        "7.1.2": "L R C LFE Lss Rss Lrs Rrs Ltm Rtm",
        "7.1.4": "L R C LFE Lss Rss Lrs Rrs Ltf Rtf Ltb Rtb",
        "9.1.6": "L R C LFE Lss Rss Lrs Rrs Lw Rw Ltf Rtf Ltm Rtm Ltb Rtb",
    }.items()
}
SURROUND_714 = LAYOUTS["7.1.4"]
SURROUND_71 = LAYOUTS["7.1"]
SURROUND_51 = LAYOUTS["5.1"]
SURROUND_514 = LAYOUTS["5.1.4"]
STEREO = layout_of(["L", "R"])
MONO = layout_of(["C"])
_NAMED = {**LAYOUTS, "stereo": STEREO, "mono": MONO}


def find_layout(name: str | Layout) -> Layout:
    """Return the layout that has a name.

    Parameters
    ----------
    name
        A key of `LAYOUTS`, "stereo" or "mono". A `Layout` is returned as it is.

    Raises
    ------
    InputError
        If no layout has that name.

    Examples
    --------
    >>> print(find_layout("7.1.2"))
    L R C LFE Lss Rss Lrs Rrs Ltm Rtm
    """
    if isinstance(name, Layout):
        return name
    if str(name) not in _NAMED:  # a settings file may hold 5.1 as a number
        raise InputError(f"Unknown layout {name!r}; choose from {', '.join(LAYOUTS)}.")
    return _NAMED[str(name)]


#: How a file without labels may store its channels. A plain order takes 6, 8, 12 or 16 channels for 5.1, 7.1,
#: 7.1.4 or 9.1.6. The other layouts share their size with another, so their orders name them.
Order = Literal[
    "sides-first",
    "rears-first",
    "film",
    "5.1.2-sides-first",
    "5.1.2-film",
    "5.1.4-sides-first",
    "5.1.4-film",
    "7.1.2-sides-first",
    "7.1.2-rears-first",
    "7.1.2-film",
]
_SEQUENCES = {
    "sides-first": str(ALL_SPEAKERS),
    "rears-first": "L R C LFE Lrs Rrs Lw Rw Lss Rss Ltf Rtf Ltb Rtb Ltm Rtm",
    "film": "L C R Lw Rw Lss Rss Lrs Rrs LFE Ltf Rtf Ltm Rtm Ltb Rtb",
}
#: The layout that a number of channels stands for, unless something says otherwise.
USUAL_LAYOUTS = {
    len(_NAMED[name]): _NAMED[name] for name in ("mono", "stereo", "5.1", "7.1", "7.1.4", "9.1.6")
}


def in_order(layout: Layout, order: str) -> tuple[str, ...]:
    """Return a layout's speakers in the order "sides-first", "rears-first" or "film".

    Examples
    --------
    >>> in_order(SURROUND_51, "film")
    ('L', 'C', 'R', 'Lss', 'Rss', 'LFE')
    """
    return tuple(name for name in _SEQUENCES[order].split() if name in layout.names)


def orders_of(channels: int) -> dict[Order, tuple[str, ...]]:
    """Return the orders that fit a number of channels, each with the speakers that it puts on them.

    Examples
    --------
    >>> list(orders_of(8))
    ['sides-first', 'rears-first', 'film', '5.1.2-sides-first', '5.1.2-film']
    """
    meanings = {
        order if layout in USUAL_LAYOUTS.values() else f"{name}-{order}": in_order(layout, order)
        for name, layout in LAYOUTS.items()
        for order in _SEQUENCES
        if len(layout) == channels
    }
    return {order: meanings[order] for order in get_args(Order) if order in meanings}


#: Every order, with its speakers; those of a plain order are given for 7.1.4.
ORDERS = orders_of(12) | {
    order: names for n in (8, 10) for order, names in orders_of(n).items() if "." in order
}

# What Pro Tools, Logic, Nuendo, Core Audio and FFmpeg call each speaker, besides our name for it.
_OTHER_NAMES = {
    **{"L": "FL", "R": "FR", "C": "FC", "LFE": "Lf", "Lw": "Lc FLC WL", "Rw": "Rc FRC WR"},
    **{"Lss": "Sl Lm Lsd", "Rss": "Sr Rm Rsd", "Lrs": "Lsr Rls BL", "Rrs": "Rsr BR"},
    **{"Ltf": "TFL Vhl Tl", "Rtf": "TFR Vhr Tr", "Ltm": "Lts Tsl", "Rtm": "Rts Tsr"},
    **{"Ltb": "Ltr TBL Trl", "Rtb": "Rtr TBR Trr"},
}
_SPEAKERS = {word.lower(): name for name, words in _OTHER_NAMES.items() for word in (name, *words.split())}


def speaker_names(labels: Sequence[str]) -> tuple[str, ...]:
    """Translate the labels of one song's channels, in any letter case, to our names. Unknown ones are kept.

    Ls and Rs are the sides, unless other labels name the sides; then they are the rears.

    Examples
    --------
    >>> speaker_names(["FL", "ls", "Sl", "voice"])
    ('L', 'Lrs', 'Lss', 'voice')
    """
    has_sides = any(_SPEAKERS.get(label.lower()) in ("Lss", "Rss") for label in labels)
    known = _SPEAKERS | ({"ls": "Lrs", "rs": "Rrs"} if has_sides else {"ls": "Lss", "rs": "Rss"})
    return tuple(known.get(label.lower(), label) for label in labels)
