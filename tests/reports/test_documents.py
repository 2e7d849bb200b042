"""Table 1 and its notes, in every format."""

import csv
import gzip
import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from rich.cells import cell_len

from benchmarks.metrics.spatial import Spatial
from immersiveflow.core.layout import LAYOUTS
from immersiveflow.core.results import Problem, RenderRecord, Results
from reports import notes
from reports.documents import DOCUMENT_NAMES, documents
from reports.figures import figures
from reports.table1 import Judge, blocks
from reports.terminal import terminal_text
from reports.verdicts import called_best
from tests.reports.synthetic import FORMULA, HEBREW, JAPANESE, LONG, MARKUP, awkward, results_of

BRACKETS = "[red]x|y\\"
RENDER = RenderRecord(FORMULA, "one", "d", "a.wav", "film, as given", 44_100, 12.0, -78, 0.1, 3.0, -1.0, ())
ROW = {MARKUP: 3.0, FORMULA: 4.0, BRACKETS: 1.0, "halo": "not_run"}
RESULTS = results_of(
    {"visqol": ROW, "energy_error_db": ROW},
    songs=["one"],
    spread=0,
    change=lambda score: replace(score, status="silent_output") if score.system == BRACKETS else score,
    renders=(RENDER,),
    problems=(Problem("not_run", "Look in /home/me.", "halo"),),
)


@pytest.fixture(scope="module")
def files():
    return documents(RESULTS)


def best(results):
    return [[name for name, cells in block.rows.items() if cells[0].best] for block in blocks(Judge(results))]


def test_bold_follows_the_direction_and_ties_as_printed_share_it():
    assert best(RESULTS) == [[FORMULA], [BRACKETS]]
    tied = tuple(replace(s, value=3.9998) if s.system == MARKUP else s for s in RESULTS.summary)
    assert best(replace(RESULTS, summary=tied))[0] == [MARKUP, FORMULA]


def test_every_format_tells_the_whole_story(files):
    texts = [files[name] for name in ("table1.md", "table1.tex", "report.html")]
    for text in (*texts, terminal_text(RESULTS).plain):
        for part in (RESULTS.signature_id, "stem mixer", "halo was not run", "score of silence", "44100 Hz"):
            assert part in text
    assert "/home/me" not in files["table1.tex"] + files["overview.tex"] + files["overview.md"]


def test_markdown(files):
    lines = [line for line in files["table1.md"].splitlines() if line[:1] == "|"]
    rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in lines]
    assert {len(row) for row in rows} == {14}
    assert [[cell.strip() for cell in row[:3]] for row in rows[2:6]] == [
        ["ViSQOL ↑", r"a\_b \& \<i\>50%", "3.000"],
        ["", "=1+1", "**4.000**≈"],
        ["", r"\[red\]x\|y\\", "1.000†"],
        ["Energy error, dB ↓", r"a\_b \& \<i\>50%", "3.000"],
    ]


def test_csv_has_the_fixed_columns_and_no_formulas(files):
    assert files["summary.csv"].startswith("system,metric,channel,value,ci_low,ci_high,n,status\n")
    assert files["scores.csv"].startswith(
        f"system,metric,channel,song,clip,value,status\n{MARKUP},visqol,L,one,0,3,ok\n"
    )
    for name in ("summary.csv", "scores.csv", "table1.csv"):
        systems = {row["system"] for row in csv.DictReader(files[name].splitlines())}
        assert systems == {MARKUP, "'=1+1", BRACKETS, "halo"}
    assert set(DOCUMENT_NAMES) - set(files) == {"stems.csv"}


@pytest.mark.parametrize("width", [40, 80, 200])
def test_a_terminal_of_any_width_shows_every_number_and_ends_with_the_answers(width):
    results = awkward()
    text = terminal_text(results, width)
    assert max(map(cell_len, text.plain.splitlines())) <= width
    assert all(f"{cell.value:z.3f}" in text.plain for cell in results.summary)
    assert text.plain.index("Signature") < text.plain.index("Does it sound clean?")
    assert f"\N{FIRST STRONG ISOLATE}{HEBREW}\N{POP DIRECTIONAL ISOLATE}" in text.plain
    assert "0.304+" in {text.plain[s.start : s.end].strip() for s in text.spans if "bold" in s.style}


def test_the_caption_leaves_out_a_failed_clip():
    def fail(score):
        failed = (score.system, score.song, score.metric) == ("a", "two", "visqol")
        return replace(score, value=None, status="failed") if failed else score

    visqol = {"visqol": {"a": 3, "b": 4}}
    assert "over 5 clips of 5 songs." in notes.caption(results_of(visqol, change=fail))
    both = results_of(visqol | {"placement": {"a": 0, "b": 1}}, change=fail)
    assert "over 5 to 6 clips of 5 to 6 songs." in notes.caption(both)


