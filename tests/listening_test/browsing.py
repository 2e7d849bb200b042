"""What a listener does in the player, for the tests that drive a browser."""

import json
from urllib.request import ProxyHandler, Request, build_opener

from playwright.sync_api import expect

expect.set_options(timeout=15_000)


def send(address, body=None, **headers):
    data = None if body is None else json.dumps(body).encode()
    request = Request(address, data, headers, method="PUT" if data else "GET")
    with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
        return response.read()


def give_code(page, code):
    page.fill("#listener", code)
    page.check("#agree")
    page.click("#consent button")


def set_volume(page):
    expect(page.locator("#volume-next")).to_be_disabled()
    page.click("#volume-play")
    page.click("#volume-next")
    expect(page.locator("#todo")).to_contain_text("Listen to")


def begin(page, address, code="Zoë"):
    page.goto(address)
    give_code(page, code)
    set_volume(page)


def listen(page, number):
    button = page.locator(".select").nth(number)
    button.click()
    expect(button).to_contain_class("heard")


def save_elsewhere(page, plan, numbers, score=100):
    """Save pages for a tab's listener straight on the server, which spares the time of listening."""
    token = page.evaluate("id => JSON.parse(sessionStorage.getItem(id)).token", plan.id)
    for number in numbers:
        scores = {"scores": [score] * len(plan.keys), "time_ms": 1}
        send(f"{page.url}api/listeners/{token}/pages/{number}", scores)


def hurry(computer):
    """Make a version count as heard after a moment instead of a second."""

    def shortened(route):
        script = send(route.request.url).decode()
        route.fulfill(body=script.replace("HEARD_S = 1;", "HEARD_S = 0.01;"), content_type="text/javascript")

    computer.route("**/trial.js", shortened)


def instrument(page, script):
    """Add a test's own script, and serve the page without its policy, which Firefox cannot ignore."""
    page.route(
        "http://127.0.0.1:*/",
        lambda route: route.fulfill(body=send(route.request.url), content_type="text/html"),
    )
    page.add_init_script(script)


def rate_all(page, plan, key="End"):
    """Play every version and give each the same score, with the keyboard."""
    expect(page.locator("#todo")).to_contain_text("Listen to")
    for number in range(len(plan.keys) + 1):
        page.keyboard.press("ArrowRight" if number else "r")
        page.keyboard.press(key)
        expect(page.locator(".select").nth(number)).to_contain_class("heard")
