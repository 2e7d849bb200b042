"""Each probe against its closed form, and against a system that is built with its one fault."""

import numpy as np
import pytest
from scipy.signal import butter, istft, sosfilt, stft

from baselines.upmixers import OpenUpmixer
from benchmarks.probes import signal
from benchmarks.probes.measures import measured_pass
from benchmarks.probes.sheet import measure
from benchmarks.probes.signal import probe_signal
from immersiveflow.core.audio import RATE, Audio
from immersiveflow.core.layout import LAYOUTS, layout_of
from immersiveflow.core.routing import placed
from reports.datasheet_contents import FLOOR_DB, LABELS, OF_BOTH_PASSES, QUIET

SHARES = [name for name in LABELS if "_leak_" in name or "_surround_" in name]
ARTEFACTS = ["pre_echo_db", "warble_tones_db", "warble_noise_db"]
STEREO_SHEET = {
    **dict.fromkeys([*SHARES, *ARTEFACTS, "lfe_gain_db"], FLOOR_DB),
    **dict.fromkeys(["pan_error_deg", "pumping_db", "gain_db", "fold_down_ripple_db"], 0.0),
}


def db(ratio):
    return 10 * np.log10(ratio)


def audio(**channels):
    layout = layout_of(channels)
    return Audio(np.stack([channels[name] for name in layout.names]), RATE, layout)


def probes(**channels):
    """The probes of an output that is the loud pass alone."""
    output, start = audio(**channels), probe_signal().loud
    return measured_pass(placed(output, output.layout, delay=start), start).values


def during(part, length):
    """Whether each sample of a pass belongs to one sound."""
    start, stop = probe_signal().parts[part]
    return (np.arange(length) >= start) & (np.arange(length) < stop)


def assert_stereo_but(values, **changed):
    """The named probes have these values, and the fault has reached no other."""
    assert values == pytest.approx(STEREO_SHEET | changed, abs=0.05)


@pytest.fixture(scope="module")
def loud():
    return probe_signal().audio.samples[:, probe_signal().loud :]


def test_the_signal_is_short_has_headroom_and_is_pinned_to_its_version():
    stereo = probe_signal().audio
    assert stereo.frames < 61 * RATE
    assert np.abs(stereo.samples).max() <= 0.5
    weights = np.cos(np.arange(stereo.frames) * 0.05)
    # Any change to the signal needs a new VERSION, so that older renders are refused.
    assert (signal.VERSION, stereo.frames) == (1, 2_877_312)
    assert stereo.samples @ weights == pytest.approx([-94.624, 318.200], abs=0.01)


def test_stereo_has_its_closed_form():
    sheet = measure(OpenUpmixer("stereo").upmix(probe_signal().audio))
    quiet = {QUIET + name: value for name, value in STEREO_SHEET.items()}
    assert sheet.values == STEREO_SHEET | quiet | dict.fromkeys(OF_BOTH_PASSES, 0.0)


