"""Lists of files whose cells are parted by spaces, although a path or a label may hold some."""

import re
from collections.abc import Callable, Iterable

import pyarrow as pa

from featrace.data.tables.numbers import is_word
from featrace.data.tables.table import distinct_names

# How much a text looks like one of the files that a list is about. 0 is not at all.
Likeness = Callable[[str], int]
Words = list[str]
_Cut = Callable[[Words], Words]

_SAMPLED_LINES = 60
_MOST_CELLS_BESIDE = 3


def has_extension(text: str) -> int:
    return bool(re.fullmatch(r".+\.[A-Za-z][A-Za-z0-9]{1,4}", text)) + ("/" in text)


def list_columns(lines: Iterable[str], likeness: Likeness) -> dict[str, pa.ChunkedArray] | None:
    """The columns, cut so that one of them names the files. None if it is no such list.

    Without a header, that column is called "file", and the others go by their positions.
    """
    rows = [line.split() for line in lines if line.strip()]
    rows = [row for row in rows if not row[0].startswith("#") or likeness(row[0]) > 1]
    head: Words = []
    # Titles, a count and a header may come first.
    while len(rows) > 1 and _is_no_data(rows, likeness):
        head = rows.pop(0)
    sample = rows[:: max(1, len(rows) // _SAMPLED_LINES)]
    if not sample or any(word.startswith('"') for row in sample for word in row):
        return None
    scored = [
        (sum(map(likeness, cells)), at, cut)
        for cut in _cuts([len(row) for row in rows])
        for at, cells in enumerate(zip(*map(cut, sample), strict=True))
    ]
    score, at, cut = max(scored, key=lambda item: item[0])
    if not score:
        return None
    width = len(cut(sample[0]))
    names = ["file" if index == at else str(index) for index in range(width)]
    if all(map(is_word, head)) and (len(head) == width or (len(head) == width - 1 and at == 0)):
        names = [*names[: width - len(head)], *head]
    cells = [(cut(row) + [""] * width)[:width] for row in rows]
    columns = (pa.chunked_array([column], pa.string()) for column in zip(*cells, strict=True))
    return dict(zip(distinct_names(names, []), columns, strict=False))


def _is_no_data(rows: list[Words], likeness: Likeness) -> bool:
    first = rows[0]
    if len(first) == 1 < len(rows[-1]) and first[0] in (str(len(rows) - 1), str(len(rows) - 2)):
        return True
    names_files = any(map(likeness, rows[-1])) or "." in "".join(rows[-1])
    return names_files and all(is_word(w) and not likeness(w) and "." not in w for w in first)


def _cuts(counts: list[int]) -> list[_Cut]:
    """Each way to give every line as many cells: one of them takes the spare words."""
    least, most = min(counts), max(counts)
    cuts: list[_Cut] = [list] if least == most else []
    for beside in reversed(range(min(least, _MOST_CELLS_BESIDE + 1))):
        cuts += [_joining(before, beside - before) for before in reversed(range(beside + 1))]
    # A line with nothing but the file has no label.
    return cuts if least > 1 or most == 1 else [*cuts, _joining(1, 0)]


def _joining(before: int, after: int) -> _Cut:
    def cut(words: Words) -> Words:
        end = len(words) - after
        return [*words[:before], " ".join(words[before:end]), *words[end:]]

    return cut
