"""The front door, as a researcher calls it from a notebook or a training loop."""

import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks import evaluate, load_results, score, upmix
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import read_audio, write_audio
from immersiveflow.core.downmix import downmix, folded
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, STEREO
from tests.signals import changed, noise

REFERENCE = noise(1)
ESTIMATE = changed(REFERENCE, REFERENCE.samples + noise(1, 1).samples / 2)
ROOT = Path(__file__).parents[2]


def everywhere(stereo, rate):
    return np.tile(stereo, (6, 1)) / 3


def test_importing_the_front_door_loads_nothing():
    code = (
        "import sys, benchmarks; print({'numpy', 'pandas', 'pydantic'} & set(sys.modules), dir(benchmarks))"
    )
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert said == "set() ['compare', 'evaluate', 'load_results', 'score', 'upmix']\n"


def test_paths_audio_arrays_and_tensors_score_alike():
    write_audio("a.wav", REFERENCE)
    write_audio("b.wav", ESTIMATE)
    expected = score("a.wav", Path("b.wav"), "visqol,spatial")
    attached = torch.tensor(ESTIMATE.samples, requires_grad=True) * 1
    assert score(REFERENCE, "b.wav") == expected
    assert score(np.asfortranarray(REFERENCE.samples, np.float64), attached, rate=RATE) == expected
    assert list(pd.DataFrame(expected)) == ["metric", "channel", "value", "status"]


