"""From what the user pointed at to its splits, before any image is decoded."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from featrace.data.images.archives import cifar_files, cifar_stacks, npz_stacks
from featrace.data.images.classes import class_name
from featrace.data.images.from_arrays import Stack, stack_of
from featrace.data.images.label_files import TABLE_SUFFIXES
from featrace.data.images.listing import (
    Listing,
    Unlabelled,
    list_folder,
    list_table,
    split_by_column,
)
from featrace.data.images.splits import find_splits, split_named
from featrace.data.images.walk import shown, subfolders
from featrace.data.wording import listed
from featrace.errors import InputError, nearest_names

Pending = Listing | Stack
_LAYOUTS = (
    "Give a folder with one subfolder for each class, a CSV with the columns file and label, "
    "an .npz file, or the CIFAR-10 binary files."
)


def locate(
    source: Any, wanted: Sequence[str], names: Sequence[object] | None
) -> tuple[dict[str, Pending], list[str]]:
    """The `wanted` splits that `source` has, and notes. With no splits, all of it is "train"."""
    if isinstance(source, tuple | list) and len(source) == 2:
        return {"train": stack_of("The arrays", source[0], source[1], _naming(names))}, []
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"Images cannot be read from a {type(source).__name__}. "
            "Give a path, or a pair (images, labels)."
        )
    path = Path(source).expanduser()
    if not path.exists():
        near = [folder.name for folder in subfolders(path.parent)] if path.parent.is_dir() else []
        offer = nearest_names(path.name, near)
        offer = offer if offer.startswith("Did") else "Check the path."
        raise InputError(f"{path}: there is no such folder or file. {offer}")
    name = path.name.lower()
    if path.is_dir() and not cifar_files(path):
        return _in_folder(path, wanted)
    if path.is_dir() or name.endswith((".bin", ".tar", ".tgz", ".tar.gz", ".tar.xz")):
        stacks = cifar_stacks(path)
    elif name.endswith(".npz"):
        stacks = npz_stacks(path)
    elif name.endswith((*TABLE_SUFFIXES, ".txt")):
        parts = split_by_column(list_table(path))
        return {s: part for s, part in parts.items() if s in wanted or len(parts) == 1}, []
    else:
        unpack = "Unpack it first. " if name.endswith((".zip", ".7z", ".rar")) else ""
        raise InputError(f"{path} is one file, not a set of labelled images. {unpack}{_LAYOUTS}")
    found = {split: stack for split, stack in stacks.items() if split in wanted or len(stacks) == 1}
    notes = [f"{path.name} holds splits; read {', '.join(found)}."] if len(stacks) > 1 else []
    return dict(found), notes


def _naming(names: Sequence[object] | None) -> Sequence[object] | None:
    """`classes` names the labels 0, 1, 2... unless it is itself a list of such numbers."""
    return None if names is None or any(class_name(n).isdecimal() for n in names) else names


def _in_folder(root: Path, wanted: Sequence[str]) -> tuple[dict[str, Pending], list[str]]:
    splits = find_splits(root)
    if not splits:
        folders = [folder.name for folder in subfolders(root)]
        if folders and all(name.lower() in ("test", "val", "validation") for name in folders):
            raise InputError(f"{root} has {listed(folders)} but no train/. Give one of them.")
        return {"train": list_folder(root, root)}, []
    parts: dict[str, Pending] = {}
    roles, notes = [], []
    for split in wanted:
        if split not in splits:
            continue
        name = shown(splits[split].relative_to(root).as_posix())
        try:
            parts[split] = list_folder(
                splits[split], root, parts["train"].files if "train" in parts else ()
            )
            roles.append(f"{name}/ as the {split.replace('train', 'training')} set")
        except Unlabelled:
            if split == "train":
                raise
            notes.append(f"{name}/ was left out, as it has no labelled images.")
    siblings = subfolders(splits["train"].parent)
    if others := [shown(folder.name) for folder in siblings if folder not in splits.values()]:
        extra = "a second folder for a split" if any(map(split_named, others)) else "not a split"
        notes.append(f"Left out {listed(others)} ({extra}).")
    return parts, [f"The folder holds splits, not classes: read {', '.join(roles)}.", *notes]
