from listening_test.ratings import Trial
from listening_test.screening import anchor_beats_reference, screen


def excluded(changes, listeners=8):
    sound = {"reference": 90, "anchor70": 90, "x": 50}
    trials = [
        Trial(f"L{i}", f"s{j}", sound | changes.get((i, j), {})) for i in range(listeners) for j in range(20)
    ]
    return {verdict.listener: verdict.reasons for verdict in screen(trials) if verdict.reasons}


def test_a_listener_goes_for_more_than_15_percent_and_not_for_exactly_that():
    low, high = {"reference": 89}, {"anchor70": 91}
    changes = {(0, j): low for j in range(3)} | {(1, j): low for j in range(4)}
    changes |= {(2, j): high for j in range(3)} | {(3, j): high for j in range(4)}
    assert excluded(changes) == {"L1": ("hidden reference below 90",), "L3": ("mid anchor above 90",)}


def test_songs_whose_mid_anchor_fools_over_a_quarter_are_not_held_against_anyone():
    assert excluded({(i, j): {"anchor70": 95} for i in range(3) for j in range(10)}) == {}


def test_the_papers_rule_needs_the_low_anchor_strictly_above_the_reference():
    scores = [{"anchor35": 81}, {"anchor35": 80}, {"anchor70": 99}]
    assert [anchor_beats_reference(Trial("a", "s", s | {"reference": 80})) for s in scores] == [
        True,
        False,
        False,
    ]
