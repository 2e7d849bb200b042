"""What the player plays and stores, in a browser."""

import base64
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.signal import correlate

from listening_test.schedule import pages
from listening_test.store import Store
from tests.listening_test.browsing import begin, hurry, instrument, listen, save_elsewhere
from tests.listening_test.material import AWKWARD, read_csv, served, stimulus

# Records, on the audio thread, whatever the page connects to the loudspeakers.
TAP = """
const worklet = `registerProcessor("tap", class extends AudioWorkletProcessor {
  process([input]) { this.port.postMessage(input); return true; } })`;
const connect = AudioNode.prototype.connect;
window.output = [];
AudioNode.prototype.connect = function (target) {
  if (target instanceof AudioDestinationNode) {
    window.rate = this.context.sampleRate;
    const address = URL.createObjectURL(new Blob([worklet], { type: "text/javascript" }));
    this.context.audioWorklet.addModule(address).then(() => {
      const options = { numberOfOutputs: 0, channelCount: 2, channelCountMode: "explicit" };
      const tap = new AudioWorkletNode(this.context, "tap", options);
      tap.port.onmessage = ({ data }) => data.length && output.push(data);
      connect.call(this, tap);
    });
  }
  return connect.call(this, target);
};
window.takeOutput = (last) => {
  const blocks = output.splice(0).slice(-last);
  const samples = new Float32Array([0, 1].flatMap((ear) => blocks.flatMap((block) => [...block[ear]])));
  return new Uint8Array(samples.buffer).reduce((text, byte) => text + String.fromCharCode(byte), "");
};
"""
FADE = 240
VOLUME = 10 ** (-10 / 20)


@pytest.fixture
def page(page):
    instrument(page, TAP)
    return page


def record(page, seconds, last_blocks=0):
    """What was played since the last call, or the end of it, once that is at least so long."""
    page.wait_for_function("seconds => output.length * 128 >= seconds * rate", arg=seconds)
    text = page.evaluate("last => btoa(takeOutput(last))", last_blocks)
    return np.frombuffer(base64.b64decode(text), np.float32).reshape(2, -1)


def forget_output(page):
    page.wait_for_timeout(300)  # for the volume page's music to fade
    page.evaluate("output.length = 0")


def position(piece, audio):
    """Where in a stimulus a piece of output is from, or None if it is from elsewhere."""
    at = correlate(audio[0], piece[0], "valid").argmax()
    return at if np.allclose(piece, VOLUME * audio[:, at : at + piece.shape[1]], atol=2e-5) else None


def enter(page, number, score):
    """Put the selected slider near a score with the mouse, and then exactly on it with the keyboard."""
    fader = page.locator(".fader").nth(number - 1)
    box = fader.bounding_box()
    fader.click(position={"x": box["width"] / 2, "y": 1 + (box["height"] - 3) * (1 - score / 100)})
    off = score - int(fader.get_attribute("aria-valuenow"))
    assert abs(off) <= 1
    if off:
        page.keyboard.press("ArrowUp" if off > 0 else "ArrowDown")


def rate_by_ear(page, folder, plan, scores):
    """Rate each slider by which of all the test's stimuli the page puts out for it. Returns the song."""
    stimuli = {(i.song, name): stimulus(folder, plan, i, name) for i in plan.items for name in plan.keys}
    heard = []
    for number in range(len(plan.keys) + 1):
        expect(page.locator("#next")).to_be_disabled()
        listen(page, number)
        output = record(page, 0.5, last_blocks=64)
        pieces = output[:, -2000:], output[:, -8000:-6000]  # one of them may span the loop's end
        (found,) = {k for k, audio in stimuli.items() for p in pieces if position(p, audio) is not None}
        heard.append(found)
        if number:
            enter(page, number, scores[found[0]][found[1]])
    song = heard[0][0]
    assert heard[0] == (song, "reference")
    assert sorted(heard[1:]) == sorted((song, name) for name in plan.keys)
    return song


def test_a_whole_test_with_a_reload_and_a_killed_server_ends_in_exactly_the_ratings_entered(
    page, folder, plan, bench, tmp_path
):
    scores = {
        item.song: {
            "reference": 100,
            "anchor70": 40 + n,
            "anchor35": 3 * n,
            "halo": 81 - 7 * n,
            AWKWARD: 50 + n,
        }
        for n, item in enumerate(plan.items)
    }
    with served(folder) as address:
        begin(page, address)
        save_elsewhere(page, plan, [0])
        page.reload()
        page.click("#resume .primary")
        expect(page.locator("#step")).to_have_text("Trial 1 of 3")
        songs = [rate_by_ear(page, folder, plan, scores)]
        page.reload()  # before saving
        page.click("#resume .primary")
        page.click("#next")
        expect(page.locator("#step")).to_have_text("Trial 2 of 3")
        assert len(Store(folder, plan.id).ratings().trials) == 1
        songs.append(rate_by_ear(page, folder, plan, scores))

    page.click("#next")
    expect(page.locator("#alert")).to_contain_text("Not saved yet")
    expect(page.locator("#step")).to_have_text("Trial 2 of 3")
    with served(folder, urlsplit(address).port):
        expect(page.locator("#step")).to_have_text("Trial 3 of 3")
        expect(page.locator("#alert")).to_be_hidden()
        page.reload()
        expect(page.locator("#resume-text")).to_have_text("Listener Zoë has saved 2 of 3 trials.")
        page.click("#resume .primary")
        songs.append(rate_by_ear(page, folder, plan, scores))
        page.click("#next")
        page.fill("#comment", "R&B, 50%ab <b>")
        page.click("#comments button")
        expect(page.locator("#thanks")).to_be_visible()
    assert sorted(songs) == sorted(scores)

    bench("listen", "analyze", folder, "--out", tmp_path / "analysis")
    rows = read_csv(tmp_path / "analysis" / "ratings.csv")
    assert sorted(
        (r["trial_id"].lstrip("'"), r["rating_stimulus"], int(r["rating_score"])) for r in rows
    ) == sorted((song, name, score) for song in scores for name, score in scores[song].items())
    assert {(r["listener"], r["comment"], r["volume_db"]) for r in rows} == {
        ("Zoë", "R&B, 50%ab <b>", "'-10")
    }
    table = read_csv(tmp_path / "analysis" / "table2.csv")
    assert [(row["method"], row["score"]) for row in table] == [("halo", "74"), (AWKWARD, "51")]


