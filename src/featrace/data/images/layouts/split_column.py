"""The column of a table that says which rows are held out."""

import re
from dataclasses import dataclass

import pandas as pd

from featrace.data.images.layouts.frames import Frame
from featrace.data.images.reading import NO_SPLITS, flag
from featrace.data.images.splits import SPLITS, plain_split, split_named, spoken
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
        told = _as_told(frame.name, name, values, meanings)
        return _column(frame, name, told or _unmixed(frame, name, _meanings(name, values, True)))

    names = sorted(table.columns.difference(taken, sort=False), key=_is_not_named_for_splits)
    for name in names:
        values, named = set(table[name].unique()), not _is_not_named_for_splits(name)
        mapping = _meanings(name, values, named)
        if asked == NO_SPLITS and (mapping or named):
            return SplitColumn(name, [""] * len(table), "")
        if mapping or (named and len(values - {""}) > 1):
            return _column(frame, name, _unmixed(frame, name, mapping))
    return None


def splits_in_names(frame: Frame, asked: str | None) -> SplitColumn | None:
    """For the names of folders or of a dataset's parts, where `asked` may be about a table."""
    if is_about(frame, asked):
        return find_split_column(frame, asked, [])
    return find_split_column(frame, None, frame.text.columns.difference(["split"]).tolist())


def is_about(frame: Frame, asked: str | None) -> bool:
    """True if `frame` has the column that `asked` names, and the first value that it explains."""
    name, _, meanings = (asked or "").partition(":")
    value = meanings.partition("=")[0].strip()
    return name in frame.text and (not value or value in set(frame.text[name]))


def may_name_splits(name: str) -> bool:
    own = loose(name)
    return bool(_NAMES.fullmatch(own) or _FLAG.fullmatch(own) or own in _WEAKER_NAMES)


def _is_not_named_for_splits(name: str) -> bool:
    return not _NAMES.fullmatch(loose(name))


def _meanings(name: str, values: set[str], named: bool) -> dict[str, str]:
    """The split of each value, or nothing if that cannot be told."""
    filled = values - {""}
    boolean = _FLAG.fullmatch(loose(name))
    if boolean and {value.lower() for value in filled} <= _YES | _NO:
        yes = split_named(boolean[1]) or ""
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


def _unmixed(frame: Frame, name: str, mapping: dict[str, str]) -> dict[str, str]:
    """Of id_val and val, the plain one alone. Of id_val and ood_val, the user must choose."""
    kept = dict(mapping)
    for split in SPLITS:
        own = sorted(value for value in mapping if mapping[value] == split)
        if len({re.sub(r"\d+", "", value).lower() for value in own}) < 2:
            continue
        plain = [value for value in own if plain_split(value)]
        plain = [value for value in plain if value.lower() != "trainval"] or plain
        if not plain:
            firsts = {s: value for value, s in sorted(kept.items(), key=lambda i: -len(i[0]))}
            rest = [f"{firsts[s]}={s}" for s in SPLITS if s in firsts and s != split]
            told = (f"{name}:" + ",".join([*rest, f"{v}={split}"]) for v in own)
            raise InputError(
                f"{frame.name}: {listed(own)} could each be the {spoken(split)} set. Choose one:"
                + "".join(f"\n  {flag('--split-column', meanings)}" for meanings in told)
            )
        kept = {value: s for value, s in kept.items() if s != split or value in plain}
    return kept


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
        flags = [flag("--split-column", f"{name}:{value}=test") for value in values[:-3:-1]]
        raise InputError(
            f"{frame.name}: the column {name!r} holds {listed(sorted(values))}, which does not "
            "say which rows are held out. Say so, or ignore it:"
            + "".join(f"\n  {line}" for line in [*flags, f"--split-column {NO_SPLITS}"])
        )
    coded = [f"{v} is {s}" for v, s in sorted(mapping.items()) if split_named(v) != s]
    meaning = f" ({', '.join(coded)})" if 0 < len(coded) <= len(_NUMBERED) else ""
    return SplitColumn(name, [mapping.get(cell, NO_PART) for cell in cells], meaning)
