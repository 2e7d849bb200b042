from immersiveflow.core.results import Score
from immersiveflow.core.summary import summarise

SILENT, NO_REFERENCE = (1.0, "silent_output"), (4.7, "silent_reference")
FAILED, NOT_RUN = (None, "failed"), (None, "not_run")


def cells(**systems):
    scores = [
        Score(system, "visqol", "L", f"song {n}", 0, *(entry if isinstance(entry, tuple) else (entry, "ok")))
        for system, entries in systems.items()
        for n, entry in enumerate(entries)
    ]
    return [(s.value, s.n, s.status, s.silent_references, s.silent_outputs) for s in summarise(scores)]


def test_a_silent_reference_is_left_out_and_counted():
    assert cells(a=[2.0, NO_REFERENCE, 3.0]) == [(2.5, 2, "ok", 1, 0)]
    assert cells(a=[NO_REFERENCE] * 2) == [(None, 0, "silent_reference", 2, 0)]


def test_a_silent_output_counts():
    assert cells(a=[3.0, SILENT], b=[SILENT, SILENT]) == [
        (2.0, 2, "ok", 0, 1),
        (1.0, 2, "silent_output", 0, 2),
    ]


def test_systems_are_compared_on_the_same_clips():
    assert cells(a=[2.0, 4.0], b=[3.0, FAILED]) == [(2.0, 1, "ok", 0, 0), (3.0, 1, "ok", 0, 0)]
    assert cells(a=[2.0, FAILED], b=[FAILED, 3.0]) == [(None, 0, "failed", 0, 0)] * 2
    assert cells(a=[2.0, FAILED], b=[FAILED, 3.0], c=[1.0, 1.0])[2] == (None, 0, "left_out", 0, 0)


def test_a_system_with_nothing_takes_nothing_from_the_others():
    assert [cell[:3] for cell in cells(a=[2.0, 4.0], b=[NOT_RUN] * 2, c=[FAILED] * 2)] == [
        (3.0, 2, "ok"),
        (None, 0, "not_run"),
        (None, 0, "failed"),
    ]
