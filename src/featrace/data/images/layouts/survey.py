"""All that a tree offers for labels and splits, gathered before any of it is chosen."""

import os
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from featrace.data.file_names import match_files
from featrace.data.images.layouts.boxes import Boxes, find_boxes
from featrace.data.images.layouts.class_folders import ClassFolders, find_class_folders
from featrace.data.images.layouts.companions import find_companions
from featrace.data.images.layouts.frames import Frame, load_frame
from featrace.data.images.layouts.matching import Matcher
from featrace.data.images.layouts.places import Places, find_places
from featrace.data.images.layouts.sheets import (
    Sheet,
    is_placeholder,
    read_sheet,
    read_sidecars,
    table_names,
)
from featrace.data.images.reading import LAYOUTS, Reading
from featrace.data.images.splits import split_of_file
from featrace.data.images.trees.tree import Tree, base_of, folder_of, shown
from featrace.data.wording import listed
from featrace.errors import InputError, nearest_names

_OUTSIDE = re.compile(r"\.\.|[/\\]|[A-Za-z]:")


@dataclass
class Survey:
    """`images` are the tree's, less their `companions`.

    named: the table that the user pointed at, which is also among `sheets`.
    unread: the tables that could not be matched to the images, each with the reason.
    used: the files of the tree that were read for something.
    """

    tree: Tree
    reading: Reading
    images: list[str]
    companions: set[str]
    places: Places
    folders: ClassFolders
    matcher: Matcher
    named: Sheet | None = None
    sheets: list[Sheet] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def boxes(self) -> Boxes | None:
        return find_boxes(self.tree, self.matcher)

    @cached_property
    def folder_labels(self) -> dict[str, str]:
        by_folder = self.folders.by_folder
        return {name: by_folder[f] for name in self.images if (f := folder_of(name)) in by_folder}


def survey_tree(tree: Tree, reading: Reading) -> Survey:
    named = None if reading.table is None else _load_named(tree, reading.table)
    companions, notes = find_companions(tree.images)
    images = [name for name in tree.images if name not in companions]
    places = find_places(tree, images, [*tree.images, *tree.others])
    folders = find_class_folders(places, tree.shards, reading.layout)
    survey = Survey(tree, reading, images, companions, places, folders, Matcher(images, places))
    survey.notes = notes
    if named is not None:
        _add_named(survey, named)
        return survey
    for name in table_names(tree, survey.matcher):
        _add_table(survey, name, reading)
    # In class folders, a JSON file beside an image is seldom about its class.
    in_classes = len(folders.classes) > 1 and not folders.doubt and not tree.of_archives
    extensions = (".cls",) if in_classes and not reading.label_column else (".json", ".cls")
    sidecars, files = read_sidecars(tree, survey.matcher, reading, extensions)
    if sidecars is not None:
        survey.sheets.append(sidecars)
        survey.used |= files
    return survey


def _load_named(tree: Tree, path: str) -> Frame:
    """The user's table, from within the tree or from anywhere on disk."""
    name, on_disk = path.replace("\\", "/"), Path(path).expanduser()
    if name in tree.others:
        frame = load_frame(name, tree.others[name], tree.spool)
    elif on_disk.is_file():
        inside = [n for n, c in tree.others.items() if c == str(on_disk.absolute())]
        frame = load_frame([*inside, shown(on_disk.name)][0], str(on_disk), tree.spool)
    else:
        offer = nearest_names(name, [*LAYOUTS, *tree.others])
        raise InputError(f"--labels-from: there is no table {path!r}. {offer}")
    if tree.source.is_dir():
        _add_outside_files(tree, frame)
    return frame


def _add_outside_files(tree: Tree, frame: Frame) -> None:
    """A table may name images that lie outside its folder."""
    root = tree.source.absolute()
    for column in frame.text.columns:
        for written in frame.text[column].unique():
            if not _OUTSIDE.match(written):
                continue
            path = root / written
            if not Path(os.path.normpath(path)).is_relative_to(root) and os.path.isfile(path):  # noqa: PTH113 (never raises)
                tree.images[written] = str(path)


def _add_named(survey: Survey, frame: Frame) -> None:
    file_column = survey.matcher.file_column(frame, survey.reading.file_column)
    survey.named = read_sheet(frame, file_column, survey.matcher, survey.reading, set())
    if survey.named is None:
        first_row = frame.text.head(1).to_numpy().ravel().tolist()
        raise InputError(
            f"{frame.name} labels no image in {survey.tree.source}: its first row has "
            f"{listed(first_row)}. Give paths relative to that folder, or give the images' "
            "folder and name the table with --labels-from."
        )
    _settle_absent(survey, survey.named)
    survey.sheets.append(survey.named)
    survey.used.add(frame.name)
    if split_of_file(frame.name):
        return
    # A table that only divides the images may lie beside the one that labels them.
    plain = replace(survey.reading, label_column=None, file_column=None)
    for name in table_names(survey.tree, survey.matcher):
        dividing = any(word in base_of(name).lower() for word in ("split", "partition"))
        beside = folder_of(name) == folder_of(frame.name) and name != frame.name
        if beside and (dividing or split_of_file(name)):
            _add_table(survey, name, plain)


def _add_table(survey: Survey, name: str, reading: Reading) -> None:
    if is_placeholder(name):
        survey.unread[name] = f"{name} holds placeholders for a competition's answers."
        return
    try:
        frame = load_frame(name, survey.tree.others[name], survey.tree.spool)
        file_column = survey.matcher.file_column(frame, reading.file_column)
    except InputError as error:
        survey.unread[name] = str(error)
        return
    sheet = read_sheet(frame, file_column, survey.matcher, reading, survey.folders.classes)
    if sheet is None:
        survey.unread[name] = f"{name} names none of the images, or none without doubt."
    else:
        _settle_absent(survey, sheet)
        survey.sheets.append(sheet)


def _settle_absent(survey: Survey, sheet: Sheet) -> None:
    """A row of an excluded image is not missing, and a file with its own row is no companion."""
    aside = [*sorted(survey.companions), *survey.tree.excluded]
    if not sheet.absent or not aside:
        return
    matches = dict(zip(sheet.absent, match_files(sheet.absent, aside), strict=True))
    sheet.absent = [name for name in sheet.absent if matches[name] is None]
    for row, written in enumerate(sheet.frame.text[sheet.file_column]):
        index = matches.get(written)
        if index is not None and aside[index] in survey.companions:
            sheet.images[row] = aside[index]
