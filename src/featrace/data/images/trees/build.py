"""The tree of a folder, of an archive, or of several files."""

import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from featrace.data.fixed_layout import DESCRIPTION
from featrace.data.images.content import Spool
from featrace.data.images.store import check_count
from featrace.data.images.trees.folder import add_folder
from featrace.data.images.trees.tars import tar_members
from featrace.data.images.trees.tree import Tree, base_of, folder_of, is_clutter, shown
from featrace.data.images.trees.zips import zip_members
from featrace.data.source_path import is_archive
from featrace.errors import InputError, nearest_names

# A download of archives or Parquet files may have this many figures for its README.
_FEW_FIGURES = 10
_ARCHIVE_ENDING = re.compile(r"(?i)(\.tar)?\.\w+$")
_SHARD = re.compile(r"(?i)(.*[_\-.]|shard)?\d{2,}\.(tar|tgz|tar\.\w+)")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError, OSError)


def tree_of_folder(folder: Path, spool: Spool, exclude: Sequence[str]) -> Tree:
    """The files of `folder`, less those of any run or fixed dataset that was saved there."""
    tree = Tree(folder, spool)
    add_folder(tree, folder)
    for name in list(tree.others):
        run = folder_of(name)
        is_run = base_of(name) == "summary.json" and f"{run}/report.html" in tree.others
        if run and (is_run or base_of(name) == DESCRIPTION):
            tree.forget(run)
    tree.exclude(exclude)
    return tree


def open_archives(tree: Tree, exclude: Sequence[str]) -> bool:
    """If `tree` has archives in place of images, make each a folder of it, and return True."""
    if not has_only_figures(tree) or not any(map(is_archive, tree.others)):
        return False
    _open_archives(tree)
    tree.exclude(exclude)
    return True


def tree_of_files(paths: Sequence[Path], spool: Spool, exclude: Sequence[str]) -> Tree:
    """The files themselves, named from the folder that holds them all."""
    absolute = [Path(os.path.normpath(path.absolute())) for path in paths]
    root = Path(os.path.commonpath([path.parent for path in absolute]))
    tree = Tree(root, spool)
    for path in absolute:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the one folder that holds all the images.")
        tree.add(shown(path.relative_to(root).as_posix()), os.fspath(path))
    _open_archives(tree)
    tree.exclude(exclude)
    return tree


def tree_of_archive(path: Path, inside: str, spool: Spool, exclude: Sequence[str]) -> Tree:
    """The members of an archive, or those in its folder `inside`."""
    tree = Tree(path / inside, spool)
    _add_archive(tree, path, "")
    if inside:
        if inside not in tree.folders:
            offer = nearest_names(inside, sorted(tree.folders))
            raise InputError(f"{path} holds no folder {inside!r}. {offer}")
        prefix, start = f"{inside}/", len(inside) + 1
        tree.images = {n[start:]: c for n, c in tree.images.items() if n.startswith(prefix)}
        tree.others = {n[start:]: c for n, c in tree.others.items() if n.startswith(prefix)}
        tree.folders = {name[start:] for name in tree.folders if name.startswith(prefix)}
    tree.exclude(exclude)
    return tree


def has_only_figures(tree: Tree) -> bool:
    """True if the loose images are too few to be the data."""
    return len(tree.images) <= _FEW_FIGURES and len(set(map(folder_of, tree.images))) <= 1


def _open_archives(tree: Tree) -> None:
    for name, content in list(tree.others.items()):
        if is_archive(name) and isinstance(content, str):
            del tree.others[name]
            tree.of_archives = True
            folder = _ARCHIVE_ENDING.sub("", name)
            if _SHARD.fullmatch(base_of(name)):
                tree.shards.add(base_of(folder))
            _add_archive(tree, Path(content), f"{folder}/")
            check_count(tree.source, len(tree.images))


def _add_archive(tree: Tree, path: Path, prefix: str) -> None:
    try:
        if path.suffix.lower() == ".zip":
            members = list(zip_members(path))
        else:
            members = list(tar_members(path, tree.spool))
    except PermissionError:
        raise
    except (*_DAMAGE, RecursionError) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{path} is damaged or cut short ({cause}). Fetch it again.") from None
    # In the order of a walk through the unpacked folder: files first, then each subfolder.
    members.sort(key=lambda member: (folder_of(member[0]).split("/"), member[0]))
    for name, content in members:
        if not name or any(map(is_clutter, name.split("/"))):
            continue
        folder = prefix + name
        if content is not None:
            tree.add(prefix + name, content)
            folder = folder_of(folder)
        while folder and folder not in tree.folders:
            tree.folders.add(folder)
            folder = folder_of(folder)
