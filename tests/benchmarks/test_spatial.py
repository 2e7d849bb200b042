from pathlib import Path

import numpy as np
import pytest

from baselines.controls import DESCRIPTIONS, controlled
from benchmarks.demo import STEMS
from benchmarks.faults import PERFECT, fault_values
from benchmarks.metrics.spatial import Spatial, balance_error, placement, renderer_digest
from benchmarks.mixer.mix import open_stems
from benchmarks.mixer.scene import scene
from benchmarks.run import run
from benchmarks.settings import load_settings
from benchmarks.single import score
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import LAYOUTS, STEREO, SURROUND_51, SURROUND_714
from immersiveflow.core.resample import resampled
from listening_test.binaural import binaural
from listening_test.sofa import KEMAR
from tests.signals import changed, level_db, noise, only, tone

A, B = np.random.default_rng(0).normal(0, 0.05, (2, 4 * RATE))


def values(reference, estimate):
    found = Spatial().score(reference, [estimate])[0]
    return {value.metric if value.channel == "all" else value.channel: value.value for value in found}


def feeds(**channels):
    return Audio([channels.get(name, 0 * A) for name in SURROUND_714.names], RATE, SURROUND_714)


def control(name, audio):
    return load(controlled(f"control-{name}", audio))


def test_the_reference_is_perfect_at_any_gain():
    audio = noise(2)
    for gain in (1, 0.3):
        found = values(audio, changed(audio, gain * audio.samples))
        assert found == pytest.approx(
            dict.fromkeys(found, 0) | {"downmix_snr_db": 120, "placement": 1}, abs=1e-4
        )


@pytest.mark.parametrize("gain", [0.5, 1, 2])
def test_downmix_snr_in_closed_form_whatever_the_gain(gain):
    found = values(feeds(L=A), feeds(L=gain * A, R=gain * B / 10))
    assert found["downmix_snr_db"] == pytest.approx(10 * np.log10(101), abs=0.05)


@pytest.mark.parametrize("left", [0 * A, 1e-6 * A, -A, B])
def test_no_gain_makes_silence_or_another_signal_fold_down(left):
    assert values(feeds(L=A), feeds(L=left))["downmix_snr_db"] == pytest.approx(0, abs=0.01)


LATE = np.arange(len(A)) >= len(A) // 2
MOVING = feeds(L=A * ~LATE, Lrs=A * LATE)


def test_placement_and_balance_in_closed_form():
    def both(estimate):
        found = values(MOVING, estimate)
        plain = [value(MOVING.samples, estimate.samples, RATE) for value in (placement, balance_error)]
        assert plain == pytest.approx([found["placement"], found["balance_error"]])
        return pytest.approx(plain, abs=0.03)

    assert both(feeds(R=B * ~LATE, Rrs=B * LATE, LFE=A)) == [1, 0]  # sides and the LFE do not count
    assert both(feeds(L=A * LATE, Lrs=A * ~LATE)) == [-1, 0]
    assert both(feeds(L=A)) == [0, 0.5]
    # The rears come and go 40 dB down: a plain correlation would call that 0.7.
    assert both(feeds(L=A, Lrs=A * LATE / 100)) == [0.01, 0.5]


@pytest.mark.parametrize("floor", [0, 1e-3])
def test_silence_and_gating_earn_no_placement(floor):
    gated = feeds(Lrs=A * LATE, L=floor * A * ~LATE)
    assert placement(MOVING, gated) == pytest.approx(0, abs=0.01)
    assert balance_error(MOVING, gated) > balance_error(MOVING, feeds(Lrs=A))
    assert (placement(MOVING, feeds()), balance_error(MOVING, feeds())) == (0, 1)


@pytest.mark.parametrize("noise_gain", [0.1, 0.3])
def test_steady_noise_around_the_listener_earns_no_placement(noise_gain, monkeypatch):
    time = np.arange(len(A)) / RATE
    music, around = A * 10 ** (np.sin(2 * np.pi * time) / 2), B * 10 ** (np.sin(5 * np.pi * time) / 2) / 4
    hiss = noise_gain * B[::-1]
    reference, cheat = feeds(L=music, Lss=around), feeds(L=music + around * 0.5**0.5, Lss=hiss)
    assert placement(reference, reference) == 1
    assert placement(reference, cheat) < 0.1
    monkeypatch.setattr("benchmarks.metrics.spatial.movement._TOO_MUCH_LEVEL", (1, 2))
    assert placement(reference, cheat) > 0.2


