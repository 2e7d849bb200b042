import numpy as np
import pytest

from benchmarks import listening
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.errors import InputError
from listening_test.plan import read_plan
from tests.listening_test.material import stimulus
from tests.signals import changed, noise


def test_a_run_becomes_a_test_whose_stimuli_are_aligned_and_matched(bench, tmp_path):
    for seed, name in enumerate(("one", "two")):
        song = noise(3, seed)
        write_audio(f"data/{name}.wav", song)
        write_audio(
            f"renders/late/{name}.wav", changed(song, 0.25 * np.pad(song.samples, ((0, 0), (700, 0))))
        )
    bench(
        "run",
        "--systems",
        "late,passive",
        "--data",
        "data",
        "--metrics",
        "visqol",
        "--workers",
        1,
        "--out",
        "run",
    )
    bench(
        "listen",
        "create",
        "run",
        "--out",
        "test",
        "--raw",
        "--angle",
        "Lrs=150,0",
        "--trials-per-listener",
        1,
    )

    plan = read_plan(tmp_path / "test")
    assert (tuple(plan.keys)[3:], len(plan.items), plan.trials_per_listener) == (("late", "passive"), 2, 1)
    assert ", raw, " in plan.rendering
    assert "Lrs=150,0" in plan.rendering
    for item in plan.items:
        reference, late = (stimulus(tmp_path / "test", plan, item, name) for name in ("reference", "late"))
        np.testing.assert_allclose(late, reference, atol=1e-5)

    assert tuple(listening.create("run", "one system", ["passive"]).keys)[3:] == ("passive",)
    with pytest.raises(InputError, match="no output of 'halo'"):
        listening.create("run", "other", ["halo"])
