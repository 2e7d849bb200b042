"""``bench probe`` and `probe`, from the exported signal to the page."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from baselines.upmixers import OpenUpmixer
from benchmarks.probes import export_signal, probe
from benchmarks.probes.sheet import measure
from benchmarks.probes.signal import probe_signal
from immersiveflow.core.errors import InputError
from reports.datasheet import documents
from reports.datasheet_contents import FLOOR_DB, LABELS, DataSheets


def test_a_plug_ins_render_goes_from_export_to_the_data_sheet(bench, tmp_path):
    bench("probe", "--export", "signal.wav")
    stereo, rate = soundfile.read("signal.wav", dtype="float32")
    assert np.array_equal(stereo.T, probe_signal().audio.samples)
    # As a DAW might bounce it: 44.1 kHz, 100 ms late, cut to length, unlabelled film order, and a suffix.
    left, right = np.roll(soxr.resample(stereo, rate, 44_100), 4410, axis=0).T
    film = np.stack([left, 0 * left, right, left / 2, right / 2, 0 * left], axis=1)
    Path("renders/halo").mkdir(parents=True)
    soundfile.write("renders/halo/probe_bounce.wav", film, 44_100, "PCM_24")

    done = bench("probe", "--systems", "halo,wavdsp", "--order", "film", "--out", "sheets", code=3)

    assert "wavdsp was not measured" in done.stderr
    assert "bench probe --export" in done.stderr
    with Path("sheets/probes.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["system", "probe", "value", "unit"]
    values = {name: (float(value), unit) for system, name, value, unit in rows if system == "halo"}
    assert len(values) == len(rows)
    assert values["latency_ms"] == (100, "ms")
    assert values["dry_leak_db"] == (pytest.approx(10 * np.log10(0.2), abs=0.01), "dB")
    assert values["centre_leak_db"][0] == FLOOR_DB
    assert values["fold_down_ripple_db"][0] < 0.05
    assert max(values[name][0] for name in ("pre_echo_db", "warble_tones_db", "warble_noise_db")) < -70
    page = Path("sheets/datasheet.html").read_text(encoding="utf-8")
    assert "There are no renders in renders" in page
    assert tmp_path.name not in page


def test_functions_run_directly_and_a_wrong_output_costs_only_its_own_sheet():
    def late(stereo, rate):
        """Late by 10 ms, with surrounds that are louder than the fronts and 20 ms later still."""
        silence = np.zeros_like(stereo)
        return np.concatenate([np.roll(stereo, 480, axis=1), silence, 3 * np.roll(stereo, 1440, axis=1)])

    found = probe({"late": late, "backwards": lambda stereo, rate: np.tile(stereo[:, ::-1], (3, 1))})
    assert found.to_frame().set_index(["system", "probe"])["value"]["late", "latency_ms"] == 10
    assert found.sheets["late"].values["pre_echo_db"] == FLOOR_DB
    assert list(found.problems) == ["backwards"]
    assert "probe signal" in found.problems["backwards"]
    assert [path.name for path in Path().iterdir()] == ["cache"]


def test_a_short_output_is_told_the_signals_length():
    found = probe({"short": lambda stereo, rate: np.tile(stereo[:, : 3 * rate], (3, 1))})
    assert found.problems["short"].endswith("Render all 60 s of the probe signal.")


def test_an_earlier_sheet_is_kept_and_a_failure_writes_nothing():
    probe("stereo", "sheets")
    Path("sheets/probes.md").write_text("edited", encoding="utf-8")
    assert list(probe("halo", "sheets").problems) == ["halo"]
    assert not Path("sheets/earlier").exists()
    probe("stereo", "sheets")
    assert Path("sheets/earlier/1/probes.md").read_text(encoding="utf-8") == "edited"


@pytest.mark.parametrize("name", ["probes.csv", "datasheet.html"])
def test_a_strangers_file_stops_the_command(name):
    Path(name).write_text("mine", encoding="utf-8")
    with pytest.raises(InputError, match="is not from `bench probe`"):
        probe("stereo", ".")
    assert Path(name).read_text(encoding="utf-8") == "mine"


def test_the_export_replaces_only_itself():
    assert export_signal("ours.wav") == export_signal("ours.wav")
    soundfile.write("song.wav", np.zeros((100, 2)), 48_000)
    with pytest.raises(InputError, match="was not written by this command"):
        export_signal("song.wav")
    assert soundfile.info("song.wav").frames == 100


@pytest.mark.parametrize(
    ("systems", "message"),
    [
        ("control-matrix", "is a control"),
        ("nobody", "Choose from .*passive.*bench probe --export"),
        ({"halo": np.tile}, "Only renders"),
    ],
)
def test_what_cannot_be_probed_is_refused(systems, message):
    with pytest.raises(InputError, match=message):
        probe(systems)


def test_the_page_draws_every_system_and_fits_a_phone(browser):
    sheet = measure(OpenUpmixer("passive").upmix(probe_signal().audio))
    hostile = "<img src=x onerror=alert(1)>" + "long" * 20
    sparse = replace(sheet, values={"latency_ms": 20.0}, curves={}, keeps_waveform=False)
    found = DataSheets({"passive": sheet, hostile: sparse}, {"<i>": "Use `<b>`."}, {"bench": "test"})
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.set_content(documents(found)["datasheet.html"])

    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator("img, i, .notice code b").count() == 0
    assert page.locator("figcaption").all_inner_texts() == ["passive", hostile] * 7
    assert page.locator("polyline.first, polyline.second").count() == 7
    rows = page.locator("table").first.locator("tr:has(th[scope=row])")
    assert rows.count() == len(LABELS)
    assert rows.filter(has_text="centre_leak_db").locator("td").all_inner_texts() == ["-6.0", "none"]
    assert rows.filter(has_text="latency_ms").locator("td").all_inner_texts() == ["0.0", "≈20"]
