import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from immersiveflow.core.errors import InputError
from listening_test.exchange import read_results, results_text
from listening_test.ratings import Ratings, Trial

TAIL = "trial_id,rating_stimulus,rating_score,rating_time,rating_comment\n"
HEADER = "session_test_id,listener,age,session_uuid," + TAIL
#: The questionnaire loses a field for the second listener, and gains one for the third.
CHANGING = HEADER + (
    't,"Zoë; a",30,u1,s,reference,100,1271,\nt,"Zoë; a",30,u1,s,7,62.5,1271,\n'
    "T,b,u2,s,reference,90,95,\nT,b,u2,s,7,40,95,\n"
    't,c,31,"two\nlines",u3,s,reference,80,300,\nt,c,31,"two\nlines",u3,s,7,0,300,\n'
)
OLD = "session_test_id," + TAIL


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "mushra.csv").write_text(text, encoding, newline="")
    return read_results(tmp_path / "mushra.csv")


def as_spreadsheet(text, delimiter):
    rows = [["Results"], [], *csv.reader(io.StringIO(text)), []]
    width, out = max(map(len, rows)), io.StringIO()
    for row in rows:
        cells = [cell if delimiter == "," else cell.replace("62.5", "62,5") for cell in row]
        csv.writer(out, delimiter=delimiter).writerow(cells + [""] * (width - len(row)))
    return "\ufeff" + out.getvalue()


@pytest.mark.parametrize("text", [CHANGING, CHANGING * 2, *(as_spreadsheet(CHANGING, d) for d in ",;\t")])
def test_rows_of_changing_width_are_read_however_they_were_saved(tmp_path, text):
    ratings = read(tmp_path, text)
    assert ratings.trials == (
        Trial("u1", "s", {"reference": 100, "7": 62.5}),
        Trial("u2", "s", {"reference": 90, "7": 40}),
        Trial("u3", "s", {"reference": 80, "7": 0}),
    )
    assert ratings.answers["u1"] == {"listener": "Zoë; a", "age": "30"}


def test_without_a_uuid_listeners_are_told_apart_by_repeats_and_a_double_send_counts_once(tmp_path):
    first, second = (f"t,s1,x,{n},9,\nt,s2,x,{n + 1},9,\n" for n in (10, 20))
    trials = read(tmp_path, OLD + first + second + second).trials
    assert [trial.scores["x"] for trial in trials] == [10, 11, 20, 21]
    assert trials[0].listener == trials[1].listener != trials[2].listener == trials[3].listener
    with pytest.raises(InputError, match="cannot be told apart"):
        read(tmp_path, OLD + "".join(sorted((first + second).splitlines(keepends=True))))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "t,a,1,u,s,x,101,5,\n", "line 2 has the score '101'"),
        (HEADER + "t,a,1,u,s,x,nan,5,\n", "line 2 has the score 'nan'"),
        (HEADER + "t,a,1,u,s,x,,5,\n", "line 2 has no rating_score"),
        (HEADER + "t,a,1,u,s,x,1,5,\nt,a,1,u,s,x,2,5,\n", "line 3 has a second, different score"),
        (HEADER + "t,a,1,u,s,x,1,5,\nother,a,1,v,s,x,2,5,\n", "mixes the tests"),
        (HEADER + "t,a,1,u,s,x,1,5,\nt,a,1,v,s,X,2,5,\n", "at line 2 and at line 3, only one has 'X'"),
        ("row," + OLD + "1,t,s,x,1,5,\n2,t,s,y,2,5,\n", "answers differ from row to row"),
        ("a,b\n1,2\n", "no header"),
        ("", "no header"),
        ('{"a": 1}', "neither pymushra's"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_a_name_is_the_same_whether_its_accent_is_composed_or_not(tmp_path):
    ratings = read(tmp_path, HEADER + "t,a,1,u,Zo\u00eb,x,1,5,\nt,a,1,u,Zoe\u0308,y,2,5,\n")
    assert ratings.trials == (Trial("u", "Zo\u00eb", {"x": 1, "y": 2}),)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(tmp_path, CHANGING, "cp1252")


NAMES = st.text('ab1=+-@,;"ë<& \n', min_size=1, max_size=6).filter(lambda name: name == name.strip())


@given(st.dictionaries(NAMES, st.dictionaries(NAMES, st.integers(0, 100), min_size=1), min_size=1), NAMES)
def test_exported_ratings_read_back_the_same(tmp_path_factory, songs, comment):
    trials = tuple(Trial("u", song, scores, "5") for song, scores in songs.items())
    ratings = Ratings("t", trials, {"u": {"comment": comment}})
    assert read(tmp_path_factory.mktemp("export"), results_text(ratings)) == ratings


@pytest.mark.parametrize(
    ("name", "listeners"),
    [
        *(("mushra.csv", 2), ("mushra_v1.4.3.csv", 1), ("mushra_quirks.csv", 5)),
        *(("pymushra_export.csv", 2), ("pymushra_export.json", 2), ("pymushra_db.json", 2)),
    ],
)
def test_real_files(shared, name, listeners):
    ratings = read_results(shared / "webmushra" / name)
    assert (ratings.test_id, len(ratings.answers), len(ratings.trials)) == (
        "upmix_demo",
        listeners,
        2 * listeners,
    )
    assert {t.song: t.scores for t in ratings.trials if ratings.answers[t.listener]["listener"] == "L01"} == {
        "song1": {"anchor35": 17, "model_a": 75, "passive": 45, "reference": 100},
        "song2": {"anchor35": 21, "model_a": 78, "passive": 48, "reference": 100},
    }
