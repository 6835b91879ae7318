"""The tables of a source, each matched to the images that its rows name."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from featrace.data.images.content import read_content
from featrace.data.images.layouts.frames import LIST_SUFFIXES, TABLE_SUFFIXES, Frame, frame_of
from featrace.data.images.layouts.label_column import Labels, could_label, find_labels
from featrace.data.images.layouts.matching import Matcher
from featrace.data.images.layouts.split_column import SplitColumn, find_split_column
from featrace.data.images.reading import NO_SPLITS, Reading
from featrace.data.images.splits import gives_every_split, split_of_file
from featrace.data.images.trees.tree import Tree, base_of, extension_of, folder_of, stem_of
from featrace.data.source_path import is_archive
from featrace.errors import InputError

_SIDECARS = "the file beside each image"
_ABOUT_LABELS = re.compile(r"(?i)label|class|split|partition|fold|list|attr|annot|truth|\bgt|setid")
_DATA_SUFFIXES = (*TABLE_SUFFIXES, ".xls", ".json", ".xml", ".mat", ".npy", ".npz", ".pkl", ".h5")
_PROSE = re.compile(r"(?i)(readme|licen[sc]e|requirements|citation).*|.*\.(md|py|ipynb|sh|cache)")
_CLASS_LIST = re.compile(r"(?i)class|categor|synset|wnid")
# What a model made of a split is no list of that split.
_OUTPUTS = re.compile(r"(?i)pred|result|error|output|score")
_CHANCE_NAMESAKES = 2


@dataclass(eq=False)
class Sheet:
    """A table whose row i names `images[i]`, or no image that is there.

    problem: why `labels` is None, with the way out.
    of_folders: its rows named folders, and were repeated for each image in them.
    """

    frame: Frame
    file_column: str
    images: list[str | None]
    split_column: SplitColumn | None
    labels: Labels | None = None
    problem: str = ""
    split_by_name: str = ""
    absent: list[str] = field(default_factory=list)
    of_folders: bool = False

    @property
    def name(self) -> str:
        return self.frame.name

    @property
    def first(self) -> str:
        return next(filter(None, self.images))

    @property
    def of_sidecars(self) -> bool:
        return self.name == _SIDECARS

    @property
    def taken(self) -> list[str]:
        """The columns that are neither labels nor metadata."""
        return [self.file_column, *([self.split_column.name] if self.split_column else [])]

    @property
    def is_certain(self) -> bool:
        return self.labels is not None and self.labels.certain

    @property
    def is_headless(self) -> bool:
        return all(name.isdecimal() for name in self.frame.text.columns.difference(self.taken))

    @property
    def is_list(self) -> bool:
        """True if it names images, but has no column that could be a label."""
        if self.is_headless:
            return self.labels is None and not self.class_like
        return not any(map(could_label, self.frame.text.columns.difference(self.taken)))

    @cached_property
    def class_like(self) -> list[str]:
        """The columns in which values repeat, as classes do."""
        table = self.frame.text.drop(columns=self.taken)
        varied = [name for name in table if 1 < table[name].nunique() <= len(table) / 2]
        return list(filter(could_label, varied))

    @property
    def label_columns(self) -> list[list[str]]:
        """What claims to be labels: a column that is called so, or any in a bare list."""
        if self.labels and self.labels.certain:
            return [self.labels.values]
        return [self.frame.text[name].tolist() for name in self.class_like if self.is_headless]


def table_names(tree: Tree, matcher: Matcher) -> list[str]:
    """The files that could be tables about many images."""
    beside_images = set(map(folder_of, tree.images)) - {""}
    names = [
        name
        for name in tree.others
        if name.lower().endswith(TABLE_SUFFIXES)
        or (name.lower().endswith(LIST_SUFFIXES) and not _PROSE.fullmatch(base_of(name)))
        if folder_of(name) not in beside_images or _is_named_for_labels(name)
    ]
    # Where files have the images' names as a rule, each is about one image alone.
    namesakes = {name for name in names if matcher.has_namesake(name)}
    if len(namesakes) <= _CHANCE_NAMESAKES:
        namesakes = {name for name in namesakes if not name.lower().endswith(TABLE_SUFFIXES)}
    return [name for name in names if name not in namesakes]


def speaks_of_labels(name: str, matcher: Matcher) -> bool:
    """True for a file that may hold the labels or the splits of many images."""
    if _PROSE.fullmatch(base_of(name)) or is_archive(name):
        return False
    is_data = name.lower().endswith(_DATA_SUFFIXES) or _is_named_for_labels(name)
    return is_data and not matcher.has_namesake(name)


def read_sheet(
    frame: Frame, matcher: Matcher, reading: Reading, classes: set[str], others: Sequence[Sheet]
) -> Sheet | None:
    """Match `frame` to the images: by their names, the ids of `others`, or their folders."""
    if frame.text.empty:
        return None
    if any(map(matcher.is_named_by, frame.text.columns)):
        frame = frame.without_header()
    key = matcher.file_column(frame, reading.file_column)
    written, of_folders = [] if key is None else frame.text[key].tolist(), False
    if key is not None and _only_counts(frame.name, written, matcher):
        return None
    if key is None:
        key = frame.text.columns[0]
        written = _by_ids(frame.text[key], others)
    if not written and not _CLASS_LIST.search(stem_of(frame.name)):
        key, rows, written = matcher.in_folders(frame)
        frame, of_folders = frame.rows(rows), True
    if not written:
        return None
    rest = frame.text.columns.drop(key).tolist()
    if gives_every_split(frame.name) and rest in (["0"], ["1"]):
        # It has no header, so only the file's name says what the numbers are.
        frame = frame_of(frame.name, frame.text.rename(columns={rest[0]: "split"}))
    column = find_split_column(frame, reading.split_column, [key, reading.label_column or ""])
    images = matcher.match(written, frame.name, column.splits if column else ())
    if not any(images):
        return None
    sheet = Sheet(frame, key, images, column, of_folders=of_folders)
    sheet.absent = [name for name, image in zip(written, images, strict=True) if name and not image]
    if reading.split_column != NO_SPLITS and not _OUTPUTS.search(base_of(frame.name)):
        sheet.split_by_name = split_of_file(frame.name) or ""
    return _labelled(sheet, reading, classes)


def read_sidecars(
    tree: Tree, matcher: Matcher, reading: Reading, extensions: tuple[str, ...]
) -> tuple[Sheet | None, set[str]]:
    """WebDataset's 001.cls and 001.json beside 001.jpg as one table, and the files that it used."""
    rows: dict[str, dict[str, object]] = {}
    used = set()
    for extension in extensions:
        names = [name for name in tree.others if extension_of(name).lower() == extension]
        for image, name in (matcher.samples(names) or matcher.pair(names)).items():
            rows.setdefault(image, {}).update(_cells(read_content(tree.others[name]), extension))
            used.add(name)
    if not any(rows.values()):
        return None, set()
    frame = frame_of(_SIDECARS, pd.DataFrame(list(rows.values())).assign(__file__=list(rows)))
    column = find_split_column(frame, reading.split_column, ["__file__"])
    return _labelled(Sheet(frame, "__file__", list(rows), column), reading, set()), used