def spoiled(row):
    samples = ESTIMATE.samples.copy()
    samples[row, RATE // 2] = np.nan
    return samples


@pytest.mark.parametrize(
    ("estimate", "rate", "cause"),
    [
        (ESTIMATE.samples, None, "no sample rate"),
        (ESTIMATE.samples, 44_100, "rate=44100 was given"),
        (ESTIMATE.samples.T, RATE, r"\(48000, 12\).*Transpose"),
        (ESTIMATE.samples[None], RATE, "one item of a batch"),
        (ESTIMATE.samples[:7], RATE, "7 channels"),
        (ESTIMATE.samples[:2], RATE, "never mixed down"),
        ((ESTIMATE.samples * 32767).astype(np.int16), RATE, "int16"),
        (torch.zeros(12, RATE, dtype=torch.int32), RATE, "int32"),
        (spoiled(6), RATE, "The estimate holds NaN in channel Lrs at 0.500 s"),
        (None, RATE, "of type NoneType"),
    ],
)
def test_a_wrong_array_gets_its_cause(estimate, rate, cause):
    with pytest.raises(InputError, match=cause):
        score(REFERENCE, estimate, rate=rate)


def test_an_estimate_that_is_much_too_short_is_refused():
    with pytest.raises(InputError, match=r"lasts 1.00 s, but the reference lasts 2.50 s"):
        score(noise(2.5), ESTIMATE)


def test_upmix_gives_back_the_kind_that_it_got():
    stereo = noise(0.5, layout=STEREO, rate=44_100)
    write_audio("in.wav", stereo)
    assert upmix("in.wav", "out.wav", "passive") == "passive"
    expected = read_audio("out.wav")
    array = upmix(stereo.samples, rate=44_100, system="passive")
    tensor = upmix(torch.tensor(stereo.samples, requires_grad=True), rate=44_100, system="passive")
    audio = upmix(stereo, system="passive")
    assert (type(array), type(tensor), type(audio)) == (np.ndarray, torch.Tensor, Audio)
    assert all(np.array_equal(output, expected.samples) for output in (array, tensor, audio))
    smaller = upmix("in.wav", system="passive", layout="5.1.2")
    assert np.allclose(smaller, load(folded(expected, LAYOUTS["5.1.2"])), atol=1e-7)
    with pytest.raises(InputError, match="rate=48_000"):
        upmix(stereo.samples, 44_100)


def test_upmix_replaces_only_its_own_output_unless_forced():
    write_audio("song.wav", noise(0.5, layout=STEREO))
    write_audio("other.wav", noise(0.5, 1, layout=STEREO))
    write_audio("master.wav", REFERENCE)
    for _ in range(2):
        upmix("song.wav", "upmixed.wav", "passive")
    for source, out in (("song.wav", "master.wav"), ("other.wav", "upmixed.wav")):
        before = Path(out).read_bytes()
        with pytest.raises(InputError, match="--force"):
            upmix(source, out, "passive")
        assert Path(out).read_bytes() == before
    upmix("song.wav", "master.wav", "passive", force=True)
    assert Path("master.wav").read_bytes() == Path("upmixed.wav").read_bytes()


def test_a_function_is_never_stale_never_copied_and_runs_on_the_callers_thread(songs):
    model, lock, threads = torch.nn.Conv1d(2, 12, 1, bias=False), threading.Lock(), set()

    def mine(stereo, rate):
        with lock:  # which cannot be pickled
            threads.add(threading.current_thread())
            return model(torch.from_numpy(stereo))

    def gains():
        return [render.gain_db for render in evaluate("data", {"mine": mine}, "spatial", workers=2).renders]

    before = gains()
    with torch.no_grad():
        model.weight /= 10
    assert gains() == pytest.approx(np.subtract(before, 20), abs=1e-3)
    assert threads == {threading.current_thread()}
    assert sorted(path.name for path in Path().iterdir()) == ["cache", "data"]


def test_a_function_that_fails_costs_only_itself_and_says_why(songs, caplog):
    systems = {
        "raises": lambda stereo, rate: {}["weights"],
        "transposed": lambda stereo, rate: everywhere(stereo, rate).T,
        "stereo-out": lambda stereo, rate: stereo,
        "short": lambda stereo, rate: everywhere(stereo, rate)[:, :4800],
    }
    results = evaluate("data", ["passive", everywhere, systems], "spatial", workers=1)
    causes = {problem.system: problem.message for problem in results.problems}
    assert list(causes) == list(systems)
    assert re.match(r"KeyError: 'weights' \(test_library.py, line \d+\)", causes["raises"])
    assert "Transpose" in causes["transposed"]
    assert "only the channels L R" in causes["stereo-out"]
    assert "lacks 1.400 s" in causes["short"]
    assert "KeyError" in caplog.text
    assert set(results.to_frame().query("n == 2").system) == {"passive", "everywhere"}


def test_frames_equal_the_csv_files_and_results_show_as_a_table(songs):
    write_audio("data/three.wav", noise(1.5, 2))
    Path("bench.toml").write_text('data = "data"\nmetrics = "spatial"\nbaseline = "passive"')
    systems = {"stereo": "stereo", "passive": "passive", "<b>": everywhere}
    results = evaluate(systems=systems, config="bench.toml", out="run", workers=1)
    assert load_results("run/results.json") == results
    for table in ("summary", "scores", "overall", "comparisons"):
        stored = pd.read_csv(f"run/{table}.csv")
        pd.testing.assert_frame_equal(results.to_frame(table), stored, check_dtype=False)
    assert {(test.a, test.b) for test in results.comparisons} == {("stereo", "passive"), ("<b>", "passive")}
    assert "<th>&lt;b&gt;</th>" in results._repr_html_()
    assert "placement" in repr(results)
    assert len(repr(results)) < 2000


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"sed": 1}, "sed: there is no such setting"),
        ({"baseline": "halo"}, "not among the systems"),
        ({"layout": "5.1"}, "references are 7.1.4"),
        ({"systems": {"halo": everywhere}}, "Only renders"),
        ({"systems": {"mine": 3}}, "is no system"),
        ({"systems": [lambda stereo, rate: stereo, lambda stereo, rate: stereo]}, "Two systems are named"),
    ],
)
def test_a_wrong_call_is_refused(songs, keywords, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(**{"data": "data", "systems": "passive", "metrics": "spatial"} | keywords)


def test_a_stereo_song_and_its_upmix_are_described_without_the_delay():
    stereo = load(downmix(REFERENCE))
    render = np.pad(stereo.samples, ((0, 10), (480, 0)))
    render[4:6] = render[:2] / 2
    values = {v.metric: v.value for v in score(stereo, render, rate=RATE) if v.channel == "all"}
    assert values["delay_ms"] == 10
    assert values["surround_share"] == pytest.approx(0.2, abs=1e-4)
    assert values["downmix_snr_db"] > 100


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_in_the_manual_run(songs, page):
    Path("data").rename("refs")
    write_audio("song.wav", noise(1, layout=STEREO))
    Path("bench.toml").write_text("workers = 1")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert names["results"].complete
