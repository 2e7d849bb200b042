"""One song's scene: its stems placed in a style, and sent through a room."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from benchmarks.mixer.panned import centre_share, panned
from benchmarks.mixer.room import room
from benchmarks.mixer.sections import find_sections
from benchmarks.mixer.spread import spread
from benchmarks.mixer.stems import role_of
from benchmarks.mixer.styles import drawn_style
from immersiveflow.core.audio import Source
from immersiveflow.core.digest import seed_for
from immersiveflow.core.layout import SURROUND_714, Layout
from immersiveflow.core.routing import Mixed, Route, Routed


def scene(
    stems: Mapping[str, Source],
    seed: int,
    routes: tuple[Route, ...] | None = None,
    *,
    style: str = "spread",
    layout: Layout = SURROUND_714,
) -> Source:
    """Mix stems, without setting the level. The mix is computed as it is read.

    Parameters
    ----------
    stems
        Mono or stereo, at 48 kHz. Their names give their roles.
    seed
        Decides every choice that the style leaves open.
    routes
        A `benchmarks.mixer.room.room` of the same style and layout, to use in place of the seed's own.
        Making one takes about as long as mixing a few seconds.
    style
        One of `benchmarks.mixer.styles.STYLES`, or ``varied`` to draw one from the seed.
    layout
        The speakers to mix for.

    Examples
    --------
    >>> from immersiveflow.core.arrays import as_audio
    >>> voice = as_audio(np.random.default_rng(0).normal(0, 0.1, 48_000), 48_000)
    >>> scene({"vocals": voice}, seed=0, style="ambient").read(0, 4800).shape
    (12, 4800)
    """

    def rng(*purpose: str) -> np.random.Generator:
        return np.random.default_rng(seed_for(seed, *purpose))

    style = drawn_style(style, seed)
    if style == "spread":
        place = partial(spread)
    else:
        sections = find_sections(stems.values()) if style == "discrete" else []
        place = partial(panned, style=style, centre=centre_share(rng("centre")), sections=sections)
    placed = tuple(place(stem, role_of(name), layout, rng("stem", name)) for name, stem in stems.items())
    return Routed(Mixed(placed), layout, routes or room(seed, style, layout))
