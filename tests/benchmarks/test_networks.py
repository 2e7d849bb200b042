"""Each network, loaded from a full-shape file, against outputs stored from the reference tools.

`python -m benchmarks.speed.parity --store` writes the stored file. The weights are seeded and random.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.metrics.embedders import CHECKPOINTS, Pretrained, Runtime
from benchmarks.metrics.networks import layers, loading
from benchmarks.run import run
from benchmarks.settings import load_settings
from benchmarks.speed.parity import PROBE_S
from benchmarks.speed.probes import probe_signal, write_random_checkpoint
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.errors import InputError, UnavailableError
from immersiveflow.core.weights import WeightStore
from tests.signals import changed, noise

STORED = np.load(Path(__file__).with_name("reference_outputs.npz"))
LAION = "clap-laion-audio"


def shapes(name):
    return json.loads(str(STORED[f"shapes {name}"]))


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    for name, checkpoint in CHECKPOINTS.items():
        write_random_checkpoint(name, shapes(name), folder / checkpoint.file)
    yield folder
    shutil.rmtree(folder)


def embedded(name, folder, signals, **how):
    with Pretrained(name, Runtime(WeightStore(folder), **how)).loaded() as embed:
        return embed(signals)


@pytest.mark.parametrize("onednn", [False, True])
@pytest.mark.parametrize("name", CHECKPOINTS)
def test_equals_the_reference_tool(weights, monkeypatch, name, onednn):
    monkeypatch.setattr(layers, "prefers_onednn", lambda: onednn and torch.backends.mkldnn.is_available())
    for seconds in PROBE_S[name]:
        [ours] = embedded(name, weights, [probe_signal(seconds)])
        assert np.abs(ours[:8] - STORED[f"embedding {name} {seconds}"]).max() < 1e-4


@pytest.mark.parametrize("name", ["msclap-2023", LAION, "w2v2-base"])
def test_a_batch_gives_what_its_signals_give_alone(weights, name):
    signals = [probe_signal(1.1), 0 * probe_signal(1.1), probe_signal(1.1)[::-1].copy()]
    alone = [embedded(name, weights, [signal])[0] for signal in signals]
    assert np.abs(np.subtract(embedded(name, weights, signals), alone)).max() < 1e-4
    assert np.abs(alone[0] - alone[1]).max() > 1e-3


@pytest.mark.parametrize(("samples", "windows"), [(96_000, 2), (96_001, 3)])
def test_clap_has_a_window_for_each_second_begun(weights, samples, windows):
    assert embedded(LAION, weights, [probe_signal(3)[:samples]])[0].shape == (windows, 512)


@pytest.mark.parametrize("name", ["msclap-2023", "w2v2-base"])
def test_bfloat16_drifts_a_little(weights, name):
    exact, half = (
        embedded(name, weights, [probe_signal(1)], precision=p)[0] for p in ("float32", "bfloat16")
    )
    assert 1e-6 < np.linalg.norm(half - exact) / np.linalg.norm(exact) < 0.05


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_the_path_for_other_devices_keeps_every_tensor_there(weights, name):
    network = loading.load(name, weights / CHECKPOINTS[name].file, torch.device("meta"), "float16")
    with torch.inference_mode():
        out = network(torch.stack([network.prepare(probe_signal(2.5))] * 2).to("meta"))
    assert (out.is_meta, len(out), out.shape[2]) == (True, 2, STORED[f"embedding {name} 2.5"].shape[1])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("float16", 0.02)])
@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_gpu_equals_the_cpu(weights, name, precision, tolerance):
    signals = list(noise(10).samples[:2])
    cpu, gpu = (
        embedded(name, weights, signals),
        embedded(name, weights, signals, device="cuda", precision=precision),
    )
    assert np.linalg.norm(np.subtract(gpu, cpu)) / np.linalg.norm(cpu) < tolerance


def test_a_missing_gpu_is_wrong_input(songs):
    with pytest.raises(InputError, match="no device cuda:99"):
        run(load_settings(systems="stereo", data="data", device="cuda:99"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda keys: {}, "lacks audio_branch"),
        (
            lambda keys: keys | {"audio_branch.patch_embed.mel_conv2d.weight": [4]},
            "mel_conv2d.*another model",
        ),
        (lambda keys: shapes("clap-laion-music"), r"shape \(128, 1, 4, 4\), not \(96"),
    ],
)
def test_another_checkpoint_is_refused_before_any_work(tmp_path, change, cause):
    write_random_checkpoint(LAION, change(shapes(LAION)), tmp_path / CHECKPOINTS[LAION].file)
    with pytest.raises(UnavailableError, match=cause):
        Pretrained(LAION, Runtime(WeightStore(tmp_path))).fingerprint()


def test_a_run_with_all_four_metrics(weights, bench):
    audio = noise(1.1)
    audio.samples[2:] = audio.samples[1]  # duplicates are embedded once, which keeps this quick
    write_audio("data/song.wav", audio)
    write_audio("renders/same/song.wav", audio)
    write_audio("renders/mute/song.wav", changed(audio, 0 * audio.samples))
    settings = load_settings(systems="same,mute", data="data", weights=weights, out="run", workers=2)
    results = run(settings).results
    left = {(s.metric, s.system): (s.value, s.status) for s in results.summary if s.channel == "L"}
    assert left["fad", "same"] == left["mad", "same"] == (0, "ok")
    assert left["mad", "mute"] == (pytest.approx(5.504, abs=1e-3), "saturated")
    assert left["fad", "mute"][0] > 0
    assert left["pam", "mute"][1] == left["fad", "mute"][1] == "silent_output"
    assert left["pam", "same"][0] == pytest.approx(embedded("msclap-2023", weights, [audio["L"]])[0].mean())
    assert "weights sha256" in results.signature["metric mad"]
    table = Path("run/table1.md").read_text()
    assert "came from a local folder" in table
    assert "too small for FAD-CLAP or MAD-MERT" in table

    arguments = (
        "data/song.wav",
        "renders/mute/song.wav",
        "--metrics",
        "pam,fad",
        "--weights",
        weights,
        "--json",
    )
    scored = {
        v["metric"]: (v["value"], v["status"]) for v in json.loads(bench("score", *arguments).stdout)[::12]
    }
    assert scored == {name: left[name, "mute"] for name in ("pam", "fad")}
