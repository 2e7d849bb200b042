"""The demo's scores as release 0.2.0 gave them. A change that moves one has changed what users publish."""

from pathlib import Path

import pandas as pd
import pytest

from benchmarks.demo import STEMS
from benchmarks.mixer.mix import mix
from benchmarks.run import run
from benchmarks.settings import load_settings


def test_the_demo_scores_as_released():
    pinned = pd.read_csv(Path(__file__).with_name("demo_spread.csv"))
    mix(STEMS, "refs", style="spread", workers=1)
    settings = load_settings(data="refs", systems=list(pinned.system.unique()), metrics="visqol,spatial")
    found = {(cell.system, cell.metric, cell.channel): cell.value for cell in run(settings).results.summary}
    expected = {(row.system, row.metric, row.channel): row.value for row in pinned.itertuples()}
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=2e-4)
