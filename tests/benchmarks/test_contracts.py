"""What every registered system and metric must do. A new one is tested here without being named."""

import numpy as np
import pytest

from benchmarks.execution import Workers
from benchmarks.metrics.embedders import Runtime
from benchmarks.registry.metrics import find_metrics
from benchmarks.registry.systems import find_system, system_names
from benchmarks.run.clip_metrics import checked_values
from benchmarks.settings import Settings
from benchmarks.song_stems import SongStems
from immersiveflow.core.audio import RATE, load
from immersiveflow.core.audiofile import open_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.dataset import read_song
from immersiveflow.core.downmix import downmix
from immersiveflow.core.errors import UnavailableError
from immersiveflow.core.layout import LAYOUTS, STEREO
from immersiveflow.core.weights import WeightStore
from tests.signals import changed, noise

SCORERS = {scorer.name: scorer for scorer in find_metrics(None, Runtime())}


class NoWeights(WeightStore):
    def find(self, checkpoint):
        raise UnavailableError("Give them as --weights.")


@pytest.mark.parametrize("name", system_names(Settings()))
def test_a_system_gives_whole_repeatable_surround_or_says_how_to_get_it(name):
    for seed in range(2):
        write_audio(f"{seed}.wav", noise(1, seed))
    write_audio("vocals.wav", noise(1, layout=STEREO))
    songs = [read_song(open_audio(f"{seed}.wav"), Cache.default()) for seed in range(2)]
    stems = {song.name: SongStems({"vocals": open_audio("vocals.wav")}, "", 0) for song in songs}

    def made():
        entrant = find_system(name, Settings(stems="."), NoWeights())
        with Workers(1) as workers:
            return entrant.fitted_to(songs, stems, workers)

    try:
        fingerprint = made().fingerprint()
    except UnavailableError as error:
        assert any(fix in str(error) for fix in ("bench ", "--weights", "Install")), error  # noqa: PT017
        return
    assert (made().fingerprint(), "\n" in fingerprint, bool(made().about)) == (fingerprint, False, True)
    assert made().is_control == name.startswith("control-")
    first, second = (made().output(songs[0], songs[0].stereo) for _ in range(2))
    assert (first.rate, first.frames, first.layout.name in LAYOUTS) == (RATE, RATE, True)
    samples = load(first).samples
    assert np.isfinite(samples).all()
    assert np.allclose(second.read(10_000, 30_000), samples[:, 10_000:30_000], atol=1e-5)


@pytest.mark.parametrize("name", SCORERS)
@pytest.mark.parametrize("layout", ["5.1", "7.1.4"])
def test_a_metric_gives_every_value_that_it_declares_and_prefers_the_reference(name, layout):
    scorer, reference = SCORERS[name], noise(1, layout=LAYOUTS[layout])
    quantities = scorer.quantities(reference.layout)
    assert all(q.label and q.channels in (("all",), reference.layout.names) for q in quantities)
    rng = np.random.default_rng(0)
    if scorer.of_sets:
        ours, theirs = ([list(rng.normal(mean, 1, (8, 1, 4))) for _ in range(3)] for mean in (0, 5))
        same, other = (scorer.metric.compare("L", ours, each) for each in (ours, theirs))
        assert [value.metric for value in same] == [quantity.name for quantity in quantities]
        assert same[0].value < other[0].value
    elif scorer.embeds:
        assert quantities[0].lowest <= scorer.metric.value(rng.random((2, 1))) <= quantities[0].highest
    else:
        estimates = [reference, noise(1, 1, reference.layout), changed(reference, 0 * reference.samples)]
        given = reference if scorer.needs_reference else load(downmix(reference))
        rows = [checked_values(row, quantities) for row in scorer.metric.score(given, estimates)]
        assert checked_values(scorer.metric.score(given, estimates[1:2])[0], quantities) == rows[1]
        for values in zip(*rows, strict=True):
            quantity = next(quantity for quantity in quantities if quantity.name == values[0].metric)
            numbers = [value.value for value in values if value.value is not None]
            assert quantity.lowest is None or min(numbers) >= quantity.lowest - 1e-9, quantity
            assert quantity.highest is None or max(numbers) <= quantity.highest + 1e-9, quantity
            if quantity.ranks and scorer.needs_reference:
                assert numbers[0] == (max if quantity.higher_is_better else min)(numbers), quantity
