"""Runs on files as DAWs write them."""

import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, istft, sosfilt, stft

from benchmarks import listening
from benchmarks.demo import STEMS
from benchmarks.export import export
from benchmarks.run import run
from benchmarks.run.replay import open_run
from benchmarks.settings import load_settings
from benchmarks.single import score
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import open_audio, read_audio, write_audio
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import SURROUND_71, SURROUND_514, SURROUND_714
from immersiveflow.core.resample import resampled
from immersiveflow.core.results import Results
from listening_test.binaural import binaural_file
from reports.terminal import terminal_text
from tests.listening_test.material import stimulus
from tests.signals import changed, noise, only, tone, write_mono_set

PRO_TOOLS = "L R C LFE Lss Rss Lsr Rsr Ltf Rtf Ltr Rtr"


pytestmark = pytest.mark.usefixtures("no_figures")


def go(systems=None, **flags):
    systems = systems or sorted(path.name for path in Path("renders").iterdir())
    defaults = {"data": "data", "metrics": "spatial", "workers": 1, "out": "run", "order": "sides-first"}
    defaults["allow_dither"] = True
    return run(load_settings(systems=systems, **defaults | flags)).results


def values(results, system):
    return [(s.value, s.status) for s in results.scores if s.system == system]


def close_to(expected, tolerance):
    return [(pytest.approx(value, abs=tolerance), status) for value, status in expected]


def band_limited(seed):
    """Audio that 44.1 kHz can hold, with silent ends and silent top backs."""
    samples = sosfilt(butter(12, 12_000, fs=RATE, output="sos"), noise(1.2, seed, level=0.1).samples)
    samples[10:] = 0
    return Audio(np.pad(samples, ((0, 0), (2400, 2400))), RATE, SURROUND_714)


def save(folder, audio, kind="WAV FLOAT", rate=RATE, delay=0, tail=0):
    container, subtype = kind.split()
    source, path = resampled(audio, rate), Path(folder, f"one.{container.lower()}")
    samples = source.read(-delay, source.frames + tail)
    if subtype == "PCM_16":  # with noise-shaped dither, which is above the level of silence
        dither = np.random.default_rng(0).triangular(-1, 0, 1, samples.shape)
        shaped = np.diff(dither, 4, prepend=np.zeros((12, 4))) * ~samples.any(axis=1, keepdims=True)
        samples = np.round(samples * 2**15 + dither + shaped) / 2**15
    path.parent.mkdir(parents=True)
    soundfile.write(path, samples.T, rate, subtype, format=container.replace("BW", "RF"))
    if container == "BW64":
        path.write_bytes(b"BW64" + path.read_bytes()[4:])


FORMS = {
    "wav-16": {"kind": "WAV PCM_16"},
    "rf64-32": {"kind": "RF64 PCM_32"},
    "bw64-96k": {"kind": "BW64 PCM_24", "rate": 96_000},
    "w64-192k": {"kind": "W64 FLOAT", "rate": 192_000},
    "caf-44k": {"kind": "CAF PCM_24", "rate": 44_100},
    "aiff-24": {"kind": "AIFF PCM_24"},
}
TIMINGS = {
    "late": {"delay": 2 * RATE + 1},
    "early": {"delay": -78},
    "tail": {"tail": 12 * RATE},
    "late-44k": {"rate": 44_100, "delay": 1006},
}


def test_every_form_of_render_and_reference_scores_as_the_clean_one():
    reference = band_limited(0)
    render = changed(reference, reference.samples + 0.3 * band_limited(1).samples)
    write_audio("data/one.wav", reference)
    write_audio("renders/clean/one.wav", render)
    for name, form in (FORMS | TIMINGS).items():
        save(f"renders/{name}", render, **form)
    results = go(metrics="visqol,spatial")
    for name in FORMS | TIMINGS:
        assert values(results, name) == close_to(values(results, "clean"), 0.02), name
    assert {r.silent_channels for r in results.renders} == {("Ltb", "Rtb")}
    assert [r.system for r in results.renders if r.sixteen_bit] == ["wav-16"]
    clean = values(go("clean"), "clean")
    for name, form in FORMS.items():
        save(name, reference, **form)
        assert values(go("clean", data=name), "clean") == close_to(clean, 0.02), name


