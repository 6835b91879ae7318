"""File names as users write them in a table, matched to the files that were found."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from featrace.data.tables.table import loose

FILE_COLUMNS = (
    *("file", "filename", "filepath", "path", "image", "imagepath", "imagename", "imagefile"),
    *("imageid", "img", "imgpath", "imgfilename", "imgname", "fname", "id", "name"),
)


def column_named(frame: pd.DataFrame, choices: Iterable[str]) -> str | None:
    """The column that has the earliest of `choices` for its name, however it is spelt."""
    names: dict[str, str] = {loose(column): column for column in reversed(frame.columns)}
    return next((names[choice] for choice in choices if choice in names), None)


def match_files(written: Sequence[str], files: Sequence[str]) -> list[int | None]:
    """For each written name, the index of the one file that it can mean, or None.

    Either side may have leading folders that the other lacks. Failing an exact match, letter
    case is ignored, and then a missing extension, and then the zeros that pad a number.
    """
    names, targets = list(map(_tidy, written)), list(map(_tidy, files))
    exact = {target: index for index, target in enumerate(targets)}
    matches = [exact.get(name) for name in names]
    spellings: tuple[tuple[Callable[[str], str], Callable[[str], str]], ...] = (
        (str, str),
        (str.casefold, str.casefold),
        (str.casefold, lambda target: posixpath.splitext(target)[0].casefold()),
        (without_zeros, lambda target: without_zeros(posixpath.splitext(target)[0])),
    )
    for spell_name, spell_target in spellings:
        unmatched = [row for row, match in enumerate(matches) if match is None]
        if not unmatched:
            break
        # A file that is named exactly is not also claimed by a looser name, such as its
        # namesake in another split.
        taken = set(matches)
        whole, endings = defaultdict(list), defaultdict(list)
        for index, target in enumerate(map(spell_target, targets)):
            whole[target].append(index)
            for ending in _endings(target):
                endings[ending].append(index)
        for row in unmatched:
            name = spell_name(names[row])
            longer = (whole[ending] for ending in _endings(name) if ending in whole)
            candidates = endings.get(name) or next(longer, [])
            if len(candidates) == 1 and candidates[0] not in taken:
                matches[row] = candidates[0]
    return matches


def without_zeros(path: str) -> str:
    """a/7 for a/007: a spreadsheet drops the zeros from a name that is a number."""
    folder, slash, name = path.rpartition("/")
    return folder + slash + (name.lstrip("0") or "0") if name.isdecimal() else path


def _tidy(name: str) -> str:
    return posixpath.normpath(
        unicodedata.normalize("NFC", name.strip()).replace("\\", "/").lstrip("/")
    )


def _endings(path: str) -> list[str]:
    """a/b/c, b/c and c."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
