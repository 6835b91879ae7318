"""All that a tree offers for labels and splits, gathered before any of it is chosen."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from featrace.data.file_names import match_files
from featrace.data.images.content import Content
from featrace.data.images.layouts.boxes import Boxes, find_boxes
from featrace.data.images.layouts.companions import find_companions
from featrace.data.images.layouts.frames import Frame, load_frame
from featrace.data.images.layouts.matching import Matcher
from featrace.data.images.layouts.paths import anchored, cut_short, read_paths
from featrace.data.images.layouts.pattern import fields_of
from featrace.data.images.layouts.places import find_places
from featrace.data.images.layouts.propose import Proposal
from featrace.data.images.layouts.sheets import (
    Sheet,
    read_sheet,
    read_sidecars,
    speaks_of_labels,
    table_names,
)
from featrace.data.images.reading import LAYOUTS, Reading
from featrace.data.images.splits import split_of_file
from featrace.data.images.trees.tree import Tree, base_of, extension_of, folder_of, shown
from featrace.data.source_path import is_archive
from featrace.data.wording import counted, listed
from featrace.errors import InputError, nearest_names

_OUTSIDE = re.compile(r"\.\.|[/\\]|[A-Za-z]:")
_PLACEHOLDERS = re.compile(r"(?i)submission|sample.?submit|submit.?(example|sample)")
_MOST_REASONS = 3
_MOST_SPELT_OUT = 8
_MOST_NAMED = 100


class Survey:
    """`images` are the tree's, less their `companions`.

    pattern, paths: the user's pattern, or else the one that gives the splits alone.
    named: the table that the user pointed at, which is also among `sheets`.
    unread: the tables that could not be matched to the images, each with the reason.
    used: the files of the tree that were read for something.
    """

    def __init__(self, tree: Tree, reading: Reading) -> None:
        self.tree, self.reading = tree, reading
        self.named: Sheet | None = None
        self.sheets: list[Sheet] = []
        self.unread: dict[str, str] = {}
        self.used: set[str] = set()
        table = None if reading.table is None else _find_named(tree, reading.table)
        if table is not None and tree.source.is_dir():
            _add_outside_files(tree, load_frame(*table, tree.spool))
        if not tree.images:
            raise InputError(f"{tree.source} has no images.{_instead_of_images(tree)}")
        self.companions, self.notes = find_companions(tree.images)
        self.images = [name for name in tree.images if name not in self.companions]
        if reading.pattern is None:
            self.pattern = self.proposal.without_labels
        else:
            self.pattern = anchored(reading.pattern, list(tree.images), tree.source)
            if not len(fields_of(self.pattern, self.images)):
                self.companions, self.images = set(), list(tree.images)
            self.notes += cut_short(self.pattern, self.images)
        self.paths = read_paths(self.pattern, self.images, reading.split_column)
        self.matcher = Matcher(self.images, self.paths.splits)
        if table is None:
            self._add_tables(table_names(tree, self.matcher), reading)
            self._add_sidecars()
        else:
            self._add_named(self._load(*table))

    @cached_property
    def proposal(self) -> Proposal:
        return Proposal(find_places(self.tree, self.images), self.tree.shards)

    @cached_property
    def boxes(self) -> Boxes | None:
        return find_boxes(self.tree, self.matcher)

    @property
    def labelling(self) -> list[Sheet]:
        """The tables that have labels. One whose column is a guess yields to a certain one."""
        covered = {image for s in self.sheets if s.is_certain for image in s.images if image}
        return [
            s for s in self.sheets if s.is_certain or (s.labels and covered.isdisjoint(s.images))
        ]

    def unread_notes(self) -> list[str]:
        """Name each file that may hold labels or splits, and was not understood."""
        unread = {name: why for name, why in self.unread.items() if name not in self.used}
        notes = [f"Passed over a table: {why}" for why in list(unread.values())[:_MOST_REASONS]]
        others = [name for name in self._others() if speaks_of_labels(name, self.matcher)]
        if more := [*list(unread)[_MOST_REASONS:], *others]:
            notes.append(
                f"Passed over {_all_of(more)}. Any labels or splits there were not "
                "read: save them as a table with the columns file, label and split."
            )
        return notes

    def unused_notes(self, used: Sequence[Sheet]) -> list[str]:
        notes = list(self.notes)
        passed = [s for s in self.sheets if s not in used and not s.of_sidecars]
        if names := [s.name for s in passed if s.name not in self.used or not s.of_folders]:
            notes.append(
                f"Passed over {_all_of(names)}. To take the labels from a table, use "
                "--labels-from with its path. For its other columns, use --metadata."
            )
        others = [name for name in self._others() if not speaks_of_labels(name, self.matcher)]
        if archives := [name for name in others if is_archive(name)]:
            notes.append(f"The archives {listed(archives)} were not opened.")
        # What lies beside the class folders, such as a README, is not worth a note.
        inner = (name for name in others if "/" in name and not is_archive(name))
        if kinds := Counter(extension_of(name) or base_of(name) for name in inner):
            count = counted(kinds.total(), "file")
            notes.append(f"Ignored {count} of other kinds: {listed(sorted(kinds))}.")
        return notes + self.unread_notes()

    def _others(self) -> list[str]:
        accounted = self.used | self.unread.keys() | {sheet.name for sheet in self.sheets}
        return [name for name in self.tree.others if name not in accounted]

    def _load(self, name: str, content: Content) -> Frame:
        return load_frame(name, content, self.tree.spool, self.matcher.likeness)

    def _add_named(self, frame: Frame) -> None:
        self.used.add(frame.name)
        beside = [
            name
            for name in table_names(self.tree, self.matcher)
            if folder_of(name) == folder_of(frame.name) and name != frame.name
        ]
        self.named = self._sheet(frame, self.reading)
        plain = replace(self.reading, label_column=None, file_column=None)
        if self.named is None:
            # Its rows may go by numbers that another table gives to the files.
            self._add_tables(beside, plain)
            self.named = self._sheet(frame, self.reading)
        elif not split_of_file(frame.name):
            self.sheets.append(self.named)
            self._add_tables(beside, plain)
        if self.named is None:
            first_row = (cell[:60] for cell in frame.text.head(1).to_numpy().ravel())
            raise InputError(
                f"{frame.name} labels no image in {self.tree.source}: its first row has "
                f"{listed(first_row)}. Give paths relative to that folder, or give the images' "
                "folder and name the table with --labels-from."
            )
        # Of the tables beside it, only those that are named for splits have a say.
        dividing = re.compile(r"(?i)split|partition").search
        others = [s for s in self.sheets if s.split_by_name or dividing(base_of(s.name))]
        self.sheets = list(dict.fromkeys([self.named, *others]))

    def _add_tables(self, names: Sequence[str], reading: Reading) -> None:
        frames = []
        for name in names:
            try:
                if _PLACEHOLDERS.search(base_of(name)):
                    raise InputError(f"{name} holds placeholders for a competition's answers.")
                frame = self._load(name, self.tree.others[name])
                frames.append((self.matcher.file_column(frame, reading.file_column), frame))
            except InputError as error:
                self._pass_over(name, str(error))
        # Those that name files come first, as the others may go by their ids.
        for _, frame in sorted(frames, key=lambda pair: pair[0] is None):
            if sheet := self._sheet(frame, reading):
                self.sheets.append(sheet)
            else:
                self._pass_over(frame.name, f"{frame.name} names no image, or none without doubt.")

    def _pass_over(self, name: str, reason: str) -> None:
        if speaks_of_labels(name, self.matcher):
            self.unread[name] = reason

    def _sheet(self, frame: Frame, reading: Reading) -> Sheet | None:
        classes = set(self.proposal.candidates[0].classes)
        sheet = read_sheet(frame, self.matcher, reading, classes, self.sheets)
        aside = [*sorted(self.companions), *self.tree.excluded]
        if sheet is None or not sheet.absent or not aside:
            return sheet
        # A row of an excluded image is not missing, and a file with its own row is no companion.
        matches = dict(zip(sheet.absent, match_files(sheet.absent, aside), strict=True))
        sheet.absent = [name for name in sheet.absent if matches[name] is None]
        for row, written in enumerate(sheet.frame.text[sheet.file_column]):
            index = matches.get(written)
            if index is not None and aside[index] in self.companions:
                sheet.images[row] = aside[index]
        return sheet

    def _add_sidecars(self) -> None:
        allowed, doubt = self.proposal.verdict
        in_classes = not doubt and len(allowed[0].classes) > 1 and not self.tree.of_archives
        # In class folders, a JSON file beside an image is seldom about its class.
        with_json = not in_classes or self.reading.label_column
        extensions = (".json", ".cls") if with_json else (".cls",)
        sidecars, files = read_sidecars(self.tree, self.matcher, self.reading, extensions)
        if sidecars is not None:
            self.sheets.append(sidecars)
            self.used |= files


def _all_of(names: Sequence[str]) -> str:
    """Many numbered files are named together, as fold*.txt."""
    if len(names) > _MOST_SPELT_OUT:
        names = list(dict.fromkeys(re.sub(r"\d+", "*", name) for name in names))
    return listed(names, _MOST_NAMED)


def _find_named(tree: Tree, path: str) -> tuple[str, Content]:
    """The user's table, from within the tree or from anywhere on disk."""
    name, on_disk = path.replace("\\", "/"), Path(path).expanduser()
    if name in tree.others:
        return name, tree.others[name]
    if not on_disk.is_file():
        offer = nearest_names(name, [*LAYOUTS, *tree.others])
        raise InputError(f"--labels-from: there is no table {path!r}. {offer}")
    inside = [n for n, c in tree.others.items() if c == str(on_disk.absolute())]
    return [*inside, shown(on_disk.name)][0], str(on_disk)


def _add_outside_files(tree: Tree, frame: Frame) -> None:
    """A table may name images that lie outside its folder."""
    root = tree.source.absolute()
    for column in frame.text.columns:
        for written in filter(_OUTSIDE.match, frame.text[column].unique()):
            path = root / written
            if not Path(os.path.normpath(path)).is_relative_to(root) and os.path.isfile(path):  # noqa: PTH113 (never raises)
                tree.images[written] = str(path)


def _instead_of_images(tree: Tree) -> str:
    if tree.excluded:
        return " --exclude leaves out all of them."
    if packed := [n for n in tree.others if is_archive(n) or n.endswith((".7z", ".rar"))]:
        return f" Unpack {listed(packed, 2)} first."
    return f" It holds {listed(tree.others, 3)}." if tree.others else ""