def test_mono_sets_go_everywhere_that_interleaved_files_do(tmp_path):
    reference = noise(3)
    render = changed(reference, np.roll(reference.samples + noise(3, 1).samples / 2, 700, axis=1))
    write_audio("whole/Mr. B.wav", reference)
    write_audio("renders/whole/Mr. B.wav", render)
    write_mono_set("data/Mr. B.", reference, PRO_TOOLS)
    write_mono_set("renders/flat/MR. B_", render, PRO_TOOLS)
    write_mono_set("renders/nested/Mr. B/", render)
    results = go()
    assert values(results, "flat") == values(results, "nested") == values(results, "whole")
    assert go(data="whole", out="other").signature == results.signature
    assert "took Mr. B from MR. B." in terminal_text(results).plain

    [stereo], _ = export(load_settings(data="data", workers=1), "stereo")
    assert stereo.name == "Mr. B.wav"
    assert np.array_equal(read_audio(stereo).samples, load(downmix(reference)).samples)
    pair = score("whole/Mr. B.wav", "renders/whole/Mr. B.wav", ["spatial"])
    assert score("data/Mr. B", "renders/nested/Mr. B", ["spatial"]) == pair
    binaural_file("data/Mr. B", "a.wav")
    binaural_file("whole/Mr. B.wav", "b.wav")
    assert Path("a.wav").read_bytes() == Path("b.wav").read_bytes()
    plan = listening.create("run", "test")
    flat, whole = (stimulus(tmp_path / "test", plan, plan.items[0], name) for name in ("flat", "whole"))
    assert np.array_equal(flat, whole)


def test_a_change_to_any_file_of_a_set_is_noticed(songs):
    for name, audio in songs.items():
        write_mono_set(f"renders/mine/{name}.", audio)
    first = go()
    soundfile.write("renders/mine/one.Rrs.wav", songs["two"]["Rrs"], RATE, "FLOAT")
    with pytest.raises(InputError, match="mine for one has changed"):
        open_run("run").output("mine", "one")
    Path("renders/mine/two.C.wav").unlink()
    second = go()
    assert second.renders[0].digest != first.renders[0].digest
    assert re.fullmatch("mine, two failed: .*mine/two lack C.*", str(*second.problems))


@pytest.mark.parametrize("layout", [SURROUND_71, SURROUND_514])
def test_a_smaller_layout_is_placed_by_name_and_its_gaps_are_told(songs, layout):
    for name, audio in songs.items():
        write_audio(f"renders/mine/{name}.wav", Audio([audio[n] for n in layout.names], RATE, layout))
    results = go(metrics="visqol")
    gaps = [name for name in SURROUND_714.names if name not in layout.names]
    assert [cell.channel for cell in results.summary if cell.status == "silent_output"] == gaps
    assert tuple(cell.channel for cell in results.summary if cell.value > 4.73) == layout.names
    assert f"silent throughout in {' '.join(gaps)}" in terminal_text(results).plain


def test_a_wrong_song_and_a_full_band_lfe_are_flagged_and_honest_outputs_are_not():
    def song(name):
        return only("C", load(resampled(open_audio(STEMS / name / "backing.ogg")), 0, 2 * RATE)["L"] / 2)

    ours, rng = song("feelings"), np.random.default_rng(0)
    magnitude = np.abs(stft(ours["C"], nperseg=2048, noverlap=1536)[2])
    scrambled = istft(magnitude * np.exp(2j * np.pi * rng.random(magnitude.shape)), noverlap=1536)[1]
    bass = sosfilt(butter(2, 120, fs=RATE, output="sos"), ours["C"])
    write_audio("data/one.wav", ours)
    for name, audio in {
        "wrong": song("metal_madness"),
        "leaky": changed(ours, ours.samples + only("LFE", ours["C"] / 10).samples),
        "filtered": changed(ours, ours.samples + only("LFE", bass).samples),
        "vocoder": only("Lss", scrambled),
    }.items():
        write_audio(f"renders/{name}/one.wav", audio)
    results = go("wrong,leaky,filtered,vocoder,passive,kraft-zoelzer")
    assert Results.load("run") == results
    assert results.renders[1].lfe_highs_db == pytest.approx(0, abs=0.01)
    documents = (
        Path("run", name).read_text().replace("{-}", "-")
        for name in ("report.html", "table1.md", "table1.tex")
    )
    for text in (terminal_text(results).plain, *documents):
        assert re.findall(r"Check (\w+): its (.*?) in one\.", text) == [
            ("wrong", "fold-down does not match the song"),
            ("leaky", "LFE is full-band"),
        ]


def test_a_suffix_is_matched_and_told_and_never_takes_the_render_of_a_song_outside_the_split():
    for seed, name in enumerate(("Song", "Song Remix")):
        write_audio(f"data/{name}.wav", noise(1, seed))
        write_audio(f"renders/mine/{name}_Halo 7.1.4-01.wav", noise(1, seed))
    for split in ("train", "test"):
        results = go(split=split)
        [song], [record] = results.songs, results.renders
        assert record.digest == song.digest
        assert f"took {song.name} from {song.name}_Halo 7.1.4-01.wav" in terminal_text(results).plain


def test_a_steady_tone_is_not_judged():
    write_audio("data/one.wav", only("C", tone(440, 1) / 4))
    [record] = go("passive").renders
    assert (record.likeness, record.lfe_highs_db) == (None, None)
