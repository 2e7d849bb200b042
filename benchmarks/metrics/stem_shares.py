"""Where each instrument went: how its sound is shared between the groups of speakers.

An instrument is followed through the tiles in which its stem has over 80% of the stems' summed power. No
phase is compared, so a vocoder's output can be measured too. A stem that never dominates a tile, and a silent
output, get weights of zero.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.metrics import tiles
from benchmarks.metrics.inputs import checked
from immersiveflow.core.audio import Audio, Source, is_silent

_DOMINANT = 0.8


def stem_powers(stems: Mapping[str, Source], outputs: Sequence[Audio]) -> list[dict[str, dict[str, float]]]:
    """Return, for each output, its power in the tiles of each stem, by group of speakers.

    Parameters
    ----------
    stems
        One clip of each kind of instrument, mono or stereo, in the balance that they have in the song. Their
        common gain does not matter.
    outputs
        The same clip of the reference and of each upmix, in any layout, with no delay.

    Returns
    -------
    list of dict
        For each output, a weight by stem and then by group. Each is a part of that output's whole power in
        the clip, so neither a system's gain nor a song's level gives a clip more say. Sum the weights over
        clips, and divide by a stem's sum over the groups to get its shares.

    Examples
    --------
    >>> from immersiveflow.core.layout import MONO, SURROUND_51
    >>> voice = np.sin(2 * np.pi * 1000 * np.arange(48_000) / 48_000)
    >>> mix = Audio(np.outer([0, 0, 1, 0, 1, 0], voice), 48_000, SURROUND_51)
    >>> [weights] = stem_powers({"vocals": Audio(voice[None], 48_000, MONO)}, [mix])
    >>> {group: round(weight, 2) for group, weight in weights["vocals"].items()}
    {'centre': 0.5, 'front': 0.0, 'side': 0.5}
    """
    if not stems or not outputs:
        return [{} for _ in outputs]
    sources = [checked(output, "An output") for output in outputs]
    frames = max(source.frames for source in sources)
    powers = np.stack(
        [
            tiles.tile_power_of(checked(stem, f"The stem {role}"), frames).sum(axis=-1)
            for role, stem in stems.items()
        ]
    )
    total = powers.sum(axis=0)
    dominated = (powers > _DOMINANT * total) & (total > tiles.ACTIVE * total.max())

    found = []
    for output, source in zip(outputs, sources, strict=True):
        groups = tiles.by_group(tiles.tile_power_of(source, frames), source.layout)
        whole = 0.0 if all(map(is_silent, output.samples)) else groups.sum()
        weights = tiles.ratio(np.einsum("stb,tbg->sg", dominated, groups), np.asarray(whole))
        by_group = (dict(zip(source.layout.groups, row, strict=True)) for row in weights.tolist())
        found.append(dict(zip(stems, by_group, strict=True)))
    return found