def test_placement_is_undefined_for_every_system_where_the_reference_does_not_move():
    still = feeds(L=A, C=A / 2)
    for row in Spatial().score(still, [still, MOVING, feeds()]):
        [found] = (value for value in row if value.metric == "placement")
        assert (found.value, found.status) == (None, "undefined")


def test_energy_shares_in_closed_form():
    found = values(feeds(L=A, R=A), feeds(L=A, R=3 * A))
    assert [found[name] for name in ("L", "R", "C")] == pytest.approx([6.99, 2.55, 0], abs=0.01)
    assert values(only("L", A), only("R", A))["L"] == pytest.approx(40, abs=0.01)


@pytest.mark.parametrize(("other", "degrees"), [("L", 30), ("Rss", 90), ("Lrs", 135), ("Ltf", 52.24)])
def test_direction_in_closed_form(other, degrees):
    assert values(only("C", A), only(other, A))["direction_error_deg"] == pytest.approx(degrees, abs=0.01)


@pytest.mark.parametrize(("right", "error"), [(-A, 2), (B, 1), ((A + B) / 2, 1 - 0.5**0.5)])
def test_signed_coherence_in_closed_form(right, error):
    assert values(feeds(L=A, R=A), feeds(L=A, R=right))["coherence_error"] == pytest.approx(error, abs=0.02)


def test_a_source_that_jumps_about_is_unstable():
    left = np.arange(len(A)) // 24_576 % 2
    assert values(feeds(L=A, R=A), feeds(L=A * left, R=A * (1 - left)))["stability_error_deg"] > 50


def test_the_ears_agree_with_a_measurement_in_the_time_domain():
    narrow = np.fft.irfft(np.fft.rfft(A) * (np.abs(np.fft.rfftfreq(len(A), 1 / RATE) - 1500) < 200))
    left, right = load(binaural(only("Lss", narrow))).samples
    assert values(only("C", narrow), only("Lss", narrow))["ild_error_db"] == pytest.approx(
        level_db(left) - level_db(right), abs=1
    )
    assert values(only("C", A), feeds(L=A, R=A))["iacc_error"] < 1e-3
    assert values(only("C", A), feeds(Lss=A, Rss=B))["iacc_error"] > 0.5


def test_lfe_leak_in_closed_form():
    clean, leaky = (feeds(L=A, LFE=0.1 * lfe) for lfe in (tone(50, 4), tone(50, 4) + tone(500, 4)))
    assert values(clean, leaky)["lfe_leak_percent"] == pytest.approx(50, abs=0.2)
    assert (
        values(leaky, clean)["lfe_leak_percent"]
        == values(clean, feeds(L=A, LFE=1e-4 * B))["lfe_leak_percent"]
        == 0
    )


def test_mirroring_both_changes_nothing_of_the_scene():
    reference, estimate = noise(2), noise(2, seed=1)
    plain, mirrored = (
        values(reference, estimate),
        values(*(control("left-right", a) for a in (reference, estimate))),
    )
    assert mirrored["Lss"] == pytest.approx(plain["Rss"])
    assert list(mirrored.values())[12:] == pytest.approx(list(plain.values())[12:], abs=1e-3)


def test_no_waveform_match_is_needed():
    gains = np.linspace(0.1, 1, 12)[:, None]
    one, other = (
        Audio(gains * np.random.default_rng(n).normal(0, 0.05, (12, 3 * RATE)), RATE, SURROUND_714)
        for n in (1, 2)
    )
    assert values(one, other)["Ltf"] < 1


def test_silence_is_finite_and_marked():
    silence = feeds()
    for reference, estimate, status in (
        (noise(4), silence, "silent_output"),
        (silence, noise(4), "silent_reference"),
    ):
        [found] = Spatial().score(reference, [estimate])
        found = [value for value in found if value.status != "undefined"]
        assert {value.status for value in found} == {status}
        assert np.isfinite([value.value for value in found]).all()


