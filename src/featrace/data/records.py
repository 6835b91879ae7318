"""A table whose rows are the samples themselves: texts, or features."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.columns import may_group
from featrace.data.dataset import PARTS, TEST, Dataset
from featrace.data.images.classes import match_classes
from featrace.data.images.content import Spool
from featrace.data.images.label_table import LabelledRows, class_of_each, labelled_rows
from featrace.data.images.layouts.frames import TABLE_SUFFIXES, Frame, frame_of, load_frame
from featrace.data.images.layouts.label_column import find_labels
from featrace.data.images.layouts.split_column import may_name_splits
from featrace.data.images.reading import NO_SPLITS, Reading
from featrace.data.source_path import check_source
from featrace.data.tables import find_column, read_table
from featrace.data.tables.numbers import MISSING_NUMBER
from featrace.data.wording import counted
from featrace.errors import InputError

_JSON = (".jsonl", ".json")
# A column with more values than this is read neither as labels nor as splits, unless it is named.
_MOST_VALUES = 5000
# Whole numbers are a measurement if there are so many, and most have only a few rows.
_MOST_NUMBERED_CLASSES, _FEW_ROWS = 30, 10
# A zero in front, or more digits than a float holds.
_A_CODE = r"0\d+|\d{16,}"
_A_NUMBER = r"[-+]?[\d.,]+(?:[eE][-+]\d+)?"
# Beside 1 and 2, "none" is more likely a class.
_NO_NUMBER = sorted(set(MISSING_NUMBER) - {"none", "nil"})
_TRUTH = {"true": True, "false": False, True: True, False: False}


@dataclass(frozen=True, eq=False)
class Records:
    """`columns` are all but the labels, the splits and the ids, in the order of `dataset`.

    The dataset's digests and clusters are left for the modality to fill.
    """

    dataset: Dataset
    columns: pd.DataFrame
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Source:
    """`typed` has numbers as numbers. `written` gives some of its columns as they were written."""

    name: str
    typed: pd.DataFrame
    written: Callable[[list[str]], pd.DataFrame]
    notes: Sequence[str] = ()

    def frame(self, names: list[str]) -> Frame:
        return Frame(self.name, self.written(names), lambda: self.typed[names], list(self.notes))


def is_tabular(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source).lower().endswith((*TABLE_SUFFIXES, ".feather", ".json"))
    parts = list(source.values()) if isinstance(source, Mapping) else [source]
    return bool(parts) and all(isinstance(p, pd.DataFrame) or _is_hub_set(p) for p in parts)


def open_table(source: Any) -> Source:
    """A path, a DataFrame, a Hugging Face dataset, or a mapping of those by split."""
    if not isinstance(source, str | os.PathLike):
        return _in_memory("the table", _data_frame(source))
    check_source(source)
    path = Path(source).expanduser()
    if path.name.lower().endswith(_JSON):
        frame = load_frame(path.name, os.fspath(path), Spool(None))
        return _in_memory(path.name, frame.typed(), frame.notes)
    table = read_table(path)
    typed, notes = table.frame.reset_index(drop=True), [f"{path.name}: {n}" for n in table.notes]
    if (cells := table.written) is None:
        return _in_memory(path.name, typed, notes)

    def written(names: list[str]) -> pd.DataFrame:
        own = {name: _spelled_alike(text, typed[name]) for name, text in cells(names).items()}
        return pd.DataFrame(own, index=typed.index, dtype=object)

    return Source(path.name, typed, written, notes)


def read_records(
    source: Source,
    test: Source | None,
    reading: Reading,
    classes: Sequence[object] | None,
    as_written: Sequence[str] = (),
    may_be_codes: Callable[[str], bool] = may_group,
) -> Records:
    """The columns `as_written` hold text whatever their cells look like.

    Those that `may_be_codes` do if a number would lose something of a cell, as of 007.
    """
    named = reading.file_column and find_column(source.typed, reading.file_column, source.name)
    candidates = _may_label(source, reading, as_written)
    frame = source.frame(list(dict.fromkeys([*candidates, *filter(None, [named])])))
    rows = labelled_rows(frame, reading, classes, named or None)
    _refuse_measurements(rows, source.name)
    rest = [name for name in source.typed if name not in (*rows.columns, "Unnamed: 0")]
    codes = _of_codes(source, list(filter(may_be_codes, rest)))
    as_written = list(dict.fromkeys([*as_written, *codes]))
    columns, notes = _columns(source, rest, as_written).iloc[rows.rows], list(rows.notes)
    ids, labels, parts = np.array(rows.ids, object), rows.labels, rows.splits
    if test is not None:
        if TEST in parts:
            raise InputError(f"{source.name} has a test split of its own. Leave out --test.")
        kept, more = _test_labels(test, rows, reading, notes)
        columns = pd.concat([columns, _test_columns(test, columns, as_written, notes).iloc[kept]])
        ids, labels = np.r_[ids, [f"test#{row}" for row in kept]], np.r_[labels, more]
        parts = np.r_[parts, [TEST] * len(kept)]
    order = np.argsort(pd.Index(PARTS).get_indexer(parts), kind="stable")
    each = np.arange(len(order))
    dataset = Dataset(tuple(ids[order]), labels[order], rows.classes, parts[order], each, each)
    return Records(dataset, columns.iloc[order].reset_index(drop=True), tuple(notes))


def _is_hub_set(source: Any) -> bool:
    return hasattr(source, "to_pandas") and hasattr(source, "features")


def _data_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, Mapping):
        return pd.concat(_data_frame(part).assign(split=name) for name, part in source.items())
    if isinstance(source, pd.DataFrame):
        return source
    frame = source.to_pandas()
    for name, feature in source.features.items():
        if names := getattr(feature, "names", None):
            frame[name] = frame[name].map(dict(enumerate(names)))
    return frame


def _in_memory(name: str, frame: pd.DataFrame, notes: Sequence[str] = ()) -> Source:
    typed = frame.reset_index(drop=True).rename(columns=str).infer_objects()
    if typed.empty:
        raise InputError(f"{name} has no rows of data. Export it again.")
    if typed.columns.has_duplicates:
        raise InputError(f"{name} has two columns of one name. Rename one of them.")
    return Source(name, typed, lambda names: frame_of(name, typed[names]).text, notes)


def _may_label(source: Source, reading: Reading, as_written: Sequence[str]) -> list[str]:
    """The columns among which to look for the labels and the splits."""
    typed = source.typed.drop(columns=list(as_written))
    if reading.label_column is None:
        return [name for name in typed if typed[name].astype(str).nunique() <= _MOST_VALUES]
    several = "," in reading.label_column and reading.label_column not in typed
    asked = reading.label_column.split(",") if several else [reading.label_column]
    if reading.split_column not in (None, NO_SPLITS):
        asked.append(str(reading.split_column).partition(":")[0])
    found = [find_column(typed, name.strip(), source.name) for name in asked]
    return [name for name in typed if name in found or may_name_splits(name)]


def _columns(source: Source, names: list[str], as_written: Sequence[str]) -> pd.DataFrame:
    own = {name: find_column(source.typed, name, source.name) for name in names}
    columns = source.typed[list(own.values())].set_axis(names, axis=1)
    if as_written:
        columns[list(as_written)] = source.written([own[name] for name in as_written]).to_numpy()
    for name in (name for name in names if name not in as_written):
        # With a missing cell they come as words, and one of two tables may have none.
        if _holds_truth_values(columns[name]):
            columns[name] = columns[name].map(_TRUTH).astype("boolean")
    return columns


def _spelled_alike(cells: pd.Series, typed: pd.Series) -> pd.Series:
    """As written, but that among numbers 3.0 is 3 and NA is nothing, and that TRUE is True."""
    if typed.dtype.kind == "b":
        return typed.astype(str)
    if typed.dtype.kind not in "iuf" or not typed.count():
        return cells
    plain = cells.str.normalize("NFKC")
    respelled = (typed % 1 == 0) & plain.str.fullmatch(_A_NUMBER) & ~plain.str.fullmatch(_A_CODE)
    cells = cells.mask(respelled, typed[respelled].map("{:.0f}".format))
    return cells.mask(plain.str.lower().isin(_NO_NUMBER), "")


def _of_codes(source: Source, names: list[str]) -> list[str]:
    numbers = source.typed[names].select_dtypes("number")
    text = source.written([name for name in numbers if not (numbers[name].fillna(0) % 1).any()])
    return [name for name in text if text[name].str.fullmatch(_A_CODE).any()]


def _holds_truth_values(column: pd.Series) -> bool:
    if column.dtype.kind != "O" or (first := column.first_valid_index()) is None:
        return False
    return str(column[first]).lower() in _TRUTH and bool(column.dropna().isin([*_TRUTH]).all())


def _test_columns(
    test: Source, columns: pd.DataFrame, as_written: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    """Of the kinds that the training's `columns` have, whatever the test's own cells suggest."""
    tested = _columns(test, list(columns), as_written)
    for name, column in columns.items():
        if column.dtype.kind in "iuf":
            numbers = pd.to_numeric(tested[name], errors="coerce")
            if lost := int(tested[name].count() - numbers.count()):
                notes.append(
                    f"In {test.name}, {name!r} has {counted(lost, 'cell')} with no number."
                )
            tested[name] = numbers
        elif column.dtype.kind == "O" and tested[name].dtype.kind in "iuf":
            tested[name] = _columns(test, [name], [name])[name].replace("", None)
    return tested


def _test_labels(
    test: Source, rows: LabelledRows, reading: Reading, notes: list[str]
) -> tuple[Array, Array]:
    """The rows of the test table that have one of the classes, and their labels."""
    names = [find_column(test.typed, name, test.name) for name in rows.label_columns]
    asked = Reading(label_column=",".join(names), one_label=reading.one_label)
    cells = find_labels(test.frame(names), asked, []).values
    values = class_of_each(cells, reading, rows.classes, [])
    labels = values.map(match_classes(values, rows.classes))
    if labels.isna().all():
        raise InputError(
            f"No row of {test.name} has one of the training classes. Check its labels."
        )
    if n_unknown := int(labels.isna().sum()):
        notes.append(f"Left out {counted(n_unknown, 'row')} of {test.name} with no known class.")
    return np.flatnonzero(labels.notna()), labels.dropna().to_numpy(np.int64)


def _refuse_measurements(rows: LabelledRows, source: str) -> None:
    numbered = all(name.removeprefix("-").isdecimal() for name in rows.classes)
    sizes = np.bincount(rows.labels)
    if numbered and len(sizes) > _MOST_NUMBERED_CLASSES and np.median(sizes) < _FEW_ROWS:
        raise InputError(
            f"{source}: the column {rows.label_columns[0]!r} holds {len(sizes):,} different "
            "numbers, so it is a measurement and not a class. Sort them into classes, or name "
            "another column with --label-column."
        )
