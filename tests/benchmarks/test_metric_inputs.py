"""Called directly, each metric refuses what a run would never give it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.metrics.profile import Profile
from benchmarks.metrics.spatial import Spatial, balance_error, placement
from benchmarks.metrics.visqol import Visqol, visqol
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.errors import InputError
from immersiveflow.core.layout import STEREO, SURROUND_51
from immersiveflow.core.resample import resampled
from tests.signals import noise

GOOD = noise(1.5)
WITH_NAN = noise(1.5)
WITH_NAN["Rrs"][RATE] = np.nan
BAD = {
    "44100 Hz, but the reference has 48000": noise(1.5, rate=44_100),
    "NaN in channel Rrs at 1.000 s": WITH_NAN,
    "lasts 1.00 s, but the reference lasts 1.50 s": noise(1),
    "has the channels L R C LFE Lss Rss, but": noise(1.5, layout=SURROUND_51),
}


@pytest.mark.parametrize("cause", BAD)
@pytest.mark.parametrize("metric", [Visqol(), Spatial()])
def test_a_metric_refuses_an_estimate_that_does_not_match(metric, cause):
    with pytest.raises(InputError, match=cause):
        metric.score(GOOD, [BAD[cause]])


@pytest.mark.parametrize("cause", list(BAD)[:3])
def test_so_does_the_profile(cause):
    with pytest.raises(InputError, match=cause):
        Profile().score(noise(1.5, layout=STEREO), [BAD[cause]])


@pytest.mark.parametrize("function", [visqol, placement, balance_error])
def test_a_plain_function_checks_both_sides(function):
    with pytest.raises(InputError, match="The reference holds NaN in channel Rrs"):
        function(WITH_NAN.samples, GOOD.samples, RATE)
    with pytest.raises(InputError, match=r"lasts 1\.50 s, but the reference lasts 1\.00 s"):
        function(GOOD.samples[:, :RATE], GOOD.samples, RATE)


def test_a_pair_at_another_rate_is_resampled():
    pair = [noise(1.5, seed, STEREO, 96_000).samples for seed in (0, 1)]
    pair[1] += pair[0]
    at_48_khz = [load(resampled(Audio(each, 96_000, STEREO))) for each in pair]
    assert visqol(*pair, rate=96_000) == pytest.approx(visqol(*at_48_khz))


def test_choosing_metrics_imports_nothing_that_only_scoring_needs():
    code = (
        "import sys; from benchmarks.registry.metrics import Runtime, find_metrics\n"
        "find_metrics(None, Runtime())\n"
        "[scorer.fingerprint() for scorer in find_metrics(['visqol', 'spatial', 'profile'], Runtime())]\n"
        "print({'h5py', 'numba', 'pandas', 'scipy.fft', 'scipy.special', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_example_in_the_manual_runs():
    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text(encoding="utf-8")
    names = {}
    exec(page.partition("```python")[2].partition("```")[0], names)
    assert placement(names["reference"], names["estimate"], rate=RATE) < 0
