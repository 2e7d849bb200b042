"""`bench train`, and its checkpoints in `bench upmix` and `bench run`. Pretrained weights are random."""

import csv
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from benchmarks.mixer.mix import mix
from benchmarks.mixer.remix import remix
from benchmarks.run import run
from benchmarks.settings import load_settings
from benchmarks.single import upmix
from benchmarks.training import train
from immersiveflow.checkpoint import open_checkpoint
from immersiveflow.codecs.mask import Mask
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import read_audio, write_audio
from immersiveflow.core.dataset import split_songs
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import BenchError, InputError
from immersiveflow.core.layout import MONO, STEREO, SURROUND_714
from immersiveflow.core.resample import resampled
from immersiveflow.upmixer import BUNDLED, FlowUpmixer
from tests.conftest import BENCH
from tests.model.random_weights import write_narrow
from tests.signals import changed, level_db, noise, write_unlabelled

TINY = {"blocks": 1, "heads": 2, "width": 16, "window_s": 0.4, "batch": 64, "warmup": 2, "save_every": 3}
TINY |= {"network": "transformer", "optimiser": "adamw"}  # the quickest to train
AS_BUNDLED = {"network": "unet", "optimiser": "muon", "batch": 8, "window_s": 0.2}
NAMES = ("one", "two")
[LEARNED], [HELD_OUT] = (split_songs(NAMES, split, 0) for split in ("train", "test"))


def settings(steps=6, **more):
    changes = TINY | {"steps": steps} | more.pop("train", {})
    return load_settings(
        train=changes, workers=1, precision="float32", sampler={"solver": "euler", "steps": 2}, **more
    )


def weights(folder):
    return np.concatenate(
        [array.ravel() for array in open_checkpoint(Path(folder)).arrays("weights").values()]
    )


@pytest.fixture
def command(tmp_path, songs):
    table = TINY | {"batch": 16, "steps": 40, "save_every": 20}
    (tmp_path / "bench.toml").write_text("[train]\n" + "".join(f"{k} = {v!r}\n" for k, v in table.items()))
    return ["train", "--data", "data", "--codec", "mask", "--workers", "1", "--precision", "float32", "--out"]


@pytest.mark.parametrize("codec", ["vae", "mel", "mask"])
def test_train_resume_upmix_and_run(tmp_path, songs, codec, monkeypatch):
    folder, name = write_narrow(tmp_path / "weights"), f"immersiveflow-{codec}"
    recipe = {"weights": folder, "train": AS_BUNDLED if codec == "mask" else {}}
    monkeypatch.setattr("immersiveflow.train._HELD_OUT_CROPS", 8)
    whole = train("data", codec, "whole", settings=settings(**recipe))
    with monkeypatch.context() as patch:
        patch.setattr("immersiveflow.latents.downmix", lambda _: pytest.fail("latents were extracted twice"))
        assert train("data", codec, "parts", settings=settings(3, **recipe)).step == 3
        assert train("data", codec, "parts", settings=settings(**recipe)) == whole
    for file in ("model.safetensors", "state.safetensors", "curves.csv"):
        assert Path("whole", file).read_bytes() == Path("parts", file).read_bytes()
    assert [row["step"] for row in csv.DictReader(Path("whole/curves.csv").read_text().splitlines())] == [
        "3",
        "6",
    ]

    write_audio("in.wav", noise(0.3, layout=STEREO, rate=44_100))
    for out, seed in (("a.wav", 0), ("b.wav", 0), ("c.wav", 1)):
        assert upmix("in.wav", out, f"{name}=whole", settings(weights=folder, seed=seed)) == name
    a, b, c = map(read_audio, ("a.wav", "b.wav", "c.wav"))
    assert (a.rate, a.frames, a.layout) == (44_100, 13_230, SURROUND_714)
    assert np.array_equal(a.samples, b.samples)
    assert not np.array_equal(a.samples, c.samples)

    systems = f"{name}=whole/model.safetensors,passive,control-{codec}"
    results = run(settings(systems=systems, data="data", metrics="spatial", weights=folder)).results
    assert results.complete
    assert results.controls == (f"control-{codec}",)
    assert {(score.system, score.song) for score in results.scores} == {
        (s, HELD_OUT) for s in results.systems
    }
    assert f"Left out for every system, as training songs of {name}: {LEARNED}." in results.caveats
    assert any("not the file that its authors published" in text for text in results.caveats) == (
        codec != "mask"
    )


