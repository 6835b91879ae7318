"""Arrays kept between runs, in one SQLite file that any number of processes may share."""

import io
import math
import os
import sqlite3
import time
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from featrace.arrays import Array
from featrace.data.download import cache_folder
from featrace.errors import InputError

LIMIT_VARIABLE = "FEATRACE_CACHE_GB"
_DEFAULT_GIGABYTES = 5.0
_WAIT_SECONDS = 60
_SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, used REAL, crc INTEGER, value BLOB);
    CREATE INDEX IF NOT EXISTS by_use ON entries (used);
"""
# A full cache drops this share of its entries at a time, the least recently used first.
_DROPPED_SHARE = 0.1
_NOT_THE_FILES_FAULT = ("BUSY", "LOCKED", "CANTOPEN", "PERM", "FULL", "IOERR", "NOMEM", "READONLY")


class Cache:
    """Whatever goes wrong with the file costs only time: the arrays are computed again."""

    def __init__(self, path: Path | None = None, most_bytes: float | None = None) -> None:
        self.path = path or cache_folder() / "embeddings.sqlite"
        self._most_bytes = _limit() if most_bytes is None else most_bytes
        self._warned = False

    def get(self, keys: Sequence[str]) -> dict[str, Array]:
        """The entries among `keys` that are there and whole."""
        found = {}
        with self._recovering(), self._transaction() as database:
            for key in keys:
                query = database.execute("SELECT crc, value FROM entries WHERE key = ?", (key,))
                crc, value = query.fetchone() or (None, None)
                if isinstance(value, bytes) and _checksum(key, value) == crc:
                    found[key] = np.load(io.BytesIO(value), allow_pickle=False)
            now = time.time()
            database.executemany(
                "UPDATE entries SET used = ? WHERE key = ?", ((now, key) for key in found)
            )
        return found

    def put(self, entries: Mapping[str, Array]) -> None:
        values = {key: _as_bytes(array) for key, array in entries.items()}
        rows = [(key, time.time(), _checksum(key, value), value) for key, value in values.items()]
        with self._recovering(), self._transaction() as database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
            self._trim(database)

    def _trim(self, database: sqlite3.Connection) -> None:
        while _bytes_in_use(database) > self._most_bytes:
            (count,) = database.execute("SELECT COUNT(*) FROM entries").fetchone()
            if not count:
                return
            database.execute(
                "DELETE FROM entries WHERE rowid IN "
                "(SELECT rowid FROM entries ORDER BY used LIMIT ?)",
                (math.ceil(_DROPPED_SHARE * count),),
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=_WAIT_SECONDS)) as database, database:
            database.executescript(_SCHEMA)
            yield database

    @contextmanager
    def _recovering(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            # SQLite takes a file whose header is damaged for one that it may not write.
            is_writable = os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)
            if _is_damage(error) or (is_writable and "readonly" in str(error)):
                # The file holds nothing that cannot be made again.
                with suppress(OSError):
                    self.path.unlink()
            elif not self._warned:
                self._warned = True
                warnings.warn(
                    f"The cache {self.path} cannot be used ({error}), so embeddings are not kept. "
                    "Set FEATRACE_CACHE to a folder that can be written.",
                    stacklevel=2,
                )


def _is_damage(error: Exception) -> bool:
    """False where the fault is the disk's, a lock's or a permission's."""
    name = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
    return not isinstance(error, OSError) and not name.startswith(_NOT_THE_FILES_FAULT)


def _checksum(key: str, value: bytes) -> int:
    """It covers the key, since a damaged index can lead to another key's whole entry."""
    return zlib.crc32(value, zlib.crc32(key.encode()))


def _as_bytes(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _bytes_in_use(database: sqlite3.Connection) -> int:
    pages, free, page_size = (
        int(database.execute(f"PRAGMA {name}").fetchone()[0])
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * page_size


def _limit() -> float:
    setting = os.environ.get(LIMIT_VARIABLE) or _DEFAULT_GIGABYTES
    with suppress(ValueError):
        if float(setting) >= 0:
            return 1e9 * float(setting)
    raise InputError(
        f"{LIMIT_VARIABLE} is {setting!r}. Set it to a number of gigabytes, such as 5."
    )