def test_the_note_on_silent_references_is_true_of_each_quantity():
    def silence(score):
        silent = (score.metric, score.channel, score.song) == ("visqol", "Ltb", "one")
        if score.channel == "Ltb" and score.song != "one":  # the system is silent there in every song
            return replace(score, status="silent_output")
        return replace(score, status="silent_reference") if silent else score

    results = results_of({"visqol": {"a": 3}, "energy_error_db": {"a": 9}}, change=silence)
    assert [note for note in notes.reading_notes(Judge(results)) if "silent" in note] == [
        "For ViSQOL, clips with a silent reference are left out of the means: Ltb 1.",
        "Energy error counts a silent reference channel, since sound there is an error.",
    ]


def test_a_working_system_is_not_called_failed_when_two_others_share_no_song():
    def fail(score):
        failed = (score.system, score.song) in (("a", "one"), ("b", "two"))
        return replace(score, value=None, status="failed") if failed else score

    problems = (
        Problem("failed", "No file.", "a", song="one"),
        Problem("failed", "No file.", "b", song="two"),
    )
    means = {"visqol": {"a": 3, "b": 3, "works": 4}}
    results = results_of(means, songs=["one", "two"], change=fail, problems=problems)
    for text in (terminal_text(results).plain, documents(results)["table1.md"]):
        assert not re.search("works.*fail", text)
        assert "also for systems that worked" in text
    judge = Judge(results)
    assert judge.cell(judge.quantities["visqol"], "works", "L").text == "left out"


def test_what_was_found_in_the_samples_is_told():
    render = replace(RENDER, folded_from="9.1.6", clipped_samples=120, zeroed_s=4.0, noisy=True)
    results = replace(RESULTS, renders=(render,), songs=(replace(RESULTS.songs[0], clipped_samples=3),))
    text = terminal_text(results).plain
    for part in (
        "Scored, but suspect: the references, =1+1.",
        "Check =1+1: hard clipping in one (120 samples)",
        "Check the references: hard clipping in one (3 samples)",
        "shaped dither or coarse samples in one",
        "folded from 9.1.6 to 7.1.4 by ITU-R BS.2127",
        "dither alone were read as silence in 1 song (4.0 s",
    ):
        assert part in text


@pytest.mark.parametrize("layout", LAYOUTS)
def test_table_1_has_the_speakers_of_the_layout(layout):
    table = documents(results_of({"visqol": {"a": 3}}, layout, ["one"]))["table1.csv"]
    assert table.startswith(f"metric,system,{','.join(LAYOUTS[layout].names)},all,")


def test_latex_and_figures_compile_and_keep_the_names(program):
    results = awkward("9.1.6")
    pictures = replace(
        results.spectrograms, images={n: results.spectrograms.images[n] for n in ("", JAPANESE)}
    )
    drawn, texts = figures(replace(results, spectrograms=pictures)), documents(results)
    assert list(drawn) == [
        *("speakers-visqol.pdf", "speakers-energy-error-db.pdf", "figure3-1-unnamed.pdf", "stems.pdf")
    ]
    for name, content in (drawn | {name: text.encode() for name, text in texts.items()}).items():
        Path(name).write_bytes(content)
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{graphicx}\textwidth=7in\oddsidemargin=0in"
        r"\begin{document}\input{overview}\input{table1}\noindent\includegraphics{stems}\end{document}"
    )
    log = subprocess.check_output([program("pdflatex"), "-halt-on-error", "paper"])
    assert not re.search(b"Overfull|too large", log)

    def text_of(name):
        return subprocess.check_output([program("pdftotext"), "-raw", name, "-"], encoding="utf-8")

    paper = text_of("paper.pdf").replace("\N{MINUS SIGN}", "-")
    assert all(f"{cell.value:z.3f}" in paper for cell in results.summary)
    assert "& <i>50%" in paper
    for name in ("speakers-visqol.pdf", "stems.pdf"):
        text = text_of(name).replace("\n", "")
        assert all(name in text for name in (MARKUP, LONG))
        assert JAPANESE in text or "[U+7ACB]" in text  # the second where no font has it
    assert texts["stems.csv"].startswith("system,role,group,share\nreference,lead,centre,")


def test_a_run_stored_in_format_1_gives_a_whole_and_honest_report():
    stored = gzip.decompress(Path(__file__).with_name("results_format_1.json.gz").read_bytes())
    Path("results.json").write_bytes(stored)
    results = Results.load(".")
    files = documents(results)
    for cell in json.loads(stored)["summary"]:
        if cell["value"] is not None:
            assert all(f"{cell['value']:z.3f}" in files[name] for name in ("table1.md", "report.html"))
    assert "delay of +100 samples removed" in files["table1.md"]
    assert not any(called_best(results).values())
    assert "<h1>ViSQOL cannot rank these systems</h1>" in files["report.html"]
    assert "**120.000" not in files["table1.md"]
    limits = {quantity.name: quantity.limit for quantity in Spatial.quantities}
    assert all(q.limit == limits.get(name) for name, q in Judge(results).quantities.items())
    assert figures(results)["figure3-2-mine.pdf"].startswith(b"%PDF")
