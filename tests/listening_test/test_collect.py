import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from immersiveflow.core.digest import digest
from immersiveflow.core.errors import InputError
from listening_test.app import create_app
from listening_test.collect import collect
from listening_test.exchange import results_text
from listening_test.plan import CONFIGS
from listening_test.ratings import Ratings, Trial
from listening_test.status import status
from listening_test.store import Store
from tests.listening_test.material import TOKEN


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


def test_a_folder_in_format_1_is_analysed_as_it_is_and_served_with_its_listeners(tmp_path):
    stored = Path(__file__).parent / "format_1"
    shutil.copy(stored / "plan.json", tmp_path)
    with closing(sqlite3.connect(tmp_path / "ratings.sqlite")) as db:
        db.executescript((stored / "ratings.sql").read_text(encoding="utf-8"))
        # A listener with no code, whose browser holds the token.
        db.execute("INSERT INTO listeners (id, seat, answers) VALUES (?, 1, '{}')", (digest(TOKEN)[:16],))
        db.commit()
    before = (tmp_path / "ratings.sqlite").read_bytes()
    ratings, plan = collect([tmp_path])
    assert ratings.trials == (Trial("a", "song", {"x": 60, "reference": 100, "anchor35": 10}),)
    assert (ratings.code("a"), plan.design.paper, plan.design.asked) == ("L1", True, "Rate.")
    assert status(tmp_path)["trials"].tolist() == [1, 0]
    assert (tmp_path / "ratings.sqlite").read_bytes() == before

    (tmp_path / CONFIGS / plan.id).mkdir(parents=True)
    for name in plan.keys:
        (tmp_path / CONFIGS / plan.audio(plan.items[0], name)).touch()
    client = create_app(tmp_path).test_client()
    assert (
        client.put(f"/api/listeners/{TOKEN}/pages/0", json={"scores": [1, 2, 3], "time_ms": 1}).json["page"]
        == 1
    )
    assert (
        client.put(f"/api/listeners/{'f' * 32}", json={"test": plan.id, "listener": "l1"}).json["page"] == 2
    )
    assert collect([tmp_path])[0] == ratings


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
