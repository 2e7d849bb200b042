"""What each listener hears, in what order. Orders come from hashes, so no library release changes them."""

import math
from typing import NamedTuple

from immersiveflow.core.digest import shuffled
from listening_test.plan import Item, Plan


class Page(NamedTuple):
    """One screen of sliders, with the condition behind each."""

    item: Item
    conditions: tuple[str, ...]


def pages(plan: Plan, seat: int) -> list[Page]:
    """Return the training and the trials of the listener who joined as number ``seat``, from zero.

    With subsets, listeners take consecutive runs from a shuffled list of songs, which is shuffled anew
    once all were taken equally often. So no song is ever given out twice more than another.
    """
    seed, count = plan.design.seed, plan.trials_per_listener
    items = {item.key: item for item in plan.items}
    seats_per_round = len(items) // math.gcd(len(items), count)
    deck = shuffled(items, seed, "round", str(seat // seats_per_round))
    trials = shuffled((deck[(seat * count + i) % len(deck)] for i in range(count)), seed, "trials", str(seat))
    # The test's keys go into the sliders' order, so that the seed alone does not give it away.
    conditions = {key: name for name, key in plan.keys.items()}
    return [
        Page(items[key], tuple(conditions[c] for c in shuffled(conditions, seed, str(seat), str(number))))
        for number, key in enumerate([plan.items[0].key, *trials])
    ]
