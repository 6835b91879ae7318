"""A run's folder: who may write to it, and how a set of files appears all at once.

Files are written to `.featrace/staging`, which one rename turns into `.featrace/ready`. They then
move into the folder one by one. Readers look in `ready` first, so a kill at any moment leaves
either the whole old run or the whole new one.
"""

import json
import logging
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from featrace.errors import InputError

SUMMARY = "summary.json"
_PRIVATE = ".featrace"
_CLUTTER = {_PRIVATE, ".DS_Store", "Thumbs.db", "lost+found"}
# On Windows, a file that any program has open cannot be replaced. A reader or a virus scanner soon
# lets go; Excel does not.
_WAITS_SECONDS = (0.05, 0.2, 0.75)

PathLike = str | os.PathLike[str]


class RunFolder:
    """A folder that one writer holds. Refuses at once if writing there could lose anything."""

    def __init__(self, path: PathLike, *, overwrite: bool = False) -> None:
        self.path = Path(path).expanduser()
        _check_writable(self.path, overwrite)
        self._private = self.path / _PRIVATE
        self._said_to_be_open: set[str] = set()
        self._existed = self.path.exists()
        self._private.mkdir(parents=True, exist_ok=True)
        self._lock = _lock(self.path)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another featrace job is writing to {self.path}. Wait, or choose another --out."
            ) from None
        self._finish_commit()

    @property
    def work(self) -> Path:
        """Where a job keeps what lets it resume. It outlives a kill."""
        work = self._private / "work"
        work.mkdir(parents=True, exist_ok=True)
        return work

    def discard_work(self) -> None:
        shutil.rmtree(self._private / "work", ignore_errors=True)

    def commit(self, files: Mapping[str, bytes | Iterable[bytes]]) -> None:
        """Replace the run's files with `files`. Whatever else the user put here stays."""
        self._finish_commit()
        staging = self._private / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        try:
            for name, content in files.items():
                _write_synced(staging / name, content)
        except BaseException:
            shutil.rmtree(staging, ignore_errors=True)
            raise
        staging.rename(self._private / "ready")
        self._finish_commit()

    def release(self) -> None:
        """Let go, and leave no trace if nothing was written."""
        with suppress(OSError):
            (self._private / "work").rmdir()
        self._lock.release()
        with suppress(OSError):
            if {entry.name for entry in self._private.iterdir()} <= {"lock"}:
                shutil.rmtree(self._private)
                if not self._existed:
                    self.path.rmdir()

    def _finish_commit(self) -> None:
        ready = self._private / "ready"
        if (ready / SUMMARY).exists():
            old, new = _listed_files(self.path), _listed_files(ready)
            for name in (old or set()) - (new or set()):
                with suppress(PermissionError):
                    (self.path / name).unlink(missing_ok=True)
            for file in sorted(ready.iterdir(), key=lambda file: file.name == SUMMARY):
                if file.suffix == ".csv":
                    self._place_csv(file)
                else:
                    _replace(file, self.path / file.name)
        shutil.rmtree(ready, ignore_errors=True)

    def _place_csv(self, file: Path) -> None:
        """A CSV file is a copy of a table, so one that is open in Excel must not stop the job."""
        spare = self.path / f"{file.stem}.featrace-new.csv"
        try:
            file.replace(self.path / file.name)
        except PermissionError:
            with suppress(PermissionError):
                file.replace(spare)
            if file.name not in self._said_to_be_open:
                self._said_to_be_open.add(file.name)
                logging.getLogger("featrace").warning(
                    "%s is open in another program and is now out of date. The new table is in %s "
                    "and %s.parquet.",
                    self.path / file.name,
                    spare.name,
                    file.stem,
                )
        else:
            with suppress(PermissionError):
                spare.unlink(missing_ok=True)


@contextmanager
def claim(out: PathLike | None, overwrite: bool) -> Iterator[RunFolder | None]:
    """Hold `out` while a job runs. Without `out` the run stays in memory."""
    if out is None:
        yield None
        return
    folder = RunFolder(out, overwrite=overwrite)
    try:
        yield folder
    finally:
        folder.release()


def read_file(folder: Path, name: str) -> bytes:
    try:
        return (folder / _PRIVATE / "ready" / name).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return (folder / name).read_bytes()


def place_of(folder: Path, name: str) -> Path:
    """Where a file of the newest whole run lies, for one that is too large to read at once."""
    ready = folder / _PRIVATE / "ready" / name
    return ready if ready.exists() else folder / name


def holds_run(folder: Path) -> bool:
    return any(_listed_files(place) is not None for place in (folder, folder / _PRIVATE / "ready"))


def is_unfinished(folder: Path) -> bool:
    """Has a job begun here, which is still running or was interrupted?"""
    return (folder / _PRIVATE).is_dir()


def next_free_folder(stem: Path) -> Path:
    """`stem`, or else `stem-2`, `stem-3`...: the first that is new or holds an interrupted job."""
    for number in count(1):
        path = stem if number == 1 else stem.with_name(f"{stem.name}-{number}")
        with suppress(InputError, Timeout):
            _check_writable(path, overwrite=False)
            if (path / _PRIVATE).exists():
                with _lock(path).acquire(blocking=False):
                    pass
            break
    return path


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        _write_synced(partial, content)
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _replace(source: Path, target: Path) -> None:
    for seconds in _WAITS_SECONDS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    try:
        source.replace(target)
    except PermissionError as error:
        cause = "it is read-only, or open in another program"
        raise PermissionError(error.errno, cause, str(target)) from None


def _lock(path: Path) -> FileLock:
    return FileLock(path / _PRIVATE / "lock", thread_local=False)


def _write_synced(path: Path, content: bytes | Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)
        file.flush()
        os.fsync(file.fileno())


def _listed_files(folder: Path) -> set[str] | None:
    """The files that the run in `folder` owns, or None if there is no run."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        if isinstance(summary["format_version"], int) and "kind" in summary:
            return {name for name in summary.get("files", []) if Path(name).name == name}
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return None


def _check_writable(path: Path, overwrite: bool) -> None:
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"{path} is a file. Give a folder for --out.")
    if holds_run(path):
        if not overwrite:
            raise InputError(
                f"{path} already holds a run. Choose another --out, or pass --overwrite."
            )
    elif {entry.name for entry in path.iterdir()} - _CLUTTER:
        raise InputError(
            f"{path} is not empty and is not a featrace run, so it is left alone. "
            "Choose a new or empty folder for --out."
        )
