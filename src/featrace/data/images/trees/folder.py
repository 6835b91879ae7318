"""The files under a folder on disk."""

import os
from pathlib import Path
from typing import NamedTuple

from featrace.data.images.splits import split_named
from featrace.data.images.store import check_count
from featrace.data.images.trees.tree import Tree, is_clutter, shown
from featrace.data.imageset import Skipped


class _Pending(NamedTuple):
    """A folder to list. `entered` holds the places that are read anyway."""

    path: str
    prefix: str
    entered: list[Path]
    in_split: bool


def add_folder(tree: Tree, folder: Path) -> None:
    """Add every file in sorted order. Links are followed, but never into what is read anyway."""
    pending = [_Pending(os.fspath(folder.absolute()), "", [folder.resolve()], False)]
    while pending:
        here = pending.pop()
        try:
            with os.scandir(here.path) as entries:
                visible = sorted((e for e in entries if not is_clutter(e.name)), key=_name)
        except OSError as error:
            tree.skipped.append(Skipped(here.prefix or ".", error.strerror or str(error)))
            continue
        below = []
        for entry in visible:
            name = here.prefix + shown(entry.name)
            if not _is_dir(entry):
                _add_file(tree, entry, name)
            elif (inner := _enter(entry, name, here)) is None:
                tree.skipped.append(Skipped(name, "a link that leads back into the images"))
            else:
                tree.folders.add(name)
                below.append(inner)
        pending += reversed(below)
        check_count(folder, len(tree.images))


def _add_file(tree: Tree, entry: os.DirEntry[str], name: str) -> None:
    if not entry.is_symlink():
        readable, reason = entry.is_file(), "not a regular file"
    else:
        readable, reason = Path(entry.path).is_file(), "a broken link"
    if readable:
        tree.add(name, entry.path)
    else:
        tree.skipped.append(Skipped(name, reason))


def _enter(entry: os.DirEntry[str], name: str, parent: _Pending) -> _Pending | None:
    if not parent.in_split and split_named(entry.name):
        # A split may be made of links into a common store, so each keeps its own account.
        target = Path(entry.path).resolve()
        if not Path(parent.path).resolve().is_relative_to(target):
            return _Pending(entry.path, f"{name}/", [target], True)
    if entry.is_symlink():
        target = Path(entry.path).resolve()
        if any(target.is_relative_to(p) or p.is_relative_to(target) for p in parent.entered):
            return None
        parent.entered.append(target)
    return _Pending(entry.path, f"{name}/", parent.entered, parent.in_split)


def _is_dir(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _name(entry: os.DirEntry[str]) -> str:
    return entry.name