@pytest.mark.parametrize("name", ["5.1", "7.1.4", "9.1.6"])
def test_a_fixed_matrix_has_its_closed_form(name, loud):
    layout = LAYOUTS[name]
    matrix = np.random.default_rng(1).uniform(-0.1, 0.3, (len(layout), 2))
    matrix[:3] = [[0.9, 0.1], [-0.2, 0.8], [0.4, 0.3]]
    values = probes(**dict(zip(layout.names, matrix.astype(np.float32) @ loud, strict=True)))

    def powers(*inputs):
        return np.delete(
            sum((matrix @ each) ** 2 for each in inputs), 3
        )  # L, R, C and the rest, less the LFE

    def around(*inputs):
        return db(powers(*inputs)[3:].sum() / powers(*inputs).sum())

    def heard_at(angle):
        tangent = np.tan(np.radians(angle)) * 3**0.5
        power = powers([1 + tangent, 1 - tangent])
        azimuth, elevation = np.radians([(s.azimuth_deg, s.elevation_deg) for s in layout.speakers]).T
        vectors = np.delete(np.cos(elevation) * [np.cos(azimuth), np.sin(azimuth)], 3, axis=1)
        front = vectors[:, :3] @ np.sqrt(power[:3])
        ahead, left = front / np.hypot(*front) * power[:3].sum() + vectors[:, 3:] @ power[3:]
        return np.degrees(np.arctan2(left, ahead))

    assert values.pop("lfe_cutoff_hz") > 13_000  # the highest band: no filter
    assert_stereo_but(
        values,
        **{probe: around([1, 1]) for probe in SHARES if probe.startswith("dry")},
        ambience_surround_db=around([1, 0], [0, 1]),
        wide_noise_surround_db=around([1, 0], [0, 1]),
        out_of_phase_surround_db=around([1, -1]),
        centre_leak_db=db(np.mean([powers(side)[2] / powers(side).sum() for side in ([1, 0], [0, 1])])),
        pan_error_deg=np.mean([abs(heard_at(angle) - angle) for angle in range(-30, 31, 10)]),
        gain_db=db(
            (powers([1, 1]).sum() * 3 + powers([1, 0], [0, 1]).sum() * 2 + powers([1, -1]).sum()) / 12
        ),
        lfe_gain_db=db(matrix[3].sum() ** 2 / 2),
    )


def test_delays_and_filters_are_neither_pumping_nor_warble(loud):
    left, right = loud
    late = np.roll(sosfilt(butter(2, 3000, fs=RATE, output="sos"), left + right), 900)
    values = probes(L=left, R=right, Lss=late, Rss=np.roll(left, 1400))
    assert values["pumping_db"] < 0.1
    assert [values[probe] for probe in ARTEFACTS] == [FLOOR_DB] * 3


def test_swapped_sides_are_a_panning_error(loud):
    assert_stereo_but(probes(L=loud[1], R=loud[0]), pan_error_deg=2 * 120 / 7)


def test_panning_anew_between_three_speakers_is_no_error(loud):
    shared = np.sign(loud[0]) * np.minimum(*np.abs(loud))
    values = probes(L=loud[0] - shared, R=loud[1] - shared, C=3**0.5 * shared)
    assert (values["pan_error_deg"], values["centre_leak_db"]) == pytest.approx((0, FLOOR_DB), abs=1e-3)


def test_a_passive_centre_is_a_leak(loud):
    assert probes(L=loud[0], R=loud[1], C=loud.sum(0) / 3)["centre_leak_db"] == pytest.approx(-10, abs=0.01)


def test_a_leak_of_the_voice_alone_is_told_from_the_rest(loud):
    values = probes(L=loud[0], R=loud[1], Ltf=loud[0] * during("voice", loud.shape[1]))
    gain_db = db((5 + 1.5) / 6)
    assert_stereo_but(values, dry_leak_voice_db=db(1 / 3), dry_leak_db=db(1 / 9), gain_db=gain_db)


@pytest.mark.parametrize(
    ("part", "probe"),
    [
        ("reverb", "ambience_surround_db"),
        ("wide noise", "wide_noise_surround_db"),
        ("out of phase", "out_of_phase_surround_db"),
    ],
)
def test_each_wide_sound_has_its_own_share(part, probe, loud):
    moved = loud * during(part, loud.shape[1])
    front = loud - moved / 2
    values = probes(L=front[0], R=front[1], Lrs=moved[0] * 0.75**0.5, Rrs=moved[1] * 0.75**0.5)
    assert_stereo_but(values, **{probe: db(0.75)})


@pytest.mark.parametrize("change_db", [-6, 4])
@pytest.mark.parametrize("voice_leak", [0, 1])
def test_surrounds_that_move_with_the_voice_pump(change_db, voice_leak, loud):
    start = probe_signal().parts["pumping"][0] + signal.RUN_UP + signal.CHORD_PERIOD
    around = loud[0] - (1 - voice_leak) * loud[1]
    around[start + signal.VOICE_SPAN[0] : start + signal.VOICE_SPAN[1]] *= 10 ** (change_db / 20)
    assert probes(L=loud[0], R=loud[1], Lss=around)["pumping_db"] == pytest.approx(abs(change_db), abs=0.1)


