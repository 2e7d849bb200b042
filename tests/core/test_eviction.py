import os
import subprocess
import sys
import time
from functools import partial

import pytest

from immersiveflow.core import eviction
from immersiveflow.core.audiocache import keep_audio
from immersiveflow.core.audiofile import write_audio
from immersiveflow.core.cache import Cache
from immersiveflow.core.errors import InputError
from tests.signals import noise

HOLDER = """
from immersiveflow.core.cache import Cache
with Cache.default().scratch() as folder:
    Cache.default().get_bytes("latents", "held")
    (folder / "half.wav").touch()
    (Cache.default().path("latents", "held").parent / ".half.partial").touch()
    print(flush=True)
    input()
"""


@pytest.fixture
def cache():
    return Cache.default()


@pytest.fixture
def trim(cache, monkeypatch):
    def to(megabytes):
        monkeypatch.setenv("IMMERSIVEFLOW_CACHE_GB", str(megabytes / 1000))
        cache.trim()
        return {path.name for path in cache.root.rglob("*") if path.is_file()}

    return to


def age(path, days):
    os.utime(path, (time.time() - days * 86_400,) * 2)


def store(cache, key, days, size=1_000_000):
    cache.put_bytes("latents", key, bytes(size))
    age(cache.path("latents", key), days)


def test_the_least_recently_used_goes_first_and_small_entries_last(cache, trim):
    for days, key in enumerate("abc", start=1):
        store(cache, key, days)
    store(cache, "old score", 9, size=500)
    store(cache, "new score", 8, size=500)
    cache.get_bytes("latents", "c")
    assert trim(3.1) == {"a", "b", "c", "old score", "new score"}
    assert trim(2.1) == {"a", "c", "old score", "new score"}
    assert trim(0.5) == {"old score", "new score"}
    assert trim(0.0006) == {"new score"}


def test_what_is_in_use_stays_and_costs_no_scores(cache, trim):
    write = partial(write_audio, source=noise(0.2))
    for name in ("idle", "used"):
        age(keep_audio(cache, name, name, write).path.parent, 1)
    store(cache, "score", 9, size=500)
    with cache.in_use():
        keep_audio(cache, "used", "used", None)
        assert {"idle.wav", "used.wav", "score"} & trim(0.1) == {"used.wav", "score"}
    assert "used.wav" not in trim(0.1)


def test_another_process_keeps_what_it_uses_until_it_is_killed(cache, trim):
    for key in ("held", "idle"):
        store(cache, key, 1)
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        assert cache.clear() > 0
        assert {"held", "idle", "half.wav", ".half.partial"} - trim(0) == {"idle"}
        other.kill()
    assert trim(1000) == {"held"}


def test_a_lease_from_another_machine_counts_for_a_week(cache, trim):
    with cache.scratch() as folder:
        lease = folder.parent.with_name("elsewhere-1")
    (lease / "scratch").mkdir(parents=True)
    store(cache, "key", 1)
    age(lease, 6)
    assert "key" in trim(0)
    age(lease, 8)
    assert trim(0) == set()


def test_a_file_that_finder_left_is_no_lease(cache, trim):
    with cache.scratch() as folder:
        (left := folder.parent.with_name(".DS_Store")).touch()
    age(left, 30)
    store(cache, "key", 1)
    assert trim(0) == {".DS_Store"}


def test_an_entry_that_is_used_during_the_trim_stays(cache, trim, monkeypatch):
    store(cache, "key", 1)
    listed = list(eviction.entries(cache.path("latents", "key").parents[2]))
    monkeypatch.setattr(eviction, "entries", lambda _: listed)
    cache.get_bytes("latents", "key")
    assert trim(0) == {"key"}


@pytest.mark.parametrize("text", ["50GB", "-1", "nan"])
def test_a_wrong_bound_is_refused(cache, monkeypatch, text):
    monkeypatch.setenv("IMMERSIVEFLOW_CACHE_GB", text)
    with pytest.raises(InputError, match="IMMERSIVEFLOW_CACHE_GB is"):
        cache.trim()