def test_sound_in_a_speaker_that_the_reference_leaves_silent_is_an_error_that_counts():
    found = Spatial().score(feeds(L=A), [feeds(L=A, Ltf=B)])[0][SURROUND_714.index("Ltf")]
    assert (found.value, found.status) == (pytest.approx(37, abs=0.1), "ok")


def test_the_fingerprint_follows_the_kemar_file(monkeypatch):
    before = Spatial().fingerprint()
    monkeypatch.setattr("benchmarks.metrics.spatial.file_digest", {KEMAR: "another head"}.__getitem__)
    monkeypatch.setattr("benchmarks.metrics.spatial.renderer_digest", renderer_digest.__wrapped__)
    assert Spatial().fingerprint() != before


@pytest.mark.parametrize("layout", ["5.1", "7.1.2", "9.1.6"])
def test_any_layout_has_its_own_speakers_and_angles(layout):
    surround = {"5.1": 110, "7.1.2": 90, "9.1.6": 90}[layout]
    found = values(*(only(name, A[:RATE], LAYOUTS[layout]) for name in ("C", "Lss")))
    assert list(found)[: len(LAYOUTS[layout])] == list(LAYOUTS[layout].names)
    assert [found["direction_error_deg"], found["balance_error"]] == pytest.approx([surround, 1], abs=0.01)


def test_score_takes_any_surround_layout_and_length_and_skips_stereo():
    audio = noise(1.5, layout=SURROUND_51)
    write_audio("a.wav", audio)
    write_audio(
        "long.wav", changed(audio, np.concatenate([audio.samples, 0 * audio.samples, audio.samples], axis=1))
    )
    write_audio("stereo.wav", noise(1, layout=STEREO))
    assert max(v.value for v in score("a.wav", "long.wav", ["spatial"]) if "error" in v.metric) < 1e-3
    assert {value.metric for value in score("stereo.wav", "stereo.wav")} == {"visqol"}
    with pytest.raises(InputError, match="more than two channels"):
        score("stereo.wav", "stereo.wav", ["spatial"])


def test_controls_do_what_they_say():
    audio = noise(1)
    assert np.array_equal(control("reference", audio).samples, audio.samples)
    assert not control("silence", audio).samples.any()
    assert level_db(control("tops-loud", audio)["Rtb"]) - level_db(audio["Rtb"]) == pytest.approx(
        12, abs=1e-3
    )
    assert np.array_equal(
        control("sides-rears", audio).samples, audio.samples[[0, 1, 2, 3, 6, 7, 4, 5, 8, 9, 10, 11]]
    )
    assert np.array_equal(
        control("left-right", audio).samples, audio.samples[[1, 0, 2, 3, 5, 4, 7, 6, 9, 8, 11, 10]]
    )
    assert np.array_equal(control("polarity", audio).samples, [-audio["L"], *audio.samples[1:]])
    assert not control("front", audio).samples[4:].any()
    assert values(audio, control("front", audio))["downmix_snr_db"] == 120
    impulses = Audio(np.tile(np.arange(RATE) == RATE // 2, (12, 1)), RATE, SURROUND_714)
    responses = control("all-pass", impulses).samples
    assert np.abs(np.abs(np.fft.rfft(responses)) - 1).max() < 0.01
    assert np.abs(np.corrcoef(responses) - np.eye(12)).max() < 0.3


def test_on_music_every_fault_is_caught_and_no_control_is_ranked():
    stems = {name: resampled(file) for name, file in open_stems(STEMS / "metal_madness").items()}
    write_audio("data/song.wav", load(scene(stems, 0), 0, 4 * RATE))
    results = run(
        load_settings(systems="controls", metrics="visqol,spatial", data="data", out="run", workers=1)
    ).results
    caught = {
        name: [q for q, (_, hit) in row.items() if hit and q != "visqol"]
        for name, row in fault_values(results).items()
    }
    assert [name for name in DESCRIPTIONS if not caught[name]] == [PERFECT]
    assert (results.ranked, results.comparisons, results.auditions) == ([], (), ())
    assert "**" not in Path("run/table1.md").read_text()
