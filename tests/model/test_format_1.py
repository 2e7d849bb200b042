"""A checkpoint in format 1. The first release trained it on the fixture ``songs``, and made ``upmix.npy``."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.settings import load_settings
from benchmarks.training import train
from immersiveflow.checkpoint import open_checkpoint
from immersiveflow.core.audio import load
from immersiveflow.core.cache import Cache
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO
from immersiveflow.soundprint import soundprint
from immersiveflow.upmixer import FlowUpmixer
from tests.signals import noise

STATE = Path(__file__).with_name("format_1") / "state.safetensors"


def test_it_gives_the_same_audio():
    trained = open_checkpoint(STATE)
    assert trained.card.format == 1
    output = load(FlowUpmixer(trained).upmix(noise(1, 3, STEREO)))
    assert np.abs(output.samples[:, ::97] - np.load(STATE.with_name("upmix.npy"))).max() < 1e-6


def test_its_print_is_the_one_that_its_song_has_today(songs):
    [stored] = open_checkpoint(STATE).arrays("prints").values()
    today = [soundprint(name, downmix(song), Cache.default()) for name, song in songs.items()]
    assert max(np.mean(each == stored) for each in today) > 0.98


def test_it_has_no_styles_and_says_so():
    with pytest.raises(InputError, match="has no styles, so it cannot mix as 'spread'"):
        FlowUpmixer(open_checkpoint(STATE), style="spread")


def test_its_training_resumes(songs):
    Path("out").mkdir()
    shutil.copy(STATE, "out")
    changes = {"blocks": 1, "heads": 1, "width": 4, "window_s": 0.4, "warmup": 2, "rate": 0.03, "steps": 22}
    card = train("data", "mask", "out", settings=load_settings(train=changes, workers=1, precision="float32"))
    assert (card.space, [point[0] for point in card.curve]) == ("mask 1", [20, 22])
    assert card.curve[1][2] == pytest.approx(card.curve[0][2], rel=0.1)
