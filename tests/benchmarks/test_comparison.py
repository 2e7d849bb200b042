from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from benchmarks import compare
from immersiveflow.core.errors import InputError
from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import RenderRecord, Results, Score, SongRecord, Summary
from immersiveflow.core.summary import summarise

PLACEMENT = Quantity("placement", "Placement", True, ("all",), metric="spatial")
FAD = Quantity("fad", "FAD", False, ("L",), metric="fad")
BEFORE = dict(zip("abcde", (0.10, 0.40, 0.25, 0.30, 0.90), strict=True))
AFTER = dict(zip("abcdf", (0.21, 0.48, 0.37, 0.39, 0.00), strict=True))


def run_of(values, system="mine", name=str, fad=1.0):
    """A run in which each song's digest is its key in ``values``."""
    scores = [Score(system, "placement", "all", name(song), 0, value, "ok") for song, value in values.items()]
    without = {name(song): fad + value / 100 for song, value in values.items()}
    return Results(
        {"metric spatial": "1", "metric fad": "1", "downmix": "ours"},
        {},
        (system,),
        (PLACEMENT, FAD),
        tuple(SongRecord(name(song), song, 48_000, "", 10, 1, 10, 0, False, True) for song in values),
        (RenderRecord(system, "a", "", None, "", 48_000, 10, 0, 0, 0, 0, ()),),
        (),
        (*summarise(scores), Summary(system, "fad", "L", fad, None, None, 5, "ok", without=without)),
        (*scores, Score(system, "fad", "L", "all", None, fad, "ok")),
    )


def test_it_is_a_paired_test_over_the_songs_that_both_have_whatever_their_names():
    found = compare(run_of(AFTER), run_of(BEFORE, name=str.upper))
    expected = ttest_rel(list(AFTER.values())[:4], list(BEFORE.values())[:4])
    [test] = found.comparisons
    assert (test.metric, test.difference, test.p) == (
        "placement",
        pytest.approx(0.1),
        pytest.approx(expected.pvalue),
    )
    assert (test.ci_low, test.ci_high) == pytest.approx(expected.confidence_interval())
    songs = found.to_frame("songs")
    assert (list(songs.song), list(songs.difference)) == (
        list("abcd"),
        pytest.approx([0.11, 0.08, 0.12, 0.09]),
    )
    assert "A is better" in repr(found)
    assert "B is better" in repr(compare(run_of(BEFORE), run_of(AFTER)))
    assert "Left out: fad; it is one value for a whole set" in repr(found)


def test_a_renamed_system_is_paired_and_sets_are_compared_on_equal_songs():
    frame = compare(run_of(BEFORE, "new", fad=0.5), run_of(BEFORE, "old", str.upper)).to_frame()
    assert set(zip(frame.a, frame.b, strict=True)) == {("new", "old")}
    assert dict(zip(frame.metric, frame.difference, strict=True)) == {"placement": 0, "fad": -0.5}
    assert np.allclose(frame.ci_low, frame.ci_high)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (run_of({"x": 0.1}), "no song in common"),
        (replace(run_of(BEFORE), layout="5.1"), "A is scored in 7.1.4, and B in 5.1"),
        (replace(run_of(BEFORE), has_references=False), "stereo songs"),
        (replace(run_of(BEFORE), signature={"downmix": "theirs"}), "the downmix of A is 'ours'"),
        (
            replace(run_of(BEFORE), signature={"downmix": "ours", "metric spatial": "2"}),
            "computed it differently",
        ),
        (replace(run_of(BEFORE), renders=()), "no system gave any output in B"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused_with_the_reason(other, cause):
    with pytest.raises(InputError, match=cause):
        compare(run_of(AFTER), other, "out")
    assert not Path("out").exists()


def test_the_command_writes_its_tables_and_replaces_nothing(bench):
    for folder, values in (("after", AFTER), ("before", BEFORE)):
        Path(folder).mkdir()
        Path(folder, "results.json").write_text(run_of(values, "=mine").to_json())
    Path("out").mkdir()
    Path("out/songs.csv").write_text("my own")
    assert "A is better" in bench("compare", "after", "before", "--out", "out").stdout
    [row] = pd.read_csv("out/comparisons.csv").itertuples()
    assert (row.a, row.difference) == ("'=mine", pytest.approx(0.1))
    assert Path("out/earlier/1/songs.csv").read_text() == "my own"
    with pytest.raises(InputError, match="holds a run"):
        compare("after", "before", "after")
