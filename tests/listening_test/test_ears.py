import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, STEREO, SURROUND_714, Speaker
from listening_test.ears import Head, ear_filters
from listening_test.sofa import read_sofa
from listening_test.vbap import Triangulation

LFE = SURROUND_714.index("LFE")
RAW = Head(equalise=False)


def response(filters, rate=48_000):
    """The complex response at every whole hertz, about the filters' time zero."""
    return np.fft.rfft(filters.taps, rate) * np.exp(2j * np.pi * np.fft.rfftfreq(rate) * filters.lead)


def decibels(spectrum):
    return 20 * np.log10(np.abs(spectrum))


@pytest.mark.parametrize("equalise", [True, False])
@pytest.mark.parametrize(
    "angles", [{}, {"Ltf": (32, 5), "Rtf": (-32, 5), "Lrs": (117, 45), "Rrs": (243, 45)}]
)
def test_left_and_right_mirror_each_other(equalise, angles):
    taps = ear_filters(head=Head(equalise=equalise, angles=angles)).taps
    for row, name in enumerate(SURROUND_714.names):
        twin = name if name in ("C", "LFE") else {"L": "R", "R": "L"}[name[0]] + name[1:]
        np.testing.assert_allclose(taps[row], taps[SURROUND_714.index(twin), ::-1], atol=1e-7)


@pytest.mark.parametrize("rate", [32_000, 48_000, 96_000])
def test_resampling_keeps_level_and_timing(rate):
    measured, converted = (
        response(ear_filters(rate=r, head=RAW), r)[..., 100:14_000] for r in (44_100, rate)
    )
    assert np.abs(converted - measured).max() < 0.005 * np.abs(measured).max()


@pytest.mark.parametrize("head", [Head(), RAW])
def test_the_lfe_reaches_both_ears_dry_at_minus_6_db(head):
    np.testing.assert_allclose(response(ear_filters(head=head))[LFE], 10 ** (-6 / 20), atol=1e-6)


def test_equalising_restores_the_bass_and_keeps_the_differences_between_the_ears():
    raw, equalised = (np.delete(response(ear_filters(head=head)), LFE, 0) for head in (RAW, Head()))
    assert decibels(raw[..., 50]).mean() == pytest.approx(-29, abs=1)
    assert np.abs(decibels(equalised[..., 20:100])).max() < 0.5
    assert np.abs(np.angle(equalised[..., 50])).max() < 0.25  # so it adds to the LFE
    assert np.abs(decibels(equalised[..., 100:250])).max() < 2.5
    for low in (250, 500, 1000, 2000, 4000, 8000):
        assert abs(10 * np.log10(np.mean(np.abs(equalised[..., low : 2 * low]) ** 2))) < 2
    before, after = (spectra[0, 1, 400:6000] / spectra[0, 0, 400:6000] for spectra in (raw, equalised))
    np.testing.assert_allclose(after, before, atol=0.02)


def test_aligned_onsets_do_not_comb_filter():
    hrirs = read_sofa()
    corners, gains = Triangulation(hrirs.directions).gains(Speaker("Ltf", 45, 45))
    spectra = np.fft.rfft(hrirs.responses[corners], 44_100)
    ours = response(ear_filters(rate=44_100, head=Head(equalise=False, angles={"Ltf": (45, 45)})), 44_100)

    def worst_dip(spectrum):
        smooth = [
            uniform_filter1d(np.abs(s), 200) for s in (spectrum, np.tensordot(gains, np.abs(spectra), 1))
        ]
        return decibels(smooth[0] / smooth[1])[:, 200:16_000].min()

    assert worst_dip(np.tensordot(gains, spectra, 1)) < -20
    assert worst_dip(ours[SURROUND_714.index("Ltf")]) > -10


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=list(LAYOUTS))
def test_every_speaker_of_every_layout_is_heard_from_its_own_angle(layout):
    filters = ear_filters(layout)
    assert abs(filters.lead - ear_filters().lead) <= 1
    for name in ("Lss", layout.names[-1], layout.names[-3].replace("LFE", "C")):
        speaker = layout.speakers[layout.index(name)]
        moved = ear_filters(STEREO, head=Head(angles={"L": (speaker.azimuth_deg, speaker.elevation_deg)}))
        np.testing.assert_allclose(filters.taps[layout.index(name)], moved.taps[0], atol=1e-7)
    assert f"Lss={110 if layout.name.startswith('5') else 90},0" in Head().description(layout)


@pytest.mark.parametrize("angles", [{"LFE": (0, 0)}, {"Ls": (0, 0)}, {"L": (0, 91)}, {"L": (np.nan, 0)}])
def test_wrong_angles_are_refused(angles):
    with pytest.raises(InputError):
        Head(angles=angles)
