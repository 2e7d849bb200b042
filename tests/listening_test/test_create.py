import numpy as np
import pytest
import soxr

from immersiveflow.core.audio import RATE, Audio
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO
from immersiveflow.core.loudness import loudness_lufs
from listening_test.binaural import binaural
from listening_test.create import create_test
from listening_test.plan import CONFIGS, Design, read_plan
from listening_test.stimuli import Song
from tests.listening_test.material import song, stimulus
from tests.signals import changed, noise, only


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_stimuli_are_the_aligned_renderings_at_one_loudness_and_length(folder, plan):
    assert len({path.stat().st_size for path in (folder / CONFIGS / plan.id).iterdir()}) == 1
    for item in plan.items:
        for name in plan.keys:
            audio = Audio(stimulus(folder, plan, item, name), RATE, STEREO)
            assert loudness_lufs(audio) == pytest.approx(-23, abs=0.01)
    first = plan.items[0]
    gain = 10 ** (first.levels["halo"].gain_db / 20)
    expected = gain * binaural(song(first.song, 0).outputs["halo"]).read(0, 2 * RATE)
    np.testing.assert_allclose(stimulus(folder, plan, first, "halo"), expected, atol=1e-4)


def test_one_spiky_stimulus_lowers_all_of_them_alike_and_none_clips(tmp_path):
    spikes = np.zeros(2 * RATE)
    spikes[1000::30_000] = 1
    songs = [song("a", 1, systems=["x"]), Song("b", noise(2), {"x": only("Lss", spikes)})]
    plan = create_test(songs, tmp_path / "out")
    stimuli = [stimulus(tmp_path / "out", plan, item, name) for item in plan.items for name in plan.keys]
    assert plan.headroom_db < -3
    for samples in stimuli:
        assert loudness_lufs(Audio(samples, RATE, STEREO)) == pytest.approx(-23 + plan.headroom_db, abs=0.01)
    true_peak = max(np.abs(soxr.resample(samples.T, RATE, 4 * RATE)).max() for samples in stimuli)
    assert 20 * np.log10(true_peak) == pytest.approx(-1, abs=0.05)


def test_the_same_input_gives_the_same_folder_and_no_name_is_in_what_is_published(tmp_path):
    for out in ("one", "two"):
        create_test([song("secret song", 1)], tmp_path / out)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    for path, content in contents(tmp_path / "one" / CONFIGS).items():
        assert not [name for name in (b"halo", b"secret", b"anchor35") if name in bytes(path) + content]


def test_an_excerpt_past_the_recommended_length_gets_a_note_and_loads_in_webmushra(tmp_path):
    long = noise(14, layout=STEREO)
    plan = create_test([Song("a", long, {"x": long})], tmp_path / "out", Design(seconds=13, paper=True))
    assert stimulus(tmp_path / "out", plan, plan.items[0], "x").shape == (2, 13 * RATE)
    assert "at most 12 s" in plan.notes[-1]
    assert "strict: false" in (tmp_path / "out" / CONFIGS / f"{plan.id}.yaml").read_text(encoding="utf-8")


def test_silence_is_reported_and_only_as_many_songs_are_opened_as_are_needed(tmp_path):
    silence = changed(noise(2), np.zeros((12, 2 * RATE)))
    songs = iter(
        [Song("mute", silence, {"x": silence}), Song("a", noise(2, rate=44_100), {"x": silence}), None]
    )
    plan = create_test(songs, tmp_path / "out", Design(songs=1, paper=True))
    assert [(item.song, item.duration_s) for item in plan.items] == [("a", 2)]
    assert list(plan.keys) == ["reference", "anchor35", "x"]
    assert "mute was left out" in plan.notes[0]
    assert "x is silent" in plan.notes[-1]
    assert read_plan(tmp_path / "out") == plan


@pytest.mark.parametrize(
    ("systems", "cause"),
    [([], "0 systems"), (list("abcdefghij"), "1 to 9"), (["Reference"], "cannot be called")],
)
def test_wrong_systems_are_refused_before_anything_is_written(tmp_path, systems, cause):
    with pytest.raises(InputError, match=cause):
        create_test([Song("a", noise(2), dict.fromkeys(systems, noise(2)))], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_existing_test_is_never_written_over_and_a_failure_leaves_nothing(folder, tmp_path):
    before = contents(folder)
    with pytest.raises(InputError, match="not empty"):
        create_test([song("a", 1)], folder)
    assert contents(folder) == before

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        create_test([song("a", 1)], tmp_path / "out", progress=interrupt)
    assert not list((tmp_path / "out").iterdir())
