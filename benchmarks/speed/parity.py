"""Our four metrics against the reference tools: values and CPU time, side by side on one core."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer

from baselines.routings import upmix
from benchmarks.cli import options
from benchmarks.execution import Workers
from benchmarks.metrics.embedders import CHECKPOINTS, Pretrained, Runtime
from benchmarks.metrics.fad import EMBEDDERS, frechet_distance
from benchmarks.metrics.mad import in_order, mad_by_seed
from benchmarks.metrics.mauve import AUTHORS_SEED
from benchmarks.metrics.visqol.pair import visqol
from benchmarks.run.references import open_references, read_references
from benchmarks.settings import load_settings
from benchmarks.speed.probes import FIXED, probe_sets, probe_signal, write_random_checkpoint
from benchmarks.speed.visqol import PEER
from benchmarks.speed.yardstick import conversation, environment, use_one_core
from immersiveflow.core.audio import RATE, Audio, Samples, load
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.errors import UnavailableError
from immersiveflow.core.layout import MONO
from immersiveflow.core.metric import Embedding
from immersiveflow.core.weights import WeightStore

TOOLS = (
    (
        *("torch==2.13.0", "transformers==4.57.6", "numpy==1.26.4", "pandas==2.3.3", "scipy==1.17.1"),
        *("librosa==0.10.2.post1", "soundfile", "scikit-learn", "faiss-cpu", "torchlibrosa", "ftfy", "h5py"),
        *("braceexpand", "wget", "progressbar", "hypy-utils", "matplotlib", "pyyaml", "webdataset", "pillow"),
    ),
    (
        *("--no-deps", "fadtk==1.1.0", "laion-clap==1.1.7", "msclap==1.3.4", "mad-metric==0.0.6"),
        *("mauve-text==0.4.0", "torchaudio==2.11.1"),
    ),
)
_GOOGLE = ("--only-binary", "speequal", "speequal==3.3.3.post1")
_MERT = "mert-330m"
_TABLE_1 = ("visqol", "msclap-2023", "clap-laion-audio", _MERT)
_CHANNELS = ("L", "LFE", "Ltb", "C", "Rss", "Lrs")
#: The lengths of the probe signal, and the sets as ``probe_sets`` arguments, whose results are stored.
PROBE_S = {name: (2.5, 7.6) if name.startswith("msclap") else (2.5,) for name in CHECKPOINTS}
FAD_SETS = [(4, 10, 64, 0), (30, 10, 64, 1)]
MAD_SETS = [(clips, 1, 256, seed) for clips in (25, 60, 180) for seed in range(6)]

Code = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A checkout of its authors' repository, to run.")
]


@dataclass
class _Comparison:
    ask: Callable[[object], Any]
    folder: Path
    signals: list[Samples]
    seconds: dict[str, tuple[float, float]] = field(default_factory=dict)
    stored: dict[str, Any] = field(default_factory=dict)
    agrees: bool = True

    def check(self, what: str, difference: float, tolerance: float) -> None:
        self.agrees &= bool(difference <= tolerance)
        verdict = "within" if difference <= tolerance else "OVER"
        typer.echo(f"  {what:<58} {difference:8.1e}  {verdict} the float32 limit of {tolerance:.0e}")

    def _saved(self, array: Embedding) -> str:
        path = self.folder / f"{time.monotonic_ns()}.npy"
        np.save(path, array)
        return str(path)

    def _their_embedding(self, signal: Samples) -> tuple[Embedding, float]:
        wav, out = self.folder / f"{time.monotonic_ns()}.wav", self.folder / "embedding.npy"
        write_audio(wav, Audio(signal[None], RATE, MONO))
        seconds = self.ask(["embed", str(wav), str(out)])
        return np.load(out), seconds

    def _their_fad(self, *sets: Sequence[Embedding]) -> float:
        return float(self.ask(["fad", *([self._saved(e.astype(np.float16)) for e in each] for each in sets)]))

    def weights(self, name: str, store: WeightStore, random: bool) -> WeightStore:
        """The real weights if they can be had; otherwise random ones, which go with the scratch folder."""
        try:
            if not random:
                typer.echo(f"{name}: real weights, {store.find(CHECKPOINTS[name])[0].name}")
                return store
        except UnavailableError:
            pass
        typer.echo(f"{name}: RANDOM weights of the real shapes")
        self.stored[f"shapes {name}"] = json.dumps(write_random_weights(self.ask, name, self.folder / name))
        return WeightStore(self.folder / name)

    def _load(self, name: str, runtime: Runtime, code: Path | None) -> None:
        path = runtime.weights.find(CHECKPOINTS[name])[0]
        self.ask(["load", name, str(path), code and str(code.absolute())])

    def normalising_mert(self, runtime: Runtime, code: Path | None) -> None:
        """Give random MERT weights a preprocessor file that normalises, and check that both sides obey it."""
        settings = json.dumps({"do_normalize": True, "sampling_rate": 24_000})
        (self.folder / _MERT / "preprocessor_config.json").write_text(settings, encoding="utf-8")
        self._load(_MERT, runtime, code)
        signal = probe_signal(PROBE_S[_MERT][0])
        theirs = self.stored[f"embedding {_MERT} normalised"] = self._their_embedding(signal)[0]
        with Pretrained(_MERT, runtime).loaded() as embed:
            self.check("embeddings, with do_normalize", np.abs(embed([signal])[0] - theirs).max(), 1e-4)

    def embedder(self, name: str, runtime: Runtime, code: Path | None) -> None:
        """Embed every signal both ways, taking turns."""
        self._load(name, runtime, code)
        probes = [probe_signal(seconds) for seconds in PROBE_S[name]]
        ours, theirs, seconds = [], [], []
        with Pretrained(name, runtime).loaded() as embed:
            for signal in (*probes, *self.signals):
                embedding, their_s = self._their_embedding(signal)
                began = time.process_time()
                ours.append(embed([signal])[0])
                seconds.append((time.process_time() - began, their_s))
                theirs.append(embedding)
        self.stored |= {f"embedding {name} {s}": e[:8] for s, e in zip(PROBE_S[name], theirs, strict=False)}
        self.seconds[name] = tuple(np.median(seconds[len(probes) :], axis=0))
        what = "PAM of each chunk" if name.startswith("msclap") else "embeddings"
        self.check(what, max(np.abs(a - b).max() for a, b in zip(ours, theirs, strict=True)), 1e-4)
        drift = [np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(ours, theirs, strict=True)]
        if runtime.precision != "float32":
            typer.echo(f"  drift in {runtime.precision}: up to {max(drift):.2%} of an embedding's length")
        if name in EMBEDDERS:
            our_sets, their_sets = (
                (each[len(probes) :: 2], each[len(probes) + 1 :: 2]) for each in (ours, theirs)
            )
            expected = self._their_fad(*their_sets)
            self.check(f"FAD of {expected:.4f}, relative", abs(our_fad(*our_sets) / expected - 1), 1e-3)

    def statistics(self) -> None:
        """FAD and MAUVE alone, on sets larger than is quick to embed."""
        typer.echo("On generated sets of vectors")
        fads = [self._their_fad(*probe_sets(*each)) for each in FAD_SETS]
        errors = [
            our_fad(*probe_sets(*each)) / expected - 1 for each, expected in zip(FAD_SETS, fads, strict=True)
        ]
        self.check("FAD against fadtk, relative", np.abs(errors).max(), 1e-3)
        sets = [probe_sets(*each) for each in MAD_SETS]
        mads = [
            self.ask(["mad", *(self._saved(in_order(side).astype(np.float32)) for side in each)])
            for each in sets
        ]
        ours = [mad_by_seed(reference, estimate, [AUTHORS_SEED])[0] for reference, estimate in sets]
        self.check(
            f"single-seed MAD against mauve-text, {len(sets)} pairs",
            np.abs(np.subtract(ours, mads)).max(),
            1e-6,
        )
        self.stored |= {"fad": fads, "mad": mads}

    def visqol(self, tool: str, python: Path) -> None:
        """Time visqol-python, which is not exact; check against Google's."""
        errors, seconds = [], []
        with conversation(python, Path(__file__).with_name("visqol_peer.py"), tool) as ask:
            for pair in zip(self.signals[::2], self.signals[1::2], strict=True):
                [theirs], their_s = ask(self._saved(np.stack(pair)))
                began = time.process_time()
                errors.append(abs(visqol(*pair) - theirs))
                seconds.append((time.process_time() - began, their_s))
        if tool == "google":
            self.check("ViSQOL against Google's C++", max(errors), 1e-4)
        else:
            self.seconds["visqol"] = tuple(np.mean(seconds[1:], axis=0))  # the first turn compiles both


