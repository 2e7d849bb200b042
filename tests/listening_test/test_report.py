import re
import shutil
import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from immersiveflow.core.errors import InputError
from listening_test.analysis import analyse
from listening_test.ratings import Ratings, Trial
from listening_test.report import analyze, write_analysis
from listening_test.tables import table2
from tests.listening_test.material import AWKWARD, read_csv, simulated

MEANS = {AWKWARD: 80, "=1+1": 70, r"$\frac{$ |#": 50, "[x]": 40, "d": 30, "e": 20}
CODE = "name@example.org"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    out = tmp_path_factory.mktemp("analysis")
    write_analysis(analyse(replace(simulated(MEANS), answers={"L00": {"listener": CODE}})), out)
    return out


def test_the_files_have_the_documented_columns_and_no_formula(written):
    means, pairs = read_csv(written / "means.csv"), read_csv(written / "pairs.csv")
    assert list(means[0]) == ["condition", "mean", "ci_low", "ci_high", "n"]
    assert list(pairs[0]) == ["a", "b", "difference", "p_paper", "p_holm"]
    assert [row["condition"] for row in means][:2] == [AWKWARD, "'=1+1"]
    assert len(pairs) == 15
    row = read_csv(written / "table2.csv")[0]
    assert (row["score"], row["p_holm vs. =1+1"]) == (means[0]["mean"], pairs[0]["p_holm"])


def test_listeners_answers_are_only_in_the_exported_ratings(written):
    assert [path.name for path in written.iterdir() if CODE.encode() in path.read_bytes()] == ["ratings.csv"]


def test_the_exported_ratings_give_the_same_tables(written, tmp_path):
    analyze(written / "ratings.csv", tmp_path / "again")
    for path in written.iterdir():
        assert (tmp_path / "again" / path.name).read_bytes() == path.read_bytes()


def test_the_latex_compiles_within_the_page(written, tmp_path, program):
    table = (written / "table2.tex").read_text(encoding="utf-8")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\textwidth=7in\begin{{document}}{table}\end{{document}}"
    )
    done = subprocess.run(
        [program("pdflatex"), "-halt-on-error", "paper"], capture_output=True, text=True, input=""
    )
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


LONG = [f"my upmixer, version {n}, with the wide preset and more ambience" for n in range(7)]
HEBREW, JAPANESE = "\u05de\u05e2\u05e8\u05db\u05ea", "\u7acb\u4f53\u97f3\u97ff" * 8


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    out, names = tmp_path_factory.mktemp("crowded"), [HEBREW, AWKWARD, JAPANESE, *LONG]
    write_analysis(analyse(simulated({name: 90 - 8 * n for n, name in enumerate(names)})), out)
    return (out / "report.html").as_uri()


