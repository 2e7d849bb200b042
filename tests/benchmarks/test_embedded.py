"""How a run feeds metrics that embed, shown with an embedder that counts its work."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from benchmarks import evaluate, score
from benchmarks.demo import STEMS
from benchmarks.execution import Listener
from benchmarks.metrics.embedders import CHECKPOINTS
from immersiveflow.core.audio import RATE, Audio, load
from immersiveflow.core.audiofile import open_audio, write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.errors import UnavailableError
from immersiveflow.core.layout import SURROUND_714
from immersiveflow.core.resample import resampled
from immersiveflow.core.weights import WeightStore
from tests.signals import changed, noise


class Counter:
    batch, gain, loads, seen = 5, 1.0, None, None

    def __init__(self, *_, **__):
        pass

    def fingerprint(self):
        return "counter"

    def caveats(self):
        return []

    @contextmanager
    def loaded(self):
        def embed(signals):
            self.seen.extend(signals)
            return [self.gain * signal[: 4 * 4000].reshape(4, 4, -1).std(axis=2) for signal in signals]

        self.loads.append(1)
        yield embed


@pytest.fixture
def counter(monkeypatch):
    for metric in ("pam", "fad"):
        monkeypatch.setattr(f"benchmarks.metrics.{metric}.Pretrained", Counter)
    monkeypatch.setattr(Counter, "seen", [])
    monkeypatch.setattr(Counter, "loads", [])
    return Counter


def go(systems, metrics="fad", **flags):
    return evaluate("data", systems, metrics, workers=1, **flags)


def test_each_distinct_signal_is_embedded_once_and_a_new_system_costs_only_itself(songs, counter):
    for song, audio in songs.items():
        write_audio(f"renders/same/{song}.wav", audio)
    first = go("stereo,same")
    assert (len(counter.seen), len(counter.loads)) == (2 * 12 + 2 * 2 + 1, 1)  # references, L and R, silence
    assert go("stereo,same") == first
    assert len(counter.loads) == 1
    counter.seen.clear()
    second = go("stereo,same,kraft-zoelzer")
    assert len(counter.seen) == 2 * 12
    assert second.summary[:24] == first.summary
    assert [cell.value for cell in first.summary[12:]] == [0] * 12


def test_the_quick_metrics_are_shown_before_any_embedding_and_only_then(songs, counter):
    class Watcher(Listener):
        def interim(self, results):
            shown.append(({cell.metric for cell in results.summary}, len(counter.seen)))

    shown = []
    for _ in range(2):
        evaluate("data", "stereo", "pam,visqol,fad", workers=1, listener=Watcher())
    assert shown == [({"visqol"}, 0)]


def test_long_work_is_announced_as_a_whole_before_it_begins(songs, counter, monkeypatch):
    class Watcher(Listener):
        def notice(self, message):
            told.append((message, len(counter.seen)))

    told = []
    monkeypatch.setattr(Counter, "cpu_cost", 60, raising=False)
    for _ in range(2):
        evaluate("data", "stereo", "pam,fad", workers=1, listener=Watcher())
    [(message, embedded_by_then)] = [each for each in told if "roughly" in each[0]]
    minutes = (5 + 29) * songs["one"].frames / RATE
    assert f"pam, fad need very roughly {minutes:.0f} minutes on 1 CPU" in message
    assert embedded_by_then == 0


@pytest.mark.parametrize(("workers", "batch", "jobs"), [(1, 1, 2), (2, 1, 7), (2, 12, 1)])
def test_a_few_signals_are_shared_between_the_workers(counter, monkeypatch, workers, batch, jobs):
    class Watcher(Listener):
        def progress(self, step, done, total, left_s):
            totals[step] = total

    totals = {}
    monkeypatch.setattr(Counter, "batch", batch)
    score(noise(1), noise(1, 1), "pam", workers=workers, listener=Watcher())
    assert (totals["Embedding for pam"], len(counter.seen)) == (jobs, 12)


def test_a_network_that_cannot_be_loaded_costs_only_its_metric(songs, counter, monkeypatch):
    def load(_):
        counter.loads.append(1)
        raise RuntimeError("CAS service error")

    monkeypatch.setattr(Counter, "loaded", load)
    results = go("stereo", "visqol,fad")
    assert [(p.metric, "CAS service error" in p.message) for p in results.problems] == [("fad", True)]
    assert (results.summary[0].n, len(counter.loads)) == (2, 1)


def test_pam_does_not_embed_the_reference_and_marks_silence(songs, counter):
    songs["two"]["L"][:] = 0
    write_audio("data/two.wav", songs["two"])
    results = go("stereo", "pam")
    assert len(counter.seen) == 2 * 2 + 1
    assert [s.status for s in results.scores[:6]] == [
        "ok",
        "silent_reference",
        "ok",
        "ok",
        *["silent_output"] * 2,
    ]
    assert (results.summary[0].value, results.summary[0].n) == (results.scores[0].value, 1)


def test_sets_hold_only_the_clips_that_every_system_has(songs, counter):
    write_audio("renders/half/one.wav", noise(1.5, 5))
    both = go("passive,half")
    Path("data/two.wav").unlink()
    assert both.summary == go("passive,half").summary
    assert {cell.n for cell in both.summary} == {1}
    assert {(score.song, score.clip) for score in both.scores} == {("all", None)}


def test_a_channel_with_no_reference_has_no_cell(songs, counter):
    for song, audio in songs.items():
        audio["Rtb"][:] = 0
        write_audio(f"data/{song}.wav", audio)
    results = go("passive")
    assert (results.summary[-1].value, results.summary[-1].status) == (None, "silent_reference")
    assert results.scores[-1].value > 0


def test_a_damaged_embedding_is_made_again(songs, counter):
    go("stereo")
    next(
        path for path in Cache.default().path("embeddings", "xx").parents[1].rglob("*") if path.is_file()
    ).write_text("x")
    counter.seen.clear()
    assert go("stereo", "fad:w2v2-base").complete
    assert len(counter.seen) == 1


def test_a_failed_embedding_is_a_hole_and_is_not_kept(songs, counter, monkeypatch):
    monkeypatch.setattr(Counter, "gain", np.nan)
    results = go("stereo", "visqol,fad")
    assert [(p.system, p.metric, "not finite" in p.message) for p in results.problems] == [
        ("stereo", "fad", True)
    ]
    assert [cell.status for cell in results.summary[12:]] == ["failed"] * 12
    monkeypatch.setattr(Counter, "gain", 1.0)
    assert go("stereo", "visqol,fad").complete


def test_without_weights_those_metrics_are_not_run_and_the_rest_is(songs, bench, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    said = bench("run", "--systems", "stereo", "--data", "data", "--out", "run", code=3).stderr
    assert said.index("mad was not run") < said.index("Reading references")
    assert "--weights" in said
    rows = Path("run/summary.csv").read_text().splitlines()
    states = {row.split(",")[1]: row.split(",")[-1] for row in rows if row.split(",")[2] == "L"}
    assert [states[name] for name in ("visqol", "pam", "fad", "mad")] == ["ok", *["not_run"] * 3]
    assert (
        '"not_run"'
        in bench("score", "data/one.wav", "data/two.wav", "--metrics", "pam", "--json", code=3).stdout
    )


def test_real_wav2vec2_is_zero_for_the_reference_and_rises_with_noise():
    try:
        WeightStore().find(CHECKPOINTS["w2v2-base"])
    except UnavailableError as error:
        pytest.skip(str(error))
    music = load(resampled(open_audio(STEMS / "feelings/backing.ogg")), 0, 3 * RATE)
    reference = Audio(np.tile(music["L"] / 4, (12, 1)), RATE, SURROUND_714)
    hiss = np.random.default_rng(0).standard_normal(reference.frames) * reference["L"].std()
    write_audio("data/song.wav", reference)
    for name, gain in (("a", 0), ("b", 0.003), ("c", 0.03), ("d", 0.3)):
        write_audio(f"renders/{name}/song.wav", changed(reference, reference.samples + gain * hiss))
    values = [cell.value for cell in go("a,b,c,d", "fad:w2v2-base").summary[::12]]
    assert 0 == values[0] < values[1] < values[2] < values[3]
