"""Playback on loudspeakers, with a simulated sound device in place of a real one."""

import base64
import io
import json

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from immersiveflow.core.audio import RATE, Audio
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, SURROUND_714
from immersiveflow.core.loudness import loudness_lufs
from listening_test.app import create_app
from listening_test.create import create_test
from listening_test.ears import Head
from listening_test.plan import Design
from listening_test.stimuli import Song
from listening_test.store import Store
from tests.listening_test.browsing import give_code, hurry, instrument, rate_all, set_volume
from tests.listening_test.material import song, stereo_song, stimulus
from tests.signals import tone

SPEAKERS = Design(playback="speakers", paper=True)
# A device of `window.outputs` channels. `sounding()` gives each one's strongest frequency, or 0 for silence.
DEVICE = """
Object.defineProperty(AudioContext.prototype, "destination", { get() {
  if (!this.device) {
    this.device = new GainNode(this, { channelCountMode: "explicit" });
    this.device.maxChannelCount = outputs;
    const splitter = this.device.connect(new ChannelSplitterNode(this, { numberOfOutputs: outputs }));
    const meters = Array.from({ length: outputs }, (_, output) =>
      splitter.connect(new AnalyserNode(this, { smoothingTimeConstant: 0 }), output));
    window.sounding ??= () => meters.map((meter) => {
      const levels = new Float32Array(meter.frequencyBinCount);
      meter.getFloatFrequencyData(levels);
      const loudest = Math.max(...levels);
      return loudest < -110 ? 0 : levels.indexOf(loudest) * this.sampleRate / meter.fftSize;
    });
  }
  return this.device;
} });
"""


def plug_in(page, outputs):
    instrument(page, f"window.outputs = {outputs}; {DEVICE}")


def test_stimuli_keep_every_channel_and_are_matched_with_one_gain_over_all(tmp_path):
    source = song("a", 1, systems=["x"], layout="9.1.6")
    plan = create_test([source], tmp_path / "test", SPEAKERS)
    (item,) = plan.items
    assert (plan.channels, plan.rendering) == (LAYOUTS["9.1.6"].names, "loudspeakers, 9.1.6")
    played = {name: stimulus(tmp_path / "test", plan, item, name) for name in plan.keys}
    for samples in played.values():
        assert loudness_lufs(Audio(samples, RATE, LAYOUTS["9.1.6"])) == pytest.approx(-23, abs=0.01)
    gain = 10 ** (item.levels["x"].gain_db / 20)
    np.testing.assert_allclose(played["x"], gain * source.outputs["x"].samples, atol=2e-5)
    power = np.abs(np.fft.rfft(played["anchor35"])) ** 2
    assert np.all(power[:, 2 * 4500 :].sum(axis=1) < 1e-4 * power.sum(axis=1))
    with pytest.raises(InputError, match="only MUSHRA tests on headphones"):
        create_app(tmp_path / "test", tmp_path)
    with pytest.raises(InputError, match="are for headphones"):
        create_test([source], tmp_path / "other", SPEAKERS, Head(equalise=False))


def test_the_stereo_of_a_preference_test_plays_from_the_front_pair_alone(tmp_path):
    plan = create_test([stereo_song("a", 1)], tmp_path / "test", Design(playback="speakers", preference=True))
    played = stimulus(tmp_path / "test", plan, plan.items[0], "hidden-stereo")
    assert played.any(axis=1).tolist() == [True, True, False, False, False, False]


@pytest.mark.parametrize("channels", [6, 12])
def test_the_browser_reads_every_sample_into_its_own_channel(page, serving, folder, channels):
    samples, file = np.random.default_rng(0).integers(-(2**23), 2**23, (channels, 2500)), io.BytesIO()
    soundfile.write(file, (samples.T << 8).astype("i4"), RATE, "PCM_24", format="WAV")
    page.goto(serving(folder))
    read = page.evaluate(
        """async (text) => {
        const { decode } = await import("/static/stimulus.js");
        const buffer = decode(Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0)).buffer);
        const rows = Array.from({ length: buffer.numberOfChannels }, (_, n) => [...buffer.getChannelData(n)]);
        return JSON.stringify(rows); }""",
        base64.b64encode(file.getvalue()).decode(),
    )
    np.testing.assert_array_equal(json.loads(read), samples / 2**23)


@pytest.fixture
def rig_test(tmp_path):
    """A test in which speaker number n plays a tone of n times 250 Hz."""
    tones = Audio(0.02 * np.array([tone(250 * n, 2) for n in range(1, 13)]), RATE, SURROUND_714)
    return create_test([Song("a", tones, {"x": tones})], tmp_path / "test", SPEAKERS)


def test_each_channel_reaches_the_output_that_the_experimenter_chose(
    computer, page, serving, rig_test, tmp_path
):
    hurry(computer)
    plug_in(page, 14)
    page.goto(serving(tmp_path / "test"))
    outputs = page.locator(".speaker select")
    outputs.nth(4).select_option(label="Output 7")
    expect(page.locator("#speakers-problem")).to_have_text("Output 7 is used twice.")
    expect(page.locator("#speakers-next")).to_be_disabled()
    outputs.nth(6).select_option(label="Output 14")
    page.click("#speakers-play")
    for name, output in (("Left", 1), ("Right", 2)):
        expect(page.locator("#speaker-now")).to_have_text(name)
        page.wait_for_function("only => sounding().every((hz, n) => hz > 0 === (n + 1 === only))", arg=output)
    page.get_by_role("button", name="Left rear").click()
    page.wait_for_function("sounding().every((hz, n) => hz > 0 === (n + 1 === 14))")
    page.click("#speakers-next")

    page.reload()  # the routing is kept, and the listener is not shown that page
    give_code(page, "a")
    set_volume(page)
    page.keyboard.press("r")
    page.wait_for_function(
        "speakers => sounding().every((hz, output) => Math.round(hz / 250) === speakers[output])",
        arg=[1, 2, 3, 4, 0, 6, 5, 8, 9, 10, 11, 12, 0, 7],
    )
    (answers,) = Store(tmp_path / "test", rig_test.id).ratings().answers.values()
    assert "Lss=7 Rss=6 Lrs=14 " in answers["routing"]

    page.keyboard.press("r")
    rate_all(page, rig_test)
    page.evaluate("outputs = 2")  # the sound card is unplugged
    page.click("#next")
    expect(page.locator("#stopped-text")).to_contain_text("needs 14 outputs, and this browser finds 2")


def test_a_device_with_too_few_outputs_is_refused_before_anyone_joins(page, serving, rig_test, tmp_path):
    plug_in(page, 8)
    page.goto(serving(tmp_path / "test"))
    expect(page.locator("#stopped-text")).to_contain_text("needs 12 outputs, and this browser finds 8")
    expect(page.locator("form:visible")).to_have_count(1)
    assert not Store(tmp_path / "test", rig_test.id).listeners()


def test_a_device_that_does_not_open_is_named_as_the_cause_of_the_silence(page, serving, rig_test, tmp_path):
    plug_in(page, 12)
    page.add_init_script('Object.defineProperty(AudioContext.prototype, "currentTime", { value: 0 })')
    page.goto(serving(tmp_path / "test"))
    page.click("#speakers-play")
    expect(page.locator("#alert")).to_contain_text("has not opened the device's 12 outputs")
