"""Columns of metadata, each as a few values that can be set against the class."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import TRAIN, Dataset
from featrace.data.dates import read_dates
from featrace.data.metadata import as_text

# What a column says of a sample, as far as its name tells.
SOURCE, INDIVIDUAL, OTHER = "source", "individual", "column"
# The columns that the audit adds, of the groups that it finds itself.
NAME_GROUP, LOOK_ALIKE_GROUP = FOUND_GROUPS = "group in the file name", "group of look-alikes"

_INDIVIDUAL_WORDS = (
    "patient|subject|person|participant|case|study|lesion|slide|specimen|animal|identity|user|"
    "speaker|author|video|clip|sequence|track|session|pid"
)
_SOURCE_WORDS = (
    "site|source|origin|hospital|clinic|cent(er|re)|lab|laboratory|institution|facility|station|"
    "camera|cam|scanner|device|machine|sensor|microscope|manufacturer|vendor|batch|plate|"
    "dataset|domain|collection|cohort|photographer|operator|annotator|date|day|month|year|"
    "time|timestamp"
)
# With more values than this, numbers and dates are put into ranges.
_MOST_PLAIN_VALUES = 12
_RANGES = 8
_NEARLY_ALL = 0.9


@dataclass(frozen=True, eq=False)
class Column:
    """`codes` (N,) index `levels`. `role` is one of the three above, or a family of headers."""

    name: str
    role: str
    levels: tuple[str, ...]
    codes: Array

    @classmethod
    def of(cls, name: str, role: str, text: Array) -> "Column":
        codes, levels = pd.factorize(text)
        return cls(name, role, tuple(levels), codes)


def metadata_columns(dataset: Dataset) -> list[Column]:
    """Ranges are cut on the training rows, without a look at the labels."""
    train, columns = dataset.rows_of(TRAIN), []
    for name, values in dataset.metadata.drop(columns=[*FOUND_GROUPS], errors="ignore").items():
        text = _in_words(str(name), values, train)
        # A column in which hardly a value recurs, such as a row number, says nothing of other rows.
        if len(set(text[train])) > 1 and not _counts_rows(text[train]):
            columns.append(Column.of(str(name), _role(str(name), sorted(set(text))), text))
    return columns


def group_columns(dataset: Dataset) -> list[str]:
    """Those whose name says that they tell one patient, video or the like from another."""
    train = dataset.rows_of(TRAIN)
    # A fixed dataset keeps the groups that its first audit found.
    found = [name for name in FOUND_GROUPS if name in dataset.metadata]
    for name in filter(may_group, map(str, dataset.metadata)):
        count = len(known := set(as_text(dataset.metadata[name])[train]) - {""})
        # A few groups are kinds of sample, such as day and night. One value is a placeholder.
        many_groups = _is_named("group", str(name)) and count > _MOST_PLAIN_VALUES
        if many_groups or (
            _role(str(name), sorted(known), by_name=True) == INDIVIDUAL and count > 1
        ):
            found.append(str(name))
    return found


def may_group(name: str) -> bool:
    return _is_named(f"group|{_INDIVIDUAL_WORDS}", name)


def _counts_rows(text: Array) -> bool:
    known = text[text != ""]
    return len(known) > _MOST_PLAIN_VALUES and len(set(known)) > _NEARLY_ALL * len(known)


def _role(name: str, levels: list[str], by_name: bool = False) -> str:
    """By the column's name, or else by its values', such as site_a and site_b."""
    # A subject is a person, or else one of a few topics.
    topics = len(levels) <= _MOST_PLAIN_VALUES and not re.search(r"\d", "".join(levels))
    if topics and name.strip().lower() == "subject":
        return OTHER
    for names in ([name], [level for level in levels if level])[: 1 if by_name else 2]:
        for role, words in ((SOURCE, _SOURCE_WORDS), (INDIVIDUAL, _INDIVIDUAL_WORDS)):
            if all(_is_named(words, text) for text in names):
                return role
    return OTHER


def _is_named(words: str, name: str) -> bool:
    """The word must stand nearly alone: a patient's age is no patient."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()
    before = r"((data|image|imaging|acquisition|capture|scan|study|exam|source) ?)?"
    after = r"( ?(id|uid|instance uid|name|code|no|number|model|model name|make|type|\d+| \w))?"
    return re.fullmatch(rf"{before}({words})s?{after}", spaced) is not None


def _in_words(name: str, column: pd.Series, train: Array) -> Array:
    text = as_text(column)
    if len(set(text[train])) <= _MOST_PLAIN_VALUES:
        return text
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(float, na_value=np.nan)
        whole = bool((numbers[np.isfinite(numbers)] % 1 == 0).all())
        if _is_named("date|day|time|timestamp", name) or not whole:
            return in_ranges(numbers, text, train)
        counts_rows = _counts_rows(text[train])
        names_things = _role(name, ["0"], by_name=True) != OTHER or re.search(
            r"(?i)(\b|_)id$", name
        )
        return text if counts_rows or names_things else in_ranges(numbers, text, train)
    dates = read_dates(pd.Series(text).replace("", None))
    return text if dates is None or dates.ambiguous else in_ranges(dates.days, text, train)


def in_ranges(numbers: Array, text: Array, train: Array) -> Array:
    """Ranges of about equal counts, each named by its ends as the table writes them."""
    known = np.isfinite(numbers)
    if not known[train].any():
        return np.full(len(text), "", object)
    cuts = np.quantile(numbers[train][known[train]], np.arange(1, _RANGES) / _RANGES)
    ranges = np.where(known, np.searchsorted(cuts, numbers), -1)
    words = np.full(len(text), "", object)
    for index in np.unique(ranges[known]):
        rows = np.flatnonzero(ranges == index)
        ends = text[rows[[numbers[rows].argmin(), numbers[rows].argmax()]]]
        words[rows] = " to ".join(dict.fromkeys(map(_short, ends)))
    return words


def _short(cell: str) -> str:
    return f"{float(cell):.4g}" if re.fullmatch(r"-?\d*\.\d{5,}(e.*)?", cell) else cell