def test_on_a_phone_long_names_are_whole_and_leave_the_scores_in_sight(crowded, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(crowded)
    assert page.title() == "simulated: results"
    assert page.locator("#screened .significant").count() > 0 == page.locator("#paper .significant").count()
    assert AWKWARD in page.locator("#paper tbody th").all_inner_texts()
    assert page.evaluate(
        """document.documentElement.scrollWidth <= 390 &&
        [...document.querySelectorAll("tbody td:first-of-type, .boxes text")]
        .every((each) => each.getBoundingClientRect().right <= 390)"""
    )
    plotted = "".join(page.locator(".boxes text").all_text_contents()).replace(" ", "")
    assert all(name.replace(" ", "") in plotted for name in (*LONG, JAPANESE, AWKWARD))


def test_a_right_to_left_name_does_not_move_the_text_beside_it(tmp_path, page):
    write_analysis(analyse(simulated({HEBREW: 80, "2": 50, HEBREW[::-1]: 20})), tmp_path / "out")
    page.goto((tmp_path / "out" / "report.html").as_uri())
    page.set_viewport_size({"width": 1000, "height": 800})
    for pair in page.locator("#pairs tbody th").all():
        first, second = (name.bounding_box()["x"] for name in pair.locator("bdi").all())
        assert first < second


def test_every_number_is_on_the_printed_page(crowded, page, browser, program):
    if browser.browser_type.name == "firefox":
        pytest.skip("Playwright prints only with Chromium")
    page.goto(crowded)
    page.pdf(path="page.pdf", format="A4")
    printed = subprocess.run([program("pdftotext"), "-raw", "page.pdf", "-"], capture_output=True, check=True)
    cells = Counter(" ".join(page.locator("td, th:text-is('Score')").all_inner_texts()).split())
    assert cells.total() > 500
    assert not cells - Counter(printed.stdout.decode().split())


def test_each_song_has_the_means_of_the_listeners_who_passed_screening(tmp_path, page):
    trials = (
        Trial("a", "one", {"reference": 100, "x": 10, "y": 80}),
        Trial("b", "one", {"reference": 100, "x": 25, "y": 90}),
        Trial("b", "two", {"reference": 100, "x": 40}),
        Trial("careless", "one", {"reference": 5, "x": 100, "y": 0}),
    )
    write_analysis(analyse(Ratings("simulated", trials)), tmp_path / "out")
    page.goto((tmp_path / "out" / "report.html").as_uri())
    assert [row.split() for row in page.locator("#songs tbody tr").all_inner_texts()] == [
        ["one", "(2)", "85.0", "17.5"],
        ["two", "(1)", "n/a", "40.0"],
    ]


def lead(analysis, out):
    write_analysis(analysis, out)
    found = re.search(r'class="lead">(.*?)</p>', (out / "report.html").read_text(encoding="utf-8"), re.DOTALL)
    return " ".join(re.sub("<.*?>", "", found[1]).split())


@pytest.mark.parametrize("size", [{"listeners": 1}, {"songs": 1}])
def test_the_headline_calls_untested_pairs_untested(tmp_path, size):
    text = lead(analyse(simulated({"a": 90, "b": 10}, **size)), tmp_path / "out")
    assert text.endswith("There are too few ratings to test it against b.")
    assert "significantly" not in text


def test_the_screened_table_is_in_its_own_order(tmp_path):
    careless = simulated({"a": 100, "b": 0}, listeners=10).trials
    trials = simulated({"a": 45, "b": 70}).trials + tuple(
        replace(t, listener=f"careless {t.listener}", scores=t.scores | {"reference": 50}) for t in careless
    )
    analysis = analyse(Ratings("simulated", trials))
    assert lead(analysis, tmp_path).startswith("After screening, b has the highest")
    paper, screened = (table.frames[0] for table in table2(analysis))
    assert (list(paper.index), list(screened.index)) == (["a", "b"], ["b", "a"])
    assert screened.loc["b", "vs. a"].bold
    assert [(row["method"], bool(row["p_holm vs. a"])) for row in read_csv(tmp_path / "table2.csv")] == [
        *(("a", False), ("b", True))
    ]
    (pair,) = read_csv(tmp_path / "screened_pairs.csv")
    assert (pair["a"], 0 < float(pair["ci_low"]) < float(pair["difference"])) == ("b", True)


def test_a_preference_test_says_which_systems_beat_the_stereo(tmp_path):
    trials = tuple(
        replace(
            t, scores={"up": t.scores["up"], "down": t.scores["down"], "hidden-stereo": 50, "anchor35": 9}
        )
        for t in simulated({"up": 75, "down": 25}).trials
    )
    text = lead(analyse(Ratings("simulated", trials)), tmp_path / "out")
    assert text.endswith("preferred to the stereo: up. Liked significantly less than the stereo: down.")
    again = analyze(tmp_path / "out" / "ratings.csv", tmp_path / "again")
    assert (again.ranking, len(table2(again))) == (("up", "hidden-stereo", "down"), 1)


def test_an_edited_table_is_kept_when_the_analysis_is_repeated(written, tmp_path):
    out = shutil.copytree(written, tmp_path / "out")
    (out / "table2.tex").write_text("edited", encoding="utf-8")
    assert "earlier" in analyze(written / "ratings.csv", out).notes[-1]
    assert [(path.name, path.read_bytes()) for path in (out / "earlier" / "1").iterdir()] == [
        ("table2.tex", b"edited")
    ]
    assert "earlier" not in analyze(written / "ratings.csv", out).notes[-1]


@pytest.mark.parametrize(
    "scores", [{"x": 100}, {"x": 100, "y": 100}, {"x": 1, "y": 2, "reference": 5, "anchor35": 9}]
)
def test_one_trial_gives_a_report_with_no_claim(tmp_path, scores):
    write_analysis(analyse(Ratings("t", (Trial("a", "s", scores),))), tmp_path / "out")
    assert all(row["p_holm"] == "" for row in read_csv(tmp_path / "out" / "pairs.csv"))
    assert 'class="significant"' not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_only_an_earlier_analysis_of_the_same_ratings_is_written_over(tmp_path):
    out, later = tmp_path / "out", simulated({"a": 50}, listeners=3, songs=2)
    earlier = replace(later, trials=later.trials[:4])
    for ratings in (earlier, later):
        write_analysis(analyse(ratings), out)
    with pytest.raises(InputError, match="ratings that this analysis lacks"):
        write_analysis(analyse(earlier), out)
    with pytest.raises(InputError, match="would be written over"):
        analyze(out / "ratings.csv", out)
    (out / "report.html").write_text("a run's report")
    with pytest.raises(InputError, match="not written by this command"):
        write_analysis(analyse(earlier), out)
