import subprocess
from dataclasses import replace

import pytest

from immersiveflow.core.errors import InputError
from listening_test.analysis import analyse
from listening_test.ratings import Ratings, Trial
from listening_test.report import analyze, write_analysis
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
        rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}"
    )
    done = subprocess.run(
        [program("pdflatex"), "-halt-on-error", "paper"], capture_output=True, text=True, input=""
    )
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


def test_the_page_shows_names_as_text_and_fits_a_phone(written, browser):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((written / "report.html").as_uri())
    assert page.locator("#paper tbody td:first-child").all_inner_texts() == list(MEANS)
    assert page.title() == "simulated: results"
    assert page.locator("#screened .significant").count() > 0 == page.locator("#paper .significant").count()
    assert page.evaluate("document.images[0].naturalWidth > 0 && document.documentElement.scrollWidth <= 390")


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
