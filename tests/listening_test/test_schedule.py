from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from listening_test.plan import Design, Item, Plan
from listening_test.schedule import pages


def plan_of(songs, **design):
    items = [Item(key=f"t{n}", song=f"song{n}", start_s=0, duration_s=10, levels={}) for n in range(songs)]
    keys = {name: name.upper() for name in "abcde"}
    return Plan(
        id="x",
        design=Design(**design),
        keys=keys,
        items=items,
        rendering="",
        target_lufs=0,
        headroom_db=0,
        notes=(),
    )


@given(st.integers(1, 12), st.integers(1, 14), st.integers())
def test_subsets_are_balanced_after_every_listener(songs, size, seed):
    plan = plan_of(songs, trials_per_listener=size, seed=seed)
    counts = Counter({item.song: 0 for item in plan.items})
    for seat in range(25):
        trials = pages(plan, seat)[1:]
        assert len({page.item.song for page in trials}) == len(trials) == min(size, songs)
        assert all(sorted(page.conditions) == list("abcde") for page in trials)
        counts.update(page.item.song for page in trials)
        assert max(counts.values()) - min(counts.values()) <= 1


def test_orders_differ_between_listeners_pages_and_seeds():
    orders = [pages(plan_of(10, seed=seed), seat) for seed in (0, 1) for seat in range(5)]
    assert len({tuple(page.item.key for page in order) for order in orders}) == 10
    assert {page.conditions.index("a") for order in orders for page in order} == {0, 1, 2, 3, 4}


def test_the_order_is_the_one_that_tests_in_progress_rely_on():
    assert [(page.item.key, "".join(page.conditions)) for page in pages(plan_of(3), 1)] == [
        ("t0", "decab"),
        ("t0", "dbcea"),
        ("t1", "beacd"),
        ("t2", "eacdb"),
    ]
