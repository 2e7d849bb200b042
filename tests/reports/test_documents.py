import csv
import gzip
import json
import re
import subprocess
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from benchmarks.runfolder import report
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import Problem, RenderRecord, Results, Score, SongRecord
from immersiveflow.core.summary import summarise
from reports import formats
from reports.page import page
from reports.table1 import blocks
from reports.terminal import terminal_text

ODD, FORMULA, MARKUP = "a_b & <i>50%", "=1+1", "[red]x|y\\"
ROWS = {ODD: (3.0, "ok"), FORMULA: (4.0, "ok"), MARKUP: (1.0, "silent_output"), "halo": (None, "not_run")}
SCORES = tuple(
    Score(system, metric, channel, ODD, 0, *entry)
    for system, entry in ROWS.items()
    for metric in ("visqol", "error")
    for channel in SURROUND_714.names
)
RESULTS = Results(
    signature={f"system {ODD}": "<script>"},
    settings={},
    systems=tuple(ROWS),
    quantities=(Quantity("visqol", "ViSQOL", True), Quantity("error", "Error", False)),
    songs=(SongRecord(ODD, "d", 48_000, "from its labels", 12.0, 1, 10.0, -1.5, True, True),),
    renders=(
        RenderRecord(FORMULA, ODD, "d", "a.wav", "film, as given", 44_100, 12.0, -78, 0.1, 3.0, -1.0, ()),
    ),
    problems=(Problem("not_run", "Use `bench export`.", "halo"),),
    summary=summarise(SCORES),
    scores=SCORES,
)


def best(results):
    return [[system for system, cells in block.rows.items() if cells[0].best] for block in blocks(results)]


def test_the_best_follows_the_direction_and_ties_as_printed_share_it():
    assert best(RESULTS) == [[FORMULA], [MARKUP]]
    tied = tuple(replace(s, value=3.9998) if s.system == ODD else s for s in RESULTS.summary)
    assert best(replace(RESULTS, summary=tied))[0] == [ODD, FORMULA]


@pytest.mark.parametrize(
    "make", [formats.markdown_table, formats.latex_table, page, lambda r: terminal_text(r).plain]
)
def test_every_format_tells_the_whole_story(make):
    text = make(RESULTS)
    for part in (
        RESULTS.signature_id,
        "stem mixer",
        "halo was not run",
        "score of silence",
        "44100 Hz",
    ):
        assert part in text


def test_markdown():
    rows = [
        re.split(r"(?<!\\)\|", line)[1:-1]
        for line in formats.markdown_table(RESULTS).splitlines()
        if line[:1] == "|"
    ]
    assert {len(row) for row in rows} == {14}
    assert [[cell.strip() for cell in row[1:3]] for row in rows[2:6]] == [
        [r"a\_b \& \<i\>50%", "3.000"],
        ["=1+1", "**4.000**≈"],
        [r"\[red\]x\|y\\", "1.000†"],
        ["halo", "not run"],
    ]


def test_csv_has_the_fixed_columns_and_no_formulas():
    assert formats.summary_csv(RESULTS).startswith("system,metric,channel,value,ci_low,ci_high,n,status\n")
    assert formats.scores_csv(RESULTS).startswith(
        f"system,metric,channel,song,clip,value,status\n{ODD},visqol,L,{ODD},0,3,ok\n"
    )
    for make in (formats.summary_csv, formats.scores_csv, formats.csv_table):
        assert {row["system"] for row in csv.DictReader(make(RESULTS).splitlines())} == {
            ODD,
            "'=1+1",
            MARKUP,
            "halo",
        }


@pytest.mark.parametrize("width", [40, 80, 200])
def test_a_terminal_of_any_width_shows_every_number(width):
    text = terminal_text(RESULTS, width)
    assert max(map(len, text.plain.splitlines())) <= width
    assert text.plain.count("3.000") == 24
    assert {text.plain[s.start : s.end].strip() for s in text.spans if "bold" in s.style} == {
        "4.000≈",
        "1.000†≈",
    }


def test_latex_compiles_and_keeps_names(program):
    Path("table1.tex").write_text(formats.latex_table(RESULTS))
    Path("paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table1}\end{document}")
    subprocess.run([program("pdflatex"), "-halt-on-error", "paper"], check=True, capture_output=True)
    text = subprocess.check_output([program("pdftotext"), "-layout", "paper.pdf", "-"], text=True)
    assert "& <i>50%" in text
    assert "[red]x|y\\" in text


def test_a_run_stored_in_format_1_opens_whole():
    stored = gzip.decompress(Path(__file__).with_name("results_format_1.json.gz").read_bytes())
    Path("results.json").write_bytes(stored)
    rating = {"system": "mine", "song": "one", "clip": 0, "mean": 80.5, "listeners": 2}
    Path("listening.json").write_text(json.dumps({"format": 1, "ratings": [rating]}))
    results = report(".")
    assert json.loads(results.to_json()) == json.loads(stored)
    assert list(map(asdict, results.ratings)) == [rating]
    assert "delay of +100 samples removed" in Path("table1.md").read_text()
    assert Path("figures/figure3-2-mine.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("text", "cause"), [(json.dumps({"format": 99}), "Upgrade"), ("{", "damaged"), ("[]", "damaged")]
)
def test_other_files_are_refused(text, cause):
    Path("results.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        Results.load(".")
