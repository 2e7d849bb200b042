"""Layouts, and the folds between them."""

import itertools

import numpy as np
import pytest

from immersiveflow.core.arrays import as_audio
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.downmix import downmix, folded
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, STEREO, Layout, Speaker, find_layout

H = 0.7071
#: The gains of the EBU ADM Renderer 2.1.0 for each left speaker that does not simply keep its feed. Those
#: of the wides and the top middles are from its 9+10+3, as it has no 9.1.6.
EBU_GAINS = {
    ("7.1.4", "5.1.4"): {"Lss": {"L": H, "Lss": H}, "Lrs": {"Lss": 1}},
    ("7.1.4", "7.1"): {"Ltf": {"L": 1}, "Ltb": {"Lrs": 1}},
    ("7.1.4", "5.1"): {"Lss": {"L": H, "Lss": H}, "Lrs": {"Lss": 1}, "Ltf": {"L": 1}, "Ltb": {"Lss": 1}},
    ("7.1.4", "stereo"): {"Lss": {"L": H}, "Lrs": {"L": H}, "Ltf": {"L": 1}, "Ltb": {"L": H}},
    ("5.1.4", "5.1"): {"Ltf": {"L": 1}, "Ltb": {"Lss": 1}},
    ("5.1.2", "5.1"): {"Ltm": {"L": H, "Lss": H}},
    ("5.1.2", "stereo"): {"Lss": {"L": H}, "Ltm": {"L": H}},
    ("7.1.2", "7.1"): {"Ltm": {"Lss": 1}},
    ("9.1.6", "7.1.4"): {"Lw": {"L": H, "Lss": H}, "Ltm": {"Ltf": H, "Ltb": H}},
    ("9.1.6", "5.1.4"): {
        **{"Lss": {"L": H, "Lss": H}, "Lrs": {"Lss": 1}},
        **{"Lw": {"L": 0.8165, "Lss": 0.5774}, "Ltm": {"Ltf": H, "Ltb": H}},
    },
    ("9.1.6", "stereo"): {
        **{"Lss": {"L": H}, "Lrs": {"L": H}, "Lw": {"L": 1}},
        **{"Ltf": {"L": 1}, "Ltm": {"L": H}, "Ltb": {"L": H}},
    },
    ("7.1.4", "7.1.2"): {"Ltf": {"Ltm": 1}, "Ltb": {"Ltm": 1}},  # by its room-based panner
}


def matrix(source, target):
    return load(folded(Audio(np.eye(len(source)), RATE, source), target)).samples


@pytest.mark.parametrize(("pair", "moved"), EBU_GAINS.items())
def test_folds_have_the_gains_of_the_ebu_renderer(pair, moved):
    source, target = map(find_layout, pair)
    gains = matrix(source, target).astype(float).round(4)
    for name in (name for name in source.mains if name.startswith("L")):
        found = dict(zip(target.names, gains[:, source.index(name)], strict=True))
        assert {to: gain for to, gain in found.items() if gain} == moved.get(name, {name: 1})


@pytest.mark.parametrize(("source", "target"), list(itertools.product(LAYOUTS.values(), repeat=2)))
def test_every_fold_keeps_each_speakers_power_and_is_symmetric(source, target):
    def mirror(layout):
        return [layout.index(n if n in ("C", "LFE") else "LR"[n[0] == "L"] + n[1:]) for n in layout.names]

    gains = matrix(source, target)
    assert np.allclose((gains**2).sum(axis=0), 1)
    assert np.array_equal(gains, gains[mirror(target)][:, mirror(source)])
    if set(source.names) <= set(target.names):
        assert np.array_equal(gains[[target.index(name) for name in source.names]], np.eye(len(source)))


def test_the_downmix_drops_no_speaker_that_it_does_not_know():
    layout = Layout((*STEREO.speakers, Speaker("Cs", 180)))
    with pytest.raises(InputError, match="no rule says where Cs goes"):
        downmix(Audio(np.ones((3, 4)), RATE, layout))


@pytest.mark.parametrize(("name", "layout"), LAYOUTS.items())
def test_a_layout_has_the_speakers_that_its_name_counts(name, layout):
    ear_level, lfe, tops = map(int, f"{name}.0".split(".")[:3])
    assert (layout.name, len(layout.mains), len(layout)) == (name, ear_level + tops, ear_level + lfe + tops)
    assert len(layout.groups.get("top", ())) == tops
    assert sorted(sum(layout.groups.values(), ())) == sorted(layout.mains)
    assert layout.speakers[layout.index("Lss")].azimuth_deg == (110 if ear_level == 5 else 90)


def test_a_layout_is_not_guessed():
    assert as_audio(np.zeros((16, 99)), RATE).layout.name == "9.1.6"
    with pytest.raises(InputError, match=r"5\.1\.4 or 7\.1\.2. Say which"):
        as_audio(np.zeros((10, 99)), RATE)
    with pytest.raises(InputError, match=r"Unknown layout '22\.2'; choose from 5\.1, "):
        find_layout("22.2")
