"""Several listeners at one computer, in a browser."""

import pytest
from playwright.sync_api import expect

from listening_test.status import status
from listening_test.store import Store
from tests.listening_test.browsing import begin, give_code, hurry, rate_all, save_elsewhere, set_volume


@pytest.fixture
def address(serving, folder):
    return serving(folder)


def test_a_listener_goes_on_by_her_code_after_someone_else_has_begun(computer, page, address, folder, plan):
    hurry(computer)
    begin(page, address, "Zoë 7")
    save_elsewhere(page, plan, range(3))
    page.click("#break")
    page.click("#someone-else")
    give_code(page, "ZOË7")  # a second person, who happens to type her code
    expect(page.locator("#resume-text")).to_have_text("Listener Zoë 7 has saved 2 of 3 trials.")
    page.click("#someone-else")
    expect(page.locator("#code-taken")).to_be_visible()
    give_code(page, "")
    expect(page.locator("#volume")).to_be_visible()
    given = page.inner_text("#volume-code")
    set_volume(page)
    expect(page.locator("#step")).to_have_text("Training")

    page.click("#break")
    page.click("#someone-else")
    give_code(page, " zoë 7")
    page.click("#resume .primary")
    expect(page.locator("#step")).to_have_text("Trial 3 of 3")
    rate_all(page, plan)
    page.click("#next")
    expect(page.locator("#comments")).to_be_visible()
    assert status(folder)[["code", "trials", "stage"]].to_numpy().tolist() == [
        ["Zoë 7", 3, "finished"],
        [given, 0, "arrived, not trained yet"],
    ]


def test_a_comment_survives_a_reload_and_never_reaches_the_next_person(computer, page, address, folder, plan):
    def reach_the_comments(tab, code):
        give_code(tab, code)
        expect(tab.locator("#volume")).to_be_visible()
        save_elsewhere(tab, plan, range(4))
        tab.reload()
        tab.click("#resume .primary")
        expect(tab.locator("#comments")).to_be_visible()
        expect(tab.locator("#comment")).to_have_value("")

    page.goto(address)
    reach_the_comments(page, "first")
    page.fill("#comment", "not sent")
    page.reload()
    page.click("#resume .primary")
    expect(page.locator("#comment")).to_have_value("not sent")
    page.close()  # without Finish

    tab = computer.new_page()
    tab.goto(address)
    reach_the_comments(tab, "second")
    tab.fill("#comment", "sent")
    tab.click("#comments button")
    expect(tab.locator("#thanks")).to_be_visible()
    tab.goto(f"{address}static/icon.svg")
    tab.evaluate("history.back()")
    expect(tab.locator("#consent")).to_be_visible()
    expect(tab.locator("#agree")).not_to_be_checked()
    assert (tab.input_value("#listener"), tab.input_value("#comment")) == ("", "")
    answers = Store(folder, plan.id).ratings().answers.values()
    assert [(each["listener"], each.get("comment")) for each in answers] == [
        ("first", None),
        ("second", "sent"),
    ]


def test_an_old_tab_changes_neither_who_is_listening_nor_their_draft(computer, page, address):
    begin(page, address, "first")
    page.keyboard.press("1")
    page.keyboard.press("Home")
    tab = computer.new_page()
    tab.goto(address)
    tab.click("#someone-else")
    give_code(tab, "second")
    set_volume(tab)
    tab.keyboard.press("2")
    tab.keyboard.press("End")
    page.goto("about:blank")

    page.close()
    tab.close()
    later = computer.new_page()
    later.goto(address)
    expect(later.locator("#resume-code")).to_have_text("second")
    later.click("#resume .primary")
    expect(later.locator("#todo")).to_contain_text("Listen to")
    assert [text.isdigit() and int(text) for text in later.locator(".rated output").all_inner_texts()] == [
        100
    ]
