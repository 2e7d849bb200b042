"""The player's sliders, keys and messages, in a browser."""

import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from listening_test.create import create_test
from listening_test.plan import Design
from listening_test.store import STORE_FILE, Store
from tests.listening_test.browsing import begin, hurry, rate_all, save_elsewhere
from tests.listening_test.material import song, stereo_song


def at(fader, score):
    """The point of a slider's track that stands for a score."""
    box = fader.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] * (1 - score / 100)


def test_twelve_sliders_fit_a_phone_and_stand_still_while_the_hint_changes(computer, page, serving, tmp_path):
    plan = create_test([song("a", 1, systems="abcdefghi", layout="5.1")], tmp_path / "test")
    hurry(computer)
    page.set_viewport_size({"width": 390, "height": 844})
    begin(page, serving(tmp_path / "test"))
    assert min(button.bounding_box()["width"] for button in page.locator(".select").all()) >= 44
    last, first_hint = page.locator(".fader").last, page.inner_text("#todo")
    before = last.bounding_box()
    rate_all(page, plan)
    assert (last.bounding_box(), page.inner_text("#todo"), len(first_hint) > 50) == (before, "", True)
    assert page.evaluate(
        """[document.documentElement, ...document.querySelectorAll(".strip output")]
        .every((element) => element.scrollWidth <= element.clientWidth)"""
    )
    page.mouse.move(*at(last, 70))
    page.mouse.down()
    page.mouse.move(*at(last, 30), steps=4)
    page.mouse.up()
    assert abs(int(last.get_attribute("aria-valuenow")) - 30) <= 1  # a browser may round to whole pixels


def test_only_a_deliberate_press_or_drag_changes_a_score(page, serving, folder):
    begin(page, serving(folder))
    fader, score = page.locator(".fader").first, page.locator(".strip:not(.scale) output").first
    for key in ("1", "Home", "PageUp", "PageUp", "PageUp", "2"):
        page.keyboard.press(key)
    page.mouse.dblclick(*at(fader, 80))
    expect(page.locator(".select").nth(1)).to_have_attribute("aria-pressed", "true")
    page.wait_for_timeout(600)  # past the time of a double click
    page.mouse.click(*at(fader, 80), button="right")
    x, y = at(fader, 30)
    page.mouse.move(x, y - 9)  # the thumb's upper edge
    page.mouse.down()
    page.mouse.move(x, y - 10)
    expect(score).to_have_text("30")
    page.mouse.move(x, at(fader, 50)[1] - 9)
    page.mouse.up()
    expect(score).to_have_text("50")
    page.mouse.click(*at(fader, 80))
    expect(score).to_have_text("80")


def test_space_presses_the_focused_button_and_the_focus_follows_the_version(
    computer, page, serving, folder, plan
):
    hurry(computer)
    begin(page, serving(folder))
    buttons, scores = page.locator(".select"), page.locator(".strip:not(.scale) output")
    for key in ("Tab", "Space", "Tab", "Space", "End"):
        page.keyboard.press(key)
    expect(page.locator(".rated")).to_have_count(1)
    expect(scores.nth(1)).to_have_text("100")
    page.keyboard.press("4")
    expect(buttons.nth(4)).to_be_focused()
    page.keyboard.press("Space")
    expect(page.locator(".playing")).to_have_count(0)
    assert {"Home", "End", "Page Up", "Page Down"} < set(page.locator(".keys kbd").all_inner_texts())

    rate_all(page, plan)
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page.locator("#step")).to_have_text("Trial 1 of 3")
    expect(buttons.first).to_be_focused()


def test_each_failure_to_save_says_its_cause_and_is_gone_by_the_next_trial(
    computer, page, serving, folder, plan
):
    hurry(computer)
    begin(page, serving(folder))
    alert, todo, step = (page.locator(name) for name in ("#alert", "#todo", "#step"))
    rate_all(page, plan)
    (folder / STORE_FILE).rename(folder / "away")
    page.click("#next")
    expect(alert).to_contain_text("Not saved yet, so keep this page open. The server cannot use its disk.")
    expect(todo).to_have_text("Not saved yet")
    (folder / "away").rename(folder / STORE_FILE)
    expect(step).to_have_text("Trial 1 of 3")
    expect(alert).to_be_hidden()

    rate_all(page, plan)
    with closing(sqlite3.connect(folder / STORE_FILE, isolation_level=None)) as db:
        db.execute("UPDATE listeners SET trained = 0")  # as when an older copy of the store is put back
        page.click("#next")
        expect(alert).to_contain_text("Not saved. This listener has not reached that page.")
        expect(page.locator("#next")).to_be_enabled()
        expect(todo).to_have_text("")
        db.execute("UPDATE listeners SET trained = 1")

    save_elsewhere(page, plan, [1], score=7)
    page.click("#next")
    page.click("#conflict button")
    expect(step).to_have_text("Trial 2 of 3")
    expect(alert).to_be_hidden()
    assert [set(trial.scores.values()) for trial in Store(folder, plan.id).ratings().trials] == [{7}]


def test_a_save_that_is_never_answered_is_given_up_and_sent_again(computer, page, serving, folder, plan):
    hurry(computer)
    page.add_init_script(
        "AbortSignal.timeout = ((after) => (ms) => after.call(AbortSignal, ms / 5))(AbortSignal.timeout)"
    )
    begin(page, serving(folder))
    rate_all(page, plan)
    page.route("**/pages/0", lambda route: None, times=1)
    page.click("#next")
    expect(page.locator("#alert")).to_contain_text("The server does not answer.")
    expect(page.locator("#step")).to_have_text("Trial 1 of 3")
    expect(page.locator("#alert")).to_be_hidden()


def test_a_preference_test_has_its_own_scale_and_asks_for_no_100(computer, page, serving, tmp_path):
    plan = create_test([stereo_song("a", 1)], tmp_path / "test", Design(preference=True))
    hurry(computer)
    begin(page, serving(tmp_path / "test"))
    expect(page.locator("#reference")).to_have_text("Stereo")
    expect(page.locator(".scale li:visible").nth(2)).to_have_text("The same")
    assert "reference" not in page.inner_text("#trial").casefold()
    rate_all(page, plan, "ArrowUp")
    page.click("#next")
    expect(page.locator("#step")).to_have_text("Trial 1 of 1")
