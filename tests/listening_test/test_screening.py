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
    assert excluded(changes) == {
        "L1": ("hidden reference below 90 in 4 of 20 trials",),
        "L3": ("mid anchor above 90 in 4 of 20 trials",),
    }


def test_songs_whose_mid_anchor_fools_over_a_quarter_are_not_held_against_anyone():
    assert excluded({(i, j): {"anchor70": 95} for i in range(3) for j in range(10)}) == {}


def test_a_preference_test_screens_out_carelessness_but_no_taste():
    scores = {
        "loves upmixes": {"hidden-stereo": 40, "anchor35": 39, "x": 100},
        "hates upmixes": {"hidden-stereo": 60, "anchor35": 20, "x": 0},
        "hears what is not there": {"hidden-stereo": 61, "anchor35": 20, "x": 70},
        "misses the anchor": {"hidden-stereo": 50, "anchor35": 50, "x": 70},
    }
    verdicts = screen([Trial(listener, "s", given) for listener, given in scores.items()])
    assert {verdict.listener: verdict.reasons for verdict in verdicts if verdict.reasons} == {
        "hears what is not there": ("hidden stereo outside 40 to 60 in 1 of 1 trials",),
        "misses the anchor": ("anchor not below the hidden stereo in 1 of 1 trials",),
    }


def test_the_papers_rule_needs_the_low_anchor_strictly_above_the_reference():
    scores = [{"anchor35": 81}, {"anchor35": 80}, {"anchor70": 99}]
    assert [anchor_beats_reference(Trial("a", "s", s | {"reference": 80})) for s in scores] == [
        True,
        False,
        False,
    ]
