"""The bundled model: its file, and its place in the commands."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from benchmarks import upmix
from benchmarks.catalogue import catalogue
from benchmarks.mixer.mix import mix
from benchmarks.probes.sheet import measure
from benchmarks.probes.signal import probe_signal
from benchmarks.run import run
from benchmarks.settings import load_settings
from immersiveflow.checkpoint import open_checkpoint
from immersiveflow.core.audio import load
from immersiveflow.core.audiofile import read_audio, write_audio
from immersiveflow.core.digest import file_digest
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO
from immersiveflow.core.results import Results
from immersiveflow.upmixer import BUNDLED, FlowUpmixer, StaticMask
from tests.signals import changed, level_db, noise


def test_it_is_small_and_is_the_file_that_its_card_describes():
    assert BUNDLED.stat().st_size < 10e6
    assert file_digest(BUNDLED) in BUNDLED.with_name("README.md").read_text()


def test_the_headline_command_scores_it_and_says_how_to_supply_the_others(bench, songs):
    command = (
        "run",
        "--systems",
        "immersiveflow,halo,wavdsp",
        "--data",
        "data",
        "--metrics",
        "visqol",
        "--out",
    )
    told = bench(*command, "first", code=3).stderr
    assert "so the bundled model runs, as immersiveflow-mask" in told
    assert all(
        f"renders/{name}. Write the stereo inputs with `bench export`" in told for name in ("halo", "wavdsp")
    )
    assert {row.system for row in Results.load("first").summary if row.value} == {"immersiveflow-mask"}

    for folder in ("halo", "wavdsp"):
        for name, song in songs.items():
            write_audio(f"renders/{folder}/{name}.wav", song)
    assert "not the paper's" in bench(*command, "second").stdout
    results = Results.load("second")
    assert results.systems == ("immersiveflow-mask", "halo", "wavdsp")
    assert {row.status for row in results.summary} == {"ok"}

    no_torch = "import sys; sys.modules['torch'] = None; from benchmarks.cli import main; main()"
    subprocess.run([sys.executable, "-c", no_torch, *command, "warm"], check=True, capture_output=True)


def test_both_its_names_give_one_row_and_renders_keep_the_paper_s_name(songs):
    asked = {"data": "data", "metrics": "spatial", "workers": 1}
    assert run(load_settings(systems="immersiveflow,immersiveflow-mask", **asked)).results.systems == (
        "immersiveflow-mask",
    )
    for name, song in songs.items():
        write_audio(f"renders/immersiveflow/{name}.wav", song)
    results = run(load_settings(systems="immersiveflow", **asked)).results
    assert results.signature["system immersiveflow"].startswith("renders")
    with pytest.raises(InputError, match="immersiveflow-mask is a built-in system"):
        run(load_settings(systems="immersiveflow-mask=renders/immersiveflow", **asked))


def test_list_says_what_each_variant_needs(monkeypatch):
    monkeypatch.setattr("immersiveflow.core.weights.WeightStore._size", lambda *_: 675e6)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    entries = {entry.name: entry for entry in catalogue(load_settings())}
    states = [
        entries[name].state
        for name in ("immersiveflow-mask", "immersiveflow-vae", "control-vae", "control-mask")
    ]
    assert states == ["ready", "cannot run", "download", "ready"]
    assert "research and education use only" in entries["control-vae"].obstacle


@pytest.mark.parametrize("rate", [44_100, 96_000])
def test_upmix_folds_back(bench, rate):
    stereo = noise(5, layout=STEREO, rate=rate)
    write_audio("in.wav", stereo)
    assert (
        "with immersiveflow-mask" in bench("upmix", "in.wav", "out.wav", "--system", "immersiveflow").stdout
    )
    output = read_audio("out.wav")
    assert level_db(load(downmix(output)).samples - stereo.samples) < level_db(stereo.samples) - 100
    assert all(level_db(channel) > level_db(stereo.samples) - 50 for channel in output.samples)


def test_its_output_follows_the_gain_of_its_input():
    stereo, model = noise(2, layout=STEREO), FlowUpmixer()
    one, other = (
        load(model.upmix(changed(stereo, gain * stereo.samples))).samples / gain for gain in (1, 20)
    )
    assert level_db(one - other) < level_db(one) - 60


def test_a_dry_voice_stays_in_front_and_reverb_fills_the_room():
    found = measure(load(FlowUpmixer().upmix(probe_signal().audio))).values
    assert found["dry_leak_db"] < -15
    assert found["ambience_surround_db"] > -6
    assert found["pumping_db"] < 3


def test_upmix_uses_it_unasked_and_obeys_the_style():
    stereo = noise(2, layout=STEREO)
    usual, spread, ambient = (upmix(stereo, style=style).samples for style in (None, "spread", "ambient"))
    assert np.allclose(usual, load(FlowUpmixer().upmix(stereo)).samples, atol=1e-6)
    assert level_db(spread[4:]) > level_db(ambient[4:]) + 1


def test_it_knows_its_training_songs_in_a_new_mix(shared):
    for song in ("francium", "caesium"):
        Path("stems").mkdir(exist_ok=True)
        Path("stems", song).symlink_to(shared / "audio/songs" / song)
    mix("stems", "refs", workers=1)
    results = run(load_settings(systems="static-mask", data="refs", metrics="spatial", workers=1)).results
    assert [song.name for song in results.songs] == ["caesium"]


def test_a_later_format_and_damage_are_named():
    arrays, card = load_file(BUNDLED), open_checkpoint(BUNDLED).card.model_dump(mode="json")
    save_file(arrays, "later.safetensors", {"immersiveflow": json.dumps(card | {"format": 3})})
    with pytest.raises(InputError, match="format 3, from a later release"):
        open_checkpoint(Path("later.safetensors"))
    Path("cut.safetensors").write_bytes(BUNDLED.read_bytes()[:-9])
    with pytest.raises(InputError, match="is damaged"):
        open_checkpoint(Path("cut.safetensors"))
    del arrays["weights.embed.bias"]
    save_file(arrays, "short.safetensors", {"immersiveflow": json.dumps(card)})
    with pytest.raises(InputError, match="do not fit its settings"):
        FlowUpmixer(open_checkpoint(Path("short.safetensors"))).upmix(noise(1, layout=STEREO))


def test_fingerprints_follow_the_code_that_decides_the_output(monkeypatch):
    def names(*paths):
        return " ".join(Path(path).name for path in paths)

    monkeypatch.setattr("immersiveflow.upmixer.code_digest", names)
    monkeypatch.setattr("immersiveflow.codecs.mask.code_digest", names)
    static, flow = (set(re.findall(r"(\w+)\.py", s.fingerprint())) for s in (StaticMask(), FlowUpmixer()))
    assert {"upmixer", "mask", "bands"} <= static < flow
    code = "import sys; from immersiveflow import sampling, upmixer, codecs; codecs.open_codec('mask')"
    imported = re.findall(
        r"immersiveflow\.(?:codecs\.)?(\w+)",
        subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True),
    )
    assert flow == set(imported) - {"core", "codecs"}


def test_a_wrong_sampler_setting_is_named():
    with pytest.raises(InputError, match=r"sampler\.solver: Input should be 'dopri5', 'midpoint' or 'euler'"):
        load_settings(sampler={"solver": "rk4"})
    assert np.isclose(FlowUpmixer(changes={"temperature": 1.5}).sampler.temperature, 1.5)
