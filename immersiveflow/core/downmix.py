"""Folding one loudspeaker layout to another, and to the stereo that is every system's input.

The gains are those of ITU-R BS.2127's mapping rules for loudspeaker feeds. For stereo they extend the AC-3
(ATSC A/52) Lo/Ro downmix to rears and heights, and the LFE is dropped. Nothing is limited or clipped.

Two cases differ from those rules. The one surround pair of 5.1 stays on the sides of a wider layout, where
the rules would move it to the rears. And the rules know no layout whose only tops are the middle pair, so
there all tops go to that pair, as the same standard's room-based panner sends them.
"""

import math

from immersiveflow.core.audio import Source
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO, SURROUND_714, Layout
from immersiveflow.core.routing import Route, Routed, placed

_HALF_POWER = math.sqrt(0.5)
# Where a left or centre speaker goes in a layout that lacks it: the first choice whose speakers all exist.
# Here Ls is the one surround of a layout without rears, which is elsewhere named Lss.
_CHOICES: dict[str, list[dict[str, float]]] = {
    "C": [{"L": _HALF_POWER, "R": _HALF_POWER}],
    "LFE": [{}],
    "Lw": [{"L": math.sqrt(2 / 3), "Ls": math.sqrt(1 / 3)}, {"L": _HALF_POWER, "Lss": _HALF_POWER}, {"L": 1}],
    "Ls": [{"Lss": 1}, {"L": _HALF_POWER}],
    "Lss": [{"L": _HALF_POWER, "Ls": _HALF_POWER}, {"L": _HALF_POWER}],
    "Lrs": [{"Ls": 1}, {"L": _HALF_POWER}],
    "Ltf": [{"Ltm": 1}, {"L": 1}],
    "Ltm": [
        {"Ltf": _HALF_POWER, "Ltb": _HALF_POWER},
        {"Lss": 1},
        {"L": _HALF_POWER, "Ls": _HALF_POWER},
        {"L": _HALF_POWER},
    ],
    "Ltb": [{"Ltm": 1}, {"Lrs": 1}, {"Ls": 1}, {"L": _HALF_POWER}],
}
_CHOICES |= {
    name.replace("L", "R"): [{to.replace("L", "R"): gain for to, gain in gains.items()} for gains in choices]
    for name, choices in _CHOICES.items()
    if name not in ("C", "LFE")
}


def _roles(layout: Layout) -> dict[str, str]:
    """Map each speaker's name in `_CHOICES` to its name in the layout."""
    renamed = {} if "rear" in layout.groups else {"Lss": "Ls", "Rss": "Rs"}
    return {renamed.get(name, name): name for name in layout.names}


def fold_routes(source: Layout, target: Layout) -> tuple[Route, ...]:
    """Return the gains that take each speaker of one layout to the speakers of another.

    Raises
    ------
    InputError
        If a speaker other than the LFE has nowhere to go. None is dropped in silence.

    Examples
    --------
    >>> routes = fold_routes(SURROUND_714, STEREO)
    >>> [(route.target, round(route.taps, 4)) for route in routes if route.source == "Lrs"]
    [('L', 0.7071)]
    """
    targets = _roles(target)
    routes: list[Route] = []
    for role, name in _roles(source).items():
        choices = [{role: 1.0}, *_CHOICES.get(role, [])]
        gains = next((gains for gains in choices if gains.keys() <= targets.keys()), None)
        if gains is None:
            raise InputError(f"Cannot fold {source.name} to {target.name}: no rule says where {name} goes.")
        routes += [Route(name, targets[to], float(gain)) for to, gain in gains.items()]
    # The order of a float sum decides its last bits, and stored results had the centre added last.
    return tuple(sorted(routes, key=lambda route: route.source == "C"))


def folded(source: Source, layout: Layout) -> Source:
    """Return audio as it plays on another layout.

    Parameters
    ----------
    source
        Audio in any layout.
    layout
        The layout wanted. If it has all of the source's speakers, each keeps its feed and the others are
        silent. Otherwise the feeds are mixed by `fold_routes`.

    Examples
    --------
    >>> from immersiveflow.core.audio import Audio, load
    >>> from immersiveflow.core.layout import LAYOUTS
    >>> ltm_alone = Audio([[name == "Ltm"] for name in LAYOUTS["7.1.2"].names], 48_000, LAYOUTS["7.1.2"])
    >>> result = load(folded(ltm_alone, LAYOUTS["7.1.4"]))
    >>> [name for name in result.layout.names if result[name].any()]
    ['Ltf', 'Ltb']
    """
    if set(source.layout.names) <= set(layout.names):
        return placed(source, layout)
    return Routed(source, layout, fold_routes(source.layout, layout))


def downmix(source: Source) -> Source:
    """Return the stereo fold-down of audio in any layout, by the formula that `downmix_formula` gives.

    Examples
    --------
    >>> from immersiveflow.core.audio import Audio, load
    >>> load(downmix(Audio([[0.125]] * 12, 48_000, SURROUND_714))).samples.round(2).ravel()
    array([0.6, 0.6], dtype=float32)
    """
    return folded(source, STEREO)


def downmix_formula(layout: Layout) -> str:
    """Describe the stereo fold-down of a surround layout in one line, for reports.

    Examples
    --------
    >>> downmix_formula(SURROUND_714)
    'Lo = L + Ltf + 0.7071 (C + Lss + Lrs + Ltb), Ro mirrored, LFE dropped'
    """
    gains = {route.source: route.taps for route in fold_routes(layout, STEREO) if route.target == "L"}
    whole, half = (" + ".join(n for n in layout.names if gains.get(n) == gain) for gain in (1, _HALF_POWER))
    return f"Lo = {whole} + 0.7071 ({half}), Ro mirrored, LFE dropped" if half else "none"


#: The stereo fold-down of 7.1.4.
ROUTES = fold_routes(SURROUND_714, STEREO)
