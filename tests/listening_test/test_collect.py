import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from immersiveflow.core.errors import InputError
from listening_test.collect import collect
from listening_test.exchange import results_text
from listening_test.ratings import Ratings, Trial
from listening_test.store import Store


def saved(path, test_id, *trials):
    path.write_text(results_text(Ratings(test_id, trials)), encoding="utf-8")
    return path


def test_a_blinded_file_needs_the_tests_folder_and_joins_its_store(folder, plan, tmp_path):
    blind = {"reference": 100, plan.keys["halo"]: 60}
    file = saved(
        tmp_path / "mushra.csv", plan.id, Trial("web", "training", blind), Trial("web", "t01", blind)
    )
    with pytest.raises(InputError, match="Give the test's folder too"):
        collect([file])
    own = Trial("own", "training", {"reference": 95, "halo": 50})  # a song of that name
    store = Store(folder, plan.id)
    store.prepare()
    store.add(Ratings(plan.id, (own,)))
    ratings, _ = collect([folder, file, saved(tmp_path / "export.csv", plan.id, own)])
    assert ratings.trials == (own, Trial("web", plan.items[0].song, {"reference": 100, "halo": 60}))


def test_a_folder_in_format_1_still_opens(tmp_path):
    stored = Path(__file__).parent / "format_1"
    shutil.copy(stored / "plan.json", tmp_path)
    with closing(sqlite3.connect(tmp_path / "ratings.sqlite")) as db:
        db.executescript((stored / "ratings.sql").read_text(encoding="utf-8"))
    ratings, plan = collect([tmp_path])
    assert ratings.trials == (Trial("a", "song", {"x": 60, "reference": 100, "anchor35": 10}),)
    assert (ratings.answers, plan.design.paper) == ({"a": {"listener": "L1"}}, True)


def test_training_is_left_out_and_conditions_can_be_renamed(tmp_path):
    trials = (Trial("a", song, {"lp": 1, "x": 2}) for song in ("Training_2", "warm-up", "Training Day"))
    file = saved(tmp_path / "mushra.csv", "t", *trials)
    ratings, _ = collect([file], ["warm-up"], {"lp": "anchor35"})
    assert ratings.trials == (Trial("a", "Training Day", {"anchor35": 1, "x": 2}),)
    assert "Training_2, warm-up" in ratings.notes[0]
    for options, cause in [({"skip": ["typo"]}, "typo"), ({"rename": {"lp": "x"}}, "same name")]:
        with pytest.raises(InputError, match=cause):
            collect([file], **options)


def test_empty_foreign_and_contradicting_sources_are_refused(folder, tmp_path):
    one, two = (saved(tmp_path / f"{n}.csv", "t", Trial("a", "s", {"x": n})) for n in (1, 2))
    for sources, cause in [
        ([folder], "no ratings"),
        ([folder, one], "from the test 't'"),
        ([one, two], "two different"),
    ]:
        with pytest.raises(InputError, match=cause):
            collect(sources)
