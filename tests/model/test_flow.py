import numpy as np
import pytest
import torch
from accelerate import Accelerator

from immersiveflow import flow
from immersiveflow.checkpoint import Card, open_checkpoint
from immersiveflow.core.errors import RenderError
from immersiveflow.latents import Latents, Statistics, crops
from immersiveflow.recipe import PRESETS, Recipe, Sampler
from immersiveflow.sampling import Model, Sampled, network_for
from immersiveflow.train import Trainer

FEATURES, SPREAD = 48, 0.3
MIXING = np.random.default_rng(0).standard_normal((2, FEATURES)).astype(np.float32)


def known_mean(condition):
    return 5 + condition @ MIXING


def conditions(frames, seed):
    return np.random.default_rng(seed).standard_normal((frames, 2)).astype(np.float32)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """A model narrower than its tokens, trained on z ~ N(known_mean(c), SPREAD^2)."""
    given, out = conditions(4000, 1), tmp_path_factory.mktemp("toy")
    target = np.stack([known_mean(given), np.full((len(given), FEATURES), SPREAD)])
    songs = [Latents(given.astype(np.float16), target.astype(np.float16))]
    recipe = Recipe(
        blocks=1, heads=2, width=32, window_s=8, batch=32, rate=5e-3, steps=900, warmup=20, ema=0.98
    )
    card = Card(codec="mask", space="toy", recipe=recipe, seed=0, data="", songs=())
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    trainer = Trainer(card, Statistics.of(songs), 8, Accelerator(cpu=True), torch.device("cpu"))
    assert sum(trainer.run(songs, songs, {}, out)) == 1
    yield Model.load(open_checkpoint(out), 1, "cpu", "float32")
    torch.set_num_threads(threads)


def song(model, given, sampler, seed=0):
    return Sampled(model, lambda first, last: given[first:last], len(given), sampler, seed)


@pytest.mark.parametrize("sampler", [Sampler(tolerance=1e-3), Sampler(solver="midpoint", steps=8)])
def test_samples_have_the_known_mean_and_spread_at_joins_too(toy, sampler):
    given = conditions(6 * 60 + 2, 2)
    errors = song(toy, given, sampler)(0, len(given)) - known_mean(given)
    slopes = np.linalg.lstsq(np.c_[given, np.ones(len(given))], errors)[0]
    assert np.sqrt(np.mean(slopes**2)) < 0.05  # the means are about 1.4 apart
    by_place = [errors[place::6].std() for place in range(6)]  # windows of 8 start every 6 frames
    assert by_place == pytest.approx([SPREAD] * 6, rel=0.12)


def test_temperature_scales_the_spread(toy):
    given = conditions(60, 3)
    errors = song(toy, given, Sampler(solver="midpoint", steps=8, temperature=0.5))(0, 60) - known_mean(given)
    assert errors.std() == pytest.approx(SPREAD / 2, rel=0.25)


def test_a_seed_fixes_a_song_however_it_is_read_and_whatever_ran_between(toy):
    given, sampler = conditions(700, 4), Sampler(solver="euler", steps=1)
    whole, pieces, other = (
        song(toy, given, sampler)(0, 700),
        song(toy, given, sampler),
        song(toy, given, sampler, 1),
    )
    for first, last in [(0, 5), (3, 40), (600, 700), (1, 2), (350, 351)]:
        assert not np.array_equal(other(first, last), whole[first:last])
        assert np.array_equal(pieces(first, last), whole[first:last])


def test_a_long_song_is_not_kept_in_memory(toy):
    reader = song(toy, conditions(2000, 5), Sampler(solver="euler", steps=1))
    for first in range(0, 2000, 100):
        assert reader(first, first + 100).shape == (100, FEATURES)
        assert len(reader._latent) < 400


