"""Step 10: the signature, which says in words all that decides a run's numbers, with no path and no date."""

from collections.abc import Mapping

from benchmarks.run.render import MAX_MISSING_S, Takes
from immersiveflow.core import __version__, resample, statistics, summary
from immersiveflow.core.audio import SILENCE_DBFS
from immersiveflow.core.dataset import CEILING_DBFS, CLIP_S, Dataset
from immersiveflow.core.digest import SHORT, code_digest, core_digest, digest, library_versions
from immersiveflow.core.downmix import downmix_formula
from immersiveflow.core.layout import Layout

#: The lines on which two runs must agree before their scores can be compared.
PROTOCOL = ("clips", "downmix", "resampling", "level", "alignment")


def signature(
    dataset: Dataset,
    layout: Layout,
    takes: Takes,
    systems: Mapping[str, str],
    metrics: Mapping[str, str],
    choices: Mapping[str, str | None],
) -> dict[str, str]:
    """Return the signature of a run.

    Parameters
    ----------
    systems, metrics
        The fingerprints of those that ran, by name.
    choices
        More lines, such as the split. Those that are empty are left out.
    """

    def outputs(system: str) -> str:
        made = [(take.song.digest, take.digest) for (name, _), take in takes.items() if name == system]
        return digest(sorted(made))[:SHORT]

    return {
        "bench": f"immersiveflow {__version__}, core {core_digest()}",
        "libraries": library_versions(),
        "references": f"{dataset.digest[:SHORT]}, songs: {len(dataset.songs)}",
        "layout": f"{layout.name}, from {dataset.layout.name} songs; other layouts folded by BS.2127",
        **{name: line for name, line in choices.items() if line},
        "clips": f"every whole {CLIP_S} s; a shorter song is one clip",
        "downmix": downmix_formula(layout),
        "resampling": resample.METHOD,
        "level": f"reference and stereo turned down together if the stereo passes {CEILING_DBFS:g} dBFS; "
        "outputs left alone"
        if dataset.layout == layout
        else "songs and outputs left alone",
        "alignment": f"one clear delay a song removed; up to {MAX_MISSING_S:g} s missing scored as silence",
        "silence": f"below {SILENCE_DBFS:g} dBFS RMS; dither alone read as zeros; "
        "silent references left out, except by energy error; silent outputs scored",
        "intervals": "95%, by a jackknife over songs; paired tests Holm-corrected within each metric, "
        f"code {code_digest(statistics.__file__, summary.__file__)}",
        **{f"metric {name}": fingerprint for name, fingerprint in metrics.items()},
        **{f"system {name}": f"{line}, outputs {outputs(name)}" for name, line in systems.items()},
    }