def _is_named_for_labels(name: str) -> bool:
    is_table = name.lower().endswith(TABLE_SUFFIXES)
    return bool(is_table or split_of_file(name) or _ABOUT_LABELS.search(stem_of(name)))


def _only_counts(name: str, written: list[str], matcher: Matcher) -> bool:
    """True for a list of classes or a log, whose line numbers fit 0.jpg, 1.jpg... by chance."""
    if name.lower().endswith(TABLE_SUFFIXES) or split_of_file(name):
        return False
    counts = any(written == [str(n + first) for n in range(len(written))] for first in (0, 1))
    return counts and not (_is_named_for_labels(name) and 2 * len(written) > len(matcher))


def _by_ids(ids: pd.Series, others: Sequence[Sheet]) -> list[str]:
    """The images, if `ids` are just those that another table gives them."""
    for other in others:
        for name in other.frame.text.columns.drop(other.file_column):
            own = other.frame.text[name]
            if len(own) == len(ids) and own.is_unique and set(own) == set(ids):
                return list(ids.map(dict(zip(own, other.images, strict=True))).fillna(""))
    return []


def _labelled(sheet: Sheet, reading: Reading, classes: set[str]) -> Sheet:
    try:
        sheet.labels = find_labels(sheet.frame, reading, sheet.taken, classes)
    except InputError as error:
        sheet.problem = str(error)
    return sheet


def _cells(data: bytes, extension: str) -> dict[str, object]:
    if extension == ".cls":
        return {"label": data.decode("utf-8-sig", "replace")}
    try:
        record = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    if not isinstance(record, dict):
        return {"label": record} if isinstance(record, int | str) else {}
    return record
