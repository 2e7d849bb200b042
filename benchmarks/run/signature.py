"""The signature: everything that decides a run's numbers, in words, with no path and no date."""

from collections.abc import Mapping

from benchmarks.run.render import MAX_MISSING_S, Take
from benchmarks.settings import Settings
from immersiveflow.core import __version__, downmix, resample
from immersiveflow.core.audio import SILENCE_DBFS
from immersiveflow.core.dataset import CEILING_DBFS, CLIP_S, Dataset
from immersiveflow.core.digest import SHORT, core_digest, digest, library_versions


def signature(
    settings: Settings,
    dataset: Dataset,
    systems: Mapping[str, str],
    takes: Mapping[tuple[str, str], Take],
    metrics: Mapping[str, str],
) -> dict[str, str]:
    """The signature of a run; ``systems`` and ``metrics`` hold the fingerprints of those that ran."""

    def outputs(system: str) -> str:
        made = [(s.digest, takes[system, s.name].digest) for s in dataset.songs if (system, s.name) in takes]
        return digest(sorted(made))[:SHORT]

    return {
        "bench": f"immersiveflow {__version__}, core {core_digest()}",
        "libraries": library_versions(),
        "references": f"{dataset.digest[:SHORT]}, songs: {len(dataset.songs)}",
        "split": f"{settings.split}, seed {settings.seed}",
        "clips": f"every whole {CLIP_S} s; a shorter song is one clip",
        "downmix": downmix.METHOD,
        "resampling": resample.METHOD,
        "level": f"reference and stereo turned down together if the stereo passes {CEILING_DBFS:g} dBFS; "
        "outputs left alone",
        "alignment": f"one clear delay a song removed; up to {MAX_MISSING_S:g} s missing scored as silence",
        "silence": f"below {SILENCE_DBFS:g} dBFS RMS; dither alone read as zeros; "
        "silent references left out, silent outputs scored",
        "intervals": "95%, by a jackknife over songs; paired tests Holm-corrected within each metric",
        **{f"metric {name}": fingerprint for name, fingerprint in metrics.items()},
        **{
            f"system {name}": f"{fingerprint}, outputs {outputs(name)}"
            for name, fingerprint in systems.items()
        },
    }
