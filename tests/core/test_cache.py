import os
from dataclasses import replace

import pytest

from immersiveflow.core.audiocache import keep_audio, samples_digest
from immersiveflow.core.audiofile import open_audio, write_audio
from immersiveflow.core.cache import Cache, NotCachedError
from immersiveflow.core.errors import RenderError
from immersiveflow.core.files import Stamp
from tests.signals import noise, write_unlabelled


@pytest.fixture
def cache():
    return Cache.default()


def test_keeps_a_value_and_a_lookup_does_no_work(cache):
    with pytest.raises(NotCachedError):
        replace(cache, lookup_only=True).keep("kind", "key", lambda: 1)
    assert [cache.keep("kind", "key", lambda n=n: [n]) for n in (1, 2)] == [[1], [1]]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b.replace(b"4.25", b"4.75")])
def test_a_damaged_entry_is_computed_again(cache, damage):
    cache.put("kind", "key", 4.25)
    cache.path("kind", "key").write_bytes(damage(cache.path("kind", "key").read_bytes()))
    assert cache.keep("kind", "key", lambda: 1.5) == 1.5
    assert [cache.take_damaged(), cache.take_damaged()] == [1, 0]


def test_clear_spares_what_is_not_ours(cache):
    cache.put("kind", "key", 1)
    (cache.root / "thesis.txt").write_text("mine")
    assert cache.usage() == {"kind": (1, 33)}
    cache.clear()
    assert [path.name for path in cache.root.rglob("*") if path.is_file()] == ["thesis.txt"]


def test_equal_samples_have_equal_digests_in_any_order(cache, tmp_path):
    write_audio("a.wav", noise(0.1))
    write_unlabelled(tmp_path / "b.wav", noise(0.1), "film")
    labelled = samples_digest(open_audio("a.wav"), cache)
    assert samples_digest(open_audio("b.wav", "film"), cache) == labelled
    assert samples_digest(open_audio("b.wav", "sides-first"), cache) != labelled


def test_a_file_rewritten_in_place_with_its_size_and_date_is_noticed(cache, tmp_path):
    write_audio("a.wav", noise(0.1))
    write_audio("b.wav", noise(0.1, seed=1))
    path = tmp_path / "a.wav"
    before, stat = samples_digest(open_audio(path), cache), path.stat()
    path.write_bytes((tmp_path / "b.wav").read_bytes())
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert Stamp.of(path)[:3] == (stat.st_ino, stat.st_size, stat.st_mtime_ns)
    assert samples_digest(open_audio(path), cache) != before


def test_nothing_is_remembered_where_the_clock_is_coarse(cache):
    assert [cache.about_file(Stamp(1, 1, 10**18, 10**18), "q", lambda n=n: n) for n in (1, 2)] == [1, 2]


def test_stored_audio_is_reused_until_it_is_damaged(cache):
    written = []

    def write(path):
        written.append(path)
        write_audio(path, noise(0.1))

    path = keep_audio(cache, "key", "song", write).path
    assert (keep_audio(cache, "key", "song", write).path, len(written)) == (path, 1)
    whole = path.read_bytes()
    for spoiled in (whole[:-4] + bytes(4), whole[:100]):
        path.write_bytes(spoiled)
        assert keep_audio(cache, "key", "song", write).path == path
        assert (path.read_bytes()[-1000:], cache.take_damaged()) == (whole[-1000:], 1)


def test_of_two_that_make_the_same_audio_the_first_wins(cache):
    first = []

    def slow(path):
        first.append(keep_audio(cache, "key", "song", lambda other: write_audio(other, noise(0.1))))
        write_audio(path, noise(0.1, seed=1))

    assert [keep_audio(cache, "key", "song", slow)] == first
    assert cache.usage()["audio"][0] == 1


def test_failed_audio_is_not_stored(cache):
    def write(path):
        write_audio(path, noise(0.1))
        raise RenderError("too short")

    with pytest.raises(RenderError):
        keep_audio(cache, "key", "song", write)
    assert cache.usage() == {}
