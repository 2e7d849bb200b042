"""A real scheduler and real worker processes, on the loopback interface."""

import os
import pickle
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import benchmarks
from benchmarks.execution import Listener, Workers, cluster, cluster_worker
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.errors import BenchError, InputError
from tests.benchmarks.test_embedded import Counter, go
from tests.conftest import BENCH
from tests.signals import noise


class Dask:
    def __init__(self, stack):
        self._stack = stack
        self.scheduler = stack.enter_context(
            LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50)
        )
        self.address = self.scheduler.scheduler_address
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def start(self, count=1, **variables):
        argv = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--host", "127.0.0.1"]
        argv += ["--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0"]
        argv += ["--local-directory", "spill"]
        before, started = len(self.client.nthreads()), []
        for _ in range(count):
            started.append(subprocess.Popen(argv, env=os.environ | variables, stderr=subprocess.DEVNULL))
            self._stack.enter_context(started[-1])
            self._stack.callback(started[-1].kill)
        self.client.wait_for_workers(before + count, timeout=60)
        return started


@pytest.fixture
def dask():
    with ExitStack() as stack:
        yield Dask(stack)


def job(function, *arguments):
    """Two calls of a function as a step's jobs."""

    def work(cache):
        cache.require_work()
        return function(*arguments)

    return dict.fromkeys("ab", work)


def test_one_worker_two_and_a_cluster_that_loses_one_write_the_same(bench, dask):
    for seed in range(4):
        write_audio(f"data/{seed}.wav", noise(1.5, seed))
    arguments = ["run", "--systems", "kraft-zoelzer", "--metrics", "visqol,spatial", "--data", "data"]
    for count in "12":
        bench(*arguments, "--workers", count, "--out", count)
        Cache.default().clear()
    victim, _ = dask.start(2)
    argv = [*BENCH, *arguments, "--scheduler", dask.address, "--out", "dask"]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while not process.stderr.readline().startswith("Scoring: 0/4"):
            assert process.poll() is None
        while sum(map(bool, dask.client.processing().values())) < 2:  # until each has a job
            assert process.poll() is None
        victim.kill()
        said = process.communicate(timeout=120)[1]
    assert (process.returncode, "Traceback" in said) == (0, False), said
    assert len(dask.client.nthreads()) == 1
    for name in ("scores.csv", "results.json"):
        assert len({Path(out, name).read_bytes() for out in ("1", "2", "dask")}) == 1


class Marking(Counter):
    """Leaves a file for each process that loads it, and has another fingerprint where TUNING is set."""

    def __init__(self, *_, **__):
        self.seen, self.loads = [], []

    def fingerprint(self):
        return f"marking {os.environ.get('TUNING')}"

    def loaded(self):
        with Path(f"loaded by {os.getpid()}").open("a") as file:
            file.write("x")
        return super().loaded()


def test_networks_run_on_the_workers_unless_one_would_compute_otherwise(songs, dask, monkeypatch):
    def loads_and_scores(**flags):
        Cache.default().clear()
        for path in Path().glob("loaded by *"):
            path.unlink()
        results = go("immersiveflow-mask", "fad", **flags)
        return {int(path.name.split()[-1]): path.read_text() for path in Path().glob("loaded by *")}, results

    monkeypatch.setattr("benchmarks.metrics.fad.Pretrained", Marking)
    here, alone = loads_and_scores()
    [worker] = dask.start(PYTHONPATH=str(Path(__file__).parents[2]))
    assert loads_and_scores(scheduler=dask.address) == ({worker.pid: "x"}, alone)
    monkeypatch.setenv("TUNING", "sharp")
    assert loads_and_scores(scheduler=dask.address)[0] == here == {os.getpid(): "x"}


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="needs the extra"), Workers(scheduler="tcp://127.0.0.1:1"):
        pass


def test_without_a_scheduler(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        for wrong in (address, f"nonsense://{address}", ""):
            with pytest.raises(InputError, match="No Dask scheduler answers"), Workers(scheduler=wrong):
                pass


def test_without_workers_at_the_start_or_later(dask, monkeypatch):
    monkeypatch.setattr(cluster, "FIRST_WORKER_S", 0.3)
    monkeypatch.setattr(cluster, "NEXT_WORKER_S", 1)
    with pytest.raises(InputError, match="has no workers"), Workers(scheduler=dask.address):
        pass
    dask.start()
    with Workers(scheduler=dask.address) as workers, pytest.raises(BenchError, match="has had no worker"):
        workers.run("", {"a": job(os._exit, 1)["a"]})


def test_a_scheduler_that_goes(dask):
    class Closer(Listener):
        def progress(self, step, done, total, left_s):
            if done == 1:
                dask.client.close()
                dask.scheduler.close()

    dask.start()
    workers = Workers(listener=Closer(), scheduler=dask.address)
    with workers, pytest.raises(BenchError, match="has gone"):
        workers.run("", {n: job(time.sleep, 0.3)["a"] for n in range(9)})


def test_a_worker_with_other_code_is_refused_whenever_it_joins(dask, tmp_path):
    for package in ("baselines", "benchmarks", "immersiveflow", "listening_test", "reports"):
        source = Path(benchmarks.__file__).parents[1] / package
        shutil.copytree(source, f"other/{package}", ignore=shutil.ignore_patterns("stems", "data"))
    with Path("other/benchmarks/metrics/visqol/nsim.py").open("a") as file:
        file.write("_C1 = 2e-4\n")
    [sound] = dask.start()
    with Workers(scheduler=dask.address) as workers:
        dask.start(PYTHONPATH=str(tmp_path / "other"))
        sound.kill()
        with pytest.raises(BenchError, match="could give other numbers: the bench's code is"):
            workers.run("", job(os.getpid))
    with pytest.raises(InputError, match="could give other numbers"), Workers(scheduler=dask.address):
        pass


def test_a_worker_without_the_bench_is_refused(dask, tmp_path):
    Path("benchmarks.py").touch()
    dask.start(PYTHONPATH=str(tmp_path))
    with pytest.raises(InputError, match="cannot load this release"), Workers(scheduler=dask.address):
        pass


class Tuned:
    def fingerprint(self):
        return f"tuned {os.environ.get('TUNING')}"


def test_a_worker_needs_the_same_libraries_cache_and_plug_ins(tmp_path, monkeypatch):
    (marker := tmp_path / "marker").mkdir()
    expected, job = [pickle.dumps((Tuned(), "tuned None"))], pickle.dumps(partial(str, 12))
    work = partial(cluster_worker.work, dict(cluster_worker.INSTALLATION), marker, expected, job)
    with monkeypatch.context() as patch:
        patch.setitem(cluster_worker.INSTALLATION, "scipy", "0.1")
        with pytest.raises(BenchError, match=r"scipy is 0\.1 there"):
            work()
    with monkeypatch.context() as patch:
        patch.setenv("TUNING", "sharp")
        with pytest.raises(BenchError, match="'tuned sharp' in place of 'tuned None'"):
            work()
    assert pickle.loads(work()) == "12"
    marker.rmdir()
    with pytest.raises(BenchError, match="does not see the cache"):
        work()
