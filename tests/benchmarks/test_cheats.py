from pathlib import Path

import pandas as pd

from benchmarks.cheats import score_cheats, wins
from benchmarks.demo import STEMS
from benchmarks.mixer.mix import mix
from immersiveflow.core.audio import load
from immersiveflow.core.audiofile import open_audio, write_audio
from immersiveflow.core.results import CEILING, FLOOR


def test_no_cheat_places_sounds_half_as_well_as_a_second_mix():
    for path in sorted(STEMS.glob("*/*.ogg"))[:6]:
        stem = open_audio(path)
        write_audio(f"stems/{path.parent.name}/{path.stem}.wav", load(stem, 0, 3 * stem.rate))
    mix("stems", "refs", style="discrete", workers=1)
    table = score_cheats(Path("stems"), Path("refs"), workers=1)
    assert len(table) == 10
    assert table.placement.notna().all()
    assert table.placement.idxmax() == CEILING
    assert wins(table) == []


def test_both_ways_of_winning_are_reported():
    table = pd.DataFrame(
        {"placement": [0.6, 0.31, 0.3, 0.0], "called_best": ["", "", "", "visqol"]},
        index=[CEILING, FLOOR, "fair", "quiet"],
    )
    assert wins(table) == [
        "control-matrix has over half of control-remix's placement.",
        "quiet is called best by visqol.",
    ]
