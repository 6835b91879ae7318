"""The column of a table that says which rows are held out."""

import re
from dataclasses import dataclass

import pandas as pd

from featrace.data.images.layouts.frames import Frame
from featrace.data.images.reading import NO_SPLITS
from featrace.data.images.splits import plain_split, split_named
from featrace.data.tables.table import find_column, loose
from featrace.data.wording import listed
from featrace.errors import InputError

# The split of rows that the column marks as none of the three.
NO_PART = "(none)"
_NAMES = re.compile(r"(data|eval|traintest|trainvaltest)?(split|partition)(s|id|name)?")
_WEAKER_NAMES = ("set", "subset", "dataset", "usage", "phase", "stage")
_LABEL_NAMES = ("label", "class", "target", "y")
_FLAG = re.compile(r"is(train|training|val|valid|validation|test)(image|img|set)?")
_YES, _NO = {"1", "1.0", "true", "yes"}, {"0", "0.0", "false", "no"}
# As in CelebA and Waterbirds.
_NUMBERED = {"0": "train", "1": "validation", "2": "test"}


@dataclass(frozen=True, eq=False)
class SplitColumn:
    """`splits` has a split for each row; "" throughout if the user asked to ignore the column."""

    name: str
    splits: list[str]
    meaning: str


def find_split_column(frame: Frame, asked: str | None, taken: list[str]) -> SplitColumn | None:
    """The column that `asked` names, or else one whose name or values show it to be of splits."""
    table = frame.text
    if asked is not None and asked != NO_SPLITS:
        name, _, meanings = asked.partition(":")
        if loose(name) not in map(loose, table.columns):
            return None
        name = find_column(table, name, frame.name)
        values = set(table[name])
        mapping = _as_told(frame.name, name, values, meanings) or _meanings(name, values, True)
        return _column(frame, name, mapping)

    names = sorted(table.columns.difference(taken, sort=False), key=_is_not_named_for_splits)
    for name in names:
        values, named = set(table[name].unique()), not _is_not_named_for_splits(name)
        mapping = _meanings(name, values, named)
        if asked == NO_SPLITS and (mapping or named):
            return SplitColumn(name, [""] * len(table), "")
        if mapping or (named and len(values - {""}) > 1):
            return _column(frame, name, mapping)
    return None


def _is_not_named_for_splits(name: str) -> bool:
    return not _NAMES.fullmatch(loose(name))


def _meanings(name: str, values: set[str], named: bool) -> dict[str, str]:
    """The split of each value, or nothing if that cannot be told."""
    filled = values - {""}
    flag = _FLAG.fullmatch(loose(name))
    if flag and {value.lower() for value in filled} <= _YES | _NO:
        yes = split_named(flag[1]) or ""
        no = "test" if yes == "train" else "train"
        return {value: yes if value.lower() in _YES else no for value in filled}
    numbers = {value.removesuffix(".0") for value in filled}
    # Of 0 and 1 alone, some sets train on the one and some on the other.
    if named and {"0", "2"} <= numbers <= _NUMBERED.keys():
        return {value: _NUMBERED[value.removesuffix(".0")] for value in filled}
    if named or loose(name) in _WEAKER_NAMES:
        words = {value: split for value in filled if (split := split_named(value))}
        divides = "train" in words.values() and (named or len(set(words.values())) > 1)
        return words if divides or len(words) == len(filled) else {}
    if all(map(plain_split, filled)) and loose(name) not in _LABEL_NAMES:
        words = {value: plain_split(value) or "" for value in filled}
        return words if "train" in words.values() and len(set(words.values())) > 1 else {}
    return {}


def _as_told(source: str, name: str, values: set[str], meanings: str) -> dict[str, str]:
    """From "0=test,1=val". The other rows are trained on, unless some are named for that."""
    mapping = {}
    for meaning in filter(None, meanings.split(",")):
        value, _, word = (part.strip() for part in meaning.partition("="))
        split = split_named(word)
        if split is None or value not in values:
            raise InputError(
                f"{source}: --split-column cannot take {meaning!r}. Write VALUE=train, VALUE=val "
                f"or VALUE=test, with a value of the column {name!r}: {listed(sorted(values))}."
            )
        mapping[value] = split
    if mapping and "train" not in mapping.values():
        mapping = dict.fromkeys(values - {""}, "train") | mapping
    return mapping


def _column(frame: Frame, name: str, mapping: dict[str, str]) -> SplitColumn:
    cells: pd.Series = frame.text[name]
    if not mapping:
        values = cells[cells != ""].value_counts().index.tolist() or ["1"]
        raise InputError(
            f"{frame.name}: the column {name!r} holds {listed(sorted(values))}, which does not "
            f"say which rows are held out. Say so, as in --split-column '{name}:{values[-1]}=test'"
            f", or ignore it with --split-column {NO_SPLITS}."
        )
    coded = [f"{v} is {s}" for v, s in sorted(mapping.items()) if split_named(v) != s]
    meaning = f" ({', '.join(coded)})" if 0 < len(coded) <= len(_NUMBERED) else ""
    return SplitColumn(name, [mapping.get(cell, NO_PART) for cell in cells], meaning)