def write_random_weights(ask: Callable[[object], Any], name: str, folder: Path) -> Any:
    """Write a checkpoint that both we and the reference tool can load, and return its tensors' shapes."""
    folder.mkdir(exist_ok=True)
    shapes = ask(["template", name, FIXED, str(folder / "fixed.pt")])
    write_random_checkpoint(name, shapes, folder / CHECKPOINTS[name].file, torch.load(folder / "fixed.pt"))
    return shapes


def our_fad(reference: Sequence[Embedding], estimate: Sequence[Embedding]) -> float:
    """FAD of embeddings that are first rounded to float16, as a run's are."""
    return frechet_distance(*([e.astype(np.float16) for e in each] for each in (reference, estimate)))


def _music(data: Path | None, pairs: int) -> list[Samples]:
    """Reference and upmix by turns, from a new channel and song each time."""
    with Workers() as workers:
        songs = read_references(open_references(load_settings(data=data), workers), workers)[0].songs
    return [
        load(source, 0, song.clips[0].stop)[_CHANNELS[n % len(_CHANNELS)]].copy()
        for n, song in ((n, songs[n % len(songs)]) for n in range(pairs))
        for source in (song.reference, upmix("kraft-zoelzer", song.stereo))
    ]


def main(
    data: options.Data = None,
    weights: options.Weights = None,
    device: options.Device = None,
    precision: options.Precision = None,
    pairs: Annotated[int, typer.Option(min=2, help="Pairs of 10 s signals to compare on.")] = 3,
    only: Annotated[
        list[str] | None, typer.Option(help=f"One of {', '.join(CHECKPOINTS)}. Repeatable.")
    ] = None,
    pam: Code = None,
    mert: Code = None,
    store: Annotated[
        Path | None, typer.Option(help="Use random weights, and save results for the tests.")
    ] = None,
) -> None:
    """Compare with the reference tools, which are installed into the cache on first use."""
    settings = load_settings(weights=weights, device=device, precision=precision)
    tools, peer, signals = environment(*TOOLS), environment([PEER]), _music(data, pairs)
    use_one_core()
    script = Path(__file__).with_name("reference_tools.py")
    with Cache.default().scratch() as folder, conversation(tools, script) as ask:
        comparison, real = _Comparison(ask, folder, signals), WeightStore(settings.weights, typer.echo)
        for name in only or CHECKPOINTS:
            runtime = Runtime(
                comparison.weights(name, real, bool(store)), settings.device, settings.precision
            )
            comparison.embedder(name, runtime, {"msclap-2023": pam, _MERT: mert}.get(name))
            if name == _MERT and runtime.weights is not real:
                comparison.normalising_mert(runtime, mert)
        comparison.statistics()
        comparison.visqol("python", peer)
        try:
            comparison.visqol("google", environment(_GOOGLE))
        except UnavailableError:
            typer.echo(
                "Google's ViSQOL was not compared: its package, speequal, has no wheel for this system."
            )
    if store:
        np.savez_compressed(store, **comparison.stored)
    seconds = comparison.seconds
    if all(name in seconds for name in _TABLE_1):
        seconds["all four of Table 1"] = tuple(np.sum([seconds[name] for name in _TABLE_1], axis=0))
    typer.echo(f"{'CPU seconds for one signal':<28}{'ours':>8}{'theirs':>8}{'ratio':>8}")
    for name, (ours, theirs) in seconds.items():
        typer.echo(f"{name:<28}{ours:8.2f}{theirs:8.2f}{ours / theirs:8.2f}")
    raise typer.Exit(0 if comparison.agrees or settings.precision != "float32" else 1)


if __name__ == "__main__":
    typer.run(main)
