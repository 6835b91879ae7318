"""Where a fixed dataset may go, and how it appears there all at once.

It is written to a hidden folder beside its place, and one rename puts it there. What a kill leaves
in the hidden folder is removed by the next fix to that place.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from featrace.data.fixed_layout import (
    CHANGES,
    DESCRIPTION,
    EMBEDDINGS,
    METADATA,
    SAMPLES,
    read_description,
)
from featrace.data.images.classes import class_name
from featrace.data.wording import listed
from featrace.errors import InputError

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


def check_apart(out: Path, sources: Iterable[Path]) -> None:
    """Both are resolved."""
    for source in sources:
        if out.is_relative_to(source):
            raise InputError(
                f"{out} lies in {source}, which holds the audited data and is never changed. "
                "Choose an --out elsewhere."
            )
        if source.is_relative_to(out):
            raise InputError(f"{out} holds the audited data, {source}. Choose another --out.")


@contextmanager
def staged(out: Path, overwrite: bool) -> Iterator[Path]:
    """An empty folder, which becomes `out` if the block ends well. Its parent is for scratch."""
    _check_free(out, overwrite)
    private = out.with_name(f".{out.name}.featrace-partial")
    new, old, lock = private / "new", private / "old", FileLock(private / "lock")
    private.mkdir(parents=True, exist_ok=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another fix is writing to {out}. Wait, or choose another --out."
        ) from None
    try:
        _put_back(old, out)
        shutil.rmtree(old, ignore_errors=True)
        shutil.rmtree(new, ignore_errors=True)
        _check_free(out, overwrite)
        new.mkdir()
        yield new
        # Copying takes long, and something may have been saved there meanwhile.
        _check_free(out, overwrite)
        if out.exists():
            out.rename(old)
        new.rename(out)
    finally:
        _put_back(old, out)
        # Without its description, what a kill leaves of it cannot pass for a whole dataset.
        for folder in (new, old):
            (folder / DESCRIPTION).unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            (private / "lock").unlink(missing_ok=True)
            private.rmdir()


def _put_back(old: Path, out: Path) -> None:
    """A fix that ended between its two renames has set the earlier dataset aside."""
    if (old / DESCRIPTION).exists() and not out.exists():
        old.rename(out)


def _check_free(out: Path, overwrite: bool) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder for --out.")
    if os.path.ismount(out) or Path.cwd().resolve().is_relative_to(out):
        raise InputError(
            f"{out} is a mount point or holds the working folder, so it cannot be replaced in one "
            f"step. Give a new folder for --out, such as {out / 'fixed'}."
        )
    if not {entry.name for entry in out.iterdir()} - _LITTER:
        return
    if (description := read_description(out)) is None:
        raise InputError(
            f"{out} is not empty, so it is left alone. Choose a new or empty folder for --out."
        )
    if not overwrite:
        raise InputError(
            f"{out} already holds a fixed dataset. Choose another --out, or pass --overwrite."
        )
    own = {DESCRIPTION, SAMPLES, CHANGES, METADATA, EMBEDDINGS, description.table}
    with suppress(OSError, ValueError):
        own.update(pd.read_csv(out / SAMPLES, usecols=["file"], dtype=str)["file"])
    present = (path for path in out.rglob("*") if path.is_symlink() or not path.is_dir())
    names = (class_name(p.relative_to(out).as_posix()) for p in present if p.name not in _LITTER)
    if others := sorted(name for name in names if name not in own):
        raise InputError(
            f"{out} also holds {listed(others, 3)}, which fix did not write, so it is left alone. "
            "Move that away, or choose another --out."
        )
