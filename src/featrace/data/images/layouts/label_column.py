"""The column of a table that holds the labels, or the one-hot columns that do."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.data.file_names import column_named
from featrace.data.images.layouts.frames import Frame
from featrace.data.images.layouts.multi_label import against_the_rest, labels_in_cells
from featrace.data.images.reading import Reading
from featrace.data.tables.table import find_column, loose
from featrace.data.wording import listed
from featrace.errors import InputError

LABEL_NAMES = (
    *("label", "labels", "class", "classname", "category", "target", "y"),
    *("classlabel", "classid", "labelname", "cls", "dx", "diagnosis"),
)
# Good enough where nothing else labels the images, but no rival to class folders.
_LIKELY_NAMES = ("finelabel", "categoryid", "species", "breed", "tags", "findinglabels")
_NEVER = ("group", "fold", "kfold", "unnamed:0", "width", "height", "caption")
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_FLAG_VALUES = (-1, 0, 1)
# A column of 0 and 1 is still that with this share of stray cells, which count as missing.
_MOST_STRAY = 0.1
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
# One-hot rows with no class at all are unlabelled, unless they are common enough to be a class.
_MOST_WITHOUT_A_CLASS = 0.1
# More distinct fractions than this are a measurement, not grades such as 0.5 and 1.5.
_MOST_GRADES = 20
# A longer column in which no value repeats holds ids.
_MOST_SINGLE_IMAGE_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Labels:
    """A label for each row ("" for none). `certain` is False if the column is only a guess."""

    columns: list[str]
    values: list[str]
    certain: bool
    notes: Sequence[str] = ()

    @property
    def described(self) -> str:
        if len(self.columns) == 1:
            return f"the column {self.columns[0]!r}"
        return f"the one-hot columns {listed(self.columns, 4)}"


def find_labels(
    frame: Frame, reading: Reading, taken: Sequence[str], classes: Collection[str] = ()
) -> Labels:
    """The labels of `frame`, from columns that are not `taken`.

    `classes` are names known from elsewhere, by which an unnamed column can be recognised.

    Raises:
        InputError: if there are none, or several columns could be meant.
    """
    table = frame.text.drop(columns=list(taken))
    if reading.label_column is not None:
        return _as_asked(frame.name, table, reading.label_column, reading.one_label)
    # Beside x, y is a coordinate.
    names = [name for name in LABEL_NAMES if name != "y" or not column_named(table, ["x"])]
    if name := column_named(table, names):
        return _from_column(frame.name, table[name], reading.one_label, True)

    table = table[[name for name in table.columns if could_label(name)]]
    flags = [name for name in table.columns if _is_flag(table[name])]
    if reading.one_label is not None and reading.one_label in flags:
        return _from_flag(table[reading.one_label], reading.one_label)
    if len(flags) > 1 and (labels := _from_one_hot(table[flags])):
        return labels
    if name := _guess(table, classes):
        return _from_column(frame.name, table[name], reading.one_label, False)
    if frame.nested:
        raise InputError(
            f"{frame.name} has no column of labels, and {listed(frame.nested)} holds records. If "
            "they are boxes, export them for COCO, YOLO or VOC, which say what the numbers mean."
        )
    if table.columns.empty:
        raise InputError(f"{frame.name} has no column of labels. Add one called 'label'.")
    if len(flags) > 1:
        raise InputError(
            f"{frame.name} is multi-label: an image can have several of {listed(flags, 8)}, or "
            f"none. Audit one of them, as in --label-column '{flags[0]}'."
        )
    raise InputError(
        f"{frame.name} has the columns {listed(table.columns, 12)}, and none is plainly the "
        "label. Name it with --label-column."
    )


def could_label(column: str) -> bool:
    return loose(column) not in _NEVER


def _as_asked(source: str, table: pd.DataFrame, asked: str, one_label: str | None) -> Labels:
    if "," not in asked or loose(asked) in map(loose, table.columns):
        return _from_column(source, table[find_column(table, asked, source)], one_label, True)
    names = [find_column(table, name.strip(), source) for name in asked.split(",")]
    if all(_is_flag(table[name]) for name in names) and (labels := _from_one_hot(table[names])):
        return labels
    raise InputError(
        f"{source}: the columns {listed(names)} do not have exactly one 1 in each row. Name one "
        "of them with --label-column."
    )


def _guess(table: pd.DataFrame, classes: Collection[str]) -> str | None:
    if len(table.columns) == 1:
        has_ids = table.iloc[:, 0].is_unique and len(table) > _MOST_SINGLE_IMAGE_CLASSES
        return None if has_ids else str(table.columns[0])
    varied = [name for name in table.columns if 1 < table[name].nunique() < len(table)]
    for fitting in (
        [name for name in table if table[name].nunique() > 1 and set(table[name]) <= set(classes)],
        [name for name in table.columns if loose(name) in _LIKELY_NAMES],
        varied,
    ):
        if len(fitting) == 1:
            return str(fitting[0])
    return None


def _from_column(source: str, cells: pd.Series, one_label: str | None, certain: bool) -> Labels:
    name, values = str(cells.name), cells.tolist()
    distinct = set(values) - {""}
    if not distinct:
        raise InputError(
            f"{source}: the column {name!r} is empty. Fill it in, or name another with "
            "--label-column."
        )
    if sum(bool(_FRACTION.fullmatch(value)) for value in distinct) > _MOST_GRADES:
        raise InputError(
            f"{source}: the column {name!r} holds measurements such as {listed(values[:2])}, not "
            "classes. Sort them into classes, or name another column with --label-column."
        )
    parts = labels_in_cells(distinct)
    if parts is None:
        return Labels([name], values, certain)
    if one_label is not None:
        # Among lists of labels, an empty cell is an image that has none of them.
        values = [against_the_rest(one_label, one_label in parts.get(v, ())) for v in values]
        return Labels([name], values, certain)
    if several := sorted(value for value, labels in parts.items() if len(labels) > 1):
        raise InputError(
            f"{source} is multi-label: the column {name!r} has cells such as {several[0]!r}. "
            f"Audit one label against the rest, as in --one-label '{parts[several[0]][0]}'. "
            "If the cell is one class, join its words with underscores."
        )
    return Labels([name], ["".join(parts.get(value, ())) for value in values], certain)


def _number(cell: str) -> float:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return _WORDS.get(cell.lower(), math.nan)
    return number if math.isfinite(number) else math.nan


def _numbers(cells: pd.Series) -> pd.Series:
    return cells.map({cell: _number(cell) for cell in cells.unique()}).astype(float)


def _is_flag(cells: pd.Series) -> bool:
    numbers = _numbers(cells[cells != ""])
    return bool(
        numbers.isna().sum() <= _MOST_STRAY * len(numbers)
        and numbers.dropna().isin(_FLAG_VALUES).all()
    )


def _from_flag(cells: pd.Series, label: str) -> Labels:
    numbers, blank = _numbers(cells), cells == ""
    # Beside 0, -1 means "uncertain". A column that is blank throughout labels nothing.
    unsure = ((numbers == -1) & (numbers == 0).any()) | blank.all()
    values = np.where(unsure, "", [against_the_rest(label, number == 1) for number in numbers])
    notes = []
    if blank.any() and not blank.all():
        notes.append(
            f"A blank in the column {label!r} counts as {against_the_rest(label, False)!r}."
        )
    if unsure.any() and not blank.all():
        notes.append(f"A -1 in the column {label!r} counts as uncertain, and so as no label.")
    return Labels([label], values.tolist(), True, notes)


def _from_one_hot(table: pd.DataFrame) -> Labels | None:
    on = (table.apply(_numbers) == 1).to_numpy()
    counts = on.sum(axis=1)
    if counts.max() > 1 or np.mean(counts == 0) > _MOST_WITHOUT_A_CLASS:
        return None
    names = np.array(table.columns, object)
    return Labels(names.tolist(), np.where(counts, names[on.argmax(axis=1)], "").tolist(), True)
