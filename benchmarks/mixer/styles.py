"""The names of the mixing styles, and how ``varied`` draws one for a song."""

from immersiveflow.core.digest import seed_for
from immersiveflow.core.errors import InputError

#: The styles in which a song can be mixed.
STYLES = ("spread", "discrete", "ambient")
#: Stands for one of `STYLES`, drawn for each song.
VARIED = "varied"


def drawn_style(style: str, seed: int) -> str:
    """Return ``style`` if it is one of `STYLES`, or for ``varied`` the one that the seed draws.

    Examples
    --------
    >>> drawn_style("ambient", 0)
    'ambient'
    >>> sorted({drawn_style("varied", seed) for seed in range(20)})
    ['ambient', 'discrete', 'spread']
    """
    if style == VARIED:
        return STYLES[seed_for(seed, "style") % len(STYLES)]
    if style not in STYLES:
        raise InputError(f"Unknown style {style!r}; choose from {', '.join((VARIED, *STYLES))}.")
    return style
