"""The VAE and BigVGAN against diffusers, and the log-mel against librosa; see oracle.py."""

import csv
from pathlib import Path

import numpy as np
import pytest

from immersiveflow.codecs import networks, open_codec, round_trip
from immersiveflow.codecs.pretrained import Mel, Vae
from immersiveflow.core.audio import Audio, load
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import UnavailableError
from immersiveflow.core.layout import MONO, SURROUND_714
from immersiveflow.core.weights import WeightStore
from tests.model.random_weights import bigvgan_shapes, probes, state, vae_shapes, write, write_narrow
from tests.signals import changed, level_db, noise

STORED = np.load(Path(__file__).with_name("oracle_outputs.npz"))


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    return WeightStore(write_narrow(tmp_path_factory.mktemp("narrow")))


@pytest.mark.parametrize(("table", "shapes"), [("songgen_vae", vae_shapes), ("bigvgan", bigvgan_shapes)])
def test_the_random_files_have_the_published_keys(shared, table, shapes):
    with (shared.parent / "facts" / f"{table}_keys.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert shapes() == {row["key"]: tuple(map(int, row["shape"].split(","))) for row in rows}


@pytest.mark.parametrize("codec", ["vae", "mel"])
def test_full_shape_networks_equal_diffusers(tmp_path, codec):
    signal, latent, mel, _ = probes()
    path = write(tmp_path, codec, state({"vae": vae_shapes, "mel": bigvgan_shapes}[codec]()))
    layers = networks.load({"vae": Vae, "mel": Mel}[codec].network, path, "cpu")
    path.unlink()
    for part, given in {"vae": {"encoder": signal, "decoder": latent}, "mel": {"decoder": mel}}[
        codec
    ].items():
        theirs = STORED[f"{codec}_{part}"]
        assert theirs.std() > 0.05  # so that the tolerance means something
        assert np.abs(networks.apply(layers[part], given, "cpu") - theirs).max() < 1e-5


def test_log_mel_equals_librosa():
    ours = open_codec("mel", WeightStore()).encode(Audio(probes()[3], 44_100, MONO), 0, 12)
    assert np.abs(ours[0].T - STORED["log_mel"]).max() < 1e-5


@pytest.mark.parametrize("name", ["vae", "mel"])
def test_spans_equal_the_whole_song(narrow, name):
    codec, song = open_codec(name, narrow), noise({"vae": 1.6, "mel": 0.9}[name], level=0.3)
    whole = codec.encode(song, 0, codec.length(song))
    assert np.abs(codec.encode(song, 14, 25) - whole[:, 14:25]).max() < 1e-4
    decoded = codec.decode(lambda first, last: whole[0, first:last], downmix(song))
    assert (decoded.rate, decoded.frames, decoded.layout) == (song.rate, song.frames, SURROUND_714)
    everything = load(decoded).samples
    assert np.abs(decoded.read(25_000, 26_000) - everything[:, 25_000:26_000]).max() < 1e-5 < everything.std()


@pytest.mark.parametrize("name", ["vae", "mel"])
def test_each_channel_is_treated_alone_and_keeps_its_place(narrow, name):
    codec, song = open_codec(name, narrow), noise(0.4, rate=44_100, level=0.3)
    other = song.samples.copy()
    other[7] = 0
    one, two = (load(round_trip(codec, each, downmix(song))) for each in (song, changed(song, other)))
    assert [row for row in range(12) if not np.array_equal(one.samples[row], two.samples[row])] == [7]
    treble = np.diff(one.samples[:, 4000:-4000], n=2)
    assert level_db(treble[3]) < level_db(treble[2]) - 50  # the LFE is low-passed


def test_folded_weights_give_the_same(tmp_path):
    tensors, mel = state(bigvgan_shapes(64)), probes()[2]
    plain = networks.load(Mel.network, write(tmp_path / "plain", "mel", tensors), "cpu")
    for name in [name.removesuffix("_v") for name in tensors if name.endswith("_v")]:
        direction, gain = tensors.pop(f"{name}_v"), tensors.pop(f"{name}_g")
        tensors[name] = gain * direction / direction.norm(dim=(1, 2), keepdim=True)
    folded = networks.load(Mel.network, write(tmp_path / "folded", "mel", tensors), "cpu")
    outputs = [networks.apply(each["decoder"], mel, "cpu") for each in (plain, folded)]
    assert np.abs(outputs[0] - outputs[1]).max() < 1e-6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda shapes: shapes.pop("decoder.layers.6.beta"), "lacks decoder.layers.6.beta"),
        (lambda shapes: shapes.update({"decoder.layers.7.bias": (2,)}), "belongs to another model"),
        (lambda shapes: shapes.update({"decoder.layers.0.weight_v": (52, 64, 7)}), r"in shape \(52, 64, 7\)"),
    ],
)
def test_loading_is_strict(tmp_path, change, message):
    shapes = vae_shapes(2)
    change(shapes)
    write(tmp_path, "vae", state(shapes))
    with pytest.raises(UnavailableError, match=message):
        open_codec("vae", WeightStore(tmp_path)).fingerprint()


def test_the_licence_is_told_before_the_download_and_the_mirror_is_tried(monkeypatch, narrow):
    import huggingface_hub

    events = []

    def download(repository, name):
        events.append(repository)
        if repository == Vae.checkpoint.repository:
            raise OSError("gone")
        return narrow.folder / Path(name).name

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(WeightStore, "_size", lambda *_: 675_000_000)
    codec = open_codec("vae", WeightStore(notice=events.append))
    assert codec.fingerprint() == open_codec("vae", narrow).fingerprint()
    assert "research and education use only" in events[0]
    assert events[1::2] == [Vae.checkpoint.repository, Vae.checkpoint.mirror]
    assert codec.caveats() == [
        "The weights of the SongGeneration VAE are not the file that its authors published."
    ]
