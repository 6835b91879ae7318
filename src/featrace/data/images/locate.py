"""From what the user pointed at to its splits, before any image is decoded."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.data.fixed_layout import DESCRIPTION
from featrace.data.images.archives import cifar_batches, cifar_files, cifar_stacks, npz_stacks
from featrace.data.images.classes import (
    NO_LABEL,
    NO_LABEL_NOTE,
    class_name,
    marks_no_label,
    name_numbers,
)
from featrace.data.images.content import Spool
from featrace.data.images.from_arrays import Stack, stack_of
from featrace.data.images.layouts.boxes.yolo import SETTINGS_SUFFIXES, read_settings
from featrace.data.images.layouts.catalogue import Catalogue
from featrace.data.images.layouts.decide import decide
from featrace.data.images.layouts.fixed import catalogue_of_fixed
from featrace.data.images.layouts.follow import follow
from featrace.data.images.layouts.frames import LIST_SUFFIXES, TABLE_SUFFIXES, load_frame
from featrace.data.images.layouts.survey import Survey
from featrace.data.images.listing import Listing, divide
from featrace.data.images.reading import Reading
from featrace.data.images.records.arrow import image_files, rows_of_files
from featrace.data.images.records.objects import holds_arrays, is_pair, is_path, rows_of_object
from featrace.data.images.records.pixel_cells import with_images
from featrace.data.images.records.rows import catalogue_rows
from featrace.data.images.trees.build import (
    has_only_figures,
    open_archives,
    tree_of_archive,
    tree_of_files,
    tree_of_folder,
)
from featrace.data.images.trees.tree import Tree, shown
from featrace.data.source_path import check_source, is_archive
from featrace.errors import InputError

Pending = Listing | Stack
_TABLES = (*TABLE_SUFFIXES, *LIST_SUFFIXES)


@dataclass
class Located:
    """The splits of a source, with the wording of `Catalogue` for where they were found."""

    parts: dict[str, Pending]
    labels_from: str
    splits_from: str
    notes: list[str]
    flags: str = ""


def locate(
    source: Any,
    wanted: Sequence[str],
    names: Sequence[object] | None = None,
    reading: Reading | None = None,
    cache: Path | None = None,
) -> Located:
    """The `wanted` splits that `source` has. With no splits, all of it is "train".

    `names` names the labels 0, 1, 2... unless it is itself a list of such numbers.
    """
    classes, reading = names, reading or Reading()
    if names is not None and any(class_name(name).isdecimal() for name in names):
        names = None
    if is_pair(source) and holds_arrays(source[0]):
        _refuse_pattern("Arrays", reading)
        stack = stack_of("The arrays", source[0], source[1], names)
        return Located({"train": stack}, "an array", "", [])
    found = _identify(source, reading, Spool(cache))
    if not isinstance(found, Catalogue):
        _refuse_pattern("Arrays", reading)
        parts = {s: stack for s, stack in found.items() if s in wanted or len(found) == 1}
        if len(found) == 1:
            return Located(dict(parts), "an array", "", [])
        note = f"{Path(source).name} holds splits; read {', '.join(parts)}."
        return Located(dict(parts), "an array", "the names of the arrays", [note])
    trained = (entry.label for entry in found.entries if entry.split in ("train", ""))
    if found.from_table and marks_no_label(trained, classes):
        found.notes.append(NO_LABEL_NOTE)
        for entry in found.entries:
            entry.label = "" if entry.label == NO_LABEL else entry.label
    if not found.folders and (named := name_numbers((e.label for e in found.entries), names)):
        for entry in found.entries:
            entry.label = named.get(entry.label, "")
    listings, notes = divide(found, wanted)
    splits_from = found.splits_from if len(listings) > 1 else ""
    return Located(dict(listings), found.labels_from, splits_from, notes, found.flags)


def _identify(source: Any, reading: Reading, spool: Spool) -> Catalogue | dict[str, Stack]:
    if _is_list_of_paths(source):
        return _of_tree(tree_of_files([Path(p) for p in source], spool, reading.patterns), reading)
    if not is_path(source):
        parts = rows_of_object(source, reading, spool)
        return catalogue_rows(f"The {type(source).__name__}", parts, reading)

    place = check_source(source)
    path, name = place.paths[0], place.paths[0].name.lower()
    if len(place.paths) > 1:
        return _of_tree(tree_of_files(place.paths, spool, reading.patterns), reading)
    if path.is_dir():
        if files := cifar_files(path):
            return cifar_stacks(path, {file.name: os.fspath(file) for file in files})
        tree = tree_of_folder(path, spool, reading.patterns)
        open_archives(tree, reading.patterns)
        return _of_tree(tree, reading)
    if is_archive(name):
        inside = place.inside
        if inside.lower().endswith(_TABLES):
            inside, _, table = inside.rpartition("/")
            reading = replace(reading, labels_from=table)
        return _of_tree(tree_of_archive(path, inside, spool, reading.patterns), reading)
    if name.endswith(".npz"):
        return npz_stacks(path)
    if name.endswith(".bin"):
        return cifar_stacks(path, {path.name: os.fspath(path)})
    alone = Tree(path.parent, spool, others={shown(path.name): os.fspath(path)})
    if embedded := image_files(alone):
        return catalogue_rows(path, rows_of_files(alone, embedded, reading.file_column), reading)
    if name.endswith(SETTINGS_SUFFIXES):
        return _of_settings(path, reading, spool)
    if name.endswith(_TABLES):
        return replace(_of_table(path, reading, spool), source=path)
    unpack = "Unpack it first. " if name.endswith((".7z", ".rar")) else ""
    raise InputError(
        f"{path} is one file, not a set of labelled images. {unpack}Give a folder, a zip or tar "
        "archive, a table of labels, a Parquet file of images, or an .npz file."
    )


def _of_table(path: Path, reading: Reading, spool: Spool) -> Catalogue:
    """The images that a table or a file of COCO boxes names, in and below its folder."""
    tree = tree_of_folder(path.parent, spool, reading.patterns)
    if reading.layout == "boxes":
        tree.others = {shown(path.name): os.fspath(path)}
    else:
        reading = replace(reading, labels_from=path.absolute())
    try:
        return _catalogue(tree, reading)
    except InputError:
        if (
            reading.table
            and (rows := with_images(load_frame(path.name, str(path), spool))) is not None
        ):
            return catalogue_rows(path, rows_of_object(rows, reading, spool), reading)
        # Archives come second, as those in a folder of downloads may be about anything.
        if not open_archives(tree, reading.patterns):
            raise
    return _catalogue(tree, reading)


def _of_tree(tree: Tree, reading: Reading) -> Catalogue | dict[str, Stack]:
    if DESCRIPTION in tree.others and tree.images and not (reading.pattern or reading.labels_from):
        return catalogue_of_fixed(tree)
    if batches := cifar_batches(tree):
        return cifar_stacks(tree.source, batches)
    if has_only_figures(tree) and reading.table is None and (embedded := image_files(tree)):
        parts = rows_of_files(tree, embedded, reading.file_column)
        return catalogue_rows(tree.source, parts, reading)
    return _catalogue(tree, reading)


def _of_settings(path: Path, reading: Reading, spool: Spool) -> Catalogue:
    """The set that a data.yaml describes. Its `path` is often that on another machine."""
    settings = read_settings(path.name, str(path))
    if "names" not in settings:
        raise InputError(f"{path} is no data.yaml of YOLO, as it has no names. Give the folder.")
    root = path.parent / str(settings.get("path") or ".")
    tree = tree_of_folder(root if root.is_dir() else path.parent, spool, reading.patterns)
    tree.others = {
        n: c for n, c in tree.others.items() if not n.lower().endswith(SETTINGS_SUFFIXES)
    }
    tree.others[shown(path.name)] = os.fspath(path)
    has_boxes = any("labels" in name.split("/")[:-1] for name in tree.others)
    return _catalogue(tree, replace(reading, labels_from="boxes") if has_boxes else reading)


def _catalogue(tree: Tree, reading: Reading) -> Catalogue:
    survey = Survey(tree, reading)
    return follow(survey, decide(survey))


def _refuse_pattern(what: str, reading: Reading) -> None:
    if reading.pattern is not None:
        raise InputError(f"{what} have no paths for --pattern to describe. Leave it out.")


def _is_list_of_paths(source: Any) -> bool:
    if not isinstance(source, list | tuple | pd.Series | np.ndarray):
        return False
    return len(source) > 0 and all(map(is_path, source))
