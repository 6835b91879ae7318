import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from featrace import InputError
from featrace.models.cache import Cache

WRITER = """
import sys, warnings, pathlib, numpy
from featrace.models.cache import Cache
warnings.simplefilter("error")
cache, own = Cache(pathlib.Path(sys.argv[1])), int(sys.argv[2])
print(flush=True)
sys.stdin.read()
for number in range(40):
    shared = {f"shared {number}": numpy.full(500, number)}
    cache.put(shared | {f"{own} {number}": numpy.full(500, 100 * own + number)})
    assert cache.get(list(shared))
"""


def entries(numbers, width=1000):
    return {str(number): np.full(width, number, np.float32) for number in numbers}


def test_arrays_come_back_exactly(tmp_path):
    record = np.array((np.arange(3), np.eye(2)), [("mean", "f4", 3), ("mask", "f4", (2, 2))])
    Cache(tmp_path / "new/cache").put({"record": record, "'; --": np.arange(4)})
    found = Cache(tmp_path / "new/cache").get(["record", "absent", "'; --"])
    assert list(found) == ["record", "'; --"]
    assert found["record"].dtype == record.dtype and found["record"] == record


def test_two_writers_at_once_lose_nothing(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", WRITER, tmp_path / "cache"]
    writers = [subprocess.Popen([*command, own], **pipes) for own in "12"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0]
    starts = {"shared": 0, "1": 100, "2": 200}
    expected = {f"{own} {n}": start + n for own, start in starts.items() for n in range(40)}
    found = Cache(tmp_path / "cache").get(list(expected))
    assert {key: value.mean() for key, value in found.items()} == expected


def test_the_file_keeps_to_its_limit_and_drops_the_least_recently_used(tmp_path, monkeypatch):
    monkeypatch.setenv("FEATRACE_CACHE_GB", "0.0002")
    cache = Cache(tmp_path / "cache")
    for start in range(0, 150, 10):
        cache.put(entries(range(start, start + 10)))
        assert cache.get(["0"])
        assert cache.path.stat().st_size <= 200_000
    kept = sorted(map(int, cache.get(list(entries(range(150))))))
    assert len(kept) > 30 and kept[1] > 90 and kept[-10:] == list(range(140, 150))


@pytest.mark.parametrize("setting", ["lots", "nan", "-1"])
def test_a_limit_that_is_no_size_is_named(monkeypatch, setting):
    monkeypatch.setenv("FEATRACE_CACHE_GB", setting)
    with pytest.raises(InputError, match="FEATRACE_CACHE_GB"):
        Cache()


@pytest.mark.parametrize("damage", ["substr(value, 1, 200)", "zeroblob(4128)", "NULL", "'text'"])
def test_a_damaged_entry_is_missing_and_costs_no_other(tmp_path, damage):
    cache = Cache(tmp_path / "cache")
    cache.put(entries(range(3)))
    with closing(sqlite3.connect(cache.path)) as database, database:
        database.execute(f"UPDATE entries SET value = {damage} WHERE key = '1'")
    assert list(cache.get(["0", "1", "2"])) == ["0", "2"]
    cache.put(entries([1]))
    assert cache.get(["1"])["1"].tolist() == [1] * 1000


@pytest.mark.parametrize("kept", [0, 50, 9000])
def test_a_damaged_file_is_made_again(tmp_path, kept):
    cache, values = Cache(tmp_path / "cache"), entries(range(20))
    cache.put(values)
    cache.path.write_bytes(cache.path.read_bytes()[:kept] + b"\xff" * 5000)
    assert len(cache.get(list(values))) < 20
    cache.put(values)
    np.testing.assert_equal(cache.get(list(values)), values)


def test_a_cache_that_cannot_be_written_warns_once(tmp_path):
    (tmp_path / "file").touch()
    cache = Cache(tmp_path / "file/cache")
    with pytest.warns(UserWarning, match="FEATRACE_CACHE") as warned:
        cache.put(entries([1]))
        assert cache.get(["1"]) == {}
    assert len(warned) == 1


def test_another_keys_whole_entry_is_noticed(tmp_path):
    cache = Cache(tmp_path / "cache")
    cache.put(entries(range(2)))
    with closing(sqlite3.connect(cache.path)) as database, database:
        database.execute("UPDATE entries SET key = '2' WHERE key = '1'")
    assert list(cache.get(["0", "2"])) == ["0"]


@pytest.mark.parametrize("place", [16, 18, 19, 21, 47, 59, 100])
def test_a_damaged_header_is_mended(tmp_path, place):
    cache, values = Cache(tmp_path / "cache"), entries(range(3))
    cache.put(values)
    content = bytearray(cache.path.read_bytes())
    content[place] = 9
    cache.path.write_bytes(content)
    cache.get(list(values))
    cache.put(values | entries([7]))
    assert len(cache.get([*values, "7"])) == 4