def test_a_killed_training_resumes_exactly_and_two_processes_agree_with_one(bench, command):
    for seed, name in enumerate(NAMES):  # here, unlike in plain noise, the stereo tells where a sound was
        left, right = noise(4, seed, STEREO).samples
        rows = [0 * left] * 12
        rows[SURROUND_714.index("L")], rows[SURROUND_714.index("Rrs")] = left, right
        write_audio(f"data/{name}.wav", Audio(rows, RATE, SURROUND_714))
    done = bench(*command, "whole")
    assert f"Held out: {HELD_OUT}." in done.stderr
    curve = open_checkpoint(Path("whole")).card.curve
    assert curve[-1][1] < curve[0][1]
    assert curve[-1][2] < curve[0][2]
    assert Path("whole/curves.png").read_bytes().startswith(b"\x89PNG")

    with subprocess.Popen([*BENCH, *command, "killed"], stderr=subprocess.DEVNULL) as process:
        while not Path("killed/state.safetensors").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert open_checkpoint(Path("killed/state.safetensors")).card.step < 40
    assert "Resuming from step" in bench(*command, "killed").stderr
    assert Path("killed/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    argv = [*launcher, "--master-addr=127.0.0.1", *BENCH[1:], *command, "shared"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "2 process(es)" in done.stderr
    assert np.abs(weights("shared") - weights("whole")).max() < 1e-4
    assert np.allclose(open_checkpoint(Path("shared")).card.curve, curve, rtol=1e-4)


def test_statistics_come_from_the_training_songs_alone(songs):
    train("data", "mask", "out", settings=settings(1))
    latent = Mask().encode(songs[LEARNED], 0, Mask().length(songs[LEARNED]))[0]
    mean, deviation = open_checkpoint(Path("out")).statistics.target
    assert np.allclose(mean, latent.mean(axis=0), atol=1e-3)
    assert np.allclose(deviation, np.sqrt(np.mean(np.maximum(latent.std(axis=0), 0.05) ** 2)), atol=1e-3)


def test_mixed_precision_changes_only_the_rounding(songs):
    exact = train("data", "mask", "exact", settings=settings(3))
    rounded = train(
        "data", "mask", "rounded", settings=settings(3).model_copy(update={"precision": "bfloat16"})
    )
    assert rounded.curve != exact.curve
    assert np.allclose(rounded.curve, exact.curve, rtol=0.01)


def test_another_training_is_never_overwritten(songs):
    train("data", "mask", "out", settings=settings(1))
    before = Path("out/model.safetensors").read_bytes()
    with pytest.raises(InputError, match=r"holds a training with rate 0\.002, not 0\.01"):
        train("data", "mask", "out", settings=settings(train={"rate": 0.01}))
    write_audio("data/one.wav", noise(1.5, 7))
    with pytest.raises(InputError, match="other songs"):
        train("data", "mask", "out", settings=settings())
    Path("out/state.safetensors").unlink()
    with pytest.raises(InputError, match=r"no state\.safetensors to resume"):
        train("data", "mask", "out", settings=settings())
    assert Path("out/model.safetensors").read_bytes() == before


@pytest.mark.parametrize("name", ["curves.csv", "curves.png", "model.safetensors", "state.safetensors"])
def test_someone_else_s_file_is_never_replaced(songs, name):
    theirs = Path("out", name)
    theirs.parent.mkdir()
    theirs.write_bytes(b"theirs")
    with pytest.raises(InputError, match=name):
        train("data", "mask", "out", settings=settings(1))
    assert [path.read_bytes() for path in theirs.parent.iterdir()] == [b"theirs"]


def test_resuming_keeps_an_edited_curve_and_another_training_s_model(songs):
    train("data", "mask", "out", settings=settings(1))
    picture = Path("out/curves.png").read_bytes()
    Path("out/curves.csv").write_bytes(b"edited")
    train("data", "mask", "out", settings=settings(2))
    assert Path("out/curves.csv").read_bytes() == b"edited"
    assert Path("out/curves.png").read_bytes() != picture
    shutil.copy(BUNDLED, "out")
    with pytest.raises(InputError, match=r"model\.safetensors is from another training"):
        train("data", "mask", "out", settings=settings(3))
    assert Path("out/model.safetensors").read_bytes() == BUNDLED.read_bytes()


def test_a_checkpoint_that_is_replaced_while_in_use_is_not_scored_under_its_old_hash(songs):
    train("data", "mask", "out", settings=settings(1))
    system = FlowUpmixer(open_checkpoint(Path("out")))
    assert "at step 1" in system.fingerprint()
    train("data", "mask", "out", settings=settings(2))
    with pytest.raises(InputError, match="changed while in use"):
        system.upmix(downmix(songs["one"]))


def test_a_diverged_training_keeps_its_last_checkpoint(songs, monkeypatch):
    train("data", "mask", "out", settings=settings(3))
    monkeypatch.setattr(
        "immersiveflow.flow.loss", lambda field, z_0, _, t, c: field(z_0, t, c).mean() * np.nan
    )
    with pytest.raises(BenchError, match="no longer finite at step 6"):
        train("data", "mask", "out", settings=settings())
    assert open_checkpoint(Path("out")).card.step == 3
    assert np.isfinite(weights("out")).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"widht": 8}, r"train\.widht: there is no such setting; choose from network, blocks"),
        ({"width": 18}, "not a multiple of twice the 2 heads"),
        ({"network": "lstm"}, r"train\.network: Input should be 'transformer' or 'unet'"),
        ({"steps": 0}, r"train\.steps: Input should be greater than or equal to 1"),
    ],
)
def test_wrong_recipes_are_refused(songs, changes, message):
    with pytest.raises(InputError, match=message):
        train("data", "mask", "out", settings=settings(train=changes))
    assert not Path("out").exists()