def test_a_switch_keeps_the_position_and_fades_out_then_in_and_a_loop_repeats(page, serving, folder, plan):
    item, conditions = pages(plan, 0)[0]
    first, second = (stimulus(folder, plan, item, name) for name in conditions[:2])
    begin(page, serving(folder))
    box = page.locator("#wave").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.25, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.3, box["y"] + 20)
    page.mouse.up()
    expect(page.locator("#loop-text")).to_have_text("0.5–1.0 s")  # noqa: RUF001
    forget_output(page)
    page.keyboard.press("1")
    output = record(page, 0.4)
    page.keyboard.press("ArrowRight")
    output = np.hstack([output, record(page, 1.2)])

    output = output[:, np.flatnonzero(output[0])[0] :]
    start = position(output[:, FADE : 4 * FADE], first) - FADE
    assert start == pytest.approx(24_000, abs=100)
    rise = np.sin(np.pi / 2 * np.arange(FADE + 1) / FADE) ** 2
    # The first sample that sounds is one or two into the loop, which lasts the least allowed, 0.5 s.
    errors = []
    for skipped in (1, 2, 3):
        frames = np.arange(output.shape[1])
        inside = (frames + skipped) % 24_000
        edges = rise[np.minimum(np.minimum(inside, 23_999 - inside), FADE)]
        one, two = (VOLUME * edges * audio[:, start - skipped + inside] for audio in (first, second))
        leaves = FADE + np.flatnonzero(np.abs(output - one).max(axis=0)[FADE:] > 1e-4)[0]
        for silent in range(leaves, leaves + 2 * FADE):
            gain = rise[np.minimum(np.abs(frames - silent), FADE)]
            errors.append(np.abs(output - gain * np.where(frames < silent, one, two))[:, FADE:].max())
    assert min(errors) < 2e-5


def test_a_device_at_another_rate_gets_the_same_signal_and_is_recorded(page, serving, folder, plan):
    device = "constructor(options) { super({ sampleRate: 96000, ...options }); }"
    page.add_init_script(f"AudioContext = class extends AudioContext {{ {device} }}")
    item, conditions = pages(plan, 0)[0]
    begin(page, serving(folder))
    forget_output(page)
    page.keyboard.press("1")
    output = record(page, 0.5)
    start = np.flatnonzero(output[0])[0] + FADE
    assert position(output[:, start : start + 2000], stimulus(folder, plan, item, conditions[0])) is not None
    (answers,) = Store(folder, plan.id).ratings().answers.values()
    assert answers["device_rate"] == "96000"


def test_on_a_tablet_only_the_playing_slider_moves_and_nothing_can_be_skipped(browser, serving, folder):
    if browser.browser_type.name == "firefox":
        pytest.skip("Playwright cannot give Firefox a touch screen")
    with browser.new_context(
        viewport={"width": 768, "height": 1024}, has_touch=True, is_mobile=True
    ) as tablet:
        hurry(tablet)
        page = tablet.new_page()  # which, unlike the others, is held to the page's security policy
        values = page.locator(".strip:not(.scale) output")
        begin(page, serving(folder))
        page.locator(".fader").nth(1).tap(force=True)  # plays it
        expect(page.locator(".select").nth(2)).to_contain_class("heard")
        expect(values.nth(1)).not_to_have_text("50")
        page.wait_for_timeout(600)  # past the time of a double tap
        page.locator(".fader").nth(1).tap(force=True)
        expect(values.nth(1)).to_have_text("50")
        page.keyboard.press("Space")
        page.keyboard.press("End")
        expect(values.nth(1)).to_have_text("50")
        for number in (0, 1, 3, 4, 5):
            expect(page.locator("#todo")).to_contain_text("Listen to")
            listen(page, number)
        expect(page.locator("#todo")).to_have_text("Rate 1, 3, 4, 5")
        for number in "1345":
            page.keyboard.press(number)
            page.keyboard.press("Home")
        expect(values).to_have_text(["0", "50", "0", "0", "0"])
        expect(page.locator("#todo")).to_contain_text("at least one 100")
        expect(page.locator("#next")).to_be_disabled()
        page.keyboard.press("End")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.tap("#next")
        expect(page.locator("#step")).to_have_text("Trial 1 of 3")
