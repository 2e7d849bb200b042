"""The floor, the ceiling, the stems' places, other layouts, and runs on stereo songs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, sosfilt

from benchmarks import evaluate
from benchmarks.mixer.mix import mix
from benchmarks.run.replay import open_run
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.downmix import downmix, folded
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, MONO, STEREO
from tests.benchmarks.test_embedded import counter  # noqa: F401
from tests.signals import changed, noise

pytestmark = pytest.mark.usefixtures("no_figures")


def go(systems, metrics="spatial", **flags):
    return evaluate("data", systems, metrics, workers=1, **flags)


def scene_values(results, system):
    cells = results.to_frame().query("system == @system and channel == 'all'")
    return dict(zip(cells.metric, cells.value, strict=True))


def test_the_floor_is_the_least_squares_matrix_of_the_other_songs():
    songs = [noise(1, seed, level=0.01 * (seed + 1)) for seed in range(3)]
    for number, song in enumerate(songs):
        write_audio(f"data/{number}.wav", song)
    results = go("passive", out="run")
    assert (results.systems, results.ranked) == (("passive", "control-stereo", "control-matrix"), ["passive"])
    stereo = [load(downmix(song)).samples for song in songs]
    scales = [np.linalg.norm(x) for x in stereo]
    inputs, targets = (
        np.hstack([x / s for x, s in zip(of, scales, strict=True)][1:])
        for of in (stereo, map(np.asarray, songs))
    )
    gains = np.linalg.lstsq(inputs.T, targets.T)[0].T
    assert np.allclose(load(open_run("run").output("control-matrix", "0")), gains @ stereo[0], atol=1e-6)


def write_stems(song, seed):
    """A voice and a bass that never share a band, so that each can be followed."""
    for number, (stem, band) in enumerate({"vocals": (1000, 4000), "bass": (100, 300)}.items()):
        samples = noise(2, 2 * seed + number, MONO, level=0.3).samples
        write_audio(
            f"stems/{song}/{stem}.wav",
            Audio(sosfilt(butter(6, band, "band", fs=RATE, output="sos"), samples), RATE, MONO),
        )


def behind(stereo, rate):
    return np.pad(stereo, ((6, 4), (0, 0)))


def test_stems_add_the_ceiling_and_say_where_each_one_went():
    write_stems("one", 0)
    mix("stems", "data", style="spread", workers=1)
    results = go({"behind": behind}, stems="stems", out="run")
    assert results.controls == ("control-remix",)
    assert results.songs[0].style == "spread"
    assert 1e-3 < scene_values(results, "control-remix")["balance_error"] < 0.3
    shares = pd.read_csv("run/stems.csv").set_index(["system", "role", "group"]).share
    assert np.allclose(shares.groupby(["system", "role"]).sum(), 1)
    assert shares["reference", "lead vocal", "centre"] > 0.65
    assert shares["reference", "bass", "front"] > 0.55
    assert shares["behind", "lead vocal", "rear"] == shares["behind", "bass", "rear"] == 1


def test_another_songs_stems_are_not_used():
    write_stems("one", 0)
    write_stems("two", 1)
    mix("stems", "data", style="spread", workers=1)
    write_stems("two", 2)
    results = go("stereo", stems="stems")
    assert (results.controls, results.complete, bool(results.stems)) == ((), True, True)
    assert "two has no stems. The sum of stems/two does not sound like that song" in results.caveats[0]
    write_stems("one", 3)
    with pytest.raises(InputError, match="fits none of the songs"):
        go("stereo", stems="stems")


@pytest.mark.parametrize("name", ["5.1", "7.1.2", "9.1.6"])
def test_a_run_has_its_references_layout_and_folds_other_renders_to_it(name):
    wide = noise(1, layout=LAYOUTS["9.1.6"])
    write_audio("data/one.wav", folded(wide, LAYOUTS[name]))
    write_audio("renders/wide/one.wav", wide)
    results = go(["wide", {"behind": behind}, "control-left-right"], "visqol,spatial", out="run")
    assert (results.layout, results.complete) == (name, True)
    cells = results.to_frame().query("system == 'wide' and metric == 'visqol'")
    assert tuple(cells.channel) == LAYOUTS[name].names
    assert cells.value.min() > 4.73
    assert results.renders[0].folded_from == ("" if name == "9.1.6" else "9.1.6")


def test_a_fold_down_is_judged_as_it_was_rendered():
    def with_sides(stereo, rate):
        side = stereo[::-1] / 2
        return np.concatenate([stereo - side * 0.5**0.5, 0 * stereo, side, 0 * stereo])

    write_audio("data/one.wav", noise(1, layout=LAYOUTS["5.1"]))
    assert scene_values(go({"mine": with_sides}), "mine")["downmix_snr_db"] > 100


@pytest.fixture
def stereo_songs():
    for seed in range(3):
        write_audio(f"data/{seed}.wav", noise(1, seed, STEREO, level=0.3))


def test_stereo_songs_get_everything_that_needs_no_reference(stereo_songs, counter):  # noqa: F811
    for seed in range(3):
        song = noise(1, seed, STEREO, level=0.3)
        write_audio(f"renders/mine/{seed}.wav", changed(noise(1), behind(song.read(-99, RATE), RATE)))
    results = go("stereo,mine", None, out="run")
    assert (results.has_references, results.complete, results.controls) == (False, True, ())
    assert results.settings["metrics"] == ["pam", "profile"]
    assert {test.metric for test in results.comparisons} == {"pam"}
    assert [scene_values(results, name)["surround_share"] for name in results.systems] == pytest.approx(
        [0, 1]
    )
    assert scene_values(results, "mine")["downmix_snr_db"] > 100
    assert [(r.delay_samples, round(r.gain_db, 2)) for r in results.renders[3:]] == [(99, -3.01)] * 3
    assert open_run("run").reference("0").layout == STEREO
    assert Path("run/overview.md").exists()


def test_what_needs_references_says_so_on_stereo_songs(stereo_songs):
    results = go("stereo,control-matrix", "visqol,spatial", layout="5.1")
    assert [(p.status, p.metric or p.system) for p in results.problems] == [
        ("not_run", "visqol"),
        ("not_run", "control-matrix"),
    ]
    assert results.channels == LAYOUTS["5.1"].names


def test_a_folder_that_mixes_layouts_is_refused(stereo_songs):
    write_audio("data/surround.wav", noise(1))
    with pytest.raises(InputError, match=r"2.wav is stereo, and .*surround.wav is 7.1.4"):
        go("passive")