def test_the_u_net_is_refused_for_another_codec():
    with pytest.raises(InputError, match="unet needs the mask codec, not mel"):
        train("data", "mel", "out", preset="bundled")


def test_one_song_or_a_broken_one_is_refused(songs):
    Path("data/two.wav").write_bytes(Path("data/two.wav").read_bytes()[:9000])
    with pytest.raises(InputError, match=r"two\.wav is truncated"):
        train("data", "mask", "out", settings=settings())
    Path("data/two.wav").unlink()
    with pytest.raises(InputError, match="needs two or more"):
        train("data", "mask", "out", settings=settings())


def test_songs_in_another_layout_are_refused(songs):
    for name, song in songs.items():
        write_audio(f"stereo/{name}.wav", downmix(song))
    with pytest.raises(InputError, match=r"are stereo, and a model learns only from 7\.1\.4"):
        train("stereo", "mask", "out", settings=settings())


def test_a_training_song_is_left_out_under_any_name_rate_and_depth(songs):
    train("data", "mask", "out", settings=settings(1))
    copy = load(resampled(songs[LEARNED], 44_100), 500)
    write_unlabelled(Path("other/new.wav"), changed(copy, 2 * copy.samples), subtype="PCM_16")
    asked = settings(systems="mine=out,halo", data="other", metrics="spatial", order="sides-first")
    with pytest.raises(InputError, match=r"training songs of mine: new\. No song is left"):
        run(asked)
    for folder in ("other", "renders/halo"):  # an unseen song with a training song's name, and its one render
        write_audio(f"{folder}/{LEARNED}.wav", songs[HELD_OUT])
    results = run(asked).results
    assert results.complete
    assert [song.name for song in results.songs] == [LEARNED]


def test_remixes_are_split_by_song_and_their_songs_are_left_out_of_runs():
    for seed, song in enumerate(NAMES):
        write_audio(f"stems/{song}/vocals.wav", noise(3, seed, MONO, 44_100))
        write_audio(f"stems/{song}/drums.wav", noise(3, seed + 5, STEREO))
    card = train("stems", "mask", "out", remixes=3, settings=settings(1))
    assert (len(card.songs), card.styles) == (1, ("varied", "spread", "discrete", "ambient"))
    _, spread, _, ambient = open_checkpoint(Path("out")).statistics.styles
    assert not np.allclose(spread, ambient, atol=0.01)
    mix("stems", "refs", workers=1)
    results = run(settings(systems="mine=out", data="refs", metrics="spatial")).results
    assert [song.name for song in results.songs] == [HELD_OUT]


def test_a_remix_is_seeded_and_follows_the_mixer():
    stems = [{"vocals": noise(2, 0, MONO), "pad": changed(noise(2, 1, STEREO), np.zeros((2, 96_000)))}]
    one, again, other = (remix(stems, 0.5, seed) for seed in (1, 1, 33))
    assert np.array_equal(one.samples, again.samples)
    assert not np.array_equal(one.samples, other.samples)
    assert level_db(one["C"]) > level_db(one["L"]) + 3 > level_db(one["Lrs"]) + 6
    with pytest.raises(InputError, match="silent"):
        remix([{"pad": stems[0]["pad"]}], 0.1, 0)


def test_names_and_checkpoints_must_fit(tmp_path, songs):
    folder = write_narrow(tmp_path / "weights")
    train("data", "vae", "out", settings=settings(1, weights=folder))
    write_audio("in.wav", downmix(songs["one"]))
    shutil.copy("in.wav", "wrong.safetensors")
    for system, message in {
        "immersiveflow-mel=out": "trained with --codec vae. Run it as immersiveflow-vae",
        "halo=out": "Only renders from NUGEN",
        "immersiveflow=gone": "There is no checkpoint",
        "mine=wrong.safetensors": "is not a checkpoint from `bench train`",
    }.items():
        with pytest.raises(InputError, match=message):
            upmix("in.wav", "out.wav", system, load_settings(systems=system))
    other = write_narrow(tmp_path / "other", seed=1)
    Path("bench.toml").write_text('[checkpoints]\nimmersiveflow = "out"')
    asked = load_settings(
        "bench.toml", systems="immersiveflow,immersiveflow-mel", data="data", metrics="spatial", weights=other
    )
    wrong_weights, untrained = run(asked).results.problems
    assert (wrong_weights.system, untrained.system) == ("immersiveflow", "immersiveflow-mel")
    assert "Give the weights that it was trained with" in wrong_weights.message
    assert "bench train --codec mel" in untrained.message
