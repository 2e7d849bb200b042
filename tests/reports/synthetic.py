"""Results made up from chosen means, so that no test of a report has to score audio."""

import base64
import io

import numpy as np
import soundfile
from PIL import Image

from immersiveflow.core.layout import find_layout
from immersiveflow.core.metric import Quantity
from immersiveflow.core.results import (
    CEILING,
    FLOOR,
    IDLE,
    REFERENCE,
    Audition,
    Results,
    Score,
    SongRecord,
    Spectrograms,
    StemShare,
)
from immersiveflow.core.summary import conclude, summarise

SCENE = ("all",)
QUANTITIES = {
    quantity.name: quantity
    for quantity in (
        Quantity("visqol", "ViSQOL", True),
        Quantity("energy_error_db", "Energy error, dB", False),
        Quantity("pam", "PAM", True),
        Quantity("level_db", "Level, dB", None),
        Quantity("placement", "Placement", True, SCENE),
        Quantity("balance_error", "Balance error", False, SCENE),
        Quantity("ild_error_db", "ILD error, dB", False, SCENE),
        Quantity("surround_share", "Surround share", None, SCENE),
        Quantity("iacc", "IACC", None, SCENE),
        Quantity("downmix_snr_db", "Downmix SNR, dB", True, SCENE, limit=40),
        Quantity("lfe_leak_percent", "LFE leak, %", False, SCENE, limit=25),
    )
}
SONGS = ("one", "two", "three", "four", "five", "six")
MARKUP, FORMULA, JAPANESE, HEBREW = "a_b & <i>50%", "=1+1", "立体音響アップミキサー", "מערבל"
LONG = "my_upmixer_v2_wide_preset_with_a_gentler_centre_and_more_height_final_3"


def results_of(means, layout="7.1.4", songs=SONGS, styles=("",), spread=0.01, change=None, **fields):
    """Return concluded results in which ``means[quantity][system]`` holds, give or take ``spread``.

    A mean may be a list with a value for each song, or a status for a system that has no value.
    ``change`` may replace each score.
    """
    rng, speakers = np.random.default_rng(0), find_layout(layout)
    quantities = tuple(QUANTITIES[name].in_layout(speakers) for name in means)
    systems = tuple(dict.fromkeys(system for by_system in means.values() for system in by_system))
    scores = []
    for system in systems:
        for quantity in quantities:
            mean = means[quantity.name].get(system, "not_run")
            for channel in quantity.channels:
                for song, centre in zip(songs, np.broadcast_to(mean, len(songs)).tolist(), strict=True):
                    entry = (None, mean) if isinstance(mean, str) else (rng.normal(centre, spread), "ok")
                    scores.append(Score(system, quantity.name, channel, song, 0, *entry))
    scores = tuple(map(change, scores)) if change else tuple(scores)
    records = tuple(
        SongRecord(name, "d", 48_000, "from its labels", 10, 1, 10, 0, True, True, styles[n % len(styles)])
        for n, name in enumerate(songs)
    )
    defaults = {"signature": {"bench": "made up"}, "settings": {}, "renders": (), "problems": ()}
    results = Results(
        **(defaults | fields),
        systems=systems,
        quantities=quantities,
        songs=records,
        summary=summarise(scores),
        scores=scores,
        controls=tuple(system for system in systems if system.startswith("control-")),
        layout=layout,
        channels=speakers.names,
    )
    return conclude(results)


def _base64(write):
    write(file := io.BytesIO())
    return base64.b64encode(file.getvalue()).decode()


def _panels(count):
    """Return a PNG of magenta panels, each bluer than the one above it."""
    rows = np.repeat([(255, 0, 128 + 8 * panel) for panel in range(count)], 8, axis=0).astype(np.uint8)
    return _base64(lambda file: Image.fromarray(np.repeat(rows[:, None], 16, axis=1)).save(file, "PNG"))


def media(systems, layout="7.1.4", song="one", stereo=False):
    """Return the fields of `Results` that hold audio, pictures and stems."""
    speakers, rng = find_layout(layout), np.random.default_rng(0)
    tone = 0.1 * np.sin(np.arange(4 * 8000) * 0.3)
    mp3 = _base64(lambda file: soundfile.write(file, tone, 8000, format="MP3"))
    mp3s = dict.fromkeys((REFERENCE, *systems), mp3)
    audition = Audition(song, 0.0, "visqol", dict.fromkeys(systems, 1.5), mp3s, dict.fromkeys(systems, "Lss"))
    images = {REFERENCE: _panels(2 if stereo else len(speakers))} | dict.fromkeys(
        systems, _panels(len(speakers))
    )
    stems = tuple(
        StemShare(system, role, group, share)
        for system in (*([] if stereo else ["reference"]), *systems)
        for role in ("lead", "drums")
        for group, share in zip(speakers.groups, rng.dirichlet([1] * len(speakers.groups)), strict=True)
    )
    return {"auditions": (audition,), "spectrograms": Spectrograms(song, 0, 10, images), "stems": stems}


def awkward(layout="7.1.4", **fields):
    """Return a whole run whose systems and songs have every kind of awkward name."""
    upmixers = (MARKUP, FORMULA, JAPANESE, HEBREW, LONG)
    systems = (*upmixers, CEILING, FLOOR, IDLE)
    columns = {
        "visqol": (3.6, 3.5, 3.4, 3.3, 3.2, 4.2, 3.9, 1.9),
        "energy_error_db": (11, 12, 13, 14, 15, 4, 9, 25),
        "placement": (0.2, 0.1, 0.05, 0.3, 0.12, 0.6, 0.08, 0),
        "balance_error": (0.2, 0.3, 0.3, 0.4, 0.1, 0.1, 0.2, 0.6),
        "downmix_snr_db": (119, 12, 60, 80, 20, 15, 100, 119),
        "lfe_leak_percent": (1, 1, 1, 60, 1, 1, 1, 1),
    }
    means = {name: dict(zip(systems, values, strict=True)) for name, values in columns.items()}
    songs = (JAPANESE, HEBREW, LONG, MARKUP, FORMULA, "six")
    return results_of(means, layout, songs, ("spread", "discrete"), **media(upmixers, layout, LONG), **fields)
