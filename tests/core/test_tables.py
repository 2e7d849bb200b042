import csv
import io
import subprocess
from pathlib import Path

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from immersiveflow.core.tables import Number, Table, csv_text, latex, markdown

NAMES = ["a_b & <i>50%", "[red]x|y\\", "語", "ש", "cafe\N{COMBINING ACUTE ACCENT}"]


def test_csv_keeps_whole_numbers_and_leaves_holes_empty():
    frame = pd.DataFrame(
        {"=a": ["NA", None], "clip": [0, None], "n": pd.array([None, 3]), "v": [-0.5, 1e-12]}
    )
    assert csv_text(frame) == "'=a,clip,n,v\nNA,0,,-0.5\n,,3,1e-12\n"
    assert csv_text(frame[:0]) == "'=a,clip,n,v\n"


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")))
def test_any_text_comes_back_from_csv_and_is_never_a_formula(text):
    [_, [field, _]] = csv.reader(io.StringIO(csv_text(pd.DataFrame({"a": [text], "b": [1]})), newline=""))
    assert field.removeprefix("'") == text.replace("\r", "\n").removeprefix("'")
    assert not field.lstrip().startswith(("=", "+", "-", "@"))


def test_markdown_names_a_group_once():
    index = pd.MultiIndex.from_product([["Error ↓"], NAMES[:2]], names=["Metric", "System"])
    frame = pd.DataFrame({"L": [Number("1.0", True, "†", "0.5 to 2"), "a|b"], "R": None}, index)
    assert markdown(Table([frame], "Caption.", "Title", ["A_note."])).splitlines() == [
        *("### Title", "", "Caption.", ""),
        r"| Metric  | System           |                   L |   R |",
        r"| :------ | :--------------- | ------------------: | --: |",
        r"| Error ↓ | a\_b \& \<i\>50% | **1.0**† (0.5 to 2) |     |",
        r"|         | \[red\]x\|y\\    |                a\|b |     |",
        *("", r"- A\_note."),
    ]


def test_latex_compiles_with_any_name_and_a_wide_table_stays_on_the_page(program):
    cells = {f"vs. system {n} ↑": Number(f"{n}.125", n == 0, "≈") for n in range(100, 130)}
    frame = pd.DataFrame({**cells, "p": Number("1.07e-33", True, interval="-1 to 2")}, NAMES)
    Path("table.tex").write_text(latex(Table([frame], NAMES[2], notes=NAMES)), encoding="utf-8")
    Path("paper.tex").write_text(
        r"\documentclass{article}\textwidth=7in\oddsidemargin=0in\begin{document}\input{table}\end{document}"
    )
    log = subprocess.check_output([program("pdflatex"), "-halt-on-error", "paper"])
    assert b"Overfull" not in log
    text = subprocess.check_output([program("pdftotext"), "-layout", "paper.pdf", "-"], encoding="utf-8")
    assert all(text.count(cell.text) == len(NAMES) for cell in cells.values())
    assert all(name in text for name in ("& <i>50%", "[red]x|y\\", "[U+8A9E]"))