def test_a_system_that_ducks_only_the_voices_bins_pumps(loud):
    mid, side = stft([loud[0] + loud[1], loud[0] - loud[1]], nperseg=2048)[2]
    kept = np.abs(mid) < 4 * np.abs(side)
    values = probes(L=loud[0], R=loud[1], Lss=istft(side * kept)[1][: loud.shape[1]])
    assert values["pumping_db"] > 0.5


def test_an_early_copy_is_pre_echo_and_a_late_one_is_not(loud):
    early, late = (loud + 0.1 * np.roll(loud, shift, axis=1) for shift in (-4320, 4320))
    assert probes(L=early[0], R=early[1])["pre_echo_db"] == pytest.approx(-20, abs=0.05)
    assert probes(L=late[0], R=late[1])["pre_echo_db"] == FLOOR_DB


def test_hiss_is_not_pre_echo(loud):
    left, right = loud + 1e-4 * np.random.default_rng(0).standard_normal(loud.shape)
    assert probes(L=left, R=right)["pre_echo_db"] < -50  # the hiss itself is 35 dB under the clicks


def test_a_wavering_gain_is_warble(loud):
    depth = 0.2
    left, right = loud * (1 + depth * np.sin(2 * np.pi * 25 * np.arange(loud.shape[1]) / RATE))
    values, sidebands = probes(L=left, R=right), depth**2 / 2
    assert values["warble_tones_db"] == pytest.approx(db(sidebands / (1 + sidebands)), abs=0.05)
    assert values["warble_noise_db"] == pytest.approx(db(sidebands / (1 + sidebands)), abs=0.5)


def test_a_comb_is_ripple(loud):
    left, right = loud + 0.5 * np.roll(loud, 6, axis=1)  # a peak at 0 Hz and a dip at 4 kHz
    assert probes(L=left, R=right)["fold_down_ripple_db"] == pytest.approx(db(1.5**2 / 0.5**2), abs=0.3)


def test_ripple_of_wide_sound_alone_is_found(loud):
    side = 0.25 * np.roll(loud[0] - loud[1], 6)
    values = probes(L=loud[0] + side, R=loud[1] - side)
    assert values["fold_down_ripple_db"] == pytest.approx(db((1 + 1.5**2) / (1 + 0.5**2)), abs=0.1)


def test_the_lfe_filter_is_read(loud):
    lfe = 0.5 * sosfilt(butter(4, 150, fs=RATE, output="sos"), loud[0] + loud[1])
    values = probes(L=loud[0], R=loud[1], LFE=lfe)
    assert values.pop("lfe_cutoff_hz") == pytest.approx(150, rel=0.02)
    assert_stereo_but(values, lfe_gain_db=db(0.5))


def test_a_system_that_follows_the_level_is_caught():
    left, right = probe_signal().audio.samples
    gain = np.where(np.arange(len(left)) < probe_signal().marks[1], 0.1, 0.5)
    values = measure(audio(L=left, R=right, Lss=gain * left, Rss=gain * right)).values
    assert values["quiet_dry_leak_db"] == pytest.approx(db(0.01 / 1.01), abs=0.01)
    assert values["level_change_db"] == pytest.approx(db(0.25 / 1.25) - db(0.01 / 1.01), abs=0.01)
    assert values["level_change_deg"] == pytest.approx(
        values["pan_error_deg"] - values["quiet_pan_error_deg"], abs=0.01
    )
    assert values["level_change_deg"] > 5


def test_dither_is_no_change_with_level():
    stereo = probe_signal().audio.samples
    hiss = np.random.default_rng(0).triangular(-1, 0, 1, stereo.shape) / 2**15
    assert measure(audio(L=stereo[0], R=stereo[1], Lss=hiss[0], Rss=hiss[1])).values["level_change_db"] < 0.1


def test_a_silenced_sound_has_no_value():
    mid = probe_signal().audio.samples.mean(axis=0)
    values = measure(audio(L=mid, R=mid, C=mid)).values
    assert "out_of_phase_surround_db" not in values
    assert values["pan_error_deg"] == pytest.approx(120 / 7, abs=0.01)
