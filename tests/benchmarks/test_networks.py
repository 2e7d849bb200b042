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
from benchmarks.metrics.fad import fad
from benchmarks.metrics.mad import mad
from benchmarks.metrics.networks import layers, loading
from benchmarks.metrics.networks.network import embed
from benchmarks.metrics.pam import pam
from benchmarks.run import run
from benchmarks.settings import load_settings
from benchmarks.speed.parity import PROBE_S
from benchmarks.speed.probes import probe_signal, write_random_checkpoint
from immersiveflow.core.audio import RATE
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.errors import BenchError, InputError, UnavailableError
from immersiveflow.core.weights import WeightStore
from tests.signals import changed, noise

STORED = np.load(Path(__file__).with_name("reference_outputs.npz"))
LAION, MERT = "clap-laion-audio", "mert-330m"


def shapes(name):
    return json.loads(str(STORED[f"shapes {name}"]))


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    for name, checkpoint in CHECKPOINTS.items():
        write_random_checkpoint(name, shapes(name), folder / checkpoint.file)
    yield folder
    shutil.rmtree(folder)


def embedded(name, folder, signals, device="cpu", **how):
    with Pretrained(name, Runtime(WeightStore(folder), device, **how)).loaded() as embed:
        return embed(signals)


@pytest.mark.parametrize(
    ("name", "onednn"), [*((name, True) for name in CHECKPOINTS), (LAION, False), (MERT, False)]
)
def test_equals_the_reference_tool(weights, monkeypatch, name, onednn):
    monkeypatch.setattr(layers, "has_avx512", lambda: onednn)
    for seconds in PROBE_S[name]:
        [ours] = embedded(name, weights, [probe_signal(seconds)])
        assert np.abs(ours[:8] - STORED[f"embedding {name} {seconds}"]).max() < 1e-4


def test_mert_obeys_its_own_preprocessor_file(weights, tmp_path):
    for name in (MERT, "w2v2-base"):
        (tmp_path / CHECKPOINTS[name].file).hardlink_to(weights / CHECKPOINTS[name].file)

    def told(normalise, name=MERT):
        settings = {"do_normalize": normalise, "sampling_rate": 24_000}
        (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings), encoding="utf-8")
        return Pretrained(name, Runtime(WeightStore(tmp_path)))

    without = Pretrained(MERT, Runtime(WeightStore(weights)))
    assert "was not beside its weights" in without.caveats()[1]
    assert len(told(False).caveats()) == 1
    assert told(False).preprocessor == without.preprocessor
    assert told(False, "w2v2-base").preprocessor == {"do_normalize": True, "sampling_rate": 16_000}
    assert told(False).fingerprint() != told(True).fingerprint()
    [ours] = embedded(MERT, tmp_path, [probe_signal(2.5)])
    assert np.abs(ours - STORED[f"embedding {MERT} normalised"]).max() < 1e-4
    assert np.abs(ours - STORED[f"embedding {MERT} 2.5"]).max() > 1e-3


def test_a_batch_that_does_not_fit_is_halved_and_a_signal_that_does_not_is_explained():
    def network(room):
        def run(batch):
            if len(batch) > room:
                raise torch.OutOfMemoryError
            return batch[:, None]

        run.prepare = torch.from_numpy
        return run

    signals, cpu = list(np.arange(24, dtype=np.float32).reshape(12, 2)), torch.device("cpu")
    assert np.array_equal(embed(network(2), signals, cpu)[:, 0], signals)
    with pytest.raises(BenchError, match=r"ran out of memory.*--device cpu"):
        embed(network(0), signals, cpu)


def test_the_plain_functions_check_their_input_and_give_a_value_for_each_channel(weights):
    runtime, clips = Runtime(WeightStore(weights)), noise(0.3).samples.reshape(6, 2, -1)
    assert pam(clips[0, 1], RATE, runtime) == pam(torch.from_numpy(clips[0]), RATE, runtime)[1]
    other = clips[:2].copy()
    other[:, 1] = probe_signal(0.3)
    same, different = fad(clips[:2], other, RATE, runtime, "w2v2-base")
    assert same == 0 < different
    with pytest.raises(InputError, match="mono at 48000 Hz and stereo"):
        mad(clips, clips[:, 0], RATE, runtime)
    other[1, 1, 5] = np.nan
    with pytest.raises(InputError, match="Clip 1 of the estimate holds NaN in channel R"):
        fad(clips, other, RATE, runtime)


@pytest.mark.parametrize("name", ["msclap-2023", LAION, "w2v2-base"])
def test_a_batch_gives_what_its_signals_give_alone(weights, name):
    signals = [probe_signal(1.1), 0 * probe_signal(1.1), probe_signal(1.1)[::-1].copy()]
    with Pretrained(name, Runtime(WeightStore(weights))).loaded() as embed:
        alone = [embed([signal])[0] for signal in signals]
        assert np.abs(np.subtract(embed(signals), alone)).max() < 1e-4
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
    preprocessor = Pretrained(name, Runtime(WeightStore(weights))).preprocessor
    network = loading.load(
        name, weights / CHECKPOINTS[name].file, torch.device("meta"), "float16", preprocessor
    )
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