def test_windows_join_without_a_seam():
    """A field that sends each window to a level of its own: the levels must be joined by a ramp."""

    class Levels(torch.nn.Module):
        def forward(self, z_t, t, condition):
            return (condition[:, :1] - z_t) / (1 - t)

    unit = np.array([[0], [1]], np.float32)
    model, ramp = Model(Levels(), Statistics(unit, unit), 40), np.arange(130, dtype=np.float32)[:, None]
    latent = song(model, ramp, Sampler(solver="euler", steps=1))(0, 130)[:, 0]
    assert latent[[0, 45, 75, 129]] == pytest.approx([0, 30, 60, 90], abs=1e-4)
    assert np.abs(np.diff(latent)).max() < 3


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (Sampler(), np.e),
        (Sampler(solver="midpoint", steps=2), (1 + 0.25) * (1 + 0.75 * 1.25)),
        (Sampler(solver="euler", steps=4), np.prod(1 + np.arange(4) / 8)),
    ],
)
def test_solvers_follow_a_known_field_and_stop_at_1(sampler, expected):
    times = []

    def velocity(t, z):
        times.append(float(t))
        return 2 * t * z

    assert flow.solve(velocity, torch.ones(3), sampler) == pytest.approx([expected] * 3, abs=1e-3)
    assert max(times) <= 1


def test_a_solver_that_cannot_finish_says_so():
    with pytest.raises(RenderError, match="did not finish in 2000 evaluations"):
        flow.solve(lambda t, z: torch.sin(1e5 * t) + 0 * z, torch.zeros(1), Sampler(tolerance=1e-6))


def test_the_u_net_learns_each_style_and_one_step_gives_their_means(tmp_path):
    given = np.random.default_rng(0).standard_normal((200, 32)).astype(np.float16)
    mixes = [Latents(given, (given + offset)[None], style) for style, offset in ((1, 1), (2, -1))]
    recipe = Recipe(network="unet", blocks=1, heads=1, width=8, window_s=4, batch=16, rate=5e-3, steps=120)
    recipe = recipe.model_copy(update={"warmup": 5, "time_power": 8, "ema": 0.9})
    card = Card(codec="mask", space="toy", recipe=recipe, seed=0, data="", songs=())
    trainer = Trainer(card, Statistics.of(mixes, styles=3), 4, Accelerator(cpu=True), torch.device("cpu"))
    list(trainer.run(mixes, mixes, {}, tmp_path))
    model, sampler = (
        Model.load(open_checkpoint(tmp_path), 1, "cpu", "float32"),
        Sampler(solver="euler", steps=1),
    )
    for style, offset in enumerate((0, 1, -1)):  # with the style left open, it gives the mean of both
        latent = Sampled(model, lambda first, last: given[first:last], 30, sampler, 0, style)(0, 30)
        assert np.sqrt(np.mean((latent - given[:30] - offset) ** 2)) < 0.4


def test_training_goes_on_when_compiling_fails(monkeypatch):
    def no_compiler(*_):
        raise RuntimeError("no working compiler\nand a long trace")

    monkeypatch.setattr(torch, "compile", lambda network, **_: torch._dynamo.optimize(no_compiler)(network))
    mixes, notices = [Latents(conditions(9, 0).astype(np.float16), np.ones((1, 9, 3), np.float16))], []
    card = Card(codec="mask", space="", recipe=Recipe(blocks=1, heads=1, width=4), seed=0, data="", songs=())
    setting = card, Statistics.of(mixes), 4, Accelerator(cpu=True), torch.device("cpu"), "float32"
    assert Trainer(*setting, True, notices.append).advance(mixes) == Trainer(*setting).advance(mixes)
    [notice] = notices
    assert notice.startswith("Training goes on without torch.compile")


def test_the_paper_preset():
    recipe = PRESETS["paper"]
    stated = (recipe.blocks, recipe.heads, recipe.width, recipe.batch, recipe.rate, recipe.steps)
    assert stated == (12, 16, 1024, 16, 1e-4, 200_000)
    with torch.device("meta"):
        network = network_for(recipe, Statistics(np.ones((2, 128)), np.ones((2, 768))))
        assert network(torch.ones(2, 250, 768), torch.ones(2), torch.ones(2, 250, 128)).shape == (2, 250, 768)
    assert 235e6 < sum(weight.numel() for weight in network.parameters()) < 250e6


def test_crops_keep_condition_and_target_together_and_weigh_songs_by_length():
    numbers = [np.arange(3.0)[:, None] - 100, np.arange(27.0)[:, None]]
    drawn = crops([Latents(each, each[None]) for each in numbers], 400, 5, seed=0)
    assert all(crop.condition.shape == (5, 1) and (crop.condition == crop.target[0]).all() for crop in drawn)
    assert np.mean([crop.condition[0, 0] < 0 for crop in drawn]) == pytest.approx(0.1, abs=0.04)
    assert max(crop.condition.max() for crop in drawn) == 26
