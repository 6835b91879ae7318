"""A table, its limits, and the way to a column from the name that a user typed."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd

from featrace.data.wording import listed
from featrace.errors import InputError, nearest_names

MAX_ROWS = 20_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 2_000_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """Columns with distinct text names, and each choice that was made in reading them.

    written: gives some columns as text, before they had types. None if they came with them.
    """

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    written: Callable[[list[str]], pd.DataFrame] | None = None


def check_limits(source: object, rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"{source} is past the limit of {limit:,} {unit}. Give a part of it.")


def loose(name: object) -> str:
    """`name` without what varies between spellings: "Test Error" and "test_error" agree."""
    return re.sub(r"[\s_\-./]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def find_column(frame: pd.DataFrame, name: str, source: object = "The table") -> str:
    """The column called `name`, whatever its letter case or the marks between its words."""
    spellings: tuple[Callable[[object], str], ...] = (str, lambda x: str(x).casefold(), loose)
    for spell in spellings:
        matches: list[str] = [column for column in frame.columns if spell(column) == spell(name)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(
                f"{source} has several columns that {name!r} could mean: {listed(matches)}. "
                "Give the exact name."
            )
    offer = nearest_names(str(name), map(str, frame.columns))
    raise InputError(f"{source} has no column {name!r}. {offer}")


def distinct_names(names: Iterable[object], notes: list[str]) -> list[str]:
    """Tidy column names. Blank and repeated ones are named as pandas names them."""
    result: dict[str, None] = {}
    renamed = []
    for index, raw in enumerate(names):
        base = " ".join(unicodedata.normalize("NFC", str(raw)).split()) or f"Unnamed: {index}"
        name, copy = base, 0
        while name in result:
            copy += 1
            name = f"{base}.{copy}"
        if copy:
            renamed.append(name)
        result[name] = None
    if renamed:
        notes.append(f"Columns with a repeated name were renamed {listed(renamed)}.")
    return list(result)
