"""ViSQOL v3 in audio mode (Chinen et al., 2020), for each loudspeaker alone.

Range 1 to 4.732, higher is better. It ignores a channel's gain, delay and polarity. A silent reference
scores the ceiling against anything, and is marked ``silent_reference``. A silent output is scored as it
is, and marked ``silent_output``.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.metrics.inputs import as_pair, by_channel, checked, checked_estimate
from immersiveflow.core.arrays import AudioLike
from immersiveflow.core.audio import RATE, Audio, Samples, Source, blocks, is_silent, load
from immersiveflow.core.cache import Cache
from immersiveflow.core.digest import code_digest
from immersiveflow.core.layout import Layout
from immersiveflow.core.metric import Quantity, Value, silence_status

#: What a signal scores against itself.
CEILING = 4.732101253
_FRAMES_IN_MEMORY = 30 * RATE


@dataclass(frozen=True)
class Visqol:
    """ViSQOL as a `ClipMetric`.

    Attributes
    ----------
    threads
        How many channels are scored at once, which changes no value.
    any_length
        Accept an estimate that ends early, as Google's tool does. It is then scored on the part that it has.
    """

    threads: int = 1
    any_length: bool = False
    quantities = (Quantity("visqol", "ViSQOL", higher_is_better=True, lowest=1, highest=CEILING),)

    def fingerprint(self) -> str:
        """Return the variant, and a digest of its code and model."""
        return f"ViSQOL v3, audio mode, code and model {code_digest(Path(__file__).parent)}"

    def score(self, reference: Source, estimates: Sequence[Source]) -> list[list[Value]]:
        """Return one value for each channel of each estimate.

        A long file or other lazy source is read once, into a scratch file for each channel, so that only the
        channels being scored are in memory.
        """
        from benchmarks.metrics.visqol.pair import Reference  # Numba is slow to import

        estimates = [checked_estimate(reference, each, may_end_early=self.any_length) for each in estimates]
        sources = [checked(reference, "The reference"), *estimates]

        def channel(row: int, name: str) -> list[Value]:
            samples = ours(row)
            nothing_to_match, prepared = is_silent(samples), Reference(samples)
            return [
                Value("visqol", name, prepared.score(one), silence_status(nothing_to_match, is_silent(one)))
                for one in (estimate(row) for estimate in theirs)
            ]

        with ExitStack() as scratch, ThreadPoolExecutor(self.threads) as pool:
            each = pool.map if self.threads > 1 else map
            ours, *theirs = each(partial(_channel_reader, scratch=scratch), sources)
            columns = each(channel, range(len(reference.layout)), reference.layout.names)
            return [list(row) for row in zip(*columns, strict=True)]


def _channel_reader(source: Source, scratch: ExitStack) -> Callable[[int], Samples]:
    """Return a function from a row's number to its samples."""
    if isinstance(source, Audio) or source.frames <= _FRAMES_IN_MEMORY:
        samples = (source if isinstance(source, Audio) else load(source)).samples
        return lambda row: samples[row]
    folder = scratch.enter_context(Cache.default().scratch())
    for block in blocks(source):
        for row, part in enumerate(block):
            with (folder / str(row)).open("ab") as file:
                file.write(np.ascontiguousarray(part).data)
    return lambda row: np.fromfile(folder / str(row), np.float32)


def visqol(
    reference: AudioLike, estimate: AudioLike, rate: int | None = None, layout: Layout | None = None
) -> Any:
    """Return the ViSQOL of each channel.

    Parameters
    ----------
    reference, estimate
        Arrays or tensors of ``(channels, samples)`` or ``(samples,)``, or `Audio`, of one length of at least
        0.96 s. Full scale is 1.
    rate
        In Hz. Arrays need it.
    layout
        The speaker behind each row of the arrays. By default the number of rows decides.

    Returns
    -------
    float or array
        One value for each channel; a float for flat mono arrays. These are Google's values, so a silent
        reference channel gets the ceiling: leave it out of any mean.

    Examples
    --------
    >>> signal = np.random.default_rng(0).normal(0, 0.1, 48_000)
    >>> round(visqol(signal, -signal / 2, rate=48_000), 3)
    4.732
    """
    ours, theirs = as_pair(reference, estimate, rate, layout)
    return by_channel([value.value for value in Visqol().score(ours, [theirs])[0]], reference)
