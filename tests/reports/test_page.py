"""The page in Chromium."""

import base64
import io
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from immersiveflow.core.results import FLOOR, Problem, Rating
from reports.page import page
from tests.reports.synthetic import HEBREW, LONG, MARKUP, awkward, media, results_of

RESULTS = awkward(problems=(Problem("not_run", "Use `bench export`.", "halo"),))
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def chromium(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def show(chromium):
    """Opens a page from the working folder, and checks that it raises no error and needs no network."""
    tab, faults = chromium.new_page(), []
    tab.on(
        "request", lambda request: request.url.startswith(("data:", "file:")) or faults.append(request.url)
    )
    tab.on("pageerror", faults.append)

    def open_page(results, width=1280, standalone=False):
        Path("report.html").write_text(page(results, standalone), encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(Path("report.html").absolute().as_uri())
        return tab

    yield open_page
    tab.close()
    assert faults == []


def bottom(locator):
    box = locator.bounding_box()
    return box["y"] + box["height"]


def test_the_first_screen_answers_three_questions_between_floor_and_ceiling(show):
    tab = show(RESULTS)
    cards = tab.locator("#overview article")
    assert [bottom(card.locator("table")) < 800 for card in cards.all()] == [True] * 3
    assert tab.inner_text("#gaps") == "Not run: halo. Why"
    row = cards.first.locator("tr", has_text=HEBREW)
    floor, dot, ceiling = (row.locator(part).bounding_box()["x"] for part in (".floor", ".dot", ".ceiling"))
    assert (dot + 4 - floor) / (ceiling - floor) == pytest.approx((0.3 - 0.08) / (0.6 - 0.08), abs=0.04)
    assert tab.inner_text("#problems code") == "bench export"
    assert "`" not in tab.inner_text("main")
    assert "not results of this run" in tab.text_content("#paper")
    assert tab.locator("i").count() == 0
    assert tab.locator("#styles th[scope=col]").first.inner_text().split() == ["discrete,", "3", "songs"]
    assert tab.locator("#stems figcaption").all_inner_texts() == ["Lead", "Drums"]


def test_each_song_has_its_scores_and_each_mark_its_key_beside_it(show):
    tab = show(results_of({"placement": {"a": [0.1, 0.2, 0.9], "b": 0.35}}, songs="xyz", spread=0))
    assert tab.locator("#songs tr", has_text="z").locator("td").all_inner_texts() == ["0.900", "0.350"]
    key = tab.locator("#table1 .key")
    assert key.inner_text().startswith("≈")
    assert 0 < bottom(key) - bottom(tab.locator("#table1 strong")) < 150


def test_the_bundled_model_is_said_not_to_be_the_papers_at_the_top(show):
    tab = show(results_of({"placement": {"immersiveflow-mask": 0.5, FLOOR: 0.1}}), 390)
    assert "not the paper's" in tab.inner_text("#model")
    assert bottom(tab.locator("#model")) < 400


def test_on_a_phone_no_name_pushes_the_numbers_out_of_sight(show):
    tab = show(RESULTS, 390)
    tab.evaluate(OPEN_ALL)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    assert max(tab.eval_on_selector_all("#overview td, th[scope=row] + td", edges)) <= 390
    assert LONG in tab.inner_text("#table1")


def test_a_right_to_left_name_leaves_the_text_around_it_in_order(show):
    tab = show(replace(RESULTS, problems=(Problem("failed", "No file.", HEBREW, song="12"),)))
    in_order = """(element, name) => {
      const lefts = [], walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
      for (let seen = false; walker.nextNode(); ) {
        const node = walker.currentNode, start = seen ? 0 : node.data.indexOf(name);
        if (start < 0) continue;
        const digit = node.data.slice(start).search(/[0-9]/);
        for (const at of [...(seen ? [] : [start]), ...(digit < 0 ? [] : [start + digit])]) {
          const range = new Range();
          range.setStart(node, at), range.setEnd(node, at + 1);
          lefts.push(range.getBoundingClientRect().left);
        }
        seen = true;
      }
      return lefts[0] < lefts[1];
    }"""
    for selector in ("#problems li", ".clip label"):
        assert tab.locator(selector, has_text=HEBREW).evaluate(in_order, HEBREW)


def test_in_the_dark_every_number_can_be_read(show):
    tab = show(RESULTS)
    tab.emulate_media(color_scheme="dark")
    for cell in (tab.locator("#table1 td.coloured").first, tab.locator("#overview td:not(.track)").first):
        grey = np.asarray(Image.open(io.BytesIO(cell.screenshot())).convert("L"))
        assert np.median(grey) < 100 < 180 < grey.max()


@pytest.mark.parametrize("layout", ["7.1.4", "9.1.6"])
def test_print_has_every_cell_and_the_spectrograms(show, program, layout):
    results = awkward(layout)
    tab = show(results)
    cells = Counter(
        tab.eval_on_selector_all("td", "cells => cells.map(c => c.textContent.match(/\\d+\\.\\d{3}/)?.[0])")
    )
    del cells[None]
    assert cells.total() > len(results.summary)
    tab.pdf(path="page.pdf", format="A4")
    text = subprocess.check_output([program("pdftotext"), "-raw", "page.pdf", "-"], encoding="utf-8")
    assert [number for number, count in cells.items() if text.count(number) < count] == []
    sheet = str(1 + text[: text.index("Spectrograms")].count("\f"))
    image = subprocess.check_output([program("pdftoppm"), "-r", "20", "-f", sheet, "-l", sheet, "page.pdf"])
    red, green, _ = np.asarray(Image.open(io.BytesIO(image))).T
    assert ((red > 200) & (green < 50)).mean() > 0.03  # the made-up panels are magenta


def test_a_stereo_run_in_5_1_has_its_own_speakers_and_two_input_panels(show):
    means = {
        "level_db": {"a": -6, "b": -25},
        "surround_share": {"a": 0.1, "b": 0.4},
        "iacc": {"a": 1, "b": 0},
    }
    tab = show(results_of(means, "5.1", has_references=False, **media(["a", "b"], "5.1", stereo=True)))
    one, other = tab.locator(".maps svg").all()
    assert one.locator(".name").all_text_contents() == ["L", "R", "C", "LFE", "Lss", "Rss"]
    fills = [room.locator("g circle").first.get_attribute("fill") for room in (one, other)]
    assert fills[0] != fills[1]
    source, output = tab.locator(".picture figure").all()[:2]
    assert source.inner_text().split() == ["Stereo", "input", "L", "R"]
    last = Image.open(io.BytesIO(output.locator(".panels div").last.screenshot())).convert("RGB")
    assert last.getpixel((last.width // 2, last.height // 2)) == pytest.approx((255, 0, 128 + 8 * 5), abs=2)
    assert tab.locator("strong").count() == 0
    assert "Reference" not in tab.inner_text("main")


def test_the_page_holds_no_music_and_works_without_it(show):
    [audition] = RESULTS.auditions
    tab = show(RESULTS)
    assert "audio/mpeg" not in tab.content()
    tab.wait_for_selector("#no-audio", state="visible")
    assert f"{MARKUP} 1.500 on Lss" in tab.inner_text(".clip")
    assert page(replace(RESULTS, auditions=(replace(audition, mp3s={}),))) == page(RESULTS)


@pytest.mark.parametrize("standalone", [False, True])
def test_the_players_of_a_clip_keep_their_position_through_a_pause(show, standalone):
    [audition] = RESULTS.auditions
    Path("audio").mkdir()
    for system, mp3 in {} if standalone else audition.mp3s.items():
        Path(audition.file_name(system)).write_bytes(base64.b64decode(mp3))
    tab = show(RESULTS, standalone=standalone)
    tab.click("h1")
    states = tab.evaluate(
        """async () => {
          const [one, two, three] = document.querySelectorAll("audio");
          one.currentTime = 1;
          await one.play();
          await two.play();
          const switched = [one.paused, two.currentTime >= 1];
          two.pause();
          await three.play();
          return [...switched, three.currentTime >= 1];
        }"""
    )
    assert states == [True, True, True]
    assert not tab.is_visible("#no-audio")


def test_agreement_with_simulated_ratings_is_shown_with_its_sign(show):
    results = results_of({"ild_error_db": {"a": 1, "b": 2, "c": 3}})
    ratings = [Rating(s.system, s.song, 0, 100 - 20 * s.value, 2) for s in results.scores]
    tab = show(replace(results, ratings=tuple(ratings)))
    assert tab.locator("#agreement ~ .scroll td").first.inner_text().startswith("+1.00")
