"""The tables of a source, each matched to the images that its rows name."""

import json
import re
from dataclasses import dataclass, field

import pandas as pd

from featrace.data.images.content import read_content
from featrace.data.images.layouts.frames import TABLE_SUFFIXES, Frame, frame_of
from featrace.data.images.layouts.label_column import Labels, could_label, find_labels
from featrace.data.images.layouts.matching import Matcher
from featrace.data.images.layouts.split_column import SplitColumn, find_split_column
from featrace.data.images.reading import NO_SPLITS, Reading
from featrace.data.images.splits import gives_every_split, split_of_file
from featrace.data.images.trees.tree import Tree, base_of, extension_of, stem_of
from featrace.errors import InputError

SIDECARS = "the file beside each image"
_LIST_NAME = re.compile(r"(?i)label|split|partition|list|attr|annotation")
# What a model made of a split is no list of that split.
_OUTPUTS = re.compile(r"(?i)pred|result|error|output|score")
_CHANCE_NAMESAKES = 2
_PLACEHOLDERS = re.compile(r"(?i)submission|sample.?submit|submit.?(example|sample)")


@dataclass(eq=False)
class Sheet:
    """A table whose row i names `images[i]`, or no image that is there.

    problem: why `labels` is None, with the way out.
    """

    frame: Frame
    file_column: str
    images: list[str | None]
    split_column: SplitColumn | None
    labels: Labels | None = None
    problem: str = ""
    split_by_name: str = ""
    absent: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.frame.name

    @property
    def taken(self) -> list[str]:
        """The columns that are neither labels nor metadata."""
        return [self.file_column, *([self.split_column.name] if self.split_column else [])]

    @property
    def is_list(self) -> bool:
        """True if it names images, but has no column that could be a label."""
        return not any(map(could_label, self.frame.text.columns.difference(self.taken)))


def table_names(tree: Tree, matcher: Matcher) -> list[str]:
    """The files that could be tables about many images."""
    lists = [
        name
        for name in tree.others
        if name.lower().endswith(".txt")
        and (split_of_file(name) or _LIST_NAME.search(stem_of(name)))
    ]
    names = [name for name in tree.others if name.lower().endswith(TABLE_SUFFIXES)] + lists
    # Where files have the images' names as a rule, each is about one image alone.
    namesakes = {name for name in names if matcher.has_namesake(name)}
    return [name for name in names if name not in namesakes or len(namesakes) <= _CHANCE_NAMESAKES]


def is_placeholder(name: str) -> bool:
    """True for a competition's sample answers."""
    return bool(_PLACEHOLDERS.search(base_of(name)))


def read_sheet(
    frame: Frame, file_column: str | None, matcher: Matcher, reading: Reading, classes: set[str]
) -> Sheet | None:
    """Match `frame` to the images. None if it names none of them."""
    if file_column is None:
        return None
    if _heading_is_a_row(frame, file_column, matcher):
        position = frame.text.columns.get_loc(file_column)
        rows = [frame.text.columns.tolist(), *frame.text.to_numpy().tolist()]
        frame, file_column = frame_of(frame.name, pd.DataFrame(rows)), str(position)
    others = frame.text.columns.drop(file_column).tolist()
    if gives_every_split(frame.name) and others in (["value"], ["0"], ["1"]):
        # It has no header, so only the file's name says what the numbers are.
        frame = frame_of(frame.name, frame.text.rename(columns={others[0]: "split"}))
    taken = [file_column, *filter(None, [reading.label_column])]
    column = find_split_column(frame, reading.split_column, taken)
    written = frame.text[file_column].tolist()
    images = matcher.match(written, frame.name, column.splits if column else ())
    if not any(images):
        return None
    sheet = Sheet(frame, file_column, images, column)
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
        for image, name in matcher.pair(names).items():
            data = read_content(tree.others[name])
            cells: dict[str, object]
            if extension == ".cls":
                cells = {"label": data.decode("utf-8-sig", "replace")}
            else:
                cells = _json_cells(data)
            rows.setdefault(image, {}).update(cells)
            used.add(name)
    if not any(rows.values()):
        return None, set()
    frame = frame_of(SIDECARS, pd.DataFrame(list(rows.values())).assign(__file__=list(rows)))
    column = find_split_column(frame, reading.split_column, ["__file__"])
    return _labelled(Sheet(frame, "__file__", list(rows), column), reading, set()), used


def _labelled(sheet: Sheet, reading: Reading, classes: set[str]) -> Sheet:
    try:
        sheet.labels = find_labels(sheet.frame, reading, sheet.taken, classes)
    except InputError as error:
        sheet.problem = str(error)
    return sheet


def _heading_is_a_row(frame: Frame, file_column: str, matcher: Matcher) -> bool:
    numbered = frame.text.columns.tolist() == list(map(str, range(frame.text.shape[1])))
    return not numbered and not file_column.isalpha() and matcher.knows(file_column)


def _json_cells(data: bytes) -> dict[str, object]:
    try:
        record = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    if not isinstance(record, dict):
        return {"label": record} if isinstance(record, int | str) else {}
    return {key: value for key, value in record.items() if not _is_nested(value)}


def _is_nested(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, dict | list) for item in items)
