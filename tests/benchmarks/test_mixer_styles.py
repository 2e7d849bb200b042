from pathlib import Path

import numpy as np
import pytest

from benchmarks.demo import STEMS
from benchmarks.mixer.mix import mix
from benchmarks.mixer.panned import panned
from benchmarks.mixer.panning import pair_shares, pan_gains
from benchmarks.mixer.scene import scene
from benchmarks.mixer.sections import Section, find_sections
from benchmarks.mixer.stems import find_songs
from benchmarks.mixer.styles import STYLES, drawn_style
from immersiveflow.core.audio import RATE, energy, load
from immersiveflow.core.audiofile import open_audio, write_audio
from immersiveflow.core.dataset import MIXED_TAG
from immersiveflow.core.digest import seed_for
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, MONO, STEREO, SURROUND_714
from listening_test.sofa import unit_vectors
from tests.signals import changed, noise


def dry(role, seed, stem, style="discrete", sections=()):
    rng = np.random.default_rng(seed)
    return panned(stem, role, SURROUND_714, rng, style=style, centre=0.5, sections=list(sections))


def sounding(samples):
    return {name for name in SURROUND_714.mains if samples[SURROUND_714.index(name)].any()}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_panning_keeps_the_power_and_aims_at_the_source(layout):
    directions = np.array([unit_vectors(s.azimuth_deg, s.elevation_deg) for s in layout.speakers])
    for azimuth in range(-180, 180, 25):
        gains = pan_gains(layout, azimuth, 0)
        assert gains.min() >= 0
        assert np.square(gains).sum() == pytest.approx(1)
        aim = gains @ directions
        assert aim / np.linalg.norm(aim) == pytest.approx(unit_vectors(azimuth, 0), abs=1e-4)
    shares = pair_shares(layout, np.full(5, 0.2))
    assert sum(shares.values()) == pytest.approx(1)
    assert {side + pair for side in "LR" for pair in shares} == set(layout.mains) - {"C"}
    assert min(shares.values()) > 0


def test_varied_gives_the_demo_every_style():
    assert {drawn_style("varied", seed_for(0, name)) for name in find_songs(STEMS)} == set(STYLES)


def test_a_file_records_the_style_that_was_drawn():
    write_audio("stems/song/vocals.wav", noise(1, layout=STEREO))
    varied = mix("stems", "a", seed=3, workers=1)["song"]
    assert open_audio(varied.path).comment == f"{MIXED_TAG}, seed 3, style {varied.style}"
    named = mix("stems", "b", seed=3, style=varied.style, workers=1)["song"]
    assert named.path.read_bytes() == varied.path.read_bytes()


@pytest.mark.parametrize("choice", [{"style": "wide"}, {"layout": "22.2"}, {"layout": "stereo"}])
def test_an_unknown_style_or_layout_is_refused(choice):
    with pytest.raises(InputError, match="choose from"):
        mix(STEMS, "out", **choice)
    assert not Path("out").exists()


def test_a_discrete_stem_stands_in_one_place():
    stem = noise(0.1, layout=STEREO)
    for seed in range(10):
        assert sounding(dry("vocal", seed, stem).read(0, 4800)) == {"L", "C", "R"}
        backing = dry("backing vocals", seed, stem).read(0, 4800)
        assert sounding(backing) in ({"Lss", "Rss"}, {"Lrs", "Rrs"}, {"Ltf", "Rtf"})
        assert energy(backing[:12]) == pytest.approx(energy(stem.samples), rel=1e-4)
        assert sounding(dry("effects", seed, stem, "ambient").read(0, 4800)) == {"L", "R"}


def test_some_effects_circle_the_listener_at_a_steady_level():
    stem = changed(noise(16, layout=MONO, rate=100), np.ones((1, 1600)))
    outputs = [dry("effects", seed, stem).read(0, 1600)[:12] for seed in range(20)]
    moving = [output for output in outputs if len(sounding(output)) > 3]
    assert 2 < len(moving) < 14
    assert np.abs(10 * np.log10(np.square(moving).sum(axis=1))).max() < 1.5


def test_instruments_open_out_where_the_arrangement_fills():
    steady = noise(24, layout=MONO)
    chorus = changed(steady, noise(24, 1, MONO).samples * (np.arange(24 * RATE) // RATE >= 14))
    assert find_sections([steady]) == [Section(0, False)]
    sections = find_sections([steady, chorus])
    assert sections == [Section(0, False), Section(14, True)]
    placed = [dry("instrument", seed, steady, sections=sections) for seed in range(60)]
    places = [[sounding(stem.read(at * RATE, at * RATE + 9)) for at in (1, 13, 14, 23)] for stem in placed]
    assert [{"L"}, {"L"}, {"Lss"}, {"Lss"}] in places


@pytest.mark.parametrize(("style", "layout"), list(zip(STYLES, ("9.1.6", "5.1", "5.1.2"), strict=True)))
def test_every_speaker_of_a_layout_gets_its_own_reverb(style, layout):
    audio = load(scene({"vocals": noise(2, layout=MONO)}, 0, style=style, layout=LAYOUTS[layout]))
    assert audio.layout == LAYOUTS[layout]
    around = audio.samples[4:]
    assert np.abs(np.corrcoef(around) - np.eye(len(around))).max() < 0.1


def test_a_mix_can_be_made_again_in_another_layout():
    write_audio("stems/song/vocals.wav", noise(0.5, layout=MONO))
    for layout in ("9.1.6", "5.1.2"):
        made = mix("stems", "out", layout=layout, workers=1)["song"]
        assert open_audio(made.path).layout == LAYOUTS[layout]
