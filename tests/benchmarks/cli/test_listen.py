import pytest

from immersiveflow.core.audiofile import open_audio, write_audio
from tests.signals import noise


def test_binaural_says_which_mode_it_used_and_when_the_peak_is_over_full_scale(bench):
    write_audio("in.wav", noise(0.5, level=0.5))
    done = bench("binaural", "in.wav", "out.wav")
    assert "equalised" in done.stdout
    assert not done.stderr
    assert "It peaks at +" in bench("binaural", "in.wav", "out.wav", "--gain-db", 0).stderr
    assert open_audio("out.wav").frames == 24_000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("binaural in.wav out --angle L=30", "NAME=AZIMUTH,ELEVATION"),
        ("listen create run --out out --songs 0", "songs"),
        ("listen serve .", "not a listening test"),
        ("listen analyze mushra.csv --out out", "cannot be read"),
        ("listen analyze mushra.csv --out out --rename x", "OLD=NEW"),
    ],
)
def test_wrong_input_exits_with_2_and_writes_nothing(bench, tmp_path, arguments, cause):
    assert cause in bench(*arguments.split(), code=2).stderr
    assert not (tmp_path / "out").exists()
