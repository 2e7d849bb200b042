import numpy as np
import pytest

from benchmarks.metrics.profile import Profile, profile
from benchmarks.metrics.spatial import errors
from benchmarks.metrics.spatial.scene import IACC_HZ, Scene
from benchmarks.metrics.stem_shares import stem_powers
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.downmix import folded
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, MONO, STEREO, SURROUND_714
from tests.signals import noise, tone

A, B, C = np.random.default_rng(0).normal(0, 0.05, (3, 2 * RATE))
INPUT = Audio([A, B], RATE, STEREO)


def feeds(layout=SURROUND_714, **channels):
    return Audio([channels.get(name, 0 * A) for name in layout.names], RATE, layout)


def values(estimate, stereo=INPUT):
    return {
        value.metric if value.channel == "all" else (value.metric, value.channel): value.value
        for value in profile(stereo, estimate)
    }


def test_plain_stereo_in_closed_form():
    found = values(feeds(L=A / 2, R=B / 2))
    expected = {
        "downmix_snr_db": 120,
        "fold_down_colouration_db": 0,
        "gain_db": -6.02,
        "surround_share": 0,
        "height_share": 0,
        "lfe_leak_percent": 0,
        "lfe_level_db": None,
        "surround_correlation": None,
        ("level_db", "L"): -3.01,
        ("level_db", "C"): -80,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("layout", ["5.1.4", "9.1.6"])
def test_shares_and_the_lfe_in_closed_form(layout):
    lfe = 0.05 * (tone(50, 2) + tone(500, 2))
    found = values(feeds(LAYOUTS[layout], L=A, R=B, Lss=-A, Rtf=C, LFE=lfe))
    names = ("surround_share", "height_share", "surround_correlation")
    assert [found[name] for name in names] == pytest.approx([0.5, 0.25, 0.5], abs=0.03)
    assert [found["lfe_level_db"], found["lfe_leak_percent"]] == pytest.approx([-6.02, 50], abs=0.3)


def test_spectrum_colouration_loudness_and_peak_in_closed_form():
    low, high = 0.1 * tone(180, 2) * np.hanning(len(A)), 0.1 * tone(6000, 2) * np.hanning(len(A))
    found = values(feeds(L=low, Ltf=high / 2), Audio([low + high, 0 * A], RATE, STEREO))
    assert found["fold_down_colouration_db"] == pytest.approx(3.01, abs=0.01)
    assert [found[f"{band}_level_db", "Ltf"] for band in ("bass", "treble")] == pytest.approx([-80, 0])
    assert found["true_peak_dbtp"] == pytest.approx(-20, abs=0.01)
    assert values(feeds(C=0.1 * tone(997, 2)))["loudness_lufs"] == pytest.approx(-23.01, abs=0.02)


def test_the_image_wanders_and_the_ears_differ_when_they_should():
    left = np.arange(len(A)) // 24_576 % 2
    steady, jumping = values(feeds(L=A, R=A)), values(feeds(L=A * left, R=A * (1 - left)))
    assert [steady["image_wander_deg"], steady["iacc"]] == pytest.approx([0, 1], abs=1e-3)
    assert jumping["image_wander_deg"] > 50
    scene = Scene.of(noise(2), 2 * RATE)  # the ears by convolution
    exact = errors.weighted_mean(errors.iacc(scene), errors.active(scene, IACC_HZ))
    assert values(noise(2))["iacc"] == pytest.approx(exact, abs=2e-3)


def test_silence_passes_no_fold_down_check_and_every_quantity_has_a_row():
    [found] = Profile().score(INPUT, [feeds()])
    by_name = {value.metric: (value.value, value.status) for value in found}
    assert list(by_name) == [quantity.name for quantity in Profile.quantities]
    assert by_name["downmix_snr_db"] == (0, "silent_output")
    for name in ("fold_down_colouration_db", "surround_share", "loudness_lufs", "iacc"):
        assert by_name[name] == (None, "undefined")
    statuses = {value.status for value in profile(np.zeros((2, len(A))), feeds(L=A), RATE)}
    assert statuses == {"silent_reference", "undefined"}
    with pytest.raises(InputError, match="needs the stereo input"):
        profile(feeds(), feeds())


def test_a_render_that_was_folded_to_another_layout_keeps_its_own_fold_down():
    rendered = feeds(Lss=2**0.5 * A, R=B)
    samples = load(folded(rendered, LAYOUTS["5.1"])).samples
    found = values(Audio(samples, RATE, LAYOUTS["5.1"], before_folding=rendered))
    assert [found["downmix_snr_db"], found["gain_db"]] == pytest.approx([120, 0], abs=1e-3)


def test_each_stem_is_found_where_it_was_put_whatever_the_gains():
    voice, bass = 0.1 * tone(2000, 2), 0.1 * tone(200, 2)
    stems = {
        "vocals": Audio([30 * voice], RATE, MONO),
        "bass": Audio([20 * bass, 20 * bass], RATE, STEREO),
        "hidden": Audio([voice], RATE, MONO),
    }
    mix = feeds(C=3**0.5 * voice, Rtb=voice, L=2 * bass, LFE=bass)
    found, quiet, silent = stem_powers(stems, [mix, Audio(mix.samples / 10, RATE, mix.layout), feeds()])
    nowhere = dict.fromkeys(SURROUND_714.groups, 0)
    for weights in (found, quiet):
        assert weights["vocals"] == pytest.approx(nowhere | {"centre": 0.375, "top": 0.125}, abs=1e-3)
        assert weights["bass"] == pytest.approx(nowhere | {"front": 0.5}, abs=1e-3)
    assert found["hidden"] == silent["vocals"] == nowhere
